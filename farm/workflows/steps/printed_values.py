"""What a search by verdicts adds about the values that its runs printed."""

from dataclasses import replace

from farm.model.cell import Lock
from farm.model.finding import Blame, Finding, Point, Transition
from farm.model.run import Outcome
from farm.model.values import Tolerance
from farm.oracles.values.distance import Values
from farm.oracles.values.history import apart
from farm.oracles.values.printed import printed_by
from farm.oracles.values.reported import shows_the_expected
from farm.search.method import Axis
from farm.search.values import RUNS
from farm.workflows.steps.context import Context
from farm.workflows.steps.observer import Observer


def with_printed_values(finding: Finding, axis: Axis, context: Context) -> Finding:
    if finding.metric or finding.values:
        return finding
    if context.scenario.rule.wrong_values:
        return _about_a_wrong_value(finding, axis, context) if finding.transitions else finding
    if finding.conclusion != "never":
        return finding
    passing = [
        (point.version, run) for point in finding.points if point.verdict == "pass" for run in point.runs[:2]
    ]
    if note := _differing_numbers(passing, context):
        return replace(finding, numbers_differ=True, notes=(note, *finding.notes))
    return finding


def unless_numbers_differ(blame: Blame, good: Lock, bad: Lock, context: Context) -> Blame:
    """Two environments that pass, and print different numbers, are never said to have no difference."""
    if blame.conclusion != "no-difference" or good.digest == bad.digest:
        return blame
    results = [result for side in context.prober.probe(context.scenario, [good, bad]) for result in side[:2]]
    runs = [(result.cell.label, result.run.id) for result in results if result.verdict == "pass"]
    note = _differing_numbers(runs, context)
    return replace(blame, conclusion="inconclusive", notes=(*blame.notes, note)) if note else blame


def _differing_numbers(runs: list[tuple[str, str]], context: Context) -> str | None:
    """`runs` has a version and an id for each run, oldest version first."""
    printed = ((version, printed_by(_outcome(run, context), context.scenario.code)) for version, run in runs)
    oldest, reference = next(printed, ("", {}))
    for version, lines in printed:
        found = apart(Values(reference, {}), Values(lines, {}), Tolerance())
        if shown := next((each for each in found if each.numbers), None):
            where = f"two runs of {oldest}" if version == oldest else f"{oldest} and {version}"
            return (
                f"All runs pass, but {where} print different numbers: `{shown.before}` and `{shown.after}`."
                " Add --values to search for that."
            )
    return None


def _about_a_wrong_value(finding: Finding, axis: Axis, context: Context) -> Finding:
    """A wrong value is "introduced" or "fixed" only beside a version that prints the right one."""
    points = {point.version: point for point in finding.points}

    def named(step: Transition) -> Transition:
        sides: dict[str, Point] = {points[each].verdict: points[each] for each in (step.before, step.after)}
        if step.change == "changed":
            return step
        wrong, other = (_outcome(sides[verdict].runs[0], context) for verdict in ("fail", "pass"))
        return (
            step
            if shows_the_expected(context.scenario.rule, other, wrong)
            else replace(step, change="changed")
        )

    observer = Observer(context, Tolerance(), axis.lines.versions, axis.cell, axis.name)
    observer(dict.fromkeys(points, RUNS))
    history = observer.history([(step.before, step.after) for step in finding.transitions])
    return replace(finding, transitions=tuple(map(named, finding.transitions)), values=history)


def _outcome(run_id: str, context: Context) -> Outcome:
    run = context.store.run(run_id)
    return run.outcome if run else Outcome()
