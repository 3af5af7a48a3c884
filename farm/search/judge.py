"""How bisect and blame tell environments apart: by their verdicts, a measurement or their values."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from farm.execution.runner import Runner
from farm.model.cell import Lock
from farm.model.finding import Finding
from farm.model.gaps import Gap
from farm.model.verdict import Likeness
from farm.search.axis import Axis, Survey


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


class Judge(Protocol):
    @property
    def runner(self) -> Runner: ...

    def search(self, axis: Axis, survey: Survey | None = None) -> Finding:
        """A finding with its points, and with transitions that are not explained yet."""

    def compare(self, good: Lock, bad: Lock, *, any_failure: bool = False) -> Difference | NoDifference:
        """With `any_failure`, the bad lock may fail in another way than the symptom."""
