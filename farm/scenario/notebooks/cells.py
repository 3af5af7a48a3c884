"""One cell of a notebook as lines of a script."""

import ast
import re
import warnings
from collections.abc import Iterator
from typing import NamedTuple

from farm.model.errors import InputError
from farm.model.notebook import cell_mark
from farm.model.source import FUNCTIONS, Source, bound_names, called_name, first_line, is_future_import
from farm.scenario.notebooks.magics import Magics, UnknownMagic, expanded, without_timer_options
from farm.scenario.notebooks.reading import CodeCell

_NOT_PYTHON = ("html", "markdown", "latex", "javascript", "js", "svg")
_SUPPLIED = {"display", "get_ipython", "clear_output"}  # by helpers.py.txt, in place of IPython's
_NEED_A_LOOP = ("create_task", "get_running_loop")


class _CellLine(NamedTuple):
    text: str
    number: int = 0  # in the cell. 0: farm added it
    is_in_a_string: bool = False


def refusal(place: str, cause: str) -> InputError:
    return InputError(f"{place}: {cause}", "change that cell, or give it the tag skip-execution")


class CellScript:
    def __init__(self, number: int, cell: CodeCell) -> None:
        self.number, self.magics = number, Magics()
        self.future_imports: list[str] = []  # they must move to the top of the script
        self._may_raise = "raises-exception" in cell.tags
        self.lines = (
            [] if "skip-execution" in cell.tags else self._converted(cell.source.rstrip().split("\n"), 1)
        )
        if self._may_raise and self.lines:
            caught = [
                _CellLine("except Exception as _error:"),
                _CellLine('    print(type(_error).__name__ + ":", _error)'),
            ]
            self.lines = [*_block("try:", self.lines), *caught]
        self.text = "\n".join(self._with_marks())

    def _with_marks(self) -> Iterator[str]:
        """An added line counts as the line after it, or else as the one before it."""
        numbers = [line.number for line in self.lines]
        expected = 0
        for place, line in enumerate(self.lines):
            number = next(filter(None, numbers[place:]), 0) if not line.number else line.number
            if number and number != expected:
                yield cell_mark(self.number, number)
            yield line.text
            expected = number + 1

    def _converted(self, lines: list[str], first: int, *, shows: bool = True) -> list[_CellLine]:
        """`first` is the number of the first line in the cell."""
        while lines and not lines[0].strip():
            lines, first = lines[1:], first + 1
        if not lines:
            return []
        indent = lines[0][: -len(lines[0].lstrip())]
        lines = [line.removeprefix(indent) for line in lines]
        if not lines[0].startswith("%%") or lines[0].rstrip().endswith("?"):
            return self._python("\n".join(lines), first, shows=shows)
        name, _, options = lines[0][2:].strip().partition(" ")
        body = "\n".join(lines[1:])
        if name in ("time", "prun", "memit"):
            return self._converted(lines[1:], first + 1, shows=shows and name == "time")
        if name == "timeit":
            setup = [_CellLine(without_timer_options(options), first)]
            timed = _block("def _timed():", setup + self._converted(lines[1:], first + 1, shows=False))
            return [*timed, _CellLine("_timed()")]
        if name == "capture":
            variable = "".join(f" as {word}" for word in options.split()[-1:] if word.isidentifier())
            return _block(f"with _Capture(){variable}:", self._converted(lines[1:], first + 1, shows=False))
        if name in ("writefile", "file"):
            file, appends = re.subn(r"^(?:-a|--append) +", "", options.strip())
            return [
                _CellLine(f"_write({expanded(file)}, {'a' if appends else 'w'!r}, {body + chr(10)!r})", first)
            ]
        if f"{name} {options}".strip() in ("bash", "sh", "shell", "script bash", "script sh"):
            return [_CellLine(self.magics.shell(body, expands=False), first)]
        if name.lower() in _NOT_PYTHON or (name == "script" and options.split()[:1] in (["false"], ["true"])):
            return []
        raise refusal(f"cell {self.number}, line {first}", f"farm cannot run `{lines[0][:60]}`")

    def _python(self, text: str, first: int, *, shows: bool) -> list[_CellLine]:
        try:
            text = self.magics.as_python(text)
            with warnings.catch_warnings(action="ignore"):
                compile(text, "cell", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
        except UnknownMagic as error:
            place = f"cell {self.number}, line {first + error.line - 1}"
            raise refusal(place, f"farm cannot run `{error.magic}`") from None
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            if self._may_raise:
                return [_CellLine('raise SyntaxError("this cell does not compile")', first)]
            place = f"cell {self.number}, line {first + (getattr(error, 'lineno', None) or 1) - 1}"
            raise refusal(place, f"it is not valid Python 3 ({getattr(error, 'msg', error)})") from None
        source = Source(self._edited(Source(text), shows=shows))
        strings = (each for each in source.nodes if isinstance(each, ast.Constant | ast.JoinedStr))
        texts = (each for each in strings if re.match(r"""[A-Za-z]*["']""", _from(source, each)))
        inside = {number for each in texts for number in range(each.lineno, each.end_lineno or 0)}
        lines = [_CellLine(line, first + place, place in inside) for place, line in enumerate(source.lines)]
        for start, end, names in reversed(list(_awaiting(source))):
            declared = [_CellLine(f"global {', '.join(sorted(names))}")] if names else []
            function = _block("async def _cell():", declared + lines[start:end])
            lines[start:end] = [*function, _CellLine("_await(_cell())")]
        return lines

    def _edited(self, source: Source, *, shows: bool) -> str:
        """Show the last value, and take out the imports that the top of the script replaces."""
        lines = [line.encode() for line in source.lines]  # columns count bytes
        body = source.tree.body
        if shows and body and isinstance(last := body[-1], ast.Expr):
            start, end = last.lineno - 1, (last.end_lineno or 0) - 1
            if not lines[end][last.end_col_offset :].lstrip().startswith(b";") and not _is_silent(last.value):
                opening, closing = (b"((", b"))") if isinstance(last.value, ast.Tuple) else (b"(", b")")
                lines[end] = lines[end][: last.end_col_offset] + closing + lines[end][last.end_col_offset :]
                lines[start] = (
                    lines[start][: last.col_offset] + b"_show" + opening + lines[start][last.col_offset :]
                )
        for node in reversed(source.statements):
            if is_future_import(node):
                self.future_imports.append(ast.unparse(node))
            elif not _imports_only_what_is_supplied(node):
                continue
            start, end = node.lineno - 1, (node.end_lineno or 0) - 1
            rest = lines[start][: node.col_offset] + b"pass" + lines[end][node.end_col_offset :]
            lines[start : end + 1] = [rest, *[b""] * (end - start)]
        return b"\n".join(lines).decode()


def _from(source: Source, node: ast.expr) -> str:
    return source.lines[node.lineno - 1].encode()[node.col_offset :].decode(errors="replace")


def _is_silent(value: ast.expr) -> bool:
    """Such a call gives None, so its line can stay as it is."""
    return called_name(value) in ("print", "display", "_cd", "_not_run")


def _imports_only_what_is_supplied(node: ast.stmt) -> bool:
    if not isinstance(node, ast.ImportFrom) or (node.module or "").partition(".")[0] != "IPython":
        return False
    return all(each.name in _SUPPLIED and not each.asname for each in node.names)


def _block(opening: str, lines: list[_CellLine]) -> list[_CellLine]:
    indented = [each if each.is_in_a_string else each._replace(text=f"    {each.text}") for each in lines]
    is_empty = all(each.text.strip()[:1] in ("", "#") for each in lines)
    return [_CellLine(opening), *indented, *([_CellLine("    pass")] if is_empty else [])]


def _awaiting(source: Source) -> Iterator[tuple[int, int, set[str]]]:
    """The ranges of lines that need Jupyter's event loop, each with the names that it sets."""
    groups: list[list[ast.stmt]] = []  # statements that share a line stay together
    for statement in source.tree.body:
        if groups and groups[-1][-1].end_lineno == statement.lineno:
            groups[-1].append(statement)
        else:
            groups.append([statement])
    for group in groups:
        if any(map(_needs_the_loop, group)):
            yield first_line(group[0]) - 1, group[-1].end_lineno or 0, set().union(*map(bound_names, group))


def _needs_the_loop(node: ast.AST) -> bool:
    if isinstance(node, (*FUNCTIONS, ast.Lambda)):
        return False
    if isinstance(node, ast.Await | ast.AsyncFor | ast.AsyncWith) or getattr(node, "is_async", False):
        return True
    return called_name(node) in _NEED_A_LOOP or any(map(_needs_the_loop, ast.iter_child_nodes(node)))
