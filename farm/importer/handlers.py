"""`except` blocks that would hide the reported exception from farm."""

import ast
import re

from farm.importer.symptom import Symptom
from farm.model.source import find_all, last_name, parse

_BROAD = re.compile(r"\b(?:Base)?Exception\b|\bOpError\b")
_PRINTS_IT = re.compile(r"print_exc|format_exc|exc_info|\.exception\(")


def _hiding_handlers(nodes: list[ast.stmt], code: str, symptom: Symptom) -> list[ast.ExceptHandler]:
    """The handlers that can catch the reported exception, and then print nothing that matches the symptom."""
    patterns = symptom.rule.symptom
    raised = " ".join(pattern.match or "" for pattern in patterns if pattern.kind == "exception")
    if not raised:
        return []
    looks_at_output = any(pattern.kind == "output" for pattern in patterns)
    lines, hiding = code.split("\n"), []
    for handler in find_all(ast.ExceptHandler, *nodes):
        caught = [last_name(node) for node in ast.walk(handler.type)] if handler.type else []
        catches = not caught or any(_BROAD.search(n) or (n.endswith("Error") and n in raised) for n in caught)
        uses_it = any(node.id == handler.name for node in find_all(ast.Name, *handler.body))
        prints = uses_it or any(map(_PRINTS_IT.search, lines[handler.lineno - 1 : handler.end_lineno]))
        raises = any(node.exc is None for node in find_all(ast.Raise, *handler.body))
        if catches and not raises and not (prints and looks_at_output):
            hiding.append(handler)
    return hiding


def reveal(script: str, symptom: Symptom) -> tuple[str, list[str], list[str]]:
    """The script, what was changed in it, and the doubts that are left.

    `raise` is added only to a `try` at the end of the script, where it cannot skip any code.
    """
    nodes = (parse(script) or []) if "except" in script else []
    hiding = _hiding_handlers(nodes, script, symptom)
    last = nodes[-1].handlers if nodes and isinstance(nodes[-1], ast.Try) else []
    at_the_end = [handler for handler in hiding if handler in last]
    lines = script.split("\n")
    for handler in reversed(at_the_end):
        first = handler.body[0]
        start, end = lines[first.lineno - 1].encode()[: first.col_offset].decode(), handler.end_lineno or 0
        if start.strip():  # the whole block is on the line of its `except`
            line, column = lines[end - 1].encode(), handler.end_col_offset
            lines[end - 1] = (line[:column] + b"; raise" + line[column:]).decode()
        else:
            lines.insert(end, f"{start}raise")
    changes = ["added `raise` to the last `except` block, which hid the reported error"] if at_the_end else []
    doubts = ["an `except` block in the script may hide the reported error"] if hiding != at_the_end else []
    return "\n".join(lines), changes, doubts
