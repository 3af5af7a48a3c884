"""Whether two versions differ, from the log ratios of samples that were taken side by side.

The estimate is a 30% trimmed mean with Tukey and McLaughlin's t interval. Real noise has outliers on both
sides: another process can double a time, and an idle sibling core halves it. So neither the mean nor the
minimum will do.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from statistics import fmean, median
from typing import Literal

Decision = Literal["different", "same", "unknown"]

FALSE_ALARMS = 0.01  # for a whole search, divided among its comparisons and their rounds
CONFIDENCE = 0.95  # of the intervals that are shown
FEWEST_ROUNDS = 3
MOST_ROUNDS = 60
# A steady load on the machine can make a few rounds agree on a false ratio, but not on one this large.
BEYOND_LOAD = math.log(3)
ROUNDS_WITHIN_LOAD = 6

_TRIM = 0.3
_BORROWED = 12  # the most degrees of freedom that other comparisons can add
_SAME = 0.1  # the error rate of "same": two-sided, so 5% on the side that matters


@dataclass(frozen=True)
class Spread:
    """A summary of the log ratios of two versions."""

    rounds: int
    centre: float
    variance: float  # divided by `rounds`, it gives the variance of the centre
    freedom: int


@dataclass(frozen=True)
class Ratio:
    """How one version compares with another."""

    answer: Decision
    rounds: int
    change: float  # the log of after over before
    margin: float  # around `change`, at 95%, not corrected for repeated tests

    @property
    def open(self) -> bool:
        """Whether another round could decide it."""
        return self.answer == "unknown" and self.rounds < MOST_ROUNDS

    @property
    def ratio(self) -> float:
        return math.exp(self.change)

    @property
    def interval(self) -> tuple[float, float] | None:
        if abs(self.change) + self.margin > 700:  # `exp` would overflow
            return None
        return math.exp(self.change - self.margin), math.exp(self.change + self.margin)


@lru_cache(maxsize=4096)
def spread_of(changes: tuple[float, ...]) -> Spread:
    rounds = len(changes)
    if rounds < 2:
        return Spread(rounds, sum(changes), 0.0, 0)
    cut = int(_TRIM * (rounds - 1))  # so that four rounds keep all their freedom
    kept = sorted(changes)[cut : rounds - cut]
    winsorized = [kept[0]] * cut + kept + [kept[-1]] * cut
    middle = fmean(winsorized)
    squares = sum((value - middle) ** 2 for value in winsorized)
    return Spread(rounds, fmean(kept), squares * rounds / (len(kept) * (len(kept) - 1)), len(kept) - 1)


def compare(
    own: Spread,
    threshold: float,
    comparisons: int = 1,
    others: Iterable[Spread] = (),
    *,
    error_rate: float | None = None,
    fewest: int = ROUNDS_WITHIN_LOAD,
) -> Ratio:
    """Judge one of at most `comparisons` pairs. It is safe to ask again after every round.

    No number of samples can tell 9.9% from 10.1%. So the estimate is compared with the threshold, and
    `different` must also rule out half the threshold, while `same` must rule out twice the threshold.
    `error_rate` is that of this one look, and holds for any size. By default, all the looks at all the pairs
    get an equal share, and a change beyond any load needs no such test.
    """
    if own.rounds < FEWEST_ROUNDS:
        return Ratio("unknown", own.rounds, own.centre, math.inf)
    variance, freedom = _moderated(own, [other for other in others if other.rounds >= FEWEST_ROUNDS])
    error = math.sqrt(variance / own.rounds)
    looks = MOST_ROUNDS - FEWEST_ROUNDS + 1
    corrected = error * _critical(freedom, error_rate or FALSE_ALARMS / (comparisons * looks))
    margin = error * _critical(freedom, 1 - CONFIDENCE)
    size, limit = abs(own.centre), math.log1p(threshold)
    answer: Decision = "unknown"
    if size <= limit:
        if size + error * _critical(freedom, _SAME) < 2 * limit:
            answer = "same"
    elif size - margin > limit / 2:
        significant = own.rounds >= fewest and size > corrected
        if significant or (size - margin > BEYOND_LOAD and not error_rate):
            answer = "different"
    return Ratio(answer, own.rounds, own.centre, margin)


def _moderated(own: Spread, others: Sequence[Spread]) -> tuple[float, int]:
    """The other pairs tell how noisy the machine is. They may widen this pair's spread, never narrow it."""
    if not others:
        return own.variance, own.freedom
    lent = min(_BORROWED, sum(other.freedom for other in others))
    typical = median(other.variance for other in others)
    pooled = (lent * typical + own.freedom * own.variance) / (lent + own.freedom)
    return max(own.variance, pooled), own.freedom + lent


@cache
def _critical(freedom: int, error_rate: float) -> float:
    """The value that Student's t exceeds, in either direction, with a chance of `error_rate`."""
    low, high = 0.0, math.pi / 2
    for _ in range(60):
        angle = (low + high) / 2
        if _chance_within(angle, freedom) < 1 - error_rate:
            low = angle
        else:
            high = angle
    return math.sqrt(freedom) * math.tan(high)


def _chance_within(angle: float, freedom: int) -> float:
    """P(|t| < sqrt(freedom) * tan(angle)), by the exact finite series for whole degrees of freedom."""
    odd = freedom % 2
    total, term = 0.0, math.sin(angle) * math.cos(angle) ** odd
    for power in range(odd, freedom - 1, 2):
        total += term
        term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
    return (angle + total) * 2 / math.pi if odd else total


def summarize(values: Sequence[float]) -> tuple[float, tuple[float, float] | None]:
    """One version's typical value and, from three values on, its 95% interval. All must be above zero."""
    alone = compare(spread_of(tuple(map(math.log, values))), threshold=0)
    return alone.ratio, alone.interval
