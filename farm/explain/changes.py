"""The units that differ between the good side and the bad side."""

import ast
import copy
import difflib
import textwrap
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Literal

from farm.explain.trees import Codebase, Crossing, with_full_imports
from farm.explain.units import Fragment, Module, Unit
from farm.model.source import DEFINITIONS, FUNCTIONS, is_docstring

Side = Literal["good", "bad"]
SIDES: tuple[Side, Side] = ("good", "bad")
OTHER: dict[Side, Side] = {"good": "bad", "bad": "good"}
_BODIES = ("body", "orelse", "finalbody", "handlers", "cases")


@dataclass(frozen=True)
class Delta:
    """One unit, with its file on each side. One of the two files may lack it."""

    name: str
    good: str
    bad: str
    units: dict[Side, Unit] = field(compare=False, repr=False)

    @classmethod
    def between(cls, name: str, paths: dict[Side, str], units: dict[Side, Unit]) -> "Delta":
        return cls(name, paths["good"], paths["bad"], units)

    def path(self, side: Side) -> str:
        return self.good if side == "good" else self.bad

    def pieces(self, side: Side) -> list[Fragment]:
        return self.units[side].pieces if side in self.units else []

    @property
    def unit(self) -> Unit:
        """A function, if it is one on either side."""
        return min(self.units.values(), key=lambda unit: (unit.kind != "function", unit.kind == "import"))

    @property
    def is_header(self) -> bool:
        """Whether it is a class or a block that both sides have. Its members are changes of their own."""
        return [unit.kind for unit in self.units.values()] in (["class"] * 2, ["block"] * 2)


class CodeDiff:
    def __init__(self, good: Codebase, bad: Codebase) -> None:
        self.trees: dict[Side, Codebase] = {"good": good, "bad": bad}
        self.leaving: dict[Side, Crossing] = {"good": Crossing(good, bad), "bad": Crossing(bad, good)}
        self.changes_in = cache(self.wanted_changes_in)
        self.changed_statements = cache(self._changed_statements)

    def pair(self, side: Side, path: str) -> tuple[str, str] | None:
        """A file's good and bad path, if both sides have it and their contents differ."""
        other = self.leaving[side].path(path) if path in self.trees[side] and path.endswith(".py") else None
        if not other or self.trees[side].read(path) == self.trees[OTHER[side]].read(other):
            return None
        return (path, other) if side == "good" else (other, path)

    def wanted_changes_in(
        self, good: str, bad: str, is_wanted: Callable[[Delta], bool] = lambda change: True
    ) -> list[Delta]:
        """`is_wanted` is asked before two versions are compared, which is slow in a large file."""
        modules = {"good": self.trees["good"].module(good), "bad": self.trees["bad"].module(bad)}
        if not all(module.is_readable for module in modules.values()):
            return []
        found = []
        for name in {**modules["bad"].units, **modules["good"].units}:
            units = {side: modules[side].units[name] for side in SIDES if name in modules[side].units}
            change = Delta(name, good, bad, units)
            if not is_wanted(change):
                continue
            lacking = (modules[side] for side in SIDES if side not in units)
            if self.differs(change) and all(_stands_alone(change.unit, module) for module in lacking):
                found.append(change)
        return found

    def differs(self, change: Delta) -> bool:
        """Comments, docstrings, layout and the new paths of moved modules do not count."""
        if len(change.units) < 2:
            return True
        good, bad = (self._text(change, side) for side in SIDES)
        if good == bad and (change.good == change.bad or not any("import " in line for line in good)):
            return False
        good, bad = (fingerprint(self._comparable(change, side), change.is_header) for side in SIDES)
        return good != bad

    def _comparable(self, change: Delta, side: Side) -> list[ast.stmt]:
        """Its statements, with every import written as on the bad side."""
        nodes, path = [piece.node for piece in change.pieces(side)], change.path(side)
        if side == "good":
            return [self.leaving[side].translated(node, path) for node in nodes]
        return [with_full_imports(node, path, self.trees[side]) for node in nodes]

    def _changed_statements(self, change: Delta) -> dict[Side, list[ast.AST]]:
        """The statements that only one side has."""
        good, bad = (
            list(_heads(_bare(node, change.is_header) for node in self._comparable(change, side)))
            for side in SIDES
        )
        matcher = difflib.SequenceMatcher(None, [*map(ast.dump, good)], [*map(ast.dump, bad)], autojunk=False)
        found: dict[Side, list[ast.AST]] = {"good": [], "bad": []}
        for tag, good_start, good_end, bad_start, bad_end in matcher.get_opcodes():
            if tag != "equal":
                found["good"] += good[good_start:good_end]
                found["bad"] += bad[bad_start:bad_end]
        return found

    def _text(self, change: Delta, side: Side) -> list[str]:
        """Its lines, as they stand in the file."""
        lines, found = self.trees[side].module(change.path(side)).lines, []
        for piece in change.pieces(side):
            found += lines[piece.start : piece.header_end if change.is_header else piece.end]
        return found

    def diff(self, change: Delta, labels: dict[Side, str]) -> str:
        """A unified diff, from the first side of `labels` to the second, without hunks of docstring alone."""
        old, new = (self._shown(change, side) for side in labels)
        old_doc, new_doc = (_docstring_lines(change.pieces(side)) for side in labels)
        old_start, new_start = (next((each.start for each in change.pieces(side)), 0) for side in labels)
        names = [f"{change.path(side)} ({label})" for side, label in labels.items()]
        lines = [f"--- {names[0]}", f"+++ {names[1]}"]
        matcher = difflib.SequenceMatcher(
            None, [*map(str.strip, old)], [*map(str.strip, new)], autojunk=False
        )
        if matcher.ratio() == 1:  # a new indentation is shown only if it is the whole change
            matcher.set_seqs(old, new)
        for group in matcher.get_grouped_opcodes():
            steps = [(tag, range(*ends[:2]), range(*ends[2:])) for tag, *ends in group]
            edits = [(gone, added) for tag, gone, added in steps if tag != "equal"]
            if all({*gone} <= old_doc and {*added} <= new_doc for gone, added in edits):
                continue
            (_, first, _, new_first, _), (_, _, last, _, new_last) = group[0], group[-1]
            lines.append(f"@@ -{_place(old_start, first, last)} +{_place(new_start, new_first, new_last)} @@")
            for tag, gone, added in steps:
                lines += [f"-{old[each]}" for each in gone if tag != "equal"]
                lines += [f"{' ' if tag == 'equal' else '+'}{new[each]}" for each in added]
        return "\n".join(lines) + "\n"

    def _shown(self, change: Delta, side: Side) -> list[str]:
        unit = change.units.get(side)
        if unit and unit.kind == "import":  # without the other names of its statement
            return [textwrap.indent(ast.unparse(each.node), each.indent) for each in unit.pieces]
        return self._text(change, side)


