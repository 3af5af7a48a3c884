"""When runs that are forked after the script's imports may stand in for fresh ones.

A forked run is many times cheaper, but it can hide a symptom or cause one. So forked runs count only after
they have shown the symptom where a fresh run did, and only with the rate that they showed there.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from farm.model.signature import Signature
from farm.search.verdicts.odds import (
    FAILURES_TO_RATE,
    FAILURES_TO_TRUST,
    MOST_RUNS,
    RUNS_TO_RULE_OUT,
    Forked,
    ForkRate,
    Odds,
)

PARENTS = 2  # the fewest that a conclusion rests on, so that hash seeds and memory layouts vary
_MOST_CHILDREN = 12
_BATCH = 8  # fewer would not pay for the imports of their parents
_MOST_TO_CALIBRATE = 96
_FAILURES_EXPECTED = 8  # of a flaky symptom, before farm accepts that forked runs hide it


class Fork(NamedTuple):
    parent: str
    shows: bool | None  # None: it neither passed nor showed the symptom


class Order(NamedTuple):
    """Forked runs to make."""

    total: int  # with those that exist
    most_children: int  # of one parent


@dataclass(frozen=True)
class Tally:
    """The runs of one environment."""

    failures: int = 0  # of the fresh runs
    passes: int = 0
    forks: tuple[Fork, ...] = ()

    @cached_property
    def by_parent(self) -> list[tuple[int, int]]:
        """The failures and the passes of each parent's children."""
        counts = Counter(self.forks)
        parents = dict.fromkeys(fork.parent for fork in self.forks)
        return [(counts[Fork(each, True)], counts[Fork(each, False)]) for each in parents]

    @property
    def forked_failures(self) -> int:
        return sum(failed for failed, _ in self.by_parent)

    @property
    def forked_passes(self) -> Forked:
        return Forked(sum(passed for _, passed in self.by_parent), len(self.by_parent))

    @property
    def is_odd(self) -> bool:
        return any(fork.shows is None for fork in self.forks)

    @property
    def is_unproved(self) -> bool:
        """Only forked runs have shown the symptom."""
        return bool(self.forked_failures and not self.failures)


class Forks:
    """What the runs of all environments say about forking."""

    def __init__(self, tallies: Sequence[Tally], symptoms: Iterable[Signature]) -> None:
        symptoms = list(symptoms)
        self._proved = [each for each in tallies if each.failures]
        self._fresh = Odds.from_counts(((each.failures, each.passes) for each in self._proved), symptoms)
        self._parents = [pair for each in self._proved if not each.is_odd for pair in each.by_parent]
        self._varying = sum(bool(failed and passed) for failed, passed in self._parents)
        failures, passes = (sum(pair[side] for pair in self._parents) for side in (0, 1))
        if self._fresh.flaky:
            self.are_calibrated = self._varying >= PARENTS and failures >= FAILURES_TO_RATE
        else:
            self.are_calibrated = len(self._parents) >= PARENTS and not passes
        self.odds = self._fresh
        if self.are_calibrated:
            affected = [each for each in tallies if each.forked_failures and self.counts(each)]
            affected += [each for each in self._proved if each not in affected]
            counted = (each for each in affected if each.forks and self.counts(each))
            rate = Odds.from_counts(((each.forked_failures, each.forked_passes.runs) for each in counted), ())
            fresh = Odds.from_counts(((each.failures, each.passes) for each in affected), symptoms)
            parents = None if self._fresh.flaky else len(self._parents)
            self.odds = replace(fresh, forks=ForkRate(rate.failures, rate.passes, parents))

    def counts(self, tally: Tally) -> bool:
        """Whether the forked runs of an environment are evidence."""
        if not self.are_calibrated or tally.is_odd or not (tally.failures or tally.passes):
            return False
        return not tally.is_unproved or (self._fresh.flaky and tally.passes < MOST_RUNS)

    def runs_to_prove(self, tally: Tally) -> int:
        """How many fresh runs may be spent to see a symptom that only forked runs have shown."""
        if not tally.is_unproved:
            return 0
        return MOST_RUNS if self.counts(tally) else RUNS_TO_RULE_OUT

    def calibration(self, failing: Tally, width: int) -> Order | None:
        """The runs to make next where a fresh run has failed, if it is still open whether forks count."""
        if self.are_calibrated or not self._pay(width) or any(each.is_odd for each in self._proved):
            return None
        made, fresh = sum(map(sum, self._parents)), self._fresh
        if not fresh.flaky:
            return None if made else Order(PARENTS, 1)
        # If all children of a parent fail, the chance lies in the imports, which they share.
        alike = sum(failed >= _BATCH // PARENTS and not passed for failed, passed in self._parents)
        enough = _FAILURES_EXPECTED * (fresh.failures + fresh.passes) / fresh.failures
        if (alike >= PARENTS and not self._varying) or made >= min(
            max(enough, 4 * _BATCH), _MOST_TO_CALIBRATE
        ):
            return None
        return self._order(failing, _BATCH, width)

    def in_place_of(self, more: int, tally: Tally, width: int) -> Order | None:
        """The forked runs to make in place of `more` fresh ones. None if those must be fresh."""
        if not self.counts(tally) or not self._pay(width):
            return None
        if self._fresh.flaky:
            return self._order(tally, max(more, _BATCH), width)
        if tally.failures or tally.forks:
            return None
        return self._order(tally, max(self._passes_needed - tally.passes, PARENTS), width)

    def _order(self, tally: Tally, more: int, width: int) -> Order:
        are_spread = tally.forks or (self._fresh.flaky and width > 1)
        return Order(len(tally.forks) + more, _MOST_CHILDREN if are_spread else math.ceil(more / PARENTS))

    def _pay(self, width: int) -> bool:
        """Calibrating and forking take two turns of the cores, so the fresh runs must take more."""
        return bool(self._proved) and self._passes_needed - 1 > 2 * max(width, PARENTS)

    @cached_property
    def _passes_needed(self) -> int:
        fresh = self._fresh
        steady = replace(fresh, failures=max(fresh.failures, FAILURES_TO_TRUST))
        return (fresh if fresh.flaky else steady).passes_needed()
