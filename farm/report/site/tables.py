"""What the overview keeps of each scenario, and the grids that the pages make from it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from farm.model.versions import in_order
from farm.report.agreement import searched_verdicts, verdict_shown
from farm.report.document import Tile
from farm.report.evidence import Evidence
from farm.report.status import ScenarioStatus
from farm.report.tables import tile_of


class TileRow(NamedTuple):
    package: str
    cuda: bool
    detail: str
    tiles: dict[str, Tile]


class UsageChart(NamedTuple):
    """A scenario's first timing chart, which the overview may show too."""

    wide: bool
    alone: bool


@dataclass(frozen=True)
class Summary:
    name: str
    slug: str
    title: str
    status: ScenarioStatus
    notes: list[str]  # its symptom, and what its other searches found
    rows: list[TileRow]
    runs: int
    newest: str
    metrics: list[str]  # the columns of its CSV, after those that every one has
    reduction: str | None  # set if a reduced test ran in place of the reported op
    timing: UsageChart | None


class SiteGrid(NamedTuple):
    package: str
    cuda: bool
    versions: list[str]
    groups: list[tuple[Summary, list[TileRow], int]]  # each with the number of rows that are left out
    classes: set[str]  # of all its tiles


def tile_rows(evidence: Evidence) -> list[TileRow]:
    searched = searched_verdicts(evidence)
    rows = []
    for row, squares in evidence.grid.rows.items():
        tiles = {version: tile_of(square) for version, square in squares.items()}
        for version, square in squares.items():
            if (verdict := verdict_shown(square.shown, searched)) != square.verdict:
                tip = tiles[version].tip.replace(square.text, verdict, 1)
                tiles[version] = replace(tiles[version], verdict=verdict, text=verdict, tip=tip)
        rows.append(
            TileRow(row.package, any(each.cell.stack for each in squares.values()), row.detail, tiles)
        )
    return rows


def site_grids(summaries: list[Summary], most_rows: int | None = None) -> Iterable[SiteGrid]:
    """For each package, one grid of the environments without CUDA and one of those with it."""
    for package, cuda in sorted({(row.package, row.cuda) for summary in summaries for row in summary.rows}):
        groups = []
        for summary in summaries:
            if rows := [row for row in summary.rows if (row.package, row.cuda) == (package, cuda)]:
                groups.append((summary, rows[:most_rows], len(rows) - len(rows[:most_rows])))
        tiles = [pair for _, rows, _ in groups for row in rows for pair in row.tiles.items()]
        classes = {name for _, tile in tiles for name in tile.classes}
        yield SiteGrid(package, cuda, in_order(version for version, _ in tiles), groups, classes)
