"""What each chart shows, as plain values. Their digest tells whether a chart needs drawing again."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import median

from farm.model.errors import InputError
from farm.model.finding import Finding, Transition
from farm.model.run import Outcome, Run
from farm.model.units import count
from farm.model.verdict import Result, Verdict
from farm.model.versions import in_order, is_nightly
from farm.oracles.timing import WARMUP, Metric, metric_of
from farm.report.agreement import searched_verdicts, verdict_shown
from farm.report.charts.differences import Differences
from farm.report.evidence import Evidence, lines_along
from farm.report.status import Mark, finding_marks
from farm.report.words import RAN, axis_title

MOST_METRICS = 6
MOST_SERIES = 6
MOST_SAMPLES = 20  # drawn for one version. The median and the range are of all of them
_Samples = dict[tuple[str, str], list[Result]]  # by series and version
_BISECTION_CAPTION = (
    "Solid marks were tested and link to their logs. Hollow marks are inferred, and dots are unknown. "
    "Untested patch releases are not shown."
)
_TIMING_CAPTION = (
    "Each point is the estimate for one version, with its interval and its samples, and links to a run. "
    "The line shows the fitted levels. The small numbers give the order of testing."
)
_TITLES = {
    "wall": "Wall time",
    "cpu": "CPU time",
    "peak_rss": "Peak memory",
    "peak_gpu": "Peak GPU memory",
    "import": "Import time",
    "rest": "Time after the import",
}


@dataclass(frozen=True)
class Bisection:
    title: str
    axis: str
    marks: tuple[Mark, ...]
    order: dict[str, int]  # tested version to its place in the search
    steps: tuple[Transition, ...]
    caption: str


@dataclass(frozen=True)
class Measured:
    version: str
    value: float
    interval: tuple[float, float] | None
    samples: tuple[float, ...]
    run: str
    verdict: Verdict = "pass"
    order: int = 0
    level: float | None = None


@dataclass(frozen=True)
class Trend:
    title: str
    axis: str
    unit: str
    versions: tuple[str, ...]
    series: dict[str, list[Measured]]  # by label, which is "" for the only one
    caption: str
    steps: tuple[Transition, ...] = ()
    missing: tuple[Mark, ...] = ()  # tested, with no value
    wide: bool = False
    alone: bool = True  # whether its runs had the machine to themselves


Plot = Bisection | Trend | Differences


def finding_plots(finding: Finding, evidence: Evidence) -> list[Bisection | Trend]:
    """One for the releases, and one for the nightlies if the search went on into them."""
    plots: list[Bisection | Trend] = []
    if finding.by_values:  # its verdicts say nothing
        return plots
    releases = finding_marks(finding)
    nightlies = finding_marks(finding, nightlies=True)
    for marks in (releases, nightlies if nightlies != releases else ()):
        if not any(mark.run for mark in marks):
            continue
        versions = {mark.version for mark in marks}
        steps = tuple(t for t in finding.transitions if {t.before, t.after} <= versions)
        axis = axis_title(finding.axis) + (" nightly" if is_nightly(marks[0].version) else "")
        if finding.metric:
            plots += _regression(finding, evidence, axis, marks, steps)
        else:
            order = {p.version: p.order for p in finding.points if p.version in versions and p.order}
            title = f"Bisection of {evidence.scenario.name}"
            plots.append(Bisection(title, axis, marks, order, steps, _BISECTION_CAPTION))
    return plots


def _regression(
    finding: Finding, evidence: Evidence, axis: str, marks: tuple[Mark, ...], steps: tuple[Transition, ...]
) -> list[Trend]:
    versions = tuple(mark.version for mark in marks)
    series: dict[str, list[Measured]] = {}
    for point in finding.points:
        if point.estimate and point.version in versions:
            result = evidence.result(point.runs)
            stack = result.cell.stack if result and finding.axis not in ("cuda", "cudnn") else ""
            run = result.run.id if result else ""
            samples = point.values[-MOST_SAMPLES:]
            measured = Measured(point.version, point.estimate, point.interval, samples, run)
            series.setdefault(stack, []).append(replace(measured, order=point.order, level=point.level))
    if not series:
        return []
    title = _title(finding.metric or "", finding.higher_is_better)
    missing = tuple(mark for mark in marks if mark.run and mark.height is None)
    return [Trend(title, axis, finding.unit, versions, series, _TIMING_CAPTION, steps, missing, wide=True)]


def _title(metric: str, higher_is_better: bool) -> str:
    return _TITLES.get(metric, metric) + (" (higher is better)" if higher_is_better else "")


def usage_plots(evidence: Evidence, with_output: Callable[[Run], Run]) -> list[Trend]:
    """Time, memory and the script's own metrics, from the runs that can be compared."""
    if evidence.line is None:
        return []
    axis = evidence.line.axis
    searched = searched_verdicts(evidence)

    every: _Samples = {}
    for line in lines_along(evidence.grid.squares, axis):
        for version, square in line.squares.items():
            every[line.fixed, version] = [
                replace(result, judgement=replace(result.judgement, verdict=verdict))
                for result in square.results
                if result.run.outcome.wall_s and (verdict := verdict_shown(result, searched)) in RAN
            ]
    chosen, caption = _comparable(every)
    if sum(map(len, chosen.values())) < 2:  # one dot shows nothing, and matplotlib is slow to import
        return []
    labels = [label for label, _ in Counter(label for label, _ in chosen).most_common()]
    if len(labels) > MOST_SERIES and len(chosen) > len({version for _, version in chosen}):
        caption += f" The {MOST_SERIES} longest of {len(labels)} series are drawn."
        labels = labels[:MOST_SERIES]
    alone = all(result.run.series for results in chosen.values() for result in results)
    plots = []
    for metric in _metrics(evidence):
        series: dict[str, list[Measured]] = {}
        for (label, version), results in chosen.items():
            if label in labels and (point := _measure(version, results, metric, with_output)):
                series.setdefault(label, []).append(point)
        if series:
            versions = tuple(in_order(point.version for points in series.values() for point in points))
            unit = "B" if metric.name == "peak_gpu" else metric.unit
            unnamed = "no CUDA" if len(series) > 1 else ""
            drawn = {label or unnamed: points for label, points in series.items()}
            title = _title(metric.name, metric.higher_is_better)
            wide = len(versions) > 24
            plots.append(
                Trend(title, axis_title(axis), unit, versions, drawn, caption, wide=wide, alone=alone)
            )
    return plots


