"""The chart of a search, and the charts of time and memory."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from statistics import median

from farm.model.errors import InputError
from farm.model.finding import Finding
from farm.model.run import Outcome, Run
from farm.model.units import count
from farm.model.verdict import Result
from farm.model.versions import in_order, is_nightly
from farm.oracles.timing import Metric, metric_of
from farm.report.answer import measurement
from farm.report.charts import MARKERS, SERIES_COLOURS, Curve, Dot, Look, Plot, Scale
from farm.report.charts.lines import ChartPoint, ChartSeries, LineChart
from farm.report.marks import Mark, finding_marks
from farm.report.records import Records, lines_along
from farm.report.words import RAN, axis_title

MOST_SERIES = 6
MOST_SAMPLES = 20  # drawn for one version. The median and the range are of all of them
_NO_VALUE = Look("no value", "skip", "s")
_Samples = dict[tuple[str, str], list[Result]]  # by series and version
_TITLES = {
    "wall": "Wall time",
    "cpu": "CPU time",
    "peak_rss": "Peak memory",
    "peak_gpu": "Peak GPU memory",
    "import": "Import time",
    "rest": "Time after the import",
}


def finding_plots(finding: Finding, records: Records) -> list[Plot]:
    """One for the releases, and one for the nightlies if the search went on into them."""
    if finding.by_values:  # its verdicts say nothing
        return []
    releases, nightlies = finding_marks(finding), finding_marks(finding, nightlies=True)
    plots = []
    for marks in (releases, nightlies if nightlies != releases else []):
        if not any(mark.height is not None if finding.metric else mark.run for mark in marks):
            continue
        versions = [mark.version for mark in marks]
        axis = axis_title(finding.axis) + (" nightly" if is_nightly(versions[0]) else "")
        plot = Plot(f"Bisection of {records.scenario.name}", axis, versions)
        plot.steps = [step for step in finding.transitions if {step.before, step.after} <= set(versions)]
        if finding.metric:
            _add_estimates(plot, finding, marks, records)
        else:
            _add_verdicts(plot, finding, marks)
        plots.append(plot)
    return plots


def _add_verdicts(plot: Plot, finding: Finding, marks: list[Mark]) -> None:
    """The verdicts in a row, and above it each tested version on a line of its own, the first at the top."""
    plot.caption = (
        "Solid marks were tested and link to their logs. Hollow marks are inferred, and dots are unknown. "
        "Untested patch releases are not shown."
    )
    orders = sorted(point.order for point in finding.points if point.order and point.version in plot.versions)
    gap = min(15, 220 / max(len(orders), 1))
    top = 30 + gap * len(orders)
    plot.scale = Scale(
        (-14, top), [(0, "Verdict"), (top / 2, "Order" if orders else "")], [(-13, 13, "skip")]
    )
    plot.height = top + 14
    for mark in marks:
        look = Look("not tested", "skip", ".")
        if mark.verdict:
            label = mark.verdict if mark.run else f"{mark.verdict}, inferred"
            look = Look(label, mark.verdict, MARKERS[mark.verdict], is_hollow=not mark.run)
        if mark.sign:  # the number of its group of values
            look = _series_look(f"result {mark.sign}" if mark.run else "", int(mark.sign) - 1)
            look = look._replace(is_hollow=not mark.run)
        plot.dots.append(Dot(mark.version, 0, look, mark.text, mark.run))
        if order := finding.point(mark.version).order:
            y = top - gap * (orders.index(order) + 1)
            plot.dots.append(Dot(mark.version, y, look, mark.text, mark.run, order))
            plot.curves.append(Curve("line", [(mark.version, 14), (mark.version, y)]))


def _add_estimates(plot: Plot, finding: Finding, marks: list[Mark], records: Records) -> None:
    plot.title, plot.unit = _title(finding.metric or "", finding.higher_is_better), finding.unit
    plot.caption = (
        "Each point is the estimate for one version, with its interval and its samples, and links to a run. "
        "The line shows the fitted levels. The small numbers give the order of testing."
    )
    # A step lies somewhere between two tested versions, so the line slopes between them.
    points = [finding.point(version) for version in plot.versions]
    plot.curves = [Curve("ink", [(point.version, point.level) for point in points if point.level])]
    looks: dict[str, Look] = {}
    for mark, point in zip(marks, points, strict=True):
        if point.estimate:
            result = records.result(point.runs)
            stack = result.cell.stack if result and finding.axis not in ("cuda", "cudnn") else ""
            look = looks.setdefault(stack, _series_look(stack, len(looks)))
            text = measurement(point.estimate, point.interval, finding.unit)
            spread = point.interval, point.values[-MOST_SAMPLES:]
            plot.dots.append(Dot(mark.version, point.estimate, look, text, mark.run, point.order, *spread))
        elif mark.run:
            plot.dots.append(Dot(mark.version, None, _NO_VALUE, f"no value ({mark.text})", mark.run))


def _series_look(label: str, number: int) -> Look:
    return Look(label, SERIES_COLOURS[number % MOST_SERIES], "osvP*h"[number % MOST_SERIES])


def _title(metric: str, higher_is_better: bool) -> str:
    return _TITLES.get(metric, metric) + (" (higher is better)" if higher_is_better else "")


def usage_plots(records: Records, with_output: Callable[[Run], Run]) -> list[Plot]:
    """Time, memory and the script's own metrics, from the runs that can be compared."""
    if records.line is None:
        return []
    chosen, caption = _comparable(records, records.line.axis)
    if sum(map(len, chosen.values())) < 2:  # one dot shows nothing, and matplotlib is slow to import
        return []
    sizes = Counter(label for label, _ in chosen)
    if len(sizes) > MOST_SERIES and len(chosen) > len({version for _, version in chosen}):
        caption += f" The {MOST_SERIES} longest of {len(sizes)} series are drawn."
        sizes = Counter(dict(sizes.most_common(MOST_SERIES)))
        chosen = {key: runs for key, runs in chosen.items() if key[0] in sizes}
    alone = all(result.run.series for results in chosen.values() for result in results)
    plots = []
    for metric in _metrics(records):
        plot = Plot(_title(metric.name, metric.higher_is_better), axis_title(records.line.axis), [], caption)
        curves: dict[str, Curve] = {}
        for (label, version), results in chosen.items():
            look = _series_look(label or ("no CUDA" if len(sizes) > 1 else ""), list(sizes).index(label))
            if dot := _measured(version, results, look, metric, with_output):
                plot.dots.append(dot)
                curves.setdefault(label, Curve(look.colour, [])).points.append((version, dot.y or 0))
        plot.versions, plot.curves = in_order(dot.version for dot in plot.dots), list(curves.values())
        plot.unit, plot.alone = _unit(metric), alone
        if len(plot.versions) <= 24:
            plot.wide, plot.height = False, 150
        plots.append(plot)
    return [plot for plot in plots if plot.dots]


