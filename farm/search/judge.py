"""A judge says whether environments are alike, different, or in need of more runs.

Any judge works on any axis. `locate` asks its `Evidence`, and blame and explain ask its `compare`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from farm.execution.runner import Runner
from farm.model.cell import Lock
from farm.model.finding import Finding
from farm.model.gaps import Gap
from farm.model.verdict import Likeness
from farm.oracles.timing import Metric
from farm.search.axis import Axis
from farm.search.evidence import Evidence


@dataclass(frozen=True)
class TimedDifference:
    runner: Runner  # of the runs that measured it
    metric: Metric
    ratios: tuple[float, ...]  # the bad side's value over the good side's, and then its interval


@dataclass(frozen=True)
class Difference:
    """A good and a bad lock were found to differ. `like` says which of them a third lock behaves like."""

    symptom: str
    like: Callable[[Lock], Likeness]
    surely_like: Callable[[Lock], Likeness]  # may take more runs, to rule out a pass by luck
    graded: bool = False  # `other` means a value between the two, and not a failure of another kind
    cured: str = "passes"  # what the bad environment does without the cause
    broken: str = "behaves like the bad one"  # what the good environment does with it
    # Makes runs side by side, where the judge allows that: the first ones of some locks, and those that
    # `surely_like` will need of some others.
    prepare: Callable[[Sequence[Lock], Sequence[Lock]], object] = lambda first, surely: None
    width: int = 1  # how many runs `prepare` can make at once
    quickly_like: Callable[[Lock], Likeness] | None = None  # takes fewer runs than `like`, for a long search
    error: str = ""  # what the bad lock showed, if `symptom` is only its pattern
    timed: TimedDifference | None = None

    def like_each(self, locks: Sequence[Lock]) -> Iterator[Likeness]:
        """For a long search. The first runs go side by side, and further ones when an answer is read."""
        self.prepare(locks, ())
        return map(self.quickly_like or self.like, locks)


@dataclass(frozen=True)
class NoDifference:
    reason: str
    proven: bool = False  # they behave the same. Otherwise, it is not known whether they do
    gaps: tuple[Gap, ...] = ()
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Judge(ABC):
    runner: Runner

    @abstractmethod
    def evidence(self, axis: Axis) -> Evidence:
        """The start of one search along this axis."""

    @abstractmethod
    def compare(self, good: Lock, bad: Lock, *, any_failure: bool = False) -> Difference | NoDifference:
        """With `any_failure`, the bad lock may fail in another way than the symptom."""

    def complete(self, finding: Finding, axis: Axis) -> Finding:
        """What an answer for the user needs beyond the search. It may make more runs."""
        return finding

    def measured_beside(self, good: Lock, other: Lock) -> str:
        """How the other one compares, in words, if a lock that counts as good may keep some of the change."""
        return ""

    def after(self, finding: Finding) -> "Judge":
        """The judge for the causes of this finding's changes. It may use what the search has learnt."""
        return self

    def likeness_after(self, finding: Finding) -> Callable[[Lock], Likeness] | None:
        """A way to judge a lock from what a search has learnt, which saves the runs of `compare`."""
        return None
