"""How far the work has come, in words: its phase, its runs, and the time that is probably left."""

import time
from dataclasses import dataclass, field

from farm.model.finding import Phase

_FEWEST_TO_TIME = 3  # runs


@dataclass
class Estimate:
    """Of one piece of work, such as a search or a blame. A matrix has no phase, and its total is exact."""

    phase: Phase | None = None
    guess: int = 0  # of all its runs
    done: int = 0
    begun: int = 0  # with those that are done
    later: int | None = None  # the runs after those that have begun, if the search knows that
    started: float = field(default_factory=time.monotonic)

    @property
    def total(self) -> int:
        return max(self.begun, self.guess) if self.later is None else self.begun + self.later

    @property
    def is_outgrown(self) -> bool:
        return self.later is None and self.begun > self.guess

    def __str__(self) -> str:
        if not self.phase:
            return f"{self.done}/{self.begun}"
        if self.is_outgrown:
            return f"{self.phase}, run {self.done}"
        words = f"{self.phase}, run {self.done} of about {self.total}"
        if not _FEWEST_TO_TIME <= self.done < self.total:
            return words
        left = (time.monotonic() - self.started) / self.done * (self.total - self.done)
        rounded = f"{round(left / 60)} min" if left > 90 else f"{max(5, 5 * round(left / 5))} s"
        return f"{words}, {rounded} left"
