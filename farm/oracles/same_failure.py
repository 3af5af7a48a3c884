"""Whether two signatures are one failure, what kind of failure one is, and which is the symptom."""

import ast
import builtins
import re
from collections.abc import Sequence
from functools import lru_cache

from farm.model.signature import Signature
from farm.model.source import find_all
from farm.oracles import messages
from farm.oracles.signatures import MAX_TEXT
from farm.subjects import UNKNOWN_NAMES

# Damaged memory ends a process in any of these ways, by chance.
_CORRUPTION = re.compile(
    r"SIG(?:SEGV|BUS)\b|SIGABRT$|pure virtual|terminate called without|double free|corrupted |stack smashing"
    r"|(?:free|malloc|realloc|munmap_chunk|malloc_consolidate)\(\):|malloc\.c|pthread_mutex"
)
_MISSING_NAMES = (
    r"No module named '?(?:\w+\.)*(\w+)",
    r"cannot import name '?(\w+)",
    r"has no attribute '?(\w+)",
    r"(?:unexpected keyword argument|invalid keyword argument) '(\w+)",
    r"'(\w+)' is an invalid keyword argument",
    r"(\w+)\(\) (?:takes .* positional arguments? but|missing \d+ required)",
)
_MISSING = re.compile("|".join((*_MISSING_NAMES, *UNKNOWN_NAMES)))
_BUILT_IN_OWNER = re.compile(r"'(\w+)' object has no attribute")
_FAILED_CHECK = re.compile(r"Check failed: (.+?)(?: \([^()]* vs\. .*)?$")
Failures = Sequence[Signature]  # the failures of one run
MOST_CANDIDATES = 20  # how many failures of one run can become the symptom
_LONG_MESSAGE = 20  # words


def same_failure(one: Signature | None, other: Signature | None) -> bool:
    if not one or not other:
        return False
    if _same_apart_from_causes(one, other):
        return not (one.cause and other.cause) or same_failure(one.cause, other.cause)
    # One release may wrap in another exception what the other lets through.
    bare, wrapped = sorted((one, other), key=_depth)
    return _depth(bare) < _depth(wrapped) and same_failure(bare, wrapped.cause)


def _depth(signature: Signature) -> int:
    return 1 + _depth(signature.cause) if signature.cause else 0


def _same_apart_from_causes(one: Signature, other: Signature) -> bool:
    if _corrupts(one) and _corrupts(other):
        return _same_path(one, other)
    if one.kind != other.kind or not _same_path(one, other):
        return False
    ours, theirs = ({op.lower() for op in each.ops} for each in (one, other))
    if ours - theirs and theirs - ours:
        return False
    (name, message), (other_name, other_message) = _parts(one), _parts(other)
    if name != other_name:
        return False
    if name == "AssertionError" and same_statement(one, other) and _message_is_only_a_value(one.where):
        return True
    same_text = one.text == other.text or _same_message(name, message, other_message)
    return same_text and not _next_lines_differ(one, other)


def _same_message(name: str, one: str, other: str) -> bool:
    if (missing := _missing_name(one)) and (other_missing := _missing_name(other)):
        return missing == other_missing and _same_owner(one, other)
    if (check := _FAILED_CHECK.search(one)) and (other_check := _FAILED_CHECK.search(other)):
        return check[1].startswith(other_check[1]) or other_check[1].startswith(check[1])
    if name == "KeyError" and one.count(" ") < 3:  # the message is the key itself
        return one == other
    return messages.reworded(one, other)


def _same_owner(one: str, other: str) -> bool:
    """Whether two errors about one missing name are about the same arguments, or the same kind of object."""
    if " required " in one and " required " in other:
        return not messages.names_conflict(one.partition("()")[2], other.partition("()")[2])
    # Releases rename classes, as from EagerTensor to SymbolicTensor, but tend to keep the last word.
    owners = [re.findall(r"([A-Z]?[^A-Z\W]+[A-Z]*)'? object has no attribute", text) for text in (one, other)]
    return not all(owners) or owners[0] == owners[1]


def _next_lines_differ(one: Signature, other: Signature) -> bool:
    """A second line is often a hint, which releases change freely. It counts if the first line needs it."""
    lines = one.next_line, other.next_line
    announced = one.kind == "exit" or (one.text.endswith(":") and other.text.endswith(":"))
    return (announced or messages.mostly_the_same_words(*lines)) and messages.names_conflict(*lines)


