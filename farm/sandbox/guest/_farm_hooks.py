"""Notices the failures in this interpreter's threads, tasks, child processes, exit handlers and tests.

The hooks only observe. What the script prints, raises and returns stays the same.
"""

from __future__ import annotations

import atexit
import os
import sys

import _farm_failures as failures
from _farm_base import after, after_import, before, named_like, now, own_file, tell
from _farm_failures import callers, note_start, record, started_at
from _farm_reads import on_command

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import TracebackType
    from typing import Any

_unread_futures: dict[object, dict[str, Any]] = {}
_read_futures: list[object] = []


def hook_threads(threading: Any) -> None:
    def on_exception(thread: object = None) -> None:
        error = sys.exc_info()[1]
        if not isinstance(error, SystemExit):  # that is an ordinary way to end a thread
            thread = thread or threading.current_thread()
            record("thread", error, started_at=started_at(thread))

    def watch_thread(thread: Any) -> None:
        note_start(thread)
        if hasattr(thread, "_invoke_excepthook"):
            before(thread, "_invoke_excepthook", on_exception)

    before(threading.Thread, "start", watch_thread)
    if hasattr(threading, "_format_exc"):  # Python 3.7 has no hook, and calls this to print the error
        before(threading, "_format_exc", on_exception)


def hook_futures(kind: Any, readers: tuple[str, ...]) -> Callable[[object, BaseException], None]:
    """A future keeps its exception, and prints nothing. That is a failure if nobody ever asks for it."""

    def on_exception(future: Any, exception: BaseException) -> None:
        future._farm_key = object()  # not the future itself, which would keep its frames alive
        _unread_futures[future._farm_key] = failures.failure("task", exception, started_at=started_at(future))
        if hasattr(future, "_farm_read"):  # the reader was already waiting
            on_read(future)

    def on_read(future: Any, *_: object, **__: object) -> None:
        caller = sys._getframe(2).f_code
        if caller.co_name in ("wait", "<genexpr>") and caller.co_filename.endswith("futures/_base.py"):
            return  # concurrent.futures.wait looks at it, and tells nobody
        future._farm_read = True
        facts = _unread_futures.pop(getattr(future, "_farm_key", None), None)
        if facts and kind_of_failure(facts) not in _read_futures:
            _read_futures.append(kind_of_failure(facts))

    before(kind, "__init__", note_start)
    for name in readers:
        before(kind, name, on_read)
    return on_exception


def kind_of_failure(facts: dict[str, Any]) -> object:
    """A script that has seen one future fail knows of the others that the same line started."""
    return facts["raised"]["type"], [frame[:2] for frame in facts["started_at"]]


def hook_executors(futures: Any) -> None:
    on_exception = hook_futures(futures.Future, ("result", "exception"))
    before(futures.Future, "set_exception", on_exception)
    # The exception of a callback is only logged.
    before(futures.LOGGER, "exception", lambda *_: record("task", sys.exc_info()[1]))


def hook_pools(pool: Any) -> None:
    on_exception = hook_futures(pool.ApplyResult, ("get", "successful"))
    hook_futures(pool.IMapIterator, ("next", "__next__"))

    def on_result(future: Any, _: int, result: tuple[bool, Any]) -> None:
        if not result[0] and not getattr(future, "_error_callback", None):
            on_exception(future, result[1])

    for kind in (pool.ApplyResult, pool.MapResult, pool.IMapIterator, pool.IMapUnorderedIterator):
        before(kind, "_set", on_result)


def hook_asyncio(events: Any) -> None:
    def on_exception(_: object, context: dict[str, Any]) -> None:
        record("task", context.get("exception"), started_at=started_at(context.get("future")))

    after(events.BaseEventLoop, "create_task", note_start)
    before(events.BaseEventLoop, "default_exception_handler", on_exception)


