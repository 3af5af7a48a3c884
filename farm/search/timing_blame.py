"""For blame: whether a mix of two environments performs like the good one or like the bad one."""

from collections.abc import Callable

from farm.search.delta_debugging import Answer
from farm.search.statistics import BEYOND_LOAD, MOST_ROUNDS, ROUNDS_WITHIN_LOAD
from farm.search.timing_rounds import Pair, Rounds


class BudgetSpent(Exception):
    """A mix needs more samples than are allowed."""


def likeness(rounds: Rounds, ends: Pair, mix: str, more: Callable[[], bool] = lambda: True) -> Answer:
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
