"""What a saved environment holds on Linux with one Python."""

from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from farm.config.settings import Settings
from farm.model.errors import InputError
from farm.model.requirements import name_of
from farm.model.scenario import Scenario
from farm.model.versions import normal_version
from farm.preparation.axes import asks_for
from farm.scenario.package_lists import read_package_list
from farm.scenario.requirements import PackageLine, PackageList
from farm.subjects import DEFAULT_SUBJECT, SUBJECTS
from farm.subjects.subject import Subject


@dataclass(frozen=True)
class SavedList:
    file: str
    packages: PackageList
    subject: Subject

    def package(self, line: PackageLine) -> str:
        """The line's name. Another build of the subject, such as that for macOS, counts as the subject."""
        own = self.subject.name
        return own if line.name in (*self.subject.aliases, f"{own}-macos", f"{own}-intel") else line.name

    @property
    def names(self) -> set[str]:
        return {self.package(line) for line in self.packages.lines if line.name}

    @property
    def released_names(self) -> set[str]:
        return {self.package(line) for line in self.packages.lines if not line.unusable}

    def on(self, python: str) -> tuple[dict[str, SpecifierSet], list[Requirement]]:
        """The versions that it allows of each package, and the pins that another pin overrules.

        Of several pins of one package, the newest under the package's own name counts.
        """
        lines = self.packages.lines_on(python)
        # As for pip, a checkout or a file takes the place of any release of that name.
        replaced = {self.package(line) for line in lines if line.unusable}
        by_name: dict[str, list[Requirement]] = {}
        for line in lines:
            if line.requirement and self.package(line) not in replaced:
                by_name.setdefault(self.package(line), []).append(line.requirement)
        wanted, overruled = dict.fromkeys(by_name, SpecifierSet()), []
        for name, requirements in by_name.items():
            best = max(requirements, key=lambda each: _rank_of_pin(each, name))
            for each in requirements:
                if exact(each.specifier) and each.specifier != best.specifier:
                    overruled.append(each)
                else:
                    wanted[name] &= each.specifier
        return wanted, overruled


def _rank_of_pin(requirement: Requirement, package: str) -> tuple[bool, bool, Version]:
    version = exact(requirement.specifier)
    return bool(version), name_of(requirement) == package, Version(version or "0")


def exact(specifier: SpecifierSet) -> str | None:
    """The version, if the specifier pins one."""
    versions = (normal_version(clause.version) for clause in specifier if clause.operator in ("==", "==="))
    return next(filter(None, versions), None)


def read_lists(settings: Settings, scenario: Scenario, *paths: Path) -> tuple[SavedList, SavedList]:
    """The good list and the bad one. If TensorFlow is not in both, their subject is another package."""
    good, bad = (
        SavedList(each.name, read_package_list(each.expanduser()), settings.subject) for each in paths
    )
    subject = replace(settings, package=_shared_package(scenario, good, bad)).subject
    good, bad = replace(good, subject=subject), replace(bad, subject=subject)
    if good.file == bad.file:
        return replace(good, file=f"the good {good.file}"), replace(bad, file=f"the bad {bad.file}")
    return good, bad


def _shared_package(scenario: Scenario, good: SavedList, bad: SavedList) -> str:
    """Every environment is a release of one package, which both lists must have."""
    asked, shared = good.subject.name, good.names & bad.names
    for one, other in ((good, bad), (bad, good)):
        if any(line.is_a_place and not line.name for line in one.packages.lines):
            shared |= other.released_names & {asked}  # that line may be the subject
    if asked in shared:
        return asked
    shared &= good.released_names | bad.released_names
    if asked != DEFAULT_SUBJECT.name or not shared:
        missing = f"{asked} is not in" if shared else "no package is in"
        raise InputError(f"{missing} both {good.file} and {bad.file}", "name one that is with --package")
    # A list of conda's has libraries that no index has, but the build of a Python package says "py".
    lines = good.packages.lines + bad.packages.lines
    unlikely = {line.name for line in lines if line.origin and "py" not in line.origin}
    released = good.released_names & bad.released_names

    def rank(name: str) -> tuple[object, ...]:
        return (
            name not in released,
            not asks_for(scenario, name),
            name in unlikely,
            name not in SUBJECTS,
            name,
        )

    return min(shared, key=rank)
