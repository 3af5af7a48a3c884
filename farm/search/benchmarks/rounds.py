"""When a benchmark of a suite has had enough rounds.

Most benchmarks do not change, so two rounds that show nothing are enough. That leaves few samples from which
to know the noise, so the whole suite helps to estimate it.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import fmean, median
from typing import Literal

from farm.search.timings.rounds import Compared, Pair, Rounds
from farm.search.timings.statistics import BEYOND_LOAD, FEWEST_ROUNDS, Ratio, Spread, compare

FALSE_ALARMS = 0.05  # for a whole suite, divided among its benchmarks, their comparisons and their rounds
FIRST_ROUNDS = 2
ROUNDS_FOR_A_CHANGE = 4  # unless it is too large for any load to explain, or a size in bytes
ROUNDS_NEAR_THE_THRESHOLD = 5
# A difference that seems to be under so many thresholds gets at most so many rounds.
_MOST_ROUNDS = ((1.5, 10), (2, 20))
_CLEARLY_WITHIN = 0.6  # a share of the threshold
_CLEARLY_WITHIN_BUT_FOR_OUTLIERS = 0.45
_LARGE = 2  # thresholds
# Which undecided comparisons get another round: all, those with few rounds for their size, or large ones.
Patience = Literal["all", "by size", "large"]


@dataclass
class SuiteNoise:
    """What the benchmarks of one search share."""

    comparisons: int = 1
    variance: float = 0  # of a log ratio, in a typical timed benchmark
    freedom: int = 0

    def learn(self, every: Iterable["SuiteRounds"]) -> None:
        known = [rounds.noise for rounds in every if rounds.is_timed and rounds.noise.freedom]
        self.variance = median(each.variance for each in known) if known else 0
        self.freedom = sum(each.freedom for each in known)


class SuiteRounds(Rounds):
    def __init__(self, threshold: float, suite: SuiteNoise, unit: str) -> None:
        super().__init__(None, threshold, comparisons=1)
        self._suite, self._is_a_size, self.is_timed = suite, unit == "B", unit == "s"
        self._noise = (0, Spread(0, 0, 0, 0))

    @property
    def noise(self) -> Spread:
        """How much this benchmark's log ratios vary, on all its versions together."""
        if self._noise[0] != self.total:
            spreads = [each for each in map(self.spread, pairwise(self.samples)) if each.freedom]
            variance = (
                fmean([each.variance for each in spreads], [each.freedom for each in spreads])
                if spreads
                else 0
            )
            self._noise = (
                self.total,
                Spread(FEWEST_ROUNDS, 0, variance, sum(each.freedom for each in spreads)),
            )
        return self._noise[1]

    def is_worth_a_round(self, seen: Ratio, patience: Patience) -> bool:
        if not seen.open or patience == "all":
            return seen.open
        size = abs(seen.change) / math.log1p(self.threshold)
        if patience == "large":
            return size >= _LARGE
        return not any(size < under and seen.rounds >= most for under, most in _MOST_ROUNDS)

    def compare(self, pairs: Iterable[Pair]) -> Compared:
        return {pair: self._without_outliers(pair, self._compare(self.spread(pair))) for pair in pairs}

    def _without_outliers(self, pair: Pair, seen: Ratio) -> Ratio:
        """One disturbed sample would widen the interval for many rounds, although the others agree."""
        if seen.answer != "unknown" or seen.rounds < FEWEST_ROUNDS:
            return seen
        kept = sorted(self.log_ratios(pair), key=abs)[: seen.rounds - seen.rounds // 3]
        limit, centre = math.log1p(self.threshold), fmean(kept)
        if abs(kept[-1]) < limit and abs(centre) < _CLEARLY_WITHIN_BUT_FOR_OUTLIERS * limit:
            return replace(seen, answer="same", change=centre)
        return seen

    def _compare(self, own: Spread) -> Ratio:
        limit = math.log1p(self.threshold)
        if own.rounds == FIRST_ROUNDS:
            # Whatever the noise is, this hides a step of twice the threshold in under 5% of the cases.
            furthest = abs(own.centre) + math.sqrt(own.variance / 2)
            is_same = furthest < limit and abs(own.centre) < _CLEARLY_WITHIN * limit
            return Ratio("same" if is_same else "unknown", own.rounds, own.centre, math.inf)
        noise = self.noise
        if self.is_timed:
            variance = max(noise.variance, self._suite.variance)
            noise = replace(noise, variance=variance, freedom=max(noise.freedom, self._suite.freedom))
        others = [replace(noise, freedom=noise.freedom - own.freedom)] if noise.freedom > own.freedom else []
        fewest = FEWEST_ROUNDS if self._is_a_size or abs(own.centre) > BEYOND_LOAD else ROUNDS_FOR_A_CHANGE
        look = max(1, own.rounds - fewest + 1)  # these shares of the error rate add up to one
        error_rate = FALSE_ALARMS / (self._suite.comparisons * look * (look + 1))
        seen = compare(own, self.threshold, others=others, error_rate=error_rate, fewest=fewest)
        is_near = abs(seen.change) + seen.margin / 2 > limit and own.rounds < ROUNDS_NEAR_THE_THRESHOLD
        return replace(seen, answer="unknown") if seen.answer == "same" and is_near else seen
