"""A Python file, split into the units that can be swapped: functions, class headers and statements."""

import ast
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from farm.model.source import DEFINITIONS, FUNCTIONS, IMPORTS, bound_names, first_line, is_docstring

UnitKind = Literal["function", "class", "block", "import", "statement"]
_BLOCKS = (ast.If, ast.Try, ast.With, ast.For, ast.While)
_MAIN_KINDS: tuple[UnitKind, ...] = ("function", "class")
_LONGEST_NAME = 60


@dataclass(frozen=True)
class Fragment:
    """A statement, on the lines from `start` up to `end`. They are counted from 0."""

    node: ast.stmt  # an import of several names is split into one node for each
    start: int
    end: int
    indent: str

    @property
    def header_end(self) -> int:
        """Where a class's body starts. Any other statement stays whole."""
        return first_line(self.node.body[0]) - 1 if isinstance(self.node, ast.ClassDef) else self.end


@dataclass(eq=False)
class Unit:
    """All the statements of one scope that define one name, such as a property's getter and setter."""

    name: str  # such as `Class.method`. A statement that defines no name is named by its first words
    kind: UnitKind
    scope: str  # the class that it is in, or ""
    parent: "Unit | None"  # the class or the block around it
    pieces: list[Fragment] = field(default_factory=list)
    binds: set[str] = field(default_factory=set)

    @property
    def short_name(self) -> str:
        return self.name.removeprefix(f"{self.scope}.") if self.scope else self.name

    @property
    def nodes(self) -> list[ast.stmt]:
        return [piece.node for piece in self.pieces]

    def holds(self, line: int) -> bool:
        """`line` is counted from 1, as in a traceback."""
        return any(piece.start < line <= piece.end for piece in self.pieces)


class Module:
    def __init__(self, source: bytes) -> None:
        self.lines = [line.decode(errors="replace") for line in source.splitlines()]
        self.units: dict[str, Unit] = {}  # in the order of the file
        self.starting_at: dict[int, list[ast.stmt]] = {}  # several, after a semicolon or a split import
        self.is_readable = True
        try:
            with warnings.catch_warnings(action="ignore"):
                self._add_all(ast.parse(source).body, "", None)
        except (SyntaxError, ValueError, RecursionError):  # such as syntax that is newer than farm's Python
            self.is_readable = False

    @cached_property
    def binders(self) -> dict[str, list[Unit]]:
        """For each global name, the units that give it a value."""
        found: dict[str, list[Unit]] = {}
        for unit in self.units.values():
            for name in () if unit.scope else unit.binds:
                found.setdefault(name, []).append(unit)
        return found

    def _add_all(self, body: Sequence[ast.stmt], scope: str, parent: Unit | None) -> None:
        groups: list[list[ast.stmt]] = []  # of statements that share a line
        for node in body:
            if groups and node.lineno == groups[-1][-1].end_lineno:
                groups[-1].append(node)
            else:
                groups.append([node])
        for group in groups:
            start, end = first_line(group[0]) - 1, group[-1].end_lineno or 0
            indent = self.lines[start].removesuffix(self.lines[start].lstrip())
            for statement in (each for each in group if not is_docstring(each)):
                for node in _one_name_each(statement):
                    self._add(Fragment(node, start, end, indent), scope, parent)

    def _add(self, piece: Fragment, scope: str, parent: Unit | None) -> None:
        node = piece.node
        binds, kind = bound_names(node), self._kind(node)
        name = _name(node, binds) if kind != "block" else _first_words(node)
        name = f"{scope}.{name}" if scope else name
        unit = self.units.setdefault(name, Unit(name, kind, scope, parent))
        if kind != unit.kind:  # one name is defined in several ways
            unit.kind = next((each for each in _MAIN_KINDS if each in (unit.kind, kind)), "statement")
        unit.pieces.append(piece)
        unit.binds |= binds
        self.starting_at.setdefault(piece.start, []).append(node)
        if kind == "class" and isinstance(node, ast.ClassDef):
            self._add_all(node.body, name, unit)
        elif kind == "block":
            for definition in _definitions_in(node):
                self._add_all([definition], scope, unit)

    def _kind(self, node: ast.stmt) -> UnitKind:
        if isinstance(node, FUNCTIONS):
            return "function"
        if isinstance(node, ast.ClassDef):
            first = node.body[0]
            starts_its_line = not self.lines[first.lineno - 1][: first.col_offset].strip()
            return "class" if starts_its_line else "statement"
        if isinstance(node, IMPORTS):
            return "import"
        return "block" if isinstance(node, _BLOCKS) and any(_definitions_in(node)) else "statement"


def _definitions_in(block: ast.AST) -> Iterator[ast.stmt]:
    """The functions and classes of an `if` or a `try`, without those inside them."""
    for child in ast.iter_child_nodes(block):
        if isinstance(child, DEFINITIONS):
            yield child
        elif isinstance(child, (*_BLOCKS, ast.ExceptHandler)):
            yield from _definitions_in(child)


def _one_name_each(node: ast.stmt) -> list[ast.stmt]:
    if isinstance(node, ast.Import):
        return [ast.copy_location(ast.Import([each]), node) for each in node.names]
    if isinstance(node, ast.ImportFrom):
        singles = (ast.ImportFrom(node.module, [each], node.level) for each in node.names)
        return [ast.copy_location(single, node) for single in singles]
    return [node]


def _name(node: ast.stmt, binds: set[str]) -> str:
    if isinstance(node, ast.Import) and not node.names[0].asname:
        return node.names[0].name
    if len(binds) == 1:
        return next(iter(binds))
    if isinstance(node, ast.Assign):
        return ast.unparse(node.targets[0])[:_LONGEST_NAME]
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        # The first argument tells apart the calls that register one thing each.
        first = f"{ast.unparse(node.value.args[0])[:_LONGEST_NAME]}, " if len(node.value.args) > 1 else ""
        return f"{ast.unparse(node.value.func)}({first}...)"
    return _first_words(node)


def _first_words(node: ast.stmt) -> str:
    lines = ast.unparse(node).split("\n", 2)[: 2 if isinstance(node, ast.Try) else 1]
    return " ".join(map(str.strip, lines))[:_LONGEST_NAME].rstrip(":")
