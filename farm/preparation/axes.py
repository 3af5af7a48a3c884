"""Preparing a search: its axis, its range, where it starts, and what stays fixed."""

import ast
import re
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate, dropwhile
from pathlib import PurePosixPath

from packaging.utils import canonicalize_name

from farm.catalog.catalog import Catalog
from farm.catalog.index import PYTHONS, Release
from farm.catalog.project_locks import pin_of
from farm.catalog.source_releases import worth_searching
from farm.config import values
from farm.config.settings import Settings
from farm.execution.environments import Environments
from farm.model.cell import BUILT_IN_AXES, Cell
from farm.model.errors import InputError, Untestable
from farm.model.requirements import allows_python, name_of, with_no_upper_limit
from farm.model.scenario import Scenario
from farm.model.source import source_of
from farm.model.versions import in_order, is_nightly, version_key
from farm.preparation.dates import days_of_change
from farm.preparation.selection import one_version
from farm.preparation.smaller_builds import smaller_builds
from farm.scenario.files import syntax_error
from farm.search.axis import Axis
from farm.subjects.packages import likely_names
from farm.subjects.subject import Subject

_FLAGS = {"date": "--as-of ", "python": "--python ", "cuda": "--cuda ", "cudnn": "--cudnn "}
# What Pythons after 3.11 added: freer f-strings, type parameters, t-strings and bare except lists.
_NEWER_SYNTAX = re.compile(r"""\b[fF][rR]?["']|\bt["']|^\s*(?:type \w+|(?:def|class) \w+\[|except [\w.]+,)""")


def selector_flag(axis: str, subject: Subject) -> str:
    """What comes before a selector's versions on the command line."""
    if axis == subject.name:
        return f"--{subject.selector} "
    return _FLAGS.get(axis, f"--with {axis}=")


def axis_name(environments: Environments, asked: str | None) -> str:
    package = environments.settings.package
    name = values.axis(asked or environments.scenario.axis or package)
    if name not in (*BUILT_IN_AXES, package):
        environments.catalog.releases(name)  # raises if it is not a package either
    return name


def check_used(environments: Environments, name: str, base: Cell) -> None:
    """Refuse an axis that is an unused package. A typing mistake could install an untrusted package."""
    if name in (*BUILT_IN_AXES, base.package) or asks_for(environments.scenario, name):
        return
    try:
        lock = environments.lock(base)
    except Untestable:
        return  # nothing can be installed with a pin either, and the answer will say why
    if name not in lock.packages:
        raise InputError(
            f"nothing here uses the package {name}: {environments.settings.subject.title} {base.version}"
            f" does not depend on it, and the script does not import it. Choose another --axis"
            f" ({base.package}, {', '.join(BUILT_IN_AXES)} or a package that is used), or, if {name} does"
            " matter, add it to `dependencies` in the script's header"
        )


def asks_for(scenario: Scenario, package: str) -> bool:
    """Whether a scenario itself names a package, in its header or in an import."""
    if any(name_of(text) == package for text in scenario.dependencies):
        return True
    beside = {PurePosixPath(name).parts[0].removesuffix(".py") for name in scenario.files}
    files = (code.decode(errors="replace") for name, code in scenario.files.items() if name.endswith(".py"))
    sources = map(source_of, (scenario.code, *files))
    imports = (name.split(".") for source in sources for dots, name in source.imports if not dots)
    return any(
        _may_provide(package, parts)
        for parts in imports
        if parts[0] not in beside and parts[0] not in sys.stdlib_module_names
    )


def _may_provide(package: str, module: list[str]) -> bool:
    """By the usual ways to name a package: google-cloud-storage, python-dateutil, pyzmq, scikit-learn."""
    names = [canonicalize_name(name) for name in accumulate(module, "{}.{}".format)]
    return package in (*names, *likely_names(module[0]))


