"""A live strip of the versions, which narrows as a search goes."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from shutil import get_terminal_size

from rich.text import Text

from farm.model.verdict import Verdict
from farm.report.document import COLOURS, MARKS

_OPEN, _INFERRED = "?", "·"


def strip(lines: Mapping[str, Sequence[str]], verdicts: Mapping[str, Verdict]) -> Text:
    """A row for the main line, and one for each other line that is being narrowed."""
    rows = {
        name: line
        for place, (name, line) in enumerate(lines.items())
        if place == 0 or len({verdicts[version] for version in line if version in verdicts}) > 1
    }
    width, columns = max(map(len, rows)), get_terminal_size().columns
    room = columns - width - 3
    return Text("\n").join(
        Text(f"{name:<{width}}  ") + _row(line, verdicts, room) for name, line in rows.items() if line
    )


def _row(line: Sequence[str], verdicts: Mapping[str, Verdict], room: int) -> Text:
    tested = [place for place, version in enumerate(line) if version in verdicts]
    marks = [(_OPEN, "cyan")] * len(line)
    for place in tested:
        marks[place] = MARKS[verdicts[line[place]]], COLOURS[verdicts[line[place]]]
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
    untested = {_OPEN: 1, _INFERRED: 2}
    shown = (min(group, key=lambda mark: untested.get(mark[0], 0)) for group in groups)
    return Text.assemble(f"{line[0]} ", *shown, f" {line[-1]}{narrowing}")
