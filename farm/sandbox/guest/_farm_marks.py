"""Tells `growth` when the script imports something, and when it starts a turn of a loop.

From outside, the import of a large library and the first step of a large model both look like a leak.
"""

from __future__ import annotations

import atexit
import sys

from _farm_base import append, before, in_main_process, now

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_seen: set[str] = set()  # a loop may try to import a missing module again and again
_open: list[object] = []
_next_turn = 0.0


def turn() -> None:
    global _next_turn
    if now() > _next_turn:
        _next_turn = now() + 0.05
        append("marks", b".")


def watch_loops(node: Any) -> None:
    """Make each loop in the script's syntax tree call `turn`."""
    import ast

    if isinstance(node, ast.FunctionDef) and node.decorator_list:
        return  # a library's decorator may compile the function, and could not compile the added line
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            watch_loops(child)
    if isinstance(node, (ast.For, ast.AsyncFor, ast.While)):
        (statement,) = ast.parse("__import__('_farm_marks').turn()").body
        for part in ast.walk(statement):
            ast.copy_location(part, node.body[0])
        node.body.insert(0, statement)


def on_start(lock: Any) -> None:
    if lock._name not in _seen:
        _seen.add(lock._name)
        if not _open:
            _open.append(lock)
            append("marks", b"(")


def on_end(lock: Any, *_: object) -> None:
    if lock in _open:
        _open.clear()
        append("marks", b")")


def on_exit() -> None:
    """Python's shutdown is marked like an import, so that it is left out too."""
    if in_main_process():
        append("marks", b"(")


def start() -> None:
    # Python holds this lock during each import. A wrapper of `__import__` would show in tracebacks.
    lock = sys.modules["_frozen_importlib"]._ModuleLockManager
    before(lock, "__enter__", on_start)
    before(lock, "__exit__", on_end)
    atexit.register(on_exit)