def lay_out(environments: Environments, asked: str | None, *, nightlies: bool = False) -> Axis:
    """Build the axis of a search. Invalid options are refused here, before any package is installed."""
    name = axis_name(environments, asked)
    base = fixed_cell(environments, name)
    catalog, subject = environments.catalog, environments.settings.subject
    reported = environments.scenario.reported.get(name)
    if nightlies and (name != subject.name or not subject.nightly):
        raise InputError(f"farm knows no nightlies of {name}: drop --nightlies")
    if name == "cudnn" and base.cuda == "none":
        raise InputError("--cuda none leaves cuDNN out, so there is nothing to search: drop --cuda none")
    versions = _range(environments, name, base)
    if len(versions) < 2:
        holds = f"only {versions[0]}" if versions else "nothing that can be installed"
        flag = selector_flag(name, subject)
        raise InputError(f"the range of {name} holds {holds}: give a wider one, as in {flag}FIRST..LAST")
    own = [version.partition("+")[0] for version in versions if catalog.own.made(version)]
    if len(set(own)) < len(own):
        raise InputError(
            "two of the wheels have the same version, so farm cannot tell which is newer",
            "use farm blame or farm explain",
        )
    if name == "date":
        versions = in_order([*days_of_change(environments, base, versions), *{reported or ""} & {*versions}])
    notes = []
    if name == subject.name and (nightlies or (reported and is_nightly(reported))):
        offered = [release.version for release in catalog.nightlies()]
        named = [version for version in offered if version == reported]
        versions += _nightlies_for(versions, offered, catalog) if nightlies else named
    start = reported and nearest(reported, versions)
    if nightlies and not _has_nightly(versions):
        notes.append("--nightlies had no effect: the index keeps only recent ones, and none in this range.")
    if reported and not start:
        notes.append(f"It was reported on {reported}, which is not among the versions that were searched.")
    if reported and start and not f"{start}.".startswith(f"{reported}."):
        notes.append(f"It was reported on {reported}, so the search started at the nearest release, {start}.")
    arrange = Axis.tree if name == subject.name and subject.backports else Axis.line
    axis = replace(arrange(name, base, versions), reported=start or None, notes=tuple(notes))
    check_syntax(environments, [axis.cell(version) for version in (versions[0], *axis.main[-3:])])
    check_used(environments, name, base)
    return replace(axis, smaller_builds=smaller_builds(environments, axis))


def two_cells(environments: Environments, asked: str | None, good: str, bad: str) -> tuple[str, Cell, Cell]:
    """The axis, and the cells that --good and --bad name on it."""
    axis = axis_name(environments, asked)
    base = fixed_cell(environments, axis)
    good_cell = base.at(axis, one_version(environments.catalog, axis, "--good", good))
    bad_cell = base.at(axis, one_version(environments.catalog, axis, "--bad", bad))
    if good_cell == bad_cell:
        raise InputError(f"--good and --bad are both {good_cell.on(axis)}", "give two different versions")
    check_syntax(environments, [good_cell, bad_cell])
    check_used(environments, axis, base)
    return axis, good_cell, bad_cell


def fixed_cell(environments: Environments, moving: str) -> Cell:
    """One value on each other axis: the one selected, else the one reported, else the newest."""
    settings = environments.settings
    cell = Cell("", settings.package, gpu_type=next(iter(settings.gpu_type), None))
    if len(settings.gpu_type) > 1:
        raise InputError("a search uses one kind of GPU: give one --gpu-type")
    selection = {settings.package: ("..",), **environments.selection}
    for axis, terms in selection.items():
        if axis == moving:
            continue
        chosen = environments.catalog.select(axis, terms)
        if len(chosen) > 1 and axis in settings.select:
            flag = selector_flag(axis, settings.subject).rstrip(" =")
            raise InputError(
                f"{flag} names {len(chosen)} versions, but the search moves along {moving}:"
                f" give one, or search those with --axis {axis}"
            )
        reported = environments.scenario.reported.get(axis)
        cell = cell.at(axis, (reported and nearest(reported, chosen)) or chosen[-1])
    return cell


def nearest(reported: str, versions: Sequence[str]) -> str | None:
    """The release that a report means, if it gives only a minor, or a version that is not on the index."""
    if reported in versions:
        return reported
    numbers = version_key(reported)[0].release
    if numbers == (0,):  # a date
        return None
    minor = [v for v in versions if version_key(v)[0].release[:2] == numbers[:2] and not is_nightly(v)]
    later = [version for version in minor if version_key(version) >= version_key(reported)]
    return later[0] if later else next(reversed(minor), None)


