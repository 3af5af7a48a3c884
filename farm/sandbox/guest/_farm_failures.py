"""Tells farm of each failure in this interpreter: in its threads, tasks, child processes and tests.

The hooks only observe. What the script prints, raises and returns stays the same.
"""

from __future__ import annotations

import atexit
import os
import sys
import time
from os import getpid, write  # bound now, since a script may replace them with mocks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from types import FrameType, TracebackType
    from typing import Any

    Frames = list[tuple[str, int, int, bool]]

TOLD_FD = 99
FOLDER = os.path.dirname(os.path.realpath(__file__))
WORK = os.path.join(os.path.dirname(FOLDER), "work")
STANDARD_LIBRARY = os.path.dirname(os.__file__) + "/"
# It is taken out of the environment, so that a Python that the script starts knows that it is a child.
MAIN_PID = getpid() if os.environ.pop("FARM_MAIN", None) else None
MOST_CHARACTERS = 20000  # kept from each end of a message
MOST_RELATED = 40  # causes and group members of one exception
MOST_REPEATS = 3  # of one failure, as when every thread of a pool meets it

now = time.monotonic
unittest_used = pytest_used = False
_repeats: dict[str, int] = {}
_unread_futures: dict[object, dict[str, Any]] = {}


def in_main_process() -> bool:
    return getpid() == MAIN_PID


def tell(**facts: object) -> None:
    """Write one line, as a Python literal. JSON would need an import, which fails while Python exits."""
    try:  # noqa: SIM105
        write(TOLD_FD, ascii(facts).encode() + b"\n")
    except OSError:  # the script closed it
        pass


# Describing a failure


def own_file(filename: str) -> str | None:
    """The file's name in the script's folder, or None if it is a library's."""
    if filename.startswith(WORK + "/"):
        return filename[len(WORK) + 1 :]
    return filename if filename == "scenario.py" else None


