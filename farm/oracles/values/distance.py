"""How far apart the values of two runs are."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Literal

import numpy as np

from farm.model.gaps import Gap, distinct
from farm.model.values import Distance, Tolerance
from farm.oracles.values.binary import compare_bytes, may_be_rounding
from farm.oracles.values.clock import without_times
from farm.oracles.values.numbers import are_other_dates, atol_in_an_array, compare_arrays, measure
from farm.oracles.values.printed import NUMBER, Number, PrintedLine, excerpt
from farm.oracles.values.reading import CUT, STREAMS, Values, with_names
from farm.oracles.values.spelling import VersionStamps

_MOST_ALIGNED = 2000  # lines. Aligning takes quadratic time, so longer outputs are compared line by line
_SHOWN = 140  # characters of a line that differs
_MAY_BE_A_RESULT = (
    "In {}, the number in `{}` was left out as a measured time, but it may be a result."
    " If it is one, give it another label. Otherwise, do not print it."
)
_MAY_BE_ROUNDING = (
    "The bytes of {} differ, but perhaps only in the last digits of floats."
    " Save them with `np.save`, so that farm knows their type."
)
Uncounted = Literal["version", "spelling"]


@dataclass
class Row:
    """A line of each of two outputs. A side is None if only the other one has the line."""

    before: PrintedLine | None
    after: PrintedLine | None
    differing: list[int] = field(default_factory=list)  # the indexes of the numbers outside the tolerance
    has_other_spaces: bool = False  # and no number or array explains that

    @property
    def has_other_words(self) -> bool:
        if not self.before or not self.after or self.has_other_spaces:
            return True
        return self.before.text != self.after.text and self.before.words != self.after.words


class ValueComparison:
    """Compares two runs. `distances` has one for each stream, file and array, whether it differs or not."""

    def __init__(self, before: Values, after: Values, tolerance: Tolerance) -> None:
        self._tolerance = tolerance
        self._versions = VersionStamps(before.versions, after.versions, before.code)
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
        """Masks the versions in the names of files, so that `a-1.0.txt` is compared with `a-2.0.txt`."""
        old, new = {*before.names} - {*after.names}, {*after.names} - {*before.names}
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
            if not all(any(_is_in(each, name) for each in side.names) for side in (before, after)):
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
        self._gaps.append(Gap("unread_file", _MAY_BE_ROUNDING.format(name)))
        return Distance(name)

    def _of_spellings(self) -> Iterator[Distance]:
        """`1.5` may become `np.float32(1.5)`. If that becomes `np.float64(1.5)`, the type has changed."""
        old, new = self._before.spellings, self._after.spellings
        old_rules, new_rules = {each.rule for each in old}, {each.rule for each in new}
        examples = [(each.printed, each.common) for each in old if each.rule not in new_rules]
        examples += [(each.common, each.printed) for each in new if each.rule not in old_rules]
        if examples:
            self.uncounted.setdefault("spelling", examples[0])
        old_typed, new_typed = ([each for each in side if each.type] for side in (old, new))
        if len(old_typed) != len(new_typed):
            return
        for ours, theirs in zip(old_typed, new_typed, strict=True):
            if ours.type != theirs.type:
                yield Distance("types", text=True, before=ours.printed, after=theirs.printed)
                return

    def _of_lines(self, name: str) -> Distance:
        rows = self.rows[name] = self._side_by_side(name)
        if name not in STREAMS and (name in self._before.printed) != (name in self._after.printed):
            return _only_on_one_side(name, name in self._before.printed)
        distance = self._mark_other_numbers(name, rows)
        self._mark_other_spaces(rows)
        renumbered = [row for row in rows if row.differing]
        reworded = [row for row in rows if row.has_other_words]
        distance = replace(distance, numbers=sum(len(row.differing) for row in rows), text=bool(reworded))
        if not (renumbered or reworded):
            return distance
        first = (renumbered or reworded)[0]
        return replace(distance, before=_shown(first.before, first), after=_shown(first.after, first))

    def _side_by_side(self, name: str) -> list[Row]:
        """Lines with the same words face each other, so that one more line does not shift all the rest."""
        before, after = self._before.printed.get(name, []), self._after.printed.get(name, [])
        old, new = _seen_on_both_sides(before, after)
        if len(old) == len(new) or max(len(old), len(new)) > _MOST_ALIGNED:
            return [self._row(name, *pair) for pair in zip_longest(old, new)]
        old_words, new_words = [before[each].words for each in old], [after[each].words for each in new]
        matcher = SequenceMatcher(None, old_words, new_words)
        return [
            self._row(name, *pair)
            for _, old_start, old_end, new_start, new_end in matcher.get_opcodes()
            for pair in zip_longest(old[old_start:old_end], new[new_start:new_end])
        ]

    def _row(self, name: str, old: int | None, new: int | None) -> Row:
        """Pairs two lines, and masks the times and the versions in which they differ."""
        before = None if old is None else self._before.printed[name][old]
        after = None if new is None else self._after.printed[name][new]
        if old is None or new is None or not before or not after or before.text == after.text:
            return Row(before, after)
        ours, theirs = self._before.in_each_run(name, old), self._after.in_each_run(name, new)
        left_out = self._versions.left_out
        stamped = left_out(before.text, after.text)
        if stamped != (before.text, after.text):
            start = max(0, _first_difference(before.text, stamped[0]) - _SHOWN // 4)
            self.uncounted.setdefault("version", (excerpt(before.text, start), excerpt(after.text, start)))
            ours = [replace(each, text=left_out(each.text, after.text)[0]) for each in ours]
            theirs = [replace(each, text=left_out(before.text, each.text)[1]) for each in theirs]
        old_text, new_text, doubtful = without_times(ours, theirs, self._before.code)
        if doubtful:
            self._gaps.append(Gap("time", _MAY_BE_A_RESULT.format(name, doubtful)))
        return Row(before.with_text(old_text), after.with_text(new_text))

    def _mark_other_numbers(self, name: str, rows: list[Row]) -> Distance:
        """Fills in `differing` in the rows, and returns the sizes of the differences."""
        tolerance, atol = self._tolerance, None
        pairs: list[tuple[Row, int, Number, Number]] = []
        atols = []
        for row in rows:
            before, after = row.before, row.after
            if before and after and before.text != after.text and len(before.numbers) == len(after.numbers):
                pairs += [(row, index, old, after.numbers[index]) for index, old in enumerate(before.numbers)]
                atol = self._atol_outside_brackets(name) if atol is None else atol  # it reads every line
                atols += _atols(before, tolerance, atol)
        olds, news = np.array([(old.value, new.value) for _, _, old, new in pairs]).reshape(-1, 2).T
        distance, outside = measure(name, olds, news, tolerance.rtol, np.array(atols))
        if tolerance.exact_integers:
            outside |= are_other_dates(olds, news)
        for (row, index, old, new), differs in zip(pairs, outside, strict=True):
            if tolerance.exact_integers and old.is_whole and new.is_whole:
                differs = old.digits.lstrip("+") != new.digits.lstrip("+")
            if differs:
                row.differing.append(index)
        if not pairs and any(row.before and row.after and row.before.numbers for row in rows[:100]):
            return replace(distance, max_abs=0.0, max_rel=0.0, tolerances=0.0)
        return distance

    def _atol_outside_brackets(self, name: str) -> float:
        """A file that has only fractions, as from `np.savetxt`, is one array."""
        lines = self._before.printed.get(name, [])
        if name in STREAMS or any({*line.words} - {NUMBER, ",", "\t", "\r"} for line in lines):
            return self._tolerance.atol
        numbers = [number.value for line in lines for number in line.numbers if not number.is_whole]
        return atol_in_an_array(numbers, self._tolerance) if len(numbers) > 1 else self._tolerance.atol

    def _mark_other_spaces(self, rows: list[Row]) -> None:
        """Spaces count, but not in arrays, nor in tables whose numbers or borders differ."""
        alike = [
            (row, row.before, row.after)
            for row in rows
            if row.before and row.after and row.before.text != row.after.text and not row.has_other_words
        ]
        is_layout = bool(self._before.spellings or self._after.spellings)
        is_layout |= any(_digits(before) != _digits(after) for _, before, after in alike)
        is_layout |= any(row.before and re.search("<time>|<name>|<version>", row.before.text) for row in rows)
        for row, before, after in alike:
            if not (is_layout or before.numbers or re.search(r"[\[({]", before.text)):
                row.has_other_spaces = True
            elif [each.value for each in before.numbers] == [each.value for each in after.numbers]:
                self.uncounted.setdefault("spelling", (before.text, after.text))


def _is_in(name: str, file: str) -> bool:
    return name == file or name.startswith(f"{file}:")


def _only_on_one_side(name: str, is_before: bool) -> Distance:
    before, after = ("(written)", "(not written)") if is_before else ("(not written)", "(written)")
    return Distance(name, text=True, before=before, after=after)


def _digits(line: PrintedLine) -> list[str]:
    return [number.text for number in line.numbers]


def _first_difference(before: str, after: str) -> int:
    return next((place for place, (old, new) in enumerate(zip_longest(before, after)) if old != new), 0)


def _seen_on_both_sides(
    before: Sequence[PrintedLine], after: Sequence[PrintedLine]
) -> tuple[list[int], list[int]]:
    """The indexes of the lines to compare. If a side was cut, they are those of a start and of an end."""
    cuts = [(side, place) for side in (before, after) for place, line in enumerate(side) if line.text == CUT]
    if not cuts:
        return list(range(len(before))), list(range(len(after)))
    # The line next to a cut may be a part of an array.
    start = min(max(place - 1, 0) for _, place in cuts)
    end = min(max(len(side) - place - 2, 0) for side, place in cuts)
    old, new = range(len(before)), range(len(after))
    return [*old[:start], *old[max(len(old) - end, 0) :]], [*new[:start], *new[max(len(new) - end, 0) :]]


def _atols(line: PrintedLine, tolerance: Tolerance, alone: float) -> list[float]:
    """The absolute tolerance for each number of the line. `alone` is for those that are in no array."""
    arrays: dict[int | None, list[float]] = {}
    for number in line.numbers:
        if number.array is not None and not number.is_whole:
            arrays.setdefault(number.array, []).append(number.value)
    is_single = bool(re.search(r"float(?:16|32)|complex64", line.text))
    atols = {start: atol_in_an_array(each, tolerance, is_single=is_single) for start, each in arrays.items()}
    return [atols.get(number.array, alone) for number in line.numbers]


def _shown(line: PrintedLine | None, row: Row) -> str:
    """A long line is cut to the part around its first difference."""
    if line is None:
        return "(no such line)"
    if (row.has_other_spaces or not line.text.strip()) and len(line.text) <= _SHOWN:
        return repr(line.text)
    at = _first_difference(row.before.text, row.after.text) if row.before and row.after else 0
    at = line.numbers[row.differing[0]].start if row.differing else at
    start = max(0, at - _SHOWN // 4) if at > _SHOWN // 2 and len(line.text) > _SHOWN else 0
    return excerpt(line.text, start, _SHOWN)
