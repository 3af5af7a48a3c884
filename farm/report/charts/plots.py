"""The chart of a search, and the charts of time and memory."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from statistics import median

from farm.model.errors import InputError
from farm.model.finding import Finding
from farm.model.run import Outcome, Run
from farm.model.units import count
from farm.model.verdict import Result
from farm.model.versions import in_order, is_nightly
from farm.oracles.timing import WARMUP, Metric, metric_of
from farm.report.agreement import searched_verdicts, verdict_shown
from farm.report.answer import measurement
from farm.report.charts import MARKERS, SERIES_COLOURS, Curve, Dot, Look, Plot, Scale
from farm.report.evidence import Evidence, lines_along
from farm.report.marks import Mark, finding_marks
from farm.report.words import RAN, axis_title

MOST_METRICS = 6
MOST_SERIES = 6
MOST_SAMPLES = 20  # drawn for one version. The median and the range are of all of them
_Samples = dict[tuple[str, str], list[Result]]  # by series and version
_TITLES = {
    "wall": "Wall time",
    "cpu": "CPU time",
    "peak_rss": "Peak memory",
    "peak_gpu": "Peak GPU memory",
    "import": "Import time",
    "rest": "Time after the import",
}


def finding_plots(finding: Finding, evidence: Evidence) -> list[Plot]:
    """One for the releases, and one for the nightlies if the search went on into them."""
    if finding.by_values:  # its verdicts say nothing
        return []
    releases, nightlies = finding_marks(finding), finding_marks(finding, nightlies=True)
    plots = []
    for marks in (releases, nightlies if nightlies != releases else ()):
        versions = [mark.version for mark in marks]
        if not any(mark.height is not None if finding.metric else mark.run for mark in marks):
            continue
        steps = [step for step in finding.transitions if step.before in versions and step.after in versions]
        axis = axis_title(finding.axis) + (" nightly" if is_nightly(versions[0]) else "")
        empty = Plot(f"Bisection of {evidence.scenario.name}", axis, "", versions, [], [], steps)
        plots.append(
            _regression(empty, finding, marks, evidence)
            if finding.metric
            else _bisection(empty, finding, marks)
        )
    return plots


def _bisection(plot: Plot, finding: Finding, marks: tuple[Mark, ...]) -> Plot:
    """The verdicts in a row, and above it each tested version on a line of its own, the first at the top."""
    dots = {}
    for mark in marks:
        look = Look("not tested", "skip", ".")
        if mark.verdict:
            label = mark.verdict if mark.run else f"{mark.verdict}, inferred"
            look = Look(label, mark.verdict, MARKERS[mark.verdict], is_hollow=not mark.run)
        dots[mark.version] = Dot(mark.version, 0, look, mark.text, mark.run)
    tested = sorted(
        (point for point in finding.points if point.order and point.version in dots), key=lambda p: -p.order
    )
    gap = min(15, 220 / max(len(tested), 1))
    above = [
        replace(dots[each.version], y=30 + gap * row, order=each.order) for row, each in enumerate(tested)
    ]
    stems = [Curve("line", [(dot.version, 14), (dot.version, dot.y or 0)]) for dot in above]
    top = 30 + gap * len(tested)
    labels = [(0, "Verdict"), (top / 2 + 7, "Order" if tested else "")]
    caption = (
        "Solid marks were tested and link to their logs. Hollow marks are inferred, and dots are unknown. "
        "Untested patch releases are not shown."
    )
    scale = Scale((-14, top), labels, [(-13, 13, "skip")])
    return replace(
        plot, caption=caption, dots=[*dots.values(), *above], curves=stems, scale=scale, height=top + 14
    )


def _regression(plot: Plot, finding: Finding, marks: tuple[Mark, ...], evidence: Evidence) -> Plot:
    dots, levels, looks = [], [], dict[str, Look]()
    for mark in (each for each in marks if each.run):
        point = finding.point(mark.version)
        if not point.estimate:
            dots.append(
                Dot(mark.version, None, Look("no value", "skip", "s"), f"no value ({mark.text})", mark.run)
            )
            continue
        result = evidence.result(point.runs)
        stack = result.cell.stack if result and finding.axis not in ("cuda", "cudnn") else ""
        look = looks.setdefault(stack, _series_look(stack, len(looks)))
        text, run = (
            measurement(point.estimate, point.interval, finding.unit),
            result.run.id if result else None,
        )
        samples = point.values[-MOST_SAMPLES:]
        dots.append(Dot(mark.version, point.estimate, look, text, run, point.order, point.interval, samples))
        if point.level:  # a step lies somewhere between two tested versions, so the line slopes between them
            levels.append((mark.version, point.level))
    caption = (
        "Each point is the estimate for one version, with its interval and its samples, and links to a run. "
        "The line shows the fitted levels. The small numbers give the order of testing."
    )
    title = _title(finding.metric or "", finding.higher_is_better)
    return replace(
        plot, title=title, caption=caption, dots=dots, curves=[Curve("ink", levels)], unit=finding.unit
    )


def _series_look(label: str, number: int) -> Look:
    return Look(label, SERIES_COLOURS[number % MOST_SERIES], "osvP*h"[number % MOST_SERIES])


def _title(metric: str, higher_is_better: bool) -> str:
    return _TITLES.get(metric, metric) + (" (higher is better)" if higher_is_better else "")


def usage_plots(evidence: Evidence, with_output: Callable[[Run], Run]) -> list[Plot]:
    """Time, memory and the script's own metrics, from the runs that can be compared."""
    if evidence.line is None:
        return []
    chosen, caption = _comparable(_timed_runs(evidence, evidence.line.axis))
    if sum(map(len, chosen.values())) < 2:  # one dot shows nothing, and matplotlib is slow to import
        return []
    sizes = Counter(label for label, _ in chosen)
    if len(sizes) > MOST_SERIES and len(chosen) > len({version for _, version in chosen}):
        caption += f" The {MOST_SERIES} longest of {len(sizes)} series are drawn."
        chosen = {key: runs for key, runs in chosen.items() if key[0] in dict(sizes.most_common(MOST_SERIES))}
    alone = all(result.run.series for results in chosen.values() for result in results)
    plots = []
    for metric in _metrics(evidence):
        dots, curves = [], dict[str, Curve]()
        for (label, version), results in chosen.items():
            number = [*curves, label].index(label)
            look = _series_look(label or ("no CUDA" if len(sizes) > 1 else ""), number)
            if dot := _measured(version, results, look, metric, with_output):
                dots.append(dot)
                curves.setdefault(label, Curve(look.colour, [])).points.append((version, dot.y or 0))
        if dots:
            versions = in_order(dot.version for dot in dots)
            title, axis = _title(metric.name, metric.higher_is_better), axis_title(evidence.line.axis)
            plot = Plot(
                title, axis, caption, versions, dots, [*curves.values()], [], unit=_unit(metric), alone=alone
            )
            plots.append(plot if len(versions) > 24 else replace(plot, wide=False, height=150))
    return plots


