"""What a search varies: which environments, in which order, and on which branches.

A search treats a version only as a name. What it needs to know about releases is worked out here.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from typing import Literal

from farm.model.cell import Cell, Lock
from farm.model.versions import in_order, is_nightly, minor_of, version_key

Survey = Literal["minors", "all"]
MOST_LANDMARKS = 32


@dataclass(frozen=True)
class Axis:
    name: str  # a package, or one of BUILT_IN_AXES
    base: Cell  # what stays fixed
    versions: tuple[str, ...]  # all of them, in order
    main: tuple[str, ...]  # the line that is searched first
    landmarks: tuple[str, ...]  # the versions of `main` to test when there is no better place to look
    patches: dict[str, tuple[str, ...]] = field(default_factory=dict)  # by minor, its main release first
    nightlies: tuple[str, ...] = ()
    reported: str | None = None  # one of the versions
    survey: Survey | None = None  # which versions must be tested, whatever the others show
    notes: tuple[str, ...] = ()
    targets: Mapping[str, Cell | Lock] = field(default_factory=dict)  # by version, in place of its cell
    # By version of `main`: the cell of a build that costs less to download. It may be the version's own cell.
    smaller_builds: Mapping[str, Cell] = field(default_factory=dict)

    @classmethod
    def line(cls, name: str, base: Cell, versions: Sequence[str]) -> "Axis":
        """One line in the order given, such as dates, commits or Pythons."""
        return cls(name, base, tuple(versions), tuple(versions), _landmarks(tuple(versions)))

    @classmethod
    def tree(cls, name: str, base: Cell, versions: Sequence[str]) -> "Axis":
        """The first release of each minor is the main line. Patches come out later, and carry backports."""
        nightlies = tuple(in_order(filter(is_nightly, versions)))
        releases = in_order(set(versions) - set(nightlies))
        minors = {minor: tuple(line) for minor, line in groupby(releases, minor_of)}
        main = tuple(line[0] for line in minors.values())
        patches = {minor: line for minor, line in minors.items() if len(line) > 1}
        return cls(name, base, tuple(in_order(versions)), main, main, patches, nightlies)

    @classmethod
    def between(cls, name: str, base: Cell, targets: Mapping[str, Cell | Lock]) -> "Axis":
        """Any environments, each under a name of its own. All of them are tested."""
        return replace(cls.line(name, base, list(targets)), targets=targets, survey="all")

    def cell(self, version: str) -> Cell:
        return self.base.at(self.name, version)

    def target(self, version: str) -> Cell | Lock:
        return self.targets.get(version) or self.cell(version)

    @property
    def is_subject(self) -> bool:
        return self.name == self.base.package

    @cached_property
    def place(self) -> dict[str, int]:
        """The position of each version in `versions`."""
        return {version: place for place, version in enumerate(self.versions)}

    @cached_property
    def releases(self) -> tuple[str, ...]:
        return tuple(version for version in self.versions if version not in self.nightlies)

    @cached_property
    def branch(self) -> dict[str, str]:
        """The key in `patches` of each version that is on one of those lines."""
        return {version: name for name, line in self.patches.items() for version in line}

    @property
    def surveyed(self) -> tuple[str, ...]:
        return {None: (), "minors": self.landmarks, "all": self.releases}[self.survey]

    @property
    def starts(self) -> list[str]:
        """Where a search starts: the reported version, its main release, the two ends and the survey."""
        starts = [self.reported] if self.reported else []
        if self.reported in self.branch:
            starts.append(self.patches[self.branch[self.reported]][0])
        return list(dict.fromkeys([*starts, *self.main[-1:], *self.main[:1], *self.surveyed]))

    def line_of(self, version: str) -> str:
        if version in self.main:
            return "main"
        return self.branch.get(version, "nightly")

    def nightlies_between(self, before: str, after: str) -> list[str]:
        return [each for each in self.nightlies if self.place[before] < self.place[each] < self.place[after]]

    def flattened(self) -> "Axis":
        """The same versions as one line, with each patch after its main release."""
        landmarks = self.landmarks
        if _are_releases(landmarks):
            landmarks = tuple(first_of_each_minor(landmarks))
        return replace(self, main=self.versions, landmarks=landmarks, patches={}, nightlies=())


def first_of_each_minor(releases: Sequence[str]) -> list[str]:
    return [next(line) for _, line in groupby(releases, minor_of)]


def _are_releases(versions: Sequence[str]) -> bool:
    """Dates and commits are not."""
    return all(version_key(each)[0].release != (0,) for each in versions)


def _landmarks(line: tuple[str, ...]) -> tuple[str, ...]:
    """All of a short line. A long one has its minors, and an even sample if those are too few."""
    if len(line) <= MOST_LANDMARKS:
        return line
    sample = line[:: math.ceil(len(line) / MOST_LANDMARKS)]
    minors = tuple(first_of_each_minor(line)) if _are_releases(line) else line
    if minors == line:
        return sample
    if len(minors) < MOST_LANDMARKS / 4:
        return tuple(dict.fromkeys(minors + sample))
    return minors
