"""The overlay that gives one side the other side's version of some units, with all that they need."""

import ast
import copy
import textwrap
from collections.abc import Collection, Iterable, Iterator
from itertools import zip_longest

from farm.explain.changes import OTHER, Change, Comparison, Side, header_span
from farm.explain.units import Module, Span, Unit
from farm.model.overlay import Edit, Overlay
from farm.model.source import FUNCTIONS, IMPORTS, bound_names, find_all, is_docstring, is_future_import

MOST_ADDED_FILES = 40


class Swap:
    """The donor is the side whose code is used, and the host is the side that runs it."""

    def __init__(
        self, comparison: Comparison, donor: Side, changes: Iterable[Change], methods: Collection[Change] = ()
    ) -> None:
        """`methods` has those that only one side has and that ran. Each is brought if its name is used."""
        self._comparison, self._side, self._crossing = comparison, donor, comparison.leaving[donor]
        self._donor, self._host = comparison.trees[donor], comparison.trees[OTHER[donor]]
        self._methods = [each for each in methods if list(each.units) == [donor]]
        self._swapped: dict[Change, list[ast.stmt]] = {}
        self._added: dict[str, str] = {}
        chosen = sorted(changes, key=lambda change: (change.bad, change.good, change.name))
        for change in chosen:
            self._take(change)
        self.brought = [change for change in self._swapped if change not in chosen]

    @property
    def overlay(self) -> Overlay:
        files: dict[str, dict[Change, list[ast.stmt]]] = {}
        for change, nodes in self._swapped.items():
            files.setdefault(change.path(OTHER[self._side]), {})[change] = nodes
        edits = [edit for path in sorted(files) for edit in self._edits(path, files[path])]
        return Overlay((*edits, *(Edit(path, 0, 0, text) for path, text in sorted(self._added.items()))))

    # What the donor's code needs

    def _take(self, change: Change) -> None:
        if change in self._swapped:
            return
        self._swapped[change] = []
        unit, path = change.units.get(self._side), change.path(self._side)
        for node in unit.nodes if unit else ():
            own = _without_body(node) if change.is_header else node
            ready = self._with_its_needs(own, path, change.path(OTHER[self._side]))
            self._swapped[change].append(self._crossing.translated(ready, path))

    def _with_its_needs(self, node: ast.stmt, path: str, host_path: str) -> ast.stmt:
        """A function gets the imports that it lacks inside its body, where they cannot form a cycle."""
        module, present = self._donor.module(path), self._host.module(host_path).binders
        inner: list[ast.stmt] = []
        for name in sorted(_globals_used(node) - present.keys()):
            for unit in module.binders.get(name, ()):
                if (
                    unit.kind == "import"
                    and isinstance(node, FUNCTIONS)
                    and name not in _globals_used(_without_body(node))
                ):
                    inner += unit.nodes
                else:
                    self._bring(unit, path, host_path)
        if inner and isinstance(node, FUNCTIONS):
            node, start = copy.copy(node), int(is_docstring(node.body[0]))
            node.body = [*node.body[:start], *inner, *node.body[start:]]
        self._bring_from_other_modules(node, path)
        attributes = {each.attr for each in find_all(ast.Attribute, node)}
        good, bad = (path, host_path) if self._side == "good" else (host_path, path)
        for change in (*self._comparison.changes_in(good, bad), *self._methods):
            is_new_member = list(change.units) == [self._side] and change.unit.scope
            if is_new_member and change.unit.short_name in attributes:
                self._take(change)
        return node

    def _bring(self, unit: Unit, path: str, host_path: str) -> None:
        present = self._host.module(host_path).units
        while unit.parent and unit.parent.name not in present:
            unit = unit.parent
        good, bad = (path, host_path) if self._side == "good" else (host_path, path)
        units = {self._side: unit} | ({OTHER[self._side]: present[unit.name]} if unit.name in present else {})
        self._take(Change(unit.name, good, bad, units))

    def _bring_from_other_modules(self, node: ast.AST, path: str) -> None:
        imports = [each for each in ast.walk(node) if isinstance(each, IMPORTS)]
        for statement in imports:
            for _, target in self._targets(statement, path):
                self._provide(target)
        outer = (each for unit in self._donor.module(path).units.values() for each in unit.nodes)
        visible = (each for each in (*outer, *imports) if isinstance(each, IMPORTS))
        modules = dict(pair for statement in visible for pair in self._targets(statement, path))
        for attribute in find_all(ast.Attribute, node):
            if isinstance(attribute.value, ast.Name) and attribute.value.id in modules:
                self._provide(f"{modules[attribute.value.id]}.{attribute.attr}")

    def _targets(self, statement: ast.Import | ast.ImportFrom, path: str) -> Iterator[tuple[str, str]]:
        """Each name that it binds, and the full name of what that is."""
        for each in statement.names:
            source = (
                f"{self._donor.source_of(statement, path)}." if isinstance(statement, ast.ImportFrom) else ""
            )
            yield each.asname or each.name, source + each.name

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
        name = self._donor.name_of(path)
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

    def _edits(self, path: str, swapped: dict[Change, list[ast.stmt]]) -> list[Edit]:
        module, host = self._host.module(path), OTHER[self._side]
        edits: list[tuple[int, int, int, str]] = []
        replaced: dict[int, list[ast.stmt]] = {}  # by the id of the host's node
        spans: set[Span] = set()
        for change, nodes in swapped.items():
            if not (unit := change.units.get(host)):
                donor = self._donor.module(change.path(self._side))
                for piece, node in zip(change.unit.pieces, nodes, strict=True):
                    line, indent = _place(change.unit, piece.span, donor, module)
                    edits.append((line, line, piece.span.start, _text([node], indent)))
                continue
            last = len(unit.pieces) - 1
            for number, (piece, new) in enumerate(zip_longest(unit.pieces, nodes[: last + 1])):
                if change.is_header and isinstance(new, ast.ClassDef):
                    span = header_span(piece.node, piece.span)
                    edits.append(
                        (span.start, span.end, 0, _text([new], span.indent).rpartition(":")[0] + ":\n")
                    )
                else:
                    replaced[id(piece.node)] = nodes[number : None if number == last else number + 1]
                    spans.add(piece.span)
        for span in spans:
            nodes = [new for _, old in module.sharing[span] for new in replaced.get(id(old), [old])]
            edits.append((span.start, span.end, 0, _text(nodes, span.indent)))
        return _without_overlaps(path, edits)


