"""Runs requirements as they would be installed today, and finds the loosest that work."""

import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product

from packaging.requirements import Requirement

from farm.blame.blamer import Blamer
from farm.catalog.selectors import today
from farm.execution.environments import Environments
from farm.model.cell import Cell, Lock
from farm.model.errors import HostError, Untestable
from farm.model.finding import Blame, Culprit, Purpose, Remedy
from farm.model.verdict import Likeness
from farm.remedy.installed_today import installed_today
from farm.remedy.ranges import Requirements, merged, ways_around
from farm.search.axis import first_of_each_minor
from farm.search.judge import Difference, Judge, NoDifference
from farm.search.suites.judge import focus_on_one_test
from farm.search.timings.judge import TimingJudge
from farm.search.timings.rounds import BudgetSpent
from farm.search.verdicts.judge import VerdictJudge
from farm.subjects import subject_named
from farm.subjects.dependencies import ALL_DEPENDENCIES

Objection = Callable[[Lock], str | None]  # why an environment is no remedy, such as "cannot be tested"
_MOST_BLAMES = 4  # one broken dependency can hide the next
_NOT_GOOD = {
    "fail": "still shows the symptom",
    "other": "goes wrong in another way",
    "skip": "cannot be tested",
}


@dataclass
class LikeTheGoodSide:
    """The objection of a search by verdicts, values or timings."""

    judge: Judge
    good: Lock
    bad: Lock

    @cached_property
    def _difference(self) -> Difference | NoDifference:
        return self.judge.compare(self.good, self.bad, any_failure=True)

    def __call__(self, lock: Lock) -> str | None:
        if lock.digest == self.good.digest:
            return None
        if isinstance(self._difference, NoDifference):
            raise Untestable(self._difference.reason)
        return _NOT_GOOD.get(self._difference.surely_like(lock))


def unless_it_passes(like: Callable[[Lock], Likeness]) -> Objection:
    return lambda lock: _NOT_GOOD.get(like(lock))


@dataclass
class RemedyTrials:
    judge: Judge
    good: Lock
    objection: Objection
    base: Cell  # has the Python and the CUDA stack, where they are not left to the release
    held: Requirements = ()  # what the user has fixed, and so belongs to every remedy
    _locks: dict[Requirements, Lock | None] = field(default_factory=dict)
    _objections: dict[str, str | None] = field(default_factory=dict)  # by the digest of a lock

    def loosest(
        self, purpose: Purpose, ranges: Sequence[Requirements], limits: Sequence[Requirements] = ((),)
    ) -> Remedy:
        """Tries each range of the searched package with each limit on the culprits, the loosest first.

        An empty range leaves the package free. If nothing works, blame looks for more that needs a limit.
        """
        blank = Remedy(purpose, str(today()))
        try:
            return self._loosest(blank, ranges, limits)
        except (HostError, Untestable) as error:
            return replace(blank, failure=f"none could be tried today: {error}")
        except BudgetSpent:
            return replace(blank, failure="to try one needs more samples: raise --budget")

    def _loosest(
        self, blank: Remedy, ranges: Sequence[Requirements], limits: Sequence[Requirements]
    ) -> Remedy:
        failure = ""
        for blames_left in reversed(range(_MOST_BLAMES + 1)):
            last: tuple[Requirements, Lock] | None = None
            for limit, install in self._candidates(ranges, limits):
                lock = self.installed(install)
                if not (objection := self._objection_to(lock)):
                    assert lock
                    return self._remedy(blank, install, lock)
                command = shlex.join(["pip", "install", *(install or [self.base.package])])
                failure = failure or f"after `{command}` today, it {objection}"
                last = (limit, lock) if lock else last
            if not last or not blames_left or not (more := self._blame(last[1])):
                break
            limits = [merged(last[0], each) for each in more]
            # Without its lower bound, pip would keep the broken release of a fix.
            # And a limit that only lets the fast release run is by itself no remedy for a slowdown.
            if blank.purpose == "fix" or self._cannot_be_timed(last[1]):
                ranges = list(filter(None, ranges)) or ranges
        return replace(blank, failure=f"{failure}, and no limit on a dependency was found to help")

    def _candidates(
        self, ranges: Sequence[Requirements], limits: Sequence[Requirements]
    ) -> Iterator[tuple[Requirements, Requirements]]:
        for wanted, limit in product(ranges, limits):
            if wanted or limit or len(ranges) == len(limits) == 1:
                yield limit, merged(self.held, wanted, limit)

    def _objection_to(self, lock: Lock | None) -> str | None:
        if lock is None:
            return "cannot be installed"
        if lock.digest not in self._objections:
            self._objections[lock.digest] = self.objection(lock)
        return self._objections[lock.digest]

    def _remedy(self, blank: Remedy, install: Requirements, lock: Lock) -> Remedy:
        named = {Requirement(each).name for each in install}
        others = [(name, version) for name, version in lock.cell.pins if name in named]
        subject = (
            [] if lock.cell.package == ALL_DEPENDENCIES.name else [(lock.cell.package, lock.cell.version)]
        )
        installed = (*subject, *others)
        measured = "" if lock.digest == self.good.digest else self.judge.measured_beside(self.good, lock)
        return replace(
            blank, install=install, python=lock.cell.python, installed=installed, measured=measured
        )

    def _blame(self, broken: Lock) -> list[Requirements]:
        runner = self.judge.runner
        judge = VerdictJudge(runner) if self._cannot_be_timed(broken) else self.judge
        blamer = Blamer(focus_on_one_test(judge, self.good, broken).judge, any_failure=True)
        return limits_from(blamer.between(self.good, broken), runner.environments)

    def _cannot_be_timed(self, lock: Lock) -> bool:
        """Whether the search is by timings, and the script fails in this environment."""
        if not isinstance(self.judge, TimingJudge):
            return False
        [[result, *_]] = self.judge.runner.sample([(lock, 1)])
        return result.verdict != "pass"

    def installed(self, install: Requirements) -> Lock | None:
        """None if these cannot be installed today."""
        if install not in self._locks:
            self._locks[install] = installed_today(
                install, self.base, self.good.cell.python, self.judge.runner.environments
            )
        return self._locks[install]


def limits_from(blame: Blame, environments: Environments) -> list[Requirements]:
    """Ways to keep the culprits' bad versions away, the loosest first. Empty if pip cannot do that."""
    culprits, subject = list(blame.culprits), blame.bad.package
    if any(each.package == subject for each in culprits):  # it brings along those that are tied to it
        culprits = [each for each in culprits if each.package == subject or not each.tied]
    if blame.conclusion != "found" or not all(
        _is_on_the_index(environments, e.package, e.good) for e in culprits
    ):
        return []
    ways = [ways_around(each, _releases(each, blame.bad, environments)) for each in culprits]
    singles = [(way,) for own in ways for way in own] if blame.together else []
    all_at_once = [tuple(own[-1] for own in ways)] if all(ways) else []
    return list(dict.fromkeys([*singles, *all_at_once]))


def _releases(culprit: Culprit, cell: Cell, environments: Environments) -> Sequence[str]:
    """A patch that only carries backports is taken to be like its minor."""
    releases = environments.releases(culprit.package, cell)
    if not subject_named(culprit.package).backports:
        return releases
    return [*first_of_each_minor(releases), *filter(None, [culprit.after])]


def _is_on_the_index(environments: Environments, package: str, version: str | None) -> bool:
    """Python, a nightly, a wheel of the user's own and a second copy of a CUDA library are not."""
    if package == "python" or " " in package or not version:
        return False
    release = environments.catalog.index.release(package, version)
    return bool(release and release.final)
