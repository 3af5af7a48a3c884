"""--good-env and --bad-env: from two saved lists of packages to two locks."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from farm.cache.layers import side_by_side
from farm.cache.uv import Unresolvable
from farm.catalog.index import PYTHONS, Release
from farm.catalog.project_locks import applies_to
from farm.catalog.selectors import today
from farm.config.settings import Settings
from farm.execution.builds import Builder
from farm.model.cell import Cell, Lock
from farm.model.errors import InputError, Untestable
from farm.model.scenario import Scenario
from farm.model.units import listing
from farm.scenario.package_lists import read_package_list
from farm.subjects import DEFAULT_SUBJECT, SUBJECTS, subject_named
from farm.subjects.subject import Subject
from farm.workflows.steps.axes import asks_for, fixed_cell
from farm.workflows.steps.context import Context


@dataclass(frozen=True)
class Listed:
    file: str
    requirements: Sequence[Requirement]
    unusable: Sequence[str]

    @classmethod
    def read(cls, path: Path) -> "Listed":
        found = read_package_list(path.expanduser())
        return cls(path.name, found.wanted, found.unusable)

    def names(self, subject: Subject) -> set[str]:
        return {_name(each, subject) for each in self.requirements}

    def on(self, python: str, subject: Subject) -> dict[str, SpecifierSet]:
        wanted: dict[str, SpecifierSet] = {}
        overruled = self.overruled(python, subject)
        for each in self.requirements:
            if applies_to(each, python) and each not in overruled:
                name = _name(each, subject)
                wanted[name] = wanted.get(name, SpecifierSet()) & each.specifier
        return wanted

    def overruled(self, python: str, subject: Subject) -> list[Requirement]:
        """Of several versions of one package, the newest under its own name is taken, and these are not."""
        pins: dict[str, list[Requirement]] = {}
        for each in self.requirements:
            if applies_to(each, python) and _exact(each.specifier):
                pins.setdefault(_name(each, subject), []).append(each)
        found = []
        for name, lines in pins.items():
            best = max(
                lines, key=lambda e: (canonicalize_name(e.name) == name, Version(str(_exact(e.specifier))))
            )
            found += [each for each in lines if each.specifier != best.specifier]
        return found


def _name(requirement: Requirement, subject: Subject) -> str:
    """Another build of the subject, such as that for macOS, is tested as the subject."""
    name = canonicalize_name(requirement.name)
    return (
        subject.name if name in (*subject.aliases, f"{subject.name}-macos", f"{subject.name}-intel") else name
    )


def with_a_listed_subject(settings: Settings, scenario: Scenario, good: Listed, bad: Listed) -> Settings:
    """Every environment is a release of one package. Without TensorFlow, another in both lists will do."""
    shared = good.names(settings.subject) & bad.names(settings.subject)
    if settings.package in shared:
        return settings
    if settings.package != DEFAULT_SUBJECT.name or not shared:
        missing = f"{settings.package} is not in" if shared else "no package is in"
        raise InputError(f"{missing} both {good.file} and {bad.file}", "name one that is with --package")
    return replace(
        settings,
        package=min(shared, key=lambda name: (not asks_for(scenario, name), name not in SUBJECTS, name)),
    )


@dataclass
class Installed:
    """One list, as far as it can be installed."""

    lock: Lock
    left_out: list[str]
    notes: list[str] = field(default_factory=list)


def install_lists(context: Context, good: Listed, bad: Listed) -> tuple[Installed, Installed]:
    """Raises Untestable if one cannot be installed at all."""
    subject, index = subject_named(context.settings.package), context.catalog.index
    side_by_side(index.releases, sorted(good.names(subject) | bad.names(subject)))
    base = fixed_cell(context, subject.name)
    allowed = SpecifierSet(context.scenario.requires_python or "")
    usual = Release("0").pythons()
    pythons = [base.python] if base.python else [p for p in usual if allowed.contains(f"{p}.99")] or PYTHONS
    gaps = [{python: _gaps(context, each, python) for python in pythons} for each in (good, bad)]
    shared = min(pythons, key=lambda python: gaps[0][python] + gaps[1][python])
    chosen = [
        shared if own[shared] < _WITHOUT_THE_SUBJECT else min(pythons, key=own.__getitem__) for own in gaps
    ]
    return _install(context, good, replace(base, python=chosen[0])), _install(
        context, bad, replace(base, python=chosen[1])
    )


_WITHOUT_THE_SUBJECT = 1_000_000


def _gaps(context: Context, listed: Listed, python: str) -> int:
    """How badly a Python suits a list: the number of its releases that have wheels only for others."""
    subject, total = context.settings.subject, 0
    for name, specifier in listed.on(python, subject).items():
        releases = _matching(context, name, specifier)
        if not any(each.wheel(python) or not each.has_wheel for each in releases):
            total += _WITHOUT_THE_SUBJECT if name == subject.name else bool(releases)
    return total


def _matching(context: Context, name: str, specifier: SpecifierSet) -> list[Release]:
    catalog = context.catalog
    if version := _exact(specifier):
        distribution = catalog.subject.distribution(version) if name == catalog.subject.name else name
        found = catalog.index.release(distribution, version) or catalog.index.release(
            distribution, version.partition("+")[0]
        )
        return [found] if found else []
    return [each for each in catalog.index.releases(name) if each.final and specifier.contains(each.version)]


def _exact(specifier: SpecifierSet) -> str | None:
    for clause in specifier:
        try:
            if clause.operator in ("==", "==="):
                return str(Version(clause.version))
        except InvalidVersion:
            continue
    return None


def _install(context: Context, listed: Listed, base: Cell) -> Installed:
    subject, python = context.settings.subject, str(base.python)
    wanted, left_out, notes = listed.on(python, subject), list(listed.unusable), list[str]()
    left_out += [
        f"{name} (it is not for Linux with Python {python})"
        for name in sorted(listed.names(subject) - wanted.keys())
    ]
    left_out += [f"{each} (another line names another version)" for each in listed.overruled(python, subject)]
    releases: dict[str, Release] = {}
    for name, specifier in wanted.items():
        if version := _exact(specifier):
            try:
                releases[name] = _installable(context, name, specifier, python)
            except Untestable as reason:
                if name == subject.name:
                    raise Untestable(f"{listed.file} has {name} {version}, and {reason}") from None
                left_out.append(f"{name}=={version} ({reason})")
            if "+" in version and name in releases and "+" not in releases[name].version:
                notes.append(f"{listed.file}: {name} {version} was tested as {releases[name].version}.")
    loose = {name: specifier for name, specifier in wanted.items() if not _exact(specifier)}
    for name in [name for name in loose if not _matching(context, name, loose[name])]:
        left_out.append(f"{name}{loose.pop(name)} (the index has no such release for Linux)")
    # What a list does not fix is as it was on the day of its newest package.
    day = base.as_of or max(filter(None, (each.date for each in releases.values())), default=str(today()))
    for name, specifier in loose.items():
        day = max(
            day, min(filter(None, (each.date for each in _matching(context, name, specifier))), default=day)
        )
    if subject.name not in releases:
        offered = [
            e
            for e in _matching(context, subject.name, wanted.get(subject.name, SpecifierSet()))
            if (e.date or "") <= day
        ]
        if not offered:
            raise Untestable(f"{listed.file} names no release of {subject.name} that the index has")
        releases[subject.name] = offered[-1]
    pins = {name: release.version for name, release in releases.items() if name != subject.name}
    cell = replace(base, version=releases[subject.name].version, as_of=day, mixed=True).with_pins(
        pins | dict(base.pins)
    )
    lock, note = _lock(context, cell, releases, [f"{name}{specifier}" for name, specifier in loose.items()])
    if chosen := [
        f"{name} {version}"
        for name, version in lock.packages.items()
        if name not in (*pins, "python") and (name != subject.name or name in loose)
    ]:
        notes.append(
            f"{listed.file} does not fix these versions, so they are as of {day}: {listing(chosen)}."
        )
    return Installed(lock, left_out, [*notes, *([f"{listed.file}: {note}"] if note else [])])


def _installable(context: Context, name: str, specifier: SpecifierSet, python: str) -> Release:
    catalog = context.catalog
    if not (found := _matching(context, name, specifier)):
        raise Untestable("the index has no such release for Linux")
    if found[0].wheel(python) or (name == catalog.subject.name and not found[0].has_wheel):
        return found[0]
    if found[0].has_wheel:
        raise Untestable(f"it has no wheel for Python {python}")
    build = Builder(context.settings, catalog, context.prober.pool).dependency(name, found[0], python)
    catalog.own.add(build)
    return build.release


def _lock(
    context: Context, cell: Cell, releases: dict[str, Release], loose: Sequence[str]
) -> tuple[Lock, str | None]:
    scenario = context.scenario
    try:
        if loose:
            first = context.prober.lock(
                replace(scenario, dependencies=(*scenario.dependencies, *loose)), cell
            )
            cell = cell.with_pins({file.name: file.version for file in first.having("dependency")})
        return context.lock(cell), None
    except Unresolvable:
        if loose or cell.cuda:
            raise
    # pip lets an environment break its packages' requirements, and that may be the very cause.
    python = str(cell.python)
    files = [
        (release.wheel(python) or release.uploads[0]).as_file(
            name, release.version, "subject" if name == cell.package else "dependency"
        )
        for name, release in releases.items()
    ]
    lock = Lock(cell, (*context.catalog.conda.python(python), *files), requested=tuple(sorted(releases)))
    return (
        lock,
        "its packages do not meet each other's requirements, so they were installed exactly as listed.",
    )
