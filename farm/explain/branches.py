"""Where the two traced runs took different branches. A changed default shows there, far from the change."""

import ast
from collections import defaultdict
from collections.abc import Iterable

from farm.explain.units import Unit
from farm.model.source import find_all

Branches = dict[tuple[str, str], set[bool]]


def branches_of(units: Iterable[Unit], lines: set[int]) -> Branches:
    """By function, and by each attribute that an `if` in it tested: whether the body of that `if` ran."""
    found: Branches = defaultdict(set)
    for unit in (each for each in units if each.kind == "function"):
        for branch in (each for node in unit.nodes if _ran(node, lines) for each in find_all(ast.If, node)):
            if _ran(branch.test, lines):
                for attribute in find_all(ast.Attribute, branch.test):
                    found[unit.name, attribute.attr].add(_ran(branch.body[0], lines))
    return found


def deciding_attributes(good: Branches, bad: Branches) -> set[str]:
    return {key[1] for key in good.keys() & bad.keys() if good[key] != bad[key]}


def stored_attributes(statements: Iterable[ast.AST]) -> set[str]:
    found = (each for node in statements for each in find_all(ast.Attribute, node))
    return {each.attr for each in found if isinstance(each.ctx, ast.Store)}


def _ran(node: ast.expr | ast.stmt, lines: set[int]) -> bool:
    return not lines.isdisjoint(range(node.lineno, (node.end_lineno or node.lineno) + 1))
