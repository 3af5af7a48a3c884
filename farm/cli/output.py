"""What the commands print, and their exit codes."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NoReturn

import typer

from farm.model.errors import ExitCode, InputError
from farm.report.text import one_line


def print_lines(*lines: str, err: bool = False) -> None:
    """Print text that may come from a script or a report, so without its control characters."""
    for line in lines:
        typer.echo(one_line(line), err=err)


def print_table(head: Sequence[str], rows: Iterable[Iterable[object]], most: int = 100) -> None:
    """Each cell is cut to `most` characters."""
    from farm.report.document import Table, as_terminal

    cells = [["" if cell is None else one_line(str(cell), most) for cell in row] for row in rows]
    typer.echo(as_terminal([Table(head, cells)]))


def minute_of(time: str | None) -> str:
    """An ISO time, as a table shows it."""
    return (time or "")[:16].replace("T", " ")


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
