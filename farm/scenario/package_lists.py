"""Reads a saved environment: `pip freeze`, `pip list`, a requirements file, uv.lock or poetry.lock."""

import json
import re
from pathlib import Path
from typing import Any

from farm.config.toml import parse_toml
from farm.config.values import named
from farm.model.errors import InputError
from farm.model.text import without_decoration
from farm.scenario.requirement_files import Requirements, read_from_the_host

# What a terminal or an issue adds around a list: prompts, headings, rules, fences and the tool's own notices.
_NOISE = re.compile(
    r"Package\s+Version.*|[- ]{5,}|(?:```|~~~).*|\[notice\].*|(?:WARNING|DEPRECATION|Note):.*"
    r"|You should consider .*"
    r"|Using Python .*|(?:.*[$>#%!] ?)?(?:\S*python\S* -m |uv )?pip[\d.]* (?:freeze|list).*|\S*\s?\S*[$>]"
)
_CHOICE = re.compile(
    r"""extra [=!]= ["'][\w.-]*["']|["'][\w.-]*["'] (?:not )?in (?:extras|dependency_groups)"""
)
_COLUMNS = re.compile(r"([A-Za-z0-9][\w.-]*)\s+(\d\S*)(?:\s+(.*))?")
_CONDA_EXPORT = re.compile(r"([\w.-]+)=(\d[^=]*)=\S+")


def read_package_list(path: Path) -> Requirements:
    text = read_from_the_host(str(path))
    if text is None:
        raise InputError(f"there is no file {path}", "save an environment with `pip freeze > FILE`")
    found = Requirements()
    if re.search(r"(?m)^\[\[packages?\]\]", text):
        lock = named(str(path), parse_toml, text)
        for package in lock.get("package") or lock["packages"]:
            _add_locked(package, found)
    elif re.match(r"\s*\[\s*\{", text):
        _add_json(text, path, found)
    else:
        found.add_file(str(path), lambda name: _as_requirements(read_from_the_host(name)))
    found.wanted += [
        each for each in found.constraints if each.name.lower() in {w.name.lower() for w in found.wanted}
    ]
    if not found.wanted:
        raise InputError(
            f"{path} lists no package that can be installed",
            "give the output of `pip freeze` or `pip list`, or a lock file",
        )
    return found


def _as_requirements(text: str | None) -> str | None:
    return None if text is None else "\n".join(map(_as_a_requirement, without_decoration(text).split("\n")))


def _as_a_requirement(line: str) -> str:
    line = line.replace("\u00a0", " ").strip()
    if _NOISE.fullmatch(line):
        return ""
    if row := _COLUMNS.fullmatch(line):
        is_editable = re.match(r"/|[A-Za-z]:\\", row[3] or "") and "site-packages" not in row[3]
        return f"{row[1]} @ file:///{row[3].lstrip('/').split()[0]}" if is_editable else f"{row[1]}=={row[2]}"
    exported = _CONDA_EXPORT.fullmatch(line)
    return f"{exported[1]}=={exported[2]}" if exported else line


def _add_json(text: str, path: Path, found: Requirements) -> None:
    try:
        for package in json.JSONDecoder().raw_decode(text.lstrip())[0]:
            if "editable_project_location" in package:
                found.unusable.append(
                    f"{package['name']} {package['version']} (it does not come from an index)"
                )
            else:
                found.add(f"{package['name']}=={package['version']}")
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is not the whole output of `pip list --format=json`") from None


def _add_locked(package: dict[str, Any], found: Requirements) -> None:
    name, version, source = package.get("name"), package.get("version", ""), package.get("source", {})
    is_elsewhere = any(key in package for key in ("vcs", "directory", "archive"))
    if is_elsewhere or (source and "registry" not in source and source.get("type") != "legacy"):
        found.unusable.append(f"{f'{name} {version}'.strip()} (it does not come from an index)")
        return
    stated = package.get("resolution-markers") or package.get("markers") or package.get("marker") or []
    markers = (
        [stated] if isinstance(stated, str) else list(stated.values() if isinstance(stated, dict) else stated)
    )
    # Which extras were installed is not in the file, so a package of any extra is taken.
    marker = re.sub(_CHOICE, 'python_version >= "0"', " or ".join(f"({each})" for each in markers))
    found.add(f"{name}=={version}{f' ; {marker}' if marker else ''}")
