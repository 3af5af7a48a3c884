"""The judges of the benchmarks that changed at one step. Blame mostly asks them about the same mixes.

So a run that one of them needs also measures the others that are undecided about that mix. Each benchmark
is judged by its own samples alone.
"""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

from farm.execution.runner import Runner
from farm.model.bench import BenchChange
from farm.model.cell import Lock
from farm.model.run import Measured
from farm.model.verdict import Likeness
from farm.oracles.signatures import normalise
from farm.oracles.timing import Metric
from farm.search.benchmarks.judge import judge_of_one
from farm.search.benchmarks.runs import SuiteRuns
from farm.search.judge import Difference, NoDifference
from farm.search.timings.finding import with_interval
from farm.search.timings.judge import TimingJudge
from farm.search.timings.rounds import Budget, BudgetSpent, Rounds, Sample, likeness, quick_likeness
from farm.search.timings.sampler import new_series

_RUNS_TO_BE_SURE = 3  # of a failure


class SharedStep:
    def __init__(self, runner: Runner, good: Lock, bad: Lock, threshold: float) -> None:
        self.good, self.bad, self.ends = good, bad, (good.digest, bad.digest)
        self.waiting: list[BenchChange] = []  # those that will be asked about next
        self.deadline = math.inf  # by `time.monotonic`. No round starts after it
        self._runner, self._threshold = runner, threshold
        self._locks = dict(zip(self.ends, (good, bad), strict=True))
        self._suite = SuiteRuns(runner, self._locks.__getitem__, new_series("bench-cause"))
        self._samples: dict[str, _ChangeSamples] = {}
        self._turn = 0

    @cached_property
    def _benchmarks(self) -> dict[str, Measured]:
        self._suite.list_benchmarks(self.ends)
        return self._suite.listings[self.ends[0]].benchmarks

    def judge(self, change: BenchChange, metric: Metric) -> TimingJudge:
        budget = Budget(self.deadline - time.monotonic(), samples=0)
        own = judge_of_one(self._runner, metric, self._threshold, budget)
        return _SharingJudge(own.runner, metric, self._threshold, budget, self._samples_of(change))

    def _samples_of(self, change: BenchChange) -> "_ChangeSamples":
        if change.name not in self._samples:
            # The change is confirmed already, so one that is near the threshold must not be lost now.
            self._samples[change.name] = _ChangeSamples(self, change, self._threshold / 2)
        return self._samples[change.name]

    def key(self, lock: Lock) -> str:
        self._locks.setdefault(lock.digest, lock)
        return lock.digest

    def play(self, keys: Sequence[str], asking: "_ChangeSamples") -> None:
        if time.monotonic() > self.deadline:
            raise BudgetSpent
        others = (each for each in map(self._samples_of, self.waiting) if each.needs(keys))
        sharing = {each.change.name: each for each in (asking, *others)}
        wanted = [self._benchmarks[name] for name in sharing if name in self._benchmarks]
        self._turn += 1
        taken = self._suite.take(dict.fromkeys(keys if self._turn % 2 else keys[::-1], wanted))
        missing = Sample("skip", reason="the run did not reach it")
        for name, own in sharing.items():
            own.take_in({key: taken[key].get(name, missing) for key in keys})


class _ChangeSamples(Rounds):
    def __init__(self, step: SharedStep, change: BenchChange, threshold: float) -> None:
        super().__init__(None, threshold, comparisons=1)
        self.step, self.change = step, change

    def play(self, versions: Sequence[str]) -> None:
        self.step.play(versions, self)

    def take_in(self, samples: dict[str, Sample]) -> None:
        for key, sample in samples.items():
            if self.change.ratio and sample.value is not None and sample.value <= 0:
                samples[key] = replace(sample, value=None, reason="the value is not above zero")
        self.add(samples)

    def needs(self, keys: Sequence[str]) -> bool:
        """Whether another round of these is likely to be asked for. The last key is the one in question."""
        ends, mix = self.step.ends, keys[-1]
        if not self.change.ratio:
            return len(self.samples.get(mix, ())) < _RUNS_TO_BE_SURE
        if any(map(self.untestable, (*ends, mix))):
            return False
        seen = self.compare([ends])[ends]
        if seen.answer != "different" or mix in ends:
            return seen.open
        try:
            likeness(self, ends, mix, lambda: False)
        except BudgetSpent:
            return len(keys) > 1 or mix not in self.samples
        return False

    def by_ratio(self, metric: Metric) -> Difference | NoDifference:
        ends = self.step.ends
        while self.needs(ends):
            self.play(ends)
        seen = self.compare([ends])[ends]
        if seen.answer != "different" or (seen.ratio > 1) != ((self.change.ratio or 1) > 1):
            return NoDifference("the change did not show clearly when the two were measured again")

        def like(lock: Lock, how: Callable[[Rounds, tuple[str, str], str], Likeness] = likeness) -> Likeness:
            key = self.step.key(lock)
            if key in ends:
                return "pass" if key == ends[0] else "fail"
            return how(self, ends, key)

        return Difference(
            f"{metric.name}: {with_interval(seen, metric)}",
            like,
            like,
            graded=True,
            cured="performs like the good one",
            quickly_like=partial(like, how=quick_likeness),
        )

    def _readings(self, lock: Lock, runs: int) -> set[object]:
        key = self.step.key(lock)
        while len(self.samples.get(key, ())) < runs:
            self.play([key])
        found: set[object] = set()
        for sample in self.samples[key].values():
            if sample.value is not None:
                found.add("pass" if self.change.change == "fails" else sample.value)
            else:
                found.add("skip" if sample.verdict == "skip" else ("fails", normalise(sample.reason)))
        return found

    def by_equality(self, metric: Metric) -> Difference | NoDifference:
        """For a failure, and for a value that has no ratio."""
        good, bad = (self._readings(lock, _RUNS_TO_BE_SURE) for lock in (self.step.good, self.step.bad))
        if len(good) > 1 or len(bad) > 1 or good == bad or "skip" in good | bad:
            return NoDifference("the change did not show in the same way in each run")

        def like(lock: Lock, runs: int = 1) -> Likeness:
            seen = self._readings(lock, runs)
            if seen in (good, bad):
                return "pass" if seen == good else "fail"
            return "skip" if "skip" in seen else "other"

        symptom = f"{metric.name}: {self.change.reason or 'another value'}"
        return Difference(
            symptom, like, partial(like, runs=_RUNS_TO_BE_SURE), cured="behaves like the good one"
        )


@dataclass(frozen=True)
class _SharingJudge(TimingJudge):
    samples: _ChangeSamples

    def compare(self, good: Lock, bad: Lock, *, any_failure: bool = False) -> Difference | NoDifference:
        own = self.samples
        if (good.digest, bad.digest) != own.step.ends:
            # Blame found these two by their largest step, which need not be this change.
            found, ratio = super().compare(good, bad), own.change.ratio
            if isinstance(found, NoDifference):
                return found
            if ratio and found.timed and (found.timed.ratios[0] > 1) == (ratio > 1):
                return found
            return NoDifference(f"from {good.cell.label} to {bad.cell.label}, it changes in another way")
        try:
            return own.by_ratio(self.metric) if own.change.ratio else own.by_equality(self.metric)
        except BudgetSpent:
            return NoDifference("the time ended before the two were measured again: raise --budget")
