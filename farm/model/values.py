"""What is known of a script's values, which are what it prints, logs and writes."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

from farm.model.answers import CompareJson, ValueChangeJson, json_of
from farm.model.cell import FIRST_PACKAGE
from farm.model.gaps import Gap

# steady: all its runs agree. unstable: they do not. fails: the script ended with a failure.
# too old: the script failed because the release lacks something that it uses.
# skip: there is nothing to compare.
ValueState = Literal["steady", "unstable", "fails", "too old", "skip"]


@dataclass(frozen=True)
class Tolerance:
    """Two numbers agree if `abs(new - old) <= atol + rtol * abs(old)`."""

    rtol: float = 1e-5
    atol: float = 1e-14  # for a number that is in no array
    exact_integers: bool = True  # whole numbers must be equal, because the user gave no tolerance
    is_atol_given: bool = False

    @property
    def scales(self) -> bool:
        """Whether the absolute tolerance grows with the array that a number is in."""
        return not self.is_atol_given and self.atol == Tolerance.atol

    def __str__(self) -> str:
        text = f"rtol {self.rtol:g}, atol {self.atol:g}".replace("e-0", "e-")
        return f"{text} or more in an array" if self.scales else text


@dataclass(frozen=True)
class Distance:
    """How far apart two runs are in one source of values. The sizes cover only pairs of finite numbers."""

    name: str  # "stdout", "stderr", a file such as "out.csv", or a part of one such as "out.npz:weights"
    numbers: int = 0  # how many are not within the tolerance
    text: bool = False  # something other than a number differs: words, a shape or a type
    max_abs: float | None = None
    max_rel: float | None = None
    tolerances: float | None = None  # the largest difference, divided by its tolerance
    before: str = ""  # the first place that differs, on each side
    after: str = ""
    not_finite: int = 0  # how many of `numbers` have NaN or an infinity on a side

    @property
    def differs(self) -> bool:
        return bool(self.numbers or self.text)


@dataclass(frozen=True)
class VersionValues:
    """What the runs of one version showed."""

    version: str
    state: ValueState
    runs: tuple[str, ...]  # ids
    group: int | None = None  # steady versions that agree share a number, and the oldest has 0
    reason: str = ""  # why it gave no values
    has_nothing: bool = False  # it was skipped because the script gives no values on any version
    is_chance: bool = False  # it is unstable, and some of its runs agree, so others may agree by chance
    # They are measured from the reference, or for an unstable version between two of its own runs.
    distances: tuple[Distance, ...] = ()
    ran_between: tuple[float, float] = (0, 0)  # when the first and last runs of a steady version started

    @property
    def max_abs(self) -> float | None:
        return _largest(each.max_abs for each in self.distances)

    @property
    def max_rel(self) -> float | None:
        return _largest(each.max_rel for each in self.distances)

    @property
    def tolerances(self) -> float | None:
        return _largest(each.tolerances for each in self.distances)

    def behaves_like(self, other: "VersionValues") -> bool:
        return (self.state, self.group) == (other.state, other.group)


def _largest(sizes: Iterable[float | None]) -> float | None:
    return max((size for size in sizes if size is not None), default=None)


@dataclass(frozen=True)
class ValueChange:
    """Between two steady versions of different groups."""

    before: str
    after: str
    # The oldest version in the group of `before`. Distances are taken from it, so that a slow drift adds up.
    measured_from: str
    distances: tuple[Distance, ...]  # those that differ

    def to_json(self) -> list[ValueChangeJson]:
        versions = {"before": self.before, "after": self.after, "measured_from": self.measured_from}
        return [
            json_of(each, ValueChangeJson, **versions, before_shows=each.before, after_shows=each.after)
            for each in self.distances
        ]


@dataclass(frozen=True)
class ValueHistory:
    """Which versions give which values: the answer of `farm compare`, and a part of a search for values."""

    scenario: str
    tolerance: Tolerance
    versions: tuple[VersionValues, ...]  # those that were tested, oldest first
    changes: tuple[ValueChange, ...] = ()
    reference: str | None = None  # the version that the others are measured against
    package: str = FIRST_PACKAGE
    axis: str | None = None  # None: several things vary, and each version is the label of an environment
    seed: int | None = None
    executed: int = 0
    notes: tuple[str, ...] = ()
    command: str = ""
    gaps: tuple[Gap, ...] = ()

    def of(self, version: str) -> VersionValues:
        return next(each for each in self.versions if each.version == version)

    def having(self, *states: ValueState) -> list[str]:
        return [each.version for each in self.versions if each.state in states]

    def change_at(self, before: str, after: str) -> ValueChange | None:
        return next((each for each in self.changes if (each.before, each.after) == (before, after)), None)

    @property
    def groups(self) -> list[list[str]]:
        steady = sorted(
            (each for each in self.versions if each.state == "steady"), key=lambda v: v.group or 0
        )
        return [[each.version for each in group] for _, group in groupby(steady, lambda each: each.group)]

    @property
    def conclusion(self) -> Literal["same", "differs", "unstable", "inconclusive"]:
        """A version on which the script fails, or that could not be tested, is never called the same."""
        if len(self.groups) > 1:
            return "differs"
        if self.having("unstable"):
            return "unstable"
        is_complete = not self.gaps and not self.having("fails", "skip") and len(self.having("steady")) > 1
        return "same" if is_complete else "inconclusive"

    def to_json(self) -> CompareJson:
        return json_of(
            self,
            CompareJson,
            schema=1,
            groups=[{"versions": versions} for versions in self.groups],
            unstable=self.having("unstable"),
            differences=[each for change in self.changes for each in change.to_json()],
            rtol=self.tolerance.rtol,
            atol=self.tolerance.atol,
        )
