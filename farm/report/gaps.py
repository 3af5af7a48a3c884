"""What farm could not look at, as the first lines of an answer."""

from collections.abc import Sequence

from farm.model.gaps import Gap
from farm.model.units import count

_MOST_SHOWN = 5


def gap_lines(gaps: Sequence[Gap]) -> list[str]:
    lines = [gap.text for gap in gaps[:_MOST_SHOWN]]
    if rest := gaps[_MOST_SHOWN:]:
        lines.append(f"--json lists {count(len(rest), 'more thing')} that farm could not look at.")
    return lines
