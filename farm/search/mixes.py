"""Which mixes of the packages of a good and a bad environment can be installed."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion

from farm.model.cell import differences

Mix = frozenset[str]  # the packages that are as in the bad environment. The rest are as in the good one


@dataclass(frozen=True)
class Side:
    packages: dict[str, str]  # name to version
    requires: Mapping[str, Mapping[str, SpecifierSet]]  # what each asks of the others, on this Python

    def meets(self, name: str, specifier: SpecifierSet) -> bool:
        try:
            return name in self.packages and specifier.contains(self.packages[name], prereleases=True)
        except InvalidVersion:
            return True

    def broken_by(self, other: "Side") -> Iterator[tuple[str, str]]:
        """Each (package, requirement) that holds here, and would not with the other side's version."""
        for name, needs in self.requires.items():
            for need, specifier in needs.items():
                if self.meets(need, specifier) and not other.meets(need, specifier):
                    yield name, need


@dataclass(frozen=True)
class Swaps:
    good: Side
    bad: Side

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

    def steps(self, names: Iterable[str]) -> Sequence[Mix]:
        """`applying` for each name. A package comes before those that force it to change."""
        return sorted({self.applying([name]) for name in names}, key=lambda mix: (len(mix), sorted(mix)))


def _reach(names: Iterable[str], pairs: set[tuple[str, str]]) -> Mix:
    found = frozenset(names)
    while more := {target for source, target in pairs if source in found} - found:
        found |= more
    return found