def _range(environments: Environments, name: str, base: Cell) -> list[str]:
    catalog, subject = environments.catalog, environments.settings.subject
    if terms := environments.selection.get(name):
        chosen = catalog.candidates(name, base, terms)
        # One version in a header says where to run, not what to search.
        if len(chosen) > 1 or name in environments.settings.select:
            return chosen
    if name in BUILT_IN_AXES:
        return catalog.candidates(name, base)
    scenario, releases = environments.scenario, _releases(environments, name, base)
    if not scenario.project or name in scenario.reported:
        return releases
    pythons = [python for python in PYTHONS if allows_python(scenario.requires_python, python)]
    declared = [pin_of(scenario, name, subject, python) for python in pythons]
    return (
        list(dropwhile(lambda version: not any(version in each for each in declared), releases)) or releases
    )


def without_a_cap(scenario: Scenario, settings: Settings, asked: str | None) -> Scenario:
    """A search that has no selector also tests the releases that are newer than the project allows."""
    name = values.axis(asked) if asked else settings.package
    if not scenario.project or name in settings.select:
        return scenario
    names = settings.subject.aliases if name == settings.package else (name,)
    lifted = tuple(each for each in scenario.dependencies if name_of(each) in names)
    opened = (with_no_upper_limit(each) if each in lifted else each for each in scenario.dependencies)
    return replace(scenario, dependencies=tuple(opened), project=replace(scenario.project, lifted=lifted))


def releases_for(environments: Environments, name: str) -> list[Release]:
    """A bug report is often about a release that was yanked later, so its search has those too."""
    releases = worth_searching(environments.catalog.releases(name))
    if environments.scenario.imported:
        return [each for each in releases if not version_key(each.version)[0].is_prerelease]
    return [each for each in releases if each.final]


def _releases(environments: Environments, name: str, base: Cell) -> list[str]:
    catalog, subject, releases = (
        environments.catalog,
        environments.settings.subject,
        releases_for(environments, name),
    )
    if name != subject.name:
        python = base.python or next(iter(catalog.pythons(base)), "3.11")
        return [release.version for release in releases if python in release.pythons()]
    reported, first = environments.scenario.reported.get(name), version_key(subject.search_from)[0]
    if reported and version_key(reported)[0].release < first.release:
        first = version_key(subject.oldest)[0]
    return [r.version for r in releases if version_key(r.version)[0] >= first and r.pythons()]


def _nightlies_for(versions: Sequence[str], offered: Sequence[str], catalog: Catalog) -> list[str]:
    """Nightlies after the end of the range are included only if it ends at the newest release."""
    newest = catalog.select(catalog.subject.name, ["latest"])[-1]
    end = version_key(in_order(versions)[-1])
    return [each for each in offered if end >= version_key(newest) or version_key(each) < end]


def _has_nightly(versions: Sequence[str]) -> bool:
    """A nightly from before the first release of the range cannot narrow anything."""
    first = min((version_key(each) for each in versions if not is_nightly(each)), default=None)
    return any(is_nightly(each) and (first is None or version_key(each) > first) for each in versions)


def check_syntax(environments: Environments, cells: Sequence[Cell]) -> None:
    """Refuse a script that not even the newest Python of these cells can compile."""
    scenario = environments.scenario
    pythons: list[str] = []
    for cell in cells:
        with suppress(Untestable):
            pythons += [cell.python] if cell.python else environments.pythons(cell)[:1]
    if not pythons:
        return
    newest = in_order(pythons)[-1]
    minor = int(newest.partition(".")[2])
    problem = syntax_error(scenario)
    if (
        problem
        and minor > sys.version_info.minor
        and any(map(_NEWER_SYNTAX.search, scenario.code.splitlines()))
    ):
        return  # farm's own Python may be too old to parse the script
    if not problem and minor < sys.version_info.minor:
        try:
            with warnings.catch_warnings(action="ignore"):
                ast.parse(scenario.code, feature_version=(3, minor))
        except SyntaxError as error:
            problem = f"line {error.lineno}: {error.msg}"
    if problem:
        raise InputError(
            f"{scenario.name} does not compile on Python {newest}, the newest in range ({problem}):"
            " correct it, or choose a newer one with --python"
        )
