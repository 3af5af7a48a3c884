"""Literals for a script's variables. With one of them, all the code that computed the value can go."""

import ast
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import partial

from farm.shrink.script import Script, identity
from farm.subjects import SUBJECTS

_MARK = "farm-value:"
# It runs in the sandbox after each assignment, and prints the first and the last few values.
_DESCRIBE = f"""
def _farm_describe(number, value, seen={{}}):
    import sys
    try:
        seen[number] = seen.get(number, 0) + 1
        if seen[number] > 200:
            return
        if hasattr(value, "shape") and hasattr(value, "dtype"):
            dtype = getattr(value.dtype, "name", None) or str(value.dtype).rpartition(".")[2]
            facts = (type(value).__module__, tuple(int(size) for size in value.shape), dtype)
        else:
            facts = ("", value, "") if len(repr(value)) < 60 else None
        sys.stdout.write("\\n{_MARK}" + repr((number, facts)) + "\\n")
    except Exception:
        pass
"""


def describing(script: Script) -> Script | None:
    """The script, made to print what its variables hold. None if no literal could shorten it."""

    def with_print(name: str, node: ast.stmt) -> list[ast.stmt]:
        return [node, *ast.parse(f"_farm_describe({identity(node)}, {name})").body]

    rewrites = {
        identity(node): partial(with_print, node.targets[0].id)
        for node in script.statements
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name) and _is_computed(node.value)
    }
    if not rewrites:
        return None
    body = script.rewritten(rewrites).tree.body
    futures = sum(isinstance(each, ast.ImportFrom) and each.module == "__future__" for each in body)
    return Script(ast.Module([*body[:futures], *ast.parse(_DESCRIBE).body, *body[futures:]], []))


def _is_computed(value: ast.expr) -> bool:
    return any(isinstance(each, ast.Name) for each in ast.walk(value))


def literals_in(output: str, script: Script) -> dict[int, tuple[str, list[str]]]:
    """For each assignment, the import that its literal needs, and the literal. The last value counts."""
    found = {}
    for line in re.findall(rf"(?m)^{_MARK}(.{{1,300}})$", output):
        with suppress(ValueError, SyntaxError, TypeError):
            number, (module, value, dtype) = ast.literal_eval(line)
            found[number] = (
                _array(module, value, dtype, script.code.splitlines()) if module else ("", [repr(value)])
            )
    return found


def _array(module: str, shape: tuple[int, ...], dtype: str, lines: Iterable[str]) -> tuple[str, list[str]]:
    for subject in SUBJECTS.values():
        if subject.ones and module.startswith(subject.modules[0]) and re.fullmatch(r"[a-z]+\d*", dtype):
            library, usual, call = subject.ones
            imports = (re.fullmatch(rf"import {re.escape(library)}(?: as (\w+))?", line) for line in lines)
            name = next((found[1] or library for found in imports if found), usual)
            needs = f"import {library}" + ("" if name == library else f" as {name}")
            return needs, [f"{name}.{call.format(shape=tuple(map(int, shape)), dtype=dtype, name=name)}"]
    return "", []
