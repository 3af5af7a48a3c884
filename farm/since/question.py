"""It worked on an earlier day, and fails today: the steps from that question to its answer."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from farm.catalog.selectors import today
from farm.execution.runner import Runner
from farm.model.cell import Cell, Lock
from farm.model.errors import Untestable
from farm.model.finding import Blame, Break, Culprit, Remedy, Since
from farm.model.gaps import Gap
from farm.model.units import count, listing
from farm.oracles.failing_tests import by_error
from farm.oracles.lost_tests import LOST_TESTS, gap_of
from farm.remedy.installed_today import installed_today
from farm.remedy.ranges import below, merged
from farm.remedy.trials import RemedyTrials
from farm.search.suites.baseline import RUNS_IF_FLAKY, Baseline, BaselineJudge, is_one_error
from farm.since.breaks import break_of
from farm.since.days import OF_THE_DAY, Day, doubts_about
from farm.since.ends import two_ends
from farm.since.limits import LimitSearch, Step, Unconfirmed

_MOST_STARTS = 8  # each new start has learnt of one more flaky test
_USUAL_RUNS = 20  # for the display of progress


@dataclass
class SinceQuestion:
    """`so_far` has the breaks that are confirmed, also while the search goes on."""

    runner: Runner
    base: Cell  # has what the user has fixed
    days: Sequence[str]  # the newest first
    so_far: Blame | None = None

    def answer(self) -> Blame:
        with self.runner.progress.phase("blame", _USUAL_RUNS):
            blame = self._on(self.base)
            says_what_works = blame.conclusion == "no-difference" or (blame.remedy and blame.remedy.install)
            if says_what_works and not self.base.python:
                return self._also_on_the_usual_python(blame)
            return blame

    def _also_on_the_usual_python(self, blame: Blame) -> Blame:
        """The Python of an early day may be too old for the release that breaks the suite today."""
        environments, python = self.runner.environments, None
        install = blame.remedy.install if blame.remedy else ()
        with suppress(Untestable):
            usual = installed_today(install, self.base, None, environments)
            if usual and usual.cell.python != blame.bad.python:
                baseline = Baseline(self.runner, environments.lock(blame.good))
                python = usual.cell.python if baseline.like(usual) == "fail" else None
        if not python:
            return blame
        if (other := self._on(replace(self.base, python=python))).conclusion == "found":
            return other
        text = (
            f"On Python {python} more tests fail today than on Python {blame.bad.python}"
            f"{', even with the remedy' if install else ''}, and farm found no earlier day on which they pass"
            f" there. To compare the two Pythons, use farm matrix --python {blame.bad.python},{python}."
        )
        return blame.with_gaps([Gap(OF_THE_DAY, text)])

    def _on(self, base: Cell) -> Blame:
        ends = (replace(base, as_of=day) for day in (self.days[0], str(today())))
        blank = Blame(
            self.runner.scenario.name, next(ends), next(ends), "inconclusive", since=Since(self.days[0])
        )
        try:
            day, baseline, now = two_ends(self.runner, base, self.days)
            notes = tuple(filter(None, [day.caveat]))
            blank = replace(blank, good=day.lock.cell, bad=now.cell, since=Since(day.date), notes=notes)
            for _ in range(_MOST_STARTS):
                self.so_far = None
                with suppress(Unconfirmed):
                    return self._compare(blank, day, baseline, now)
        except Untestable as reason:
            return blank.with_gaps([Gap(OF_THE_DAY, f"The two days cannot be compared: {reason}.")])
        text = "The results change from run to run, so no release can be named. Leave out the flaky tests."
        return _with_failures(blank, baseline, now).with_gaps([Gap(LOST_TESTS, text)])

    def _compare(self, blank: Blame, day: Day, baseline: Baseline, now: Lock) -> Blame:
        if baseline.like(now) == "pass":
            return self._no_new_failure(blank, day, baseline, now)
        search = LimitSearch(baseline, _trials(baseline, now), now)
        baseline.focus_on(now)
        try:
            search.run()
        except KeyboardInterrupt:
            known = [break_of([step], baseline, now, is_quick=True) for step in search.sure_steps]
            self.so_far = _with_breaks(blank, known, day.lock, now) if known else None
            raise
        if not search.limits:
            if not baseline.confirms(day.lock, now):
                raise Unconfirmed
            text = "It fails today even with each package at its version of that day, so no release is named."
            return _with_failures(blank, baseline, now).with_gaps([Gap(OF_THE_DAY, text)])
        steps = list(search.steps.values())
        breaks = [break_of([step], baseline, now, search.held_for(step)) for step in steps]
        self.so_far = _with_breaks(blank, breaks, day.lock, now)
        breaks = [
            break_of([step, *search.partners(step)], baseline, now, search.held_for(step)) for step in steps
        ]
        hidden = {each.package: each for step in steps for each in search.hidden_by(step)}
        named = {one.package for each in breaks for one in each.releases}
        steps += [each for name, each in hidden.items() if name not in named]
        breaks += [break_of([each], baseline, now) for each in steps[len(breaks) :]]
        self.so_far = blame = _with_breaks(blank, breaks, day.lock, now)
        baseline.focus_on(None)
        gaps = _lost_tests(baseline, search.lock, f"today's releases with {' '.join(_loosest(steps))}")
        if gaps:  # the remedy must bring those tests back too
            strict = replace(baseline, counts_losses=True)
            search = LimitSearch(strict, search.trials, now)
            search.run()
        remedy = _remedy(search, steps)
        blame = replace(_with_failures(blame, baseline, now), conclusion="found", remedy=remedy)
        return blame.with_gaps([*gaps, *_newly_flaky(baseline, day)])

    def _no_new_failure(self, blank: Blame, day: Day, baseline: Baseline, now: Lock) -> Blame:
        if baseline.failures(day.lock):  # a failure by chance must not hide a break, or be called old
            baseline.run([day.lock, now], 3)
        gaps = [*_newly_flaky(baseline, day), *_lost_tests(baseline, now, "today's releases")]
        if baseline.like(now) != "pass":
            raise Unconfirmed
        then, present = baseline.whole_runs(day.lock)[0], baseline.failures(now)
        changed = [t for t in present if not (old := then.failure(t)) or not is_one_error(old, present[t])]
        if changed:
            text = (
                f"The error of {listing(changed, 1)} has changed since {day.date}. The old error may hide"
                " a break: give --since a day on which it passed."
            )
            gaps.append(Gap(OF_THE_DAY, text))
        if present:
            gaps += doubts_about(day, self.runner.environments)
        blame = replace(_with_failures(blank, baseline, now), conclusion="no-difference", notes=())
        return blame.with_gaps(gaps)


def _trials(baseline: Baseline, now: Lock) -> RemedyTrials:
    def objection(lock: Lock) -> str | None:
        baseline.run([lock])
        if baseline.like(lock) != "pass":
            return "still fails"
        return "leaves out tests" if baseline.lost(lock) else None

    judge = BaselineJudge(baseline.runner, baseline, baseline.runner.environments.lock)
    held = tuple(f"{name}=={version}" for name, version in now.cell.pins)
    return RemedyTrials(judge, baseline.lock, objection, now.cell, held)


def _loosest(steps: Sequence[Step]) -> tuple[str, ...]:
    firsts = ((each, next(iter(each.untested), each.after)) for each in steps)
    return merged(each.package + (below(first, each.before) if first else "") for each, first in firsts)


def _remedy(search: LimitSearch, steps: Sequence[Step]) -> Remedy:
    """The bounds as people write them. If they let in more than was tried, those of the search."""
    exact = merged(f"{name}<={version}" for name, version in search.limits.items())
    return search.trials.loosest("avoid", [_loosest([*search.steps.values(), *steps]), exact])


def _lost_tests(baseline: Baseline, lock: Lock, where: str) -> list[Gap]:
    if baseline.lost(lock):  # a test may be skipped by chance
        baseline.run([lock], 2)
    losses = baseline.lost(lock)
    size = baseline.whole_runs(lock)[0].attendance.size_with(losses)
    return [gap_of(losses, size, where, stop=True)] if losses else []


def _newly_flaky(baseline: Baseline, day: Day) -> Iterator[Gap]:
    """A release can make a test flaky. It is not accused, but neither is all well."""

    def never_failed() -> list[str]:
        runs = baseline.whole_runs(day.lock)
        return [test for test in baseline.flaky if not any(run.failure(test) for run in runs)]

    while never_failed() and (made := len(baseline.whole_runs(day.lock))) < RUNS_IF_FLAKY:
        baseline.run([day.lock], made + 1)
    if tests := never_failed():
        yield Gap(
            LOST_TESTS,
            f"With newer releases {listing(tests, 1)} failed only sometimes, and never in"
            f" {count(RUNS_IF_FLAKY, 'run')} as of {day.date}. To search for the cause, give farm bisect"
            " --test and --package.",
        )


def _with_failures(blame: Blame, baseline: Baseline, now: Lock) -> Blame:
    assert blame.since
    then, present = (tuple(by_error(baseline.failures(lock).items())) for lock in (baseline.lock, now))
    since = replace(
        blame.since, failing_today=present, failing_then=then, flaky=tuple(sorted(baseline.flaky))
    )
    errors = by_error(baseline.broken(now).items()) or present
    return replace(blame, since=since, symptom=errors[0].error if errors else "")


def _with_breaks(blame: Blame, breaks: Sequence[Break], good: Lock, bad: Lock) -> Blame:
    assert blame.since
    breaks = sorted(breaks, key=lambda each: max(one.released or "9999" for one in each.releases))
    culprits = (
        Culprit(
            one.package, good.packages.get(one.package), bad.packages.get(one.package), one.before, one.after
        )
        for each in breaks
        for one in each.releases
    )
    since = replace(blame.since, breaks=tuple(breaks))
    return replace(blame, culprits=tuple(dict.fromkeys(culprits)), together=len(breaks) == 1, since=since)
