"""Finds, in a script's source, where it prints a time that it measured.

Two runs can print the same time by chance, as in `took 0.00 s`, so the runs alone cannot show this.
"""

import ast
import re
import string
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from functools import lru_cache
from itertools import groupby
from typing import Literal

import regex

from farm.model.source import called_name, find_all, last_name, source_of

_CLOCKS = re.compile(
    r"time\.(?:time|perf_counter|monotonic|process_time|thread_time)(?:_ns)?"
    r"|timeit\.(?:.*\.)?(?:timeit|repeat|default_timer)|datetime\.datetime\.(?:utc)?now"
)
_KEEPS_A_TIME = {"round", "int", "float", "str", "abs", "min", "max", "sum", "sorted", "timedelta", "format"}
_KEEPS_A_TIME |= {"mean", "median", "std", "stdev", "total_seconds", "array"}
_EMPTY = ("0", "0.0", "None", "[]", "{}")
_LOGS = {"debug", "info", "warning", "error", "critical", "exception"}
_PERCENT = re.compile(r"%[-+ #0]*\d*(?:\.\d+)?[sdfgeri]")
_TIME = r"\[[^\]]*\]|-?\d[\d.:]*(?:,\d{3}(?![\d,]*\d{4}))*?[\d.]*(?:e[-+]\d+)?"
_AROUND = 200  # characters on each side of a number
# "labelled": words stand beside the time. "bare": none do. "unclear": another print could be its source.
Certainty = Literal["labelled", "bare", "unclear"]


class _Hole(Enum):
    """A place in a printed text that the script fills in, with the pattern for what can stand there."""

    TIME = f"({_TIME})"
    OTHER = r"(\S.*?)"


_Parts = list[str | _Hole]


@dataclass(frozen=True)
class _Template:
    pattern: regex.Pattern[str]
    holes: list[_Hole]
    text: str  # without its holes and spaces


