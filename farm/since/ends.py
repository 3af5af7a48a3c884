"""Chooses the earlier day that today is compared with, by running the suite on each of the days to try."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from itertools import pairwise
from typing import NamedTuple

from farm.catalog.selectors import today
from farm.execution.runner import Runner
from farm.model.cell import Cell, Lock
from farm.model.errors import SetupError, Untestable
from farm.search.suites.baseline import Baseline, share_an_error
from farm.search.verdicts.states import unmet_need
from farm.since.days import Day, environment_of

_MOST_HALVINGS = 8


class Ends(NamedTuple):
    day: Day
    baseline: Baseline  # of that day
    now: Lock  # today, on that day's Python

    @property
    def failing(self) -> int:
        return len(self.baseline.failures(self.day.lock))

    @property
    def fails_as_today(self) -> bool:
        return share_an_error(self.baseline.failures(self.day.lock), self.baseline.failures(self.now))

    @property
    def rank(self) -> tuple[bool, bool, int]:
        """One error at the start can hide all tests, so the number of those that pass decides."""
        results = self.baseline.whole_runs(self.day.lock)[0].results.values()
        passing = sum(each.outcome == "passed" for each in results)
        return bool(self.failing), self.day.lock.digest == self.now.digest, -passing


def two_ends(runner: Runner, base: Cell, days: Sequence[str]) -> Ends:
    """With the newest of the days on which the suite does best. Raises Untestable if none can be tested."""
    tried: list[Ends] = []
    obstacles = []
    for day in days:
        try:
            ends = _ends_on(day, runner, base)
        except Untestable as reason:
            obstacles.append(reason)
            continue
        if tried and ends.day.lock.digest == tried[-1].day.lock.digest:
            continue
        tried.append(ends)
        if ends.day.lock.digest != ends.now.digest and not (
            ends.failing and ends.baseline.failures(ends.now)
        ):
            break
        # What an earlier day does not mend either has probably nothing to do with the releases.
        if len(tried) > 1 and tried[-2].failing == ends.failing and ends.baseline.broken(ends.now):
            break
    if not tried:
        raise obstacles[0]
    if all(each.failing and not each.baseline.broken(each.now) for each in tried):
        tried += _before_the_error(tried, runner, base)
    return min(tried, key=lambda each: each.rank)


def _before_the_error(tried: Sequence[Ends], runner: Runner, base: Cell) -> list[Ends]:
    """It may have passed between a day with today's error and an earlier day with another."""
    pairs = (pair for pair in pairwise(tried) if pair[0].fails_as_today and not pair[1].fails_as_today)
    late, early = (date.fromisoformat(each.day.date) for each in next(pairs, (tried[0], tried[0])))
    with suppress(Untestable):
        for _ in range(min(_MOST_HALVINGS, (late - early).days.bit_length())):
            middle = early + (late - early) // 2
            ends = _ends_on(str(middle), runner, base)
            if ends.baseline.broken(ends.now):
                return [ends]
            late, early = (middle, early) if ends.fails_as_today else (late, middle)
    return []


def _ends_on(when: str, runner: Runner, base: Cell) -> Ends:
    day = environment_of(when, base, runner.environments)
    now = runner.environments.lock(replace(base, as_of=str(today()), python=day.lock.cell.python))
    needs = [unmet_need(results[0], runner.scenario) for results in runner.sample([(day.lock, 1), (now, 1)])]
    if all(needs) and not runner.scenario.project:
        raise SetupError(needs[0])
    baseline = Baseline(runner, day.lock)
    then, present = (baseline.whole_runs(lock)[0] for lock in (day.lock, now))
    if obstacle := present.obstacle:
        raise Untestable(f"today, {obstacle}")
    if obstacle := then.obstacle or (then.left_out if present.left_out or not then.failures else None):
        raise Untestable(f"as of {when}, {obstacle}")
    return Ends(day, baseline, now)
