"""Finds the loosest limits on today's packages under which the suite does as well as on the good day.

It starts from the fewest packages that must be held at their old versions, and then raises each limit as
far as it goes. So each limit is needed today, whatever broke and was mended in between, and the release
just above it is a culprit. Every environment is one that `pip install` gives.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import TypeVar

from farm.blame.blamer import Blamer
from farm.blame.mixes import Mixer
from farm.execution.environments import Environments
from farm.model.cell import Cell, Lock, differences
from farm.model.errors import Untestable
from farm.model.units import listing
from farm.model.verdict import Likeness
from farm.model.versions import minor_of, version_key
from farm.remedy.ranges import between
from farm.remedy.trials import RemedyTrials
from farm.search.axis import Axis
from farm.search.locate import locate
from farm.search.minimise import Answers, minimise
from farm.search.suites.baseline import Baseline, BaselineJudge, Failures, is_one_error, share_an_error

T = TypeVar("T")
Limits = Mapping[str, str]  # the newest version that is allowed of each package
_ALL_TRIED = 5  # with at most so many minors each is tried, since a break can be mended and come again


class Unconfirmed(Exception):
    """A repeat disagreed with an earlier run. The search starts again with what that has shown."""


@dataclass(frozen=True)
class Step:
    """Two releases of a package, of which the newer one breaks the suite."""

    package: str
    before: str
    after: str | None  # None: the suite needs a package that nothing installs any more
    good: Lock
    bad: Lock
    untested: tuple[str, ...] = ()  # the releases between the two
    broken: Failures = field(default_factory=dict)


@dataclass
class LimitSearch:
    baseline: Baseline
    trials: RemedyTrials  # it installs requirements as of today
    today: Lock
    steps: dict[str, Step] = field(default_factory=dict)  # by package, as far as they are known
    limits: Limits = field(default_factory=dict)
    _passed_on: set[tuple[str, str]] = field(default_factory=set)  # releases that only bring a culprit

    @property
    def _environments(self) -> Environments:
        return self.baseline.runner.environments

    @property
    def lock(self) -> Lock:
        """Today's environment within the limits."""
        return self._install(self.limits)

    @property
    def sure_steps(self) -> list[Step]:
        """For a search that has not ended. A release may fail only beside a package that is held back."""
        return [each for each in self.steps.values() if not self.held_for(each)]

    def held_for(self, step: Step) -> list[str]:
        """The packages that are held back, if the step's errors were seen only beside those."""
        shows_today = share_an_error(step.broken, self.baseline.failures(self.today))
        return [] if shows_today else sorted(_without(self.limits, step.package))

    def run(self) -> None:
        """It finds no limits if the suite fails even with every package at its old version."""
        self.limits = self._fewest(self._old_versions(self.today), {})
        self.limits = {**self.limits, **self._held_back()}
        waiting = list(self.limits)
        while waiting:
            name, earlier = waiting.pop(0), self.lock.digest
            self.limits = self._raised(name)
            has_changed = self.lock.digest != earlier
            stale = (each for each in self.limits if each not in self.steps or (has_changed and each != name))
            waiting += sorted((each for each in stale if each not in waiting), key=name.__eq__)

    def _install(self, limits: Limits, exact: Limits | None = None) -> Lock:
        wanted = (*_requirements(limits), *_requirements(exact or {}, "=="))
        lock = self.trials.installed((*self.trials.held, *wanted))
        if lock is None or any(map(self._is_too_old, lock.packages.items())):
            raise Untestable(f"{' '.join(wanted)} cannot be installed today")
        return lock

    def _is_too_old(self, package: tuple[str, str]) -> bool:
        """To meet a requirement, a resolver may go back to an ancient release that declares no bounds."""
        name, version = package
        ends = [lock.packages.get(name) for lock in (self.baseline.lock, self.today)]
        return all(end and version_key(version) < version_key(end) for end in ends)

    def _like(self, limits: Limits, exact: Limits | None = None) -> Likeness:
        try:
            return self.baseline.like(self._install(limits, exact))
        except Untestable:
            return "skip"

    def _old_versions(self, bad: Lock) -> Limits:
        """A package that can go back alone comes before one that takes others with it."""
        good = self.baseline.lock
        swaps = Mixer(self._environments, good, bad).swaps
        moved = {
            name: old
            for name, (old, new) in swaps.changed.items()
            if old and (not new or version_key(old) < version_key(new))
        }

        def place(name: str) -> tuple[object, ...]:
            return name not in bad.packages, len(swaps.dragged_back([name])), name not in good.requested, name

        return {name: moved[name] for name in sorted(moved, key=place)}

    def _fewest(self, offered: Limits, others: Limits, exact: Limits | None = None) -> Limits:
        """Those of the offered limits that are needed, beside the others, for the suite to pass."""

        def try_all(sets: Sequence[frozenset[str]]) -> Iterable[Likeness]:
            return (self._like({**others, **{name: offered[name] for name in each}}, exact) for each in sets)

        ask = Answers(try_all, "pass", 1)
        needed = minimise(list(offered), ask, frozenset)
        return {name: offered[name] for name in needed} if ask(needed) == "pass" else {}

    def _held_back(self) -> Limits:
        """The packages whose newest releases refuse the limits, with the versions that they get instead.

        They are suspects too: a limit on protobuf may help only because it keeps TensorFlow old.
        """
        swaps = Mixer(self._environments, self.lock, self.today).swaps
        refusing = {name for name, need in swaps.bad.broken_by(swaps.good) if need in self.limits}
        older = _without(_upgraded(self.lock, self.today), *self.limits)
        return {name: version for name, version in older.items() if name in refusing}

    def _raised(self, name: str) -> Limits:
        """The limits with that of one package as high as it can be, or without it."""
        others, known = _without(self.limits, name), self.steps.get(name)
        if self._like(others) == "pass":
            self.steps.pop(name, None)
            return others
        if known and known.after and self._like(others, {name: known.after}) == "fail":
            step = replace(known, good=self.lock, bad=self._install(others, {name: known.after}))
        else:
            step = self._step(name, self.limits[name], others, {})
        step = self._alone(step, others)
        if not self.baseline.confirms(step.good, step.bad):
            raise Unconfirmed
        is_new = (name, step.after) not in self._passed_on
        if step.after and is_new and (behind := self._behind(step, others)):
            limits = {**others, **behind, name: step.after}
            if self._like(limits) == "pass":
                self._passed_on.add((name, step.after))
                self.steps = {each: own for each, own in self.steps.items() if each not in (name, *behind)}
                return limits
        self.steps[name] = replace(step, broken=self.baseline.broken(step.bad))
        if step.after and not self.baseline.counts_other_errors:
            held = f", beside an older {listing(sorted(others), 3)}" if others else ""
            self.baseline.runner.control.say_once(
                f"So far: it fails with {name} {step.after}{held}. farm goes on."
            )
        return {**self.limits, name: step.before}

    def _step(self, name: str, low: str, others: Limits, exact: Limits) -> Step:
        """Searches the last release of each minor, and then the releases of the first minor that fails."""
        good, bad = self._install({**others, name: low}, exact), self._install(others, exact)
        high, python = bad.packages.get(name), str(bad.cell.python)
        if not high or version_key(high) <= version_key(low):
            return Step(name, low, high, good, bad)
        offered = self._environments.catalog.index.releases(name)
        usable = [each.version for each in offered if each.final and python in each.pythons()]
        locks = {low: good, high: bad}

        def install(cell: Cell) -> Lock:
            version = str(cell.on(name))
            return locks.get(version) or self._install(others, {**exact, name: version})

        def narrowed(axis: Axis) -> tuple[str, str]:
            judge = BaselineJudge(self.baseline.runner, self.baseline, install)
            points = locate(replace(axis, landmarks=()), judge).points
            last = max((place for place, each in enumerate(points) if each.verdict == "pass"), default=0)
            failing = (each.version for each in points[last + 1 :] if each.verdict != "skip")
            return points[last].version, next(failing, axis.versions[-1])

        minors = [list(each)[-1] for _, each in groupby(between(low, high, usable), minor_of)]
        minors = [each for each in minors if minor_of(each) != minor_of(high)]
        axis = Axis.line(name, bad.cell, [low, *minors, high])
        before, after = narrowed(replace(axis, survey="all" if len(minors) <= _ALL_TRIED else None))
        patches = between(before, after, usable)
        axis = Axis.line(name, bad.cell, [before, *patches, after])
        before, after = narrowed(replace(axis, reported=next(iter(patches), None)))
        sides = [install(axis.cell(version)) for version in (before, after)]
        return Step(name, before, after, sides[0], sides[1], tuple(between(before, after, usable)))

    def _alone(self, step: Step, others: Limits) -> Step:
        """Without the other upgrades that its release allows, if it still fails. They may add errors."""
        limits = {**others, **_without(_upgraded(step.good, step.bad), step.package)}
        if step.after and limits != others and self._like(limits, {step.package: step.after}) == "fail":
            return replace(step, bad=self._install(limits, {step.package: step.after}))
        return step

    def _behind(self, step: Step, others: Limits) -> Limits:
        """Limits on the real culprits, if the step's release only brings them along."""
        changed = _without(differences(step.good.packages, step.bad.packages), step.package)
        index, exact = self._environments.catalog.index, {step.package: str(step.after)}
        release = index.release(step.package, str(step.after))
        day = (release and release.date) or ""
        # A new dependency may have worked when the release came out, and have broken it later.
        of_that_day = {
            name: earlier[-1]
            for name, (old, new) in changed.items()
            if new and not old
            if (earlier := [r.version for r in index.releases(name) if r.final and (r.date or "") <= day])
            if version_key(earlier[-1]) < version_key(new)
        }
        if of_that_day and self._like({**others, **of_that_day}, exact) == "pass":
            return self._fewest(of_that_day, others, exact)
        if _upgraded(step.good, step.bad).keys() <= {step.package}:
            return {}
        judge = BaselineJudge(self.baseline.runner, self.baseline, self._environments.lock)
        blame = Blamer(judge, narrows=False).between(step.good, step.bad)
        if step.package in blame.at_fault:
            return {}
        return {name: old for name, old in _upgraded(step.good, step.bad).items() if name in blame.at_fault}

    def hidden_by(self, step: Step) -> list[Step]:
        """The breaks of other packages, which the step's limit happens to keep away too."""
        others = _without(self.limits, step.package)
        free = self._install(others)
        held = _without(_upgraded(self.lock, free), *self.limits)
        if not held or self._like({**others, **held}) != "fail":
            return []
        only_the_step = self._install({**others, **held})
        baseline = replace(self.baseline, lock=only_the_step, counts_other_errors=True)
        baseline.focus_on(None)
        if not baseline.broken(free):
            return []
        trials = replace(self.trials, held=(*self.trials.held, *_requirements(others)))
        search = LimitSearch(baseline, trials, free)
        search.run()
        found = []
        for each in search.steps.values():
            errors = set(each.broken.values())
            failures = self.baseline.broken(each.bad).items()
            own = {test: one for test, one in failures if any(is_one_error(one, error) for error in errors)}
            if own and self._is_its_own(replace(each, broken=own), only_the_step):
                found.append(replace(each, broken=own))
        return found

    def _is_its_own(self, step: Step, without_it: Lock) -> bool:
        """A release may only have mended one error, and so have uncovered another package's."""
        if step.broken.keys() - self.baseline.broken(without_it).keys():
            return True
        added = step.bad.packages.keys() - self.lock.packages.keys()
        mix = Mixer(self._environments, self.lock, step.bad).lock(frozenset([step.package, *added]))
        return share_an_error(step.broken, self.baseline.broken(mix))

    def partners(self, step: Step) -> list[Step]:
        """The releases of other packages without which the step's release does no harm."""
        if not step.after or step.package not in self.baseline.lock.packages:
            return []
        others, exact = _without(self.limits, step.package), {step.package: step.after}
        forced = Mixer(self._environments, self.baseline.lock, step.bad).swaps.applying([step.package])
        old = _without(self._old_versions(step.bad), *forced, *others)
        old = {name: version for name, version in old.items() if name in step.bad.packages}
        if not old or self._like({**others, **old}, exact) != "pass":
            return []
        needed = self._fewest(old, others, exact)
        found = [
            self._step(name, needed[name], {**others, **_without(needed, name)}, exact) for name in needed
        ]
        return [each for each in found if self.baseline.confirms(each.good, each.bad)]


def _requirements(versions: Limits, operator: str = "<=") -> list[str]:
    return sorted(f"{name}{operator}{version}" for name, version in versions.items())


def _upgraded(old: Lock, new: Lock) -> Limits:
    """The packages that are newer in the second lock, with their versions in the first."""
    changed = differences(old.packages, new.packages).items()
    return {
        name: one for name, (one, other) in changed if one and other and version_key(one) < version_key(other)
    }


def _without(table: Mapping[str, T], *names: str) -> dict[str, T]:
    return {name: value for name, value in table.items() if name not in names}
