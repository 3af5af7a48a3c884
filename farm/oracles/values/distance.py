"""How far apart the values of two runs are."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from itertools import zip_longest

import numpy as np

from farm.model.errors import Untestable
from farm.model.run import Outcome
from farm.model.units import format_size
from farm.model.values import Distance, Tolerance
from farm.oracles.values.arrays import Array, arrays_in
from farm.oracles.values.noise import has_values_in_progress_bars
from farm.oracles.values.printed import Line, printed_by

_MOST_ALIGNED = 2000  # lines. Aligning takes quadratic time, so longer outputs are compared line by line
_CUT = "\n[farm cut "  # the supervisor puts this in the place of what it left out
_SHOWN = 140  # characters of a line that differs


@dataclass(frozen=True)
class Values:
    """All the values of one run."""

    printed: dict[str, list[Line]]
    arrays: dict[str, Array]
    in_progress_bars: bool = False  # it shows more numbers there, which are not compared

    @property
    def is_empty(self) -> bool:
        return not self.printed and not self.arrays

    @property
    def is_shortened(self) -> bool:
        return any(line.is_shortened for lines in self.printed.values() for line in lines)


@dataclass(frozen=True)
class Row:
    """A line of each of two outputs. A side is None if only the other one has the line."""

    before: Line | None
    after: Line | None
    differing: tuple[int, ...] = ()  # the indexes of the numbers that are not within the tolerance

    @property
    def has_other_words(self) -> bool:
        return not (self.before and self.after and self.before.words == self.after.words)


def values_of(outcome: Outcome, code: str) -> Values:
    """Raises Untestable if some of them are lost, since a difference could be in that part."""
    printed = printed_by(outcome, code)
    if _CUT in outcome.stdout or (_CUT in outcome.stderr and "stderr" in printed):
        raise Untestable(
            f"{format_size(outcome.dropped)} of the output was cut: raise --output, or print less"
        )
    if outcome.unsaved:
        raise Untestable(outcome.unsaved)
    in_bars = any(map(has_values_in_progress_bars, (outcome.stdout, outcome.stderr)))
    return Values(printed, arrays_in(outcome.saved), in_bars)


def distances(before: Values, after: Values, tolerance: Tolerance) -> tuple[Distance, ...]:
    """One for each stream and each array, whether it differs or not."""
    streams = (
        compare_lines(name, before.printed.get(name, []), after.printed.get(name, []), tolerance)[0]
        for name in {**before.printed, **after.printed}
    )
    arrays = (
        _compare_arrays(name, before.arrays.get(name), after.arrays.get(name), tolerance)
        for name in {**before.arrays, **after.arrays}
    )
    return (*streams, *arrays)


def compare_lines(
    name: str, before: Sequence[Line], after: Sequence[Line], tolerance: Tolerance
) -> tuple[Distance, list[Row]]:
    """The distance, and the two outputs side by side."""
    rows = [Row(*pair) for pair in _aligned(before, after)]
    pairs = [
        (place, index, old, new)
        for place, row in enumerate(rows)
        if row.before and row.after and len(row.before.numbers) == len(row.after.numbers)
        for index, (old, new) in enumerate(zip(row.before.numbers, row.after.numbers, strict=True))
    ]
    olds, news = np.array([(old.value, new.value) for *_, old, new in pairs]).reshape(-1, 2).T
    distance, outside = _measure(name, olds, news, tolerance)

    differing: dict[int, list[int]] = {}
    for (place, index, old, new), is_outside in zip(pairs, outside, strict=True):
        must_be_equal = tolerance.exact_integers and old.is_whole and new.is_whole
        if old.text.lstrip("+") != new.text.lstrip("+") if must_be_equal else is_outside:
            differing.setdefault(place, []).append(index)
    for place, indexes in differing.items():
        rows[place] = replace(rows[place], differing=tuple(indexes))

    reworded = [row for row in rows if row.has_other_words]
    distance = replace(distance, numbers=sum(map(len, differing.values())), text=bool(reworded))
    if first := next((row for row in (*(rows[place] for place in differing), *reworded)), None):
        distance = replace(distance, before=_shown(first.before, first), after=_shown(first.after, first))
    return distance, rows


def _aligned(before: Sequence[Line], after: Sequence[Line]) -> Iterator[tuple[Line | None, Line | None]]:
    """Lines with the same words face each other, so that one more line does not shift all the rest."""
    old, new = [line.words for line in before], [line.words for line in after]
    if old == new or max(len(old), len(new)) > _MOST_ALIGNED:
        yield from zip_longest(before, after)
        return
    for _, old_start, old_end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        yield from zip_longest(before[old_start:old_end], after[new_start:new_end])


def _shown(line: Line | None, row: Row) -> str:
    """A long line is cut to the part around its first number that differs."""
    if line is None:
        return "(no such line)"
    at = line.numbers[row.differing[0]].start if row.differing else 0
    start = max(0, at - _SHOWN // 4) if at > _SHOWN // 2 and len(line.text) > _SHOWN else 0
    part = " ".join(line.text[start : start + _SHOWN].split())
    return f"{'…' if start else ''}{part}{'…' if start + _SHOWN < len(line.text) else ''}"


def _compare_arrays(name: str, before: Array | None, after: Array | None, tolerance: Tolerance) -> Distance:
    other_kind = Distance(name, text=True, before=_kind_of(before), after=_kind_of(after))
    if before is None or after is None or before.shape != after.shape:
        return other_kind
    if before.dtype.kind not in "biufc" or after.dtype.kind not in "biufc":
        is_equal = before.dtype == after.dtype and before.tobytes() == after.tobytes()
        return (
            Distance(name)
            if is_equal
            else replace(other_kind, after=f"{other_kind.after}, with other content")
        )

    distance, outside = _measure(name, before.ravel(), after.ravel(), tolerance)
    if tolerance.exact_integers and before.dtype.kind in "biu" and after.dtype.kind in "biu":
        outside = (before != after).ravel()
    distance = replace(distance, numbers=int(outside.sum()), text=before.dtype != after.dtype)
    if distance.numbers:
        index = tuple(map(int, np.unravel_index(outside.argmax(), before.shape)))
        place = f"{list(index)} = " if index else ""
        return replace(distance, before=f"{place}{before[index]!s}", after=f"{place}{after[index]!s}")
    return replace(distance, before=other_kind.before, after=other_kind.after) if distance.text else distance


def _kind_of(array: Array | None) -> str:
    return "(not saved)" if array is None else f"{array.dtype} of shape {array.shape}"


def _measure(name: str, before: Array, after: Array, tolerance: Tolerance) -> tuple[Distance, Array]:
    """Also returns which numbers are not within the tolerance. NaN equals NaN, and an infinity itself."""
    wide = np.result_type(before.dtype, after.dtype, np.float64)
    before, after = before.astype(wide), after.astype(wide)
    with np.errstate(all="ignore"):
        outside = ~np.isclose(after, before, tolerance.rtol, tolerance.atol, equal_nan=True)
        gap, size = np.abs(after - before), np.abs(before)
        allowed = tolerance.atol + tolerance.rtol * size
        max_abs, max_rel, tolerances = (
            _largest_finite(each) for each in (gap, np.where(gap == 0, 0, gap / size), gap / allowed)
        )
    not_finite = int((outside & ~np.isfinite(gap)).sum())
    distance = Distance(name, max_abs=max_abs, max_rel=max_rel, tolerances=tolerances, not_finite=not_finite)
    return distance, outside


def _largest_finite(sizes: Array) -> float | None:
    finite = sizes[np.isfinite(sizes)]
    return float(finite.max()) if finite.size else None
