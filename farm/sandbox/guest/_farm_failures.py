"""Describes a failure in this interpreter, and tells farm of it. `_farm_hooks` notices the failures."""

from __future__ import annotations

from os import getpid  # bound now, since a script may replace it with a mock

from _farm_base import SETTINGS, in_main_process, is_a_library, now, own_file, stack, tell

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from types import FrameType, TracebackType
    from typing import Any

    Frames = list[tuple[str, int, int, bool, dict[str, str]]]

MOST_CHARACTERS = 20000  # kept from each end of a message
MOST_RELATED = 40  # causes and group members of one exception
MOST_REPEATS = 3  # of one failure, as when every thread of a pool meets it

unittest_used = pytest_used = False
recorded_ending: BaseException | None = None
_repeats: dict[str, int] = {}


def column_of(frame: FrameType, instruction: int) -> int:
    """The column tells apart the statements of one line. It is -1 before Python 3.11."""
    positions = list(getattr(frame.f_code, "co_positions", tuple)())
    column = positions[instruction // 2][2] if 0 <= instruction // 2 < len(positions) else None
    return -1 if column is None else int(column)


def loop_values(frame: FrameType) -> dict[str, str]:
    """Short names for what the loop variables hold. They say which case of a loop failed."""
    values = {}
    for name in SETTINGS["loop_variables"]:
        value = frame.f_locals.get(name)
        if type(value) in (str, int, bool):
            values[name] = str(value)[:100]
        elif isinstance(value, (type, type(len), type(tell))):
            values[name] = value.__name__
        elif type(value).__name__.lower().endswith("dtype"):
            values[name] = str(value.name)  # type: ignore[union-attr]
    return values


def own_frames(trace: TracebackType | None) -> Frames:
    """The script's own frames in a traceback. `farm.sandbox.told.Frame` explains their fields."""
    frames: Frames = []
    while trace:
        name, below = own_file(trace.tb_frame.f_code.co_filename), trace.tb_next
        if name:
            leaving = below is not None and below.tb_frame.f_code.co_name in ("__exit__", "__aexit__")
            column = column_of(trace.tb_frame, trace.tb_lasti)
            frames.append((name, trace.tb_lineno or 0, column, leaving, loop_values(trace.tb_frame)))
        trace = below
    return frames if len(frames) <= 60 else frames[:30] + frames[-30:]


def callers() -> Frames:
    """The script's statements that are running now. It is empty if a library made the present call."""
    frames: Frames = []
    for frame in stack():
        name = own_file(frame.f_code.co_filename)
        if name:
            frames.insert(0, (name, frame.f_lineno or 0, -1, False, loop_values(frame)))
        elif not frames and is_a_library(frame.f_code.co_filename):
            return []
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
        "frames": [*started_at(error), *own_frames(error.__traceback__)],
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


def note_start(work: Any, *_: object, **__: object) -> None:
    """Remember which of the script's statements started a thread, a task or a process."""
    work._farm_started_at = callers()


def started_at(work: object) -> Frames:
    try:
        return list(object.__getattribute__(work, "_farm_started_at"))  # an exception may define __getattr__
    except AttributeError:
        return []
