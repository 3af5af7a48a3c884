"""Adds a project's requirements to a release: its pins, and packages that are newer than the release."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from farm.cache.uv import Unresolvable
from farm.catalog.index import Index
from farm.catalog.resolver import Resolution, Resolver, day_after
from farm.model.cell import Cell
from farm.model.errors import Pinned
from farm.model.requirements import applies_to, name_of
from farm.model.scenario import Scenario
from farm.model.units import listing
from farm.subjects.subject import Subject

LIFT = "add --lift-pins to test it anyway"


def pin_of(scenario: Scenario, package: str, subject: Subject, python: str) -> SpecifierSet:
    """The versions of a package that the project asks for."""
    names = subject.aliases if package == subject.name else (package,)
    requirements = (each for each in map(Requirement, scenario.dependencies) if applies_to(each, python))
    return SpecifierSet(",".join(str(each.specifier) for each in requirements if name_of(each) in names))


def check_pins(scenario: Scenario, cell: Cell, subject: Subject, python: str) -> None:
    if not scenario.project or scenario.project.lifts_pins:
        return
    for package, version in ((subject.name, cell.version), *cell.pins):
        pin = pin_of(scenario, package, subject, python)
        if not pin.contains(version, prereleases=True):
            raise Pinned(f"the project asks for {package}{pin}", LIFT)


def without_a_wheel(requirements: Iterable[str], python: str, index: Index) -> list[str]:
    """The requirements whose releases have wheels only for other Pythons."""
    found = []
    for each in map(Requirement, requirements):
        if each.specifier and applies_to(each, python):
            releases = index.matching(name_of(each), each.specifier)
            if releases and all(release.has_wheel and not release.wheel(python) for release in releases):
                found.append(f"{each.name}{each.specifier}")
    return found


@dataclass
class ProjectResolver:
    resolver: Resolver
    base: Resolution
    subject: str  # as a requirement
    aliases: Sequence[str]
    pins: Sequence[str]  # those of the cell, as requirements

    def resolve(
        self, requirements: Sequence[str], constraints: Sequence[str], *, lifts_pins: bool
    ) -> Resolution:
        """A constraint becomes a requirement once the environment has its package."""
        wanted, waiting = list(requirements), list(constraints)
        while True:
            resolution = self._within_the_pins(wanted, lifts_pins)
            installed = {file.name for file in resolution.files}
            due = [each for each in waiting if name_of(each) in installed]
            if not due:
                return resolution
            wanted, waiting = wanted + due, [each for each in waiting if each not in due]

    def _within_the_pins(self, requirements: Sequence[str], lifts_pins: bool) -> Resolution:
        python = self.base.python
        wanted = [each for each in map(Requirement, requirements) if applies_to(each, python)]
        try:
            return self._resolve(wanted)
        except Unresolvable as failure:
            resolution = self._with_pins_lifted(wanted, failure)
        chosen = {file.name: file.version for file in resolution.files}
        broken = [
            f"{each.name}{each.specifier}"
            for each in wanted
            if not each.specifier.contains(chosen.get(name_of(each), "0"), prereleases=True)
        ]
        if lifts_pins or not broken:
            return resolution
        why = "which this release rules out"
        if lacking := without_a_wheel(broken, python, self.resolver.index):
            broken, why = lacking, f"with no wheel for Python {python}"
        raise Pinned(f"the project asks for {listing(broken, 3)}, {why}", LIFT)

    def _with_pins_lifted(self, wanted: Sequence[Requirement], failure: Unresolvable) -> Resolution:
        """Lift the pins that the resolver complains of, and all of them only if that is not enough."""
        pinned = {name_of(each) for each in wanted if each.specifier}
        complaint = r"you require.*(?<![\w.-]){}[\[<>=!~]"
        lifted, last = set[str](), failure
        while lifted != pinned:
            named = {name for name in pinned - lifted if re.search(complaint.format(name), last.detail)}
            lifted |= named or pinned
            try:
                return self._resolve([_unpinned(each, lifted) for each in wanted])
            except Unresolvable as error:
                last = error
        raise failure

    def _resolve(self, wanted: Sequence[Requirement]) -> Resolution:
        """As of release day, or else as of the first day that had the packages which the project needs."""
        if cutoff := self.base.cutoff:
            first = max(filter(None, map(self._first_upload, wanted)), default=cutoff)
            with suppress(Unresolvable):
                return self._as_of(day_after(first) if first > cutoff else cutoff, wanted)
        return self._as_of(None, wanted)

    def _first_upload(self, requirement: Requirement) -> str | None:
        releases = self.resolver.index.matching(name_of(requirement), requirement.specifier)
        python = self.base.python
        uploads = (release.wheel(python) if release.has_wheel else release.source for release in releases)
        return min((upload.time for upload in uploads if upload and upload.time), default=None)

    def _as_of(self, cutoff: str | None, wanted: Sequence[Requirement]) -> Resolution:
        texts = [*map(str, wanted), *self.pins]
        return self.resolver.extend(replace(self.base, cutoff=cutoff), self.subject, texts, self.aliases)


def _unpinned(requirement: Requirement, names: set[str]) -> Requirement:
    copy = Requirement(str(requirement))
    if name_of(copy) in names:
        copy.specifier = SpecifierSet()
    return copy
