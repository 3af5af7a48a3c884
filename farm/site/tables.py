"""Grids as the pages show them, and what the overview remembers of each scenario."""

from collections.abc import Iterable
from dataclasses import dataclass

from farm.model.run import mixed_installations
from farm.model.verdict import Verdict
from farm.model.versions import in_order
from farm.render.agreement import searched_verdicts, verdict_shown
from farm.render.evidence import Evidence, axis_title
from farm.render.grid import Square
from farm.render.status import Status
from farm.render.text import one_line

ROOMY = 12  # columns, up to which a square has room for words


@dataclass(frozen=True)
class Tile:
    verdict: Verdict
    text: str  # "fail", or "fail 2/5"
    kind: str  # of the failure
    reason: str
    run: str
    disagree: bool = False
    mixed: bool = False  # a mixed installation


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
    symptom: str  # of the search that its status rests on
    status: Status
    rows: list[TileRow]
    runs: int
    newest: str
    metrics: list[str]  # the columns of its CSV
    reduction: str | None  # set if a CUDA cell ran it in place of the reported op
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
    versions: list[str]
    groups: list[Group]

    @property
    def dense(self) -> bool:
        return len(self.versions) > ROOMY

    @property
    def tiles(self) -> list[Tile]:
        return [tile for group in self.groups for row in group.rows for tile in row.tiles.values()]


def tile_rows(evidence: Evidence) -> list[TileRow]:
    searched = searched_verdicts(evidence)
    return [
        TileRow(
            row.package,
            row.detail,
            any(square.cell.stack for square in squares.values()),
            {
                version: _tile(square, verdict_shown(square.shown, searched))
                for version, square in squares.items()
            },
        )
        for row, squares in evidence.grid.rows.items()
    ]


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
    """For each package, a grid of the cells with no CUDA stack and a grid of those with one."""
    found: dict[tuple[str, bool], list[Group]] = {}
    for summary in summaries:
        for package, cuda in dict.fromkeys((row.package, row.cuda) for row in summary.rows):
            rows = [row for row in summary.rows if (row.package, row.cuda) == (package, cuda)]
            shown = rows[:most_rows]
            found.setdefault((package, cuda), []).append(Group(summary, shown, len(rows) - len(shown)))
    return [
        Table(
            axis_title(package),
            cuda,
            in_order(version for group in groups for row in group.rows for version in row.tiles),
            groups,
        )
        for (package, cuda), groups in sorted(found.items(), key=lambda item: item[0])
    ]
