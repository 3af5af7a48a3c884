"""For --seed: seeds each library right after the script has imported it."""

from __future__ import annotations

import os

from _farm_base import SETTINGS, after_import, run_source, tell

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

SEED = SETTINGS["seed"]


def seed_python(random: Any) -> None:
    random.seed(SEED)
    # Python gives a forked child a new seed from the system. Here, each gets its own repeatable one.
    source, child = random.Random(SEED), [0]

    def choose_seed() -> None:
        child[0] = source.getrandbits(64)

    def use_seed() -> None:
        random.seed(child[0])
        source.seed(child[0] + 1)

    os.register_at_fork(before=choose_seed, after_in_child=use_seed)


def seeder(name: str) -> Callable[[Any], None]:
    def seed(module: Any) -> None:
        try:
            run_source(name + ".seed", module=module, seed=SEED)
        except Exception:  # a release that the source does not know. The script must not fail for that
            tell(unseeded=name)

    return seed


def start() -> None:
    after_import("random", seed_python)
    for name in SETTINGS["seeded_modules"]:
        after_import(name, seeder(name))
