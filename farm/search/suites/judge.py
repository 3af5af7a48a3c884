"""The judges that tell environments apart by the tests of a project."""

import shlex
from dataclasses import dataclass, replace

from farm.execution.runner import Runner
from farm.model.cell import Lock
from farm.model.finding import FailingTests, Finding
from farm.model.gaps import Gap
from farm.model.project import ANY_CASE
from farm.model.units import count
from farm.model.verdict import Likeness, Result
from farm.oracles.failing_tests import by_error
from farm.oracles.judgement import judgement_of
from farm.search.axis import Axis
from farm.search.evidence import Evidence
from farm.search.judge import Difference, Judge, NoDifference
from farm.search.locate import locate, search
from farm.search.suites.evidence import SuiteEvidence, compare_suites
from farm.search.suites.finding import gaps_of, transitions_of, with_losses
from farm.search.suites.table import SuiteTable
from farm.search.verdicts.judge import VerdictJudge


def goes_by_tests(judge: Judge) -> bool:
    """One named test is searched like a script, which also finds a failure that shows only now and then."""
    project, rule = judge.runner.scenario.project, judge.runner.scenario.rule
    if not isinstance(judge, VerdictJudge) or not project or project.command is not None or rule.symptom:
        return False
    return not (len(project.tests) == 1 and "::" in project.tests[0])


def with_only(runner: Runner, *tests: str) -> Runner:
    assert runner.scenario.project
    project = replace(runner.scenario.project, only=tuple(each.removesuffix(ANY_CASE) for each in tests))
    return runner.of(replace(runner.scenario, project=project))


def why_suite_fails(runner: Runner, good: Lock, other: Lock) -> str | None:
    """None if `other` runs every test that `good` runs, and has no failure but those that are set apart."""
    table = compare_suites(runner, good, other)
    last = table.versions[-1]
    if table.obstacles:
        return f"cannot be tested: {table.obstacles.get(last) or table.obstacles[table.versions[0]]}"
    for history in table.failing[last]:
        if history.changes and (failure := history.failure(last)):
            return f"fails {history.test}: {failure.text}"
    lost = table.losses.failing[last]
    return f"does not run {lost[0].test}" if lost else None


class OneResultJudge(VerdictJudge):
    """For a project whose run has one result: a command, one test, a named symptom, or any on commits."""

    def complete(self, finding: Finding, axis: Axis) -> Finding:
        """A version on which tests stop running is no pass, so those versions are searched for too."""
        runner, scenario = self.runner, self.runner.scenario
        known = {}
        for point in finding.points:
            runs, cell = filter(None, map(runner.store.run, point.runs)), axis.cell(point.version)
            known[point.version] = [
                Result(scenario.name, cell, r, judgement_of(r, scenario.rule)) for r in runs
            ]
        evidence = SuiteEvidence(runner, axis, known, only_losses=True)
        executed = runner.ledger.executed
        if not finding.commits:
            search(evidence)
        if runner.ledger.executed > executed:  # the first search must take the new runs into account
            finding = locate(axis, self)
        return with_losses(finding, evidence.table)


class SuiteJudge(Judge):
    """It follows each test by itself, and sets apart those that are flaky or that fail everywhere."""

    def evidence(self, axis: Axis) -> Evidence:
        known = {version: self.runner.known(axis.target(version), only=()) for version in axis.versions}
        return SuiteEvidence(self.runner, axis, known)

    def compare(self, good: Lock, bad: Lock, *, any_failure: bool = False) -> Difference | NoDifference:
        """For one test that is flaky, or fails anyway, in the good environment."""
        table = compare_suites(self.runner, good, bad)
        last = table.versions[-1]
        history = next((each for each in table.failing.get(last, ()) if each.changes), None)
        if not history or not (symptom := history.failure(last)):
            return NoDifference("the test does not show its new failure when it runs alone")

        def like(lock: Lock) -> Likeness:
            mixed = compare_suites(self.runner, good, lock)
            name = mixed.versions[-1]
            if mixed.obstacles or mixed.losses.failing[name]:
                return "skip"
            failures = list(filter(None, (each.failure(name) for each in mixed.counted)))
            if not failures:
                return "pass"
            return "fail" if any(history.is_alike(each, symptom) for each in failures) else "other"

        return Difference(symptom.text, like, like, cured="no longer has the new failure")


def judge_for_test(runner: Runner, test: str, *, is_set_apart: bool) -> Judge:
    narrow = with_only(runner, test)
    return SuiteJudge(narrow) if is_set_apart else VerdictJudge(narrow)


@dataclass(frozen=True)
class Focus:
    judge: Judge
    notes: tuple[str, ...] = ()
    gaps: tuple[Gap, ...] = ()


def focus_on_one_test(judge: Judge, good: Lock, bad: Lock) -> Focus:
    """Blame and explain follow one failure. Of a suite, they take the error that breaks the most tests."""
    runner = judge.runner
    if not runner.scenario.project or not isinstance(judge, VerdictJudge):
        return Focus(judge)
    if not goes_by_tests(judge):
        return Focus(judge, gaps=gaps_of(compare_suites(runner, good, bad, only_losses=True)))
    table = compare_suites(runner, good, bad)
    if not (errors := _new_errors(table)):
        return Focus(judge, gaps=gaps_of(table))
    first, *others = errors
    test = min(first.tests, key=lambda each: (table.seconds.get(each, 0) > 1, each))
    alike = f", one of {len(first.tests):,} tests that fail alike" if len(first.tests) > 1 else ""
    notes = [f"This is about {test}{alike}.", *map(_other_error, others[:5])]
    if len(others) > 5:
        notes.append(f"There are {len(others) - 5} more errors: farm bisect lists them.")
    narrow = judge_for_test(runner, test, is_set_apart=first.is_set_apart)
    return Focus(narrow, tuple(notes), gaps_of(table))


def _new_errors(table: SuiteTable) -> list[FailingTests]:
    """If there is no other, that of a test which is flaky only in the second environment."""
    if table.obstacles:
        return []
    if steps := [step for step in transitions_of(table) if step.change == "introduced"]:
        return list(steps[0].reasons)
    good, bad = table.versions
    flaky = (each for each in table.histories if each.seen[good].has_run and not each.seen[good].failures)
    return by_error((each.test, each.seen[bad].failures[0]) for each in flaky if each.seen[bad].failures)


def _other_error(group: FailingTests) -> str:
    error, flag = group.error.rstrip("."), shlex.join(["--test", group.tests[0]])
    return f"Another error breaks {count(len(group.tests), 'test')}: {error}. To follow it, add {flag}."
