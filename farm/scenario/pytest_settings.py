"""Which settings pytest would find for a project, and what they need."""

import configparser
import posixpath
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from packaging.requirements import Requirement
from packaging.version import Version

from farm.config.toml import parse_toml
from farm.config.values import named
from farm.model.requirements import name_of, plain_requirement
from farm.model.versions import version_key
from farm.scenario.requirements import ReadText

# In the order in which pytest looks for them in each folder.
FILES = ("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg")
_OLDEST = "7"  # an older one would overlook some settings in pyproject.toml
_FIRST_WITH_TOML = _FIRST_WITH_SUBTESTS = "9"
_FIRST_WITH_HIDDEN_INI = "7.2"
# The newer settings that decide whether a test runs or passes. An older pytest would go on without them.
_FIRST_WITH_SETTING = {
    "consider_namespace_packages": "8.1",
    "collect_imported_tests": "8.4",
    "strict": "9",
    "strict_config": "9",
    "strict_markers": "9",
    "strict_parametrization_ids": "9",
    "strict_xfail": "9",
}
_PLUGINS = {
    "--cov": "pytest-cov",
    "--numprocesses": "pytest-xdist",
    "-n[ =]?(?:auto|\\d)": "pytest-xdist",
    "--timeout": "pytest-timeout",
}


@dataclass(frozen=True)
class PytestSettings:
    file: str | None = None  # from the project's folder, so it may start with ../
    values: dict[str, Any] = field(default_factory=dict)
    first_pytest: str = _OLDEST  # the first that reads this form of file

    def words(self, key: str) -> list[str]:
        value = self.values.get(key, "")
        if isinstance(value, list):
            return list(map(str, value))
        try:
            return shlex.split(str(value))
        except ValueError:  # pytest itself reports the missing quote
            return []


def find_settings(
    read: ReadText, folders: Sequence[str] = (".",), chosen: str | None = None
) -> PytestSettings:
    """`folders` are searched in their order, unless pytest's flag -c has `chosen` a file."""
    names = [chosen] if chosen else [posixpath.join(folder, name) for folder in folders for name in FILES]
    for name in map(posixpath.normpath, names):
        text = read(name)
        if text is None:
            continue
        found = _in_toml(name, text) if name.endswith(".toml") else _in_ini(name, text)
        if found:
            return found
    return PytestSettings(chosen)


def _in_toml(name: str, text: str) -> PytestSettings | None:
    document = named(name, parse_toml, text)
    if posixpath.basename(name) in ("pytest.toml", ".pytest.toml"):
        return PytestSettings(name, _table(document, "pytest"), _FIRST_WITH_TOML)
    table = _table(_table(document, "tool"), "pytest")
    if table.keys() - {"ini_options"}:
        return PytestSettings(name, table, _FIRST_WITH_TOML)
    return PytestSettings(name, _table(table, "ini_options")) if table else None


def _table(document: dict[str, Any], key: str) -> dict[str, Any]:
    value = document.get(key)
    return value if isinstance(value, dict) else {}


def _in_ini(name: str, text: str) -> PytestSettings | None:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    with suppress(configparser.Error):  # pytest itself reports the mistake
        parser.read_string(text)
    section, base = "tool:pytest" if name.endswith(".cfg") else "pytest", posixpath.basename(name)
    if section not in parser and base not in ("pytest.ini", ".pytest.ini"):
        return None
    values = dict(parser[section]) if section in parser else {}
    return PytestSettings(name, values, _FIRST_WITH_HIDDEN_INI if base == ".pytest.ini" else _OLDEST)


def pytest_needs(settings: PytestSettings, wanted: Sequence[Requirement], code: str) -> list[Requirement]:
    """A pytest that understands the settings and the tests' `code`, and the plugins that the settings use."""
    floors = [settings.first_pytest, *settings.words("minversion")]
    floors += [first for key, first in _FIRST_WITH_SETTING.items() if key in settings.values]
    has_subtests = "def subtests(" in code or "pytest-subtests" in map(name_of, wanted)
    if not has_subtests and re.search(r"def test\w*\([^)]*\bsubtests\b", code):
        floors.append(_FIRST_WITH_SUBTESTS)
    floor = max(version_key(each)[0] for each in floors)
    options = " ".join(settings.words("addopts"))
    needs = [name for flag, name in _PLUGINS.items() if re.search(rf"(?<![\w-]){flag}", options)]
    if all(_can_rise_to(floor, each) for each in wanted if name_of(each) == "pytest"):
        needs.append(f"pytest>={floor}")
    return list(filter(None, map(plain_requirement, needs + settings.words("required_plugins"))))


def _can_rise_to(floor: Version, asked: Requirement) -> bool:
    """False if the project already asks for as much, or rules it out. Its own choice then stands."""
    lower = (each.version for each in asked.specifier if each.operator in (">=", ">", "==", "~="))
    if any(version_key(each.removesuffix(".*"))[0] >= floor for each in lower):
        return False
    return any(asked.specifier.filter([str(floor), f"{floor.major}.{floor.minor + 1}"]))
