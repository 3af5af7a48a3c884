"""What every command does around its use case: open a session, print JSON, choose an exit code."""

import json
import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import typer

from farm.cli.options import Flags
from farm.cli.progress import terminal_progress
from farm.config.settings import load_settings
from farm.model.errors import InputError
from farm.model.scenario import Scenario
from farm.system.control import Progress
from farm.workflows.session import Session
from farm.workflows.steps.selection import chosen_scenarios, scenarios_to_run

PATIENCE_SECONDS = 1.5


@contextmanager
def open_session(flags: Flags) -> Iterator[Session]:
    """Progress shows on stderr during the block, so print the answer after it."""
    with terminal_progress() as progress, Session(load_settings(flags), progress) as session:
        try:
            yield session
        except KeyboardInterrupt:
            # A stalled download is not waited for: sandboxes end with farm, and the next start sweeps up.
            impatience = threading.Timer(PATIENCE_SECONDS, _leave, [progress])
            impatience.daemon = True
            impatience.start()
            raise


def _leave(progress: Progress) -> None:
    progress.close()
    os._exit(130)


def one_scenario(session: Session, flags: Flags, code: str | None) -> Scenario:
    """For a command that stores nothing."""
    _require_one(flags, code)
    return chosen_scenarios(session.settings, code)[0]


def one_to_run(session: Session, flags: Flags, code: str | None, metric: str | None = None) -> Scenario:
    _require_one(flags, code)
    return scenarios_to_run(session, code, metric)[0]


def _require_one(flags: Flags, code: str | None) -> None:
    if len(flags.get("scenarios", ())) + (code is not None) != 1:
        raise InputError("give one --scenario, or -c CODE: `farm scenarios` lists the names")


def print_json(value: object) -> None:
    typer.echo(json.dumps(value, indent=2, allow_nan=False))


def shown_path(path: Path | None) -> str:
    if path is None:
        return "not written"
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def exit_code(verdicts: Iterable[str], *, check: bool) -> int:
    seen = set(verdicts)
    if "error" in seen:
        return 4
    if check and seen & {"fail", "other"}:
        return 1
    return 3 if seen <= {"skip"} else 0
