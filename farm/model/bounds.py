"""The releases of each dependency on which a project's suite passes, beside those that the project allows."""

from dataclasses import dataclass, field
from typing import Literal

from farm.model.answers import BoundsJson, json_of
from farm.model.gaps import Gap

Problem = Literal[
    "false_lower",  # the lower bound allows a release that fails
    "missing_cap",  # there is no cap, and a newer release fails
    "high_cap",  # the cap allows a release that fails
    "broken_release",  # an allowed release fails, between two that pass
    "missing_lower",
    "high_lower",  # an older release passes too
    "needless_cap",  # the newest release passes, and the cap rules it out
    "low_cap",  # a newer release passes too, but not the newest
]
FALSE: tuple[Problem, ...] = ("false_lower", "missing_cap", "high_cap", "broken_release")


@dataclass(frozen=True)
class TriedRelease:
    version: str
    state: Literal["pass", "fail", "lost", "skip"]  # "lost": no test fails, but too many do not run
    python: str | None = None
    reason: str = ""  # the error, or why it could not be tested
    tests: tuple[str, ...] = ()  # some of those that fail
    is_confirmed: bool = False  # it fails in every environment that farm could think of, and every time
    needs: str | None = None  # it fails only because it requires this release of another dependency
    installed: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Bound:
    package: str
    declared: str  # a specifier, which is empty if the project sets no limit
    specifier: str  # the declared one, if no release is known to pass
    lines: tuple[str, ...]  # to paste, with the extras and the markers
    lowest: str | None = None
    highest: str | None = None
    problems: tuple[Problem, ...] = ()
    releases: tuple[TriedRelease, ...] = ()  # oldest first
    inferred: tuple[str, ...] = ()  # those that `specifier` allows, and on which the suite did not run


@dataclass(frozen=True)
class Together:
    """One end of all the ranges, in one environment."""

    end: Literal["lowest", "highest"]
    passes: bool
    python: str | None  # of `versions`
    versions: dict[str, str] = field(default_factory=dict)  # that end, or else the nearest set that passes
    reason: str = ""


@dataclass(frozen=True)
class Bounds:
    scenario: str
    bounds: tuple[Bound, ...]
    together: tuple[Together, ...] = ()
    verified: bool = False
    executed: int = 0
    notes: tuple[str, ...] = ()
    gaps: tuple[Gap, ...] = ()
    command: str = ""

    @property
    def false(self) -> list[Bound]:
        """Those whose declared range allows a release that fails."""
        return [each for each in self.bounds if not set(FALSE).isdisjoint(each.problems)]

    @property
    def is_inconclusive(self) -> bool:
        return not any(each.lowest for each in self.bounds)

    def to_json(self) -> BoundsJson:
        return json_of(self, BoundsJson, schema=1)
