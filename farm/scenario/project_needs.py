"""Which packages a project and its tests need."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from packaging.markers import Marker
from packaging.metadata import parse_email
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from farm.config.toml import parse_toml
from farm.config.values import named
from farm.model.errors import InputError, suggestion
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
_PYTEST_SETTINGS = ("pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg", "pytest.toml")
_PLUGINS = {
    "--cov": "pytest-cov",
    "--numprocesses": "pytest-xdist",
    "-n[ =]?(?:auto|\\d)": "pytest-xdist",
    "--timeout": "pytest-timeout",
}
_EXTRA = re.compile(r"""extra == "([^"]*)\"""")
_PLACES = frozenset(("path", "git", "url", "workspace"))
_TRUE, _FALSE = 'python_version >= "0"', 'python_version < "0"'


@dataclass(frozen=True)
class Needs:
    requirements: tuple[str, ...]
    requires_python: str | None
    sources: tuple[str, ...]  # the extras, groups and files that were used
    unusable: tuple[str, ...]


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
) -> Needs:
    """`metadata` is that of its wheel, if it has one. `read_named` reads the `files` that the user named."""
    facts, settings = parse_email(metadata)[0], project_settings(read)
    offered = [canonicalize_name(name) for name in facts.get("provides_extra", [])]
    name = canonicalize_name(facts.get("name", ""))
    collector = _Collector(read, name, facts.get("requires_dist", []), offered, _groups(settings))
    collector.add_declared(None)
    if not metadata:
        poetry = _of_poetry(settings.get("tool", {}).get("poetry", {}).get("dependencies", {}))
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
    if runs_pytest:
        wanted += _test_tools(read, wanted)
    names = set(map(_name, wanted))
    wanted += [each for each in collector.found.constraints if _name(each) in names]
    python = facts.get("requires_python") or settings.get("project", {}).get("requires-python")
    unusable = tuple(dict.fromkeys(collector.found.unusable))
    return Needs(tuple(sorted(set(map(str, wanted)))), python, tuple(collector.sources), unusable)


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
            collector.add_named(name)
            for file in (form.format(name) for form in _FILE_FORMS):
                if collector.read(file) is not None:
                    collector.add_file(file, collector.read)
        if len(collector.sources) > before:
            break
    for name in likely_extras:
        collector.add_named(name)


def _groups(settings: dict[str, Any]) -> dict[str, list[Any]]:
    tool = settings.get("tool", {})
    poetry = tool.get("poetry", {})
    tables = {name: group.get("dependencies", {}) for name, group in poetry.get("group", {}).items()}
    tables["dev"] = {**poetry.get("dev-dependencies", {}), **tables.get("dev", {})}
    groups: dict[str, list[Any]] = {name: _of_poetry(table) for name, table in tables.items()}
    groups["dev"] += tool.get("uv", {}).get("dev-dependencies", [])
    groups |= tool.get("pdm", {}).get("dev-dependencies", {})
    groups |= settings.get("dependency-groups", {})
    return {canonicalize_name(name): list(items) for name, items in groups.items() if items}


def _of_poetry(table: dict[str, Any]) -> list[str]:
    """Its dependencies as requirements. A version in a notation that has no plain form is left open."""
    lines = []
    for name, wish in table.items():
        wish = wish if isinstance(wish, dict) else {"version": wish}
        if name == "python" or wish.get("optional"):
            continue
        version = str(wish.get("version", "")).replace(" ", "")
        if not _PLACES.isdisjoint(wish):
            version = " @ file:///"
        elif caret := re.fullmatch(r"\^((?:0\.)*)(\d+)[\d.]*", version):
            version = f">={version[1:]},<{caret[1]}{int(caret[2]) + 1}"
        elif re.fullmatch(r"~\d+\.\d+(\.\d+)?", version):
            version = f"~={version[1:]}{'.0' if version.count('.') == 1 else ''}"
        elif re.fullmatch(r"\d[\w.*]*", version):
            version = f"=={version}"
        elif not re.fullmatch(r"(?:[<>=!~]=|[<>])[^|]*", version):
            version = ""
        lines.append(name + version)
    return lines


def _not_from_an_index(settings: dict[str, Any]) -> set[str]:
    sources = settings.get("tool", {}).get("uv", {}).get("sources", {})
    listed = {name: each if isinstance(each, list) else [each] for name, each in sources.items()}
    return {
        canonicalize_name(name)
        for name, places in listed.items()
        if any(not _PLACES.isdisjoint(each) for each in places)
    }


def _test_tools(read: Reader, wanted: Sequence[Requirement]) -> Iterator[Requirement]:
    """pytest, and the plugins whose flags are in its settings."""
    if not any(_name(each) == "pytest" and each.specifier for each in wanted):
        yield Requirement("pytest>=7")  # an older one would overlook some settings in pyproject.toml
    texts = "\n".join(read(name) or "" for name in _PYTEST_SETTINGS)
    options = " ".join(re.findall(r"(?m)^addopts\s*=.*(?:\n[ \t]+.*)*", texts))
    yield from (
        Requirement(name) for flag, name in _PLUGINS.items() if re.search(rf"(?<![\w-]){flag}", options)
    )


def _without_the_extra(requirement: Requirement, extra: str | None) -> Requirement:
    if requirement.marker and extra:
        text = str(requirement.marker)
        text = _EXTRA.sub(lambda found: _TRUE if canonicalize_name(found[1]) == extra else _FALSE, text)
        requirement.marker = None if text == _TRUE else Marker(text.replace(f" and {_TRUE}", ""))
    return requirement


def _name(requirement: Requirement) -> str:
    return canonicalize_name(requirement.name)