def as_lines(plot: Plot) -> LineChart:
    """For a plot of `usage_plots`, where there are too many for matplotlib."""
    places = {version: (at + 0.5) / len(plot.versions) for at, version in enumerate(plot.versions)}
    ticks = [(x, version) for version, x in reversed(places.items())]
    chart = LineChart(plot.title, ticks, plot.unit)
    dots = {(dot.version, dot.y): dot for dot in plot.dots}
    for colour, curve in enumerate(plot.curves):
        own = (dots[point] for point in curve.points)
        points = [
            ChartPoint(places[d.version], d.y, d.interval, f"{d.version} {d.look.label}: {d.text}")
            for d in own
        ]
        chart.series.append(ChartSeries(colour % MOST_SERIES, points))
    return chart


def _comparable(records: Records, axis: str) -> tuple[_Samples, str]:
    """Only runs of one host and one series can be compared. Takes the newest such set of several points."""
    timed = [
        ((line.fixed, version), result)
        for line in lines_along(records.grid.squares, axis)
        for version, square in line.squares.items()
        for result in square.results
        if result.run.outcome.wall_s and result.verdict in RAN
    ]
    sets: dict[tuple[object, str | None], _Samples] = {}
    newest: dict[tuple[object, str | None], str] = {}
    for where, result in timed:
        key = (result.run.place, result.run.series)
        sets.setdefault(key, {}).setdefault(where, []).append(result)
        newest[key] = max(newest.get(key, ""), result.run.started)
    if not sets:
        return {}, ""
    best = max(sets, key=lambda key: (len(sets[key]) > 1, key[1] is not None, newest[key]))
    caption = "Each point is the median of a version's runs, with their range, and links to one of them. "
    if best[1]:
        caption += "These runs had the machine to themselves, in one series."
    else:
        caption += "These runs were not timed alone, so other runs may have slowed them."
    if left := len(timed) - sum(map(len, sets[best].values())):
        caption += f" Left out: {count(left, 'run')} from another host or series."
    return sets[best], caption


def _metrics(records: Records) -> list[Metric]:
    scenario = records.scenario
    # The runs know each benchmark with its parameters. Those of an earlier farm have only the functions.
    found = {
        each.name: each for result in records.results for each in result.run.outcome.benchmarks if each.name
    }
    metrics = {}
    with suppress(InputError):  # only a search reports an invalid metric
        if scenario.timed:
            own = metric_of(scenario)
            metrics[own.name] = Metric.of(found[own.name], own.higher_is_better) if own.name in found else own
    names = [*metrics, *(found or scenario.benchmarks)] or ["wall"]
    metrics = {name: Metric.of(each) for name, each in found.items()} | metrics
    return [metrics.get(name) or Metric(name) for name in dict.fromkeys([*names, "peak_rss", "peak_gpu"])]


def _measured(
    version: str, results: list[Result], look: Look, metric: Metric, with_output: Callable[[Run], Run]
) -> Dot | None:
    # A failing run may stop early, so its values are never mixed with those of passing runs.
    verdict = min((result.verdict for result in results), key=("fail", "other", "pass").index)
    runs = [result.run for result in results if result.verdict == verdict]
    if metric.benchmark_unit is not None:  # but a benchmark's value holds even if another one failed
        verdict, runs = "pass", [result.run for result in results]
    runs = list(map(with_output, runs)) if metric.printed else runs
    readings = {run.id: value for run in runs if (value := _read(metric, run.outcome)) is not None}
    if not readings:
        return None
    values = tuple(readings.values())
    middle = median(values)
    typical = min(readings, key=lambda run: abs(readings[run] - middle))
    interval = (min(values), max(values)) if len(values) > 1 else None
    text = measurement(middle, interval, _unit(metric))
    if verdict != "pass":
        look, text = Look(f"verdict: {verdict}", verdict, MARKERS[verdict]), f"{text}, {verdict}"
    return Dot(version, middle, look, text, typical, 0, interval, values[-MOST_SAMPLES:] if interval else ())


def _unit(metric: Metric) -> str:
    return "B" if metric.name == "peak_gpu" else metric.unit


def _read(metric: Metric, outcome: Outcome) -> float | None:
    usage = {"wall": outcome.wall_s, "peak_rss": outcome.peak_rss_bytes, "peak_gpu": outcome.peak_gpu_bytes}
    if metric.benchmark_unit is not None:  # reading it in the usual way takes as long as reading them all
        return outcome.metrics.get(metric.name)
    try:
        return (usage[metric.name] or None) if metric.name in usage else metric.read(outcome).value
    except InputError:  # an expression too slow to match
        return None