class TimedPrints:
    def __init__(self, code: str) -> None:
        tree = source_of(code).tree
        self._timed: set[str] = set()  # the names of the variables and functions that give a time
        self._imported = _imported(tree)
        self._nested: set[ast.AST] = set()
        assigned = _assignments(tree)
        while more := {name for name in assigned.keys() - self._timed if self._gets_times(assigned[name])}:
            self._timed |= more
        texts = [parts for node in ast.walk(tree) for parts in self._texts_of(node)]
        templates = [_template(line) for parts in texts for line in _lines(parts)]
        templates += [self._keyed(key, value) for key, value in _keyed_values(tree)]
        self._templates = templates if any(_Hole.TIME in each.holes for each in templates) else []

    def at(self, text: str, place: int) -> Certainty | None:
        """Whether the number that starts at this place is a measured time. The longest template decides."""
        before = text[max(0, place - _AROUND) : place].rpartition("\n")[2]
        line = before + text[place : place + _AROUND].partition("\n")[0]
        sources: dict[int, list[tuple[_Hole, str]]] = defaultdict(list)
        for template in self._templates:
            with suppress(TimeoutError):
                for match in template.pattern.finditer(line, timeout=0.2):
                    for group, hole in enumerate(template.holes, start=1):
                        if match.start(group) <= len(before) < match.end(group):
                            sources[len(template.text)].append((hole, template.text))
        best = sources[max(sources, default=0)]
        if all(hole is _Hole.OTHER for hole, _ in best):
            return None
        if any(hole is _Hole.OTHER for hole, _ in best):
            return "unclear"
        return "labelled" if re.search(r"[^\W\d]", best[0][1]) else "bare"

    def _gets_times(self, values: Sequence[ast.AST]) -> bool:
        given = [each for each in values if not _is_empty(each)]
        return bool(given) and all(map(self._is_time, given))

    def _is_time(self, node: ast.AST) -> bool:
        """It follows only arithmetic: what another function makes of a time may be a result."""
        match node:
            case ast.BinOp(left, ast.Add() | ast.Sub(), right):
                return self._is_time(left) and self._is_time(right)
            case ast.BinOp(left, ast.Mult() | ast.Div() | ast.FloorDiv(), right):
                return self._is_time(left) or self._is_time(right)
            case ast.Subscript(value) | ast.ListComp(value) | ast.GeneratorExp(value):
                return self._is_time(value)
            case ast.Attribute(value, "seconds" | "microseconds"):
                return self._is_time(value)
            case ast.Call(function, arguments, keywords):
                name = last_name(function)
                if name in _KEEPS_A_TIME:
                    owner = [function.value] if isinstance(function, ast.Attribute) else []
                    return any(map(self._is_time, [*owner, *arguments[:1], *(k.value for k in keywords[:1])]))
                return self._reads_a_clock(function) or f"{name}()" in self._timed
        return _variable(node) in self._timed

    def _reads_a_clock(self, function: ast.expr) -> bool:
        first, dot, rest = ast.unparse(function).partition(".")
        return bool(_CLOCKS.fullmatch(f"{self._imported.get(first, '')}{dot}{rest}"))

    def _texts_of(self, node: ast.AST) -> Iterator[_Parts]:
        if node in self._nested:
            return
        name = called_name(node)
        match node:
            case ast.Call(_, [ast.Constant(str(text)), *values]) if name in _LOGS and values:
                yield self._filled(_PERCENT.split(text), values)
            case ast.Call(_, values, keywords) if name in ("print", "write", *_LOGS):
                given = (each.value for each in keywords if each.arg == "sep")
                separator = next((str(each.value) for each in given if isinstance(each, ast.Constant)), " ")
                yield self._filled(["", *[separator] * (len(values) - 1), ""], values)
            case ast.Call(_, [ast.List(values) | ast.Tuple(values)]) if name == "writerow":
                yield self._filled(["", *[","] * (len(values) - 1), ""], values)
            case (
                ast.JoinedStr() | ast.BinOp(op=ast.Mod()) | ast.Call(ast.Attribute(ast.Constant(), "format"))
            ):
                yield self._parts(node)

    def _parts(self, node: ast.AST) -> _Parts:
        self._nested.add(node)
        match node:
            case ast.Constant(str(text)):
                return [text]
            case ast.JoinedStr(values):
                return [part for value in values for part in self._parts(value)]
            case ast.FormattedValue(value):
                return self._parts(value)
            case ast.BinOp(ast.Constant(str(text)), ast.Mod(), right):
                values = right.elts if isinstance(right, ast.Tuple) else [right]
                return self._filled(_PERCENT.split(text), values)
            case ast.BinOp(left, ast.Add(), right):
                parts = [*self._parts(left), *self._parts(right)]
                if any(isinstance(part, str) for part in parts):
                    return parts
            case ast.Call(ast.Attribute(ast.Constant(str(text)), "format"), values, keywords):
                with suppress(ValueError, LookupError):
                    return self._formatted(text, values, {str(each.arg): each.value for each in keywords})
        return [_Hole.TIME if self._is_time(node) else _Hole.OTHER]

    def _formatted(self, text: str, values: list[ast.expr], named: dict[str, ast.expr]) -> _Parts:
        named |= {str(place): value for place, value in enumerate(values)}
        parts: _Parts = []
        for place, (literal, field, _, _) in enumerate(string.Formatter().parse(text)):
            parts += [literal] if field is None else [literal, *self._parts(named[field or str(place)])]
        return parts

    def _filled(self, literals: Sequence[str], values: Sequence[ast.expr]) -> _Parts:
        parts: _Parts = [literals[0].replace("%%", "%")]
        for value, literal in zip(values, literals[1:], strict=False):
            parts += [*self._parts(value), literal.replace("%%", "%")]
        return parts

    def _keyed(self, key: str, value: ast.AST) -> _Template:
        """The template for `key: value`, as in a printed dictionary or in JSON."""
        pattern = regex.compile(rf"""\b{regex.escape(key)}['"]?\s*[:=]\s*({_TIME})""")
        return _Template(pattern, [_Hole.TIME if self._is_time(value) else _Hole.OTHER], key)


timed_prints = lru_cache(maxsize=8)(TimedPrints)


def _is_empty(node: ast.AST) -> bool:
    """A first value such as 0 or [] does not show what a variable is for."""
    return isinstance(node, ast.Constant | ast.List | ast.Dict) and ast.unparse(node) in _EMPTY


