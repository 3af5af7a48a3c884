"""`except` blocks that would hide the reported exception from farm."""

import ast
import re

from farm.model.source import find_all, last_name
from farm.model.verdict import Rule
from farm.triage.reading.edits import Edit, edited, end_of, insertion, start_of, with_opening
from farm.triage.reading.syntax import parse

_BROAD = re.compile(r"\b(?:Base)?Exception\b|\bOpError\b")
_OPENING = """import sys
import traceback

_caught = []


def _keep_error():
    traceback.print_exc()
    _caught.append(sys.exc_info()[1])

"""
_ENDING = """
if _caught:
    raise _caught[0]
"""


def reveal(script: str, rule: Rule) -> tuple[str, list[str]]:
    """A script that fails if it caught an error, and what was changed.

    Otherwise a release that only words the error differently would seem to pass.
    """
    nodes = (parse(script) or []) if "except" in script else []
    catching = _catching_handlers(nodes, rule)
    if not catching:
        return script, []
    lines = script.split("\n")
    last = nodes[-1].handlers if isinstance(nodes[-1], ast.Try) else []
    if all(handler in last for handler in catching):  # here `raise` cannot skip any code
        edits = [_at_the_end(handler, lines) for handler in catching]
        return edited(script, edits), ["added `raise` to the last `except` block, which hid the error"]
    edits = [_at_the_start(handler, lines) for handler in catching]
    changed = with_opening(edited(script, edits), _OPENING) + _ENDING
    return changed, ["made the script show the errors that it catches, and raise the first one at its end"]


def _catching_handlers(nodes: list[ast.stmt], rule: Rule) -> list[ast.ExceptHandler]:
    raised = " ".join(pattern.match or "" for pattern in rule.symptom if pattern.kind == "exception")
    catching = []
    for handler in find_all(ast.ExceptHandler, *nodes) if raised else ():
        caught = [last_name(node) for node in ast.walk(handler.type)] if handler.type else []
        catches = not caught or any(_BROAD.search(n) or (n.endswith("Error") and n in raised) for n in caught)
        if catches and not find_all(ast.Raise, *handler.body) and not _is_a_fallback(handler, nodes):
            catching.append(handler)
    return catching


def _is_a_fallback(handler: ast.ExceptHandler, nodes: list[ast.stmt]) -> bool:
    """Whether it guards an optional import or a setting of the devices, and not the code that fails."""
    block = next((each for each in find_all(ast.Try, *nodes) if handler in each.handlers), None)
    if block is None or block is nodes[-1]:
        return False
    optional = re.compile(r"import |from |.*(?:set_memory_growth|set_visible_devices|ClusterResolver)")
    return all(optional.match(ast.unparse(statement)) for statement in block.body)


def _separator(handler: ast.ExceptHandler, lines: list[str]) -> str:
    first = handler.body[0]
    before = lines[first.lineno - 1].encode()[: first.col_offset].decode()
    return "; " if before.strip() else f"\n{before}"  # the whole block may be on the line of its `except`


def _at_the_start(handler: ast.ExceptHandler, lines: list[str]) -> Edit:
    return insertion(start_of(handler.body[0]), f"_keep_error(){_separator(handler, lines)}")


def _at_the_end(handler: ast.ExceptHandler, lines: list[str]) -> Edit:
    separator = _separator(handler, lines)
    line, column = end_of(handler.body[-1])
    past_comment = column if separator == "; " else len(lines[line - 1].encode())
    return insertion((line, past_comment), f"{separator}raise")
