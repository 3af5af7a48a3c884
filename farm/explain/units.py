"""A Python file, split into the units that can be swapped: functions, class headers and statements."""

import ast
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from farm.model.source import DEFINITIONS, FUNCTIONS, IMPORTS, bound_names, first_line, is_docstring

Kind = Literal["function", "class", "block", "import", "statement"]
_BLOCKS = (ast.If, ast.Try, ast.With, ast.For, ast.While)
_LONGEST_NAME = 60


@dataclass(frozen=True)
class Span:
    """The lines from `start` up to `end`, counted from 0."""

    start: int
    end: int
    indent: str


@dataclass(frozen=True)
class Piece:
    node: ast.stmt  # an import of several names is split into one node for each
    span: Span


@dataclass(eq=False)
class Unit:
    """All the statements of one scope that define one name, such as a property's getter and setter."""

    name: str  # such as `Class.method`. A statement that defines no name is named by its first words
    kind: Kind
    scope: str  # the class that it is in, or ""
    parent: "Unit | None"  # the class or the block around it
    pieces: list[Piece] = field(default_factory=list)
    binds: set[str] = field(default_factory=set)

    @property
    def short_name(self) -> str:
        return self.name.removeprefix(f"{self.scope}.") if self.scope else self.name

    @property
    def nodes(self) -> list[ast.stmt]:
        return [piece.node for piece in self.pieces]

    def holds(self, line: int) -> bool:
        """`line` is counted from 1, as in a traceback."""
        return any(piece.span.start < line <= piece.span.end for piece in self.pieces)


class Module:
    def __init__(self, source: bytes) -> None:
        self.lines = [line.decode(errors="replace") for line in source.splitlines()]
        self.units: dict[str, Unit] = {}  # in the order of the file
        self.sharing: dict[Span, list[tuple[Unit, ast.stmt]]] = {}  # what stands on the same lines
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

    def text(self, span: Span) -> list[str]:
        return self.lines[span.start : span.end]

    def _add_all(self, body: Sequence[ast.stmt], scope: str, parent: Unit | None) -> None:
        span = None
        for place, node in enumerate(body):
            if not span or node.lineno > span.end:
                span = self._span(body, place)
            if not is_docstring(node):
                for single in _one_name_each(node):
                    self._add(single, span, scope, parent)

    def _span(self, body: Sequence[ast.stmt], place: int) -> Span:
        """It includes the statements that follow after a semicolon."""
        start, end = first_line(body[place]) - 1, body[place].end_lineno or 0
        while (place := place + 1) < len(body) and body[place].lineno <= end:
            end = body[place].end_lineno or 0
        line = self.lines[start]
        return Span(start, end, line[: len(line) - len(line.lstrip())])

    def _add(self, node: ast.stmt, span: Span, scope: str, parent: Unit | None) -> None:
        binds, kind = bound_names(node), self._kind(node)
        name = _name(node, binds) if kind != "block" else _first_words(node)
        name = f"{scope}.{name}" if scope else name
        unit = self.units.setdefault(name, Unit(name, kind, scope, parent))
        if unit.pieces and "function" in (unit.kind, kind):
            unit.kind = "function"
        elif unit.pieces and kind != unit.kind:
            unit.kind = "class" if "class" in (unit.kind, kind) else "statement"
        unit.pieces.append(Piece(node, span))
        unit.binds |= binds
        self.sharing.setdefault(span, []).append((unit, node))
        if kind == "class" and isinstance(node, ast.ClassDef):
            self._add_all(node.body, name, unit)
        elif kind == "block":
            for definition in definitions_in(node):
                self._add_all([definition], scope, unit)

    def _kind(self, node: ast.stmt) -> Kind:
        if isinstance(node, FUNCTIONS):
            return "function"
        if isinstance(node, ast.ClassDef):
            first = node.body[0]
            starts_its_line = not self.lines[first.lineno - 1][: first.col_offset].strip()
            return "class" if starts_its_line else "statement"
        if isinstance(node, IMPORTS):
            return "import"
        return "block" if isinstance(node, _BLOCKS) and any(definitions_in(node)) else "statement"


def definitions_in(block: ast.AST) -> Iterator[ast.stmt]:
    """The functions and classes of an `if` or a `try`, without those inside them."""
    for child in ast.iter_child_nodes(block):
        if isinstance(child, DEFINITIONS):
            yield child
        elif isinstance(child, (*_BLOCKS, ast.ExceptHandler)):
            yield from definitions_in(child)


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
        first = [ast.unparse(each) for each in node.value.args[:1] if len(node.value.args) > 1]
        return f"{ast.unparse(node.value.func)}({''.join(first)[:_LONGEST_NAME]}{', ' if first else ''}...)"
    return _first_words(node)


def _first_words(node: ast.stmt) -> str:
    lines = ast.unparse(node).split("\n", 2)
    return " ".join(map(str.strip, lines[: 2 if isinstance(node, ast.Try) else 1]))[:_LONGEST_NAME].rstrip(
        ":"
    )
