"""Everything that is stored about one scenario, read once and scrubbed."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeVar

from farm.model.bench import BENCH_SERIES
from farm.model.cell import Cell
from farm.model.deprecations import DeprecationHistory
from farm.model.exchange import Exchange
from farm.model.explanation import Explanation
from farm.model.finding import BaselineResult, Blame, Finding
from farm.model.run import Device
from farm.model.scenario import Scenario
from farm.model.values import ValueHistory
from farm.model.verdict import Result, Verdict
from farm.model.versions import in_order, version_key
from farm.oracles.lost_tests import losses_by_run, with_lost_tests
from farm.report.bench_records import BenchRecords, bench_records
from farm.report.grid import Grid, Labels, Square, grid_of
from farm.report.public import Public
from farm.report.words import RAN, axis_title
from farm.store.database import Store, Stored
from farm.store.deprecations import stored_deprecations
from farm.store.overview import each_bench, series_by_run

T = TypeVar("T")
_TwoSided = TypeVar("_TwoSided", Blame, Explanation)
MOST_FINDINGS = 8
MOST_COMPARISONS = 3


@dataclass(frozen=True)
class GridLine:
    """Squares that differ along one axis only."""

    axis: str
    squares: dict[str, Square]  # by their place on the axis, in order
    fixed: str  # what they have in common, such as "Python 3.9, on the GPU"


@dataclass(frozen=True)
class Records:
    scenario: Scenario
    stored_name: str  # never publish it: the name in `scenario` is the public one
    script: str  # the current script's digest
    results: list[Result]  # of the current script, oldest first
    earlier: list[Result]  # of earlier versions of the script, which only a finding refers to
    findings: list[Stored[Finding]]  # the newest answer to each question, the most relevant first
    blames: list[Stored[Blame]]
    comparisons: list[Stored[ValueHistory]]  # from farm compare, of the current script, the newest first
    explanations: list[Stored[Explanation]]  # from farm explain, the newest for each pair of environments
    exchange: Stored[Exchange] | None  # the newest, if it is of the current script
    baseline: list[BaselineResult]  # the newest for each metric and pair of environments
    benches: BenchRecords | None = None
    # Each run of farm bench has only some benchmarks, so its verdict says nothing. It is not in `results`.
    bench_results: list[Result] = field(default_factory=list)  # the few of them that get a page
    unlisted_runs: int = 0  # the number of the others
    deprecations: list[DeprecationHistory] = field(default_factory=list)

    @cached_property
    def grid(self) -> Grid:
        return grid_of(self.results)

    @cached_property
    def by_run(self) -> dict[str, list[Result]]:
        """Environments that resolve to one lock share a run."""
        found: dict[str, list[Result]] = {}
        for result in (*self.results, *self.earlier, *self.bench_results):
            found.setdefault(result.run.id, []).append(result)
        return found

    @cached_property
    def line(self) -> GridLine | None:
        return _longest_line(self.grid.squares, self.scenario.axis)

    @cached_property
    def label(self) -> Labels:
        return Labels(result.cell for result in self.results)

    def result(self, runs: Iterable[str]) -> Result | None:
        """The first of these runs that is stored."""
        return next((self.by_run[run][0] for run in runs if run in self.by_run), None)

    @cached_property
    def current(self) -> list[Stored[Finding]]:
        """The findings of the current script."""
        return [stored for stored in self.findings if stored.script == self.script]


def gather(store: Store, scenario: Scenario, public: Public) -> Records:
    name, script = scenario.name, scenario.digest
    public = public.of(name)

    def current(answers: Iterable[Stored[T]]) -> list[Stored[T]]:
        return [stored for stored in answers if stored.script == script]

    def cleaned(answers: Iterable[Stored[T]]) -> list[Stored[T]]:
        return [replace(stored, value=public.answer(stored.value)) for stored in answers]

    every_search = store.findings(name)
    searches, blames = current(every_search), _newest_by_sides(current(store.blames(name)))
    findings = [
        replace(each, value=_with_blames(each.value, blames)) for each in _newest_answers(searches, scenario)
    ]
    earlier = []
    if every_search and not findings:  # after an edit, the last search stays until there is a new one
        findings = every_search[:1]
        cited = {run for point in findings[0].value.points for run in point.runs}
        earlier = [result for result in store.results(name, findings[0].script) if result.run.id in cited]
    benches = bench_records(each_bench(store, name), script, public)
    results, of_benches = _without_bench_runs(store, scenario, benches.runs if benches else ())
    with_pages = _bench_runs_with_pages(of_benches, benches, findings)
    return Records(
        public.scenario(scenario),
        name,
        script,
        [public.result(each) for each in with_lost_tests(results, losses_by_run(results, scenario.project))],
        [public.result(result) for result in earlier],
        cleaned(findings),
        cleaned(blames),
        cleaned(_newest_comparisons(current(store.value_histories(name)), searches)),
        cleaned(_newest_by_sides(current(store.explanations(name)))),
        next(iter(cleaned(current(store.exchanges(name))[:1])), None),
        [
            replace(each, metric=public.text(each.metric), reason=public.reason("error", each.reason))
            for each in _newest_checks(current(store.baselines(name)), searches)
        ],
        benches,
        [public.result(each) for each in store.results(name, script, with_pages)] if with_pages else [],
        len(of_benches) - len(with_pages),
        public.value(stored_deprecations(store, scenario, results)),
    )


def _without_bench_runs(
    store: Store, scenario: Scenario, made: Collection[str]
) -> tuple[list[Result], dict[str, str]]:
    """The other results, and the series of each run of farm bench. Those are too many to read."""
    series = series_by_run(store, scenario.name, scenario.digest)
    others = [run for run in series if run not in made and not series[run].startswith(BENCH_SERIES)]
    results = store.results(scenario.name, scenario.digest, others)
    if scenario.has_benchmarks:  # a run that only lists them is in no series
        results = [each for each in results if each.run.outcome.only != ()]
    kept = {each.run.id for each in results}
    return results, {run: series[run] for run in series if run not in kept}


def _bench_runs_with_pages(
    series: dict[str, str], benches: BenchRecords | None, findings: list[Stored[Finding]]
) -> list[str]:
    """Those that a page links to, and the first of each series, by which `lost_results` knows the series."""
    runs = {*{each: run for run, each in reversed(series.items())}.values()}
    runs.update(run for stored in findings for point in stored.value.points for run in point.runs[:1])
    for stored in benches.reports if benches else ():
        runs.update(one.run for each in stored.value.benchmarks for one in each.timings if one.reason)
    return [run for run in series if run in runs]


def _newest_by_sides(answers: list[Stored[_TwoSided]]) -> list[Stored[_TwoSided]]:
    newest: dict[tuple[Cell, Cell], Stored[_TwoSided]] = {}
    for stored in answers:
        newest.setdefault((stored.value.good, stored.value.bad), stored)
    return list(newest.values())


def _newest_checks(
    baselines: list[Stored[list[BaselineResult]]], searches: list[Stored[Finding]]
) -> list[BaselineResult]:
    """Without those that a later search has measured again."""
    newest: dict[object, BaselineResult] = {}
    for stored in baselines:
        for check in stored.value:
            if not any(each.id > stored.id and _measured_again(check, each.value) for each in searches):
                newest.setdefault((check.metric, check.baseline, check.cell), check)
    return list(newest.values())


def _measured_again(check: BaselineResult, finding: Finding) -> bool:
    measured = {point.version for point in finding.points if point.estimate}
    is_the_same_question = finding.metric == check.metric and not check.cell.variant
    both = {check.baseline.version, check.cell.version}
    return is_the_same_question and finding.conclusion != "inconclusive" and both <= measured


def _newest_comparisons(
    histories: list[Stored[ValueHistory]], searches: list[Stored[Finding]]
) -> list[Stored[ValueHistory]]:
    """Those that are not part of a search, and that no newer one covers."""

    def covered(history: ValueHistory) -> set[object]:
        return {(history.package, history.axis, each.version) for each in history.versions}

    newest: list[Stored[ValueHistory]] = []
    for stored in histories:
        is_searched = any(stored.value == search.value.values for search in searches)
        if not is_searched and not any(covered(newer.value) >= covered(stored.value) for newer in newest):
            newest.append(stored)
    return newest[:MOST_COMPARISONS]


def _with_blames(finding: Finding, blames: list[Stored[Blame]]) -> Finding:
    """Adds to each transition a separate `farm blame` of the same two releases and the same symptom."""
    if finding.axis != finding.package or finding.metric or (finding.cell and finding.cell.variant):
        return finding
    found = {
        frozenset((blame.good.label, blame.bad.label)): blame
        for blame in (stored.value for stored in blames)
        if blame.symptom == finding.symptom and blame.bad.package == finding.package
    }
    steps = (
        replace(step, blame=step.blame or found.get(frozenset((step.before, step.after))))
        for step in finding.transitions
    )
    return replace(finding, transitions=tuple(steps))


def _newest_answers(findings: list[Stored[Finding]], scenario: Scenario) -> list[Stored[Finding]]:
    newest: dict[object, Stored[Finding]] = {}
    for stored in findings:
        found = stored.value
        question = found.package, found.axis, found.metric, found.device, found.cell, found.symptom
        if _includes(found, newest.setdefault(question, stored).value):
            newest[question] = stored

    def off_topic(stored: Stored[Finding]) -> tuple[bool, bool]:
        finding = stored.value
        return bool(finding.metric) != scenario.timed, finding.axis != (scenario.axis or finding.package)

    return sorted(newest.values(), key=off_topic)[:MOST_FINDINGS]


def _includes(older: Finding, newer: Finding) -> bool:
    """Whether the older search covers a wider range, and the newer one only confirms a part of it."""
    if older.conclusion == "inconclusive" or not set(older.versions) > set(newer.versions):
        return False
    steps = {
        (step.before, step.after, step.change)
        for step in older.transitions
        if step.after in newer.versions and step.before in newer.versions
    }
    said = verdicts_of(older)
    return (
        steps == {(step.before, step.after, step.change) for step in newer.transitions}
        and all(said.get(point.version) == point.verdict for point in newer.points)
        and not any(step.blame or step.explain for step in newer.transitions)
    )


def verdicts_of(finding: Finding) -> dict[str, Verdict]:
    """By version, whether tested or inferred."""
    return finding.inferred | {point.version: point.verdict for point in finding.points}


def lines_along(squares: Iterable[Square], axis: str) -> list[GridLine]:
    """The longest first, then those with the fewest special settings."""
    groups: dict[tuple[str, str, Device], dict[str, Square]] = {}
    for square in squares:
        if (value := square.cell.on(axis)) is not None:
            key = (square.cell.package, _apart_from(square, axis), square.row.device)
            groups.setdefault(key, {})[value] = square
    lines = []
    for (_, fixed, device), group in groups.items():
        shared = ", ".join(filter(None, (fixed, "on the GPU" if device == "gpu" else "")))
        lines.append(GridLine(axis, {value: group[value] for value in in_order(group)}, shared))
    return sorted(lines, key=lambda line: (-len(line.squares), len(line.fixed)))


def _apart_from(square: Square, axis: str) -> str:
    cell = square.cell
    if axis == cell.package:
        return square.row.variant
    if cell.here:
        return f"{axis_title(cell.package)} {square.label}"
    rest = {
        "python": replace(cell, own_python=True),
        "cuda": replace(cell, cuda=None, cudnn=None),
        "cudnn": replace(cell, cudnn=None),
        "date": replace(cell, as_of=None),
    }.get(axis) or replace(cell, pins=tuple(pin for pin in cell.pins if pin[0] != axis))
    return f"{axis_title(cell.package)} {rest.label}"


def _longest_line(squares: list[Square], preferred: str | None) -> GridLine | None:
    """The line that says most about these squares."""
    if not squares:
        return None
    cells = [square.cell for square in squares]
    pinned = sorted({name for cell in cells for name, _ in cell.pins})
    packages = list(dict.fromkeys(cell.package for cell in cells))
    axes = [*filter(None, [preferred]), *packages, "cudnn", "cuda", "python", "date", *pinned]
    lines = [line for axis in dict.fromkeys(axes) for line in lines_along(squares, axis)[:1]]
    lines += _on_own_stacks(squares)

    def worth(line: GridLine) -> tuple[bool, bool, int]:
        ran = sum(square.verdict in RAN for square in line.squares.values())
        return ran > 0, ran > 1 and line.axis == (preferred or packages[0]), ran or len(line.squares)

    return max(lines, key=worth)


def _on_own_stacks(squares: list[Square]) -> list[GridLine]:
    """On a GPU each release brings its own CUDA stack, so few releases share a variant."""
    own = [s for s in squares if s.row.device == "gpu" and s.cell.stack and s.cell.variant == s.cell.stack]
    by_version = {s.cell.version: s for s in sorted(own, key=lambda s: version_key(s.cell.version))}
    if len(by_version) < max(len(own), 1) or len({square.cell.package for square in own}) > 1:
        return []
    return [GridLine(own[0].cell.package, by_version, "on the GPU")]
