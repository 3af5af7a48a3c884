"""Chooses the next runs of a suite: the whole of it where it seems to pass, and elsewhere only a few tests.

Tests that fail alike on the same versions form a group. Its quickest test is bisected, and the others
are then run only on both sides of each change.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from farm.model.project import ANY_CASE
from farm.oracles.failing_tests import error_key
from farm.search.suites.history import LIKELY_LUCK, MOST_LUCK, History
from farm.search.suites.table import SuiteTable

TestsToRun = dict[str, frozenset[str] | None]  # one more run on each version, of these tests. None: of all
_RUNS_BESIDE_A_CHANGE = 3  # on each side
_ALONE_AGAIN, _WHOLE_AGAIN = 4, 3  # the runs that tell a flaky test from one that depends on others
_RUNS_TO_SET_APART = 5  # on the oldest version, since a flaky test can seem to fail everywhere
_SPARE_SECONDS = 1.0  # for which a run also takes other groups along, since its start costs far more


@dataclass(frozen=True)
class SuitePlanner:
    table: SuiteTable
    landmarks: Collection[str]  # where changes are likeliest, such as the first release of each minor
    surveyed: Collection[str] = ()  # where the whole suite must run
    repeat: int = 1
    width: int = 2  # how many runs can go at once

    def wanted(self) -> TestsToRun:
        """Empty when the search is over."""
        usable = self.table.usable
        first = [*usable[:1], *usable[-1:], *(each for each in usable if each in self.surveyed)]
        ends = (end for stretch in self.table.passing_stretches for end in (stretch[0], stretch[-1]))
        # Without these, the number of tests that break would leave out those that pass again later.
        failing_sides = (
            v for each in self.table.counted for change in each.changes for v in change if each.failure(v)
        )
        return (
            self._whole(first)
            or self._for_the_groups()
            or self.for_the_losses()
            or self._whole([*ends, *failing_sides])
            or self._inside()
        )

    def for_the_losses(self) -> TestsToRun:
        """The runs that find where tests stop running, or start to."""
        losses = self.table.losses
        sides = [version for each in losses.counted for change in each.changes for version in change]
        return replace(self, table=losses)._for_the_groups() or self._whole(sides)

    def _inside(self) -> TestsToRun:
        """A suite can break for a few minors and then pass again, so a passing range is checked in each."""
        passing = (each for stretch in self.table.passing_stretches for each in stretch)
        unseen = list(self._whole([each for each in passing if each in self.landmarks]))
        spread = (len(unseen) * part // (self.width + 1) for part in range(1, self.width + 1))
        return dict.fromkeys(unseen[place] for place in spread) if unseen else {}

    def _whole(self, versions: Sequence[str]) -> TestsToRun:
        return dict.fromkeys(each for each in versions if len(self.table.whole_runs(each)) < self.repeat)

    def _for_the_groups(self) -> TestsToRun:
        needs: list[tuple[History, str, bool]] = []
        groups = self._groups()
        for leader, *others in groups:
            own = [(leader, *need) for need in self._needs(leader, None)]
            needs += own or [(each, *need) for each in others for need in self._needs(each, leader)]
        whole = {version for _, version, needs_the_suite in needs if needs_the_suite}
        wanted: TestsToRun = {}
        for version in (each for each in self.table.usable if any(need[1] == each for need in needs)):
            tests = {history.test for history, where, _ in needs if where == version}
            only = frozenset(test.removesuffix(ANY_CASE) for test in (*tests, *_along(groups, version)))
            wanted[version] = None if version in whole else only
        return wanted

    def _groups(self) -> list[list[History]]:
        groups: dict[object, list[History]] = {}
        # The test with the most runs stays the leader, although its measured time changes.
        order = {
            each.test: (-sum(map(len, each.runs.values())), round(each.seconds, 1))
            for each in self.table.histories
        }
        for history in sorted(self.table.histories, key=lambda each: order[each.test]):
            states = tuple(history.state(v) for v, seen in history.seen.items() if seen.in_the_suite)
            usual = history.usual_failure and error_key(history.usual_failure)
            key = history.test if history.varies else (states, usual, history.needs_the_suite)
            groups.setdefault(key, []).append(history)
        return list(groups.values())

    def _needs(self, history: History, leader: History | None) -> Iterator[tuple[str, bool]]:
        """Each is a version, and whether the whole suite must run there."""
        if doubts := list(_doubts(history)):
            yield from doubts
            return
        known = {version for change in leader.changes for version in change} if leader else set()
        versions = _to_run_again(history) or list(self._in_the_gaps(history, known))
        if not (leader and versions) and not history.needs_the_suite:
            yield from _to_try_alone(history)
        sides = {version for change in history.changes for version in change}
        if not versions and history.varies:
            versions = [each for side in sides for each in _to_weigh(history, side, MOST_LUCK)]
        elif not versions and not (leader and leader.changes == history.changes):
            versions = [
                each for each in sides if len(history.runs[each]) < max(self.repeat, _RUNS_BESIDE_A_CHANGE)
            ]
        yield from ((version, history.needs_the_suite) for version in versions)

    def _in_the_gaps(self, history: History, known: Collection[str]) -> Iterator[str]:
        """Between two different errors there may be minors that pass, so those gaps are searched too."""
        usable = self.table.usable
        seen_only_at_the_ends = history.usual_failure and len(history.runs) == 2
        for low, high in pairwise(history.runs):
            between = usable[usable.index(low) + 1 : usable.index(high)]
            if (low, high) not in history.changes:
                may_pass = history.state(low) != history.state(high) or seen_only_at_the_ends
                between = [each for each in between if may_pass and each in self.landmarks]
            if between:
                yield from [each for each in between if each in known] or [self._middle(between)]

    def _middle(self, between: Sequence[str]) -> str:
        if landmarks := [each for each in between if each in self.landmarks]:
            return landmarks[len(landmarks) // 2]
        # Only patches remain. A change most often comes with the next minor, which the last patch shows.
        following = self.table.usable[self.table.usable.index(between[-1]) + 1]
        return between[-1] if following in self.landmarks else between[len(between) // 2]


def _doubts(history: History) -> Iterator[tuple[str, bool]]:
    """A test that gave one result in the suite and another alone may only be flaky."""
    for version in history.differs_alone[:1]:
        if len(history.seen[version].alone) < _ALONE_AGAIN:
            yield version, False
        elif len(history.seen[version].in_the_suite) < _WHOLE_AGAIN:
            yield version, True


def _to_try_alone(history: History) -> Iterator[tuple[str, bool]]:
    """Its runs alone count only once it has also failed alone."""
    if not history.is_flaky and not any(any(seen.alone) for seen in history.seen.values()):
        yield [version for version, seen in history.seen.items() if any(seen.in_the_suite)][-1], False


def _to_run_again(history: History) -> list[str]:
    """The versions on which a test that is set apart may only have had bad luck so far."""
    if history.varies:
        failing = (each for each in history.runs if history.failure(each) and not history.new_failure(each))
        return [each for version in failing for each in _to_weigh(history, version, LIKELY_LUCK)]
    oldest, runs = next(iter(history.runs.items()))
    usual = history.usual_failure
    is_quick = usual and usual.kind != "timeout" and "::" in history.test and not history.differs_alone
    return [oldest] if is_quick and len(runs) < _RUNS_TO_SET_APART else []


def _to_weigh(history: History, version: str, least_chance: float) -> Iterator[str]:
    """While its failures there may be luck. A version with passes shows how often it fails by chance."""
    if history.needs_more_runs(version, least_chance):
        yield version
        passing = history.to_compare_with(version)
        if sum(len(history.runs[each]) for each in passing) <= len(history.runs[version]):
            yield min(passing, key=lambda each: len(history.runs[each]))


def _along(groups: Sequence[Sequence[History]], version: str) -> Iterator[str]:
    spare = _SPARE_SECONDS
    for history in (each for group in groups for each in group[:1] if not each.needs_the_suite):
        if len(history.runs.get(version, ())) < _RUNS_BESIDE_A_CHANGE and history.seconds <= spare:
            spare -= history.seconds
            yield history.test
