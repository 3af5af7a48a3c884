"""What went wrong in a run, without the noise that changes between runs and releases."""

import re
import signal
from dataclasses import dataclass
from typing import Literal

from farm.model.run import Outcome, Raised
from farm.model.tensorflow import ERROR_WRAPPING, LOG_LINE

Kind = Literal["exception", "crash", "oom", "timeout", "exit", "output"]
KINDS: tuple[Kind, ...] = ("exception", "crash", "oom", "timeout", "exit", "output")
MAX_TEXT = 240

_NOISE = (
    (ERROR_WRAPPING, ""),
    (re.compile(r"\x1b\[[0-9;]*[A-Za-z]"), ""),
    (re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(?:\.\d+)?"), "<time>"),
    (re.compile(r"\b0x[0-9a-fA-F]{5,}\b"), "<address>"),
    (re.compile(r"\btmp[a-z0-9_]{8}\b"), "<tmp>"),
    (re.compile(r"(?<![\w:/.])(?:/[\w.+<>-]+)+/(?=[\w<])"), ""),  # a path keeps its base name
    (re.compile(r"(\.(?:py|cc|h|cpp|c)):\d+"), r"\1"),
    (re.compile(r"\bline \d+"), "line N"),
    (re.compile(r"(?<=[A-Za-z])_\d+\b"), ""),  # dense_12
    (re.compile(r"\s+"), " "),
)
_LAST_WORDS = re.compile(
    r"Check failed|what\(\):|terminate called|pure virtual|Fatal Python error|LLVM ERROR|Assertion .* failed"
    r"|double free|corrupted |(?:free|malloc|realloc|munmap_chunk|malloc_consolidate)\(\):|stack smashing"
)
_EXCEPTION_LINE = re.compile(r"(?:[A-Za-z_]\w*\.)*([A-Za-z_]\w*)(?:: ?(.*))?")


@dataclass(frozen=True)
class Signature:
    kind: Kind
    text: str


def normalise(line: str) -> str:
    """One line of a message or a log, less its times, paths, addresses and counters."""
    line = line[: 8 * MAX_TEXT]
    if logged := LOG_LINE.search(line):
        line = f"{logged['file'].rpartition('/')[2]}: {logged['text']}"
    for noise, replacement in _NOISE:
        line = noise.sub(replacement, line)
    return line.strip()[:MAX_TEXT]


def signature_of(outcome: Outcome) -> Signature | None:
    """How a run failed, or None for a clean exit. Only a rule can make an `output` signature."""
    if outcome.limit == "timeout":
        return Signature("timeout", "still running at the time limit")
    if outcome.limit == "memory":
        return Signature("oom", "killed at the memory limit")
    if outcome.signal is not None:
        return Signature(
            "crash", ": ".join(filter(None, (_name(outcome.signal), _last_words(outcome.stderr))))
        )
    if not outcome.exit_code:
        return None
    if raised := exception_of(outcome):
        return Signature("exception", _describe(raised))
    return Signature("exit", f"exit code {outcome.exit_code}")


def exception_of(outcome: Outcome) -> Raised | None:
    """The uncaught exception, else the last one that a test runner or the like printed before exit 1."""
    if outcome.raised or outcome.exit_code != 1:
        return outcome.raised
    found, inside, previous = None, False, ""
    for line in outcome.stderr.splitlines():
        if line.startswith("Traceback (most recent call last):"):
            inside = not previous.startswith("Exception ignored")
        elif inside and line[:1].strip():
            inside = False
            if parts := _EXCEPTION_LINE.fullmatch(line):
                found = Raised(parts[1], parts[2] or "")
        previous = line
    return found


def _describe(raised: Raised) -> str:
    first = next(filter(None, map(normalise, raised.message.splitlines())), "")
    if first:
        return f"{raised.type}: {first}"
    return f"{raised.type} at `{raised.line.strip()[:MAX_TEXT]}`" if raised.line else raised.type


def _name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"


def _last_words(stderr: str) -> str:
    for line in reversed(stderr.splitlines()[-400:]):
        logged = LOG_LINE.search(line[:2000])
        if logged["level"] == "F" if logged else _LAST_WORDS.search(line[:2000]):
            return normalise(line)
    return ""


def same_failure(one: Signature, other: Signature) -> bool:
    """Whether two signatures are one failure, seen on two releases."""
    return one == other
