"""What can be read from a script's own text, without running it."""

import ast
import re
import warnings
from bisect import bisect_right
from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache
from typing import TypeGuard, TypeVar

_Sought = TypeVar("_Sought", bound=ast.AST)
_KILLS = {"kill", "killpg", "raise_signal", "pthread_kill", "SIGKILL"}
_IMPORTING_CALLS = ("import_module", "__import__", "importorskip", "find_spec")
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
DEFINITIONS = (*FUNCTIONS, ast.ClassDef)
IMPORTS = (ast.Import, ast.ImportFrom)


def parse(code: str) -> list[ast.stmt] | None:
    try:
        with warnings.catch_warnings(action="ignore"):  # such as a bad escape in a stranger's string
            return ast.parse(code).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def find_all(kind: type[_Sought], *trees: ast.AST) -> list[_Sought]:
    return [node for tree in trees for node in ast.walk(tree) if isinstance(node, kind)]


def names_in(*trees: ast.AST) -> list[str]:
    return [node.id for node in find_all(ast.Name, *trees)]


def is_main_block(statement: ast.stmt) -> TypeGuard[ast.If]:
    return isinstance(statement, ast.If) and "__name__" in names_in(statement.test)


class Source:
    """A script that farm's own Python cannot parse is read as if it had no statements."""

    def __init__(self, code: str) -> None:
        self.lines = code.split("\n")
        self.tree = ast.Module(parse(code) or [], [])
        self.nodes = list(ast.walk(self.tree))

    @cached_property
    def statements(self) -> list[ast.stmt]:
        return sorted(find_all(ast.stmt, self.tree), key=lambda node: (first_line(node), node.col_offset))

    @cached_property
    def strings(self) -> list[str]:
        return [node.value for node in find_all(ast.Constant, self.tree) if isinstance(node.value, str)]

    def text_of(self, line: int) -> str:
        return self.lines[line - 1].strip() if 0 < line <= len(self.lines) else ""

    def statements_around(self, line: int) -> list[ast.stmt]:
        """The statements that hold this line, outermost first."""
        started = self.statements[: bisect_right(self.statements, line, key=first_line)]
        return [node for node in started if line <= (node.end_lineno or line)]

    def statement_at(self, line: int, column: int = -1, *, leaving_with: bool = False) -> tuple[int, int]:
        """The first line of the statement that a traceback points to, and its number within that line.

        Pythons point to different lines of one long statement, and old ones blame the last line of a
        `with` block for what leaving it raised. The number is 0 unless the line has several statements.
        """
        around = self.statements_around(line)
        if leaving_with:
            around = [node for node in around if isinstance(node, ast.With | ast.AsyncWith)] or around
        if not around:
            return line, 0
        first = first_line(around[-1])
        on_line = [node for node in around if first_line(node) == first and not hasattr(node, "body")]
        if len(on_line) < 2 or line != first:
            return first, 0
        return first, sum(node.col_offset <= column for node in on_line)

    @cached_property
    def imports(self) -> list[tuple[int, str]]:
        """Each module that may be imported, as (number of leading dots, name)."""
        found: list[tuple[int, str]] = []
        for node in self.nodes:
            if isinstance(node, ast.Import):
                found += [(0, alias.name) for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                start = f"{node.module}." if node.module else ""
                found += [(node.level, start + alias.name) for alias in node.names]
            elif isinstance(node, ast.Call) and last_name(node.func) in _IMPORTING_CALLS:
                named = (each.value for each in node.args[:1] if isinstance(each, ast.Constant))
                found += [(0, name) for name in named if isinstance(name, str)]
        return found

    @cached_property
    def code_lines(self) -> frozenset[str]:
        """The stripped lines of code. Those inside a string are left out: the script may print them."""
        inside = {
            number
            for node in self.nodes
            if isinstance(node, ast.Constant | ast.JoinedStr)
            for number in range(node.lineno + 1, (node.end_lineno or 0) + 1)
        }
        lines = enumerate(map(str.strip, self.lines), start=1)
        code = (line for number, line in lines if number not in inside or line.startswith(("'", '"')))
        return frozenset(code) - {""}

    @cached_property
    def loop_variables(self) -> list[str]:
        return sorted(set(_case_variables(self.statements)))[:50]

    def cases_at(self, line: int, values: Mapping[str, str]) -> list[str]:
        """Such as `dtype=int8`, for each loop around this line whose values are written in the script."""
        names = _case_variables(self.statements_around(line))
        return [f"{name}={values[name]}" for name in names if values.get(name) in self._spelled_out]

    @cached_property
    def _spelled_out(self) -> set[str]:
        """The strings, names and loop values written in the script. Any other value may be random."""
        listed = (loop.iter for loop in find_all(ast.For, self.tree))
        constants = (each for node in listed if isinstance(node, ast.List | ast.Tuple) for each in node.elts)
        return {*self.strings, *map(last_name, self.nodes), *map(ast.unparse, constants)}

    @cached_property
    def sends_kill_signals(self) -> bool:
        in_commands = any(re.search(r"\bp?kill(?:all)?(?: -|\(|$)", text) for text in self.strings)
        return in_commands or not _KILLS.isdisjoint(map(last_name, self.nodes))

    @cached_property
    def never_called(self) -> list[str]:
        """The script's functions, `main` last, if it only imports, sets constants and defines them."""
        functions = [node for node in self.tree.body if isinstance(node, FUNCTIONS)]
        if any(function.decorator_list for function in functions):
            return []
        others = [node for node in self.tree.body if node not in functions]
        names = [function.name for function in functions]
        used = set(map(last_name, find_all(ast.expr, *others)))
        only_prepares = all(_only_prepares(node, may_call="main" in names) for node in others)
        if only_prepares and used.isdisjoint(names):
            return sorted(names, key=lambda name: name == "main")
        return []


source_of = lru_cache(maxsize=32)(Source)


def first_line(statement: ast.stmt) -> int:
    return min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))