def hook_task_groups(groups: Any) -> None:
    def on_done(_: object, task: Any) -> None:
        if not task.cancelled() and task.exception() is not None:
            vars(task.exception())["_farm_started_at"] = started_at(task)

    before(groups.TaskGroup, "_on_task_done", on_done)


class ExitHandler:
    """One of the script's exit handlers, which remembers the line that registered it."""

    def __init__(self, function: Callable[..., object], frames: failures.Frames) -> None:
        self.function, self.frames = function, frames

    def __eq__(self, other: object) -> bool:  # for atexit.unregister
        return bool(self.function == other)

    def __call__(self, *arguments: object, **keywords: object) -> None:
        try:
            self.function(*arguments, **keywords)
        except BaseException as error:
            record("cleanup", error, started_at=self.frames)
            raise


def hook_exit_handlers() -> None:
    original = atexit.register

    def register(*arguments: Any, **keywords: Any) -> Any:
        frames = callers() if own_file(sys._getframe(1).f_code.co_filename) else []
        if not frames or not arguments or not callable(arguments[0]):
            return original(*arguments, **keywords)
        original(ExitHandler(arguments[0], frames), *arguments[1:], **keywords)
        return arguments[0]

    atexit.register = named_like(original, register)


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

    def on_started(_: None, child: Any) -> None:
        if started_at(child):
            tell(child={"pid": child.pid, "started_at": started_at(child), "has_hooks": True})

    before(process.BaseProcess, "start", note_start)
    after(process.BaseProcess, "start", on_started)
    before(process.BaseProcess, "_bootstrap", watch_child)


def hook_subprocess(subprocess: Any) -> None:
    def on_start(_: None, child: Any, *__: object) -> None:
        on_command(child.args)
        tell(child={"pid": child.pid, "started_at": callers(), "is_python": "python" in str(child.args)})

    after(subprocess.Popen, "_execute_child", on_start)


def tell_status(pid: int, status: int) -> None:
    if pid and os.WIFSIGNALED(status):
        tell(failure={"origin": "process", "signal": os.WTERMSIG(status), "pid": pid, "time": now()})
    elif pid and os.WIFEXITED(status) and os.WEXITSTATUS(status) == 1:
        tell(child_gave_up=pid)


def on_shell_command(status: int, command: object = "") -> None:
    on_command(command)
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
        failures.unittest_used = True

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
HOOKS = {
    "threading": hook_threads,
    "concurrent.futures._base": hook_executors,
    "multiprocessing.pool": hook_pools,
    "multiprocessing.process": hook_processes,
    "asyncio.base_events": hook_asyncio,
    "asyncio.taskgroups": hook_task_groups,
    "subprocess": hook_subprocess,
    "unittest.result": hook_unittest,
    "doctest": hook_doctest,
}


def on_uncaught(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
    try:
        # Libraries also call this hook, to print an exception that they caught.
        if getattr(sys, "last_value", None) is error and error is not failures.recorded_ending:
            failures.record_ending(error)
        elif trace and trace.tb_frame.f_code.co_name == "_exitfunc":  # weakref.finalize, while Python exits
            record("cleanup", error)
        while trace and trace.tb_frame.f_code.co_filename.endswith("_farm_launch.py"):
            trace = error.__traceback__ = trace.tb_next
    finally:
        sys.__excepthook__(kind, error, trace)


def tell_unread_futures() -> None:
    for facts in list(_unread_futures.values()):
        if facts["pid"] == os.getpid() and kind_of_failure(facts) not in _read_futures:
            failures.tell_failure(facts)


def start() -> None:
    sys.excepthook = on_uncaught
    atexit.register(tell_unread_futures)  # the first handler to be registered is the last to run
    hook_exit_handlers()
    after(os, "waitpid", lambda result, *_: tell_status(*result))
    after(os, "wait", lambda result: tell_status(*result))
    after(os, "system", on_shell_command)
    for name, hook in HOOKS.items():
        after_import(name, hook)
