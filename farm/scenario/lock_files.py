"""Reads uv.lock, poetry.lock, pdm.lock and pylock.toml.

`packaging.pylock` is not used: it refuses a whole file for one wheel without a hash, or for one .tar.bz2.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from packaging.requirements import Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from farm.model.requirements import name_of
from farm.scenario.poetry import tables_of
from farm.scenario.requirements import (
    ALWAYS,
    NOT_FROM_AN_INDEX,
    Dependency,
    PackageLine,
    PackageList,
    extras_in,
    with_extra,
)

TomlTable = dict[str, Any]
# What a package requires, its own extra that requires it, and the source of what it requires, if it is named.
_Edges = Iterator[tuple[Requirement, str, TomlTable | None]]
_IN_EXTRAS = re.compile(r"""["'][\w.-]*["'] (?:not )?in (?:extras|dependency_groups)""")
_PLACES = ("vcs", "directory", "archive", "git", "hg", "svn", "bzr", "path", "url", "revision")  # pylock, PDM


def read_lock(lock: TomlTable) -> PackageList:
    tables: list[TomlTable] = lock.get("package") or lock["packages"]
    counts = Counter(canonicalize_name(each["name"]) for each in tables)
    packages = {_line(each, counts[canonicalize_name(each["name"])] > 1): each for each in tables}
    if "packages" not in lock:  # pylock.toml gives each package its whole marker, so it needs no graph
        _connect(packages, lock)
    metadata = lock.get("metadata", {})
    python, targets = (
        lock.get("requires-python") or metadata.get("python-versions"),
        metadata.get("targets", ()),
    )
    if not python and len(targets) == 1:
        python = targets[0].get("requires_python")
    return PackageList(list(packages), python=_specifier(python))


def _line(package: TomlTable, has_other_versions: bool) -> PackageLine:
    name, version, source = package["name"], package.get("version", ""), package.get("source", {})
    marker = _marker_of(package)
    if has_other_versions and not marker:
        pythons = _specifier(package.get("python-versions"))
        marker = " and ".join(f'python_full_version {each.operator} "{each.version}"' for each in pythons)
    requirement = _requirement(f"{name}=={version}" if version else name, marker)
    place = {key: package[key] for key in _PLACES if key in package}
    files = [*package.get("wheels", ()), *filter(None, [package.get("sdist")])]
    if source and "://" not in source.get("registry", "") and source.get("type") != "legacy":
        place = source
    elif files and not source and not package.get("index") and all("path" in file for file in files):
        place = {"files": files}
    if not place:
        return PackageLine(requirement)
    folder = source.get("editable") or package.get("directory", {}).get("path")
    unusable = f"{name} {version}".strip() + f" ({NOT_FROM_AN_INDEX})"
    return PackageLine(
        requirement, unusable, str(place), is_the_project="virtual" in source or folder in (".", "./")
    )


def _marker_of(package: TomlTable) -> str:
    stated = package.get("resolution-markers") or package.get("markers") or package.get("marker") or []
    if isinstance(stated, str):
        return stated
    if isinstance(stated, dict):  # one for each group. A group that has none always needs the package
        stated = list(stated.values()) if stated.keys() >= set(package.get("groups", ())) else []
    return " or ".join(f"({each})" for each in stated)


def _requirement(text: str, marker: str) -> Requirement:
    """The file does not say which extras were installed, so a package of any one extra is taken."""
    marker = _IN_EXTRAS.sub(ALWAYS, marker)
    if extras := sorted(extras_in(marker)):
        marker = " or ".join(f"({with_extra(marker, extra)})" for extra in ("", *extras))
    return Requirement(f"{text} ; {marker}" if marker else text)


def _specifier(text: str | None) -> SpecifierSet:
    """A form that only Poetry knows allows every version. But ^3.9 is read as its lower bound."""
    try:
        return SpecifierSet(re.sub(r"^(?=\d)", "==", text or "").replace("^", ">="))
    except InvalidSpecifier:
        return SpecifierSet()


def _connect(packages: dict[PackageLine, TomlTable], lock: TomlTable) -> None:
    """Fill in what each line is needed by. The project and the members of its workspace are always needed."""
    members, by_name = lock.get("manifest", {}).get("members", ()), defaultdict(list)
    for line, package in packages.items():
        if not line.is_the_project and package["name"] not in members:
            by_name[line.name].append(line)
    for parent, package in packages.items():
        if "groups" in package:  # PDM and newer Poetry give each package its whole marker
            continue
        edges_of = _edges_of_poetry if "metadata" in lock or "python-versions" in package else _edges_of_uv
        for requirement, extra, source in edges_of(package):
            for line in by_name[name_of(requirement)]:
                version = packages[line].get("version")
                fits = not version or requirement.specifier.contains(version, prereleases=True)
                if fits and source in (None, packages[line].get("source")):
                    line.needed_by = [*(line.needed_by or ()), Dependency(parent, requirement, extra)]
    # Poetry's lock lacks the project. Packages that only need each other must be needed by the project.
    for line in packages:
        above = _all_that_need(line)
        if line in above and all(each.needed_by for each in above):
            line.needed_by = None


def _all_that_need(line: PackageLine) -> set[PackageLine]:
    found, last = set[PackageLine](), {line}
    while last:
        last = {edge.parent for each in last for edge in each.needed_by or ()} - found
        found |= last
    return found


def _edges_of_uv(package: TomlTable) -> _Edges:
    groups = package.get("dev-dependencies") or package.get("dependency-groups") or {}
    by_extra = [("", edges) for edges in (package.get("dependencies", ()), *groups.values())]
    for extra, edges in (*by_extra, *package.get("optional-dependencies", {}).items()):
        for edge in (each for each in edges if isinstance(each, dict)):
            version = f"=={edge['version']}" if "version" in edge else ""
            text = f"{edge['name']}[{','.join(edge.get('extra', ()))}]{version}"
            yield _requirement(text, edge.get("marker", "")), extra, edge.get("source")


def _edges_of_poetry(package: TomlTable) -> _Edges:
    dependencies = package.get("dependencies")
    for name, table in tables_of(dependencies if isinstance(dependencies, dict) else {}):
        yield _requirement(f"{name}{_specifier(table.get('version'))}", table.get("markers", "")), "", None
