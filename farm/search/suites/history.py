"""One test across the versions.

A test that is flaky or that always fails is set apart, but only with the failures that it is known for.
Another failure counts, and so does a flaky failure that comes every time.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, pairwise
from math import comb

from farm.model.project import PYTEST_ITSELF
from farm.model.signature import Signature
from farm.oracles.failing_tests import error_key, fails_alike
from farm.oracles.same_failure import same_but_for_its_message

Runs = list[Signature | None]  # each run's failure, or None
_MOST_RUNS = 40  # of a flaky test on one version
MOST_LUCK = 0.002  # the chance of taking a flaky test's bad luck for a change
LIKELY_LUCK = 0.05  # above this chance, its failures are not bisected, nor counted after the most runs


@dataclass
class TestRuns:
    """One test on one version."""

    in_the_suite: Runs
    alone: Runs  # with only the other tests in question
    has_run: bool = False  # otherwise it was skipped or not collected each time

    @property
    def failures(self) -> list[Signature]:
        return list(filter(None, (*self.in_the_suite, *self.alone)))

    @property
    def flaky_failures(self) -> list[Signature]:
        return [each for runs in (self.in_the_suite, self.alone) for each in _beside_a_pass(runs)]


def _beside_a_pass(runs: Runs) -> list[Signature]:
    return [] if all(runs) else list(filter(None, runs))


def _distinct(failures: Iterable[Signature]) -> list[Signature]:
    return list({(each, each.path): each for each in failures}.values())


@dataclass(frozen=True)
class History:
    test: str
    seconds: float  # its longest run
    seen: dict[str, TestRuns]  # in the order of the versions
    cannot_run_alone: bool = False

    @cached_property
    def _with_random_messages(self) -> list[Signature]:
        """The failures of a statement that gave different messages on one version."""
        found = []
        for seen in self.seen.values():
            pairs = combinations(_distinct(seen.failures), 2)
            found += [a for a, b in pairs if same_but_for_its_message(a, b) and not fails_alike(a, b)][:1]
        return found

    def is_alike(self, one: Signature, other: Signature) -> bool:
        return fails_alike(one, other) or any(
            same_but_for_its_message(each, one) and same_but_for_its_message(each, other)
            for each in self._with_random_messages
        )

    def _is_among(self, failure: Signature, known: list[Signature]) -> bool:
        return any(self.is_alike(failure, each) for each in known)

    @cached_property
    def _flaky_failures(self) -> list[Signature]:
        return _distinct(failure for each in self.seen.values() for failure in each.flaky_failures)

    @property
    def is_flaky(self) -> bool:
        return bool(self._flaky_failures)

    @cached_property
    def differs_alone(self) -> list[str]:
        """The versions on which it gave one result in the suite and another alone."""
        return [version for version, seen in self.seen.items() if self._differs_alone(seen)]

    def _differs_alone(self, seen: TestRuns) -> bool:
        if not (seen.in_the_suite and seen.alone) or seen.flaky_failures:
            return False
        one, other = (list(filter(None, runs)) for runs in (seen.in_the_suite, seen.alone))
        if one and other:
            never_passes = all(all(each.in_the_suite) for each in self.seen.values())
            return never_passes and not any(self._is_among(each, other) for each in one)
        return not all(self._is_among(each, self._flaky_failures) for each in one or other)

    @cached_property
    def needs_the_suite(self) -> bool:
        """Only runs of the whole suite count."""
        return self.cannot_run_alone or self.test == PYTEST_ITSELF or bool(self.differs_alone)

    @cached_property
    def _all_runs(self) -> dict[str, Runs]:
        counted = {
            version: each.in_the_suite if self.needs_the_suite else [*each.in_the_suite, *each.alone]
            for version, each in self.seen.items()
        }
        return {version: runs for version, runs in counted.items() if runs}

    @cached_property
    def usual_failure(self) -> Signature | None:
        """Of a test that passes nowhere: how it fails on the oldest version."""
        if all(all(runs) for version, runs in self._all_runs.items() if self.seen[version].has_run):
            return next(iter(self._all_runs.values()))[0]
        return None

    @cached_property
    def runs(self) -> dict[str, Runs]:
        """With None in place of the usual failure."""
        if not (usual := self.usual_failure):
            return self._all_runs
        return {
            version: [each if each and not self.is_alike(each, usual) else None for each in runs]
            for version, runs in self._all_runs.items()
        }

    @cached_property
    def _chance_failures(self) -> list[Signature]:
        return _distinct(failure for runs in self.runs.values() for failure in _beside_a_pass(runs))

    @property
    def varies(self) -> bool:
        """Whether the runs of one version can disagree."""
        return bool(self._chance_failures)

    @property
    def is_set_apart(self) -> bool:
        return self.is_flaky or bool(self.usual_failure)

    def new_failure(self, version: str) -> Signature | None:
        """One that is not known to come by chance."""
        failures = _distinct(filter(None, self.runs[version]))
        return next((each for each in failures if not self._is_among(each, self._chance_failures)), None)

    def to_compare_with(self, version: str) -> list[str]:
        """The versions that show how often it fails by chance: its neighbours, and where it is flaky."""
        beside = {each for pair in pairwise(self.runs) if version in pair for each in pair}
        return [each for each, runs in self.runs.items() if not all(runs) and (any(runs) or each in beside)]

    def needs_more_runs(self, version: str, least_chance: float) -> bool:
        is_open = self.failure(version) and len(self.runs[version]) < _MOST_RUNS
        return bool(is_open) and self._may_be_luck(version, least_chance)

    def _may_be_luck(self, version: str, least_chance: float) -> bool:
        """Whether it may have failed every time there by chance, by Fisher's exact test."""
        if not self.varies:
            return False
        own = self.runs[version]
        others = [run for each in self.to_compare_with(version) for run in self.runs[each]]
        new = sum(each is not None and not self._is_among(each, self._chance_failures) for each in own)
        failures = sum(map(bool, others))
        to_fail = comb(failures + len(own), len(own)) / comb(len(others) + len(own), len(own))
        to_fail_anew = comb(len(own), new) / comb(len(others) + len(own), new)
        return min(to_fail, to_fail_anew) > least_chance

    @cached_property
    def _failures(self) -> dict[str, Signature]:
        return {
            version: self.new_failure(version) or runs[0]
            for version, runs in self.runs.items()
            if runs[0]
            and all(runs)
            and not (len(runs) >= _MOST_RUNS and self._may_be_luck(version, LIKELY_LUCK))
        }

    def failure(self, version: str) -> Signature | None:
        """The failure that counts there."""
        return self._failures.get(version)

    def state(self, version: str) -> str:
        failure = self.failure(version)
        return error_key(failure) if failure else ""

    @property
    def counts(self) -> bool:
        """Whether it decides if the suite passes."""
        return bool(self._failures)

    @cached_property
    def changes(self) -> list[tuple[str, str]]:
        """The tested neighbours of which one fails and the other does not."""
        return [pair for pair in pairwise(self.runs) if self.differs(*pair)]

    def differs(self, before: str, after: str) -> bool:
        """Of a test that passes nowhere, each new failure is a change."""
        one, other = self.failure(before), self.failure(after)
        if one and other:
            return bool(self.usual_failure) and not self.is_alike(one, other)
        return bool(one or other)
