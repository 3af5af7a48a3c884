"""The overlay that gives one side the other side's version of some units, with all that they need."""

import ast
import copy
import textwrap
from collections.abc import Collection, Iterable

from farm.explain.changes import OTHER, CodeDiff, Delta, Side
from farm.explain.trees import imported_from, module_name
from farm.explain.units import Fragment, Module, Unit
from farm.model.cell import Edit, Overlay
from farm.model.source import FUNCTIONS, IMPORTS, bound_names, find_all, is_docstring, is_future_import

MOST_ADDED_FILES = 40


class Swap:
    """The donor is the side whose code is used, and the host is the side that runs it."""

    def __init__(
        self, comparison: CodeDiff, donor: Side, changes: Iterable[Delta], methods: Collection[Delta] = ()
    ) -> None:
        """`methods` has those that only one side has and that ran. Each is brought if its name is used."""
        self._comparison, self._crossing = comparison, comparison.leaving[donor]
        self._side, self._host_side = donor, OTHER[donor]
        self._donor, self._host = comparison.trees[donor], comparison.trees[OTHER[donor]]
        self._methods = methods
        self._swapped: dict[Delta, list[ast.stmt]] = {}
        self._added: dict[str, str] = {}
        chosen = sorted(changes, key=lambda change: (change.bad, change.good, change.name))
        for change in chosen:
            self._take(change)
        self.brought = [change for change in self._swapped if change not in chosen]

    @property
    def overlay(self) -> Overlay:
        files: dict[str, dict[Delta, list[ast.stmt]]] = {}
        for change, nodes in self._swapped.items():
            files.setdefault(change.path(self._host_side), {})[change] = nodes
        edits = [edit for path in sorted(files) for edit in self._edits(path, files[path])]
        return Overlay((*edits, *(Edit(path, 0, 0, text) for path, text in sorted(self._added.items()))))

    # What the donor's code needs

    def _take(self, change: Delta) -> None:
        if change in self._swapped:
            return
        self._swapped[change] = []
        path = change.path(self._side)
        for piece in change.pieces(self._side):
            node = _without_body(piece.node) if change.is_header else piece.node
            node = self._with_its_needs(node, change)
            self._swapped[change].append(self._crossing.translated(node, path))

    def _with_its_needs(self, node: ast.stmt, change: Delta) -> ast.stmt:
        """A function gets the imports that it lacks inside its body, where they cannot form a cycle."""
        path, host_path = change.path(self._side), change.path(self._host_side)
        inner: list[ast.stmt] = []
        for name in sorted(_globals_used(node) - self._host.module(host_path).binders.keys()):
            is_only_inside = name not in _globals_used(_without_body(node))
            for unit in self._donor.module(path).binders.get(name, ()):
                if unit.kind == "import" and isinstance(node, FUNCTIONS) and is_only_inside:
                    inner += unit.nodes
                else:
                    self._bring(unit, path, host_path)
        if inner and isinstance(node, FUNCTIONS):
            node, start = copy.copy(node), int(is_docstring(node.body[0]))
            node.body = [*node.body[:start], *inner, *node.body[start:]]
        self._bring_from_other_modules(node, path)
        attributes = {each.attr for each in find_all(ast.Attribute, node)}
        for other in (*self._comparison.changes_in(change.good, change.bad), *self._methods):
            is_new_member = list(other.units) == [self._side] and other.unit.scope
            if is_new_member and other.unit.short_name in attributes:
                self._take(other)
        return node

    def _bring(self, unit: Unit, path: str, host_path: str) -> None:
        present = self._host.module(host_path).units
        while unit.parent and unit.parent.name not in present:
            unit = unit.parent
        units = {self._side: unit}
        if unit.name in present:
            units[self._host_side] = present[unit.name]
        self._take(Delta.between(unit.name, {self._side: path, self._host_side: host_path}, units))

    def _bring_from_other_modules(self, node: ast.AST, path: str) -> None:
        imports = [each for each in ast.walk(node) if isinstance(each, IMPORTS)]
        for statement in imports:
            for _, target in _targets(statement, path):
                self._provide(target)
        outer = (each for unit in self._donor.module(path).units.values() for each in unit.nodes)
        visible = (each for each in (*outer, *imports) if isinstance(each, IMPORTS))
        modules = dict(pair for statement in visible for pair in _targets(statement, path))
        for attribute in find_all(ast.Attribute, node):
            if isinstance(attribute.value, ast.Name) and attribute.value.id in modules:
                self._provide(f"{modules[attribute.value.id]}.{attribute.attr}")

    def _provide(self, target: str) -> None:
        """Make sure that the host has this module, or this name of a module."""
        owner, _, name = target.rpartition(".")
        path = self._donor.by_name.get(target) or self._donor.by_name.get(owner)
        if not path:
            return
        if not (host_path := self._crossing.path(path)):
            self._add_file(path)
            return
        # Searching the text first saves parsing most of the modules that a function uses.
        is_defined = name.encode() in self._host.defined(host_path)
        if target in self._donor.by_name or is_defined or not self._comparison.pair(self._side, path):
            return
        if name not in self._host.module(host_path).binders:
            for unit in self._donor.module(path).binders.get(name, ()):
                self._bring(unit, path, host_path)

    def _add_file(self, path: str) -> None:
        name = module_name(path)
        package = name.rpartition(".")[0]
        if name in self._host.by_name or len(self._added) >= MOST_ADDED_FILES:
            return
        beside = self._host.by_name.get(package, "")
        depth = 2 if path.endswith("/__init__.py") else 1
        new = "/".join([beside.rpartition("/")[0], *path.split("/")[-depth:]]) if beside else path
        if new in self._added or not self._donor.module(path).is_readable:
            return
        self._added[new] = ""
        if not beside and package in self._donor.by_name:
            self._add_file(self._donor.by_name[package])
        tree = ast.parse(self._donor.read(path))
        self._bring_from_other_modules(tree, path)
        self._added[new] = ast.unparse(self._crossing.translated(tree, path)) + "\n"

    # Where it goes

    def _edits(self, path: str, swapped: dict[Delta, list[ast.stmt]]) -> list[Edit]:
        module = self._host.module(path)
        edits: list[tuple[Edit, int]] = []  # each with its line in the donor, which orders new units
        replaced: dict[ast.stmt, list[ast.stmt]] = {}
        touched: dict[int, Fragment] = {}
        for change, nodes in swapped.items():
            pieces = change.pieces(self._host_side)
            if not pieces:
                donor = self._donor.module(change.path(self._side))
                for piece, node in zip(change.unit.pieces, nodes, strict=True):
                    line, indent = _place(change.unit, piece.start, donor, module)
                    edits.append((Edit(path, line, line, _text([node], indent)), piece.start))
            for number, piece in enumerate(pieces):
                new = nodes[number:] if piece is pieces[-1] else nodes[number : number + 1]
                if change.is_header and new and isinstance(new[0], ast.ClassDef):
                    header = _text(new[:1], piece.indent).rpartition(":")[0] + ":\n"
                    edits.append((Edit(path, piece.start, piece.header_end, header), 0))
                else:
                    replaced[piece.node], touched[piece.start] = new, piece
        for start, piece in touched.items():
            nodes = [each for old in module.starting_at[start] for each in replaced.get(old, [old])]
            edits.append((Edit(path, start, piece.end, _text(nodes, piece.indent)), 0))
        return _without_overlaps(edits)


