"""The units that differ between the good side and the bad side."""

import ast
import copy
import difflib
import textwrap
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Literal

from farm.explain.trees import Crossing, Tree, with_full_imports
from farm.explain.units import Module, Span, Unit
from farm.model.source import DEFINITIONS, FUNCTIONS, first_line, is_docstring

Side = Literal["good", "bad"]
SIDES: tuple[Side, Side] = ("good", "bad")
OTHER: dict[Side, Side] = {"good": "bad", "bad": "good"}
_BODIES = ("body", "orelse", "finalbody", "handlers", "cases")


@dataclass(frozen=True)
class Change:
    """One unit, with its file on each side. One of the two files may lack it."""

    name: str
    good: str
    bad: str
    units: dict[Side, Unit] = field(compare=False, repr=False)

    def path(self, side: Side) -> str:
        return self.good if side == "good" else self.bad

    @property
    def unit(self) -> Unit:
        """A function, if it is one on either side."""
        return min(self.units.values(), key=lambda unit: (unit.kind != "function", unit.kind == "import"))

    @property
    def is_header(self) -> bool:
        """Of a class or a block that both sides have. Its members are changes of their own."""
        return [unit.kind for unit in self.units.values()] in (["class"] * 2, ["block"] * 2)


class Comparison:
    def __init__(self, good: Tree, bad: Tree) -> None:
        self.trees: dict[Side, Tree] = {"good": good, "bad": bad}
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
        self, good: str, bad: str, is_wanted: Callable[[Change], bool] = lambda change: True
    ) -> list[Change]:
        """`is_wanted` is asked before two versions are compared, which is slow in a large file."""
        modules = {"good": self.trees["good"].module(good), "bad": self.trees["bad"].module(bad)}
        if not all(module.is_readable for module in modules.values()):
            return []
        found = []
        for name in {**modules["bad"].units, **modules["good"].units}:
            units = {side: modules[side].units[name] for side in SIDES if name in modules[side].units}
            change = Change(name, good, bad, units)
            if not is_wanted(change):
                continue
            if len(units) == 2:
                found += [change] if self.differs(change) else []
            elif _stands_alone(change.unit, modules[OTHER[next(iter(units))]]):
                found.append(change)
        return found

    def differs(self, change: Change) -> bool:
        """Comments, docstrings, layout and the new paths of moved modules do not count."""
        if len(change.units) < 2:
            return True
        good, bad = (self.text(change, side) for side in SIDES)
        if good == bad and (change.good == change.bad or not any("import " in line for line in good)):
            return False
        dumps = (
            [ast.dump(_bare(node, change.is_header)) for node in self.comparable(change, side)]
            for side in SIDES
        )
        return next(dumps) != next(dumps)

    def comparable(self, change: Change, side: Side) -> list[ast.stmt]:
        """Its statements, with every import written as on the bad side."""
        nodes, path = change.units[side].nodes if side in change.units else [], change.path(side)
        if side == "good":
            return [self.leaving[side].translated(node, path) for node in nodes]
        return [with_full_imports(node, path, self.trees[side]) for node in nodes]

    def _changed_statements(self, change: Change) -> dict[Side, list[ast.AST]]:
        """The statements that only one side has. Each is cut off before its indented body."""
        heads = {
            side: [head for node in self.comparable(change, side) for head in _heads(node, change.is_header)]
            for side in SIDES
        }
        dumps = ([ast.dump(head) for head in heads[side]] for side in SIDES)
        found: dict[Side, list[ast.AST]] = {"good": [], "bad": []}
        for tag, *ends in difflib.SequenceMatcher(
            None, next(dumps), next(dumps), autojunk=False
        ).get_opcodes():
            if tag != "equal":
                found["good"] += heads["good"][ends[0] : ends[1]]
                found["bad"] += heads["bad"][ends[2] : ends[3]]
        return found

    def text(self, change: Change, side: Side) -> list[str]:
        """Its lines, as they stand in the file."""
        module, unit = self.trees[side].module(change.path(side)), change.units.get(side)
        spans = (
            header_span(piece.node, piece.span) if change.is_header else piece.span
            for piece in (unit.pieces if unit else ())
        )
        return [line for span in spans for line in module.text(span)]

    def diff(self, change: Change, labels: dict[Side, str]) -> str:
        """A unified diff, from the first side of `labels` to the second."""
        old, new = (self._shown(change, side) for side in labels)
        names = (f"{change.path(side)} ({label})" for side, label in labels.items())
        starts = [change.units[side].pieces[0].span.start if side in change.units else 0 for side in labels]
        lines = [f"--- {next(names)}", f"+++ {next(names)}"]
        same = (
            [line.strip() for line in each] for each in (old, new)
        )  # a new indentation alone is no change
        matcher = difflib.SequenceMatcher(None, next(same), next(same), autojunk=False)
        if matcher.ratio() == 1:
            matcher.set_seqs(old, new)
        docstrings = [self._docstring_lines(change, side) for side in labels]
        for group in matcher.get_grouped_opcodes():
            if all(
                tag == "equal"
                or ({*range(*ends[:2])} <= docstrings[0] and {*range(*ends[2:])} <= docstrings[1])
                for tag, *ends in group
            ):
                continue
            (_, first, _, new_first, _), (_, _, last, _, new_last) = group[0], group[-1]
            places = (
                _range(starts[0] + first, last - first),
                _range(starts[1] + new_first, new_last - new_first),
            )
            lines.append(f"@@ -{places[0]} +{places[1]} @@")
            for tag, start, end, new_start, new_end in group:
                lines += [f"-{line}" for line in old[start:end] if tag != "equal"]
                lines += [f"{' ' if tag == 'equal' else '+'}{line}" for line in new[new_start:new_end]]
        return "\n".join(lines) + "\n"

    def _docstring_lines(self, change: Change, side: Side) -> set[int]:
        """Counted from the start of a function."""
        pieces = change.units[side].pieces if side in change.units else []
        node = pieces[0].node if pieces else None
        if not (isinstance(node, FUNCTIONS) and is_docstring(first := node.body[0])):
            return set()
        lines = range(max(first.lineno - 1, node.lineno), first.end_lineno or 0)
        return {line - pieces[0].span.start for line in lines}

    def _shown(self, change: Change, side: Side) -> list[str]:
        unit = change.units.get(side)
        if unit and unit.kind == "import":  # without the other names of its statement
            return [textwrap.indent(ast.unparse(each.node), each.span.indent) for each in unit.pieces]
        return self.text(change, side)


