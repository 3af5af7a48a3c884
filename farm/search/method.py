"""How bisect and blame tell environments apart: by their verdicts, a measurement or their values."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from farm.model.cell import Cell, Lock
from farm.model.finding import Finding, Phase
from farm.model.gaps import Gap
from farm.model.run import Device
from farm.model.verdict import Likeness
from farm.search.lines import Lines
from farm.search.step import Survey


@dataclass(frozen=True)
class Axis:
    """What a search varies, and over which versions."""

    name: str
    base: Cell  # what stays fixed
    lines: Lines
    reported: str | None = None  # one of the versions in `lines`
    notes: tuple[str, ...] = ()

    def cell(self, version: str) -> Cell:
        return self.base.at(self.name, version)

    @property
    def is_subject(self) -> bool:
        return self.name == self.base.package

    @property
    def named_lines(self) -> dict[str, tuple[str, ...]]:
        """For the display of progress."""
        return {self.name: self.lines.main, **self.lines.patches, "nightly": self.lines.nightlies}

    def phase_of(self, wanted: Collection[str], tested: Collection[str]) -> Phase:
        """For the display of progress."""
        if lines := {*map(self.lines.line_of, wanted)} - {"main"} if tested else set():
            return "nightlies" if "nightly" in lines else "patches"
        return "confirming" if {*wanted} <= {*tested} else "searching"

    def empty_finding(self, scenario: str, device: Device, symptom: str) -> Finding:
        empty = Finding(scenario, self.name, device, symptom, "inconclusive", (), ())
        return replace(empty, package=self.base.package, cell=None if self.is_subject else self.base)


@dataclass(frozen=True)
class Difference:
    """A good and a bad lock were found to differ. `like` says which of them a third lock behaves like."""

    symptom: str
    like: Callable[[Lock], Likeness]
    surely_like: Callable[[Lock], Likeness]  # may take more runs, to rule out a pass by luck
    graded: bool = False  # `other` means a value between the two, and not a failure of another kind
    cured: str = "passes"  # what the bad environment does without the cause
    # Makes runs side by side, where the method allows that: the first ones of some locks, and those that
    # `surely_like` will need of some others.
    prepare: Callable[[Sequence[Lock], Sequence[Lock]], object] = lambda first, surely: None
    width: int = 1  # how many runs `prepare` can make at once
    quickly_like: Callable[[Lock], Likeness] | None = None  # takes fewer runs than `like`, for a long search
    error: str = ""  # what the bad lock showed, if `symptom` is only its pattern


@dataclass(frozen=True)
class NoDifference:
    reason: str
    proven: bool = False  # they behave the same. Otherwise, it is not known whether they do
    gaps: tuple[Gap, ...] = ()
    notes: tuple[str, ...] = ()


class Method(Protocol):
    def search(self, axis: Axis, survey: Survey | None = None) -> Finding:
        """A finding with its points, and with transitions that are not explained yet."""

    def compare(self, good: Lock, bad: Lock, *, any_failure: bool = False) -> Difference | NoDifference:
        """With `any_failure`, the bad lock may fail in another way than the symptom."""
