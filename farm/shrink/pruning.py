"""Removes the statements that nothing needs. It goes by names alone, and a run checks each result."""

import ast
from collections import defaultdict
from collections.abc import Collection, Iterable

from farm.model.source import (
    DEFINITIONS,
    IMPORTS,
    bound_names,
    called_name,
    find_all,
    is_docstring,
    is_future_import,
)
from farm.shrink.script import Rewrite, ScriptDraft, identity, own_parts, remove

_FLOW = (ast.Return, ast.Break, ast.Continue, ast.Global, ast.Nonlocal)


def effects(script: ScriptDraft) -> list[int]:
    """The statements that are there for what they do, and not for a name that they define."""
    return [
        identity(each)
        for each in script.statements
        if not (_inner(each) or _defines(each) or isinstance(each, (*_FLOW, ast.Pass)) or is_docstring(each))
    ]


def unused(script: ScriptDraft) -> list[int]:
    """The definitions that nothing uses. They may still matter, as an import with an effect does."""
    kept = _needed(script, effects(script), (), careful=False)
    return [identity(each) for each in script.statements if identity(each) not in kept and _defines(each)]


def pruned(
    script: ScriptDraft, wanted: Iterable[int], failing: Collection[int], *, careful: bool = False
) -> ScriptDraft:
    """Only the `wanted` and `failing` statements, with what they use.

    With `careful`, a statement also stays if it may change an object that the others use.
    """
    kept = _needed(script, wanted, failing, careful=careful)
    used = {name for each in script.statements if identity(each) in kept for name in _uses(each)}

    def without_unused_names(node: ast.ImportFrom) -> ast.ImportFrom:
        node.names = [each for each in node.names if (each.asname or each.name) in used] or node.names
        return node

    rewrites: dict[int, Rewrite] = {}
    for each in script.statements:
        if identity(each) not in kept:
            rewrites[identity(each)] = remove
        elif isinstance(each, ast.ImportFrom) and not is_future_import(each):
            rewrites[identity(each)] = without_unused_names
    return script.rewritten(rewrites)


def _needed(
    script: ScriptDraft, wanted: Iterable[int], failing: Collection[int], *, careful: bool
) -> set[int]:
    around: dict[ast.stmt, list[ast.stmt]] = {each: [] for each in script.statements}  # outermost first
    for outer in script.statements:
        for inner in _inner(outer):
            around[inner] = [*around[outer], outer]
    wanted, kept = set(wanted), set[int]()
    providers = defaultdict[str, list[ast.stmt]](list)  # of each name
    for each in script.statements:
        for name in _defines(each) | (_touches(each) if careful else set()):
            providers[name].append(each)
    is_used = set[ast.stmt]()

    def is_needed(node: ast.stmt) -> bool:
        outer = around[node]
        if identity(node) in failing:
            return True
        if any(isinstance(each, DEFINITIONS) and identity(each) not in kept for each in outer):
            return False
        if identity(node) in wanted or node in is_used:
            return True
        if isinstance(node, ast.Break | ast.Continue):
            loops = [each for each in outer if isinstance(each, ast.For | ast.While)]
            return identity(loops[-1]) in kept
        is_member = bool(outer) and isinstance(outer[-1], ast.ClassDef) and not is_docstring(node)
        is_yield = any(isinstance(each, ast.Yield | ast.YieldFrom) for each in own_parts(node))
        return is_member or is_yield or isinstance(node, _FLOW) or is_future_import(node)

    # A statement is looked at again when one of its names is used, or when a block around it is kept.
    waiting = list(script.statements)
    while waiting:
        each = waiting.pop()
        if identity(each) in kept or not is_needed(each):
            continue
        for node in (node for node in (each, *around[each]) if identity(node) not in kept):
            kept.add(identity(node))
            used = [one for name in _uses(node) for one in providers.pop(name, ())]
            is_used.update(used)
            waiting += [*used, *(find_all(ast.stmt, node) if _inner(node) else ())]
    return kept


def _inner(node: ast.AST) -> list[ast.stmt]:
    children = (each for each in ast.iter_child_nodes(node) if not isinstance(each, ast.expr))
    return [inner for each in children for inner in ([each] if isinstance(each, ast.stmt) else _inner(each))]


def _names(nodes: Iterable[ast.AST], *, stored: bool) -> set[str]:
    """The variables that these nodes store, or those that they read. An attribute of `self` counts as one."""
    names = set()
    for node in nodes:
        if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Store) == stored:
            if isinstance(node, ast.Name):
                names.add(node.id)
            elif isinstance(node.ctx, ast.Load) or ast.unparse(node.value) == "self":
                names.add(f".{node.attr}")
    return names


def _defines(node: ast.stmt) -> set[str]:
    if isinstance(node, (*DEFINITIONS, *IMPORTS)):
        return bound_names(node)
    targets = [*getattr(node, "targets", ()), getattr(node, "target", None)]
    targets += [item.optional_vars for item in getattr(node, "items", ())]
    return _names(find_all(ast.AST, *filter(None, targets)), stored=True)


def _uses(node: ast.stmt) -> set[str]:
    read = _names(own_parts(node), stored=False)
    return read | _defines(node) if isinstance(node, ast.AugAssign) else read


def _touches(node: ast.stmt) -> set[str]:
    """The variables and modules whose state it may change."""
    is_print = isinstance(node, ast.Expr) and called_name(node.value) == "print"
    only_reads = isinstance(node, ast.Assert) or (is_print and len(find_all(ast.Call, node)) == 1)
    if only_reads or _inner(node) or _defines(node):
        return set()
    return {each.id for each in find_all(ast.Name, node)} - {"print"}