@lru_cache(maxsize=256)
def _message_is_only_a_value(statement: str) -> bool:
    """True of `assert a == b, f"got {a}"` and of `assertEqual(a, b)`, and false of `assert ok, what`."""
    try:
        (node,) = ast.parse(statement).body
    except (SyntaxError, ValueError, RecursionError):
        return "assert" in statement  # it is the first line of a longer statement
    if not isinstance(node, ast.Assert):
        return "assert" in statement
    if isinstance(node.msg, ast.Name):
        return any(name.id == node.msg.id for name in find_all(ast.Name, node.test))
    return not isinstance(node.msg, ast.IfExp)


def _same_path(one: Signature, other: Signature) -> bool:
    """Releases leave different frames out of a traceback, so one path may be a part of the other."""
    if not (one.path and other.path):
        return not (one.where and other.where) or one.where == other.where
    if one.origin != other.origin:  # a thread's traceback lacks the callers in the main thread
        return _is_part(one.path[-1:], other.path[-1:])
    return _is_part(one.path, other.path) or _is_part(other.path, one.path)


def _is_part(part: Sequence[str], whole: Sequence[str]) -> bool:
    remaining = iter(whole)
    return all(any(_same_step(step, each) for each in remaining) for step in part)


def _same_step(one: str, other: str) -> bool:
    """Before Python 3.11, a step does not say which of a line's statements it is."""
    return one == other or one == other.partition(";")[0] or other == one.partition(";")[0]


def same_but_for_its_message(one: Signature, other: Signature) -> bool:
    return same_statement(one, other) and _parts(one)[0] == _parts(other)[0]


def nearly_the_same_exception(one: Signature, other: Signature) -> bool:
    """One statement raised both, and their long messages differ in a few words, which may be names."""
    texts = _parts(one)[1], _parts(other)[1]
    return (
        same_but_for_its_message(one, other)
        and one.ops == other.ops
        and all(len(text.split()) >= _LONG_MESSAGE for text in texts)
        and messages.mostly_the_same_words(*texts)
    )


def same_statement(one: Signature, other: Signature) -> bool:
    """Whether one statement of the script raised both. If not, one of them may hide the other."""
    if not one.where or one.where != other.where or not _same_path(one, other):
        return False
    # If the line has several statements, both paths must say which of them it is.
    return ";" not in one.where or all(each.path and ";" in each.path[-1] for each in (one, other))


def _missing_name(text: str) -> str | None:
    found = _MISSING.search(text)
    return found[found.lastindex or 0] if found else None


def _parts(signature: Signature) -> tuple[str, str]:
    """The exception's type, the signal or the exit code, and then the message."""
    name, _, message = signature.text.partition(": ")
    if signature.kind == "exception" and " " in name:  # it has no message, so the text quotes the statement
        name, message = name.partition(" ")[0], ""
    if len(message) >= MAX_TEXT - 1:
        message = message.rpartition(" ")[0]  # its last word was cut
    return name.replace("ModuleNotFoundError", "ImportError"), message


def _corrupts(signature: Signature) -> bool:
    return signature.kind == "crash" and bool(_CORRUPTION.search(signature.text))


def may_be_a_race(signature: Signature) -> bool:
    """A hang, or a crash that gave no reason."""
    is_silent_crash = signature.kind == "crash" and ":" not in signature.text
    return signature.kind == "timeout" or is_silent_crash or _corrupts(signature)


def lacks_api(signature: Signature, code: str) -> bool:
    """Whether a release may only be too old for the script: it lacks a name that the script uses."""
    if signature.kind != "exception":
        return False
    if _parts(signature)[0] == "SyntaxError":
        return True
    name = _missing_name(signature.text)
    if not name or not re.search(rf"\b{name}\b", code):
        return False
    # None or a list instead of a tensor is a wrong result. But an old Python's str can lack a method.
    owner = _BUILT_IN_OWNER.search(signature.text)
    if not owner:
        return True
    plain = type(None) if owner[1] == "NoneType" else getattr(builtins, owner[1], None)
    return not isinstance(plain, type) or hasattr(plain, name)


def learn_symptom(failing: Sequence[Failures], elsewhere: Sequence[Failures] = ()) -> Signature:
    """The first of the commonest failures in the `failing` runs, which are of one environment.

    A failure that all the runs `elsewhere` have too is taken last, because it explains no change.
    """
    candidates = {(each, each.path): each for run in failing for each in run[:MOST_CANDIDATES]}

    def rank(candidate: Signature) -> tuple[int, bool]:
        is_everywhere = all(shows(run, candidate) for run in elsewhere)
        return sum(shows(run, candidate) for run in failing), not is_everywhere

    return max(candidates.values(), key=rank)


def shows(failures: Failures, symptom: Signature) -> bool:
    return any(same_failure(symptom, each) for each in failures)
