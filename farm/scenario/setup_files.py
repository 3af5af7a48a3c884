"""The requirements that setup.py, setup.cfg and noxfile.py spell out. The files are read, and never run."""

import ast
import re
from collections.abc import Iterator

from farm.model.requirements import plain_requirement
from farm.model.source import FUNCTIONS, Source, find_all
from farm.scenario.requirements import ReadText
from farm.scenario.tox import ini_sections

_MOST_NAMES = 5  # that are followed, one after another, to reach a list


def setup_lines(read: ReadText, key: str) -> list[str]:
    """`install_requires` or `tests_require`, as the lines of a requirements file."""
    tree = Source(read("setup.py") or "").tree
    values = [each.value for each in find_all(ast.keyword, tree) if each.arg == key]
    values += [value for table in find_all(ast.Dict, tree) for value in _under(table, key)]
    written = ini_sections(read("setup.cfg") or "").get("options", {}).get(key, "")
    if written.strip().startswith("file:"):
        written = "\n".join(f"-r {name}" for name in re.findall(r"[^\s,]+", written.partition(":")[2]))
    elif "\n" not in written and not plain_requirement(written):  # on one line, a semicolon separates them
        written = written.replace(";", "\n")
    texts = [written, *(text for value in values for text in _texts(value, tree))]
    return [line.strip() for text in texts for line in text.split("\n") if line.strip()]


def nox_lines(read: ReadText) -> list[str]:
    """What the session for the tests always installs, as the lines of a requirements file."""
    tree = Source(read("noxfile.py") or "").tree
    sessions = (each for each in tree.body if isinstance(each, FUNCTIONS))
    session = next((each for each in sessions if re.fullmatch(r"(?:py|unit_?)?tests?|unit", each.name)), None)
    if not session:
        return []
    scope = ast.Module([*tree.body, *session.body], [])
    calls = (each.value for each in session.body if isinstance(each, ast.Expr))
    words = [
        text
        for call in calls
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute) and call.func.attr == "install"
        for argument in call.args
        for text in _texts(argument, scope)
    ]
    lines = re.sub(r"(?m)^(-[rce])\n", r"\1 ", "\n".join(words)).split("\n")
    return [line for line in lines if plain_requirement(line) or re.match(r"-[rc]|(?:-e )?\.(?:\[|$)", line)]


def _under(table: ast.Dict, key: object) -> list[ast.expr]:
    pairs = zip(table.keys, table.values, strict=True)
    return [value for name, value in pairs if isinstance(name, ast.Constant) and name.value == key]


def _texts(node: ast.expr, scope: ast.Module, depth: int = 0) -> Iterator[str]:
    """The strings of a list. Nothing is known of one that a call computes."""
    parts: list[ast.expr] = []
    match node:
        case ast.Constant(value=str(text)):
            yield text
        case ast.List() | ast.Tuple() | ast.Set():
            parts = [each for each in node.elts if not isinstance(each, ast.BinOp)]
        case ast.BinOp(op=ast.Add()):
            parts = [node.left, node.right]
        case ast.Starred():
            parts = [node.value]
        case ast.Name(id=name) if depth < _MOST_NAMES:
            parts, depth = _assigned(name, scope), depth + 1
        case ast.Subscript(value=ast.Name(id=name), slice=ast.Constant(value=key)) if depth < _MOST_NAMES:
            tables = (each for each in _assigned(name, scope) if isinstance(each, ast.Dict))
            parts, depth = [value for table in tables for value in _under(table, key)], depth + 1
    for part in parts:
        yield from _texts(part, scope, depth)


def _assigned(name: str, scope: ast.Module) -> list[ast.expr]:
    """What is assigned or added to a name, unless that depends on a condition."""
    values = []
    for statement in scope.body:
        match statement:
            case ast.Assign(targets=[ast.Name(id=target)]) if target == name:
                values = [statement.value]
            case ast.AnnAssign(target=ast.Name(id=target)) if target == name and statement.value:
                values = [statement.value]
            case ast.AugAssign(target=ast.Name(id=target)) if target == name:
                values.append(statement.value)
    return values
