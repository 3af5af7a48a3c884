"""Makes the runs that the search of a suite asks for, along an axis or in two environments."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from packaging.version import InvalidVersion, Version

from farm.catalog.project_locks import pin_of
from farm.execution.plans import Request
from farm.execution.runner import Runner
from farm.model.cell import Cell, Lock
from farm.model.errors import InputError, could_not_run
from farm.model.finding import Finding, Transition
from farm.model.gaps import distinct
from farm.model.verdict import Result
from farm.oracles.judge import judge
from farm.search.axis import Axis, Survey
from farm.search.judge import Judge
from farm.search.suites.finding import conclude, gaps_of, specifier_of, unless_tests_are_lost
from farm.search.suites.planner import SuitePlanner, Wanted
from farm.search.suites.table import SuiteRun, Table

Runs = dict[str, list[SuiteRun]]


def suite_run(result: Result, runner: Runner) -> SuiteRun:
    assert runner.scenario.project
    if result.verdict == "error":
        raise could_not_run(result.cell.label, result.judgement.reason)
    return SuiteRun.of(result, runner.scenario.project)


def _table(versions: Sequence[str], runs: Runs, runner: Runner) -> Table:
    project = runner.scenario.project
    assert project
    return Table(versions, runs, is_whole_only=project.command is not None or project.only is not None)


def _run_until_done(
    runner: Runner,
    versions: Sequence[str],
    target: Callable[[str], Cell | Lock],
    plan: Callable[[Table], Wanted],
    runs: Runs,
) -> Table:
    while wanted := plan(table := _table(versions, runs, runner)):
        requests = []
        for version, tests in wanted.items():
            stored = sum(
                run.only is None or (tests is not None and tests <= run.only) for run in runs.get(version, ())
            )
            only = None if tests is None else tuple(sorted(tests))
            requests.append(Request(runner.scenario, target(version), stored + 1, only=only))
        for version, results in zip(wanted, runner.run(requests), strict=True):
            known = {run.id for run in runs.setdefault(version, [])}
            runs[version] += [suite_run(each, runner) for each in results if each.run.id not in known]
    return table


def compare_suites(
    runner: Runner, first: Lock, second: Lock, plan: Callable[[SuitePlanner], Wanted] = SuitePlanner.wanted
) -> Table:
    """The search on an axis of two environments. Its two versions are their labels."""
    labels = [first.cell.label, second.cell.label]
    if labels[0] == labels[1]:
        labels = ["the good environment", "the bad environment"]
    locks, repeat = dict(zip(labels, (first, second), strict=True)), runner.repeat
    found = runner.results([first, second])
    runs = {
        label: [suite_run(each, runner) for each in own] for label, own in zip(labels, found, strict=True)
    }
    return _run_until_done(
        runner, labels, locks.__getitem__, lambda table: plan(SuitePlanner(table, (), (), repeat)), runs
    )


def search_suite(runner: Runner, axis: Axis, survey: Survey | None) -> Finding:
    scenario, runner, lines, progress = runner.scenario, runner, axis.lines, runner.progress
    runs: Runs = {}
    for version in lines.versions:
        if known := runner.known(axis.cell(version), only=()):
            runs[version] = [suite_run(each, runner) for each in known]
    surveyed = {None: (), "minors": lines.landmarks, "all": lines.releases}[survey]
    landmarks = _first_of_each_minor(lines.landmarks)
    blank = axis.empty_finding(scenario.name, runner.environments.device, "its tests")

    def plan(table: Table) -> Wanted:
        progress.searching(
            axis.named_lines, {each.version: each.verdict for each in conclude(blank, table).points}
        )
        wanted = SuitePlanner(table, landmarks, surveyed, runner.repeat, runner.width).wanted()
        if wanted:
            progress.foresee(axis.phase_of(wanted, runs))
        return wanted

    table = _run_until_done(runner, lines.versions, axis.cell, plan, runs)
    return _with_ranges(conclude(blank, table), table, runner, axis)


def search_as_one(runner: Runner, axis: Axis, method: Judge, survey: Survey | None) -> Finding:
    """For a command, one test or a named symptom: the search of a script, and then one for lost tests."""
    finding = method.search(axis, survey)
    landmarks, executed = _first_of_each_minor(axis.lines.landmarks), runner.ledger.executed
    table = _run_until_done(
        runner,
        axis.lines.versions,
        axis.cell,
        lambda table: SuitePlanner(table, landmarks).for_the_losses(),
        _runs_of(finding, runner, axis),
    )
    if runner.ledger.executed > executed:  # the first search must take the new runs into account
        finding = method.search(axis, survey)
    return _with_losses(finding, table)


def with_lost_tests(finding: Finding, runner: Runner, axis: Axis) -> Finding:
    """From the runs of the search alone."""
    return _with_losses(finding, _table(axis.lines.versions, _runs_of(finding, runner, axis), runner))


def _runs_of(finding: Finding, runner: Runner, axis: Axis) -> Runs:
    scenario, runs = runner.scenario, Runs()
    for point in finding.points:
        cell = axis.cell(point.version)
        stored = filter(None, map(runner.store.run, point.runs))
        results = (Result(scenario.name, cell, run, judge(run, scenario.rule)) for run in stored)
        runs[point.version] = [suite_run(each, runner) for each in results]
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


def _with_ranges(finding: Finding, table: Table, runner: Runner, axis: Axis) -> Finding:
    assert finding.suite
    if axis.name in ("date", "cuda", "cudnn") or any(
        map(runner.environments.catalog.own.made, table.versions)
    ):
        return finding
    newest = None
    with suppress(InputError):
        newest = runner.environments.catalog.select(axis.name, ["latest"])[-1]
    releases = replace(table, versions=axis.lines.releases)
    passing = specifier_of(releases, ends_at_the_newest=releases.versions[-1] == newest)
    if axis.name == "python":
        declared, name = runner.scenario.requires_python or "", ""
    else:
        python = runner.environments.lock(axis.cell(table.usable[-1])).cell.python if table.usable else None
        pin = pin_of(runner.scenario, axis.name, runner.environments.settings.subject, python or "3.11")
        declared, name = ",".join(sorted(map(str, pin), reverse=True)), axis.name
    suite = replace(
        finding.suite, specifier=passing and name + passing, declared=declared and name + declared
    )
    return replace(finding, suite=suite)
