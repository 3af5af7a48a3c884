"""Mixes of the packages of a good and a bad environment: which can be installed, and their locks."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion

from farm.execution.environments import Environments
from farm.model.cell import File, Lock, differences
from farm.model.errors import Untestable

Mix = frozenset[str]  # the packages that are as in the bad environment. The rest are as in the good one
BEHIND = " (behind)"


@dataclass(frozen=True)
class Installed:
    packages: dict[str, str]  # name to version
    requires: Mapping[str, Mapping[str, SpecifierSet]]  # what each asks of the others, on this Python

    def meets(self, name: str, specifier: SpecifierSet) -> bool:
        try:
            return name in self.packages and specifier.contains(self.packages[name], prereleases=True)
        except InvalidVersion:
            return True

    def broken_by(self, other: "Installed") -> Iterator[tuple[str, str]]:
        """Each (package, requirement) that holds here, and would not with the other side's version."""
        for name, needs in self.requires.items():
            for need, specifier in needs.items():
                if self.meets(need, specifier) and not other.meets(need, specifier):
                    yield name, need


@dataclass(frozen=True)
class Swaps:
    good: Installed
    bad: Installed

    @cached_property
    def changed(self) -> dict[str, tuple[str | None, str | None]]:
        return differences(self.good.packages, self.bad.packages)

    @cached_property
    def _forces(self) -> set[tuple[str, str]]:
        """Each (a, b) where a cannot be as in the bad environment unless b is too."""
        pairs = {
            *self.bad.broken_by(self.good),
            *((need, name) for name, need in self.good.broken_by(self.bad)),
        }
        return {pair for pair in pairs if self.changed.keys() >= set(pair)}

    def applying(self, names: Iterable[str]) -> Mix:
        """These packages, and all that must change with them to keep their pins."""
        return _reach(names, self._forces)

    def dragged_back(self, names: Iterable[str]) -> Mix:
        """These packages, and all that must be put back to the good version when they are."""
        return _reach(names, {(forced, forcer) for forcer, forced in self._forces})

    def reverting(self, names: Iterable[str]) -> Mix:
        return frozenset(self.changed) - self.dragged_back(names)

    def without_requirement(self, name: str, need: str) -> "Swaps":
        """As if one package accepted any version of another."""

        def freed(side: Installed) -> Installed:
            others = {each: wanted for each, wanted in side.requires.get(name, {}).items() if each != need}
            return Installed(side.packages, {**side.requires, name: others})

        return Swaps(freed(self.good), freed(self.bad))

    def in_order(self, names: Iterable[str]) -> list[str]:
        """A package comes before those that force it to change. Of a cycle, only one is listed."""
        by_mix = {self.applying([name]): name for name in sorted(names)}
        return [by_mix[mix] for mix in sorted(by_mix, key=lambda mix: (len(mix), sorted(mix)))]


def _reach(names: Iterable[str], pairs: set[tuple[str, str]]) -> Mix:
    found = frozenset(names)
    while more := {target for source, target in pairs if source in found} - found:
        found |= more
    return found


def on_one_python(environments: Environments, good: Lock, bad: Lock) -> tuple[Lock, Lock] | None:
    """The same two cells on a Python that both can use. If possible, only one of them changes its Python."""

    def on(lock: Lock, python: str) -> Lock:
        return lock if lock.cell.python == python else environments.lock(replace(lock.cell, python=python))

    if good.cell.python == bad.cell.python:
        return good, bad
    shared = [each for each in environments.pythons(good.cell) if each in environments.pythons(bad.cell)]
    preferred = (good.cell.python, bad.cell.python)  # moving the bad side is cheaper: one failure proves it
    for python in sorted(shared, key=lambda each: (*preferred, each).index(each)):
        with suppress(Untestable):
            return on(good, python), on(bad, python)
    return None


@dataclass(frozen=True)
class Mixer:
    """For two locks on one Python."""

    environments: Environments
    good: Lock
    bad: Lock

    @cached_property
    def swaps(self) -> Swaps:
        return Swaps(self._side(self.good), self._side(self.bad))

    def lock(self, mix: Mix) -> Lock:
        """Put together from the two locks' own files, with no resolver to move anything else."""
        if not mix or mix == set(self.swaps.changed):
            return self.bad if mix else self.good
        good, bad = self._files(self.good), self._files(self.bad)
        chosen = {name: file for name, file in good.items() if name not in mix}
        chosen |= {name: file for name, file in bad.items() if name in mix}
        package = self.good.cell.package
        host, hosted = (self.bad, bad) if package in mix else (self.good, good)
        swapped = {
            name: chosen[name].version if name in chosen else "absent"
            for name in self.swaps.changed
            if chosen.get(name) != hosted.get(name)
        }
        cell = replace(host.cell.with_pins(swapped), mixed=True)
        return replace(host, cell=cell, files=(*host.having("python"), *chosen.values()))

    def _files(self, lock: Lock) -> dict[str, File]:
        files = {}
        for file in lock.files:
            if file.role == "subject":
                files[lock.cell.package] = file
            elif file.role != "python":
                suffix = BEHIND if file.role == "behind" else ""
                files[self._name(file.name) + suffix] = file
        return files

    def _name(self, distribution: str) -> str:
        """A nightly holds the same modules as its release, so the two are one package."""
        stem = distribution.removesuffix("-nightly")
        return stem if stem in self.good.packages or stem in self.bad.packages else distribution

    def _side(self, lock: Lock) -> Installed:
        files = self._files(lock)
        requires = {name: self._needs(lock, file) for name, file in files.items()}
        return Installed({name: file.version for name, file in files.items()}, requires)

    def _needs(self, lock: Lock, file: File) -> dict[str, SpecifierSet]:
        needs: dict[str, SpecifierSet] = {}
        for distribution, specifier in self.environments.needs(lock, file).items():
            name = self._name(distribution)
            needs[name] = needs.get(name, SpecifierSet()) & specifier
        return needs
