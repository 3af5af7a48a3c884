"""Grids as the pages show them, and what the overview stores of each scenario."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from farm.model.run import mixed_installations
from farm.model.verdict import Verdict
from farm.model.versions import in_order
from farm.report.agreement import searched_verdicts, verdict_shown
from farm.report.evidence import Evidence
from farm.report.grid import Square
from farm.report.status import Status
from farm.report.text import one_line
from farm.report.words import axis_title

ROOMY = 12  # with more columns than this, a square shows only its sign


@dataclass(frozen=True)
class Tile:
    verdict: Verdict
    text: str  # "fail", or "fail 2/5"
    kind: str  # of the failure
    reason: str
    run: str
    disagree: bool
    mixed: bool  # a mixed installation


@dataclass(frozen=True)
class TileRow:
    package: str
    detail: str
    cuda: bool
    tiles: dict[str, Tile]


@dataclass(frozen=True)
class Timing:
    """A scenario's first timing chart, which the overview may show too."""

    name: str
    wide: bool
    alone: bool


@dataclass(frozen=True)
class Summary:
    name: str
    slug: str
    title: str
    symptom: str  # of the search that its status is based on
    status: Status
    rows: list[TileRow]
    runs: int
    newest: str
    metrics: list[str]  # the columns of its CSV, after those that every one has
    reduction: str | None  # set if a reduced test ran in place of the reported op
    others: list[str]  # what its other searches found
    timing: Timing | None


@dataclass(frozen=True)
class Group:
    summary: Summary
    rows: list[TileRow]
    more: int  # rows left to the scenario's own page


@dataclass(frozen=True)
class Table:
    subject: str
    cuda: bool
    groups: list[Group]

    @cached_property
    def versions(self) -> list[str]:
        return in_order(version for group in self.groups for row in group.rows for version in row.tiles)

    @property
    def dense(self) -> bool:
        return len(self.versions) > ROOMY

    @property
    def tiles(self) -> list[Tile]:
        return [tile for group in self.groups for row in group.rows for tile in row.tiles.values()]


def tile_rows(evidence: Evidence) -> list[TileRow]:
    searched = searched_verdicts(evidence)
    rows = []
    for row, squares in evidence.grid.rows.items():
        tiles = {at: _tile(square, verdict_shown(square.shown, searched)) for at, square in squares.items()}
        cuda = any(square.cell.stack for square in squares.values())
        rows.append(TileRow(row.package, row.detail, cuda, tiles))
    return rows


def _tile(square: Square, verdict: Verdict) -> Tile:
    judgement = square.shown.judgement
    return Tile(
        verdict,
        square.text if verdict == square.verdict else verdict,
        judgement.signature.kind if judgement.signature and square.verdict != "pass" else "",
        one_line(square.shown.detail, 100),
        square.shown.run.id,
        square.disagree,
        bool(mixed_installations(square.shown.run.outcome.libraries)),
    )


def tables(summaries: Iterable[Summary], most_rows: int | None = None) -> list[Table]:
    """For each package, one grid of the environments without CUDA and one of those with it."""
    found: dict[tuple[str, bool], list[Group]] = {}
    for summary in summaries:
        for package, cuda in dict.fromkeys((row.package, row.cuda) for row in summary.rows):
            rows = [row for row in summary.rows if (row.package, row.cuda) == (package, cuda)]
            shown = rows[:most_rows]
            found.setdefault((package, cuda), []).append(Group(summary, shown, len(rows) - len(shown)))
    return [Table(axis_title(package), cuda, found[package, cuda]) for package, cuda in sorted(found)]
