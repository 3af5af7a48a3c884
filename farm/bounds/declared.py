"""A project's direct dependencies: what it declares of each, and which releases there are."""

from dataclasses import dataclass
from functools import cached_property

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from farm.cache.layers import side_by_side
from farm.catalog.dependency_locks import pythons_of_a_day
from farm.catalog.index import Release
from farm.catalog.source_releases import worth_searching
from farm.execution.environments import Environments
from farm.model.requirements import applies_to, has_lower_limit, name_of
from farm.model.versions import version_key


@dataclass(frozen=True)
class DirectDependency:
    name: str
    lines: tuple[Requirement, ...]  # there are several if their markers differ
    pythons: tuple[str, ...]  # those of the project on which it is required
    releases: dict[str, Release]  # those that farm may be able to install, oldest first
    left_out: tuple[str, ...] = ()  # the others, which are too old or too new for the Pythons

    @cached_property
    def versions(self) -> list[str]:
        return list(self.releases)

    @cached_property
    def _limits(self) -> dict[str, SpecifierSet]:
        """By Python."""
        own = {python: [each for each in self.lines if applies_to(each, python)] for python in self.pythons}
        return {python: SpecifierSet(",".join(str(each.specifier) for each in own[python])) for python in own}

    @cached_property
    def specifiers(self) -> list[SpecifierSet]:
        return list(dict.fromkeys(self._limits.values())) or [each.specifier for each in self.lines]

    @property
    def declared(self) -> str:
        def in_order(limits: SpecifierSet) -> str:
            return ",".join(sorted(map(str, limits), key=lambda clause: ">~=!<".index(clause[0])))

        return " or ".join(map(in_order, self.specifiers))

    @property
    def has_lower_bound(self) -> bool:
        return all(map(has_lower_limit, self.specifiers))

    @property
    def has_cap(self) -> bool:
        return all(any(each.operator[0] in "<=~" for each in limits) for limits in self.specifiers)

    def allows(self, version: str) -> bool:
        return any(limits.contains(version, prereleases=True) for limits in self.specifiers)

    @cached_property
    def allowed(self) -> list[str]:
        return list(filter(self.allows, self.versions))

    def pythons_for(self, version: str) -> list[str]:
        """Where the project allows this release. If it allows it nowhere, wherever it needs the package."""
        asked = [each for each in self.pythons if self._limits[each].contains(version, prereleases=True)]
        return asked if set(asked) & set(self.releases[version].pythons()) else list(self.pythons)

    def with_limits(self, specifier: str) -> list[str]:
        """Its lines, with another specifier."""
        lines = [Requirement(str(each)) for each in self.lines]
        for each in lines:
            each.specifier = SpecifierSet(specifier)
        return list(map(str, lines))


def direct_dependencies(environments: Environments) -> list[DirectDependency]:
    scenario, catalog = environments.scenario, environments.catalog
    assert scenario.project
    lines: dict[str, list[Requirement]] = {}
    for each in map(Requirement, scenario.project.own):
        lines.setdefault(name_of(each), []).append(each)

    def described(name: str) -> DirectDependency:
        own = lines[name]
        pythons = pythons_of_a_day(None, scenario.requires_python)
        pythons = [python for python in pythons if any(applies_to(each, python) for each in own)]
        every = catalog.releases(name) if pythons and catalog.index.releases(name) else []
        clauses = [clause for each in own for clause in each.specifier]
        named = {version_key(each.version)[0] for each in clauses if each.operator in (">=", "==", "~=")}
        has_finals = any(each.final for each in every)
        excluded = SpecifierSet(",".join(str(each) for each in clauses if each.operator == "!="))

        def counts(release: Release) -> bool:
            """A release that the project names counts, even if it is a pre-release or very old."""
            is_usual = release.final or not (has_finals or release.yanked)
            is_named = version_key(release.version)[0] in named and not release.yanked
            return (is_usual or is_named) and excluded.contains(release.version, prereleases=True)

        every = list(filter(counts, every))
        usable = {each.version: each for each in worth_searching(every) if set(each.pythons()) & set(pythons)}
        left_out = tuple(each.version for each in every if each.version not in usable)
        return DirectDependency(name, tuple(own), tuple(pythons), usable, left_out)

    return side_by_side(described, sorted(lines))
