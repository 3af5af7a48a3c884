"""What the commands print, and their exit codes."""

import json
import os
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NoReturn

import typer

from farm.model.errors import ExitCode, InputError

COLOURS = {"pass": "green", "fail": "red", "other": "magenta", "skip": "bright_black", "error": "yellow"}


def paint(text: str, verdict: str | None = None, *, bold: bool = False) -> str:
    if os.environ.get("NO_COLOR") or not sys.stdout.isatty():
        return text
    return typer.style(text, fg=COLOURS.get(verdict or ""), bold=bold or None)


def width_of(text: str) -> int:
    return len(re.sub(r"\x1b\[[0-9;]*m", "", text))


def table(rows: Sequence[Sequence[str]]) -> str:
    """The first row is the heading."""
    widths = [max(map(width_of, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join(
            text + " " * (width - width_of(text)) for text, width in zip(row, widths, strict=True)
        ).rstrip()
        for row in rows
    ]
    return "\n".join([paint(lines[0], bold=True), *lines[1:]])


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
