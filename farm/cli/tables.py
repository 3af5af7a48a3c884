"""Aligned text for the terminal, in colour where that is wanted."""

import os
import re
import sys
from collections.abc import Sequence

import typer

_COLOURS = {"pass": "green", "fail": "red", "other": "magenta", "skip": "bright_black", "error": "yellow"}


def paint(text: str, verdict: str | None = None, *, bold: bool = False) -> str:
    if os.environ.get("NO_COLOR") or not sys.stdout.isatty():
        return text
    return typer.style(text, fg=_COLOURS.get(verdict or ""), bold=bold or None)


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
