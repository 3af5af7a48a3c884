"""What the overview keeps of each scenario, and the grids that the pages make from it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from farm.model.versions import in_order
from farm.oracles.timing import format_value
from farm.report.agreement import disagreements
from farm.report.answer import headline, subject_line
from farm.report.charts import Plot
from farm.report.charts.benchmarks import HeatMap, heat_map
from farm.report.document import Tile
from farm.report.grid import Grid
from farm.report.records import Records
from farm.report.site.regressions import ListedRegression, listed
from farm.report.site.run_page import is_inline
from farm.report.status import ScenarioStatus, status_of
from farm.report.tables import tile_of
from farm.report.text import one_line
from farm.report.values import comparison_headline
from farm.report.words import RAN, axis_title, reduction_notice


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
    benchmarked: str  # when farm bench last answered for the present suite, or ""
    regressions: list[ListedRegression]
    heat_map: HeatMap | None
    packages: list[str]


class SiteGrid(NamedTuple):
    package: str
    cuda: bool
    versions: list[str]
    groups: list[tuple[Summary, list[TileRow], int]]  # each with the number of rows that are left out
    classes: set[str]  # of all its tiles


def summary_of(slug: str, records: Records, grid: Grid, usage: list[Plot], columns: list[str]) -> Summary:
    scenario, status = records.scenario, status_of(records)
    title = one_line(scenario.title or "", 300)
    if not title and is_inline(scenario):
        title = one_line(scenario.code, 80)
    rows = []
    for row, squares in grid.rows.items():
        tiles = {version: tile_of(square) for version, square in squares.items()}
        rows.append(
            TileRow(row.package, any(each.cell.stack for each in squares.values()), row.detail, tiles)
        )
    is_reduced = any(s.cell.stack and s.row.device == "cpu" and s.verdict in RAN for s in grid.squares)
    benches = records.benches if records.benches and records.benches.is_current else None
    reports = [each.value for each in benches.reports] if benches else []
    benchmarked = max(each.created for each in benches.reports) if benches else ""
    return Summary(
        scenario.name,
        slug,
        title,
        status,
        list(_notes(records, status, usage)),
        rows,
        len(records.by_run) + records.unlisted_runs,
        max([benchmarked, *(results[0].run.started for results in records.by_run.values())]),
        columns,
        reduction_notice(scenario.reduction) if scenario.reduction and is_reduced else None,
        UsageChart(usage[0].wide, usage[0].alone) if usage and len(usage[0].versions) > 1 else None,
        benchmarked,
        [listed(each, scenario.name, slug) for each in benches.regressions] if benches else [],
        next(filter(None, (heat_map(each, each.benchmarks, each.changes) for each in reports)), None),
        [*(row.package for row in rows), *(each.package for each in reports)],
    )


def _notes(records: Records, status: ScenarioStatus, usage: list[Plot]) -> Iterator[str]:
    found = [stored.value for stored in records.current if not disagreements(stored, records).newer]
    if found and status.searched and not found[0].metric:
        yield f"Symptom: {one_line(subject_line(found[0]), 120)}"
    others = [finding for finding in found[status.searched :] if headline(finding) != status.sentence]
    for finding in others[:2]:
        yield f"By {finding.metric or axis_title(finding.axis)}: {headline(finding)}"
    if records.comparisons and not status.values_id:
        yield f"By values: {comparison_headline(records.comparisons[0].value)}"
    # The verdict of a benchmark says little, so its oldest and newest values are given.
    points = usage[0].curves[0].points if usage else []
    if records.scenario.timed and not found and len(points) > 1:
        ends = (f"{format_value(value, usage[0].unit)} on {at}" for at, value in (points[0], points[-1]))
        yield f"{usage[0].title}: {', '.join(ends)} (medians, not tested for a difference)"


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
