"""Which packages a project and its tests need."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from packaging.dependency_groups import DependencyGroupInclude, DependencyGroupResolver
from packaging.markers import Marker
from packaging.metadata import parse_email
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from farm.config.toml import parse_toml
from farm.config.values import named
from farm.model.errors import InputError, suggestion
from farm.model.requirements import name_of
from farm.scenario.poetry import PLACES, requirements_of, tables_of
from farm.scenario.pytest_settings import PytestSettings, find_settings, pytest_needs
from farm.scenario.requirements import (
    ALWAYS,
    NOT_FROM_AN_INDEX,
    PackageList,
    ReadText,
    extras_in,
    read_from_the_host,
    with_extra,
)
from farm.scenario.setup_files import nox_lines, setup_lines
from farm.scenario.tox import tox_needs

_FOR_TESTS = ("test", "tests", "testing")
# These are taken only if there is no list for the tests, because they often hold much that no test needs.
_FOR_DEVELOPERS = ("dev", "develop", "development")
_FILE_FORMS = (
    "requirements-{}.txt",
    "requirements_{}.txt",
    "{}-requirements.txt",
    "{}_requirements.txt",
    "requirements/{}.txt",
    "{}/requirements.txt",
)
_TOOLS = re.compile(
    r"pytest(-.*)?|coverage|tox(-.*)?|nox|mock|hypothesis|flake8(-.*)?|black|ruff|mypy|pylint"
)
InstalledBy = Callable[[Sequence[str]], Collection[str]]  # from requirements to all the packages they bring


@dataclass(frozen=True)
class ProjectNeeds:
    requirements: tuple[str, ...]
    requires_python: str | None
    sources: tuple[str, ...]  # the extras, groups and files that were used
    unusable: tuple[str, ...]
    constraints: tuple[str, ...]
    optional: tuple[tuple[str, str], ...]  # each package that was not taken, and a list that has it
    own: tuple[str, ...] = ()  # what the project itself requires, without its tests
    freed: tuple[
        str, ...
    ] = ()  # the project's own dependencies whose versions in the tests' lists were dropped


@dataclass
class _Collector:
    read: ReadText
    name: str
    declared: list[str]  # the wheel's Requires-Dist lines
    extras: Collection[str]
    settings: dict[str, Any]  # from pyproject.toml
    found: PackageList = field(default_factory=PackageList)
    sources: list[str] = field(default_factory=list)

    def add_named(self, name: str) -> None:
        """Add an extra, a dependency group, or both."""
        name = canonicalize_name(name)
        if name in self.extras and f"the extra {name}" not in self.sources:
            self.sources.append(f"the extra {name}")
            self._add_extra(name)
        if name in _groups(self.settings) and f"the group {name}" not in self.sources:
            self.sources.append(f"the group {name}")
            for item in _items_of(name, self.settings):
                if isinstance(item, DependencyGroupInclude):
                    self.add_named(item.include_group)
                else:
                    self.found.add(str(item))

    def _add_extra(self, extra: str) -> None:
        added = PackageList()
        added.add(*(text for text in self.declared if extra in extras_in(text)))
        for requirement in added.wanted:
            marker = with_extra(str(requirement.marker), extra).replace(f" and {ALWAYS}", "")
            requirement.marker = None if marker == ALWAYS else Marker(marker)
        self.found.lines += added.lines

    def add_file(self, name: str, read: ReadText) -> None:
        self.sources.append(name)
        self.found.add_file(name, read)

    def add_lists(self, *names: str) -> bool:
        """Add the extras, the groups and the files with these names. Returns whether there were any."""
        before = len(self.sources)
        for name in names:
            self.add_named(name)
            for file in (form.format(name) for form in _FILE_FORMS):
                if self.read(file) is not None:
                    self.add_file(file, self.read)
        return len(self.sources) > before

    def add_lines(self, source: str, lines: Sequence[str]) -> bool:
        """Add the packages that no other list has. Returns whether there are any lines."""
        more, known = PackageList(), self.found.names
        more.add_file(source, lambda name: "\n".join(lines) if name == source else self.read(name))
        new = [line for line in more.lines if line.name not in known]
        self.found.lines += new
        self.found.constraints += more.constraints
        self.sources += [source] if any(not line.is_the_project for line in new) else []
        return bool(lines)

    def add_for_the_tests(self) -> None:
        has_a_list = self.add_lists(*_FOR_TESTS)
        if not has_a_list:
            self.add_lines("tests_require", setup_lines(self.read, "tests_require"))
        if tox := tox_needs(self.read, self.settings):
            for name in tox.lists:
                self.add_named(name)
            has_a_list |= self.add_lines(tox.file, tox.lines) or bool(tox.lists)
        if not has_a_list and not self.add_lines("noxfile.py", nox_lines(self.read)):
            self.add_lists(*_FOR_DEVELOPERS)

    def free(self, own: PackageList, installed_by: InstalledBy) -> list[str]:
        """Drop the versions that were added for the packages which `own` installs, and return their names.

        A lock of the tests' packages would otherwise hold the very dependencies that farm is to vary.
        """
        stated = {str(line.requirement) for line in own.lines + own.constraints}
        added = PackageList(self.found.lines + self.found.constraints).wanted
        added = [each for each in added if each.specifier and str(each) not in stated]
        names = own.names
        others = (each for each in added if name_of(each) not in names)
        if names and any(clause.operator[0] in "<=~" for each in others for clause in each.specifier):
            names.update(installed_by(_sorted_texts(own.wanted)))
        freed = [each for each in added if name_of(each) in names]
        for each in freed:
            each.specifier = SpecifierSet()
        return sorted(set(map(name_of, freed)))

    def add_own_extras(self) -> None:
        """An extra or a file can ask for the project itself, with other extras."""
        for line in self.found.lines:  # the list grows during the loop
            names = line.extras
            if line.requirement and line.name == self.name and not line.unusable:
                names = sorted(line.requirement.extras)
            for name in names:
                self.add_named(name)

    def optional(self, taken: Collection[str]) -> dict[str, str]:
        """Each package of the lists that were not taken, with the first list that has it."""
        found: dict[str, str] = {}
        for name in (*self.extras, *_groups(self.settings), *_FOR_DEVELOPERS, "optional"):
            other = replace(self, found=PackageList(), sources=[])
            with suppress(InputError):  # a list that is not installed need not be readable
                other.add_lists(name)
            for each in other.found.wanted:
                if name_of(each) not in (*taken, self.name) and not each.marker:
                    found.setdefault(name_of(each), " or ".join(other.sources))
        return found


def needs_of(
    read: ReadText,
    metadata: bytes = b"",
    *,
    extras: Sequence[str] = (),
    files: Sequence[str] = (),
    likely_extras: Collection[str] = (),
    runs_pytest: bool = False,
    pytest_settings: PytestSettings | None = None,
    code: str = "",
    installed_by: InstalledBy = lambda requirements: (),
) -> ProjectNeeds:
    """`read` gives the project's files, and `metadata` is that of its wheel, if it has one.

    The user named the `extras` and the `files`. `code` is the text of all the project's Python files.
    """
    facts, settings = parse_email(metadata)[0], project_settings(read)
    offered = [canonicalize_name(name) for name in facts.get("provides_extra", [])]
    name, declared = canonicalize_name(facts.get("name", "")), facts.get("requires_dist", [])
    collector = _Collector(read, name, declared, offered, settings)
    found, project, tool = collector.found, settings.get("project", {}), settings.get("tool", {})
    found.add(*(text for text in declared if not extras_in(text)))
    if not metadata:
        poetry = requirements_of(tool.get("poetry", {}).get("dependencies", {}))
        found.add(*map(str, project.get("dependencies") or poetry))
        found.add(*setup_lines(read, "install_requires") if not found.lines else ())
    if not found.wanted and not files and read("requirements.txt") is not None:
        collector.add_file("requirements.txt", read)
    own = PackageList(list(found.lines), list(found.constraints))
    direct = (
        own.wanted if "requirements.txt" not in collector.sources and own.wanted else _of_an_application(read)
    )
    known = [*offered, *_groups(settings)]
    for extra in map(canonicalize_name, extras):
        if extra not in known:
            remedy = suggestion(extra, known) if known else "it has none"
            raise InputError(f"the project has no extra and no dependency group named {extra}", remedy)
        collector.add_named(extra)
    for file in files:
        collector.add_file(file, read_from_the_host)
    freed = []
    if not extras and not files:
        collector.add_for_the_tests()
        freed = collector.free(own, installed_by)
        for likely in likely_extras:
            collector.add_named(likely)
    collector.add_own_extras()

    # The index may have an unrelated package with the name of one that the project gets from elsewhere.
    sources = tables_of(tool.get("uv", {}).get("sources", {}))
    elsewhere = {canonicalize_name(each) for each, table in sources if PLACES & table.keys()} & found.names
    unusable = [line.unusable for line in found.lines + found.constraints if not line.is_the_project]
    unusable += [f"{each} ({NOT_FROM_AN_INDEX})" for each in sorted(elsewhere - {name})]
    wanted = [each for each in found.wanted if name_of(each) not in (name, *elsewhere)]
    if runs_pytest or "pytest" in map(name_of, wanted):
        wanted += pytest_needs(pytest_settings or find_settings(read), wanted, code)
    names, constraints = set(map(name_of, wanted)), PackageList(found.constraints).wanted
    return ProjectNeeds(
        requirements=_sorted_texts(wanted + [each for each in constraints if name_of(each) in names]),
        requires_python=facts.get("requires_python") or project.get("requires-python"),
        sources=tuple(collector.sources),
        unusable=tuple(dict.fromkeys(filter(None, unusable))),
        constraints=_sorted_texts(each for each in constraints if name_of(each) not in names),
        optional=() if extras or files else tuple(collector.optional(names).items()),
        own=_sorted_texts(each for each in direct if name_of(each) in names),
        freed=tuple(freed),
    )


def _of_an_application(read: ReadText) -> list[Requirement]:
    """Its requirements.txt, without the tools for testing that such a file often has too."""
    listed = PackageList()
    if read("requirements.txt") is not None:
        listed.add_file("requirements.txt", read)
    return [each for each in listed.wanted if not _TOOLS.fullmatch(name_of(each))]


def _sorted_texts(items: Iterable[object]) -> tuple[str, ...]:
    return tuple(sorted(set(map(str, items))))


def project_settings(read: ReadText) -> dict[str, Any]:
    settings: dict[str, Any] = named("pyproject.toml", parse_toml, read("pyproject.toml") or "")
    for key in ("project", "tool", "dependency-groups", "build-system"):
        if not isinstance(settings.get(key, {}), dict):
            raise InputError(f"pyproject.toml: {key} is not a table", f"write it as [{key}]")
    return settings


def _groups(settings: dict[str, Any]) -> dict[str, Sequence[object]]:
    """The standard dependency groups and those of Poetry, uv and PDM, by their canonical names."""
    tool = settings.get("tool", {})
    poetry = tool.get("poetry", {})
    tables = {name: group.get("dependencies", {}) for name, group in poetry.get("group", {}).items()}
    tables["dev"] = {**poetry.get("dev-dependencies", {}), **tables.get("dev", {})}
    groups = {name: requirements_of(table) for name, table in tables.items()}
    groups |= tool.get("pdm", {}).get("dev-dependencies", {})
    groups |= settings.get("dependency-groups", {})
    groups["dev"] = groups["dev"] or _for_uv(settings)
    return {canonicalize_name(name): items for name, items in groups.items() if items}


def _for_uv(settings: dict[str, Any]) -> list[str]:
    """uv adds these to the group `dev`."""
    return list(settings.get("tool", {}).get("uv", {}).get("dev-dependencies", []))


def _items_of(group: str, settings: dict[str, Any]) -> Sequence[object]:
    """A standard group must be valid, as for pip and uv. The other tools allow lines such as `-e .` too."""
    standard = settings.get("dependency-groups", {})
    more = _for_uv(settings) if group == "dev" else []
    if not any(canonicalize_name(name) == group for name in standard):
        return [*_groups(settings)[group], *more]
    try:
        return [*DependencyGroupResolver(standard).lookup(group), *more]
    except ExceptionGroup as errors:
        why = str(errors.exceptions[0]).splitlines()[0].rstrip(".")
        raise InputError(f"pyproject.toml: the dependency group {group} is not valid ({why})") from None
