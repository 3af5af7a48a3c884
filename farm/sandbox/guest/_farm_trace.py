"""Records which code of the installed packages a script uses. `farm.explain.trace` reads the record.

Each fact is written at once, so that a crash or a hang loses none. Calls during an import are left out,
because following them would take several times as long as the run.
"""

from __future__ import annotations

import atexit
import faulthandler
import os
import sys
from os import write
from time import perf_counter

from _farm_base import FOLDER, STANDARD_LIBRARY, after_import, in_main_process, own_file

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any

SITE = os.path.join(STANDARD_LIBRARY, "site-packages/")
FOLLOWED_CALLS = 100  # of one function. Later calls are only counted
KEPT_EXCEPTIONS = 20
STACK_SECONDS = 10  # how often the stack is written, to show where a script hangs

record = os.open(os.path.join(FOLDER, "run.trace"), os.O_WRONLY | os.O_CREAT | os.O_APPEND)
written: set[tuple[object, ...]] = set()
functions: dict[int, TracedFunction] = {}  # by the id of their code, since equal code can be in two files
# Some libraries take their own frames out of a traceback, so the frames are noted while they unwind.
exceptions: dict[int, tuple[BaseException, list[tuple[str, int]]]] = {}


def note(kind: str, path: str, *numbers: float) -> None:
    if path.startswith(SITE) and (kind, path, numbers) not in written:
        written.add((kind, path, numbers))
        fields = (kind, os.path.normpath(path[len(SITE) :]), *map(str, numbers))
        try:  # noqa: SIM105
            write(record, "\t".join(fields).encode("utf-8", "replace") + b"\n")
        except OSError:  # the script closed it
            pass


class TracedFunction:
    def __init__(self, code: CodeType) -> None:
        self.code, self.path, self.line = code, code.co_filename, code.co_firstlineno
        self.calls, self.seconds = 0, 0.0
        self.lines: set[int] = set()

    def follow(self) -> Any:
        started = perf_counter()

        def on_event(frame: FrameType, event: str, argument: Any) -> Any:
            if event == "line":
                if frame.f_lineno not in self.lines:
                    self.lines.add(frame.f_lineno)
                    note("line", self.path, frame.f_lineno or 0)
            elif event == "return":
                self.seconds += perf_counter() - started
            elif event == "exception":
                error = argument[1]
                exceptions.setdefault(id(error), (error, []))[1].append((self.path, frame.f_lineno or 0))
                for old in list(exceptions)[:-KEPT_EXCEPTIONS]:
                    exceptions.pop(old, None)
            return on_event

        return on_event


def depth_of(frame: FrameType | None) -> int:
    """How many calls lie between the script and this frame."""
    depth = 0
    while frame and not own_file(frame.f_code.co_filename):
        frame, depth = frame.f_back, depth + 1
    return depth


def on_call(frame: FrameType, event: str, argument: Any) -> Any:
    code = frame.f_code
    function = functions.get(id(code))
    if not function and code.co_filename.startswith(SITE):
        function = functions[id(code)] = TracedFunction(code)
        note("call", function.path, function.line, depth_of(frame))
    if function:
        function.calls += 1
        return function.follow() if function.calls <= FOLLOWED_CALLS else None
    if own_file(code.co_filename):
        frame.f_trace_lines = False
        return on_script_event
    return None


def on_script_event(frame: FrameType, event: str, argument: Any) -> Any:
    error, traceback = argument[1:] if event == "exception" else (None, None)
    for _ in range(KEPT_EXCEPTIONS):
        if error is None or isinstance(error, (StopIteration, GeneratorExit)):
            break
        for path, line in exceptions.get(id(error), (None, ()))[1]:
            note("stack", path, line)
        traceback = traceback or error.__traceback__
        while traceback:
            note("stack", traceback.tb_frame.f_code.co_filename, traceback.tb_lineno or 0)
            traceback = traceback.tb_next
        error = error.__cause__ or error.__context__
    return on_script_event


def on_audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and not isinstance(arguments[0], int):
        path = os.fsdecode(arguments[0])
        if not path.endswith((".py", ".pyc")):
            note("read", path)


def note_times() -> None:
    sys.settrace(None)
    for each in list(functions.values()):
        note("time", each.path, each.line, each.seconds * max(1, each.calls / FOLLOWED_CALLS))


def pause_during_imports() -> None:
    loader: Any = sys.modules["_frozen_importlib_external"].SourceFileLoader
    exec_module = loader.exec_module

    def exec_untraced(self: Any, module: Any) -> None:
        tracer = sys.gettrace()
        note("import", str(self.path))
        sys.settrace(tracer if own_file(str(self.path)) else None)
        try:
            exec_module(self, module)
        finally:
            sys.settrace(tracer)

    loader.exec_module = exec_untraced


def start() -> None:
    pause_during_imports()
    after_import("threading", lambda threading: threading.settrace(on_call))
    if hasattr(sys, "addaudithook"):
        sys.addaudithook(on_audit)
        note("audited", SITE)
    if in_main_process():
        stacks = os.open(os.path.join(FOLDER, "stacks.trace"), os.O_WRONLY | os.O_CREAT)
        faulthandler.enable(stacks, all_threads=False)
        faulthandler.dump_traceback_later(STACK_SECONDS, repeat=True, file=stacks)
    atexit.register(note_times)
    sys.settrace(on_call)