def _variable(node: ast.AST) -> str:
    return f".{node.attr}" if isinstance(node, ast.Attribute) else last_name(node)


def _imported(tree: ast.AST) -> dict[str, str]:
    """The full name of what each name was imported as."""
    modules = (each for node in find_all(ast.Import, tree) for each in node.names)
    names = {each.asname or each.name: each.name for each in modules}
    for node in find_all(ast.ImportFrom, tree):
        names |= {each.asname or each.name: f"{node.module}.{each.name}" for each in node.names}
    return names


def _assignments(tree: ast.AST) -> dict[str, list[ast.AST]]:
    """What each name is given anywhere in the script. `f()` and `f()[1]` name what a function returns."""
    assigned: dict[str, list[ast.AST]] = defaultdict(list)
    calls = find_all(ast.Call, tree)
    for target, value in (pair for node in ast.walk(tree) for pair in _given(node, calls)):
        if not isinstance(target, ast.Tuple):
            assigned[_variable(target.value if isinstance(target, ast.Subscript) else target)].append(value)
        elif isinstance(value, ast.Tuple):
            for each, part in zip(target.elts, value.elts, strict=False):
                assigned[_variable(each)].append(part)
        else:
            for place, each in enumerate(target.elts):
                assigned[_variable(each)].append(ast.Name(f"{called_name(value)}()[{place}]"))
    assigned.pop("", None)
    return assigned


def _given(node: ast.AST, calls: Sequence[ast.Call]) -> Iterator[tuple[ast.AST, ast.AST]]:
    """Each target of this node, with its value."""
    match node:
        case ast.Assign(targets, value):
            yield from ((target, value) for target in targets)
        case ast.AugAssign(target, _, value) | ast.For(target, value) | ast.comprehension(target, value):
            yield target, value
        case ast.AnnAssign(target, _, ast.expr() as value):
            yield target, value
        case ast.Call(ast.Attribute(target, "append"), [value]):
            yield target, value
        case ast.FunctionDef(name, arguments):
            own = [call for call in calls if isinstance(call.func, ast.Name) and call.func.id == name]
            for place, parameter in enumerate(arguments.args):
                passed = [call.args[place] if place < len(call.args) else parameter for call in own]
                yield from ((ast.Name(parameter.arg), each) for each in passed or [parameter])
            for returned in (each.value for each in find_all(ast.Return, node) if each.value):
                yield ast.Name(f"{name}()"), returned
                for place, part in enumerate(returned.elts if isinstance(returned, ast.Tuple) else ()):
                    yield ast.Name(f"{name}()[{place}]"), part


def _keyed_values(tree: ast.AST) -> Iterator[tuple[str, ast.AST]]:
    for node in ast.walk(tree):
        match node:
            case ast.Dict(keys, values):
                for key, value in zip(keys, values, strict=True):
                    if isinstance(key, ast.Constant):
                        yield str(key.value), value
            case ast.Call(ast.Name("dict"), _, keywords):
                yield from ((each.arg, each.value) for each in keywords if each.arg)
            case ast.Assign([ast.Subscript(_, ast.Constant(str(name)))], value):
                yield name, value


def _lines(parts: _Parts) -> Iterator[_Parts]:
    """Splits a text into lines, and gives those that have a hole."""
    pieces: _Parts = []
    for part in parts:
        pieces += re.split("(\n)", part) if isinstance(part, str) else [part]
    for _, group in groupby(pieces, lambda piece: piece == "\n"):
        line = list(group)
        if any(isinstance(part, _Hole) for part in line):
            yield line


def _template(parts: _Parts) -> _Template:
    text = "".join("".join(part.split()) for part in parts if isinstance(part, str))
    holes = [part for part in parts if isinstance(part, _Hole)]
    pieces = (
        rf"\s*{part.value}"
        if isinstance(part, _Hole)
        else r"\s+".join(map(regex.escape, re.split(r"\s+", part)))
        for part in parts
    )
    has_words = bool(re.search(r"[^\W\d]", text))
    start = "" if has_words else "^"
    end = "" if has_words and _Hole.OTHER not in holes else r"\s*$"
    return _Template(regex.compile(start + "".join(pieces) + end), holes, text)
