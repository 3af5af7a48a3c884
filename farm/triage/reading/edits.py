"""Changes to a script that keep the reporter's layout and comments."""

import ast
import re
from collections.abc import Iterable
from itertools import accumulate

Position = tuple[int, int]  # a line and a column, as a syntax tree counts them
TextEdit = tuple[Position, Position, str]  # a start, an end, and the text to put between them


def start_of(node: ast.stmt | ast.expr) -> Position:
    return node.lineno, node.col_offset


def end_of(node: ast.stmt | ast.expr) -> Position:
    return node.end_lineno or node.lineno, node.end_col_offset or 0


def insertion(place: Position, text: str) -> TextEdit:
    return place, place, text


def edited(script: str, edits: Iterable[TextEdit]) -> str:
    """The edits must not overlap."""
    data = script.encode()
    line_starts = [0, 0, *accumulate(len(line) + 1 for line in data.split(b"\n"))]
    parts, done = [], 0
    for start, end, text in sorted(edits, key=lambda edit: edit[0]):
        parts += [data[done : line_starts[start[0]] + start[1]], text.encode()]
        done = line_starts[end[0]] + end[1]
    return b"".join([*parts, data[done:]]).decode()


def with_opening(script: str, lines: str) -> str:
    """Puts lines at the top, but below the `__future__` imports, which must come first."""
    futures = re.match(r"(?:from __future__ import .*\n+)*", script)
    split = futures.end() if futures else 0
    return f"{script[:split]}{lines}\n{script[split:]}"
