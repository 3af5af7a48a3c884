"""What can be read from a script's own text, without running it."""

import ast
import re
import warnings
from bisect import bisect_right
from collections.abc import Mapping
from functools import cached_property, lru_cache

_KILLS = {"kill", "killpg", "raise_signal", "pthread_kill", "SIGKILL"}
_IMPORTING_CALLS = ("import_module", "__import__", "importorskip", "find_spec")
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


class Source:
    """A script that farm's own Python cannot parse is read as if it had no statements."""

    def __init__(self, code: str) -> None:
        self.lines = code.split("\n")
        try:
            with warnings.catch_warnings(action="ignore"):
                self.tree = ast.parse(code)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            self.tree = ast.Module([], [])

    @cached_property
    def nodes(self) -> list[ast.AST]:
        return list(ast.walk(self.tree))

    @cached_property
    def statements(self) -> list[ast.stmt]:
        statements = (node for node in self.nodes if isinstance(node, ast.stmt))
        return sorted(statements, key=lambda node: (_first_line(node), node.col_offset))

    @cached_property
    def strings(self) -> list[str]:
        constants = (node.value for node in self.nodes if isinstance(node, ast.Constant))
        return [value for value in constants if isinstance(value, str)]

    def text_of(self, line: int) -> str:
        return self.lines[line - 1].strip() if 0 < line <= len(self.lines) else ""

    def statements_around(self, line: int) -> list[ast.stmt]:
        """Outermost first."""
        started = self.statements[: bisect_right(self.statements, line, key=_first_line)]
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
        first = _first_line(around[-1])
        on_line = [node for node in around if _first_line(node) == first and not hasattr(node, "body")]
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
        lines = ((number, line.strip()) for number, line in enumerate(self.lines, start=1))
        return frozenset(
            line for number, line in lines if line and (number not in inside or line[0] in "\"'")
        )

    @cached_property
    def loop_variables(self) -> list[str]:
        loops = (node for node in self.statements if isinstance(node, ast.For) and _is_over_cases(node))
        return sorted({name for loop in loops for name in _targets(loop)})[:50]

    def cases_at(self, line: int, values: Mapping[str, str]) -> list[str]:
        """Such as `dtype=int8`, for each loop around this line whose values are written in the script."""
        loops = (
            node
            for node in self.statements_around(line)
            if isinstance(node, ast.For) and _is_over_cases(node)
        )
        names = (name for loop in loops for name in _targets(loop) if name in values)
        return [f"{name}={values[name]}" for name in names if values[name] in self._spelled_out]

    @cached_property
    def _spelled_out(self) -> set[str]:
        """The strings, names and loop values written in the script. Any other value may be random."""
        listed = (node.iter for node in self.statements if isinstance(node, ast.For))
        constants = (each for node in listed if isinstance(node, ast.List | ast.Tuple) for each in node.elts)
        return {*self.strings, *map(last_name, self.nodes), *map(ast.unparse, constants)}

    @cached_property
    def sends_kill_signals(self) -> bool:
        in_commands = any(re.search(r"\bp?kill(?:all)?(?: -|\(|$)", text) for text in self.strings)
        return in_commands or not _KILLS.isdisjoint(map(last_name, self.nodes))

    @cached_property
    def never_called(self) -> list[str]:
        """The script's functions, `main` last, if it only imports, sets constants and defines them."""
        functions = [node for node in self.tree.body if isinstance(node, _DEFINITIONS)]
        if any(function.decorator_list for function in functions):
            return []
        others = [node for node in self.tree.body if node not in functions]
        names = [function.name for function in functions]
        used = {last_name(each) for node in others for each in ast.walk(node)}
        only_prepares = all(_only_prepares(node, may_call="main" in names) for node in others)
        if only_prepares and used.isdisjoint(names):
            return sorted(names, key=lambda name: name == "main")
        return []


@lru_cache(maxsize=32)
def source_of(code: str) -> Source:
    return Source(code)


def _first_line(statement: ast.stmt) -> int:
    return min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))


def last_name(node: ast.AST) -> str:
    """The last part of a dotted name, or "" for any other node."""
    if isinstance(node, ast.Attribute):
        return node.attr
    return node.id if isinstance(node, ast.Name) else ""


def _is_over_cases(loop: ast.For) -> bool:
    """False for a loop that only repeats, in which a failure may come in any iteration."""
    return last_name(getattr(loop.iter, "func", loop)) != "range"


def _targets(loop: ast.For) -> list[str]:
    return [node.id for node in ast.walk(loop.target) if isinstance(node, ast.Name)]


def _only_prepares(statement: ast.stmt, *, may_call: bool) -> bool:
    if isinstance(statement, ast.Assign):
        acts = (ast.Call, ast.Attribute, ast.Subscript)
        return may_call or not any(isinstance(node, acts) for node in ast.walk(statement.value))
    is_text = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return is_text or isinstance(statement, ast.Import | ast.ImportFrom)
