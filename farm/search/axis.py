"""The versions of an axis, arranged as the lines that are searched."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Literal

from farm.model.cell import Cell
from farm.model.finding import Finding, Phase
from farm.model.run import Device
from farm.model.versions import in_order, is_nightly, minor_of, version_key

Survey = Literal["minors", "all"]
MOST_LANDMARKS = 32


@dataclass(frozen=True)
class Lines:
    main: tuple[str, ...]
    landmarks: tuple[str, ...]  # the versions of `main` to test when there is no better place to look
    patches: dict[str, tuple[str, ...]] = field(default_factory=dict)  # by minor, its main release first
    nightlies: tuple[str, ...] = ()

    @property
    def releases(self) -> tuple[str, ...]:
        if not self.patches:
            return self.main
        return tuple(in_order([*self.main, *(patch for line in self.patches.values() for patch in line)]))

    @property
    def versions(self) -> tuple[str, ...]:
        return tuple(in_order([*self.releases, *self.nightlies])) if self.nightlies else self.releases

    def line_of(self, version: str) -> str:
        if version in self.main:
            return "main"
        return "nightly" if version in self.nightlies else minor_of(version)


def release_tree(versions: Sequence[str]) -> Lines:
    """The first release of each minor is the main line. Patches come out later, and carry backports."""
    nightlies = tuple(in_order(filter(is_nightly, versions)))
    releases = in_order(set(versions) - set(nightlies))
    minors = {minor: tuple(line) for minor, line in groupby(releases, minor_of)}
    main = tuple(line[0] for line in minors.values())
    return Lines(main, main, {minor: line for minor, line in minors.items() if len(line) > 1}, nightlies)


def single_line(values: Sequence[str]) -> Lines:
    """Any other axis, in the order given. The landmarks of a long axis are its minors, or a sample."""
    main = tuple(values)
    if len(main) <= MOST_LANDMARKS:
        return Lines(main, main)
    landmarks = main
    if all(version_key(value)[0].release != (0,) for value in main):
        landmarks = tuple(next(line) for _, line in groupby(main, minor_of))
    sample = main[:: math.ceil(len(main) / MOST_LANDMARKS)]
    if landmarks == main:
        landmarks = sample
    elif len(landmarks) < MOST_LANDMARKS / 4:
        landmarks += sample
    return Lines(main, tuple(dict.fromkeys(landmarks)))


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
