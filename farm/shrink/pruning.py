"""Removes the statements that nothing needs. It goes by names alone, and a run checks each result."""

import ast
from collections.abc import Collection, Iterable

from farm.explain.units import DEFINITIONS, FUNCTIONS, IMPORTS, bound_names, is_docstring
from farm.model.source import called_name, find_all
from farm.shrink.script import Rewrite, Script, identity

_FLOW = (ast.Return, ast.Break, ast.Continue, ast.Global, ast.Nonlocal)


def effects(script: Script) -> list[int]:
    """The statements that are there for what they do, and not for a name that they define."""
    return [
        identity(each)
        for each in script.statements
        if not (_inner(each) or _defines(each) or isinstance(each, (*_FLOW, ast.Pass)) or is_docstring(each))
    ]


def unused(script: Script) -> list[int]:
    """The definitions that nothing uses. They may still matter, as an import with an effect does."""
    kept = _needed(script, effects(script), (), careful=False)
    return [identity(each) for each in script.statements if identity(each) not in kept and _defines(each)]


def pruned(
    script: Script, wanted: Iterable[int], failing: Collection[int], *, careful: bool = False
) -> Script:
    """Only the `wanted` and `failing` statements, with what they use.

    With `careful`, a statement also stays if it may change an object that the others use.
    """
    kept = _needed(script, wanted, failing, careful=careful)
    used = {name for each in script.statements if identity(each) in kept for name in _uses(each)}
    rewrites: dict[int, Rewrite] = {
        identity(each): lambda _: None for each in script.statements if identity(each) not in kept
    }

    def without_unused_names(node: ast.ImportFrom) -> ast.ImportFrom:
        node.names = [each for each in node.names if (each.asname or each.name) in used] or node.names
        return node

    imports = (each for each in find_all(ast.ImportFrom, script.tree) if each.module != "__future__")
    return script.rewritten({**{identity(each): without_unused_names for each in imports}, **rewrites})


def _needed(script: Script, wanted: Iterable[int], failing: Collection[int], *, careful: bool) -> set[int]:
    around = _around(script)
    wanted, kept, names = set(wanted), set[int](), set[str]()
    statements = script.statements

    def is_needed(node: ast.stmt) -> bool:
        outer = around[identity(node)]
        if identity(node) in failing:
            return True
        if any(isinstance(each, DEFINITIONS) and identity(each) not in kept for each in outer):
            return False
        if identity(node) in wanted or not names.isdisjoint(
            _defines(node) | (_touches(node) if careful else set())
        ):
            return True
        if isinstance(node, ast.Break | ast.Continue):
            loops = [each for each in outer if isinstance(each, ast.For | ast.While)]
            return identity(loops[-1]) in kept
        is_member = bool(outer) and isinstance(outer[-1], ast.ClassDef) and not is_docstring(node)
        return is_member or isinstance(node, _FLOW) or _is_yield(node) or _is_future(node)

    while new := [each for each in statements if identity(each) not in kept and is_needed(each)]:
        for node in (node for each in new for node in (each, *around[identity(each)])):
            kept.add(identity(node))
            names |= _uses(node)
    return kept


def _around(script: Script) -> dict[int, list[ast.stmt]]:
    """For each statement, those that contain it, outermost first."""
    found: dict[int, list[ast.stmt]] = {identity(each): [] for each in script.statements}
    for outer in script.statements:
        for inner in _inner(outer):
            found[identity(inner)] = [*found[identity(outer)], outer]
    return found


def _inner(node: ast.AST) -> list[ast.stmt]:
    children = (each for each in ast.iter_child_nodes(node) if not isinstance(each, ast.expr))
    return [inner for each in children for inner in ([each] if isinstance(each, ast.stmt) else _inner(each))]


def own_parts(node: ast.AST) -> list[ast.AST]:
    """A statement's nodes, without those of the statements inside it."""
    children = (each for each in ast.iter_child_nodes(node) if not isinstance(each, ast.stmt))
    return [part for child in children for part in (child, *own_parts(child))]


def _name(node: ast.AST) -> str | None:
    """An attribute of `self` counts as a variable."""
    if isinstance(node, ast.Attribute):
        return (
            f".{node.attr}" if isinstance(node.ctx, ast.Load) or ast.unparse(node.value) == "self" else None
        )
    return node.id if isinstance(node, ast.Name) else None


def _defines(node: ast.stmt) -> set[str]:
    if isinstance(node, (*DEFINITIONS, *IMPORTS)):
        return bound_names(node)
    targets = getattr(node, "targets", None) or [getattr(node, "target", None)]
    targets += [item.optional_vars for item in getattr(node, "items", ())]
    if isinstance(node, ast.Delete):
        return set()
    stored = (each for target in filter(None, targets) for each in ast.walk(target))
    return {
        name for each in stored if isinstance(getattr(each, "ctx", None), ast.Store) and (name := _name(each))
    }


def _uses(node: ast.stmt) -> set[str]:
    parts = own_parts(node)
    read = (
        each
        for each in parts
        if isinstance(node, ast.AugAssign) or not isinstance(getattr(each, "ctx", None), ast.Store)
    )
    return set(filter(None, map(_name, read)))


def _touches(node: ast.stmt) -> set[str]:
    """The variables and modules whose state it may change."""
    is_print = isinstance(node, ast.Expr) and called_name(node.value) == "print"
    if (
        _inner(node)
        or (is_print and len(find_all(ast.Call, node)) == 1)
        or isinstance(node, (*FUNCTIONS, ast.Assert))
    ):
        return set()
    if not _defines(node):
        return {each.id for each in find_all(ast.Name, node)} - {"print"}
    return set()


def _is_yield(node: ast.stmt) -> bool:
    return any(isinstance(each, ast.Yield | ast.YieldFrom) for each in own_parts(node))


def _is_future(node: ast.stmt) -> bool:
    return isinstance(node, ast.ImportFrom) and node.module == "__future__"
