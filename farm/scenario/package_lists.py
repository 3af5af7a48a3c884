"""Reads a saved environment: `pip freeze`, `pip list`, a requirements file, a lock, or a list of conda's."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from farm.config.toml import parse_toml
from farm.config.values import named
from farm.model.errors import InputError
from farm.model.text import without_decoration
from farm.scenario.conda_lists import as_columns, is_environment_file, lines_of_environment_file
from farm.scenario.lock_files import read_lock
from farm.scenario.requirement_files import Requirements, read_from_the_host
from farm.scenario.saved_environment import NOT_FROM_AN_INDEX, Line, SavedEnvironment

# What a terminal or an issue adds around a list: prompts, headings, rules, fences and the tool's own notices.
_NOISE = re.compile(
    r"Package\s+Version.*|[- ]{5,}|(?:```|~~~).*|\[notice\].*|(?:WARNING|DEPRECATION|Note):.*"
    r"|You should consider .*|@EXPLICIT|(?:.*[$>#%!] ?)?(?:conda|mamba|micromamba) (?:list|env export).*"
    r"|Using Python .*|(?:.*[$>#%!] ?)?(?:\S*python\S* -m |uv )?pip[\d.]* (?:freeze|list).*|\S*\s?\S*[$>]"
)
_COLUMNS = re.compile(r"(\w[\w.-]*)\s+(\d\S*)(?:\s+(.*))?")
_FOLDER = re.compile(r"(?:\d\S*\s+)?(?:/|[A-Za-z]:\\)")  # in the last columns, perhaps after a build number
_CONDA_OWN_BUILD = re.compile(r"dev_0\b|\S+\s+(?:<develop>|<unknown>|local|file:\S*)$")
# pip freeze gives the name of an editable install in a comment above it.
_EDITABLE = re.compile(r"(?m)^# Editable .*\(([\w.-]+)==\S+\)\n(?:#.*\n)*(-e [^#\n]+)$")
_NAME_IN_A_PLACE = re.compile(r"[#&]egg=([\w.-]+)|(?:^|/)([\w.]+)-\d[^/]*\.whl\b")
_THIS_FOLDER = re.compile(r"(?:(?:-e|--editable)[\s=]*)?\./?(?:\[[^\]]*\])?")


def read_package_list(path: Path) -> SavedEnvironment:
    text = read_from_the_host(str(path))
    if text is None:
        raise InputError(f"there is no file {path}", "save an environment with `pip freeze > FILE`")
    if re.search(r"(?m)^\[\[packages?\]\]", text):
        try:
            found = read_lock(named(str(path), parse_toml, text))
        except (KeyError, TypeError, AttributeError, InvalidRequirement) as error:
            raise InputError(f"{path} is not a whole lock ({str(error).splitlines()[0]})") from None
    else:
        reader = _Reader()
        if re.match(r"\s*\[\s*\{", text):
            reader.add_json(text, path)
        else:
            reader.add_file(str(path), lambda name: _as_lines(read_from_the_host(name)))
        found = reader.finish()
    if not any(line.requirement for line in found.lines):
        raise InputError(
            f"{path} lists no package that can be installed",
            "give the output of `pip freeze` or `pip list`, or a lock file",
        )
    return found


def _as_lines(text: str | None) -> str | None:
    if text is None:
        return None
    text = _EDITABLE.sub(r"\2#egg=\1", without_decoration(text).replace("\u00a0", " "))
    lines = lines_of_environment_file(text) if is_environment_file(text) else text.split("\n")
    return "\n".join(as_columns(line) for line in map(str.strip, lines) if not _NOISE.fullmatch(line))


@dataclass
class _Reader(Requirements):
    """It keeps what is known of each line that cannot be installed."""

    found: SavedEnvironment = field(default_factory=SavedEnvironment)

    def add(self, line: str, *, is_constraint: bool = False) -> None:
        row = _COLUMNS.fullmatch(line)
        read = _row(row[1], row[2], row[3] or "") if row else _line(line)
        if not read:
            return
        if read.requirement and read.requirement.name == "python":
            self.found.python = read.requirement.specifier
        else:
            (self.found.constraints if is_constraint else self.found.lines).append(read)

    def add_json(self, text: str, path: Path) -> None:
        try:
            for package in json.JSONDecoder().raw_decode(text.lstrip())[0]:
                build = f"{package.get('build_string', '')} {package.get('channel', '')}"
                rest = "/" if "editable_project_location" in package else build
                self.add(f"{package['name']} {package['version']} {rest}".strip())
        except (ValueError, KeyError, TypeError, AttributeError):
            raise InputError(f"{path} is not the whole output of `pip list --format=json`") from None

    def finish(self) -> SavedEnvironment:
        found = self.found
        found.lines += [Line(None, included, is_a_place=True) for included in self.unusable]
        names = set(map(_name, found.lines))
        found.lines += [line for line in found.constraints if _name(line) in names or not line.requirement]
        found.constraints = [line for line in found.constraints if line not in found.lines]
        return found


def _name(line: Line) -> str | None:
    return canonicalize_name(line.requirement.name) if line.requirement else None


def _row(name: str, version: str, rest: str) -> Line:
    """Of `pip list` or `conda list`. `rest` is a folder, or conda's build and channel."""
    requirement = _first_valid(f"{name}=={version}")
    if not requirement:
        return Line(_first_valid(name), f"{name} {version} (an index can have no such release)", rest)
    has_a_folder = _FOLDER.match(rest)
    if (has_a_folder and not re.search(r"(site|dist)-packages", rest)) or _CONDA_OWN_BUILD.match(rest):
        return Line(requirement, f"{name} {version} ({NOT_FROM_AN_INDEX})", rest)
    return Line(requirement, origin="" if has_a_folder or not rest else rest.split()[0])


def _line(line: str) -> Line | None:
    """Of a requirements file. None for an option that says nothing about the packages."""
    if _THIS_FOLDER.fullmatch(line):
        return Line(None, f"{line} ({NOT_FROM_AN_INDEX})", is_a_place=True, is_the_project=True)
    one = Requirements()
    one.add(line)
    if one.wanted:
        return Line(one.wanted[0])
    if not one.unusable:
        return None
    is_editable = line.startswith(("-e", "--editable"))
    if line.startswith("-") and not is_editable:
        return Line(None, one.unusable[0])
    place, _, marker = re.sub(r"^(-e|--editable)[\s=]*|\s+--[a-z-]+[= ].*", "", line).partition("; ")
    is_a_place = is_editable or bool(re.search(r"[/\\]|\.(whl|zip|tar\.gz)$", place))
    if found := re.match(r"([\w.-]+)\s*(?:\[[^\]]*\]\s*)?(?:@(?!\S+:[^/])|[=<>~!])", place):
        name = found[1]
    else:
        name = "".join(next(iter(_NAME_IN_A_PLACE.findall(place)), ()))
    return Line(_first_valid(f"{name} ; {marker}", name), one.unusable[0], place, is_a_place)


def _first_valid(*texts: str) -> Requirement | None:
    for text in texts:
        with suppress(InvalidRequirement):
            return Requirement(text)
    return None
