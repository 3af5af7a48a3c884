"""What is known of each test on each version."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import pairwise

from farm.model.project import ANY_CASE, PYTEST_ITSELF, Project, TestResult, with_its_groups
from farm.model.signature import Signature
from farm.model.verdict import Result
from farm.oracles.lost_tests import Attendance, Loss, function_of, is_void, left_out_tests, without_repeats
from farm.oracles.signatures import signature_of_test
from farm.search.suites.history import History, TestRuns

_NOT_RUN = Signature("skip", "did not run")


@dataclass(frozen=True)
class SuiteRun:
    id: str
    attendance: Attendance = field(default_factory=lambda: Attendance({}))
    failures: dict[str, Signature] = field(default_factory=dict)
    only: frozenset[str] | None = None  # None: it is a run of the whole suite
    obstacle: str | None = None  # why it says nothing about any test
    left_out: str | None = None  # why pytest ran none of the tests, or not all of them
    not_imported: tuple[str, ...] = ()  # among the project's own dependencies

    @classmethod
    def of(cls, result: Result, project: Project) -> "SuiteRun":
        """If the project is narrowed to a few tests, those are the whole suite."""
        outcome, reason = result.run.outcome, result.judgement.reason
        failures = {test.id: found for test in outcome.tests if (found := signature_of_test(test, outcome))}
        only = None if outcome.only is None or project.only else frozenset(outcome.only)
        left_out = left_out_tests(outcome)
        attendance = Attendance.of(outcome, project)
        is_unexplained = not (failures or left_out or only or attendance.may_have_stopped) and bool(
            result.judgement.failures
        )
        return cls(
            result.run.id,
            attendance,
            failures,
            only,
            reason if is_unexplained or is_void(result) else None,
            reason if left_out and only is None else None,
            outcome.not_imported,
        )

    @property
    def results(self) -> dict[str, TestResult]:
        return self.attendance.results

    def with_one_id_for(self, is_unsteady: Callable[[str], bool]) -> "SuiteRun":
        """The cases of a test whose ids change become one test, which fails if any of them does."""
        if not any(map(is_unsteady, self.results)):
            return self
        results, failures = dict[str, TestResult](), dict[str, Signature]()
        for test, result in self.results.items():
            name = function_of(test) + ANY_CASE if is_unsteady(test) else test
            if name not in results or result.outcome != "skipped":
                results[name] = replace(result, id=name) if name != test else result
            if test in self.failures:
                failures.setdefault(name, self.failures[test])
        return replace(self, attendance=Attendance(results), failures=failures)

    def has(self, test: str) -> bool:
        return self.only is None or any(each in self.only for each in with_its_groups(test))

    def failure(self, test: str) -> Signature | None:
        """Its own, or that of a file that could not be collected. A test that was skipped does not fail."""
        if test in self.results:
            return self.failures.get(test)
        return next((self.failures[each] for each in with_its_groups(test) if each in self.failures), None)


@dataclass(frozen=True)
class SuiteTable:
    versions: Sequence[str]
    runs: dict[str, list[SuiteRun]]
    is_whole_only: bool = False  # a few of its tests cannot be run alone

    @cached_property
    def obstacles(self) -> dict[str, str]:
        """A run that left out tests is an answer only beside one that did not."""
        runs = [(version, run) for version in self.versions for run in self.runs.get(version, ())]
        is_known = any(run.only is None and not (run.obstacle or run.left_out) for _, run in runs)
        found = (
            (version, run.obstacle if is_known else run.obstacle or run.left_out) for version, run in runs
        )
        return {version: obstacle for version, obstacle in found if obstacle}

    @cached_property
    def usable(self) -> list[str]:
        return [version for version in self.versions if version not in self.obstacles]

    def whole_runs(self, version: str) -> list[SuiteRun]:
        return [run for run in self.runs.get(version, ()) if run.only is None]

    @cached_property
    def lost(self) -> dict[str, dict[str, Loss]]:
        """By run and test: what it did not run, although the whole suite ran it on some version."""
        whole = without_repeats(run.attendance for each in self.usable for run in self.whole_runs(each))
        return {
            run.id: {loss.test: loss for loss in run.attendance.losses(whole, run.only)}
            for version in self.usable
            for run in self.runs.get(version, ())
        }

    @cached_property
    def losses(self) -> "SuiteTable":
        return _Losses(self.versions, self.runs, self.is_whole_only, of=self)

    @cached_property
    def _usable_runs(self) -> list[tuple[str, SuiteRun]]:
        runs = [(version, run) for version in self.usable for run in self.runs.get(version, ())]
        whole = [(run, set(map(function_of, run.results))) for _, run in runs if run.only is None]

        @cache
        def is_unsteady(test: str) -> bool:
            function = function_of(test)
            return function != test and any(function in has and test not in run.results for run, has in whole)

        return [(version, run.with_one_id_for(is_unsteady)) for version, run in runs]

    @cached_property
    def seconds(self) -> dict[str, float]:
        """Of every test that any version has."""
        found: dict[str, float] = {}
        for result in (each for _, run in self._usable_runs for each in run.results.values()):
            if not result.is_group:
                found[result.id] = max(found.get(result.id, 0), result.seconds)
        return found

    @cached_property
    def histories(self) -> list[History]:
        """Of each test that has failed in the suite. A file that fails is replaced by its known tests."""
        whole = [run for _, run in self._usable_runs if run.only is None]
        failed = {name for run in whole for name in run.failures}
        ran = {name for run in whole for name, result in run.results.items() if result.outcome != "skipped"}
        tests = [
            test for test in self.seconds if test in ran and not failed.isdisjoint(with_its_groups(test))
        ]
        tests = [test for test in tests if any(run.failure(test) for run in whole)]
        files = sorted(failed - self.seconds.keys())
        opened = {group for test in (*tests, *files) for group in list(with_its_groups(test))[1:]}
        return [self._history(test) for test in (*tests, *(name for name in files if name not in opened))]

    def _history(self, test: str) -> History:
        seen: dict[str, TestRuns] = {}
        for version, run in self._usable_runs:
            if run.has(test):
                runs = seen.setdefault(version, TestRuns([], []))
                (runs.in_the_suite if run.only is None else runs.alone).append(run.failure(test))
                runs.has_run |= self._has_run(run, test)
        return History(test, self.seconds.get(test, 0), seen, self.is_whole_only)

    @cached_property
    def _attendances(self) -> dict[str, Attendance]:
        """By run, with the ids as pytest gave them."""
        return {run.id: run.attendance for runs in self.runs.values() for run in runs}

    def _has_run(self, run: SuiteRun, test: str) -> bool:
        if run.failure(test) or test == PYTEST_ITSELF:
            return True
        return test not in self.lost[run.id] and self._attendances[run.id].has_run(
            test.removesuffix(ANY_CASE)
        )

    @cached_property
    def counted(self) -> list[History]:
        """The tests that decide whether the suite passes."""
        return [each for each in self.histories if each.counts]

    @cached_property
    def failing(self) -> dict[str, list[History]]:
        """By version. Between two tested versions, a test counts as failing if it fails on either."""
        found: dict[str, list[History]] = {version: [] for version in self.usable}
        place = {version: number for number, version in enumerate(self.usable)}
        for history in self.counted:
            versions = {version for version in history.runs if history.failure(version)}
            for low, high in pairwise(history.runs):
                if low in versions or high in versions:
                    versions.update(self.usable[place[low] + 1 : place[high]])
            for version in versions:
                found[version].append(history)
        return found

    @property
    def passing(self) -> list[str]:
        """The versions on which every test runs, and none fails in a way that counts.

        If some tests are only for old versions and others only for new ones, no version runs them all.
        A version may then leave out up to twice as many tests as the one that leaves out the fewest.
        """
        most = 2 * self.fewest_lost
        return [
            each for stretch in self.passing_stretches for each in stretch if self.number_lost[each] <= most
        ]

    @property
    def fewest_lost(self) -> int:
        """A version that breaks the import of a file does not show which of its tests it would leave out."""

        def shows_it(version: str) -> bool:
            results = [each for run in self.whole_runs(version) for each in run.results.values()]
            is_broken = self.failing[version] and any(each.is_group and each.failed for each in results)
            return bool(results) and not is_broken

        return min((self.number_lost[each] for each in self.usable if shows_it(each)), default=0)

    @cached_property
    def number_lost(self) -> dict[str, int]:
        """By version: how many tests do not run there."""
        cases = {test: loss.number for losses in self.lost.values() for test, loss in losses.items()}
        return {
            version: sum(cases[each.test] for each in lost) for version, lost in self.losses.failing.items()
        }

    @property
    def passing_stretches(self) -> list[list[str]]:
        """Of the tests that run."""
        if not any(each.outcome == "passed" for _, run in self._usable_runs for each in run.results.values()):
            return []
        stretches: list[list[str]] = [[]]
        for version in self.usable:
            if not self.failing[version]:
                stretches[-1].append(version)
            elif stretches[-1]:
                stretches.append([])
        return list(filter(None, stretches))


@dataclass(frozen=True)
class _Losses(SuiteTable):
    """The same runs, with "did not run" in place of "failed". So one search finds both kinds of change."""

    of: SuiteTable = field(kw_only=True)

    @cached_property
    def histories(self) -> list[History]:
        whole = (run for version in self.usable for run in self.whole_runs(version))
        return [
            self._history(test) for test in sorted({test for run in whole for test in self.of.lost[run.id]})
        ]

    def _history(self, test: str) -> History:
        seen: dict[str, TestRuns] = {}
        for version in self.usable:
            for run in (run for run in self.runs.get(version, ()) if run.has(test)):
                runs = seen.setdefault(version, TestRuns([], [], has_run=True))
                loss = _NOT_RUN if test in self.of.lost[run.id] else None
                (runs.in_the_suite if run.only is None else runs.alone).append(loss)
        return History(test, self.of.seconds.get(test, 0), seen, self.is_whole_only)