def _targets(statement: ast.Import | ast.ImportFrom, path: str) -> list[tuple[str, str]]:
    """Each name that it binds, and the full name of what that is."""
    source = f"{imported_from(statement, path)}." if isinstance(statement, ast.ImportFrom) else ""
    return [(each.asname or each.name, source + each.name) for each in statement.names]


def _without_overlaps(edits: list[tuple[Edit, int]]) -> list[Edit]:
    """A whole block that is replaced takes the place of the edits inside it."""

    def order(pair: tuple[Edit, int]) -> tuple[int, ...]:
        """At one line, insertions come first, and the most deeply indented of them before the others."""
        edit, line = pair
        return edit.start, edit.end != edit.start, -edit.end, len(edit.text.lstrip()) - len(edit.text), line

    kept: list[Edit] = []
    for edit, _ in sorted(edits, key=order):
        if not kept or edit.start >= kept[-1].end:
            kept.append(edit)
    return kept


def _place(unit: Unit, start: int, donor: Module, host: Module) -> tuple[int, str]:
    """The line and the indentation for a new unit: after everything that precedes it in the donor."""
    parent = host.units.get(unit.parent.name) if unit.parent else None
    siblings = {each.name: each for each in host.units.values() if each.parent is parent}
    pieces = [piece for each in siblings.values() for piece in each.pieces]
    earlier = (name for name, each in donor.units.items() if each.pieces[0].start <= start)
    before = [siblings[name].pieces[0] for name in earlier if name in siblings]
    before += [piece for piece in pieces if is_future_import(piece.node)]
    if before:
        last = max(before, key=lambda each: each.end)
        return last.end, last.indent
    if pieces:
        return pieces[0].start, pieces[0].indent
    if parent and isinstance(owner := parent.nodes[0], ast.ClassDef):  # its body is only a docstring
        return parent.pieces[0].end, host.lines[owner.body[0].lineno - 1][: owner.body[0].col_offset]
    return len(host.lines), ""


def _text(nodes: list[ast.stmt], indent: str) -> str:
    return textwrap.indent("\n".join(map(ast.unparse, nodes or [ast.Pass()])), indent) + "\n"


def _without_body(node: ast.stmt) -> ast.stmt:
    if not isinstance(node, (*FUNCTIONS, ast.ClassDef)):
        return node
    head = copy.copy(node)
    head.body = [ast.Pass()]
    return head


def _globals_used(node: ast.stmt) -> set[str]:
    used = {name.id for name in find_all(ast.Name, node) if isinstance(name.ctx, ast.Load)}
    if not isinstance(node, FUNCTIONS):
        return used
    shared = {name for statement in find_all(ast.Global, node) for name in statement.names}
    local = {each.arg for each in find_all(ast.arg, node.args)}.union(*map(bound_names, node.body))
    return used - (local - shared)
