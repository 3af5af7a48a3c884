"""Poetry's tables of dependencies, as plain requirements."""

import re
from collections.abc import Iterator
from typing import Any

PLACES = frozenset(("path", "git", "url", "workspace"))  # keys of a package that is not from an index
_CLAUSE = re.compile(r"(\^|~=?|[<>=!]=?)?\s*v?(\d[\w.*+!-]*)")


def tables_of(dependencies: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each package with its table. It may be written as a version, a table, or a list of tables."""
    for name, stated in dependencies.items():
        for each in stated if isinstance(stated, list) else [stated]:
            yield name, each if isinstance(each, dict) else {"version": each}


def requirements_of(dependencies: dict[str, Any]) -> list[str]:
    tables = tables_of(dependencies)
    return [
        _requirement(name, wish) for name, wish in tables if name != "python" and not wish.get("optional")
    ]


def _requirement(name: str, wish: dict[str, Any]) -> str:
    line = name
    if wish.get("extras"):
        line += f"[{','.join(map(str, wish['extras']))}]"
    choices = _choices(str(wish.get("version", "")))
    if not PLACES.isdisjoint(wish):
        line += " @ file:///"
    elif len(choices) == 1:  # "this or that" has no plain form, so that version is left open
        line += ",".join(operator + version for operator, version in choices[0])
    pythons = [[_python_clause(*bound) for bound in each] for each in _choices(str(wish.get("python", "")))]
    platforms = map(_platform_clauses, re.split(r"\|+", str(wish.get("platform", ""))))
    markers = (wish.get("markers"), _any_of(pythons), _any_of(list(platforms)))
    marker = " and ".join(f"({each})" for each in markers if each)
    return f"{line} ; {marker}" if marker else line


def _choices(constraint: str) -> list[list[tuple[str, str]]]:
    """The alternatives that | separates, each as its operators and versions."""
    return [
        [bound for operator, version in _CLAUSE.findall(choice) for bound in _bounds(operator, version)]
        for choice in re.split(r"\|+", constraint)
    ]


def _bounds(operator: str, version: str) -> list[tuple[str, str]]:
    if operator not in ("^", "~"):
        return [("==" if operator in ("", "=") else operator, version)]
    numbers = [int(each) for each in re.split(r"[^\d.]", version)[0].split(".") if each]
    if operator == "~" and re.fullmatch(r"\d+\.\d+(\.\d+)?", version):
        return [("~=", version if len(numbers) == 3 else f"{version}.0")]
    if operator == "~":
        rising = min(1, len(numbers) - 1)
    else:
        rising = next((place for place, number in enumerate(numbers) if number), len(numbers) - 1)
    return [(">=", version), ("<", ".".join(map(str, [*numbers[:rising], numbers[rising] + 1])))]


def _any_of(choices: list[list[str]]) -> str:
    """A marker. It is empty if one of the choices has no clause, and so allows everything."""
    return " or ".join(map(" and ".join, choices)) if all(choices) else ""


def _python_clause(operator: str, version: str) -> str:
    has_patch = version.removesuffix(".*").count(".") > 1
    return f'{"python_full_version" if has_patch else "python_version"} {operator} "{version}"'


def _platform_clauses(choice: str) -> list[str]:
    clauses = re.findall(r"(!=)?\s*(\w+)", choice)
    return [f'sys_platform {operator or "=="} "{name}"' for operator, name in clauses]
