"""The two sides of a transition: their logs, packages and loaded libraries."""

from dataclasses import dataclass
from itertools import pairwise

from farm.model.cell import differences
from farm.model.finding import Point
from farm.model.run import mixed_installations
from farm.model.verdict import Result
from farm.report.records import Records
from farm.report.site.logs import LogPart, fold, marked_line, plain_forms
from farm.report.site.run_page import RunPages
from farm.report.words import RAN

MOST_UNSEARCHED = 6
_Differing = dict[str, tuple[str | None, str | None]]


@dataclass(frozen=True)
class LogSide:
    point: Point
    result: Result | None
    streams: dict[str, list[LogPart]]
    mixed: list[str]


@dataclass(frozen=True)
class SideBySide:
    sides: list[LogSide]  # before and after
    packages: _Differing | None  # None: a side has no lock
    libraries: _Differing


def compare(before: Point, after: Point, records: Records, pages: RunPages) -> SideBySide:
    points = (before, after)
    results = [records.result(point.runs) for point in points]
    logs = [pages.lines(result.run) if result else {} for result in results]
    sides = []
    for point, result, own, other in zip(points, results, logs, reversed(logs), strict=True):
        # The search may have had its own symptom, so the verdict is the point's and not the run's.
        line = result.judgement.line if result and point.verdict == result.verdict else None
        signature = point.signature or (result.judgement.signature if result else None)
        marked = marked_line(own, line, signature) if point.verdict != "pass" or point.signature else None
        in_other = set().union(*map(plain_forms, other.values()))
        streams = {
            name: fold(lines, marked[1] if marked and marked[0] == name else None, in_other)
            for name, lines in own.items()
        }
        mixed = mixed_installations(result.run.outcome.libraries) if result else []
        sides.append(LogSide(point, result, streams, mixed))
    old, new = (result and pages.lock(result.run.lock) for result in results)
    packages = differences(old.packages, new.packages) if old and new else None
    return SideBySide(sides, packages, differences(*map(_libraries, results)))


def _libraries(result: Result | None) -> dict[str, str]:
    return {
        library.name: f"{library.version or 'unknown version'} from {library.origin}"
        + (", the other copy" if library.behind else "")
        for library in (result.run.outcome.libraries if result else ())
    }


def unsearched(records: Records, pages: RunPages) -> list[SideBySide]:
    """The newest changes of verdict between neighbours in the grid, where no search has looked."""
    line = records.line
    if line is None or any(s.value.axis == line.axis and not s.value.metric for s in records.current):
        return []
    points = []
    for version, square in line.squares.items():
        if square.verdict in RAN:
            said, run = square.shown.judgement, square.shown.run.id
            points.append(
                Point(version, said.verdict, reason=said.reason, signature=said.signature, runs=(run,))
            )
    changes = [(one, other) for one, other in pairwise(points) if one.verdict != other.verdict]
    return [compare(one, other, records, pages) for one, other in changes[-MOST_UNSEARCHED:]]
