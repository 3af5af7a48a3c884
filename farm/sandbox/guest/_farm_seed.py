"""For --seed: seeds each library right after the script has imported it."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from farm.sandbox.guest import _farm_failures as failures
    from farm.sandbox.guest import _farm_hooks as hooks
else:
    import _farm_failures as failures
    import _farm_hooks as hooks

with open(os.path.join(failures.FOLDER, "seed")) as _file:
    SEED = int(_file.read())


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


def seeder(name: str, path: str) -> Callable[[Any], None]:
    def seed(module: Any) -> None:
        try:
            with open(path) as file:
                exec(compile(file.read(), path, "exec"), {"module": module, "seed": SEED})
        except Exception:  # a release that the source does not know. The script must not fail for that
            failures.tell(unseeded=name)

    return seed


def start() -> None:
    hooks.HOOKS["random"] = seed_python
    for file in os.listdir(failures.FOLDER):
        name, suffix = os.path.splitext(file)
        if suffix == ".seed":
            hooks.HOOKS[name] = seeder(name, os.path.join(failures.FOLDER, file))
