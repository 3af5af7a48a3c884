"""What is known of each test on each version."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import pairwise

from farm.model.project import ANY_CASE, PYTEST_ITSELF, TestResult, with_its_groups
from farm.model.signature import Signature
from farm.model.verdict import Result
from farm.oracles.failing_tests import error_key
from farm.oracles.signatures import signature_of_test


def _function_of(test: str) -> str:
    file, colons, rest = test.partition("::")
    return file + colons + rest.partition("[")[0]


@dataclass(frozen=True)
class SuiteRun:
    id: str
    results: dict[str, TestResult] = field(default_factory=dict)
    failures: dict[str, Signature] = field(default_factory=dict)
    only: frozenset[str] | None = None  # None: it is a run of the whole suite
    obstacle: str | None = None  # why it says nothing about any test

    @classmethod
    def of(cls, result: Result) -> "SuiteRun":
        outcome = result.run.outcome
        failures = {test.id: found for test in outcome.tests if (found := signature_of_test(test, outcome))}
        # That all of a few tests were skipped is an answer. For the whole suite, it is none.
        is_void = (
            outcome.skip
            or outcome.limit
            or (outcome.only is None and not failures and result.verdict != "pass")
        )
        return cls(
            result.run.id,
            {test.id: test for test in outcome.tests},
            failures,
            None if outcome.only is None else frozenset(outcome.only),
            result.judgement.reason if is_void else None,
        )

    def with_one_id_for(self, is_unsteady: Callable[[str], bool]) -> "SuiteRun":
        """The cases of a test whose ids change become one test, which fails if any of them does."""
        results, failures = {}, dict[str, Signature]()
        for test, result in self.results.items():
            name = _function_of(test) + ANY_CASE if is_unsteady(test) else test
            results[name] = replace(result, id=name) if name != test else result
            if test in self.failures:
                failures.setdefault(name, self.failures[test])
        return replace(self, results=results, failures=failures)

    def has(self, test: str) -> bool:
        return self.only is None or any(each in self.only for each in with_its_groups(test))

    def failure(self, test: str) -> Signature | None:
        """Its own, or that of a file that could not be collected. A test that was skipped does not fail."""
        if test in self.results:
            return self.failures.get(test)
        return next((self.failures[each] for each in with_its_groups(test) if each in self.failures), None)


@dataclass(frozen=True)
class Seen:
    """One test on one version. Each item is a run's failure, or None."""

    in_the_suite: list[Signature | None]
    alone: list[Signature | None]  # with only the other tests in question

    @property
    def is_flaky(self) -> bool:
        return any(any(runs) and not all(runs) for runs in (self.in_the_suite, self.alone))

    @property
    def depends_on_others(self) -> bool:
        return bool(self.in_the_suite and self.alone) and bool(self.in_the_suite[0]) != bool(self.alone[0])


@dataclass(frozen=True)
class History:
    test: str
    seconds: float  # its longest run
    seen: dict[str, Seen]  # in the order of the versions

    @cached_property
    def is_flaky(self) -> bool:
        return any(each.is_flaky for each in self.seen.values())

    @cached_property
    def needs_the_suite(self) -> bool:
        """It behaves differently alone, so only runs of the whole suite count."""
        return self.test == PYTEST_ITSELF or any(each.depends_on_others for each in self.seen.values())

    @cached_property
    def runs(self) -> dict[str, list[Signature | None]]:
        counted = {
            version: each.in_the_suite if self.needs_the_suite else [*each.in_the_suite, *each.alone]
            for version, each in self.seen.items()
        }
        return {version: runs for version, runs in counted.items() if runs}

    def failure(self, version: str) -> Signature | None:
        return self.runs[version][0]

    def state(self, version: str) -> str:
        failure = self.failure(version)
        return error_key(failure) if failure else ""

    @property
    def always_fails(self) -> bool:
        return all(map(self.failure, self.runs))

    @cached_property
    def changes(self) -> list[tuple[str, str]]:
        """The tested neighbours of which one fails and the other does not."""
        return [pair for pair in pairwise(self.runs) if len({bool(self.failure(each)) for each in pair}) == 2]


@dataclass(frozen=True)
class Table:
    versions: Sequence[str]
    runs: dict[str, list[SuiteRun]]

    @cached_property
    def obstacles(self) -> dict[str, str]:
        found = ((version, run.obstacle) for version in self.versions for run in self.runs.get(version, ()))
        return {version: obstacle for version, obstacle in found if obstacle}

    @cached_property
    def usable(self) -> list[str]:
        return [version for version in self.versions if version not in self.obstacles]

    def whole_runs(self, version: str) -> list[SuiteRun]:
        return [run for run in self.runs.get(version, ()) if run.only is None]

    @cached_property
    def _usable_runs(self) -> list[tuple[str, SuiteRun]]:
        runs = [(version, run) for version in self.usable for run in self.runs.get(version, ())]
        whole = [(run, set(map(_function_of, run.results))) for _, run in runs if run.only is None]

        @cache
        def is_unsteady(test: str) -> bool:
            function = _function_of(test)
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
        tests = [test for test in self.seconds if not failed.isdisjoint(with_its_groups(test))]
        tests = [test for test in tests if any(run.failure(test) for run in whole)]
        files = sorted(failed - self.seconds.keys())
        opened = {group for test in (*tests, *files) for group in list(with_its_groups(test))[1:]}
        return [self._history(test) for test in (*tests, *(name for name in files if name not in opened))]

    def _history(self, test: str) -> History:
        seen: dict[str, Seen] = {}
        for version, run in self._usable_runs:
            if run.has(test):
                runs = seen.setdefault(version, Seen([], []))
                (runs.in_the_suite if run.only is None else runs.alone).append(run.failure(test))
        return History(test, self.seconds.get(test, 0), seen)

    @cached_property
    def counted(self) -> list[History]:
        """The tests that decide whether the suite passes: neither flaky, nor failing everywhere."""
        return [each for each in self.histories if not each.is_flaky and not each.always_fails]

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
    def passing_stretches(self) -> list[list[str]]:
        if not any(each.outcome == "passed" for _, run in self._usable_runs for each in run.results.values()):
            return []
        stretches: list[list[str]] = [[]]
        for version in self.usable:
            if not self.failing[version]:
                stretches[-1].append(version)
            elif stretches[-1]:
                stretches.append([])
        return list(filter(None, stretches))
