"""The search along the releases of one dependency.

A release passes if the suite passes with it in any environment. It fails only if it fails in each of these:

- "nearest": the nearest environment that passes, with only this package changed;
- "own day": all the project's dependencies, and the Python, as they were on its release day;
- "passing": the same, but with each other direct dependency at a release that passes;
- "dependents": the nearest one, but with today's releases of the packages that require this one. Only for a
  release that is newer than those which pass;
- "anew": no package is kept, not even those of the tests. All are of today for a newer release, and of its
  release day for an older one.

One of them is enough to guide the search. The others are tried only beside a release that passes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date, timedelta
from functools import partial
from itertools import pairwise
from typing import Literal

from farm.bounds.controls import why_it_proves_nothing
from farm.bounds.declared import DirectDependency
from farm.bounds.trials import Attempt, Standing, Trials
from farm.cache.layers import side_by_side
from farm.catalog.dependency_locks import Mix
from farm.catalog.selectors import today
from farm.model.cell import Lock
from farm.model.errors import Untestable
from farm.model.finding import Finding, Point
from farm.model.versions import version_key
from farm.oracles.failing_tests import error_key
from farm.search.axis import Axis, Survey, first_of_each_minor
from farm.search.evidence import VERDICT_OF, Evidence, Line, Need, State

Way = Literal["nearest", "own day", "passing", "dependents", "anew"]
_LONG = timedelta(days=365)  # between two releases
_STATES: dict[Standing, State] = {
    "pass": "pass",
    "unfinished": "pass",
    "lost": "absent",
    "fail": "fail",
    "skip": "skip",
}
_MOST_SKIPS = 4  # in a row. Older releases are then unlikely to install either, and each may need a build
_FEW_RELEASES, _SPARE_SECONDS = 6, 60
_WORTH_SAVING = 3.0  # seconds of tests. A quicker suite runs whole, since a probe that passes is run twice


class RangeEvidence(Evidence):
    def __init__(
        self, trials: Trials, dependency: DirectDependency, survey: Survey | None, *, is_first: bool
    ) -> None:
        """`is_first`: the other dependencies have not been searched yet."""
        versions = dependency.versions
        axis = Axis.line(dependency.name, trials.base, versions)
        axis = replace(axis, landmarks=tuple(first_of_each_minor(versions)), survey=survey)
        super().__init__(trials.suite.runner, axis, "its tests")
        self._trials, self._suite, self._dependency, self.fewest_runs = trials, trials.suite, dependency, 1
        others = [each for each in trials.dependencies if each is not dependency]
        self._ranges = {each.name: trials.passing_range(each) for each in others if not is_first}
        self._is_first = is_first
        self._first_ways: dict[bool, Way] = {}  # for older releases and for newer ones
        self._settling: set[str] = set()  # the releases that are to get all their environments
        self._steps = dict.fromkeys(versions, 0)
        self._standings = trials.standings(dependency)

    def runs(self, version: str) -> int:
        return self._steps[version]

    def state(self, version: str) -> State | None:
        return _STATES[self._standings[version]] if version in self._standings else None

    def first_needs(self) -> Iterator[Need]:
        """The ends of the declared range, and of all releases."""
        dependency = self._dependency
        ends = [*dependency.allowed[-1:], *dependency.versions[-1:]]
        ends += dependency.allowed[:1] if dependency.has_lower_bound else []
        ends += [version for version, release in dependency.releases.items() if release.has_wheel][:1]
        wanted = [*ends, *self.axis.surveyed]
        yield self._need([each for each in wanted if self._standings.get(each) in (None, "unfinished")])

    def needs(self, line: Line) -> Iterator[Need]:
        wanted = [each for edge in self._edges() for each in self._next_at(*edge)]
        if "lost" in self._standings.values():  # the failure at a declared end then lies at no edge
            ends = (*self._dependency.allowed[:1], *self._dependency.allowed[-1:])
            wanted += [each for end in ends for each in self._to_settle(end)]
        yield self._need(wanted)

    def last_needs(self) -> Iterator[Need]:
        """If only a few releases inside the range have not run, they are not left to inference."""
        passing = [self.axis.place[each] for each in self._standings if self._standings[each] == "pass"]
        inside = self.axis.versions[passing[0] : passing[-1]] if passing and not self._is_first else ()
        unseen = [each for each in inside if self._standings.get(each) in (None, "unfinished")]
        if len(unseen) <= _FEW_RELEASES and len(unseen) * self._suite.seconds <= _SPARE_SECONDS:
            yield self._need(unseen)

    def _need(self, versions: Sequence[str]) -> Need:
        return Need("narrowing", {version: self.runs(version) + 1 for version in versions})

    def _edges(self) -> Iterator[tuple[str, str | None, list[str]]]:
        """A release that passes, the nearest tested one that does not, and those between, nearest first."""
        versions, place = self.axis.versions, self.axis.place
        tested = [each for each, standing in self._standings.items() if standing != "skip"]
        for low, high in pairwise([None, *tested, None]):
            between = list(versions[place[low] + 1 if low else 0 : place[high] if high else None])
            low_passes, high_passes = (each and self.state(each) == "pass" for each in (low, high))
            if low and low_passes and not high_passes:
                yield low, high, between
            elif high and high_passes and not low_passes:
                yield high, low, between[::-1]

    def _next_at(self, inner: str, outer: str | None, between: Sequence[str]) -> list[str]:
        skips = [place for place, each in enumerate(between) if each in self._standings]
        reach = skips[_MOST_SKIPS - 1] if len(skips) >= _MOST_SKIPS else None
        if untested := [each for each in between[:reach] if each not in self._standings]:
            if outer and self._deserves_another_try(outer, inner):
                return [outer]
            return [self._likeliest(sorted(untested, key=self.axis.place.__getitem__))]
        if self._standings[inner] == "unfinished":
            return [inner]
        return self._to_settle(outer) if outer else []

    def _deserves_another_try(self, version: str, passing: str) -> bool:
        """A declared bound usually holds, and a release that is much like it has just passed."""
        is_declared = self._rank(version) < 0 and self._standings[version] == "fail"
        is_alike = version_key(version)[0].major == version_key(passing)[0].major
        return is_declared and is_alike and "nearest" in self._untried_ways(version)

    def _to_settle(self, version: str) -> list[str]:
        self._settling.add(version)
        return [version] if self._is_open(version) else []

    def _likeliest(self, untested: Sequence[str]) -> str:
        """A change most often comes with the declared bound, then with a major release, then with a minor."""
        following = self.axis.versions[self.axis.place[untested[-1]] + 1 :][:1]
        best = min(map(self._rank, untested))
        if following and self._rank(following[0]) < best:
            return untested[-1]
        likely = [each for each in untested if self._rank(each) == best]
        return likely[len(likely) // 2]

    def _rank(self, version: str) -> int:
        """Which of its numbers is the first that differs from the release before."""
        place = self.axis.place[version]
        if self._dependency.has_lower_bound and [version] == self._dependency.allowed[:1]:
            return -1
        own, before = (version_key(self.axis.versions[each])[0] for each in (place, max(place - 1, 0)))
        return 0 if own.major != before.major else 1 + (own.minor == before.minor)

    def _attempts(self, version: str) -> dict[str, Attempt]:
        return self._trials.attempts.get((self.axis.name, version), {})

    def _key(self, way: Way, version: str) -> str:
        """A way is tried again when what it starts from has changed."""
        if way == "nearest":
            return f"{way} {self._nearest_release(version)}"
        return f"{way} {self._ranges}" if way in ("passing", "anew") else way

    def _nearest_release(self, version: str) -> str:
        return self._trials.nearest({self.axis.name: version}).packages.get(self.axis.name, version)

    def _is_older(self, version: str) -> bool:
        return version_key(version) < version_key(self._nearest_release(version))

    def _untried_ways(self, version: str) -> list[Way]:
        """The likeliest to pass comes first. An old release seldom works with much newer packages."""
        near, is_older = self._nearest_release(version), self._is_older(version)
        days = [self._dependency.releases[each].date for each in (version, near) if each in self.axis.place]
        is_far = version_key(version)[0].major != version_key(near)[0].major
        if len(known := [date.fromisoformat(day) for day in days if day]) == 2:
            is_far |= known[1] - known[0] > _LONG
        first = self._first_ways.get(is_older, "own day" if is_older and is_far else "nearest")
        was_tried, is_alone = version in self._standings, len(self._trials.dependencies) == 1
        useful: dict[Way, bool] = {
            "nearest": True,
            "own day": True,
            "passing": bool(self._ranges),
            "dependents": was_tried and not is_older,
            "anew": was_tried and (is_alone or bool(self._ranges)),
        }
        ways = sorted((way for way in useful if useful[way]), key=lambda way: way != first)
        return [way for way in ways if self._key(way, version) not in self._attempts(version)]

    def _is_open(self, version: str) -> bool:
        """Whether a release that does not pass still needs another environment, or a repeat."""
        if self._standings.get(version) not in ("fail", "lost"):
            return False
        failing = self._trials.having("fail", self.axis.name, version)
        is_unconfirmed = not any(lock.digest in self._suite.confirmed for lock in failing)
        return bool(self._untried_ways(version)) or (self._standings[version] == "fail" and is_unconfirmed)

    def gather(self, need: Need) -> None:
        before, trials, name = self._standings, self._trials, self.axis.name
        made = dict(zip(need.runs, side_by_side(self._install, list(need.runs)), strict=True))
        keyed = {v: {self._key(way, v): each for way, each in made[v].items()} for v in made}
        are_older = {version: self._is_older(version) for version in made}
        probes = {version: self._probe_for(version) for version in made}
        locks = {v: [each for each in made[v].values() if isinstance(each, Lock)] for v in made}
        locks |= {v: trials.having("unfinished", name, v) for v in made if before.get(v) == "unfinished"}
        self._suite.run_each([(lock, probes[version]) for version in locks for lock in locks[version]])
        again = [lock for version in locks if version in before for lock in locks[version]]
        self._suite.run([lock for lock in again if self._suite.standing(lock) == "unfinished"])
        for version in made:
            self._steps[version] += 1
            trials.note(locks[version])
            trials.attempts[name, version] = self._attempts(version) | keyed[version]
        standings = trials.standings(self._dependency)
        side_by_side(self._confirm, [v for v in made if v in self._settling and standings[v] == "fail"])
        self._standings = trials.standings(self._dependency)
        for version in made:
            if before.get(version) in ("fail", "lost") and self._standings[version] == "pass":
                for way in (
                    way for way, each in made[version].items() if self._suite.standing(each) == "pass"
                ):
                    self._first_ways[are_older[version]] = way
                self._forget_failures_like(version)
        self._settling = set()

    def _install(self, version: str) -> dict[Way, Attempt]:
        """One environment that can be installed. Beside a release that passes, all the others."""
        standing, ways = self._standings.get(version), self._untried_ways(version)
        if standing == "unfinished":
            return {}
        if standing:
            ways = ways if version in self._settling else ["nearest"]
            return dict(zip(ways, side_by_side(partial(self._installed, version), ways), strict=True))
        made, unlikely = dict[Way, Attempt](), dict[Way, Attempt]()
        for way in ways:
            attempt = self._installed(version, way)
            if isinstance(attempt, Untestable):
                made[way] = attempt
            elif way != "own day" or self._has_declared_others(attempt):
                return made | {way: attempt}
            else:  # another dependency is older than the project allows, so it would probably fail
                unlikely[way] = attempt
        return made | unlikely

    def _has_declared_others(self, lock: Lock) -> bool:
        others = (each for each in self._trials.dependencies if each is not self._dependency)
        return all(each.allows(lock.packages[each.name]) for each in others if each.name in lock.packages)

    def _installed(self, version: str, way: Way) -> Attempt:
        trials, pins = self._trials, {self.axis.name: version}
        near = trials.nearest(pins)
        mix = Mix(trials.requirements(), near, keeps_all=way == "nearest")
        if way == "nearest" and not self._is_older(version):
            floors = trials.requirements(lambda each: f">={near.packages.get(each.name, 0)}")
            if isinstance(risen := trials.install(pins, replace(mix, own=floors, rises=True)), Lock):
                return risen
        if way in ("nearest", "own day"):
            return trials.install(pins, mix)
        limits = trials.requirements(lambda each: self._ranges.get(each.name, ""))
        if way == "dependents":
            kept = trials.without_dependents(near, self.axis.name)
            if kept == near:
                return self._installed(version, "nearest")
            return trials.install(pins, Mix(limits, kept, keeps_all=True), as_of=str(today()))
        if way == "anew" and self._is_older(version):
            # Named like the project's own, each package of the tests is of the first day that had it.
            return trials.install(pins, Mix((*limits, *trials.needs_of_the_tests)))
        if way == "anew":
            return trials.install(pins, Mix(limits), as_of=str(today()))
        own_day = self._attempts(version).get("own day")
        if isinstance(own_day, Lock) and not trials.outside_their_ranges(own_day, self.axis.name):
            return own_day
        return trials.install(pins, replace(mix, own=limits))

    def _probe_for(self, version: str) -> tuple[str, ...] | None:
        """The tests that fail on this release, or else on the failing one that it lies beside."""
        standing = self._standings.get(version)
        failing = version if standing == "fail" else None
        if not standing and self._suite.seconds > _WORTH_SAVING and version not in self.axis.surveyed:
            failing = next((outer for _, outer, between in self._edges() if version in between), None)
        locks = self._trials.having("fail", self.axis.name, failing) if failing else []
        return self._suite.probe_of(self._suite.reading(locks[0])[0]) if locks else None

    def _confirm(self, version: str) -> None:
        trials, suite, name = self._trials, self._suite, self.axis.name
        failing = trials.having("fail", name, version)
        if not failing:  # another search has just found that its failing tests are flaky
            return
        if obstacles := why_it_proves_nothing(trials, self._dependency, version):
            trials.obstacles |= {(name, each): why for each, why in obstacles.items()}
            return
        if not any(lock.digest in suite.confirmed for lock in failing):
            self.runner.progress.foresee("confirming")
            suite.confirm(failing[0], failing)
        suite.run([lock for lock in failing if suite.standing(lock) == "unfinished"])

    def _forget_failures_like(self, version: str) -> None:
        """This release passes after all, so where others have its error, that may not be theirs either."""
        trials, name = self._trials, self.axis.name

        def errors(release: str) -> set[str]:
            locks = trials.having("fail", name, release)
            return {error_key(each) for lock in locks for each in self._suite.reading(lock)[0].values()}

        wrong = errors(version)  # empty if the failure was a flaky test's
        for each in filter(self._is_open, self._standings):
            if errors(each) <= wrong or not wrong:
                del trials.attempts[name, each]
        self._standings = trials.standings(self._dependency)

    def finding(self, lines: Sequence[Line]) -> Finding:
        points = (Point(each, VERDICT_OF[_STATES[standing]]) for each, standing in self._standings.items())
        return replace(self.blank, points=tuple(points))
