"""The comments by which a script that was made from a notebook says where its lines come from."""

import re
from collections.abc import Sequence

from farm.model.source import Source

_MARK = re.compile(r"# %% cell (\d+)(?:, line (\d+))?")


def cell_mark(cell: int, line: int = 1) -> str:
    """It goes before that line of the cell."""
    return f"# %% cell {cell}" if line == 1 else f"# %% cell {cell}, line {line}"


def place_in_cells(source: Source, lines: Sequence[int]) -> str:
    """Such as "cell 3, line 2", for the script's lines in a traceback. It is "" for any other script."""
    places = [place for line in lines if (place := _place(source, line))]
    if not places:
        return ""
    raised, running = "cell {}, line {}".format(*places[-1]), "cell {}, line {}".format(*places[0])
    return raised if places[0][0] == places[-1][0] else f"{raised}, called from {running}"


def _place(source: Source, line: int) -> tuple[str, int] | None:
    for distance, text in enumerate(reversed(source.lines[: max(line - 1, 0)])):
        if mark := _MARK.fullmatch(text):
            return mark[1], int(mark[2] or 1) + distance
    return None
