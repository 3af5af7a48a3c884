"""A script as a syntax tree whose nodes keep their identity through every rewrite."""

import ast
import builtins
import itertools
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cached_property
from typing import Any

from farm.model.source import DEFINITIONS, IMPORTS, bound_names, find_all, first_line

# What takes the place of a node. For a statement it may be a list, and None removes the node.
Rewrite = Callable[[Any], ast.AST | list[ast.stmt] | None]
_numbers = itertools.count(1)


def identity(node: ast.AST) -> int:
    return int(vars(node).get("identity") or vars(node).setdefault("identity", next(_numbers)))


def remove(_: ast.AST) -> None:
    """The rewrite that removes a node."""


def in_place_of(old: ast.AST, new: ast.stmt) -> ast.stmt:
    vars(new)["identity"] = identity(old)
    return new


class ScriptDraft:
    """One version of the script. It is never changed: `rewritten` makes another."""

    def __init__(self, tree: ast.Module, protected: Collection[int] = ()) -> None:
        """The expressions of the `protected` statements are not made simpler."""
        self.tree, self.protected = ast.fix_missing_locations(tree), protected
        self.nodes = {identity(node): node for node in ast.walk(tree)}

    @cached_property
    def code(self) -> str:
        return ast.unparse(self.tree).lstrip("\n") + "\n"

    @cached_property
    def size(self) -> tuple[int, int]:
        return len(self.statements), len(self.code)

    @cached_property
    def statements(self) -> list[ast.stmt]:
        """In the order of the text."""
        return list(_statements(self.tree))

    @cached_property
    def in_order(self) -> list[int]:
        """The identities of its statements and their parts, in the order of the text."""
        return [identity(node) for each in self.statements for node in (each, *own_parts(each))]

    def expressions(self) -> Iterator[ast.AST]:
        """The parts of its statements that may be made simpler. Those of an f-string are left out."""
        for statement in self.statements:
            if identity(statement) not in self.protected:
                in_text = set(find_all(ast.AST, *find_all(ast.JoinedStr, statement)))
                yield from (each for each in own_parts(statement) if each not in in_text)

    def statement_at(self, line: int) -> int | None:
        """The identity of the innermost statement on a line of `code`."""
        found = None
        for own, written in zip(self.statements, _statements(ast.parse(self.code)), strict=True):
            if first_line(written) <= line <= (written.end_lineno or 0):
                found = identity(own)
        return found

    @cached_property
    def undefined(self) -> set[str]:
        """The names that it reads and never defines, in any scope."""
        names = find_all(ast.Name, self.tree)
        defined = {each.id for each in names if isinstance(each.ctx, ast.Store)} | {*dir(builtins)}
        defined |= {each.arg for each in find_all(ast.arg, self.tree)}
        defined |= {each.name or "" for each in find_all(ast.ExceptHandler, self.tree)}
        for each in self.statements:
            if isinstance(each, (*DEFINITIONS, *IMPORTS)):
                defined |= bound_names(each)
        return {each.id for each in names} - defined

    @cached_property
    def compiles(self) -> bool:
        try:
            compile(self.code, "script", "exec", dont_inherit=True)
        except (SyntaxError, ValueError):
            return False
        return True

    def rewritten(self, rewrites: Mapping[int, Rewrite]) -> "ScriptDraft":
        return ScriptDraft(_rewritten(self.tree, rewrites), self.protected)


def _rewritten(node: ast.AST, rewrites: Mapping[int, Rewrite]) -> Any:
    """A rewritten copy. One pass does both, since `copy.deepcopy` alone takes several times as long."""
    new = type(node).__new__(type(node))
    fields = vars(new)
    fields.update(vars(node))
    for name, value in vars(node).items():
        if isinstance(value, ast.AST):
            fields[name] = _rewritten(value, rewrites)
        elif isinstance(value, list):
            fields[name] = items = []
            for old in value:
                if not isinstance(old, ast.AST):
                    items.append(old)
                elif item := _rewritten(old, rewrites):
                    items += item if isinstance(item, list) else [item]
    _fill_empty_bodies(new)
    rewrite = rewrites.get(identity(new))
    return rewrite(new) if rewrite else new


def _statements(node: ast.AST) -> Iterator[ast.stmt]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.stmt):
            yield child
        if not isinstance(child, ast.expr):
            yield from _statements(child)


def own_parts(node: ast.AST) -> list[ast.AST]:
    """A statement's nodes, without those of the statements inside it."""
    children = (each for each in ast.iter_child_nodes(node) if not isinstance(each, ast.stmt))
    return [part for child in children for part in (child, *own_parts(child))]


def _fill_empty_bodies(node: Any) -> None:
    if isinstance(body := getattr(node, "body", None), list):
        body[:] = [each for each in body if not isinstance(each, ast.Pass)] or [ast.Pass()]
    if isinstance(node, ast.Try) and not (node.handlers or node.finalbody):
        node.finalbody = [ast.Pass()]
