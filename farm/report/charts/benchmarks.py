"""The charts of benchmarks: by version, by date, and the heat map of versions by CUDA."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from statistics import geometric_mean
from typing import NamedTuple

from farm.model.bench import BenchChange, Benchmark, BenchReport, Timing
from farm.model.units import count, factor
from farm.model.versions import version_key
from farm.oracles.timing import format_value
from farm.report.bench import value_in_words
from farm.report.bench_records import DatedTimings, versions_of
from farm.report.charts.lines import ChartPoint, ChartSeries, ChartStep, LineChart
from farm.report.text import one_line

TIMES = "×"  # noqa: RUF001
_HOTTEST = 4  # the factor from which a square of the heat map has its full colour


def timing_in_words(timing: Timing, benchmark: Benchmark) -> str:
    """With its interval, and with the reason why a run gave no value."""
    text = "not defined" if timing.state == "absent" else value_in_words(timing, benchmark)
    if timing.interval:
        text += f" (95%: {' to '.join(format_value(end, benchmark.unit) for end in timing.interval)})"
    return f"{text}, {one_line(timing.reason, 200)}" if timing.reason else text


def parameters_of(benchmark: Benchmark) -> str:
    rest = benchmark.name.removeprefix(benchmark.function)
    return rest[1:-1] if rest[:1] + rest[-1:] in ("()", "[]") else rest


def size_of(change: BenchChange) -> str:
    """Such as "2.1×", or the kind of change if it has no ratio."""  # noqa: RUF002
    if change.ratio:
        return factor(max(change.ratio, 1 / change.ratio)) + TIMES
    return {"slower": "worse", "faster": "better"}.get(change.change, change.change)


def signed_size(change: BenchChange, benchmark: Benchmark) -> str:
    """The arrow says whether the value went up or down."""
    arrow = "▲" if change.is_regression != benchmark.higher_is_better else "▼"
    return f"{'✗' if change.change == 'fails' else arrow} {size_of(change)}"


def _point(x: float, timing: Timing, benchmark: Benchmark, where: str) -> ChartPoint:
    tip = f"{where}: {timing_in_words(timing, benchmark)}"
    return ChartPoint(x, timing.value, timing.interval, tip, timing.state == "fails")


def chart_by_version(benchmarks: Sequence[Benchmark], changes: Sequence[BenchChange]) -> LineChart:
    """The benchmarks are of one function and one report."""
    first = benchmarks[0]
    places = {each.version: (at + 0.5) / len(first.timings) for at, each in enumerate(first.timings)}
    changes = sorted(changes, key=lambda each: (each.change != "slower", -each.size))
    versions = list(places)
    labelled = [*(each.after for each in changes), *versions[-1:], *versions]
    ticks = [(places[each], each.partition(".dev")[2] or each) for each in labelled if each in places]
    chart = LineChart(f"{first.function} by version", ticks, first.unit)
    by_name = {}
    for colour, benchmark in enumerate(benchmarks):
        start = f"{one_line(parameters_of(benchmark), 100)} on " if len(benchmarks) > 1 else ""
        by_name[benchmark.name] = points = {
            each.version: _point(places[each.version], each, benchmark, start + each.version)
            for each in benchmark.timings
        }
        chart.series.append(ChartSeries(colour, list(points.values())))
    together = Counter((each.change, each.before, each.after) for each in changes)
    for change in changes:
        points = by_name[change.name]
        if change.before in points and change.after in points:
            tone, label = "slower" if change.is_regression else "faster", signed_size(change, first)
            if change.ratio and together[change.change, change.before, change.after] > 1:
                label = label.replace(" ", " up to ")  # only the largest of them has room for a label
            chart.steps.append(ChartStep(points[change.before], points[change.after], tone, label))
    return chart


def chart_by_date(
    benchmarks: Sequence[Benchmark], history: Sequence[DatedTimings], shapes: dict[str, int]
) -> LineChart:
    """`shapes` has a number for each machine. A line joins only one machine and one version of the suite."""
    times = [datetime.fromisoformat(each.created) for each in history]
    span = (times[-1] - times[0]).total_seconds()
    places = [0.04 + 0.92 * (time - times[0]).total_seconds() / (span or 1) for time in times]
    form = "%Y-%m-%d" if span > 3 * 24 * 3600 else "%m-%d %H:%M"
    order = [len(times) - 1, 0, len(times) // 2, len(times) // 4, 3 * len(times) // 4]
    ticks = [(places[at], f"{times[at]:{form}}") for at in order]
    chart = LineChart(f"{benchmarks[0].function} by date", ticks, benchmarks[0].unit)
    for (old, left), (new, right) in pairwise(zip(history, places, strict=True)):
        if old.script != new.script:
            chart.dividers.append(((left + right) / 2, "suite edited"))
    for line in _comparable(history):
        shape = shapes[history[line[0]].machine]
        labels = {at: f"{history[at].created[:10]}, {history[at].version}" for at in line}
        for colour, benchmark in enumerate(benchmarks):
            timings = ((at, history[at].timings.get(benchmark.name)) for at in line)
            if points := [_point(places[at], one, benchmark, labels[at]) for at, one in timings if one]:
                chart.series.append(ChartSeries(colour, points, shape))
    return chart


def _comparable(history: Sequence[DatedTimings]) -> list[list[int]]:
    """The places of the entries that one line joins. Going back to an older version starts a new line."""
    lines: list[list[int]] = []
    newest: dict[tuple[str, str], list[int]] = {}
    for at, each in enumerate(history):
        line = newest.get((each.machine, each.script))
        if line is None or version_key(each.version) < version_key(history[line[-1]].version):
            newest[each.machine, each.script] = line = []
            lines.append(line)
        line.append(at)
    return lines


class HeatSquare(NamedTuple):
    text: str
    tip: str
    heat: int | None = None  # from 0 to 100. None if nothing was measured
    slower: int = 0  # the numbers of benchmarks that got slower here, and that fail here
    failing: int = 0


@dataclass(frozen=True)
class HeatMap:
    axis: str
    versions: list[str]
    rows: list[tuple[str, list[HeatSquare]]]


def heat_map(
    report: BenchReport, benchmarks: Sequence[Benchmark], changes: Sequence[BenchChange]
) -> HeatMap | None:
    """Each square is the geometric mean of how far the benchmarks are from their own best square.

    For a single benchmark, the squares show its values.
    """
    if not any(variant.cuda for variant in report.variants):
        return None
    values: dict[str, list[float]] = {}
    timings: dict[tuple[str, str], list[tuple[Benchmark, Timing]]] = {}
    for benchmark in benchmarks:
        values.setdefault(benchmark.name, []).extend(filter(None, map(_positive, benchmark.timings)))
        for timing in benchmark.timings:
            timings.setdefault((benchmark.variant, timing.version), []).append((benchmark, timing))
    slower = Counter((each.variant, each.after) for each in changes if each.change == "slower")

    def loss(benchmark: Benchmark, value: float) -> float:
        own = values[benchmark.name]
        return max(own) / value if benchmark.higher_is_better else value / min(own)

    rows, versions = [], versions_of(report)
    for variant in report.variants:
        squares = [
            _square(timings.get((variant.label, version), []), loss, report.threshold, len(values) == 1)
            for version in versions
        ]
        marked = zip(squares, versions, strict=True)
        squares = [square._replace(slower=slower[variant.label, version]) for square, version in marked]
        rows.append((variant.label or f"CUDA {variant.cuda}", squares))
    return HeatMap(report.axis, versions, rows)


def _positive(timing: Timing) -> float | None:
    return timing.value if timing.value is not None and timing.value > 0 else None


def _square(
    timings: list[tuple[Benchmark, Timing]],
    loss: Callable[[Benchmark, float], float],
    threshold: float,
    is_single: bool,
) -> HeatSquare:
    failing = sum(timing.state == "fails" for _, timing in timings)
    losses = [loss(benchmark, value) for benchmark, timing in timings if (value := _positive(timing))]
    if not timings:
        return HeatSquare("not tested", "")
    benchmark, first = timings[0]
    if not losses:
        return HeatSquare(
            value_in_words(first, benchmark), timing_in_words(first, benchmark), failing=failing
        )
    mean = geometric_mean(losses)
    heat = 0 if mean < 1 + threshold else round(100 * min(math.log(mean, _HOTTEST), 1))
    if is_single:
        tip = f"{timing_in_words(first, benchmark)}, a factor of {factor(mean)} from the best"
        return HeatSquare(value_in_words(first, benchmark), tip, heat)
    tip = f"The mean of {count(len(losses), 'benchmark')}. The worst is at {factor(max(losses))}{TIMES}"
    return HeatSquare(factor(mean) + TIMES, tip, heat, failing=failing)
