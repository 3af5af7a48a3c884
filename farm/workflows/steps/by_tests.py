"""Telling environments apart by the outcome of each test of a project."""

import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from packaging.version import InvalidVersion, Version

from farm.catalog.project_locks import pin_of
from farm.execution.prober import Request
from farm.model.cell import Lock
from farm.model.errors import InputError, could_not_run
from farm.model.finding import FailingTests, Finding
from farm.model.scenario import Scenario
from farm.model.units import count
from farm.model.verdict import Result
from farm.oracles.failing_tests import by_error
from farm.search.method import Axis, Method
from farm.search.step import Survey
from farm.search.suite.conclusion import conclude, specifier_of
from farm.search.suite.planner import SuitePlanner, Wanted
from farm.search.suite.table import SuiteRun, Table
from farm.workflows.steps.by_verdict import ByVerdict
from farm.workflows.steps.context import Context


def goes_by_tests(scenario: Scenario, method: Method) -> bool:
    """One named test is searched like a script, which also finds a failure that shows only now and then."""
    project = scenario.project
    if (
        not project
        or project.command is not None
        or scenario.rule.symptom
        or not isinstance(method, ByVerdict)
    ):
        return False
    return not (len(project.tests) == 1 and "::" in project.tests[0])


def with_only(context: Context, *tests: str) -> Context:
    assert context.scenario.project
    project = replace(context.scenario.project, only=tests)
    return replace(context, scenario=replace(context.scenario, project=project))


@dataclass(frozen=True)
class Focus:
    context: Context
    method: Method
    notes: tuple[str, ...] = ()


def focus_on_one_test(context: Context, method: Method, good: Lock, bad: Lock) -> Focus:
    """Blame and explain follow one failure. Of a suite, they take the error that breaks the most tests."""
    if not goes_by_tests(context.scenario, method):
        return Focus(context, method)
    before, after = (
        suite_run(results[-1]) for results in context.prober.probe(context.scenario, [good, bad])
    )
    broken = []
    for test in sorted(before.results.values(), key=lambda each: (each.seconds > 1, each.id)):
        if test.outcome == "passed" and (failure := after.failure(test.id)):
            broken.append((test.id, failure))
    if before.obstacle or after.obstacle or not broken:
        return Focus(context, method)
    first, *others = by_error(broken)
    alike = f", one of {len(first.tests):,} tests that fail alike" if len(first.tests) > 1 else ""
    notes = [f"This is about {first.tests[0]}{alike}.", *map(_other_error, others[:5])]
    notes += [f"There are {len(others) - 5} more errors: farm bisect lists them."] if len(others) > 5 else []
    narrow = with_only(context, first.tests[0])
    return Focus(narrow, ByVerdict(narrow), tuple(notes))


def _other_error(group: FailingTests) -> str:
    error, flag = group.error.rstrip("."), shlex.join(["--test", group.tests[0]])
    return f"Another error breaks {count(len(group.tests), 'test')}: {error}. To follow it, add {flag}."


def suite_run(result: Result) -> SuiteRun:
    if result.verdict == "error":
        raise could_not_run(result.cell.label, result.judgement.reason)
    return SuiteRun.of(result)


def search_suite(context: Context, axis: Axis, survey: Survey | None) -> Finding:
    scenario, prober, lines = context.scenario, context.prober, axis.lines
    runs: dict[str, list[SuiteRun]] = {}
    for version in lines.versions:
        if known := prober.known(scenario, axis.cell(version), only=()):
            runs[version] = list(map(suite_run, known))
    surveyed = {None: (), "minors": lines.landmarks, "all": lines.releases}[survey]
    landmarks = _first_of_each_minor(lines.landmarks)
    while True:
        table = Table(lines.versions, runs)
        context.control.progress.searching(
            axis.named_lines,
            {each.version: each.verdict for each in conclude(_blank(context, axis), table).points},
        )
        if not (
            wanted := SuitePlanner(
                table, landmarks, surveyed, context.settings.repeat or 1, prober.width
            ).wanted()
        ):
            return _with_ranges(conclude(_blank(context, axis), table), table, context, axis)
        context.control.progress.foresee(axis.phase_of(wanted, runs))
        _run_once_more(wanted, runs, context, axis)


def _blank(context: Context, axis: Axis) -> Finding:
    return axis.empty_finding(context.scenario.name, context.prober.device(context.scenario), "its tests")


def _first_of_each_minor(versions: Sequence[str]) -> set[str]:
    """Every version, on an axis that has no minors."""
    with suppress(InvalidVersion):
        return set({Version(each).release[:2]: each for each in reversed(versions)}.values())
    return set(versions)


def _run_once_more(wanted: Wanted, runs: dict[str, list[SuiteRun]], context: Context, axis: Axis) -> None:
    requests = []
    for version, tests in wanted.items():
        stored = sum(
            run.only is None or (tests is not None and tests <= run.only) for run in runs.get(version, ())
        )
        only = None if tests is None else tuple(sorted(tests))
        requests.append(Request(context.scenario, axis.cell(version), stored + 1, only=only))
    for version, results in zip(wanted, context.prober.probe_all(requests), strict=True):
        known = {run.id for run in runs.setdefault(version, [])}
        runs[version] += [suite_run(result) for result in results if result.run.id not in known]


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
