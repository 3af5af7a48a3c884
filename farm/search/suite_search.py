"""Makes the runs that the search of a suite asks for, along an axis or in two environments."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from packaging.version import InvalidVersion, Version

from farm.catalog.project_locks import pin_of
from farm.execution.runner import Request
from farm.model.cell import Cell, Lock
from farm.model.errors import InputError, could_not_run
from farm.model.finding import Finding, Transition
from farm.model.gaps import distinct
from farm.model.verdict import Result
from farm.oracles.judge import judge
from farm.search.context import Context
from farm.search.method import Axis, Method
from farm.search.step import Survey
from farm.search.suite.conclusion import conclude, gaps_of, specifier_of, unless_tests_are_lost
from farm.search.suite.planner import SuitePlanner, Wanted
from farm.search.suite.table import SuiteRun, Table

Runs = dict[str, list[SuiteRun]]


def suite_run(result: Result, context: Context) -> SuiteRun:
    assert context.scenario.project
    if result.verdict == "error":
        raise could_not_run(result.cell.label, result.judgement.reason)
    return SuiteRun.of(result, context.scenario.project)


def _table(versions: Sequence[str], runs: Runs, context: Context) -> Table:
    project = context.scenario.project
    assert project
    return Table(versions, runs, is_whole_only=project.command is not None or project.only is not None)


def _run_until_done(
    context: Context,
    versions: Sequence[str],
    target: Callable[[str], Cell | Lock],
    plan: Callable[[Table], Wanted],
    runs: Runs,
) -> Table:
    while wanted := plan(table := _table(versions, runs, context)):
        requests = []
        for version, tests in wanted.items():
            stored = sum(
                run.only is None or (tests is not None and tests <= run.only) for run in runs.get(version, ())
            )
            only = None if tests is None else tuple(sorted(tests))
            requests.append(Request(context.scenario, target(version), stored + 1, only=only))
        for version, results in zip(wanted, context.prober.probe_all(requests), strict=True):
            known = {run.id for run in runs.setdefault(version, [])}
            runs[version] += [suite_run(each, context) for each in results if each.run.id not in known]
    return table


def compare_suites(
    context: Context, first: Lock, second: Lock, plan: Callable[[SuitePlanner], Wanted] = SuitePlanner.wanted
) -> Table:
    """The search on an axis of two environments. Its two versions are their labels."""
    labels = [first.cell.label, second.cell.label]
    if labels[0] == labels[1]:
        labels = ["the good environment", "the bad environment"]
    locks, repeat = dict(zip(labels, (first, second), strict=True)), context.settings.repeat or 1
    found = context.prober.probe(context.scenario, [first, second])
    runs = {
        label: [suite_run(each, context) for each in own] for label, own in zip(labels, found, strict=True)
    }
    return _run_until_done(
        context, labels, locks.__getitem__, lambda table: plan(SuitePlanner(table, (), (), repeat)), runs
    )


def search_suite(context: Context, axis: Axis, survey: Survey | None) -> Finding:
    scenario, prober, lines, progress = context.scenario, context.prober, axis.lines, context.control.progress
    runs: Runs = {}
    for version in lines.versions:
        if known := prober.known(scenario, axis.cell(version), only=()):
            runs[version] = [suite_run(each, context) for each in known]
    surveyed = {None: (), "minors": lines.landmarks, "all": lines.releases}[survey]
    landmarks = _first_of_each_minor(lines.landmarks)
    blank = axis.empty_finding(scenario.name, prober.device(scenario), "its tests")

    def plan(table: Table) -> Wanted:
        progress.searching(
            axis.named_lines, {each.version: each.verdict for each in conclude(blank, table).points}
        )
        wanted = SuitePlanner(table, landmarks, surveyed, context.settings.repeat or 1, prober.width).wanted()
        if wanted:
            progress.foresee(axis.phase_of(wanted, runs))
        return wanted

    table = _run_until_done(context, lines.versions, axis.cell, plan, runs)
    return _with_ranges(conclude(blank, table), table, context, axis)


def search_as_one(context: Context, axis: Axis, method: Method, survey: Survey | None) -> Finding:
    """For a command, one test or a named symptom: the search of a script, and then one for lost tests."""
    finding = method.search(axis, survey)
    landmarks, executed = _first_of_each_minor(axis.lines.landmarks), context.prober.executed
    table = _run_until_done(
        context,
        axis.lines.versions,
        axis.cell,
        lambda table: SuitePlanner(table, landmarks).for_the_losses(),
        _runs_of(finding, context, axis),
    )
    if context.prober.executed > executed:  # the first search must take the new runs into account
        finding = method.search(axis, survey)
    return _with_losses(finding, table)


def with_lost_tests(finding: Finding, context: Context, axis: Axis) -> Finding:
    """From the runs of the search alone."""
    return _with_losses(finding, _table(axis.lines.versions, _runs_of(finding, context, axis), context))


def _runs_of(finding: Finding, context: Context, axis: Axis) -> Runs:
    scenario, runs = context.scenario, Runs()
    for point in finding.points:
        cell = axis.cell(point.version)
        stored = filter(None, map(context.store.run, point.runs))
        results = (Result(scenario.name, cell, run, judge(run, scenario.rule)) for run in stored)
        runs[point.version] = [suite_run(each, context) for each in results]
    return runs


def _with_losses(finding: Finding, table: Table) -> Finding:
    """A version that passed only without some tests is no pass."""
    if not (gaps := gaps_of(table)):
        return finding
    lost, signatures = table.losses.failing, {each.version: each.signature for each in finding.points}

    def may_be_a_skip(step: Transition) -> bool:
        """If the symptom is in a test, the search has seen that test pass."""
        symptom = signatures.get(step.before)
        return step.change == "fixed" and bool(lost.get(step.after)) and not (symptom and symptom.test)

    steps = tuple(step for step in finding.transitions if not may_be_a_skip(step))
    sides = {version for step in steps for version in (step.before, step.after)}
    return replace(
        finding,
        conclusion="inconclusive" if finding.transitions and not steps else finding.conclusion,
        transitions=steps,
        points=tuple(
            each if each.version in sides else unless_tests_are_lost(each, table) for each in finding.points
        ),
        inferred={
            at: verdict for at, verdict in finding.inferred.items() if verdict != "pass" or not lost.get(at)
        },
        gaps=distinct(gaps, finding.gaps),
    )


def _first_of_each_minor(versions: Sequence[str]) -> set[str]:
    """Every version, on an axis that has no minors."""
    with suppress(InvalidVersion):
        return set({Version(each).release[:2]: each for each in reversed(versions)}.values())
    return set(versions)


def _with_ranges(finding: Finding, table: Table, context: Context, axis: Axis) -> Finding:
    assert finding.suite
    if axis.name in ("date", "cuda", "cudnn") or any(map(context.catalog.own.made, table.versions)):
        return finding
    newest = None
    with suppress(InputError):
        newest = context.catalog.select(axis.name, ["latest"])[-1]
    releases = replace(table, versions=axis.lines.releases)
    passing = specifier_of(releases, ends_at_the_newest=releases.versions[-1] == newest)
    if axis.name == "python":
        declared, name = context.scenario.requires_python or "", ""
    else:
        python = context.lock(axis.cell(table.usable[-1])).cell.python if table.usable else None
        pin = pin_of(context.scenario, axis.name, context.settings.subject, python or "3.11")
        declared, name = ",".join(sorted(map(str, pin), reverse=True)), axis.name
    suite = replace(
        finding.suite, specifier=passing and name + passing, declared=declared and name + declared
    )
    return replace(finding, suite=suite)
