"""What the commands print, and their exit codes."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NoReturn

import typer

from farm.model.errors import ExitCode, InputError


def table(rows: Sequence[Sequence[str]]) -> str:
    """The first row is the heading."""
    from farm.report.document import Table, as_terminal

    return as_terminal([Table(rows[0], rows[1:])])


def check_format(as_json: bool, as_markdown: bool) -> None:
    if as_json and as_markdown:
        raise InputError("--json and --markdown both print to stdout", "give only one of them")


def print_json(fields: Mapping[str, object]) -> None:
    typer.echo(json.dumps({"schema": 1, **fields}, indent=2, allow_nan=False))


def shown_path(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def exit_with(
    *, host_failed: bool = False, check_failed: bool = False, inconclusive: bool = False
) -> NoReturn:
    if host_failed:
        raise typer.Exit(ExitCode.HOST_FAILED)
    if check_failed:
        raise typer.Exit(ExitCode.CHECK_FAILED)
    raise typer.Exit(ExitCode.INCONCLUSIVE if inconclusive else ExitCode.ANSWERED)
