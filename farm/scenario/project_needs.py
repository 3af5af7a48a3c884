"""Which packages a project and its tests need."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from packaging.markers import Marker
from packaging.metadata import parse_email
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from farm.config.toml import parse_toml
from farm.config.values import named
from farm.model.errors import InputError, suggestion
from farm.scenario.poetry import PLACES, requirements_of
from farm.scenario.pytest_settings import PytestSettings, find_settings, pytest_needs
from farm.scenario.requirement_files import Reader, Requirements

# The first kind that the project has is taken: a `dev` list often holds much that no test needs.
_KINDS = (("test", "tests", "testing"), ("dev", "develop", "development"))
_FILE_FORMS = (
    "requirements-{}.txt",
    "requirements_{}.txt",
    "{}-requirements.txt",
    "{}_requirements.txt",
    "requirements/{}.txt",
    "{}/requirements.txt",
)
_EXTRA = re.compile(r"""extra == "([^"]*)\"""")
_TRUE, _FALSE = 'python_version >= "0"', 'python_version < "0"'


@dataclass(frozen=True)
class Needs:
    requirements: tuple[str, ...]
    requires_python: str | None
    sources: tuple[str, ...]  # the extras, groups and files that were used
    unusable: tuple[str, ...]
    constraints: tuple[str, ...]
    optional: tuple[tuple[str, str], ...]


@dataclass
class _Collector:
    read: Reader
    name: str
    declared: list[str]  # the wheel's Requires-Dist lines
    extras: Collection[str]
    groups: dict[str, list[Any]]
    found: Requirements = field(default_factory=Requirements)
    sources: list[str] = field(default_factory=list)

    def add_named(self, name: str) -> None:
        """An extra, a dependency group, or both."""
        if name in self.extras and f"the extra {name}" not in self.sources:
            self.sources.append(f"the extra {name}")
            self.add_declared(name)
        if name in self.groups and f"the group {name}" not in self.sources:
            self.sources.append(f"the group {name}")
            for item in self.groups[name]:
                if isinstance(item, dict):
                    self.add_named(canonicalize_name(str(item.get("include-group"))))
                else:
                    self.found.add(str(item))

    def add_declared(self, extra: str | None) -> None:
        lines = Requirements()
        for line in self.declared:
            if {canonicalize_name(name) for name in _EXTRA.findall(line.replace("'", '"'))} & {extra} or (
                extra is None and not _EXTRA.search(line.replace("'", '"'))
            ):
                lines.add(line)
        self.found.unusable += lines.unusable
        self.found.wanted += (_without_the_extra(each, extra) for each in lines.wanted)

    def add_file(self, name: str, read: Reader) -> None:
        self.sources.append(name)
        self.found.add_file(name, read)

    def add_kind(self, name: str) -> None:
        """The extra, the group and the files with this name."""
        self.add_named(name)
        for file in (form.format(name) for form in _FILE_FORMS):
            if self.read(file) is not None:
                self.add_file(file, self.read)

    def add_own_extras(self) -> None:
        """An extra or a file can ask for the project itself, with other extras."""
        while (own := [each for each in self.found.wanted if _name(each) == self.name]) or self.found.extras:
            names, self.found.extras = [*self.found.extras, *(x for each in own for x in each.extras)], []
            self.found.wanted = [each for each in self.found.wanted if _name(each) != self.name]
            for name in names:
                self.add_named(canonicalize_name(name))


def needs_of(
    read: Reader,
    metadata: bytes,
    *,
    extras: Sequence[str],
    files: Sequence[str],
    read_named: Reader,
    likely_extras: Collection[str],
    runs_pytest: bool,
    pytest_settings: PytestSettings | None = None,
    code: str = "",
) -> Needs:
    """`metadata` is that of its wheel, if it has one. `read_named` reads the `files` that the user named.

    `pytest_settings` are by default those in the project's own folder. `code` is that of its Python files.
    """
    facts, settings = parse_email(metadata)[0], project_settings(read)
    offered = [canonicalize_name(name) for name in facts.get("provides_extra", [])]
    name = canonicalize_name(facts.get("name", ""))
    collector = _Collector(read, name, facts.get("requires_dist", []), offered, _groups(settings))
    collector.add_declared(None)
    if not metadata:
        poetry = requirements_of(settings.get("tool", {}).get("poetry", {}).get("dependencies", {}))
        for line in settings.get("project", {}).get("dependencies") or poetry:
            collector.found.add(str(line))
    if not collector.found.wanted and not files and read("requirements.txt") is not None:
        collector.add_file("requirements.txt", read)
    known = [*offered, *collector.groups]
    for extra in map(canonicalize_name, extras):
        if extra not in known:
            remedy = suggestion(extra, known) if known else "it has none"
            raise InputError(f"the project has no extra and no dependency group named {extra}", remedy)
        collector.add_named(extra)
    for file in files:
        collector.add_file(file, read_named)
    if not extras and not files:
        _add_usual(collector, likely_extras)
    collector.add_own_extras()
    # The index may have an unrelated package of the same name.
    elsewhere = _not_from_an_index(settings) & set(map(_name, collector.found.wanted))
    collector.found.unusable += [f"{each} (it does not come from an index)" for each in sorted(elsewhere)]
    wanted = [each for each in collector.found.wanted if _name(each) not in elsewhere]
    if runs_pytest or "pytest" in map(_name, wanted):
        wanted += list(pytest_needs(pytest_settings or find_settings(read), wanted, code))
    names = set(map(_name, wanted))
    wanted += [each for each in collector.found.constraints if _name(each) in names]
    python = facts.get("requires_python") or settings.get("project", {}).get("requires-python")
    unusable = tuple(dict.fromkeys(collector.found.unusable))
    return Needs(
        tuple(sorted(set(map(str, wanted)))),
        python,
        tuple(collector.sources),
        unusable,
        tuple(sorted({str(each) for each in collector.found.constraints if _name(each) not in names})),
        () if extras or files else _optional(collector, names),
    )


def _optional(collector: _Collector, taken: Collection[str]) -> tuple[tuple[str, str], ...]:
    """Each package of the lists that were not taken, with the first list that has it."""
    found: dict[str, str] = {}
    for kind in (*collector.extras, *collector.groups, *_KINDS[-1], "optional"):
        other = replace(collector, found=Requirements(), sources=[])
        with suppress(InputError):  # a list that is not installed need not be readable
            other.add_kind(kind)
        for each in other.found.wanted:
            if _name(each) not in (*taken, collector.name) and not each.marker:
                found.setdefault(_name(each), " or ".join(other.sources))
    return tuple(found.items())


def project_settings(read: Reader) -> dict[str, Any]:
    settings: dict[str, Any] = named("pyproject.toml", parse_toml, read("pyproject.toml") or "")
    for key in ("project", "tool", "dependency-groups", "build-system"):
        if not isinstance(settings.get(key, {}), dict):
            raise InputError(f"pyproject.toml: {key} is not a table", f"write it as [{key}]")
    return settings


def _add_usual(collector: _Collector, likely_extras: Collection[str]) -> None:
    for kind in _KINDS:
        before = len(collector.sources)
        for name in kind:
            collector.add_kind(name)
        if len(collector.sources) > before:
            break
    for name in likely_extras:
        collector.add_named(name)


def _groups(settings: dict[str, Any]) -> dict[str, list[Any]]:
    tool = settings.get("tool", {})
    poetry = tool.get("poetry", {})
    tables = {name: group.get("dependencies", {}) for name, group in poetry.get("group", {}).items()}
    tables["dev"] = {**poetry.get("dev-dependencies", {}), **tables.get("dev", {})}
    groups: dict[str, list[Any]] = {name: requirements_of(table) for name, table in tables.items()}
    groups["dev"] += tool.get("uv", {}).get("dev-dependencies", [])
    groups |= tool.get("pdm", {}).get("dev-dependencies", {})
    groups |= settings.get("dependency-groups", {})
    return {canonicalize_name(name): list(items) for name, items in groups.items() if items}


def _not_from_an_index(settings: dict[str, Any]) -> set[str]:
    sources = settings.get("tool", {}).get("uv", {}).get("sources", {})
    listed = {name: each if isinstance(each, list) else [each] for name, each in sources.items()}
    return {
        canonicalize_name(name)
        for name, places in listed.items()
        if any(not PLACES.isdisjoint(each) for each in places)
    }


def _without_the_extra(requirement: Requirement, extra: str | None) -> Requirement:
    if requirement.marker and extra:
        text = str(requirement.marker)
        text = _EXTRA.sub(lambda found: _TRUE if canonicalize_name(found[1]) == extra else _FALSE, text)
        requirement.marker = None if text == _TRUE else Marker(text.replace(f" and {_TRUE}", ""))
    return requirement


def _name(requirement: Requirement) -> str:
    return canonicalize_name(requirement.name)
