"""A live strip of the versions, which narrows as a search goes."""

import math
import os
from collections.abc import Mapping, Sequence
from itertools import pairwise
from shutil import get_terminal_size

from farm.model.verdict import Verdict
from farm.search.method import Axis, Watch
from farm.system.control import Progress

_MARKS: dict[Verdict, tuple[str, int]] = {
    "pass": ("✓", 32),
    "fail": ("✗", 31),
    "other": ("!", 33),
    "skip": ("-", 90),
    "error": ("E", 35),
}
_OPEN, _INFERRED = "?", "·"


def live_strip(progress: Progress) -> Watch:
    return lambda axis, verdicts: progress.show(strip(axis, verdicts))


def strip(axis: Axis, verdicts: Mapping[str, Verdict]) -> str:
    """A row for the main line, and one for each other line that is being narrowed."""
    lines = axis.lines
    rows = {axis.name: lines.main} | {
        name: line
        for name, line in {**lines.patches, "nightly": lines.nightlies}.items()
        if len({verdicts[version] for version in line if version in verdicts}) > 1
    }
    width, columns = max(map(len, rows)), get_terminal_size().columns
    return "\n".join(
        f"{name:<{width}}  {_row(line, verdicts, columns - width - 3)}" for name, line in rows.items() if line
    )


def _row(line: Sequence[str], verdicts: Mapping[str, Verdict], room: int) -> str:
    tested = [place for place, version in enumerate(line) if version in verdicts]
    marks = [(_OPEN, 36)] * len(line)
    for place in tested:
        marks[place] = _MARKS[verdicts[line[place]]]
    narrowing = ""
    for low, high in pairwise(tested):
        if verdicts[line[low]] == verdicts[line[high]]:
            marks[low + 1 : high] = [(_INFERRED, marks[low][1])] * (high - low - 1)
        elif high - low > 1 and not narrowing:
            narrowing = f"  between {line[low]} and {line[high]}"
    room -= len(line[0]) + len(line[-1]) + 2
    if room - len(narrowing) < min(len(line), 30):
        narrowing = ""
    # In a long line, several versions share a column, which shows a tested one if there is any.
    size = math.ceil(len(line) / max(8, room - len(narrowing)))
    groups = (marks[start : start + size] for start in range(0, len(marks), size))
    shown = (
        min(group, key=lambda mark: (mark[0] in (_OPEN, _INFERRED), mark[0] == _INFERRED)) for group in groups
    )
    plain = bool(os.environ.get("NO_COLOR"))
    drawn = "".join(mark if plain else f"\x1b[{colour}m{mark}\x1b[0m" for mark, colour in shown)
    return f"{line[0]} {drawn} {line[-1]}{narrowing}"