def column_of(frame: FrameType, instruction: int) -> int:
    """-1 before Python 3.11. It tells apart the statements of one line."""
    positions = list(getattr(frame.f_code, "co_positions", tuple)())
    column = positions[instruction // 2][2] if 0 <= instruction // 2 < len(positions) else None
    return -1 if column is None else int(column)


def own_frames(trace: TracebackType | None) -> Frames:
    """Each is a file, a line, a column, and whether the frame was leaving a `with` block."""
    frames: Frames = []
    while trace:
        name, below = own_file(trace.tb_frame.f_code.co_filename), trace.tb_next
        if name:
            leaving = below is not None and below.tb_frame.f_code.co_name in ("__exit__", "__aexit__")
            frames.append((name, trace.tb_lineno or 0, column_of(trace.tb_frame, trace.tb_lasti), leaving))
        trace = below
    return frames if len(frames) <= 60 else frames[:30] + frames[-30:]


def callers() -> Frames:
    """The script's statements that are running now. It is empty if a library made the present call."""
    frames: Frames = []
    frame: FrameType | None = sys._getframe(1)
    while frame:
        filename = frame.f_code.co_filename
        name = own_file(filename)
        is_standard = filename.startswith((STANDARD_LIBRARY, "<frozen ")) and "-packages/" not in filename
        if name:
            frames.insert(0, (name, frame.f_lineno or 0, -1, False))
        elif not (frames or is_standard or filename.startswith(FOLDER)):
            return []
        frame = frame.f_back
    return frames[:30]


def message_of(error: BaseException) -> str:
    try:
        message = str(error)
    except Exception:
        return "<the message could not be printed>"
    if len(message) > 2 * MOST_CHARACTERS:
        return message[:MOST_CHARACTERS] + "\n...\n" + message[-MOST_CHARACTERS:]
    return "".join(message)  # a plain str, even if the exception gave a subclass


def describe(error: BaseException, seen: list[BaseException]) -> dict[str, Any]:
    seen.append(error)
    is_bare_exit = isinstance(error, SystemExit) and isinstance(error.code, int)
    facts: dict[str, Any] = {
        "type": type(error).__name__,
        "message": "" if is_bare_exit else message_of(error),
        "frames": own_frames(error.__traceback__),
    }

    def related(errors: Iterable[BaseException | None]) -> list[dict[str, Any]]:
        return [
            describe(each, seen)
            for each in errors
            if each is not None and len(seen) < MOST_RELATED and not any(each is known for known in seen)
        ]

    cause, context = error.__cause__, None if error.__suppress_context__ else error.__context__
    # What a library caught on its way to the error differs between releases, and is no part of the failure.
    if cause is None and context is not None and own_frames(context.__traceback__):
        cause = context
    facts["cause"] = next(iter(related([cause])), None)
    if any(kind.__name__ == "BaseExceptionGroup" for kind in type(error).__mro__):
        facts["members"] = related(getattr(error, "exceptions", ()))
    return facts


def failure(origin: str, error: BaseException, **more: object) -> dict[str, Any]:
    facts = {"origin": origin, "raised": describe(error, []), "pid": getpid(), "time": now(), **more}
    if isinstance(error, SystemExit):
        facts["exit_code"] = int(error.code) if isinstance(error.code, int) else 1
    return facts


def tell_failure(facts: dict[str, Any]) -> None:
    key = ascii([facts["origin"], facts["raised"], facts.get("test")])
    _repeats[key] = _repeats.get(key, 0) + 1
    if _repeats[key] <= MOST_REPEATS:
        tell(failure=facts)


def record(origin: str, error: BaseException | None, **more: object) -> None:
    if error is not None and not (isinstance(error, SystemExit) and error.code in (None, 0)):
        tell_failure(failure(origin, error, **more))


def record_ending(error: BaseException) -> None:
    """Record the exception that ends this process."""
    record("main" if in_main_process() else "process", error)


# The hooks


def before(owner: Any, name: str, action: Callable[..., object]) -> None:
    """Call `action` with the same arguments before each call of a function or method."""
    original = getattr(owner, name)

    def observed(*arguments: Any, **keywords: Any) -> Any:
        action(*arguments, **keywords)
        return original(*arguments, **keywords)

    setattr(owner, name, named_like(original, observed))


def after(owner: Any, name: str, action: Callable[..., object]) -> None:
    """Call `action` with the result and then the arguments, after each call of a function or method."""
    original = getattr(owner, name)

    def observed(*arguments: Any, **keywords: Any) -> Any:
        result = original(*arguments, **keywords)
        action(result, *arguments)
        return result

    setattr(owner, name, named_like(original, observed))


def named_like(original: Any, function: Any) -> Any:
    for name in ("__module__", "__name__", "__qualname__", "__doc__"):
        setattr(function, name, getattr(original, name))
    function.__wrapped__ = original
    return function


def note_start(work: Any, *_: object, **__: object) -> None:
    work._farm_started_at = callers()


def started_at(work: object) -> Frames:
    return getattr(work, "_farm_started_at", [])


def hook_threads(threading: Any) -> None:
    def on_exception(thread: object = None) -> None:
        error, hook = sys.exc_info()[1], getattr(getattr(threading, "excepthook", None), "__code__", None)
        handled = hook is not None and own_file(hook.co_filename) is not None
        if not isinstance(error, SystemExit):  # that is an ordinary way to end a thread
            thread = thread or threading.current_thread()
            record("thread", error, started_at=started_at(thread), handled=handled)

    def watch_thread(thread: Any) -> None:
        note_start(thread)
        if hasattr(thread, "_invoke_excepthook"):
            before(thread, "_invoke_excepthook", on_exception)

    before(threading.Thread, "start", watch_thread)
    if hasattr(threading, "_format_exc"):  # Python 3.7 has no hook, and calls this to print the error
        before(threading, "_format_exc", on_exception)


def hook_futures(kind: Any, readers: tuple[str, ...]) -> Callable[[object, BaseException], None]:
    """A future keeps its exception, and prints nothing. That is a failure if nobody ever asks for it."""

    def on_exception(future: Any, error: BaseException) -> None:
        if not hasattr(future, "_farm_read"):
            future._farm_key = object()  # not the future itself, which would keep its frames alive
            _unread_futures[future._farm_key] = failure("task", error, started_at=started_at(future))

    def on_read(future: Any, *_: object, **__: object) -> None:
        future._farm_read = True  # the reader may have to wait, so the exception can still come
        _unread_futures.pop(getattr(future, "_farm_key", None), None)

    before(kind, "__init__", note_start)
    for name in readers:
        before(kind, name, on_read)
    return on_exception


def hook_executors(futures: Any) -> None:
    on_exception = hook_futures(futures.Future, ("result", "exception", "cancel"))
    before(futures.Future, "set_exception", lambda future, exception: on_exception(future, exception))


def hook_pools(pool: Any) -> None:
    on_exception = hook_futures(pool.ApplyResult, ("get", "successful"))

    def on_result(future: Any, _: int, result: tuple[bool, Any]) -> None:
        if not result[0] and not future._error_callback:
            on_exception(future, result[1])

    for kind in (pool.ApplyResult, pool.MapResult):
        before(kind, "_set", on_result)


def hook_asyncio(events: Any) -> None:
    def on_exception(_: object, context: dict[str, Any]) -> None:
        record("task", context.get("exception"))

    before(events.BaseEventLoop, "default_exception_handler", on_exception)


def hook_processes(process: Any) -> None:
    def watch_child(child: Any, *_: object, **__: object) -> None:
        run = child.run

        def run_and_record() -> None:
            try:
                run()
            except BaseException as error:
                record("process", error, started_at=started_at(child))
                raise

        child.run = run_and_record

    before(process.BaseProcess, "start", note_start)
    before(process.BaseProcess, "_bootstrap", watch_child)


def hook_subprocess(subprocess: Any) -> None:
    def on_start(_: None, child: Any, *__: object) -> None:
        tell(child={"pid": child.pid, "started_at": callers()})

    after(subprocess.Popen, "_execute_child", on_start)


def tell_status(pid: int, status: int) -> None:
    if pid and os.WIFSIGNALED(status):
        tell(failure={"origin": "process", "signal": os.WTERMSIG(status), "pid": pid, "time": now()})


def on_shell_command(status: int, *_: object) -> None:
    frames = callers()
    if frames:
        tell(child={"pid": 0, "started_at": frames})  # os.system does not say which process it started
        # A shell gives 128 plus the number of the signal that ended its command.
        tell_status(-1, (status >> 8) - 128 if 128 < status >> 8 < 160 else status)


def test_name(test: Any) -> str:
    """Such as `Class.test_method`, or "" for a test that the script only inherits from a library."""
    test = getattr(test, "test_case", test)  # the test that a subtest belongs to
    if hasattr(test, "farm_name"):
        return str(test.farm_name)
    method = getattr(test, "_testMethodName", None)
    if method is None:  # an error in setUpClass or the like
        return ""
    owner = next((kind for kind in type(test).__mro__ if method in vars(kind)), type(test))
    filename = getattr(sys.modules.get(owner.__module__), "__file__", None) or ""
    is_own = own_file(filename) or method == "runTest"
    return type(test).__name__ + "." + method if is_own else ""


def hook_unittest(result: Any) -> None:
    def on_start(*_: object) -> None:
        global unittest_used
        unittest_used = True

    def on_failure(_: object, test: Any, error: Any) -> None:
        record("test", error and error[1], test=test_name(test))

    def on_subtest(_: object, test: Any, subtest: Any, error: Any) -> None:
        record("test", error and error[1], test=test_name(test), case=subtest._subDescription()[:200])

    def on_unexpected_success(results: Any, test: Any) -> None:
        if results.testsRun:  # absl calls this when it is imported, to check unittest itself
            record("test", AssertionError("a test that is expected to fail passed"), test=test_name(test))

    def on_pass(_: object, test: Any, *__: object) -> None:
        tell(passed_test=test_name(test))

    def on_skip(_: object, test: Any, reason: object) -> None:
        if test_name(test):
            tell(skipped_test=str(reason)[:200])

    actions: dict[str, Callable[..., None]] = {
        "startTest": on_start,
        "addError": on_failure,
        "addFailure": on_failure,
        "addSubTest": on_subtest,
        "addUnexpectedSuccess": on_unexpected_success,
        "addSuccess": on_pass,
        "addExpectedFailure": on_pass,
        "addSkip": on_skip,
    }
    for name, action in actions.items():
        before(result.TestResult, name, action)


def hook_doctest(doctest: Any) -> None:
    def on_wrong_output(_: object, __: object, test: Any, example: Any, output: str) -> None:
        message = f"{example.source.strip()} printed {output.strip()!r}"
        record("test", AssertionError(message), case=f"{test.name} {example.lineno}")

    def on_exception(_: object, __: object, test: Any, example: Any, error: Any) -> None:
        record("test", error[1], case=f"{test.name} {example.lineno}")

    before(doctest.DocTestRunner, "report_failure", on_wrong_output)
    before(doctest.DocTestRunner, "report_unexpected_exception", on_exception)


# What to do right after each of these modules is imported. pytest loads `_farm_pytest` by itself.
HOOKS: dict[str, Callable[[Any], None]] = {
    "threading": hook_threads,
    "concurrent.futures._base": hook_executors,
    "multiprocessing.pool": hook_pools,
    "multiprocessing.process": hook_processes,
    "asyncio.base_events": hook_asyncio,
    "subprocess": hook_subprocess,
    "unittest.result": hook_unittest,
    "doctest": hook_doctest,
}

recorded_ending: BaseException | None = None


def on_uncaught(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
    try:
        # Libraries also call this hook, to print an exception that they caught.
        if getattr(sys, "last_value", None) is error and error is not recorded_ending:
            record_ending(error)
        while trace and trace.tb_frame.f_code.co_filename.endswith("_farm_launch.py"):
            trace = error.__traceback__ = trace.tb_next
    finally:
        sys.__excepthook__(kind, error, trace)


def tell_unread_futures() -> None:
    for facts in list(_unread_futures.values()):
        if facts["pid"] == getpid():
            tell_failure(facts)


def start() -> None:
    told = os.open(os.path.join(FOLDER, "told"), os.O_WRONLY | os.O_APPEND)
    os.dup2(told, TOLD_FD, inheritable=False)
    os.close(told)
    sys.excepthook = on_uncaught
    atexit.register(tell_unread_futures)  # the first handler to be registered is the last to run
    after(os, "waitpid", lambda result, *_: tell_status(*result))
    after(os, "wait", lambda result: tell_status(*result))
    after(os, "system", on_shell_command)
