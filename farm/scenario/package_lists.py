"""Reads a saved environment: `pip freeze`, `pip list`, a requirements file, a lock, or a list of conda's."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from packaging.requirements import InvalidRequirement

from farm.config.toml import parse_toml
from farm.config.values import named
from farm.model.errors import InputError
from farm.model.requirements import plain_requirement
from farm.model.text import without_decoration
from farm.scenario.lock_files import read_lock
from farm.scenario.requirements import (
    NOT_FROM_AN_INDEX,
    PackageLine,
    PackageList,
    parse_line,
    read_from_the_host,
)

# What a terminal or an issue adds around a list: prompts, headings, rules, fences and the tool's own notices.
_NOISE = re.compile(
    r"Package\s+Version.*|[- ]{5,}|(?:```|~~~).*|\[notice\].*|(?:WARNING|DEPRECATION|Note):.*"
    r"|You should consider .*|@EXPLICIT|(?:.*[$>#%!] ?)?(?:conda|mamba|micromamba) (?:list|env export).*"
    r"|Using Python .*|(?:.*[$>#%!] ?)?(?:\S*python\S* -m |uv )?pip[\d.]* (?:freeze|list).*|\S*\s?\S*[$>]"
)
# Each of these has three groups: the name, the version, and the build or the folder.
_COLUMNS = re.compile(r"(\w[\w.-]*)\s+(\d\S*)(?:\s+(.*))?")
_CONDA_EXPORT = re.compile(r"(?:\S+::)?([\w.-]+)==?(\d[^=\s;,]*)=([^=\s]+)")
_CONDA_ADDRESS = re.compile(r"\w+://\S*/([\w.-]+)-(\d[^-/]*)-([^-/]+?)\.(?:conda|tar\.bz2)(?:#\S*)?")
_FOLDER = re.compile(r"(?:\d\S*\s+)?(?:/|[A-Za-z]:\\)")  # in the last columns, perhaps after a build number
_CONDA_OWN_BUILD = re.compile(r"dev_0\b|\S+\s+(?:<develop>|<unknown>|local|file:\S*)$")
# pip freeze gives the name of an editable install in a comment above it.
_EDITABLE = re.compile(r"(?m)^# Editable .*\(([\w.-]+)==\S+\)\n(?:#.*\n)*(-e [^#\n]+)$")


def read_package_list(path: Path) -> PackageList:
    text, cleaned = read_from_the_host(str(path)), _read_without_noise(str(path))
    if text is None or cleaned is None:
        raise InputError(f"there is no file {path}", "save an environment with `pip freeze > FILE`")
    found = PackageList()
    if re.search(r"(?m)^\[\[packages?\]\]", text):
        try:
            found = read_lock(named(str(path), parse_toml, text))
        except (KeyError, TypeError, AttributeError, InvalidRequirement) as error:
            raise InputError(f"{path} is not a whole lock ({str(error).splitlines()[0]})") from None
    elif re.match(r"\s*\[\s*\{", cleaned):
        try:
            found.lines += map(_json_row, json.JSONDecoder().raw_decode(cleaned.lstrip())[0])
        except (ValueError, KeyError, TypeError, AttributeError):
            raise InputError(f"{path} is not the whole output of `pip list --format=json`") from None
    else:
        found.add_file(str(path), _read_without_noise, _parse)
    found = found.constrained({"python", *(line.name for line in found.lines)})
    for line in list(found.lines):
        if line.requirement and line.name == "python":
            found.python = line.requirement.specifier
            found.lines.remove(line)
    if not any(line.name for line in found.lines):
        raise InputError(
            f"{path} lists no package that can be installed",
            "give the output of `pip freeze` or `pip list`, or a lock file",
        )
    return found


def _read_without_noise(name: str) -> str | None:
    text = read_from_the_host(name)
    if text is None:
        return None
    text = _EDITABLE.sub(r"\2#egg=\1", without_decoration(text).replace("\u00a0", " "))
    is_environment_file = re.search(r"(?m)^dependencies: *(?:#.*)?$", text)
    lines = _environment_items(text) if is_environment_file else text.split("\n")
    return "\n".join(line for line in map(str.strip, lines) if not _NOISE.fullmatch(line))


def _environment_items(text: str) -> Iterator[str]:
    """The items under `dependencies` in an environment.yml, with those under its `pip`."""
    is_inside, depth_of_pip = False, None
    for line in text.split("\n"):
        if re.match(r"\w", line):
            is_inside = line.startswith("dependencies:")
        item = re.fullmatch(r"( *)- +(.*?)(?:\s+#.*)?\s*", line)
        if not is_inside or not item:
            continue
        depth, words = len(item[1]), item[2]
        if words.startswith(("'", '"')):
            words = words[1:-1]
        if depth_of_pip is not None and depth > depth_of_pip:
            yield words
        elif words == "pip:":
            depth_of_pip = depth
        else:
            depth_of_pip = None
            yield _from_condas_notation(words.rpartition("::")[2])


def _from_condas_notation(words: str) -> str:
    """To conda, `numpy=1.26` means any 1.26."""
    short = re.fullmatch(r"([\w.-]+)(?: ?= ?| )(\d[\w.!+]*?)(\.?\*)?", words)
    if not short:
        return words
    name, version, star = short.groups()
    is_open = star or re.fullmatch(r"\d+(\.\d+)?", version)
    return f"{name}=={version}.*" if is_open else f"{name} {version}"


def _parse(text: str) -> PackageLine | None:
    row = _COLUMNS.fullmatch(text) or _CONDA_EXPORT.fullmatch(text) or _CONDA_ADDRESS.fullmatch(text)
    if not row:
        return parse_line(text)
    name, version, rest = row.groups("")
    return _row(name, version, f"{rest} local" if text.startswith(("file:", "local::")) else rest)


def _json_row(package: dict[str, str]) -> PackageLine:
    build = f"{package.get('build_string', '')} {package.get('channel', '')}".strip()
    return _row(package["name"], package["version"], "/" if "editable_project_location" in package else build)


def _row(name: str, version: str, rest: str) -> PackageLine:
    """A row of `pip list` or `conda list`. `rest` is a folder, or conda's build and channel."""
    requirement = plain_requirement(f"{name}=={version}")
    if not requirement:
        unusable = f"{name} {version} (an index can have no such release)"
        return PackageLine(plain_requirement(name), unusable, rest)
    has_a_folder = _FOLDER.match(rest)
    if (has_a_folder and not re.search(r"(site|dist)-packages", rest)) or _CONDA_OWN_BUILD.match(rest):
        return PackageLine(requirement, f"{name} {version} ({NOT_FROM_AN_INDEX})", rest)
    return PackageLine(requirement, origin="" if has_a_folder or not rest else rest.split()[0])
