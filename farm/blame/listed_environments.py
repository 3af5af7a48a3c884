"""--good-env and --bad-env: from two saved lists of packages to two locks.

Where a list has a build that the index lacks, such as a git checkout, a release stands in for it. Both sides
get the same one if they can, so that blame looks for the cause among the other packages.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from farm.blame.listed_packages import Listed, exact, name_of
from farm.cache.layers import layers_of, side_by_side
from farm.cache.uv import Unresolvable
from farm.catalog.index import Release
from farm.catalog.selectors import today
from farm.catalog.setuptools import supplied_setuptools
from farm.execution.environments import Environments
from farm.model.cell import Cell, Lock
from farm.model.errors import Untestable
from farm.preparation.axes import fixed_cell
from farm.scenario.saved_environment import Line

_WITHOUT_THE_SUBJECT = 1_000_000


@dataclass(frozen=True)
class Plan:
    """One list, sorted into what the index has and what it lacks."""

    listed: Listed
    base: Cell
    releases: dict[str, Release]
    loose: dict[str, SpecifierSet]  # the packages whose version it leaves open
    left_out: list[Line]  # those that apply here, and cannot be installed
    missing: dict[str, Release | None]  # their packages, each with the release of the same number


@dataclass(frozen=True)
class Installed:
    plan: Plan
    lock: Lock
    breaks_requirements: bool
    guessed: frozenset[str] = frozenset()  # the packages of which it is not known what the list's owner had


def install_lists(environments: Environments, good: Listed, bad: Listed) -> tuple[Installed, Installed]:
    """Raises Untestable if one cannot be installed at all."""
    subject = environments.settings.subject
    names = good.released_names(subject) | bad.released_names(subject)
    side_by_side(environments.catalog.index.releases, sorted(names))
    base = fixed_cell(environments, subject.name)
    pythons = (base.python, base.python) if base.python else _choose_pythons(environments, good, bad)
    one = _plan(environments, good, replace(base, python=pythons[0]))
    other = _plan(environments, bad, replace(base, python=pythons[1]))
    one = _with_the_subject(environments, one, other)
    other = _with_the_subject(environments, other, one)
    first, second = _install(environments, one), _install(environments, other)
    first = replace(first, guessed=_guessed(environments, first, second))
    second = replace(second, guessed=_guessed(environments, second, first))
    second = _held_like(environments, second, first)
    first = _held_like(environments, first, second)
    if second.lock.supplied and pythons[0] == pythons[1]:
        # pip freeze leaves setuptools out, so nothing says that the bad side had another.
        same = (file for file in first.lock.files if file.name == second.lock.supplied.name)
        second = replace(second, lock=second.lock.supplying(next(same, second.lock.supplied)))
    return first, second


def possible_pythons(environments: Environments, listed: Listed) -> list[str]:
    """The usual one first. What the list says counts for more than what the script says."""
    pythons = Release("0").pythons()
    stated = listed.saved.python
    if version := exact(stated):
        stated = SpecifierSet(f"=={'.'.join(version.split('.')[:2])}.*")
    for allowed in (stated, SpecifierSet(environments.scenario.requires_python or "")):
        pythons = [python for python in pythons if allowed.contains(f"{python}.99")] or pythons
    return pythons


def _choose_pythons(environments: Environments, good: Listed, bad: Listed) -> tuple[str, str]:
    """One for both if they allow that: the one that has wheels for the most of their lines."""
    first, second = (
        {python: _misfits(environments, each, python) for python in possible_pythons(environments, each)}
        for each in (good, bad)
    )
    shared = min((each for each in first if each in second), key=lambda p: first[p] + second[p], default="")

    def choose(own: dict[str, int]) -> str:
        return shared if shared and own[shared] < _WITHOUT_THE_SUBJECT else min(own, key=own.__getitem__)

    return choose(first), choose(second)


def _misfits(environments: Environments, listed: Listed, python: str) -> int:
    """How badly a Python suits a list: the number of its releases that have wheels only for others."""
    subject, total = environments.settings.subject, 0
    for name, specifier in listed.on(python, subject).items():
        releases = _matching(environments, name, specifier)
        if not any(each.wheel(python) or not each.has_wheel for each in releases):
            total += _WITHOUT_THE_SUBJECT if name == subject.name else bool(releases)
    return total


def _matching(environments: Environments, name: str, specifier: SpecifierSet) -> list[Release]:
    catalog = environments.catalog
    if version := exact(specifier):
        distribution = catalog.subject.distribution(version) if name == catalog.subject.name else name
        found = catalog.index.release(distribution, version)
        return [found] if found else []
    return [each for each in catalog.index.releases(name) if each.final and specifier.contains(each.version)]


def _plan(environments: Environments, listed: Listed, base: Cell) -> Plan:
    subject, python = environments.settings.subject, str(base.python)
    plan = Plan(listed, base, {}, {}, [line for line in listed.lines_on(python) if line.unusable], {})
    for name, specifier in listed.on(python, subject).items():
        version = exact(specifier)
        try:
            if version:
                plan.releases[name] = _installable(environments, name, specifier, python)
            elif _matching(environments, name, specifier):
                plan.loose[name] = specifier
            else:
                raise Untestable("the index has no such release for Linux")
        except Untestable as reason:
            if name == subject.name and "+" not in (version or ""):
                raise Untestable(f"{listed.file} has {name} {version or specifier}, and {reason}") from None
            plan.left_out.append(Line(Requirement(f"{name}{specifier}"), f"{name}{specifier} ({reason})"))
    for line in plan.left_out:
        if line.requirement:
            name, version = name_of(line.requirement, subject), exact(line.requirement.specifier)
            found = []
            if version and (name == subject.name or not line.is_the_project):
                found = _matching(environments, name, SpecifierSet(f"=={version.partition('+')[0]}"))
            plan.missing[name] = next((each for each in found if each.wheel(python)), None)
    return plan


def _with_the_subject(environments: Environments, plan: Plan, other: Plan) -> Plan:
    """If the list has no release of the subject, that of the other list stands in."""
    name = environments.settings.package
    if name in plan.releases or name in plan.loose:
        return plan
    if name not in plan.missing and name in plan.listed.names(environments.settings.subject):
        raise Untestable(f"{plan.listed.file} has {name} only for other systems or Pythons")
    release = other.releases.get(name) or other.missing.get(name) or plan.missing.get(name)
    return replace(plan, missing={**plan.missing, name: release})


def _installable(environments: Environments, name: str, specifier: SpecifierSet, python: str) -> Release:
    catalog = environments.catalog
    if not (found := _matching(environments, name, specifier)):
        raise Untestable("the index has no such release for Linux")
    if found[0].wheel(python) or (name == catalog.subject.name and not found[0].has_wheel):
        return found[0]
    if found[0].has_wheel:
        raise Untestable(f"it has no wheel for Python {python}")
    build = environments.builder.dependency(name, found[0], python)
    catalog.own.add(build)
    return build.release


def _install(environments: Environments, plan: Plan) -> Installed:
    stand_ins = {name: release for name, release in plan.missing.items() if release}
    installed = _with_stand_ins(environments, plan, stand_ins)
    if constrained := plan.listed.constraining(set(installed.lock.packages)):
        again = _plan(environments, constrained, plan.base)
        return _install(environments, replace(again, missing=again.missing | plan.missing))
    return installed


def _guessed(environments: Environments, side: Installed, other: Installed) -> frozenset[str]:
    """What is missing, what only a stand-in may have brought, and what a line without a name may be."""
    plan, lock = side.plan, side.lock
    known = {*plan.releases, *plan.loose, *dict(plan.base.pins)}
    unlisted = {file.name for file in lock.having("dependency") if file != lock.supplied} - known
    guessed = set(plan.missing) - set(dict(plan.base.pins))
    in_both = {line.unusable for line in other.plan.left_out}
    for line in plan.left_out:
        if not line.is_a_place or line.requirement:
            continue
        if line.unusable not in in_both:
            guessed |= unlisted | ({*other.plan.releases, *other.plan.loose} - known)
        elif not line.is_the_project:
            guessed |= unlisted
    last = guessed
    while (
        last := (_required_by(environments, side, last) | _required_by(environments, other, last))
        - known
        - guessed
    ):
        guessed |= last
    return frozenset(guessed)


def _required_by(environments: Environments, side: Installed, names: set[str]) -> set[str]:
    found, lock = set[str](), side.lock
    for layer in layers_of(lock, headers=False):
        file = layer.file
        name = lock.cell.package if file.role == "subject" else file.name
        if name not in names or file.format != "wheel":
            continue
        environments.catalog.layers.fetch_early(layer)  # not every index can send only a wheel's metadata
        for text in environments.requirements(lock, file):
            with suppress(InvalidRequirement):
                found.add(canonicalize_name(Requirement(text).name))
    return found & lock.packages.keys()


def _held_like(environments: Environments, side: Installed, other: Installed) -> Installed:
    """With the other side's releases in place of its guesses, unless its own packages rule those out."""
    theirs = {**other.lock.packages, other.lock.cell.package: other.lock.cell.version}
    ours = {**side.lock.packages, side.lock.cell.package: side.lock.cell.version}
    held = {name: theirs[name] for name in sorted(side.guessed) if name in theirs}
    if held.items() <= ours.items():
        return side
    stand_ins = {name: release for name, release in side.plan.missing.items() if release}
    for name, version in held.items():
        own = environments.catalog.own.made(version)
        found = [own.release] if own else _matching(environments, name, SpecifierSet(f"=={version}"))
        if found:
            stand_ins[name] = found[0]
    with suppress(Untestable):
        again = _with_stand_ins(environments, side.plan, stand_ins)
        if side.breaks_requirements or not again.breaks_requirements:
            return replace(again, guessed=side.guessed)
    return side


