"""The benchmarks of one suite: their tables on the scenario's page, and a page for each function."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle
from typing import NamedTuple, TypeVar

from markupsafe import Markup

from farm.model.bench import BenchChange, Benchmark, BenchReport
from farm.report.bench import value_in_words
from farm.report.bench_records import (
    BenchRecords,
    DatedTimings,
    Regression,
    VersionLine,
    version_lines,
    versions_of,
)
from farm.report.charts import SERIES_COLOURS
from farm.report.charts.benchmarks import (
    HeatMap,
    chart_by_date,
    chart_by_version,
    heat_map,
    parameters_of,
    signed_size,
    timing_in_words,
)
from farm.report.charts.lines import SHAPES, as_svg
from farm.report.records import Records
from farm.report.site.folder import Folder, benchmark_page
from farm.report.site.html import Templates
from farm.report.site.regressions import cause_of_change, step_in_words
from farm.report.text import spreadsheet
from farm.store.database import Stored

T = TypeVar("T")
_LOOKS = {"fails": "fail", "skipped": "skip", "absent": "skip", "untestable": "skip"}
_STATES = {"slower": "slower", "fail": "failing", "faster": "faster", "skip": "skipped"}  # the worst first
_CSV = (
    "report",
    "measured",
    "name",
    "variant",
    "version",
    "state",
    "value",
    "low",
    "high",
    "unit",
    "samples",
)


class TimingCell(NamedTuple):
    text: str
    tip: str
    look: str  # its classes in the style sheet
    change: str  # the size of the change that ends here


class BenchmarkRow(NamedTuple):
    benchmark: Benchmark
    state: str  # what the filter calls it
    cells: list[TimingCell]


class HistoryChart(NamedTuple):
    line: VersionLine
    svg: Markup
    benchmarks: list[Benchmark]
    history: list[DatedTimings]
    hosts: list[tuple[int, str, str]]  # each with its number and the shape of its points


@dataclass(frozen=True)
class ReportView:
    """One report, arranged for the templates."""

    stored: Stored[BenchReport]

    @property
    def report(self) -> BenchReport:
        return self.stored.value

    @cached_property
    def versions(self) -> list[str]:
        return versions_of(self.report)

    @cached_property
    def by_function(self) -> dict[str, list[BenchmarkRow]]:
        found: dict[str, list[BenchmarkRow]] = {}
        for row in self.rows:
            found.setdefault(row.benchmark.function, []).append(row)
        return found

    @cached_property
    def _changes(self) -> dict[tuple[str, str], list[BenchChange]]:
        found: dict[tuple[str, str], list[BenchChange]] = {}
        for change in self.report.changes:
            found.setdefault((change.variant, change.name), []).append(change)
        return found

    def changes(self, rows: Sequence[BenchmarkRow]) -> list[BenchChange]:
        keys = ((row.benchmark.variant, row.benchmark.name) for row in rows)
        return [change for key in keys for change in self._changes.get(key, ())]

    @cached_property
    def rows(self) -> list[BenchmarkRow]:
        return [
            _row(each, self._changes.get((each.variant, each.name), ()), self.versions)
            for each in self.report.benchmarks
        ]

    @cached_property
    def heat_map(self) -> HeatMap | None:
        return heat_map(self.report, self.report.benchmarks, self.report.changes)

    def charts(self, function: str) -> Iterator[tuple[str, Markup, list[BenchmarkRow]]]:
        """Each with the label of its variant, and a row for each of its lines. Changes come first."""
        for variant in self.report.variants:
            own = [row for row in self.by_function[function] if row.benchmark.variant == variant.label]
            for rows in sorted(_for_each_chart(own), key=lambda rows: not self.changes(rows)):
                chart = chart_by_version([row.benchmark for row in rows], self.changes(rows))
                yield variant.label, Markup(as_svg(chart)), rows

    def heat_maps(self, function: str) -> Iterator[tuple[str, HeatMap]]:
        """One for each set of parameters."""
        by_name: dict[str, list[BenchmarkRow]] = {}
        for row in self.by_function[function] if len(self.report.variants) > 1 else ():
            by_name.setdefault(row.benchmark.name, []).append(row)
        for rows in by_name.values():
            if drawn := heat_map(self.report, [row.benchmark for row in rows], self.changes(rows)):
                yield parameters_of(rows[0].benchmark), drawn


def _row(benchmark: Benchmark, changes: Sequence[BenchChange], versions: Sequence[str]) -> BenchmarkRow:
    ending = {change.after: change for change in changes if change.change != "fails"}
    cells = dict.fromkeys(versions, TimingCell("", "", "", ""))
    for timing in benchmark.timings:
        look, size = _LOOKS.get(timing.state, ""), ""
        if change := ending.get(timing.version):
            look, size = change.change, signed_size(change, benchmark)
        text, tip = value_in_words(timing, benchmark), timing_in_words(timing, benchmark)
        cells[timing.version] = TimingCell(text, tip, look, size)
    looks = {cell.look for cell in cells.values()}
    state = next((state for look, state in _STATES.items() if look in looks), "")
    return BenchmarkRow(benchmark, state, list(cells.values()))


def _numbered(names: Iterable[str]) -> dict[str, int]:
    return {name: number for number, name in enumerate(dict.fromkeys(names))}


def _for_each_chart(lines: list[T]) -> list[list[T]]:
    """A chart has at most one line of each colour."""
    most = len(SERIES_COLOURS)
    return [lines[start : start + most] for start in range(0, len(lines), most)]


class BenchmarkPages:
    def __init__(self, records: Records, benches: BenchRecords) -> None:
        self._records, self.benches = records, benches
        self.views = [ReportView(each) for each in benches.reports]
        self._hosts = _numbered(each.host for each in benches.history)
        self._regressions: dict[str, list[Regression]] = {}
        for each in benches.regressions:
            self._regressions.setdefault(each.benchmark.function, []).append(each)

    def write(self, folder: Folder, templates: Templates) -> None:
        for function in dict.fromkeys(name for view in self.views for name in view.by_function):
            views = self._views_of(function)
            html = templates.render(
                "benchmark.html",
                records=self._records,
                function=function,
                first=views[0].by_function[function][0].benchmark,
                views=views,
                regressions=self._regressions.get(function, []),
                gains=self._gains(function, views),
                histories=list(self._histories(function, views)),
                step_in_words=step_in_words,
                cause_of_change=cause_of_change,
            )
            folder.write(benchmark_page(function), html)
        folder.write("benchmarks.csv", self._csv())

    def _views_of(self, function: str) -> list[ReportView]:
        """Without the reports whose timings of this function were all measured again."""
        views, seen = [], set[object]()
        for view in self.views:
            lines, conditions = version_lines(view.report), view.report.conditions
            timed = {
                (
                    lines[row.benchmark.variant],
                    conditions.cores,
                    conditions.gpu,
                    row.benchmark.name,
                    one.version,
                )
                for row in view.by_function.get(function, ())
                for one in row.benchmark.timings
            }
            if not timed <= seen:
                views.append(view)
                seen |= timed
        return views

    def _gains(self, function: str, views: list[ReportView]) -> list[tuple[BenchChange, Benchmark]]:
        found: dict[object, tuple[BenchChange, Benchmark]] = {}
        for view in views:
            for row in view.by_function[function]:
                for each in view.changes([row]):
                    if not each.is_regression:
                        found.setdefault((each.name, each.variant, each.after), (each, row.benchmark))
        return list(found.values())

    def _histories(self, function: str, views: list[ReportView]) -> Iterator[HistoryChart]:
        named = {row.benchmark.name: row.benchmark for view in views for row in view.by_function[function]}
        for benchmarks in _for_each_chart(list(named.values())):
            found: dict[VersionLine, list[DatedTimings]] = {}
            for each in self.benches.history:
                if any(benchmark.name in each.timings for benchmark in benchmarks):
                    found.setdefault(each.line, []).append(each)
            for line, history in found.items():
                if len(history) > 1:
                    machines = {each.machine: each for each in history}
                    svg = Markup(as_svg(chart_by_date(benchmarks, history, _numbered(machines))))
                    shaped = zip(cycle(SHAPES), machines.values(), strict=False)
                    hosts = [(self._hosts[each.host] + 1, shape, each.conditions) for shape, each in shaped]
                    yield HistoryChart(line, svg, benchmarks, history, hosts)

    def _csv(self) -> str:
        text = io.StringIO()
        writer = csv.writer(text)
        writer.writerow(_CSV)
        for stored in self.benches.reports:
            for each in stored.value.benchmarks:
                start = stored.id, stored.created, spreadsheet(each.name), spreadsheet(each.variant)
                for one in each.timings:
                    values = one.value, *(one.interval or (None, None)), spreadsheet(each.unit), one.samples
                    writer.writerow([*start, spreadsheet(one.version), one.state, *values])
        return text.getvalue()
