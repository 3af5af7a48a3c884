"""Locks made out of a good and a bad one."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from email import message_from_bytes
from functools import cached_property

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from farm.cache.layers import layers_of
from farm.model.cell import File, Lock
from farm.model.errors import Untestable
from farm.model.scenario import Scenario
from farm.search.mixes import Mix, Side, Swaps
from farm.workflows.session import Session

BEHIND = " (behind)"


def on_one_python(session: Session, scenario: Scenario, good: Lock, bad: Lock) -> tuple[Lock, Lock] | None:
    """The same two cells on a Python that both can use, moving only one of them if that will do."""
    if good.cell.python == bad.cell.python:
        return good, bad
    offered = [session.catalog.pythons(lock.cell) for lock in (good, bad)]
    own = (good.cell.python, bad.cell.python)  # moving the bad cell is cheaper: one failure proves it
    shared = sorted(
        (p for p in offered[0] if p in offered[1]), key=lambda python: (*own, python).index(python)
    )
    for python in shared:
        with suppress(Untestable):
            return _on(session, scenario, good, python), _on(session, scenario, bad, python)
    return None


def _on(session: Session, scenario: Scenario, lock: Lock, python: str) -> Lock:
    return (
        lock
        if lock.cell.python == python
        else session.prober.lock(scenario, replace(lock.cell, python=python))
    )


@dataclass(frozen=True)
class Mixer:
    """For two locks on one Python."""

    session: Session
    good: Lock
    bad: Lock

    @cached_property
    def swaps(self) -> Swaps:
        return Swaps(self._side(self.good), self._side(self.bad))

    def lock(self, mix: Mix) -> Lock:
        """Put together from the two locks' own files, with no resolver to move anything else."""
        if not mix or mix == set(self.swaps.changed):
            return self.bad if mix else self.good
        good, bad = self.files(self.good), self.files(self.bad)
        chosen = {name: file for name, file in good.items() if name not in mix}
        chosen |= {name: file for name, file in bad.items() if name in mix}
        package = self.good.cell.package
        host, hosted = (self.bad, bad) if package in mix else (self.good, good)
        swapped = {
            name: chosen[name].version if name in chosen else "absent"
            for name in self.swaps.changed
            if chosen.get(name) != hosted.get(name)
        }
        cell = replace(host.cell, pins=tuple(sorted({**dict(host.cell.pins), **swapped}.items())), mixed=True)
        return replace(host, cell=cell, files=(*host.having("python"), *chosen.values()))

    def files(self, lock: Lock) -> dict[str, File]:
        return {
            lock.cell.package
            if file.role == "subject"
            else self._name(file.name) + BEHIND * (file.role == "behind"): file
            for file in lock.files
            if file.role != "python"
        }

    def _name(self, distribution: str) -> str:
        """A nightly holds the same modules as its release, so the two are one package."""
        stem = distribution.removesuffix("-nightly")
        return stem if stem in self.good.packages or stem in self.bad.packages else distribution

    def _side(self, lock: Lock) -> Side:
        files = self.files(lock)
        requires = {name: self._needs(lock, file) for name, file in files.items()}
        return Side({name: file.version for name, file in files.items()}, requires)

    def _needs(self, lock: Lock, file: File) -> dict[str, SpecifierSet]:
        needs: dict[str, SpecifierSet] = {}
        for requirement in self._requirements(lock, file):
            name = self._name(canonicalize_name(requirement.name))
            needs[name] = needs.get(name, SpecifierSet()) & requirement.specifier
        return needs

    def _requirements(self, lock: Lock, file: File) -> Iterator[Requirement]:
        python = str(lock.cell.python)
        full = lock.packages.get("python", python)
        place = {
            "python_version": python,
            "python_full_version": full,
            "implementation_version": full,
            "extra": "",
        }
        lines = self.session.catalog.memo.remember(
            ("requires", file.sha256), list[str], lambda: self._read(lock, file)
        )
        for line in lines:
            with suppress(InvalidRequirement):  # old wheels hold some, and installers pass over them too
                requirement = Requirement(line)
                if not requirement.marker or requirement.marker.evaluate(place):
                    yield requirement

    def _read(self, lock: Lock, file: File) -> list[str]:
        """Requires-Dist, from the unpacked package if it is at hand, else from the index."""
        layer = next(layer for layer in layers_of(lock, headers=False) if layer.files == (file,))
        unpacked = self.session.layers.cache.files(layer.key).glob("site/*.dist-info/METADATA")
        metadata = next((path.read_bytes() for path in unpacked), b"")
        if not metadata and file.format == "wheel":
            with self.session.catalog.web.open_wheel(file) as wheel:
                members = (
                    name for name in wheel.namelist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", name)
                )
                metadata = next(map(wheel.read, members), b"")
        return list(map(str, message_from_bytes(metadata).get_all("Requires-Dist", [])))
