"""What the commands do around their workflow: read the settings, show progress, open the store."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager

from farm.cli.options import Flags
from farm.cli.progress import LiveProgress, PlainProgress
from farm.config.settings import Settings, load_settings
from farm.model.errors import ExitCode
from farm.model.scenario import Scenario
from farm.preparation.default_package import missing_package
from farm.preparation.scenarios import open_store_for
from farm.preparation.selection import chosen_scenarios, one_scenario
from farm.store.database import Store
from farm.system.control import Control

PATIENCE_SECONDS = 1.5


@contextmanager
def working(flags: Flags, code: str | None = None) -> Iterator[tuple[Settings, Control]]:
    """Progress shows on stderr during the block, so print the answer after it."""
    live = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
    with closing(LiveProgress() if live else PlainProgress()) as progress:

        def leave() -> None:
            progress.close()
            os._exit(ExitCode.INTERRUPTED)

        def interrupt(*_: object) -> None:
            # Do not wait for a stalled download. Sandboxes end with farm, and the next start cleans up.
            timer = threading.Timer(PATIENCE_SECONDS, leave)
            timer.daemon = True
            timer.start()
            raise KeyboardInterrupt

        for ending in (signal.SIGINT, signal.SIGTERM):
            signal.signal(ending, interrupt)
        yield load_settings(flags, has_code=code is not None), Control(progress)


@contextmanager
def working_on(
    flags: Flags, code: str | None, metric: str | None, *, single: bool = True, may_refuse: bool = False
) -> Iterator[tuple[list[Scenario], Settings, Store, Control]]:
    """`working`, with the chosen scenarios and their store.

    A script that does not need the default package gets a note, or with `may_refuse` an error. That is
    only for people: a program that reads the JSON or the exit code of --check must keep working.
    """
    with working(flags, code) as (settings, control):
        if single or code is not None:
            chosen = [one_scenario(settings, code, flags.get("scenarios", ()))]
        else:
            chosen = chosen_scenarios(settings)
        complaints = [missing_package(scenario, settings) for scenario in chosen]
        if complaints and complaints[0] and all(complaints):
            if may_refuse and (code is None or "import" in code):
                raise complaints[0]
            control.progress.say(f"Note: {complaints[0]}.")
        with open_store_for(chosen, settings, control.progress, metric) as (store, scenarios):
            yield scenarios, settings, store, control
