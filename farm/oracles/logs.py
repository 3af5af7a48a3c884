"""Reading tracebacks, warnings and log lines.

The first part is strict, and reads what Python printed in a run. The second part is lenient, and reads what
people paste: that may be indented, shortened, or printed by IPython or by a library.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from farm.subjects import LOG_LINE

_TRACEBACK_START = "Traceback (most recent call last):"
# The fault handler, which prints the stack of a crash, writes no comma before the function.
_FRAME = re.compile(r'File "([^"\n]*)", line (\d{1,9})(?:,? in (\S+))?')
_INDENTED_FRAME = re.compile("  " + _FRAME.pattern)
_LAST_LINE = re.compile(r"(?:[A-Za-z_<][\w>]*\.)*([A-Za-z_]\w*)(?:: ?(.*))?")
_CHAINED = ("During handling of the above exception", "The above exception was the direct cause")
# How Python introduces an exception that it cannot raise: from a finalizer or an exit handler.
_IGNORED = ("Exception ignored", "Error in atexit.", "Unhandled exception in thread")
WARNING = re.compile(r"\S+\.py:\d+: \w*Warning: ")
_QUOTED_SOURCE = re.compile(
    rf'(?m)^(  File "[^"\n]*", line \d+.*)(?:\n    .*)+|^({WARNING.pattern}.*)\n  \S.*'
)
# A frame inside Python or a library with the source that it quotes, or the marks below a line of source.
LIBRARY_FRAMES = re.compile(
    r'(?m)^  File "(?:\S*/lib/python3[^"]*|<frozen [^"]*)", line \d+.*\n(?:    .*\n)*|^    [ ~]*\^[~^]*\n'
)
_STARTS_IN_LIBRARY = re.compile(
    r'(?:  File ")?/[^"\s]*(?:-packages|/lib/python[\d.]+)/[^"\s]*(?:"|:\d+: \w*Warning:)'
)


class PrintedFrame(NamedTuple):
    path: str
    line: int
    function: str


@dataclass
class PrintedException:
    type: str = ""
    message: str = ""  # only its first line, since nothing shows where it ends
    frames: list[tuple[str, int]] = field(default_factory=list)  # each a file and a line, outermost first
    cause: "PrintedException | None" = None
    ignored: bool = False  # Python printed it, and carried on


def printed_tracebacks(text: str) -> Iterator[PrintedException]:
    """For a chain of exceptions, only the last one is yielded."""
    finished: PrintedException | None = None
    current: PrintedException | None = None
    previous = ""
    for line in filter(str.strip, text.splitlines() if _TRACEBACK_START in text else ()):
        if line.startswith(_TRACEBACK_START):
            current = PrintedException(ignored=previous.startswith(_IGNORED))
            if finished and previous.startswith(_CHAINED):
                current.cause, current.ignored, finished = finished, finished.ignored, None
                current.cause.cause = None  # only the nearest cause is kept, so a long chain stays small
        elif current and (frame := _INDENTED_FRAME.match(line)):
            current.frames.append((frame[1], int(frame[2])))
        elif current and line[0].strip():
            if parts := _LAST_LINE.fullmatch(line):
                current.type, current.message = parts[1], parts[2] or ""
                if finished:
                    yield finished
                finished = current
            current = None
        previous = line
    if finished:
        yield finished


def frames_in(text: str) -> list[PrintedFrame]:
    """Each frame that names its function, in the order of the text."""
    found = _FRAME.findall(text)
    return [PrintedFrame(path, int(line), function) for path, line, function in found if function]


def frames_of_last_traceback(stderr: str) -> list[PrintedFrame]:
    """The outermost frame comes first."""
    return frames_in(stderr.rpartition(_TRACEBACK_START)[2])


def frames_of_crash(stderr: str) -> list[PrintedFrame]:
    """The outermost frame comes first, although the fault handler prints it last."""
    _, found, stack = stderr.rpartition("Current thread")
    return frames_in(stack.partition("\n\n")[0])[::-1] if found else []


def is_frame(line: str) -> bool:
    """Also true of the form `a.py:12 f  *`, in which a library quotes frames inside an error message."""
    return bool(_FRAME.match(line) or re.match(r"\S+:\d+ \S+(?: +\*+)?$", line))


def is_in_library(line: str, follows_library: bool) -> bool:
    """Whether the line is a frame or a warning inside a library, or the source that is quoted below one."""
    is_quote = line.startswith("  ") and not line.startswith('  File "')
    return bool(_STARTS_IN_LIBRARY.match(line[:MAX_LINE])) or (follows_library and is_quote)


def without_quoted_source(text: str) -> str:
    """Tracebacks and warnings quote source code, which often holds the text of the symptom."""
    return _QUOTED_SOURCE.sub(r"\1\2", text)


# Pasted text.

MAX_LINE = 1000  # characters. The rest of a longer line is never searched

TRACEBACK = re.compile(r"Traceback \(most recent call last\)")
FRAME = re.compile(
    r"\s*(?:File \S.*(?:, line \d+|:\d+, in )|\S+\.py:\d+ +\S"
    r"|(?:\S+\.py|<ipython-input\S*>) in \S|(?:Cell|Input) In ?\[\d+\]|-+> +\d+ )"
)
EXCEPTION = re.compile(
    r"(?<![\w.])(?:[A-Za-z_]\w*\.)*+(?P<type>(?:[A-Z]\w*)?(?:Error|Exception)|StopIteration|KeyboardInterrupt)"
    r"(?: \(see above for traceback\))?(?:: *(?P<message>.*)|$)"
)
# The oldest C++ format has no time, and people trim it from the newer ones.
_BARE_LOG_LINE = re.compile(r"(?<!\S)(?P<level>[IWEF]) (?P<file>\S+\.(?:cc|h)):\d+\] ?(?P<text>.*)")
_PYTHON_LOG_LINE = re.compile(r"(?P<level>[WE])(?:ARNING|RROR):(?:tensorflow|absl|root):(?P<text>.*)")
_PASTED_WARNING = re.compile(r"\b\w*(?P<level>W)arning: (?P<text>.*)")
_PROCESS_ENDED = re.compile(
    r"(?:Segmentation fault|Aborted|Floating point exception|Bus error|Illegal instruction|Killed)"
    r"(?: \(core dumped\)|: \d+)?$|Fatal Python error|terminate called|Process finished with exit code"
)


def logged(line: str) -> tuple[str, str] | None:
    """The level (I, W, E or F) and the text of a log message."""
    line = line[:MAX_LINE]
    found = None
    if "]" in line:  # a cheap test, since most lines are no log lines
        found = LOG_LINE.search(line) or _BARE_LOG_LINE.search(line)
    found = found or _PYTHON_LOG_LINE.search(line)
    if not found and ".py:" in line:
        found = _PASTED_WARNING.search(line)
    return (found["level"], found["text"].strip()) if found else None


def starts_log(line: str) -> bool:
    """Whether a line is certainly output, in any context."""
    line = line[:MAX_LINE].strip()
    if re.match(r"[\w.]+(?:\(| = )", line):
        return False  # code, which may quote a log
    if FRAME.match(line) or _PROCESS_ENDED.match(line) or re.match(r"(?:\w+ +)?" + TRACEBACK.pattern, line):
        return True
    raised = EXCEPTION.match(line)
    return bool(raised and raised["message"] is not None) or logged(line.partition(" # ")[0]) is not None
