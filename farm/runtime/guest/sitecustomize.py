"""Loaded by the script's own interpreter, to tell what only it can see.

That is the uncaught exception, the time that the subject took to import, and whether anything ran.
The script is still started as `python scenario.py`, with no wrapper around it.
"""

from __future__ import annotations

import atexit
import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import ModuleType, TracebackType
    from typing import Any

TOLD_FD = 99
FOLDER = os.path.dirname(os.path.abspath(__file__))
SCRIPT = os.path.join(os.path.dirname(FOLDER), "work", "scenario.py")
PID = os.getpid()
# Taken out of the environment, so that an interpreter that the script starts tells nothing.
MODULE = os.environ.pop("FARM_MODULE", "")


def tell(**facts: object) -> None:
    if MODULE and os.getpid() == PID:
        import json

        try:  # noqa: SIM105
            os.write(TOLD_FD, json.dumps(facts).encode() + b"\n")
        except OSError:  # the script closed it
            pass


def subject_function(name: str) -> Callable[..., Any] | None:
    """A function that the subject supplies as source, if it does."""
    path = os.path.join(FOLDER, name + ".src")
    if not os.path.exists(path):
        return None
    scope: dict[str, Any] = {}
    with open(path) as file:
        exec(compile(file.read(), path, "exec"), scope)
    return scope.get(name)


_synchronize = subject_function("synchronize")


def synchronize() -> None:
    """Wait for the GPU, if there is one."""
    if _synchronize:
        _synchronize()


def on_exception(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
    try:
        import linecache

        line, step = "", trace
        while step:
            if os.path.basename(step.tb_frame.f_code.co_filename) == "scenario.py":
                line = linecache.getline(SCRIPT, step.tb_lineno).strip()
            step = step.tb_next
        message = str(error)
        if len(message) > 40000:
            message = message[:20000] + "\n...\n" + message[-20000:]
        tell(raised={"type": kind.__name__, "message": message, "line": line[:1000]})
    finally:
        sys.__excepthook__(kind, error, trace)


def watch(module: ModuleType) -> None:
    start = subject_function("watch")
    try:
        idle = start and start(module)
    except (AttributeError, KeyError):  # a release that the watcher does not know
        return
    if idle:
        atexit.register(lambda: tell(idle=idle()))


class ImportTimer:
    """Times the subject's import, and is out of the way before that starts."""

    def find_spec(self, name: str, *_: object) -> Any:
        if name != MODULE:
            return None
        others = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        spec: Any = next(filter(None, (finder.find_spec(name, None) for finder in others)), None)
        if spec is None or not hasattr(spec.loader, "path"):
            return spec
        execute = spec.loader.exec_module

        def timed(module: ModuleType) -> None:
            del spec.loader.exec_module
            if self in sys.meta_path:
                sys.meta_path.remove(self)
            started = time.perf_counter()
            execute(module)
            tell(metrics={"import": round(time.perf_counter() - started, 4)})
            watch(sys.modules[name])

        spec.loader.exec_module = timed
        return spec


if MODULE:
    os.set_inheritable(TOLD_FD, False)
    sys.excepthook = on_exception
    sys.meta_path.insert(0, ImportTimer())