def _timed_runs(evidence: Evidence, axis: str) -> _Samples:
    searched = searched_verdicts(evidence)
    return {
        (line.fixed, version): [
            replace(result, judgement=replace(result.judgement, verdict=verdict_shown(result, searched)))
            for result in square.results
            if result.run.outcome.wall_s and verdict_shown(result, searched) in RAN
        ]
        for line in lines_along(evidence.grid.squares, axis)
        for version, square in line.squares.items()
    }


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


def _measured(
    version: str, results: list[Result], look: Look, metric: Metric, with_output: Callable[[Run], Run]
) -> Dot | None:
    # A failing run may stop early, so its values are never mixed with those of passing runs.
    verdict = min((result.verdict for result in results), key=("fail", "other", "pass").index)
    runs = [
        with_output(each.run) if metric.printed else each.run for each in results if each.verdict == verdict
    ]
    readings = {run.id: value for run in runs if (value := _read(metric, run.outcome))}
    if not readings:
        return None
    values = tuple(readings.values())
    middle = median(values)
    typical = min(readings, key=lambda run: abs(readings[run] - middle))
    interval, samples = (
        ((min(values), max(values)), values[-MOST_SAMPLES:]) if len(values) > 1 else (None, ())
    )
    text = measurement(middle, interval, _unit(metric))
    if verdict != "pass":
        look, text = Look(f"verdict: {verdict}", verdict, MARKERS[verdict]), f"{text}, {verdict}"
    return Dot(version, middle, look, text, typical, 0, interval, samples)


def _unit(metric: Metric) -> str:
    return "B" if metric.name == "peak_gpu" else metric.unit


def _read(metric: Metric, outcome: Outcome) -> float | None:
    usage = {"wall": outcome.wall_s, "peak_rss": outcome.peak_rss_bytes, "peak_gpu": outcome.peak_gpu_bytes}
    try:
        return usage[metric.name] if metric.name in usage else metric.read(outcome).value
    except InputError:  # an expression too slow to match
        return None
