"""The results of searches."""

from dataclasses import dataclass, field
from typing import Literal

from farm.model.cell import Cell
from farm.model.run import Device
from farm.model.signature import Signature
from farm.model.verdict import Verdict

Change = Literal["introduced", "fixed", "changed", "slower", "faster"]
Conclusion = Literal["changes", "always", "never", "inconclusive"]


@dataclass(frozen=True)
class Point:
    """What a search saw at one tested version."""

    version: str
    verdict: Verdict
    line: str = "main"  # "main", a minor such as "2.16", or "nightly"
    order: int = 0  # 1 for the first version that the search looked at
    reason: str = ""
    signature: Signature | None = None
    runs: tuple[str, ...] = ()  # ids, with one that shows the verdict first
    failures: int = 0  # how many of the runs showed the symptom
    # Of a timing search:
    values: tuple[float, ...] = ()  # one for each usable run
    estimate: float | None = None
    interval: tuple[float, float] | None = None
    level: float | None = None  # the fitted step's height here


@dataclass(frozen=True)
class Culprit:
    package: str
    good: str | None  # None: not installed
    bad: str | None
    before: str | None = None  # the two releases of the package between which the change lies
    after: str | None = None
    tied: bool = False  # pins move it with another culprit, and no mix could clear it


@dataclass(frozen=True)
class Blame:
    scenario: str
    good: Cell
    bad: Cell
    conclusion: Literal["found", "no-difference", "inconclusive"]
    culprits: tuple[Culprit, ...] = ()  # several: needed together
    executed: int = 0
    notes: tuple[str, ...] = ()
    symptom: str = ""
    together: bool = True  # False: there are several causes, and all must be reverted
    compared: int = 0  # how many packages differ between the two cells


@dataclass(frozen=True)
class Transition:
    line: str
    before: str
    after: str
    change: Change
    untestable: tuple[str, ...] = ()  # between the two: the change is in one of these or in `after`
    confounders: tuple[str, ...] = ()  # what else changes here and was not ruled out
    ratio: float | None = None  # after over before
    interval: tuple[float, float] | None = None
    confidence: float | None = None
    compare: str | None = None  # a link to the commits in between
    approximate: bool = False  # the link crosses release branches
    reproduce: tuple[str, str] | None = None  # a command for each side, without farm
    blame: Blame | None = None
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Finding:
    scenario: str
    axis: str
    device: Device
    symptom: str
    conclusion: Conclusion  # of the tested versions only
    versions: tuple[str, ...]  # the whole range, in order
    points: tuple[Point, ...]  # in version order
    transitions: tuple[Transition, ...] = ()
    inferred: dict[str, Verdict] = field(default_factory=dict)  # untested versions. Absent: unknown
    package: str = "tensorflow"
    cell: Cell | None = None  # what stayed fixed, when the axis is not the package itself
    symptom_origin: str = ""  # such as "learned at 2.13.0, the reported version"
    metric: str | None = None
    unit: str = ""  # of the metric: "s", "B" or ""
    higher_is_better: bool = False
    executed: int = 0  # runs made for this search, not counting stored ones
    notes: tuple[str, ...] = ()
    command: str = ""  # the farm command that repeats the search
