"""Marks the start and the end of imports, since the import of a large library looks like a leak."""

from __future__ import annotations

import atexit
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from farm.sandbox.guest import _farm_failures as failures
    from farm.sandbox.guest import _farm_hooks as hooks
else:
    import _farm_failures as failures
    import _farm_hooks as hooks

_seen: set[str] = set()  # a loop may try to import a missing module again and again
_open: list[object] = []


def mark(sign: bytes) -> None:
    try:
        with open(os.path.join(failures.FOLDER, "imports"), "ab") as file:
            file.write(sign)
    except OSError:
        pass


def on_start(lock: Any) -> None:
    if lock._name not in _seen:
        _seen.add(lock._name)
        if not _open:
            _open.append(lock)
            mark(b"(")


def on_end(lock: Any, *_: object) -> None:
    if lock in _open:
        _open.clear()
        mark(b")")


def on_exit() -> None:
    """Python's shutdown is left out too."""
    if failures.in_main_process():
        mark(b"(")


def start() -> None:
    # Python holds this lock during each import. A wrapper of `__import__` would show in tracebacks.
    lock = sys.modules["_frozen_importlib"]._ModuleLockManager
    hooks.before(lock, "__enter__", on_start)
    hooks.before(lock, "__exit__", on_end)
    atexit.register(on_exit)