def fingerprint(unit: Unit, is_header: bool) -> list[str]:
    """The same for two versions that differ only in comments, docstrings and layout."""
    return [ast.dump(_bare(node, is_header)) for node in unit.nodes]


def _range(start: int, length: int) -> str:
    return f"{start + bool(length)},{length}"


def header_span(node: ast.stmt, span: Span) -> Span:
    """A class without its body. Any other statement stays whole."""
    return (
        Span(span.start, first_line(node.body[0]) - 1, span.indent)
        if isinstance(node, ast.ClassDef)
        else span
    )


def _stands_alone(unit: Unit, other: Module) -> bool:
    """False for a member of a class or block that the other side lacks, since it comes and goes with that."""
    twin = unit.parent and other.units.get(unit.parent.name)
    return not unit.parent or bool(twin and twin.kind == unit.parent.kind)


def _bare(node: ast.stmt, is_header: bool) -> ast.AST:
    """A copy without docstrings. A header also loses the definitions inside it."""

    def kept(item: object) -> bool:
        return not (
            isinstance(item, ast.AST)
            and (is_docstring(item) or (is_header and isinstance(item, DEFINITIONS)))
        )

    def strip(each: ast.AST) -> ast.AST:
        each = copy.copy(each)
        for name in _BODIES:
            if isinstance(body := getattr(each, name, None), list):
                setattr(each, name, [strip(item) for item in body if kept(item)])
        return each

    bare = strip(node)
    if is_header and isinstance(bare, ast.ClassDef):
        bare.body = []
    return bare


def _heads(node: ast.stmt, is_header: bool) -> Iterator[ast.AST]:
    def walk(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
        for each in nodes:
            head, bodies = copy.copy(each), []
            for name in _BODIES:
                if isinstance(body := getattr(each, name, None), list):
                    bodies += body
                    setattr(head, name, [])
            yield head
            yield from walk(bodies)

    return walk([_bare(node, is_header)])
