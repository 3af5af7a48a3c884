"""What the commands do around their workflow: read the settings, show progress, print JSON."""

import json
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import typer

from farm.cli.options import Flags
from farm.cli.progress import terminal_progress
from farm.config.settings import Settings, load_settings
from farm.model.errors import ExitCode
from farm.system.control import Control

PATIENCE_SECONDS = 1.5


@contextmanager
def working(flags: Flags) -> Iterator[tuple[Settings, Control]]:
    """Progress shows on stderr during the block, so print the answer after it."""
    with terminal_progress() as progress:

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
        yield load_settings(flags), Control(progress)


def print_json(value: object) -> None:
    typer.echo(json.dumps(value, indent=2, allow_nan=False))


def shown_path(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
