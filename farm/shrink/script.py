"""A script as a syntax tree whose nodes keep their identity through every rewrite."""

import ast
import builtins
import copy
import itertools
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any, TypeVar

from farm.explain.units import DEFINITIONS, IMPORTS, bound_names
from farm.model.source import find_all

_Node = TypeVar("_Node", bound=ast.AST)
# What takes the place of a node. For a statement it may be a list, and None removes the node.
Rewrite = Callable[[Any], ast.AST | list[ast.stmt] | None]
_numbers = itertools.count(1)


def identity(node: ast.AST) -> int:
    return int(vars(node).setdefault("identity", next(_numbers)))


def in_place_of(old: ast.AST, new: _Node) -> _Node:
    vars(new)["identity"] = identity(old)
    return new


class Script:
    def __init__(self, tree: ast.Module) -> None:
        self.tree = ast.fix_missing_locations(tree)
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

    def statements_at(self, line: int) -> list[int]:
        """The identities of the statements around a line of `code`, outermost first."""
        written = zip(self.statements, _statements(ast.parse(self.code)), strict=True)
        return [
            identity(own)
            for own, node in written
            if min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
            <= line
            <= (node.end_lineno or 0)
        ]

    @cached_property
    def undefined(self) -> set[str]:
        """The names that it reads and never defines, in any scope."""
        names = find_all(ast.Name, self.tree)
        defined = {each.id for each in names if isinstance(each.ctx, ast.Store)} | {*dir(builtins)}
        defined |= {each.arg for each in find_all(ast.arg, self.tree)}
        defined |= {each.name or "" for each in find_all(ast.ExceptHandler, self.tree)}
        defined = defined.union(
            *(bound_names(each) for each in self.statements if isinstance(each, (*DEFINITIONS, *IMPORTS)))
        )
        return {each.id for each in names} - defined

    @cached_property
    def compiles(self) -> bool:
        try:
            compile(self.code, "script", "exec", dont_inherit=True)
        except (SyntaxError, ValueError):
            return False
        return True

    def rewritten(self, rewrites: Mapping[int, Rewrite]) -> "Script":
        class Rewriter(ast.NodeTransformer):
            def visit(self, node: ast.AST) -> Any:
                node = self.generic_visit(node)
                _fill_empty_bodies(node)
                return rewrites[identity(node)](node) if identity(node) in rewrites else node

        return Script(Rewriter().visit(copy.deepcopy(self.tree)))


def _statements(node: ast.AST) -> Iterator[ast.stmt]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.stmt):
            yield child
        if not isinstance(child, ast.expr):
            yield from _statements(child)


def _fill_empty_bodies(node: Any) -> None:
    if isinstance(body := getattr(node, "body", None), list):
        body[:] = [each for each in body if not isinstance(each, ast.Pass)] or [ast.Pass()]
    if isinstance(node, ast.Try) and not (node.handlers or node.finalbody):
        node.finalbody = [ast.Pass()]
