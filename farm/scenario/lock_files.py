"""Reads uv.lock, poetry.lock, pdm.lock and pylock.toml."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from packaging.requirements import Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from farm.scenario.saved_environment import NOT_FROM_AN_INDEX, Edge, Line, SavedEnvironment

Table = dict[str, Any]
_EXTRA = re.compile(r"""extra ([=!]=) ["']([\w.-]*)["']""")
_IN_EXTRAS = re.compile(r"""["'][\w.-]*["'] (?:not )?in (?:extras|dependency_groups)""")
_TRUTH = {True: 'python_version >= "0"', False: 'python_version < "0"'}
_PLACES = ("vcs", "directory", "archive", "git", "hg", "svn", "bzr", "path", "url")  # of pylock and PDM


def read_lock(lock: Table) -> SavedEnvironment:
    packages: list[Table] = lock.get("package") or lock["packages"]
    names = [canonicalize_name(package["name"]) for package in packages]
    lines = [_line(each, names.count(name) > 1) for each, name in zip(packages, names, strict=True)]
    by_name: dict[str, list[tuple[Table, Line]]] = {}
    for name, package, line in zip(names, packages, lines, strict=True):
        by_name.setdefault(name, []).append((package, line))
    members = lock.get("manifest", {}).get("members", ())
    for package, parent in zip(packages, lines, strict=True):
        if "groups" in package or "packages" in lock:
            continue  # pylock, PDM and newer Poetry give each package its whole marker
        edges_of = _edges_of_poetry if "metadata" in lock or "python-versions" in package else _edges_of_uv
        for requirement, extra, source in edges_of(package):
            for target, line in by_name.get(canonicalize_name(requirement.name), ()):
                is_a_start = line.is_the_project or target["name"] in members
                if not is_a_start and _leads_to(requirement, source, target):
                    line.needed_by = [*(line.needed_by or ()), Edge(parent, requirement, extra)]
    _start_at_cycles(lines)
    metadata = lock.get("metadata", {})
    targets = [each.get("requires_python") for each in metadata.get("targets", ())]
    python = lock.get("requires-python") or metadata.get("python-versions")
    return SavedEnvironment(lines, python=_specifier(python or (targets[0] if len(targets) == 1 else "")))


def _line(package: Table, has_other_versions: bool) -> Line:
    name, version, source = package["name"], package.get("version", ""), package.get("source", {})
    marker = _marker_of(package)
    if has_other_versions and not marker:
        pythons = _specifier(package.get("python-versions", ""))
        marker = " and ".join(f'python_full_version {each.operator} "{each.version}"' for each in pythons)
    requirement = _requirement(f"{name}=={version}" if version else name, marker)
    place = {key: package[key] for key in (*_PLACES, "revision") if key in package}
    files = [*package.get("wheels", ()), *filter(None, [package.get("sdist")])]
    if source and "://" not in source.get("registry", "") and source.get("type") != "legacy":
        place = source
    elif files and not source and not package.get("index") and all("path" in file for file in files):
        place = {"files": files}
    if not place:
        return Line(requirement)
    folder = source.get("editable") or package.get("directory", {}).get("path")
    return Line(
        requirement,
        f"{f'{name} {version}'.strip()} ({NOT_FROM_AN_INDEX})",
        origin=str(place),
        is_the_project="virtual" in source or folder in (".", "./"),
    )


def _marker_of(package: Table) -> str:
    stated = package.get("resolution-markers") or package.get("markers") or package.get("marker") or []
    if isinstance(stated, str):
        return stated
    if isinstance(stated, dict):  # by group. A group that has none always needs the package
        stated = list(stated.values()) if stated.keys() >= set(package.get("groups", ())) else []
    return " or ".join(f"({each})" for each in stated)


def _requirement(text: str, marker: str) -> Requirement:
    """Which extras were installed is not in the file, so a package of any one extra is taken."""
    marker = _IN_EXTRAS.sub(_TRUTH[True], marker)

    def with_only(extra: str) -> str:
        return _EXTRA.sub(lambda found: _TRUTH[(found[2] == extra) == (found[1] == "==")], marker)

    if extras := sorted({name for _, name in _EXTRA.findall(marker)}):
        marker = " or ".join(f"({with_only(extra)})" for extra in ("", *extras))
    return Requirement(f"{text} ; {marker}" if marker else text)


def _specifier(text: str | None) -> SpecifierSet:
    """Empty, which allows all, for a form that only Poetry knows. But ^3.9 is read as its lower bound."""
    with suppress(InvalidSpecifier):
        return SpecifierSet(re.sub(r"^(?=\d)", "==", text or "").replace("^", ">="))
    return SpecifierSet()


def _edges_of_uv(package: Table) -> Iterator[tuple[Requirement, str, Table | None]]:
    """Each has what is required, the extra of `package` that requires it, and its source if that is named."""
    groups = package.get("dev-dependencies") or package.get("dependency-groups") or {}
    by_extra = [("", package.get("dependencies", ())), *(("", edges) for edges in groups.values())]
    for extra, edges in (*by_extra, *package.get("optional-dependencies", {}).items()):
        for edge in (each for each in edges if isinstance(each, dict)):
            version = f"=={edge['version']}" if "version" in edge else ""
            text = f"{edge['name']}[{','.join(edge.get('extra', ()))}]{version}"
            yield _requirement(text, edge.get("marker", "")), extra, edge.get("source")


def _edges_of_poetry(package: Table) -> Iterator[tuple[Requirement, str, Table | None]]:
    dependencies = package.get("dependencies")
    for name, stated in dependencies.items() if isinstance(dependencies, dict) else ():
        for edge in stated if isinstance(stated, list) else [stated]:
            table = edge if isinstance(edge, dict) else {"version": edge}
            yield (
                _requirement(f"{name}{_specifier(table.get('version'))}", table.get("markers", "")),
                "",
                None,
            )


def _leads_to(requirement: Requirement, source: Table | None, target: Table) -> bool:
    if source not in (None, target.get("source")):
        return False
    return "version" not in target or requirement.specifier.contains(target["version"], prereleases=True)


def _start_at_cycles(lines: list[Line]) -> None:
    """Poetry's lock lacks the project. Packages that only need each other must be needed by the project."""
    reached = {line for line in lines if line.needed_by is None}
    while rest := [line for line in lines if line not in reached]:
        more = [line for line in rest if any(edge.parent in reached for edge in line.needed_by or ())]
        if not more:
            more = [next(line for line in rest if line in _above(line))]
            more[0].needed_by = None
        reached.update(more)


def _above(line: Line) -> set[Line]:
    """All that need it, directly or not."""
    found: set[Line] = set()
    last = {line}
    while last := {edge.parent for each in last for edge in each.needed_by or ()} - found:
        found |= last
    return found