def _comparable(every: _Samples) -> tuple[_Samples, str]:
    """Only runs of one host and one series can be compared. Takes the newest such set of several points."""
    sets: dict[tuple[object, str | None], _Samples] = {}
    newest: dict[tuple[object, str | None], str] = {}
    for where, results in every.items():
        for result in results:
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
    if left := sum(map(len, every.values())) - sum(map(len, sets[best].values())):
        caption += f" Left out: {count(left, 'run')} from another host or series."
    return sets[best], caption


def _metrics(evidence: Evidence) -> list[Metric]:
    scenario = evidence.scenario
    try:
        own = [metric_of(scenario)] if scenario.timed else []
    except InputError:
        own = []
    names = [name for name in scenario.benchmarks if not name.endswith(WARMUP)]
    names += [] if own else ["wall"]
    others = [Metric(name) for name in names if name not in {metric.name for metric in own}]
    metrics = [*[*own, *others][:MOST_METRICS], Metric("peak_rss"), Metric("peak_gpu")]
    return list({metric.name: metric for metric in reversed(metrics)}.values())[::-1]


def _measure(
    version: str, results: list[Result], metric: Metric, with_output: Callable[[Run], Run]
) -> Measured | None:
    # A failing run may stop early, so its values are never mixed with those of passing runs.
    verdict = min((result.verdict for result in results), key=("fail", "other", "pass").index)
    readings = [
        (value, result)
        for result in results
        if result.verdict == verdict
        and (value := _read(metric, (with_output(result.run) if metric.printed else result.run).outcome))
    ]
    if not readings:
        return None
    values = [value for value, _ in readings]
    middle = median(values)
    _, typical = min(readings, key=lambda reading: abs(reading[0] - middle))
    several = len(values) > 1
    interval, samples = ((min(values), max(values)), tuple(values[-MOST_SAMPLES:])) if several else (None, ())
    return Measured(version, middle, interval, samples, typical.run.id, typical.verdict)


def _read(metric: Metric, outcome: Outcome) -> float | None:
    usage = {"wall": outcome.wall_s, "peak_rss": outcome.peak_rss_bytes, "peak_gpu": outcome.peak_gpu_bytes}
    try:
        return usage[metric.name] if metric.name in usage else metric.read(outcome).value
    except InputError:  # an expression too slow to match
        return None
