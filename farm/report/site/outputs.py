"""The values of two runs side by side, with what differs marked."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal

from farm.model.values import Distance, Tolerance, ValueHistory, VersionValues
from farm.oracles.values.authors import NOTED
from farm.oracles.values.distance import Comparison, Row
from farm.oracles.values.files import OTHER_FILES
from farm.oracles.values.printed import Line
from farm.oracles.values.reading import STREAMS, Values, read_runs
from farm.report.evidence import Evidence
from farm.report.site.run_page import RunPages
from farm.search.values.steps import RUNS_BESIDE_A_CHANGE

MOST_ROWS = 40  # of one stream. The run's own page has all of them
MOST_ARRAYS = 20
MOST_CHARACTERS = 1000  # of one line, which may hold a whole array
_CONTEXT = 2  # equal lines that are shown beside one that differs
_AROUND = 50  # characters on each side of a mark
_IN_A_NUMBER = "0123456789.+-e"

# A part of a line, and how it is marked. "near" is a number that differs, but within the tolerance.
Piece = tuple[str, Literal["", "differs", "near"]]


@dataclass(frozen=True)
class Pair:
    before: list[Piece] | None  # None: only the other side has the line
    after: list[Piece] | None
    differs: bool


@dataclass(frozen=True)
class Source:
    """A stream, a file or a saved array. Among its rows, a number stands for so many equal lines."""

    distance: Distance
    rows: list[Pair | int]
    more: int = 0  # rows after these that differ too
    is_array: bool = False  # or a file


@dataclass(frozen=True)
class Outputs:
    labels: tuple[str, str]
    runs: tuple[str, str]
    sources: list[Source]
    more_arrays: int
    note: str = ""


def outputs_at(
    history: ValueHistory, before: str, after: str, evidence: Evidence, pages: RunPages
) -> Outputs | None:
    """What shows a change between two versions. None if a side gave no values."""
    old, new = history.of(before), history.of(after)
    if change := history.change_at(before, after):
        start = change.measured_from
        note = "" if start == before else f"{before} agrees with {start}, the oldest version of its group."
        return replace(
            _of_versions(history.of(start), new, change.distances, history, evidence, pages), note=note
        )
    if {old.state, new.state} == {"steady", "unstable"}:
        return of_two_runs(old if old.state == "unstable" else new, history, evidence, pages)
    return None


def from_the_reference(
    values: VersionValues, history: ValueHistory, evidence: Evidence, pages: RunPages
) -> Outputs:
    reference = history.of(history.reference or values.version)
    return _of_versions(reference, values, values.distances, history, evidence, pages)


def of_two_runs(
    unstable: VersionValues, history: ValueHistory, evidence: Evidence, pages: RunPages
) -> Outputs:
    labels = (f"{unstable.version}, one run", f"{unstable.version}, another run")
    runs = (unstable.runs, unstable.runs[1::-1])
    return _outputs(labels, runs, unstable.distances, history.tolerance, evidence, pages)


def _of_versions(
    old: VersionValues,
    new: VersionValues,
    distances: Sequence[Distance],
    history: ValueHistory,
    evidence: Evidence,
    pages: RunPages,
) -> Outputs:
    labels, runs = (old.version, new.version), (old.runs, new.runs)
    return _outputs(labels, runs, distances, history.tolerance, evidence, pages)


def _outputs(
    labels: tuple[str, str],
    runs: tuple[Sequence[str], Sequence[str]],
    distances: Sequence[Distance],
    tolerance: Tolerance,
    evidence: Evidence,
    pages: RunPages,
) -> Outputs:
    """The first run of each side is shown. Of a file or an array, `distances` has all that is public."""
    old, new = (_printed(ids, evidence, pages) for ids in runs)
    comparison = Comparison(old, new, tolerance)
    sources = [
        _stream(each, comparison.rows[each.name]) for each in comparison.distances if each.name in STREAMS
    ]
    files = sorted(
        (each for each in distances if each.name not in STREAMS), key=lambda each: not each.differs
    )
    sources += map(_array, files[:MOST_ARRAYS])
    sources.sort(key=lambda source: not source.distance.differs)
    return Outputs(labels, (runs[0][0], runs[1][0]), sources, len(files[MOST_ARRAYS:]))


def _printed(ids: Sequence[str], evidence: Evidence, pages: RunPages) -> Values:
    """The text is scrubbed first, because a secret that is cut into pieces could not be found."""
    runs = []
    for result in filter(None, (evidence.result([each]) for each in ids[:RUNS_BESIDE_A_CHANGE])):
        streams, saved = pages.public.output(result.run), pages.store.with_output(result.run).outcome.saved
        noted = {
            name: pages.public.text(content.decode(errors="replace")).encode()
            for name, content in saved.items()
            if name.startswith(NOTED) and name != OTHER_FILES
        }
        stdout, stderr = (streams.get(name, "") for name in STREAMS)
        runs.append(
            replace(
                result.run, outcome=replace(result.run.outcome, stdout=stdout, stderr=stderr, saved=noted)
            )
        )
    return read_runs(runs, evidence.scenario.code, pages.lock(runs[0].lock))[0] if runs else Values({})


def _array(distance: Distance) -> Source:
    def pieces(text: str) -> list[Piece]:
        place, equals, value = text.rpartition(" = ")
        return [(place + equals, ""), (value, "differs")]

    first = Pair(pieces(distance.before), pieces(distance.after), differs=True)
    return Source(distance, [first] if distance.differs else [], is_array=True)


def _stream(distance: Distance, rows: Sequence[Row]) -> Source:
    differing = [place for place, row in enumerate(rows) if row.differing or row.has_other_words]
    near = (place for place, row in enumerate(rows) if _near(row))
    centres = differing or [next(near, 0)]
    around = {place + step for place in centres[:MOST_ROWS] for step in range(-_CONTEXT, _CONTEXT + 1)}
    shown = set(sorted(around.intersection(range(len(rows))))[:MOST_ROWS])
    more = sum(place not in shown for place in differing)
    listed: list[Pair | int] = []
    for is_shown, stretch in groupby(range(max(shown) + 1 if more else len(rows)), shown.__contains__):
        places = list(stretch)
        listed += [_pair(rows[place]) for place in places] if is_shown or len(places) == 1 else [len(places)]
    return Source(distance, listed, more)


def _near(row: Row) -> set[int]:
    if not (row.before and row.after) or len(row.before.numbers) != len(row.after.numbers):
        return set()
    pairs = enumerate(zip(row.before.numbers, row.after.numbers, strict=True))
    return {index for index, (old, new) in pairs if abs(old.value - new.value) > 0} - set(row.differing)


def _pair(row: Row) -> Pair:
    def side(line: Line | None, other: Line | None) -> list[Piece] | None:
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
    return Pair(side(row.before, row.after), side(row.after, row.before), differs)


def _pieces(
    line: Line, differing: Collection[int], near: Collection[int], other_words: Collection[str]
) -> Iterator[Piece]:
    def words(text: str) -> Iterator[Piece]:
        for place, part in enumerate(re.split(r"(\w+)", text, flags=re.ASCII)):
            yield part, "differs" if place % 2 and part not in other_words else ""

    end = 0
    for index, number in enumerate(line.numbers):
        yield from words(line.text[end : number.start])
        yield number.text, "differs" if index in differing else "near" if index in near else ""
        end = number.start + len(number.text)
    yield from words(line.text[end:])


def _shortened(pieces: Iterable[Piece]) -> Iterator[Piece]:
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
