"""Whether an environment shows a known symptom, with as many runs as its failure rate needs."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from farm.execution.plans import Request
from farm.execution.runner import Runner
from farm.model.cell import Lock
from farm.model.signature import Signature
from farm.model.verdict import Likeness, Result
from farm.oracles.same_failure import shows
from farm.search.verdicts.forks import Fork, Forks, Order, Tally
from farm.search.verdicts.odds import DOUBT, FAILURES_TO_RATE, FAILURES_TO_TRUST, MOST_RUNS, NO_FORKS, Odds


@dataclass
class SymptomJudge:
    runner: Runner
    signature: Signature
    named: bool  # the scenario's rule says what the symptom is
    bad: Lock
    _tally: Tally = field(default_factory=Tally)  # of `bad`

    def __post_init__(self) -> None:
        """Learn how often the bad lock shows the symptom, to know how many passes rule it out."""
        # For a crash or a hang the odds are fixed anyway, and each run of a hang takes long.
        runs = 2 if self._odds.highest_rate < 1 else FAILURES_TO_TRUST
        results = self.runner.until(self.bad, runs, self._shows, runs)
        self._count(results)
        if all(map(self._shows, results)):
            return
        if self._odds.flaky and self._tally.failures < FAILURES_TO_RATE and self._calibrate():
            return  # forked runs have shown the rate
        self._count(self.runner.until(self.bad, MOST_RUNS // 2, self._shows, FAILURES_TO_RATE))

    def _count(self, fresh: Sequence[Result]) -> None:
        failures, passes = sum(map(self._shows, fresh)), sum(each.verdict == "pass" for each in fresh)
        self._tally = replace(self._tally, failures=failures, passes=passes)

    def _calibrate(self) -> bool:
        """Whether forked runs count."""
        runner = self.runner
        if not runner.can_fork:
            return False
        while order := self._forks().calibration(self._tally, runner.width):
            self._tally = self._forked(self.bad, self._tally, order)
        return self._forks().are_calibrated

    @property
    def _odds(self) -> Odds:
        return Odds.from_counts([(self._tally.failures, self._tally.passes)], [self.signature])

    def _shows(self, result: Result) -> bool:
        return result.verdict == "fail" if self.named else shows(result.judgement.signatures, self.signature)

    def _passes(self, result: Result) -> bool:
        """A run that left out the test which shows the symptom proves nothing."""
        ran_it = self.signature.test in ("", *result.run.outcome.passed_tests)
        return result.verdict == "pass" and (ran_it or result.judgement.signature is not None)

    def prepare(self, first: Sequence[Lock], surely: Sequence[Lock]) -> None:
        """A long series is left to `surely_like`, which may fork it or stop early."""
        passes = self._odds.passes_needed()
        runs = passes if passes <= FAILURES_TO_TRUST else 1
        self.runner.sample([*((lock, 1) for lock in first), *((lock, runs) for lock in surely)])

    def like(self, lock: Lock) -> Likeness:
        """Use few runs unless the symptom is flaky. `surely_like` checks the final result with more."""
        if self._odds.flaky:
            return self.surely_like(lock)
        return self._classify(lock, 1 if self._odds.highest_rate == 1 else 4)

    def surely_like(self, lock: Lock) -> Likeness:
        passes = self._odds.passes_needed()
        if self.runner.can_fork and self._classify(lock, 1) == "pass":
            passes = self._fresh_runs_after_forking(lock) or passes
        return self._classify(lock, passes)

    def _fresh_runs_after_forking(self, lock: Lock) -> int | None:
        """How many fresh passes it needs beside the forked ones. None if those do not count."""
        width = self.runner.width
        self._calibrate()
        tally = Tally(passes=len(self.runner.sample([(lock, 1)])[0]))

        def is_enough(passes: int) -> bool:
            forks = self._forks()
            return forks.odds.miss(passes, tally.forked_passes if tally.forks else NO_FORKS) <= DOUBT

        while not (is_enough(tally.passes) or tally.is_unproved or len(tally.forks) >= MOST_RUNS):
            if not (order := self._forks().in_place_of(width, tally, width)):
                break
            tally = self._forked(lock, tally, order)
        if tally.is_unproved:  # a fresh run has to show it too
            return max(self._forks().runs_to_prove(tally), self._odds.passes_needed())
        if not (tally.forks and self._forks().counts(tally)):
            return None
        return next(filter(is_enough, range(1, MOST_RUNS)), None)

    def _forks(self) -> Forks:
        return Forks([self._tally], [self.signature])

    def _forked(self, lock: Lock, tally: Tally, order: Order) -> Tally:
        request = Request(self.runner.scenario, lock, order.total, most_children=order.most_children)
        (results,) = self.runner.run([request])
        ends = (True if self._shows(each) else False if self._passes(each) else None for each in results)
        return replace(tally, forks=tuple(map(Fork, (str(each.run.parent) for each in results), ends)))

    def _classify(self, lock: Lock, passes: int) -> Likeness:
        results = self.runner.until(lock, passes, lambda result: result.verdict != "pass")
        if any(map(self._shows, results)):
            return "fail"
        if any(result.verdict == "skip" for result in results):
            return "skip"
        return "pass" if all(map(self._passes, results)) else "other"