def is_docstring(node: ast.AST) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def is_future_import(node: ast.AST) -> bool:
    return isinstance(node, ast.ImportFrom) and node.module == "__future__"


def bound_names(node: ast.AST) -> set[str]:
    """The names that a statement gives a value in its own scope."""
    if isinstance(node, DEFINITIONS):
        return {node.name}
    if isinstance(node, IMPORTS):
        return {each.asname or each.name.partition(".")[0] for each in node.names} - {"*"}
    if isinstance(node, ast.Name):
        return {node.id} if isinstance(node.ctx, ast.Store) else set()
    if isinstance(node, ast.comprehension | ast.Lambda):
        return set()
    return {name for child in ast.iter_child_nodes(node) for name in bound_names(child)}


def last_name(node: ast.AST) -> str:
    """The last part of a dotted name, or "" for any other node."""
    if isinstance(node, ast.Attribute):
        return node.attr
    return node.id if isinstance(node, ast.Name) else ""


def called_name(node: ast.AST) -> str:
    """The last name of the function that this node calls, or "" if it is not a call."""
    return last_name(node.func) if isinstance(node, ast.Call) else ""


def _case_variables(statements: Iterable[ast.stmt]) -> list[str]:
    """A loop over a `range` has no cases: it only repeats, and a failure may come in any iteration."""
    loops = (each for each in statements if isinstance(each, ast.For) and called_name(each.iter) != "range")
    return names_in(*(loop.target for loop in loops))


def _only_prepares(statement: ast.stmt, *, may_call: bool) -> bool:
    if isinstance(statement, ast.Assign):
        acts = (ast.Call, ast.Attribute, ast.Subscript)
        return may_call or not any(isinstance(node, acts) for node in ast.walk(statement.value))
    return is_docstring(statement) or isinstance(statement, IMPORTS)
