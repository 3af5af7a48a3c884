"""Which lines of a log show the symptom, and which are noise."""

import re
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

from farm.model.signature import Signature
from farm.oracles.logs import is_in_library
from farm.oracles.signatures import normalise
from farm.subjects import LOG_LINE

MOST_LINES = 300  # of one stream in a comparison. The run's own page has all of them
MOST_SHOWN = 24  # rows on the screen: a long line takes several
_ROW = 64  # characters
MOST_COLUMNS = 1000

_ROUTINE = re.compile(r"WARNING: All log messages before|To enable the following instructions|\s*$")

Showing = Literal["marked", "shown", "folded", "cut"]


@dataclass(frozen=True)
class LogPart:
    kind: Showing
    lines: tuple[str, ...]


def marked_line(
    streams: dict[str, list[str]], line: str | None, signature: Signature | None
) -> tuple[str, int] | None:
    """The stream and index of the line that matched, else of the one that the signature came from."""
    wanted = (line or "").strip()
    for name, lines in streams.items() if wanted else ():
        for index, text in enumerate(lines):
            # A traceback quotes the script, indented, and the script may contain the symptom's text.
            if text.rstrip().endswith(wanted) and not (text.startswith("    ") and text != line):
                return name, index
    if signature is None or signature.kind not in ("exception", "crash", "output"):
        return None
    head, _, rest = signature.text.partition(": ")
    whole = rest if signature.kind == "crash" else signature.text
    for name, lines in streams.items():
        for index in reversed(range(len(lines))[-MOST_LINES:]):
            text = lines[index]
            if signature.kind == "exception":
                found = text.partition(":")[0].rpartition(".")[2] == head.partition(" ")[0]
            else:
                found = bool(text) and normalise(text) == whole
            if found and not text.startswith("    "):
                return name, index
    return None


def plain_forms(lines: list[str]) -> set[str]:
    """What the other side's lines are compared with."""
    return {normalise(line) for line in (*lines[:MOST_LINES], *lines[-MOST_LINES:])}


def fold(lines: list[str], marked: int | None, other: set[str]) -> list[LogPart]:
    """Folds what the other side also says, routine log lines, and frames and warnings inside libraries."""
    kept = set(range(len(lines))[-MOST_LINES:])
    if marked is not None:
        kept |= set(range(len(lines))[max(marked - 5, 0) : marked + 6])
    kinds: list[Showing] = []
    in_frame = False
    for index, line in enumerate(lines):
        if index not in kept:
            kinds.append("cut")
            continue
        in_frame = is_in_library(line, follows_library=in_frame)
        noise = in_frame or _routine(line) or normalise(line) in other
        kinds.append("marked" if index == marked else "folded" if noise else "shown")
    shown = [index for index, kind in enumerate(kinds) if kind == "shown"]
    focus = len(lines) if marked is None else marked
    rows = 0
    for index in sorted(shown, key=lambda index: abs(index - focus)):
        kinds[index] = "shown" if rows < MOST_SHOWN else "folded"
        rows += 1 + len(lines[index]) // _ROW
    return [
        LogPart(kind, tuple(_short(line) for _, line in group))
        for kind, group in groupby(zip(kinds, lines, strict=True), key=lambda pair: pair[0])
    ]


def _routine(line: str) -> bool:
    logged = LOG_LINE.search(line[:MOST_COLUMNS])
    return logged["level"] in "IW" if logged else bool(_ROUTINE.match(line))


def _short(line: str) -> str:
    return line if len(line) <= MOST_COLUMNS else line[:MOST_COLUMNS] + "…"
