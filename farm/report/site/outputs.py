"""The values of two runs side by side, with what differs marked."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal, NamedTuple

from farm.model.values import Distance, ValueHistory, VersionValues
from farm.oracles.values.authors import NOTED
from farm.oracles.values.distance import Row, ValueComparison
from farm.oracles.values.files import OTHER_FILES
from farm.oracles.values.printed import PrintedLine
from farm.oracles.values.reading import STREAMS, Values, read_runs
from farm.report.records import Records
from farm.report.site.run_page import RunPages
from farm.search.readings import RUNS_BESIDE_A_CHANGE

MOST_ROWS = 40  # of one stream. The run's own page has all of them
MOST_ARRAYS = 20
MOST_CHANGES = 8  # of one comparison, whose outputs are shown
MOST_CHARACTERS = 1000  # of one line, which may hold a whole array
_CONTEXT = 2  # equal lines that are shown beside one that differs
_AROUND = 50  # characters on each side of a mark
_IN_A_NUMBER = "0123456789.+-e"

# A part of a line, and how it is marked. "near" is a number that differs, but within the tolerance.
Marked = tuple[str, Literal["", "differs", "near"]]


@dataclass(frozen=True)
class LinePair:
    before: list[Marked] | None  # None: only the other side has the line
    after: list[Marked] | None
    differs: bool


@dataclass(frozen=True)
class SourceRows:
    """A stream, a file or a saved array. Among its rows, a number stands for so many equal lines."""

    distance: Distance
    rows: list[LinePair | int]
    more: int = 0  # rows after these that differ too


@dataclass(frozen=True)
class BothOutputs:
    labels: tuple[str, str]
    runs: tuple[str, str]
    sources: list[SourceRows]
    more_arrays: int
    note: str = ""


class Card(NamedTuple):
    title: str
    contrast: str
    tone: str
    outputs: BothOutputs | None


@dataclass(frozen=True)
class OutputReader:
    """Reads the runs of a comparison again, to show what they printed."""

    history: ValueHistory
    records: Records
    pages: RunPages

    def at(self, before: str, after: str) -> BothOutputs | None:
        """What shows a change between two versions. None if a side gave no values."""
        old, new = self.history.of(before), self.history.of(after)
        if change := self.history.change_at(before, after):
            start = change.measured_from
            note = (
                "" if start == before else f"{before} agrees with {start}, the oldest version of its group."
            )
            return replace(self._both(self.history.of(start), new, change.distances), note=note)
        if {old.state, new.state} == {"steady", "unstable"}:
            return self._two_runs(old if old.state == "unstable" else new)
        return None

    def cards(self, with_changes: bool) -> list[Card]:
        """The changes, and then the newest unstable version, or else two versions that agree."""
        history, cards = self.history, []
        for place, change in enumerate(history.changes if with_changes else ()):
            outputs = self.at(change.before, change.after) if place < MOST_CHANGES else None
            cards.append(
                Card(f"From {change.before} to {change.after}", "the values differ", "changed", outputs)
            )
        agreeing = [each for each in history.versions if each.group == 0]
        if unstable := history.having("unstable"):
            outputs = self._two_runs(history.of(unstable[-1]))
            cards.append(
                Card(f"{unstable[-1]} is unstable", "its runs give different values", "changed", outputs)
            )
        elif len(agreeing) > 1 and len(history.groups) == 1:
            first, other = agreeing[0], farthest(agreeing[1:])
            outputs = self._both(first, other, other.distances)
            cards.append(Card(f"{first.version} and {other.version}", "the values agree", "pass", outputs))
        return cards

    def _two_runs(self, unstable: VersionValues) -> BothOutputs:
        one = replace(unstable, version=f"{unstable.version}, one run")
        other = replace(unstable, version=f"{unstable.version}, another run", runs=unstable.runs[1::-1])
        return self._both(one, other, unstable.distances)

    def _both(self, old: VersionValues, new: VersionValues, distances: Sequence[Distance]) -> BothOutputs:
        """The first run of each side is shown. Of a file or an array, `distances` has all that is public."""
        comparison = ValueComparison(self._printed(old), self._printed(new), self.history.tolerance)
        sources = [
            _stream(each, comparison.rows[each.name]) for each in comparison.distances if each.name in STREAMS
        ]
        files = sorted(
            (each for each in distances if each.name not in STREAMS), key=lambda each: not each.differs
        )
        sources += map(_array, files[:MOST_ARRAYS])
        sources.sort(key=lambda source: not source.distance.differs)
        return BothOutputs(
            (old.version, new.version), (old.runs[0], new.runs[0]), sources, len(files[MOST_ARRAYS:])
        )

    def _printed(self, values: VersionValues) -> Values:
        """The text is scrubbed first, because a secret that is cut into pieces could not be found."""
        public, runs = self.pages.public, []
        for result in filter(
            None, (self.records.result([run]) for run in values.runs[:RUNS_BESIDE_A_CHANGE])
        ):
            noted = {
                name: public.text(content.decode(errors="replace")).encode()
                for name, content in self.pages.store.with_output(result.run).outcome.saved.items()
                if name.startswith(NOTED) and name != OTHER_FILES
            }
            run = public.with_output(result.run)
            runs.append(replace(run, outcome=replace(run.outcome, saved=noted)))
        if not runs:
            return Values({})
        return read_runs(runs, self.records.scenario.code, self.pages.lock(runs[0].lock))[0]


def farthest(versions: Sequence[VersionValues]) -> VersionValues:
    """The one that differs most from the reference, and among equals the newest."""
    return max(reversed(versions), key=lambda each: each.max_abs or 0)


def _array(distance: Distance) -> SourceRows:
    def pieces(text: str) -> list[Marked]:
        place, equals, value = text.rpartition(" = ")
        return [(place + equals, ""), (value, "differs")]

    first = LinePair(pieces(distance.before), pieces(distance.after), differs=True)
    return SourceRows(distance, [first] if distance.differs else [])


def _stream(distance: Distance, rows: Sequence[Row]) -> SourceRows:
    differing = [place for place, row in enumerate(rows) if row.differing or row.has_other_words]
    near = (place for place, row in enumerate(rows) if _near(row))
    centres = differing or [next(near, 0)]
    around = {place + step for place in centres[:MOST_ROWS] for step in range(-_CONTEXT, _CONTEXT + 1)}
    shown = set(sorted(around.intersection(range(len(rows))))[:MOST_ROWS])
    more = sum(place not in shown for place in differing)
    listed: list[LinePair | int] = []
    for is_shown, stretch in groupby(range(max(shown) + 1 if more else len(rows)), shown.__contains__):
        places = list(stretch)
        listed += [_pair(rows[place]) for place in places] if is_shown or len(places) == 1 else [len(places)]
    return SourceRows(distance, listed, more)


def _near(row: Row) -> set[int]:
    if not (row.before and row.after) or len(row.before.numbers) != len(row.after.numbers):
        return set()
    pairs = enumerate(zip(row.before.numbers, row.after.numbers, strict=True))
    return {index for index, (old, new) in pairs if abs(old.value - new.value) > 0} - set(row.differing)


def _pair(row: Row) -> LinePair:
    def side(line: PrintedLine | None, other: PrintedLine | None) -> list[Marked] | None:
        if line is None:
            return None
        differing = set(row.differing)
        if other is None or len(other.numbers) != len(line.numbers):  # the numbers have no partners
            known = {number.text for number in (other.numbers if other else ())}
            differing = {index for index, number in enumerate(line.numbers) if number.text not in known}
        # In a long line, the many numbers that are near could use up the room for those that differ.
        near = _near(row) if len(line.text) <= MOST_CHARACTERS or not differing else set()
        return list(_shortened(_pieces(line, differing, near, set(other.words if other else ()))))

    differs = bool(row.differing) or row.has_other_words
    return LinePair(side(row.before, row.after), side(row.after, row.before), differs)


def _pieces(
    line: PrintedLine, differing: Collection[int], near: Collection[int], other_words: Collection[str]
) -> Iterator[Marked]:
    def words(text: str) -> Iterator[Marked]:
        for place, part in enumerate(re.split(r"(\w+)", text, flags=re.ASCII)):
            yield part, "differs" if place % 2 and part not in other_words else ""

    end = 0
    for index, number in enumerate(line.numbers):
        yield from words(line.text[end : number.start])
        yield number.text, "differs" if index in differing else "near" if index in near else ""
        end = number.start + len(number.text)
    yield from words(line.text[end:])


def _shortened(pieces: Iterable[Marked]) -> Iterator[Marked]:
    """Of a long line, only the text around each mark is kept."""
    room = MOST_CHARACTERS
    for mark, alike in groupby(pieces, lambda piece: piece[1]):
        if room <= 0:
            yield " …", ""
            return
        text = "".join(text for text, _ in alike)
        if len(text) > 4 * _AROUND:
            # A number that is cut in two would read as another number.
            start, end = text[:_AROUND].rstrip(_IN_A_NUMBER), text[-_AROUND:].lstrip(_IN_A_NUMBER)
            text = f"{start.rstrip()} … {end.lstrip(', ')}"
        room -= len(text)
        yield text, mark
