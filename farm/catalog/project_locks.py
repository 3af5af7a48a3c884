"""Adds a project's requirements to a release: its pins, newer packages, and packages without a wheel."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from packaging.requirements import Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from farm.cache.uv import Unresolvable
from farm.catalog.index import Index, Release
from farm.catalog.own_builds import OwnBuild
from farm.catalog.resolver import Resolution, Resolver, day_after
from farm.model.cell import Cell
from farm.model.errors import Pinned
from farm.model.requirements import applies_to, name_of
from farm.model.scenario import Scenario
from farm.model.units import listing
from farm.subjects.subject import Subject

BuildFromSource = Callable[[str, Release, str], OwnBuild]  # takes a name, a release and a Python
LIFT = "add --lift-pins to test it anyway"
_NO_WHEELS = re.compile(r"Wheels are required for `([\w.-]+)`")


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
    build: BuildFromSource | None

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
        named = {name for name in pinned if re.search(complaint.format(name), failure.detail)}
        for lifted in filter(None, [named] if named == pinned else [named, pinned]):
            with suppress(Unresolvable):
                return self._resolve([_unpinned(each, lifted) for each in wanted])
        raise failure

    def _resolve(self, wanted: Sequence[Requirement]) -> Resolution:
        """As of release day, or else as of the first day that had the packages which the project needs."""
        if cutoff := self.base.cutoff:
            first = max(filter(None, map(self._first_upload, wanted)), default=cutoff)
            with suppress(Unresolvable):
                return self._with_builds(day_after(first) if first > cutoff else cutoff, wanted)
        return self._with_builds(None, wanted)

    def _first_upload(self, requirement: Requirement) -> str | None:
        releases = self.resolver.index.matching(name_of(requirement), requirement.specifier)
        python = self.base.python
        uploads = (release.wheel(python) if release.has_wheel else release.uploads[0] for release in releases)
        return min((upload.time for upload in uploads if upload and upload.time), default=None)

    def _with_builds(self, cutoff: str | None, wanted: Sequence[Requirement]) -> Resolution:
        base = replace(self.base, cutoff=cutoff)
        built: dict[str, str] = {}
        while True:
            texts = [
                *(str(each) for each in wanted if name_of(each) not in built),
                *self.pins,
                *built.values(),
            ]
            try:
                return self.resolver.extend(base, self.subject, texts, self.aliases)
            except Unresolvable as failure:
                names = set(map(canonicalize_name, _NO_WHEELS.findall(failure.detail))) - built.keys()
                sources = {name: self._source(name, wanted, failure, cutoff) for name in sorted(names)}
                if not self.build or not any(sources.values()):
                    raise
                for name, release in sources.items():
                    if release:
                        self.resolver.own.add(build := self.build(name, release, base.python))
                        built[name] = f"{name}=={build.release.version}"

    def _source(
        self, name: str, wanted: Iterable[Requirement], failure: Unresolvable, cutoff: str | None
    ) -> Release | None:
        """The release to build. One with wheels for other Pythons is not built, as that would take long."""
        specifier = SpecifierSet(",".join(str(each.specifier) for each in wanted if name_of(each) == name))
        pattern = rf"(?:depends? on|require|and) {re.escape(name)}((?:[<>=!~]=?[\w.*]*[\w*],?)+)"
        if asked := re.search(pattern, failure.detail):
            with suppress(InvalidSpecifier):
                specifier &= SpecifierSet(asked[1].rstrip(","))
        releases = [each for each in self.resolver.index.matching(name, specifier) if not each.yanked]
        in_time = [each for each in releases if not cutoff or (each.uploads[0].time or "") <= cutoff]
        chosen = in_time[-1:] or releases[:1]
        return chosen[0] if chosen and not chosen[0].has_wheel else None


def _unpinned(requirement: Requirement, names: set[str]) -> Requirement:
    copy = Requirement(str(requirement))
    if name_of(copy) in names:
        copy.specifier = SpecifierSet()
    return copy
