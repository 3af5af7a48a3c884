"""How much a series of passes proves, when the symptom may not show every time.

One failure proves that a version is affected. Passes only make it unlikely, and how unlikely depends on
the failure rate, which is estimated from the versions that have failed.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from typing import Self

from farm.model.signature import Signature
from farm.oracles.same_failure import may_be_a_race

DOUBT = 0.007  # the chance of a misplaced boundary at which a search stops repeating
# With no reported version a flaky failure can also be missed altogether, so the limit is lower.
DOUBT_WITHOUT_A_REPORT = 0.002
MOST_RUNS = 80  # at one version
FAILURES_TO_TRUST = 5  # in a row, before the symptom is taken to show every time
FAILURES_TO_RATE = 3  # of a flaky symptom, before its rate is used
# A failure that shows in 15% of runs gives this many passes in a row about 1 time in 100.
RUNS_TO_RULE_OUT = 28
# These show that a symptom is gone, if it showed in every run and nothing suggests chance.
PASSES_IF_STEADY = 3
RUNS_TO_SHOW = 12  # how often an environment that should fail must pass, before farm looks elsewhere

# A race that fails every time on one release can fail once in seven on the next. So for these the
# rate seen elsewhere is not trusted.
_RACE_RATE = 0.15
_CRASH_RATE = 0.4

# The weight of each failure rate. A higher one for 1.0 saves runs, but misses more flaky failures.
_PRIOR = {0.05: 0.2, **{step / 20: 1.0 for step in range(2, 20)}, 1.0: 10.0}


@dataclass(frozen=True)
class Odds:
    failures: int = 0
    passes: int = 0  # on versions that have also failed
    highest_rate: float = 1.0

    @classmethod
    def from_counts(cls, counts: Iterable[tuple[int, int]], signatures: Iterable[Signature]) -> Self:
        """`counts` has the failures and passes of each affected version."""
        pairs = list(counts)
        passes = sum(passed for _, passed in pairs)
        # Once the symptom is known to be flaky, a version that always fails must not hide how rare it can be.
        failures = sum(failed if passed or not passes else min(failed, 1) for failed, passed in pairs)
        return cls(failures, passes, min(map(_highest_rate, signatures), default=1.0))

    @property
    def flaky(self) -> bool:
        return self.passes > 0

    def miss(self, passes: int) -> float:
        """The chance that an affected version passes this many times in a row."""
        return max(_predicted(self.failures, self.passes, passes), (1 - self.highest_rate) ** passes / 2)

    def passes_needed(self) -> int:
        """How many passes show that a version is not affected."""
        return next((runs for runs in range(2, MOST_RUNS) if self.miss(runs) <= DOUBT), MOST_RUNS)

    def affected(self, passes: Sequence[int], *, enclosed: bool) -> list[float]:
        """The chance that each version is affected too, in order of distance from one that failed.

        `passes` has the passing runs of each. It is `enclosed` if a failure lies beyond too.
        """
        weights = [1.0, *(_predicted(self.failures, self.passes, total) for total in accumulate(passes))]
        weights[1] = self.miss(passes[0])
        # No boundary at all is likelier than one at any given place, and a gap in a flaky bug is rarely real.
        weights[-1] *= (100 if enclosed else 8) if self.flaky else 4
        whole = sum(weights)
        return [sum(weights[place:]) / whole for place in range(1, len(weights))]


def _highest_rate(signature: Signature) -> float:
    if may_be_a_race(signature):
        return _RACE_RATE
    return _CRASH_RATE if signature.kind == "crash" else 1.0


@lru_cache(maxsize=1 << 16)
def _predicted(failures: int, passes: int, more: int) -> float:
    scale = min(1.0, 400 / (failures + passes + 1))  # keeps the powers from underflowing
    weights = {
        rate: prior * rate ** (failures * scale) * (1 - rate) ** (passes * scale)
        for rate, prior in _PRIOR.items()
    }
    return float(sum(weight * (1 - rate) ** more for rate, weight in weights.items()) / sum(weights.values()))
