"""How far apart the values of two runs are."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import cache
from itertools import zip_longest
from typing import Literal

import numpy as np

from farm.model.gaps import Gap, distinct
from farm.model.values import Distance, Tolerance
from farm.oracles.values.binary import compare_bytes, may_be_rounding
from farm.oracles.values.clock import without_times
from farm.oracles.values.numbers import (
    SINGLE_PRECISION,
    are_other_dates,
    atol_in_an_array,
    compare_arrays,
    measure,
)
from farm.oracles.values.printed import NUMBER, Line, Number, excerpt
from farm.oracles.values.reading import CUT, STREAMS, Values, with_names
from farm.oracles.values.spelling import Versions

_MOST_ALIGNED = 2000  # lines. Aligning takes quadratic time, so longer outputs are compared line by line
_SHOWN = 140  # characters of a line that differs
Uncounted = Literal["version", "spelling"]


@dataclass(frozen=True)
class Row:
    """A line of each of two outputs. A side is None if only the other one has the line."""

    before: Line | None
    after: Line | None
    differing: tuple[int, ...] = ()  # the indexes of the numbers that are not within the tolerance
    has_other_spaces: bool = False  # and no number or array explains that

    @property
    def has_other_words(self) -> bool:
        if not self.before or not self.after or self.has_other_spaces:
            return True
        return self.before.text != self.after.text and self.before.words != self.after.words


class Comparison:
    """Of two runs. `distances` has one for each stream, file and array, whether it differs or not."""

    def __init__(self, before: Values, after: Values, tolerance: Tolerance) -> None:
        self._tolerance, self._versions = tolerance, Versions(before.versions, after.versions, before.code)
        self.uncounted: dict[Uncounted, tuple[str, str]] = {}  # an example of each kind, on both sides
        self.rows: dict[str, list[Row]] = {}  # each stream and text file, side by side
        self._gaps = [*before.gaps, *after.gaps]
        self._before, self._after = self._with_common_names(before, after)
        self.distances = (*self._of_sources(), *self._of_spellings())
        self.gaps = distinct(self._gaps)

    @property
    def apart(self) -> tuple[Distance, ...]:
        """Only the distances that are not within the tolerance."""
        return tuple(each for each in self.distances if each.differs)

    def _with_common_names(self, before: Values, after: Values) -> tuple[Values, Values]:
        """The name of a file may hold a version."""
        old, new = (_names(each) - _names(other) for each, other in ((before, after), (after, before)))
        if not old or not new:
            return before, after
        ours, theirs = self._versions.left_out("\0".join(old), "\0".join(new))
        return (
            with_names(before, dict(zip(old, ours.split("\0"), strict=True))),
            with_names(after, dict(zip(new, theirs.split("\0"), strict=True))),
        )

    def _of_sources(self) -> Iterator[Distance]:
        before, after = self._before, self._after
        unread = before.unread | after.unread
        for name, (reason, digest) in unread.items():
            if not all(any(_is_in(each, name) for each in _names(side)) for side in (before, after)):
                yield _only_on_one_side(name, name in before.unread)
            elif digest is None or before.unread.get(name) != after.unread.get(name):
                self._gaps.append(Gap("unread_file", f"{name} was not compared: {reason}."))

        def read(*names: str) -> list[str]:
            return [name for name in dict.fromkeys(names) if not any(_is_in(name, each) for each in unread)]

        yield from map(self._of_lines, read(*before.printed, *after.printed))
        for name in read(*before.arrays, *after.arrays):
            yield compare_arrays(name, before.arrays.get(name), after.arrays.get(name), self._tolerance)
        for name in read(*before.binary, *after.binary):
            yield self._of_bytes(name)

    def _of_bytes(self, name: str) -> Distance:
        old, new = self._before.binary.get(name), self._after.binary.get(name)
        if old is None or new is None:
            return _only_on_one_side(name, new is None)
        distance, has_versions = compare_bytes(name, self._before, self._after, self._versions)
        if has_versions:
            self.uncounted.setdefault("version", (name, name))
        if not (distance.differs and may_be_rounding(old, new, self._tolerance.rtol)):
            return distance
        text = f"The bytes of {name} differ, but perhaps only in the last digits of floats."
        self._gaps.append(
            Gap("unread_file", f"{text} Save them with `np.save`, so that farm knows their type.")
        )
        return Distance(name)

    def _of_spellings(self) -> Iterator[Distance]:
        """`1.5` may become `np.float32(1.5)`. If that becomes `np.float64(1.5)`, the type has changed."""
        old, new = self._before.spellings, self._after.spellings
        for ours, theirs, step in ((old, new, 1), (new, old, -1)):
            rules = {each.rule for each in theirs}
            for each in ours:
                if each.rule not in rules:
                    self.uncounted.setdefault("spelling", (each.printed, each.common)[::step])  # type: ignore[arg-type]
        typed = [[each for each in side if each.type] for side in (old, new)]
        if len(typed[0]) == len(typed[1]):
            changed = [pair for pair in zip(*typed, strict=True) if pair[0].type != pair[1].type]
            yield from (
                Distance("types", text=True, before=a.printed, after=b.printed) for a, b in changed[:1]
            )

    def _of_lines(self, name: str) -> Distance:
        rows = self.rows[name] = self._side_by_side(name)
        distance = self._measured(name, rows)
        self._find_other_spaces(rows)
        reworded = [row for row in rows if row.has_other_words]
        numbers = sum(len(row.differing) for row in rows)
        distance = replace(distance, numbers=numbers, text=bool(reworded))
        if name not in STREAMS and (name in self._before.printed) != (name in self._after.printed):
            return _only_on_one_side(name, name in self._before.printed)
        if first := next((row for row in rows if row.differing), next(iter(reworded), None)):
            return replace(distance, before=_shown(first.before, first), after=_shown(first.after, first))
        return distance

    def _side_by_side(self, name: str) -> list[Row]:
        """Lines with the same words face each other, so that one more line does not shift all the rest."""
        before, after = self._before.printed.get(name, []), self._after.printed.get(name, [])
        old, new = _seen_on_both_sides(before, after)
        if len(old) == len(new) or max(len(old), len(new)) > _MOST_ALIGNED:
            return [self._row(name, *pair) for pair in zip_longest(old, new)]
        matcher = SequenceMatcher(
            None, [before[each].words for each in old], [after[each].words for each in new]
        )
        return [
            self._row(name, *pair)
            for _, old_start, old_end, new_start, new_end in matcher.get_opcodes()
            for pair in zip_longest(old[old_start:old_end], new[new_start:new_end])
        ]

    def _row(self, name: str, old: int | None, new: int | None) -> Row:
        """Without the times and the versions in which its two sides differ."""
        before = None if old is None else self._before.printed[name][old]
        after = None if new is None else self._after.printed[name][new]
        if old is None or new is None or not before or not after or before.text == after.text:
            return Row(before, after)
        ours, theirs = self._before.samples(name, old), self._after.samples(name, new)
        stamped = self._versions.left_out(before.text, after.text)
        if stamped != (before.text, after.text):
            self.uncounted.setdefault("version", _around_the_version(before.text, after.text, stamped[0]))
            ours, theirs = (
                [replace(each, text=self._versions.left_out(each.text, after.text)[0]) for each in ours],
                [replace(each, text=self._versions.left_out(before.text, each.text)[1]) for each in theirs],
            )
        *texts, doubtful = without_times(ours, theirs, self._before.code)
        if doubtful:
            self._gaps.append(
                Gap(
                    "time",
                    f"In {name}, the number in `{doubtful}` was left out as a measured time, but it may"
                    " be a result. If it is one, give it another label. Otherwise, do not print it.",
                )
            )
        return Row(_with_text(before, texts[0]), _with_text(after, texts[1]))

    def _measured(self, name: str, rows: list[Row]) -> Distance:
        """It also marks, in `rows`, the numbers that differ."""
        tolerance, places, atols = self._tolerance, [], []
        pairs: list[tuple[Number, Number]] = []
        of_the_table = cache(lambda: self._atol_of_a_table(name))
        for place, row in enumerate(rows):
            before, after = row.before, row.after
            if before and after and before.text != after.text and len(before.numbers) == len(after.numbers):
                places += [(place, index) for index in range(len(before.numbers))]
                pairs += zip(before.numbers, after.numbers, strict=True)
                atols += _atols(before, tolerance, of_the_table())
        olds, news = np.array([(old.value, new.value) for old, new in pairs]).reshape(-1, 2).T
        distance, outside = measure(name, olds, news, tolerance.rtol, np.array(atols))
        if tolerance.exact_integers:
            outside |= are_other_dates(olds, news)
        differing: dict[int, list[int]] = {}
        for (place, index), (old, new), is_outside in zip(places, pairs, outside, strict=True):
            must_be_equal = tolerance.exact_integers and old.is_whole and new.is_whole
            if old.digits.lstrip("+") != new.digits.lstrip("+") if must_be_equal else is_outside:
                differing.setdefault(place, []).append(index)
        for place, indexes in differing.items():
            rows[place] = replace(rows[place], differing=tuple(indexes))
        if not pairs and any(row.before and row.after and row.before.numbers for row in rows[:100]):
            return replace(distance, max_abs=0.0, max_rel=0.0, tolerances=0.0)
        return distance

    def _atol_of_a_table(self, name: str) -> float:
        """A file that has only fractions, as from `np.savetxt`, is one array."""
        lines = self._before.printed[name]
        if name in STREAMS or any({*line.words} - {NUMBER, ",", "\t", "\r"} for line in lines):
            return self._tolerance.atol
        numbers = [number.value for line in lines for number in line.numbers if not number.is_whole]
        return (
            atol_in_an_array(np.array(numbers), self._tolerance) if len(numbers) > 1 else self._tolerance.atol
        )

    def _find_other_spaces(self, rows: list[Row]) -> None:
        """Spaces count, but not in arrays, nor in tables whose numbers or borders differ."""
        alike = [
            (place, row.before, row.after)
            for place, row in enumerate(rows)
            if row.before and row.after and row.before.text != row.after.text and not row.has_other_words
        ]
        is_layout = bool(self._before.spellings or self._after.spellings)
        is_layout |= any(_digits(before) != _digits(after) for _, before, after in alike)
        is_layout |= any(row.before and re.search("<time>|<name>|<version>", row.before.text) for row in rows)
        for place, before, after in alike:
            if not (is_layout or before.numbers or re.search(r"[\[({]", before.text)):
                rows[place] = replace(rows[place], has_other_spaces=True)
            elif [each.value for each in before.numbers] == [each.value for each in after.numbers]:
                self.uncounted.setdefault("spelling", (before.text, after.text))


def _names(values: Values) -> set[str]:
    return {*values.printed, *values.arrays, *values.binary, *values.unread}


def _is_in(name: str, file: str) -> bool:
    return name == file or name.startswith(f"{file}:")


def _only_on_one_side(name: str, is_before: bool) -> Distance:
    before, after = ("(written)", "(not written)") if is_before else ("(not written)", "(written)")
    return Distance(name, text=True, before=before, after=after)


def _with_text(line: Line, text: str) -> Line:
    return line if text == line.text else replace(line, text=text)


def _digits(line: Line) -> list[str]:
    return [number.text for number in line.numbers]


def _first_difference(before: str, after: str) -> int:
    return next((place for place, (old, new) in enumerate(zip_longest(before, after)) if old != new), 0)


def _around_the_version(before: str, after: str, masked: str) -> tuple[str, str]:
    """The part of each side around the first version."""
    start = max(0, _first_difference(before, masked) - _SHOWN // 4)
    return excerpt(before, start), excerpt(after, start)


def _seen_on_both_sides(before: Sequence[Line], after: Sequence[Line]) -> tuple[list[int], list[int]]:
    """The indexes of the lines to compare. If a side was cut, they are those of a start and of an end."""
    cuts = [(side, place) for side in (before, after) for place, line in enumerate(side) if line.text == CUT]
    if not cuts:
        return list(range(len(before))), list(range(len(after)))
    # The line next to a cut may be a part of an array.
    start = min(max(place - 1, 0) for _, place in cuts)
    end = min(max(len(side) - place - 2, 0) for side, place in cuts)
    old, new = (
        [*range(len(side))[:start], *range(len(side))[max(len(side) - end, 0) :]] for side in (before, after)
    )
    return old, new


def _atols(line: Line, tolerance: Tolerance, alone: float) -> list[float]:
    """For each number of the line."""
    arrays: dict[int, list[float]] = {}
    for number in line.numbers:
        if number.array is not None and not number.is_whole:
            arrays.setdefault(number.array, []).append(number.value)
    precision = SINGLE_PRECISION if re.search(r"float(?:16|32)|complex64", line.text) else 0
    atols = {start: atol_in_an_array(np.array(each), tolerance, precision) for start, each in arrays.items()}
    return [alone if number.array is None else atols.get(number.array, alone) for number in line.numbers]


def _shown(line: Line | None, row: Row) -> str:
    """A long line is cut to the part around its first difference."""
    if line is None:
        return "(no such line)"
    if (row.has_other_spaces or not line.text.strip()) and len(line.text) <= _SHOWN:
        return repr(line.text)
    at = _first_difference(row.before.text, row.after.text) if row.before and row.after else 0
    at = line.numbers[row.differing[0]].start if row.differing else at
    start = max(0, at - _SHOWN // 4) if at > _SHOWN // 2 and len(line.text) > _SHOWN else 0
    return excerpt(line.text, start, _SHOWN)