def _docstring_lines(pieces: list[Fragment]) -> set[int]:
    """They are counted from the start of the function."""
    node = pieces[0].node if pieces else None
    if not (isinstance(node, FUNCTIONS) and is_docstring(node.body[0])):
        return set()
    lines = range(max(node.body[0].lineno - 1, node.lineno), node.body[0].end_lineno or 0)
    return {line - pieces[0].start for line in lines}


def _place(offset: int, start: int, end: int) -> str:
    return f"{offset + start + (end > start)},{end - start}"


def fingerprint(nodes: Iterable[ast.stmt], is_header: bool) -> list[str]:
    """It is the same for two versions that differ only in comments, docstrings and layout."""
    return [ast.dump(_bare(node, is_header)) for node in nodes]


def _stands_alone(unit: Unit, other: Module) -> bool:
    """False for a member of a class or block that the other side lacks, since it comes and goes with that."""
    twin = unit.parent and other.units.get(unit.parent.name)
    return not unit.parent or bool(twin and twin.kind == unit.parent.kind)


def _bare(node: ast.AST, is_header: bool) -> ast.AST:
    """A copy without docstrings. A header also loses the definitions inside it, and a class all its body."""
    bare = copy.copy(node)
    left_out: tuple[type, ...] = ()
    if is_header:
        left_out = (ast.stmt,) if isinstance(node, ast.ClassDef) else DEFINITIONS
    for name, body in _bodies(node):
        kept = (each for each in body if not (is_docstring(each) or isinstance(each, left_out)))
        setattr(bare, name, [_bare(each, is_header) for each in kept])
    return bare


def _heads(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Each statement at any depth, cut off before its indented body."""
    for node in nodes:
        head = copy.copy(node)
        vars(head).update((name, []) for name, _ in _bodies(node))
        yield head
        yield from _heads(each for _, body in _bodies(node) for each in body)


def _bodies(node: ast.AST) -> list[tuple[str, list[ast.AST]]]:
    return [(name, getattr(node, name)) for name in _BODIES if hasattr(node, name)]