def _with_stand_ins(environments: Environments, plan: Plan, stand_ins: Mapping[str, Release]) -> Installed:
    subject, releases = environments.settings.package, {**stand_ins, **plan.releases}
    # What a list does not fix is as it was on the day of its newest package.
    dated = (plan.releases or releases).values()
    day = plan.base.as_of or max(filter(None, (each.date for each in dated)), default=str(today()))
    for name, specifier in plan.loose.items():
        dates = filter(None, (each.date for each in _matching(environments, name, specifier)))
        day = max(day, min(dates, default=day))
    if subject not in releases:
        offered = _matching(environments, subject, plan.loose.get(subject, SpecifierSet()))
        if not offered:
            raise Untestable(f"{plan.listed.file} names no release of {subject} that the index has")
        releases[subject] = ([each for each in offered if (each.date or "") <= day] or offered[:1])[-1]
    if subject in plan.missing:  # its stand-in must find its own dependencies
        day = max(day, releases[subject].date or day)
    pins = {name: release.version for name, release in releases.items() if name != subject}
    cell = replace(plan.base, version=releases[subject].version, as_of=day, mixed=True)
    cell = cell.with_pins(pins | dict(plan.base.pins))
    loose = [f"{name}{specifier}" for name, specifier in plan.loose.items()]
    return Installed(plan, *_lock(environments, cell, releases, loose))


def _lock(
    environments: Environments, cell: Cell, releases: dict[str, Release], loose: Sequence[str]
) -> tuple[Lock, bool]:
    """Also returns whether the packages break each other's requirements."""
    scenario = environments.scenario
    try:
        if loose:
            first = replace(
                environments, scenario=replace(scenario, dependencies=(*scenario.dependencies, *loose))
            ).lock(cell)
            chosen = (file for file in first.having("dependency") if file != first.supplied)
            cell = cell.with_pins({file.name: file.version for file in chosen})
        return environments.lock(cell), False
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
    lock = Lock(cell, (*environments.catalog.conda.python(python), *files), requested=tuple(sorted(releases)))
    if "setuptools" not in releases:
        lock = lock.supplying(supplied_setuptools(environments.catalog.index, python, cell.as_of))
    return lock, True
