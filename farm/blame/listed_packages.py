"""What a saved environment holds on Linux with one Python."""

from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from farm.catalog.project_locks import applies_to
from farm.config.settings import Settings
from farm.model.errors import InputError
from farm.model.scenario import Scenario
from farm.preparation.axes import asks_for
from farm.scenario.package_lists import read_package_list
from farm.scenario.saved_environment import Line, SavedEnvironment
from farm.subjects import DEFAULT_SUBJECT, SUBJECTS
from farm.subjects.subject import Subject


@dataclass(frozen=True)
class Listed:
    file: str
    saved: SavedEnvironment

    @classmethod
    def read(cls, path: Path) -> "Listed":
        return cls(path.name, read_package_list(path.expanduser()))

    def names(self, subject: Subject) -> set[str]:
        return {name_of(line.requirement, subject) for line in self.saved.lines if line.requirement}

    def released_names(self, subject: Subject) -> set[str]:
        return {name_of(each, subject) for each in self.saved.wanted}

    def lines_on(self, python: str) -> list[Line]:
        """Those whose markers hold, on the line itself and on some path to it through a lock's graph."""
        lines = [
            each for each in self.saved.lines if not each.requirement or applies_to(each.requirement, python)
        ]
        starts = {line for line in lines if line.needed_by is None}
        edges = [
            (line, edge)
            for line in lines
            for edge in line.needed_by or ()
            if applies_to(edge.requirement, python)
        ]
        reached = {(line, "") for line in starts}  # each with an extra that is asked of it
        while True:
            found = {
                (line, extra)
                for line, edge in edges
                if edge.parent in starts or (edge.parent, edge.extra) in reached
                for extra in ("", *edge.requirement.extras)
            }
            if found <= reached:
                return [line for line in lines if (line, "") in reached]
            reached |= found

    def _releases_on(self, python: str, subject: Subject) -> list[Requirement]:
        """As for pip, a checkout or a file takes the place of any release of that name."""
        named = [(line, line.requirement) for line in self.lines_on(python) if line.requirement]
        replaced = {name_of(each, subject) for line, each in named if line.unusable}
        return [each for _, each in named if name_of(each, subject) not in replaced]

    def on(self, python: str, subject: Subject) -> dict[str, SpecifierSet]:
        wanted: dict[str, SpecifierSet] = {}
        overruled = self.overruled(python, subject)
        for each in self._releases_on(python, subject):
            if each not in overruled:
                name = name_of(each, subject)
                wanted[name] = wanted.get(name, SpecifierSet()) & each.specifier
        return wanted

    def overruled(self, python: str, subject: Subject) -> list[Requirement]:
        """Of several versions of one package, the newest under its own name is taken, and these are not."""
        pins: dict[str, list[Requirement]] = {}
        for each in self._releases_on(python, subject):
            if exact(each.specifier):
                pins.setdefault(name_of(each, subject), []).append(each)
        found = []
        for name, lines in pins.items():
            best = max(
                lines, key=lambda e: (canonicalize_name(e.name) == name, Version(str(exact(e.specifier))))
            )
            found += [each for each in lines if each.specifier != best.specifier]
        return found

    def constraining(self, installed: set[str]) -> "Listed | None":
        """A copy in which the constraints on these packages are lines. None if there are none."""
        waiting = self.saved.constraints
        due = [
            each
            for each in waiting
            if each.requirement and canonicalize_name(each.requirement.name) in installed
        ]
        rest = [each for each in waiting if each not in due]
        saved = replace(self.saved, lines=[*self.saved.lines, *due], constraints=rest)
        return replace(self, saved=saved) if due else None


def name_of(requirement: Requirement, subject: Subject) -> str:
    """Another build of the subject, such as that for macOS, is tested as the subject."""
    name = canonicalize_name(requirement.name)
    return (
        subject.name if name in (*subject.aliases, f"{subject.name}-macos", f"{subject.name}-intel") else name
    )


def exact(specifier: SpecifierSet) -> str | None:
    for clause in specifier:
        try:
            if clause.operator in ("==", "==="):
                return str(Version(clause.version))
        except InvalidVersion:
            continue
    return None


def with_a_listed_subject(settings: Settings, scenario: Scenario, good: Listed, bad: Listed) -> Settings:
    """Every environment is a release of one package. Without TensorFlow, another in both lists will do."""
    subject = settings.subject
    shared = good.names(subject) & bad.names(subject)
    released = good.released_names(subject), bad.released_names(subject)
    for listed, others in ((good, released[1]), (bad, released[0])):
        if any(line.is_a_place and not line.requirement for line in listed.saved.lines):
            shared |= others & {settings.package}  # that line may be the subject
    if settings.package in shared:
        return settings
    shared &= released[0] | released[1]
    if settings.package != DEFAULT_SUBJECT.name or not shared:
        missing = f"{settings.package} is not in" if shared else "no package is in"
        raise InputError(f"{missing} both {good.file} and {bad.file}", "name one that is with --package")
    # A list of conda's has libraries that no index has, but the build of a Python package says "py".
    lines = (
        line for line in (*good.saved.lines, *bad.saved.lines) if line.origin and "py" not in line.origin
    )
    unlikely = {name_of(line.requirement, subject) for line in lines if line.requirement}

    def rank(name: str) -> tuple[object, ...]:
        is_released = name in released[0] and name in released[1]
        return not is_released, not asks_for(scenario, name), name in unlikely, name not in SUBJECTS, name

    return replace(settings, package=min(shared, key=rank))
