"""Reading the tracebacks that a run printed, for the failures that no hook can see."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

_START = "Traceback (most recent call last):"
_FRAME = re.compile(r'  File "([^"]*)", line (\d{1,9})')
_EXCEPTION = re.compile(r"(?:[A-Za-z_<][\w>]*\.)*([A-Za-z_]\w*)(?:: ?(.*))?")
_CHAINED = ("During handling of the above exception", "The above exception was the direct cause")
# How Python introduces an exception that it cannot raise: from a finalizer or an exit handler.
_IGNORED = ("Exception ignored", "Error in atexit.", "Unhandled exception in thread")


@dataclass
class Printed:
    type: str = ""
    message: str = ""  # only its first line, since nothing shows where it ends
    frames: list[tuple[str, int]] = field(default_factory=list)  # each a file and a line, outermost first
    cause: "Printed | None" = None
    ignored: bool = False  # Python printed it, and carried on


def printed_tracebacks(text: str) -> Iterator[Printed]:
    """For a chain of exceptions, only the last one is yielded."""
    finished: Printed | None = None
    current: Printed | None = None
    previous = ""
    for line in filter(str.strip, text.splitlines() if _START in text else ()):
        if line.startswith(_START):
            current = Printed(ignored=previous.startswith(_IGNORED))
            if finished and previous.startswith(_CHAINED):
                current.cause, current.ignored, finished = finished, finished.ignored, None
                current.cause.cause = None  # only the nearest cause is kept, so a long chain stays small
        elif current and (frame := _FRAME.match(line)):
            current.frames.append((frame[1], int(frame[2])))
        elif current and line[0].strip():
            if parts := _EXCEPTION.fullmatch(line):
                current.type, current.message = parts[1], parts[2] or ""
                if finished:
                    yield finished
                finished = current
            current = None
        previous = line
    if finished:
        yield finished
