"""Reads code whose syntax is newer than farm's own Python, and finds the oldest Python that can run it."""

import ast
import re
import warnings
from contextlib import suppress

import regex

from farm.model import source

_OLDEST, _NEWEST_THAT_FARM_PARSES = 7, 11  # minor versions of Python 3
_STRING = r""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'"""
_FIELD = rf"(?P<field>\{{(?:[^{{}}\"']|{_STRING}|(?&field))*+\}})"
_F_STRING = regex.compile(
    rf"""\b(?i:r?f|fr)(?P<quote>["'])(?!(?P=quote))(?:\{{\{{|{_FIELD}|\\.|(?!(?P=quote))[^{{\n])*+(?P=quote)"""
)
_TYPE_PARAMETERS = re.compile(r"(?m)^([ \t]*(?:(?:async )?def|class|type) \w+)(\[[^\n]{1,200}?\])(?=[(:]| =)")
_TYPE_ALIAS = re.compile(r"(?m)^([ \t]*)type (\w+)(?= *=)")
_MAX_RESPELLED = 100_000  # characters


def parse(code: str) -> list[ast.stmt] | None:
    """The positions in the tree are those of `code`, also where its syntax had to be replaced."""
    nodes = source.parse(code)
    if nodes is None and (older := _without_python_312(code)) != code:
        return source.parse(older)
    return nodes


def type_parameters(code: str) -> set[str]:
    """The names in `def f[T](...)`, which `parse` may have left out."""
    return {name for _, names in _TYPE_PARAMETERS.findall(code) for name in re.findall(r"\w+", names)}


def python_needed(code: str) -> str | None:
    """A value for `requires-python`, or None if every Python that farm uses has the code's syntax."""
    for minor in range(_OLDEST, _NEWEST_THAT_FARM_PARSES + 1):
        with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
            with warnings.catch_warnings(action="ignore"):
                ast.parse(code, feature_version=(3, minor))
            return None if minor == _OLDEST else f">=3.{minor}"
    return f">=3.{_NEWEST_THAT_FARM_PARSES + 1}"


def _without_python_312(code: str) -> str:
    """Replaces what Python 3.12 added with older syntax of the same length."""
    if len(code) > _MAX_RESPELLED:
        return code
    code = _TYPE_PARAMETERS.sub(lambda found: found[1] + _blank(found[2]), code)
    code = _TYPE_ALIAS.sub(r"\1\2     ", code)
    try:
        return _F_STRING.sub(_without_inner_strings, code, timeout=0.2)
    except TimeoutError:
        return code


def _without_inner_strings(found: regex.Match[str]) -> str:
    """Before 3.12, a field of an f-string could hold neither the outer quote nor a backslash."""

    def masked(field: regex.Match[str]) -> str:
        return re.sub(rf"(?:\b[rbf]+)?(?:{_STRING})", lambda inner: f"({_blank(inner[0])[2:]})", field[0])

    return regex.sub(_FIELD, masked, found[0])


def _blank(text: str) -> str:
    return " " * len(text.encode())  # a tree counts columns in bytes
