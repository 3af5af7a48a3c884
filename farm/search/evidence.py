"""What one search knows of each version on its axis. Each kind of judge has a subclass."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Literal

from farm.execution.runner import Runner
from farm.model.cell import Cell, Lock
from farm.model.finding import Change, Finding, Point, Transition
from farm.model.verdict import Verdict
from farm.search.axis import Axis

State = Literal[
    "pass",  # it ran well, or it gave a value
    "fail",  # it shows the symptom
    "variant",  # it fails, but the symptom's statement fails differently or the symptom's test passes
    "other",  # it has an unrelated failure, which may hide the symptom
    "absent",  # it lacks a name that the script uses
    "skip",  # it could not be tested
]
DECISIVE: tuple[State, ...] = ("fail", "pass", "variant")
VERDICT_OF: dict[State, Verdict] = {
    "pass": "pass",
    "fail": "fail",
    "variant": "other",
    "other": "other",
    "absent": "skip",
    "skip": "skip",
}
Wanted = dict[str, int]  # how many runs each version should have, with those that it has


@dataclass(frozen=True)
class Need:
    """Runs that go side by side."""

    stage: Literal["narrowing", "confirming", "further"]  # further: the known changes are settled
    runs: Wanted
    only: Mapping[str, frozenset[str]] = field(default_factory=dict)  # by version: the only tests to run


@dataclass(frozen=True)
class Line:
    """Versions that follow from each other, and so are compared with each other."""

    name: str  # "main", a minor such as "2.16", or "nightly"
    versions: Sequence[str]
    landmarks: Collection[str] = ()  # where to look for a change between versions that are alike


@dataclass(frozen=True)
class Boundary:
    """Two positions on a line whose results differ, with no decisive result between them."""

    low: int
    high: int
    change: Change


class Evidence(ABC):
    """Each choice depends on the runs so far alone. So a search that was interrupted carries on."""

    is_flaky = False  # whether one run proves little, because the symptom does not show every time
    # Whether two versions can be compared only if they ran together. The lines are then searched one after
    # another, and no patch takes the place of a main release, since that would drop a comparison.
    goes_in_rounds = False
    is_hopeless = False  # whether no further run can give an answer

    def __init__(self, runner: Runner, axis: Axis, symptom: str) -> None:
        self.runner, self.axis = runner, axis
        self.fewest_runs = runner.repeat
        device, cell = runner.environments.device, None if axis.is_subject else axis.base
        blank = Finding(runner.scenario.name, axis.name, device, symptom, "inconclusive", axis.versions, ())
        self.blank = replace(blank, package=axis.base.package, cell=cell)  # `finding` fills it in

    @abstractmethod
    def gather(self, need: Need) -> None:
        """Make the runs, and take in their results."""

    @abstractmethod
    def runs(self, version: str) -> int: ...

    @abstractmethod
    def state(self, version: str) -> State | None:
        """None if it has not run."""

    @abstractmethod
    def needs(self, line: Line) -> Iterator[Need]:
        """What a line needs, the most important first. The search skips each need that is met."""

    @abstractmethod
    def finding(self, lines: Sequence[Line]) -> Finding:
        """The answer, when these lines need no more runs."""

    def first_needs(self) -> Iterator[Need]:
        """The needs that come before those of any line."""
        yield Need("narrowing", dict.fromkeys(self.axis.starts, 1))

    def last_needs(self) -> Iterator[Need]:
        """The needs that come after those of all lines, such as the runs that justify "never"."""
        yield from ()

    def first_target(self, version: str) -> Cell | Lock:
        """Where the first run of a version would be made."""
        return self.axis.target(version)

    def early_finding(self, main: Line) -> Finding | None:
        """The answer on the main line, if what the search goes on to check cannot overturn it."""
        return None

    def so_far(self) -> Finding:
        """What the runs show, for a search that was interrupted. It makes no run."""
        main = self.axis.main
        steps, notes = [], []
        for each in self.boundaries(main):
            before, *between, after = main[each.low : each.high + 1]
            if each.change in ("introduced", "fixed"):
                steps.append(Transition("main", before, after, each.change, untried=tuple(between)))
            else:
                notes.append(f"So far, {before} and {after} seem to differ.")
        points = (Point(each, VERDICT_OF[state]) for each in self.tested if (state := self.state(each)))
        return replace(self.blank, points=tuple(points), transitions=tuple(steps), notes=tuple(notes))

    @property
    def tested(self) -> list[str]:
        return [version for version in self.axis.versions if self.runs(version)]

    def having(self, *states: State) -> list[str]:
        return [version for version in self.axis.versions if self.state(version) in states]

    def alike(self, one: str, other: str) -> bool:
        """Whether two tested versions give no reason to look between them."""
        return self.state(one) == self.state(other)

    def change(self, before: str, after: str) -> Change | None:
        """What changes between two decisive versions. Two ways of failing are no change."""
        if self.state(before) == self.state(after) and (
            self.state(before) != "pass" or self.alike(before, after)
        ):
            return None
        return "changed"

    def boundaries(self, line: Sequence[str]) -> list[Boundary]:
        """Unrelated failures are ignored, unless they come after the last decisive result."""
        states = [self.state(version) for version in line]
        places = [place for place, state in enumerate(states) if state in DECISIVE]
        if places and "other" in states[places[-1] :]:
            places.append(states.index("other", places[-1]))
        changes = ((low, high, self.change(line[low], line[high])) for low, high in pairwise(places))
        return [Boundary(low, high, change) for low, high, change in changes if change]

    def must_search(self, branch: Sequence[str]) -> bool:
        """Whether these patches or nightlies have the reported version, or differ from the main line."""
        axis = self.axis
        for version in branch:
            if self.state(version) in DECISIVE:
                older = [each for each in axis.main if axis.place[each] < axis.place[version]]
                known = [each for each in older if self.state(each) in DECISIVE]
                if version == axis.reported or not known or self.change(known[-1], version):
                    return True
        return False
