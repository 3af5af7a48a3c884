"""Samples taken in rounds. Two versions are compared only within the rounds that held both."""

import math
import random
import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from farm.model.signature import Signature
from farm.model.verdict import Likeness, Verdict
from farm.search.timings.statistics import (
    BEYOND_LOAD,
    MOST_ROUNDS,
    ROUNDS_WITHIN_LOAD,
    Ratio,
    Spread,
    compare,
    spread_of,
)

_NEAR = 0.8  # a share of the change between two ends
Pair = tuple[str, str]
Compared = dict[Pair, Ratio]


@dataclass(frozen=True)
class Sample:
    """One timed run."""

    verdict: Verdict
    signature: Signature | None = None
    reason: str = ""
    run: str = ""
    value: float | None = None  # of the metric. If it is None, `reason` says why


# Runs each version, in the order given, until it has so many samples. Returns all of them.
Take = Callable[[Mapping[str, int]], Mapping[str, Sequence[Sample]]]


@dataclass(frozen=True)
class Budget:
    """When to stop sampling. Time is that of the runs: builds and waiting for the machine do not count."""

    seconds: float = 200
    # Without an answer yet, a search goes on past `seconds` up to this many samples.
    samples: int = 240

    def allows(self, seconds: float, samples: int, *, answered: bool) -> bool:
        return seconds < self.seconds or (not answered and samples < self.samples)


class Rounds:
    """The same calls give the same requests, so stored samples are paired as they were at first."""

    def __init__(self, take: Take | None, threshold: float, comparisons: int) -> None:
        self.threshold = threshold
        self.samples: dict[str, dict[int, Sample]] = {}  # by version, in order of first sight, then round
        self.total = 0
        self._take = take
        self._comparisons = max(1, comparisons)
        self._count = 0
        self._random = random.Random(0)

    def play(self, versions: Sequence[str]) -> None:
        """One more sample of each. They run in order, from an end that is chosen at random."""
        assert self._take
        order = versions if self._count == 0 or self._random.random() < 0.5 else versions[::-1]
        wanted = {version: len(self.samples.get(version, ())) + 1 for version in order}
        taken = self._take(wanted)
        # Stored samples may go further, and a version that cannot be tried has just its one skip.
        self.add({version: taken[version][:number][-1] for version, number in wanted.items()})

    def add(self, samples: Mapping[str, Sample]) -> None:
        """A round that was taken elsewhere."""
        for version, sample in samples.items():
            self.samples.setdefault(version, {})[self._count] = sample
        self._count += 1
        self.total += len(samples)

    def values(self, version: str) -> list[float]:
        return [s.value for s in self.samples.get(version, {}).values() if s.value is not None]

    def failures(self, version: str) -> list[Sample]:
        return [s for s in self.samples.get(version, {}).values() if s.value is None]

    def untestable(self, version: str) -> bool:
        """Whether it gives no value, or so seldom that those it gives may not be typical."""
        failures, values = self.failures(version), self.values(version)
        if any(sample.verdict == "skip" for sample in failures):
            return True
        if len(failures) == 1 and not values:  # a crash may be bad luck, but a missing API is not
            signature = failures[0].signature
            return signature is not None and signature.kind in ("exception", "timeout")
        return len(failures) > (len(values) + 2 if values else 1)

    def spread(self, pair: Pair) -> Spread:
        return spread_of(self.log_ratios(pair))

    def log_ratios(self, pair: Pair) -> tuple[float, ...]:
        before, after = (self.samples.get(version, {}) for version in pair)
        shared = ((before[number].value, after[number].value) for number in before if number in after)
        return tuple(math.log(new / old) for old, new in shared if old and new)[:MOST_ROUNDS]

    def compare(self, pairs: Iterable[Pair]) -> Compared:
        spreads = {pair: self.spread(pair) for pair in pairs}
        return {
            pair: compare(own, self.threshold, self._comparisons, (spreads[p] for p in spreads if p != pair))
            for pair, own in spreads.items()
        }


def settle(metrics: Sequence[Rounds], pairs: Sequence[Pair], more: Callable[[], bool]) -> list[Compared]:
    """Sample until each pair is decided or has an untestable side, or until `more` says no.

    There is a `Rounds` for each metric. All take the same rounds, so they can share their runs.
    """
    while True:
        answers = [rounds.compare(pairs) for rounds in metrics]
        undecided = [
            pair
            for rounds, comparisons in zip(metrics, answers, strict=True)
            for pair, seen in comparisons.items()
            if seen.open and not any(map(rounds.untestable, pair))
        ]
        if not undecided or not more():
            return answers
        versions = list(dict.fromkeys(version for pair in undecided for version in pair))
        for rounds in metrics:
            rounds.play(versions)


class BudgetSpent(Exception):
    """A mix needs more samples than are allowed."""


def likeness(rounds: Rounds, ends: Pair, mix: str, more: Callable[[], bool] = lambda: True) -> Likeness:
    """`pass` with under a third of the change between the ends, `fail` with over two thirds, else `other`.

    The ends must be known to differ. The mix is compared only with new samples of the good end.
    """
    gap = rounds.spread(ends).centre
    pair = (ends[0], mix)
    while not rounds.untestable(mix) and not rounds.untestable(ends[0]):
        seen = rounds.compare([ends, pair])[pair]
        share, margin = seen.change / gap, seen.margin / abs(gap)
        if seen.rounds >= ROUNDS_WITHIN_LOAD or abs(gap) > BEYOND_LOAD:
            if share < 1 / 3 and share + margin < 1 / 2:
                return "pass"
            if share > 2 / 3 and share - margin > 1 / 2:
                return "fail"
            if margin < 1 / 6:
                break
        if seen.rounds >= MOST_ROUNDS:
            break
        if not more():
            raise BudgetSpent
        rounds.play(pair)
    skipped = any(sample.verdict == "skip" for sample in rounds.failures(mix))
    return "skip" if skipped else "other"


def quick_likeness(rounds: Rounds, ends: Pair, mix: str, more: Callable[[], bool] = lambda: True) -> Likeness:
    """As `likeness`. One sample is enough if it is near one end, and too far from the other for any load."""
    if _NEAR * abs(rounds.spread(ends).centre) > BEYOND_LOAD and mix not in rounds.samples and more():
        rounds.play([mix])
        if answer := nearest_end(rounds, ends, next(iter(rounds.values(mix)), None)):
            return answer
    return likeness(rounds, ends, mix, more)


def nearest_end(rounds: Rounds, ends: Pair, value: float | None) -> Likeness | None:
    """None unless the value is near one of them."""
    if not value or value < 0:
        return None
    share = math.log(value / statistics.median(rounds.values(ends[0]))) / rounds.spread(ends).centre
    return "fail" if share >= _NEAR else "pass" if share <= 1 - _NEAR else None


def are_far_apart(rounds: Rounds, ends: Pair) -> bool:
    """So far that a run which shares the machine with others still shows which end it is like."""
    return _NEAR * abs(rounds.spread(ends).centre) > 2 * BEYOND_LOAD
