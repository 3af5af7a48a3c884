"""The steps of `farm bounds`: find a passing environment, search each dependency, and verify the ends."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextvars import copy_context
from functools import partial
from typing import Literal, TypeVar

from farm.bounds.declared import DirectDependency, direct_dependencies
from farm.bounds.evidence import RangeEvidence
from farm.bounds.ranges import RangeReader, as_declared
from farm.bounds.start import choose_start, find_start, passing_elsewhere
from farm.bounds.together import try_together
from farm.bounds.trials import SuiteReadings, Trials
from farm.execution.runner import Runner
from farm.model.bounds import Bounds, Together
from farm.model.cell import Cell, Lock
from farm.model.gaps import Gap, distinct
from farm.model.project import EVERY_TEST
from farm.model.units import count, listing
from farm.oracles.lost_tests import LOST_TESTS, Loss
from farm.search.axis import Survey
from farm.search.locate import search

T = TypeVar("T")
_ENDS: tuple[Literal["lowest", "highest"], ...] = ("lowest", "highest")
# For the display of progress:
_RUNS_FOR_EACH_HALVING, _FURTHER_RUNS = 3, 4


class BoundsQuestion:
    def __init__(self, runner: Runner, base: Cell, survey: Survey | None) -> None:
        self._runner, self._survey = runner, survey
        suite = SuiteReadings(runner, Lock(base, ()))
        self._trials = Trials(suite, base, direct_dependencies(runner.environments))
        self._has_started = False
        self._searching: dict[str, Trials] = {}

    def answer(self) -> Bounds:
        halvings = sum(len(each.versions).bit_length() for each in self._trials.dependencies)
        with self._runner.progress.phase("searching", _FURTHER_RUNS + _RUNS_FOR_EACH_HALVING * halvings):
            return self._answer()

    def _answer(self) -> Bounds:
        trials = self._trials
        if obstacle := find_start(trials):
            tried = count(len(trials.locks), "environment")
            what = (
                f"The suite passes in none of the {tried} that farm tried" if trials.locks else "Nothing ran"
            )
            gap = Gap("baseline", f"{what}, so no range can be found: {obstacle.rstrip('.')}.")
            return self._bounds([gap], has_ranges=False)
        self._has_started = True
        self._search_each(is_first=True)
        # What one search finds can help another: a release of it that passes, or a test that can run or pass.
        known = None
        while known != (known := (len(trials.locks), trials.suite.lock)):
            choose_start(trials)
            self._search_each(is_first=False)
        ends = self._side_by_side([partial(self._try_together, end) for end in _ENDS])
        told: set[tuple[Loss, ...]] = set()
        gaps = [gap for each in trials.dependencies for gap in RangeReader(trials, each).gaps(told)]
        gaps += [*(gap for _, found in ends for gap in found), *self._gaps_of_the_baseline()]
        return self._bounds(gaps, together=[each for each, _ in ends if each.versions])

    def so_far(self, interrupted: Gap) -> Bounds:
        for name, own in self._searching.items():
            self._trials.take_from(own, name)
        return self._bounds([interrupted], has_ranges=self._has_started, is_complete=False)

    def _search_each(self, *, is_first: bool) -> None:
        def search_one(dependency: DirectDependency) -> None:
            own = self._searching[dependency.name]
            search(RangeEvidence(own, dependency, self._survey, is_first=is_first))

        searched = self._trials.searched
        self._searching = {each.name: self._trials.copy() for each in searched}
        self._side_by_side([partial(search_one, each) for each in searched])
        for name, own in self._searching.items():
            self._trials.take_from(own, name)
        self._searching = {}

    def _try_together(self, end: Literal["lowest", "highest"]) -> tuple[Together, list[Gap]]:
        self._runner.progress.foresee("confirming")
        return try_together(self._trials.copy(), end)

    def _side_by_side(self, jobs: Sequence[Callable[[], T]]) -> list[T]:
        """After a failure or Ctrl-C it does not wait, since closing the runner stops the other jobs."""
        threads = ThreadPoolExecutor(self._runner.width + 1, "bounds")
        try:
            futures = [threads.submit(copy_context().run, job) for job in jobs]  # they count as one
            for future in wait(futures, return_when=FIRST_EXCEPTION).done:
                future.result()
            return [future.result() for future in futures]
        finally:
            threads.shutdown(wait=False, cancel_futures=True)

    def _bounds(
        self,
        gaps: Sequence[Gap],
        *,
        together: Sequence[Together] = (),
        has_ranges: bool = True,
        is_complete: bool = True,
    ) -> Bounds:
        trials, runner = self._trials, self._runner
        bounds = tuple(
            RangeReader(trials, each).bound(is_complete=is_complete) if has_ranges else as_declared(each)
            for each in trials.dependencies
        )
        verified = bool(together) and all(each.passes for each in together)
        return Bounds(
            runner.scenario.name,
            bounds,
            tuple(together),
            verified and not passing_elsewhere(trials.suite),
            runner.ledger.executed,
            (*(self._notes() if has_ranges else ()), *runner.notes_on_hosts()),
            distinct(gaps, runner.gaps),
        )

    def _gaps_of_the_baseline(self) -> Iterator[Gap]:
        suite = self._trials.suite
        failures, results = suite.failures(suite.lock), suite.runs_of(suite.lock)[0].results
        if tests := passing_elsewhere(suite):
            text = f"farm found no environment in which all tests pass, so it left out {listing(tests, 3)}."
            yield Gap(LOST_TESTS, text)
        if files := [test for test in failures if test in results and results[test].is_group]:
            why = failures[files[0]].text.rstrip(".")
            yield Gap(LOST_TESTS, f"The tests of {listing(files, 3)} ran in no environment: {why}.")
        elif len(failures) > suite.size / 2:
            yield Gap(LOST_TESTS, "Most tests fail in every environment, so the ranges rest on few tests.")
        if EVERY_TEST in suite.flaky:
            yield Gap(
                LOST_TESTS, "The whole suite fails now and then, which may hide a release that breaks it."
            )

    def _notes(self) -> Iterator[str]:
        suite = self._trials.suite
        elsewhere = passing_elsewhere(suite)
        if always := {
            test: each for test, each in suite.failures(suite.lock).items() if test not in elsewhere
        }:
            error = next(iter(always.values())).text.rstrip(".")
            some = listing(list(always), 2)
            yield f"Tests that fail in every environment were left out: {some} ({error})."
        if suite.flaky:
            yield f"Tests that fail only now and then were left out: {listing(sorted(suite.flaky), 2)}."
