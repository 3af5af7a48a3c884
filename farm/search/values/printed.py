"""What a search by verdicts adds about the values that its runs printed."""

from collections.abc import Sequence
from dataclasses import replace

from farm.execution.plans import Request
from farm.execution.runner import Runner
from farm.model.cell import Cell, Lock
from farm.model.finding import Blame, Finding, Point, Transition
from farm.model.run import Outcome
from farm.model.values import Distance, Tolerance
from farm.oracles.values.history import apart
from farm.oracles.values.reading import Values, read_runs
from farm.oracles.values.reported import shows_the_expected
from farm.search.axis import Axis
from farm.search.readings import RUNS
from farm.search.values.judge import ValueJudge
from farm.search.values.runs import comparable_results


def with_printed_values(finding: Finding, axis: Axis, runner: Runner) -> Finding:
    if runner.scenario.rule.wrong_values:
        return _about_a_wrong_value(finding, axis, runner) if finding.transitions else finding
    if finding.conclusion != "never":
        return finding
    passing = [
        (point.version, axis.cell(point.version), point.runs[:RUNS])
        for point in finding.points
        if point.verdict == "pass" and point.runs
    ]
    if note := _differing_numbers(passing, runner):
        return replace(finding, numbers_differ=True, notes=(note, *finding.notes))
    return finding


def unless_numbers_differ(blame: Blame, good: Lock, bad: Lock, runner: Runner) -> Blame:
    """Two environments that pass, and print different numbers, are never said to have no difference."""
    if blame.conclusion != "no-difference" or good.digest == bad.digest:
        return blame
    sides = zip((good, bad), runner.results([good, bad]), strict=True)
    passing = [
        (lock.cell.label, lock, ids)
        for lock, results in sides
        if (ids := [result.run.id for result in results[:RUNS] if result.verdict == "pass"])
    ]
    note = _differing_numbers(passing, runner)
    return replace(blame, conclusion="inconclusive", notes=(*blame.notes, note)) if note else blame


def _differing_numbers(
    passing: Sequence[tuple[str, Cell | Lock, Sequence[str]]], runner: Runner
) -> str | None:
    """`passing` has a name, an environment and the ids of its runs, oldest first."""

    def values_in(ids: Sequence[str]) -> list[Values]:
        runs = [run for each in ids if (run := runner.store.run(each))]
        return read_runs(runs, runner.scenario.code, runner.store.lock(runs[0].lock or ""))

    def first_number(before: Values, after: Values) -> Distance | None:
        return next((each for each in apart(before, after, Tolerance()) if each.numbers), None)

    if not passing:
        return None
    oldest, first, ids = passing[0]
    reference = values_in(ids)[0]
    for name, environment, ids in passing:
        if not any(first_number(reference, each) for each in values_in(ids)):
            continue
        # Only a second run shows whether the number is a time or an address.
        requests = [Request(runner.scenario, each, RUNS) for each in (first, environment)]
        old, new = (
            values_in([result.run.id for result in results])
            for results in comparable_results(runner, requests)
        )
        reference = old[0]
        pairs = ((f"two runs of {oldest}", old[-1]), *((f"{oldest} and {name}", each) for each in new))
        for where, values in pairs:
            if shown := first_number(reference, values):
                return (
                    f"All runs pass, but {where} print different numbers: `{shown.before}` and"
                    f" `{shown.after}`. Add --values to search for that."
                )
    return None


def _about_a_wrong_value(finding: Finding, axis: Axis, runner: Runner) -> Finding:
    """A wrong value is "introduced" or "fixed" only beside a version that prints the right one."""
    points = {point.version: point for point in finding.points}

    def named(step: Transition) -> Transition:
        sides: dict[str, Point] = {points[each].verdict: points[each] for each in (step.before, step.after)}
        if step.change == "changed":
            return step
        wrong, other = (_outcome(sides[verdict].runs[0], runner) for verdict in ("fail", "pass"))
        if shows_the_expected(runner.scenario.rule, other, wrong):
            return step
        return replace(step, change="changed")

    beside_a_change = {version: RUNS for step in finding.transitions for version in (step.before, step.after)}
    finding = ValueJudge(runner, Tolerance()).with_history(finding, axis, beside_a_change)
    return replace(finding, transitions=tuple(map(named, finding.transitions)))


def _outcome(run_id: str, runner: Runner) -> Outcome:
    run = runner.store.run(run_id)
    return run.outcome if run else Outcome()
