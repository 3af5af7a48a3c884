"""Whether a script checks how its child process ended. If so, the child's failure may be expected."""

import ast
from collections.abc import Iterator

from farm.model.source import Source, called_name, last_name

# These calls and arguments raise the failure of a child in its parent.
_RAISES_FOR_A_CHILD = {"check_call", "check_output", "check", "check_returncode"}
_RAISES_FOR_A_CHILD |= {"result", "map", "get", "apply"}  # of futures and pools
_NOT_ITS_OUTCOME = {"is_alive", "pid", "start", "join"}


def lines_that_judge(source: Source, line: int) -> set[int]:
    """The lines that look at the outcome of the child that this line starts, other than to print it."""
    statements = source.statements_around(line)
    starts = [node for node in statements if node is statements[-1] or not hasattr(node, "body")]
    judges = [node for node in statements if _catches_a_childs_failure(node)]
    judges += [node for node in starts if isinstance(node, ast.Return) or _condition(node) is not None]
    names = {name for start in starts for name in _names_that_hold_it(source, start)}
    judges += [node for node in source.statements if names & set(_names_in(_condition(node)))]
    return {number for node in judges for number in range(node.lineno, (node.end_lineno or 0) + 1)}


def _catches_a_childs_failure(node: ast.stmt) -> bool:
    is_guard = bool(getattr(node, "handlers", None)) or (
        isinstance(node, ast.With) and any("raises" in ast.unparse(item).lower() for item in node.items)
    )
    words = {each.arg if isinstance(each, ast.keyword) else last_name(each) for each in ast.walk(node)}
    return is_guard and not _RAISES_FOR_A_CHILD.isdisjoint(words)


def _names_that_hold_it(source: Source, start: ast.stmt) -> set[str]:
    """The child's own variable, and those that are computed from it."""
    match start:
        case ast.Expr(value=ast.Call(func=ast.Attribute(value=ast.Name(id=name), attr="start"))):
            names = {name}
        case ast.With(items=items):
            names = {name for item in items for name in _names_in(item.optional_vars)}
        case _:
            names = {name for target in getattr(start, "targets", ()) for name in _names_in(target)}
    for node in source.statements:
        if isinstance(node, ast.Assign) and names & set(_names_in(node.value)):
            names |= {name for target in node.targets for name in _names_in(target)}
    return names


def _names_in(node: ast.AST | None) -> Iterator[str]:
    if isinstance(node, ast.Name):
        yield node.id
    elif node and not (isinstance(node, ast.Attribute) and node.attr in _NOT_ITS_OUTCOME):
        for child in ast.iter_child_nodes(node):
            yield from _names_in(child)


def _condition(node: ast.AST) -> ast.AST | None:
    """The expression on which this statement decides something, if it does."""
    match node:
        case ast.Assert(test=test) | ast.Assign(value=ast.Compare() as test):
            return test
        case ast.If(test=test) if not all(map(_prints, (*node.body, *node.orelse))):
            return test
        case ast.Expr(value=call) if called_name(call).startswith(("assert", "exit")):
            return call
    return None


def _prints(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and called_name(statement.value) == "print"
