"""What went wrong in a run, without the noise that changes between runs and releases."""

import builtins
import re
import signal
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

from farm.model.run import Outcome, Raised
from farm.model.tensorflow import ERROR_LABEL, ERROR_PREAMBLE, ERROR_WRAPPING, LOG_LINE, UNKNOWN_TO_KERAS

Kind = Literal["exception", "crash", "oom", "timeout", "exit", "output"]
KINDS: tuple[Kind, ...] = ("exception", "crash", "oom", "timeout", "exit", "output")
MAX_TEXT = 240

_NOISE = (
    (ERROR_WRAPPING, ""),
    (re.compile(r"\x1b\[[0-9;]*[A-Za-z]"), ""),
    (re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(?:\.\d+)?"), "<time>"),
    (re.compile(r"\b0x[0-9a-fA-F]{5,}\b"), "<address>"),
    (re.compile(r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\b[0-9a-f]{32,}\b"), "<id>"),
    (re.compile(r"(?i)\b(pid|tid|process|thread|id)([ =:]+)\d+"), r"\1\2N"),
    (re.compile(r"(?:\btmp|(?<=generated_file))[a-z0-9_]{8}\b"), "<tmp>"),
    (re.compile(r"(?<![\w:/.])(?:/[\w.+<>-]+)+/(?=[\w<])"), ""),  # a path keeps its base name
    (re.compile(r"(\.(?:py|cc|h|cpp|c)):\d+"), r"\1"),
    (re.compile(r"\bline \d+"), "line N"),
    (re.compile(r"(?<=[A-Za-z0-9])_\d+\b"), ""),  # dense_12
    (re.compile(r"\s+"), " "),
)
_LAST_WORDS = re.compile(
    r"Check failed|what\(\):|terminate called|pure virtual|LLVM ERROR|Assertion .* failed"
    r"|Fatal Python error: (?!Aborted|Segmentation|Bus error|Floating|Illegal)"  # these add nothing
    r"|double free|corrupted |(?:free|malloc|realloc|munmap_chunk|malloc_consolidate)\(\):|stack smashing"
)
_EXCEPTION_LINE = re.compile(r"(?:[A-Za-z_]\w*\.)*([A-Za-z_]\w*)(?:: ?(.*))?")
_FRAME = re.compile(r'File "[^"]*", line \d+|\S+:\d+ \S+(?: +\*+)?$')

# Damaged memory ends a process in any of these ways, by chance.
_CORRUPTION = re.compile(
    r"SIG(?:SEGV|BUS)\b|SIGABRT$|pure virtual|terminate called without|double free|corrupted |stack smashing"
    r"|(?:free|malloc|realloc|munmap_chunk|malloc_consolidate)\(\):|malloc\.c|pthread_mutex"
)
_MISSING = re.compile(
    "|".join(
        (
            r"No module named '?(?:\w+\.)*(\w+)",
            r"cannot import name '?(\w+)",
            r"has no attribute '?(\w+)",
            r"(?:unexpected keyword argument|invalid keyword argument) '(\w+)",
            r"'(\w+)' is an invalid keyword argument",
            r"(\w+)\(\) (?:takes .* positional arguments? but|missing \d+ required)",
            *UNKNOWN_TO_KERAS,
        )
    )
)
_BUILT_IN_OWNER = re.compile(r"'(\w+)' object has no attribute")
_WORD = re.compile(r"(?:[a-z_]\w*\.)*([a-z_]\w*)")  # of a dotted name only the end: modules move
_STATUS = re.compile(r"(?i)\b(?:status|code|errno)[ :=]+(-?\d+)")
_SOURCE_FILE = re.compile(r"\S+\.(?:cc|h|cpp|c):")
_FILLER = frozenset(re.findall(r"\w+", "an the of to in is be for but and got check failed vs nan inf"))


@dataclass(frozen=True)
class Signature:
    kind: Kind
    text: str
    where: str = field(default="", compare=False)  # the script's line that raised, if known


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
        return Signature("exception", _describe(raised), raised.line.strip()[:MAX_TEXT])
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
    first = next(filter(None, _telling_lines(raised.message)), "")
    if first:
        return f"{raised.type}: {first}"
    return f"{raised.type} at `{raised.line.strip()[:MAX_TEXT]}`" if raised.line else raised.type


def _telling_lines(message: str) -> Iterator[str]:
    """A message's lines, less the preambles and quoted tracebacks that some releases wrap it in."""
    lines = message.splitlines()
    wrapped, frame_depth = False, None
    for raw in lines:
        depth, line = len(raw) - len(raw.lstrip()), normalise(raw)
        if ERROR_PREAMBLE.fullmatch(line):
            wrapped = True
        elif wrapped and _FRAME.match(raw.strip()[: 8 * MAX_TEXT]):
            frame_depth = depth
        elif line and (frame_depth is None or depth <= frame_depth):  # deeper is the frame's source
            yield ERROR_LABEL.sub("", line) if wrapped else line
    yield from map(normalise, lines)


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


@lru_cache(maxsize=4096)
def _words(text: str) -> frozenset[str]:
    return frozenset(_WORD.findall(_SOURCE_FILE.sub("", text).lower())) - _FILLER


def _reworded(one: str, other: str) -> bool:
    """Mostly the same words, or all of one message and then a hint."""
    first, second = _words(one), _words(other)
    shared = len(first & second)
    return (
        first == second
        or shared > 0.3 * (len(first) + len(second))
        or 3 <= shared == min(len(first), len(second))
    )


def _missing_name(text: str) -> str | None:
    found = _MISSING.search(text)
    return found[found.lastindex or 0] if found else None


def _parts(signature: Signature) -> tuple[str, str]:
    """The exception's type or the signal, and the message."""
    name = re.split(r"[: ]", signature.text, maxsplit=1)[0]
    return name.replace("ModuleNotFoundError", "ImportError"), signature.text[len(name) + 1 :]


def same_failure(one: Signature, other: Signature) -> bool:
    """Whether two signatures are one failure, seen on two releases."""
    if one == other or (_corrupts(one) and _corrupts(other)):
        return True
    if one.kind != other.kind or one.kind not in ("exception", "crash"):
        return False
    (name, message), (other_name, other_message) = _parts(one), _parts(other)
    if name != other_name or _STATUS.findall(message) != _STATUS.findall(other_message):
        return False
    if one.where != other.where and one.where and other.where:
        # Pythons point at different lines of one long statement, so this alone does not part them.
        return name != "AssertionError" and _words(message) == _words(other_message) != frozenset()
    if name == "AssertionError" and same_statement(one, other) and one.where.startswith("assert"):
        return True  # its message is the wrong value, which may differ
    if (missing := _missing_name(message)) and (other_missing := _missing_name(other_message)):
        return missing == other_missing
    return _reworded(message, other_message)


def same_statement(one: Signature, other: Signature) -> bool:
    """Whether one statement of the script raised both. If not, one of them may hide the other."""
    return bool(one.where) and one.where == other.where and ";" not in one.where


def _corrupts(signature: Signature) -> bool:
    return signature.kind == "crash" and bool(_CORRUPTION.search(signature.text))


def may_be_a_race(signature: Signature) -> bool:
    """A hang, or a crash that gave no reason."""
    return (
        signature.kind == "timeout"
        or _corrupts(signature)
        or (signature.kind == "crash" and ":" not in signature.text)
    )


def lacks_api(signature: Signature, code: str) -> bool:
    """Whether a release may only be too old for the script: it has no name that the script spells out."""
    if signature.kind != "exception":
        return False
    if _parts(signature)[0] == "SyntaxError":
        return True
    name = _missing_name(signature.text)
    if not name or not re.search(rf"\b{name}\b", code):
        return False
    # None or a list where a tensor was due is a wrong result. An old Python's str does lack methods.
    owner = _BUILT_IN_OWNER.search(signature.text)
    plain = owner and (type(None) if owner[1] == "NoneType" else getattr(builtins, owner[1], None))
    return not isinstance(plain, type) or hasattr(plain, name)
