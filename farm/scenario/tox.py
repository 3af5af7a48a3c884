"""What tox installs for a project's tests."""

import configparser
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from farm.config.toml import parse_toml
from farm.config.values import named
from farm.model.requirements import name_of, plain_requirement
from farm.scenario.requirements import ReadText

_RUNS_TESTS = re.compile(r"py\.?test|unittest|\bnose|\btrial\b|stestr|runtests|(?:setup\.py|make) test")
# What another tool installs is in the project's own lists.
_LEAVES_IT_TO_A_TOOL = re.compile(r"\b(?:poetry|pdm|pipenv|uv) (?:install|sync|run)\b|\binstall\b.*dev")
_CONDITION = re.compile(r"([\w{}!.,-]+(?:, +[\w{}!.,-]+)*):\s+(.*)")
_PYTHON = re.compile(r"(?:py|pypy)\d*|(?:py)?\d\.\d+")
_OTHER_PYTHON = re.compile(r"pypy\d*|(?:py)?(?:2\.?\d?|3\.?[0-6])")  # farm cannot run these
_MINORS = range(7, 16)  # of Python 3
_MOST_NESTING = 5


@dataclass(frozen=True)
class ToxNeeds:
    file: str
    lines: list[str]  # as in a requirements file
    lists: list[str]  # extras and dependency groups


def tox_needs(read: ReadText, pyproject: Mapping[str, Any]) -> ToxNeeds | None:
    """What every environment that runs the tests has. A version that only some of them ask for is left open.

    So the environments for the lowest versions, or for an optional package, add nothing.
    """
    file, sections = _settings(read, pyproject)
    every = _environments(sections)
    testing = [each for each in every if _RUNS_TESTS.search(each.commands)] or [_Environment(sections, "")]
    if any(_LEAVES_IT_TO_A_TOOL.search(each.commands) for each in testing):
        return None
    lines = _in_all([each.lines("deps") for each in testing])
    lines += [line for line in testing[0].for_some_pythons() if line.partition(" ;")[0] not in lines]
    lists = [re.findall(r"[\w.-]+", " ".join(each.lines("extras", "dependency_groups"))) for each in testing]
    return ToxNeeds(file, lines, _in_all(lists))


def _in_all(lists: list[list[str]]) -> list[str]:
    def package(line: str) -> str:
        requirement = plain_requirement(line)
        return name_of(requirement) if requirement else line

    shared = [line for line in lists[0] if all(package(line) in map(package, each) for each in lists)]
    return [line if all(line in each for each in lists) else package(line) for line in shared]


Sections = Mapping[str, Mapping[str, str]]


@dataclass(frozen=True)
class _Environment:
    sections: Sections
    name: str

    @property
    def commands(self) -> str:
        return "\n".join(self.lines("commands_pre", "commands"))

    def lines(self, *keys: str) -> list[str]:
        factors = set(self.name.split("-"))
        found = (each for key in keys for each in self._conditional(key))
        return [line for condition, line in found if not condition or _holds(condition, factors)]

    def for_some_pythons(self) -> Iterator[str]:
        """The requirements such as `py37: importlib-metadata`, with a marker in place of the condition."""
        for condition, line in self._conditional("deps"):
            factors = re.split(r"[-,!]+", ",".join(_expanded(condition)).lstrip("!"))
            if all(map(_PYTHON.fullmatch, factors)) and plain_requirement(line) and ";" not in line:
                minors = [n for n in _MINORS if _holds(condition, {"py3", f"py3{n}", f"py3.{n}", f"3.{n}"})]
                if marker := " or ".join(f'python_version == "3.{minor}"' for minor in minors):
                    yield f"{line} ; {marker}"

    def _conditional(self, key: str) -> Iterator[tuple[str, str]]:
        """Each line of a setting, after its condition."""
        own = (each for title, each in self.sections.items() if f"testenv:{self.name}" in _expanded(title))
        text = next((each[key] for each in (*own, self.sections.get("testenv", {})) if key in each), "")
        for _ in range(_MOST_NESTING):
            text = re.sub(r"\{\[([^\]]+)\](\w+)\}", self._referenced, text)
        text = re.sub(r"\{(?:toxinidir|tox_root)\}(?:/|\{/\})", "", text)
        text = re.sub(r"\{(?:toxinidir|tox_root)\}", ".", text).replace("{/}", "/")
        text = re.sub(r"\{env:\w+:?([^{}]*)\}", r"\1", text)
        for line in re.sub(r"(?m)(?:^|\s)#.*", "", text).replace("\\\n", " ").split("\n"):
            found = _CONDITION.fullmatch(line.strip())
            if line.strip():
                yield (found[1], found[2]) if found else ("", line.strip())

    def _referenced(self, reference: re.Match[str]) -> str:
        return self.sections.get(reference[1], {}).get(reference[2], "")[:10_000]


def _environments(sections: Sections) -> list[_Environment]:
    """Those that a plain `tox` runs, or else those that have a section."""
    core = sections.get("tox") or sections.get("tox:tox") or {}
    listed = re.sub(r"#.*", "", core.get("envlist") or core.get("env_list") or "")
    titles = (title.removeprefix("testenv:") for title in sections if title.startswith("testenv:"))
    names = _expanded(listed) or _expanded(",".join(("py", *titles)))
    usable = (name for name in names if not any(map(_OTHER_PYTHON.fullmatch, name.split("-"))))
    return [_Environment(sections, name) for name in usable]


def _expanded(text: str) -> list[str]:
    """`py{39,310}-a, b` is py39-a, py310-a and b."""
    names = []
    for item in re.findall(r"(?:[^\s,{}]|\{[^{}]*\})+", text):
        if braces := re.fullmatch(r"(.*?)\{(.*?)\}(.*)", item, re.DOTALL):
            before, choices, after = braces.groups()
            names += [
                name for each in choices.split(",") for name in _expanded(before + each.strip() + after)
            ]
        else:
            names.append(item)
    return names


def _holds(condition: str, factors: set[str]) -> bool:
    return any(
        all((factor.lstrip("!") in factors) != factor.startswith("!") for factor in choice.split("-"))
        for choice in _expanded(condition)
    )


def _settings(read: ReadText, pyproject: Mapping[str, Any]) -> tuple[str, Sections]:
    """The first file in which tox finds its settings, and their sections as tox.ini has them."""
    table = pyproject.get("tool", {}).get("tox", {})
    texts = {name: read(name) for name in ("tox.ini", "setup.cfg")}
    for file, text in (*texts.items(), ("pyproject.toml", table.get("legacy_tox_ini"))):
        sections = ini_sections(str(text or ""))
        if any(title.startswith("testenv") for title in sections):
            return file, sections
    file = "pyproject.toml" if table else "tox.toml"
    base = (table or named(file, parse_toml, read(file) or "")).get("env_run_base", {})
    lists = {key: items for key, items in base.items() if isinstance(items, list) and key != "commands"}
    lines = {key: "\n".join(each for each in items if isinstance(each, str)) for key, items in lists.items()}
    return file, {"testenv": lines}


def ini_sections(text: str) -> Sections:
    """The tool that owns the file reports its mistakes. What comes before one is still read."""
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    with suppress(configparser.Error):
        parser.read_string(text)
    return {title: dict(parser[title]) for title in parser.sections()}