def _without_overlaps(path: str, edits: list[tuple[int, int, int, str]]) -> list[Edit]:
    """A whole block that is replaced takes the place of the edits inside it."""
    kept: list[Edit] = []
    for start, end, _, text in sorted(edits, key=lambda e: (e[0], e[1] != e[0], -e[1], -_depth(e[3]), e[2])):
        if not kept or start >= kept[-1].end:
            kept.append(Edit(path, start, end, text))
    return kept


def _depth(text: str) -> int:
    return len(text) - len(text.lstrip())


def _place(unit: Unit, span: Span, donor: Module, host: Module) -> tuple[int, str]:
    """The line and the indentation for a new unit: after everything that precedes it in the donor."""
    parent = host.units.get(unit.parent.name) if unit.parent else None
    siblings = {each.name: each for each in host.units.values() if each.parent is parent}
    spans = [piece.span for each in siblings.values() for piece in each.pieces]
    before = [
        siblings[each.name].pieces[0].span
        for each in donor.units.values()
        if each.name in siblings and each.pieces[0].span.start <= span.start
    ]
    before += [
        piece.span for each in siblings.values() for piece in each.pieces if is_future_import(piece.node)
    ]
    if before:
        last = max(before, key=lambda each: each.end)
        return last.end, last.indent
    if spans:
        return spans[0].start, spans[0].indent
    if parent and isinstance(owner := parent.nodes[0], ast.ClassDef):  # its body is only a docstring
        return parent.pieces[0].span.end, host.lines[owner.body[0].lineno - 1][: owner.body[0].col_offset]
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
