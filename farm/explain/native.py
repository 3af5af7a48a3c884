"""What shows that a difference is in compiled code, and what is known about that code."""

import hashlib
import re
from collections.abc import Collection
from dataclasses import dataclass

from farm.explain.changes import SIDES, CodeDiff, Side
from farm.explain.trace import Trace
from farm.model.verdict import Result

_COMPILED = re.compile(r"\.so(?:\.\d+)*$")
_NOT_DATA = (".py", ".pyi", ".dist-info/entry_points.txt", ".dist-info/RECORD")
_SOURCE = re.compile(
    r"(?<![\w./-])((?:[\w.+-]*/)*[\w.+-]+\.(?:cc|cpp|cxx|c|cu|h|hpp|rs|pyx|f90))(?:\", line |:)\d+"
)
_FATAL = re.compile(r"Check failed|Assertion|panicked at|(?:^|: )F(?:\d{4} .*)? \S+:\d+\]")
_NATIVE_FRAME = re.compile(r"^\s*(?:#\d+|@|at) |\.pyx\", line")
_OP = re.compile(
    r"(?:\[Op:|\{\{node (?:\S*/)?|__wrapped__)(?!__|IteratorGetNext)([A-Z]\w*?)(?:_device_|_N_|\b)"
)
_OP_IN_WRAPPER = re.compile(r"_ctx, \"(\w+)\"|_execute\.execute\(b\"(\w+)\"")


@dataclass(frozen=True)
class NativeFailure:
    """A symptom that compiled code itself produced."""

    is_direct: bool  # a crash or a log line. An op's error may only answer a wrong call from Python
    op: str | None
    source: str | None


def native_failure(result: Result, comparison: CodeDiff, trace: Trace) -> NativeFailure | None:
    """`result` is a run of the bad side, with its output."""
    signature, outcome = result.judgement.signature, result.run.outcome
    if not signature:
        return None
    lines = [line[:2000] for line in outcome.stderr.splitlines()[-400:]]
    logged = _SOURCE.search(result.judgement.line or "") if signature.kind == "output" else None
    messages = " ".join(each.raised.message for each in outcome.failures if each.raised)
    named = _OP.search(messages)
    op = named[1] if named else _op_on_the_stack(comparison, trace)
    if logged or signature.kind == "crash":
        fatal = (line for line in reversed(lines) if _FATAL.search(line))
        places = map(_SOURCE.search, (*fatal, *filter(_NATIVE_FRAME.search, lines)))
        place = logged or next(filter(None, places), None)
        return NativeFailure(True, op, place[1].removeprefix("./") if place else None)
    if signature.kind != "exception":
        return None
    failed_checks = (
        each for each in lines[::-1] if "OP_REQUIRES failed" in each or _NATIVE_FRAME.search(each)
    )
    texts = (messages, *(line.rpartition("failed at ")[2] for line in failed_checks))
    place = next(filter(None, map(_SOURCE.search, texts)), None)
    return NativeFailure(False, op, place[1] if place else None) if op or place else None


def _op_on_the_stack(comparison: CodeDiff, trace: Trace) -> str | None:
    """The op's name is in the generated Python function that runs it."""
    tree = comparison.trees["bad"]
    for path, lines in trace.stack.items():
        for line in lines if path in tree else ():
            statement = b" ".join(tree.read(path).splitlines()[max(0, line - 8) : line + 2])
            if found := _OP_IN_WRAPPER.search(statement.decode(errors="replace")):
                return found[1] or found[2]
    return None


def with_other_compiled_code(comparison: CodeDiff, packages: Collection[str]) -> list[str]:
    """Those of the packages whose compiled files differ."""

    def contents(side: Side, package: str) -> list[bytes]:
        tree = comparison.trees[side]
        paths = (path for path, owner in tree.packages.items() if owner == package and _COMPILED.search(path))
        return sorted(hashlib.sha256(tree.read_once(path)).digest() for path in paths)

    return [package for package in packages if contents("good", package) != contents("bad", package)]


def changed_data(comparison: CodeDiff, traces: dict[Side, Trace], packages: Collection[str]) -> list[str]:
    """The files other than code that differ and that the script may have read."""
    good, bad = (comparison.trees[side] for side in SIDES)
    found = set()
    for side in SIDES:
        tree, trace = comparison.trees[side], traces[side]
        for path in trace.read if trace.knows_reads else (p for p in tree.packages if ".dist-info/" not in p):
            if path.endswith(_NOT_DATA) or _COMPILED.search(path) or tree.packages.get(path) not in packages:
                continue
            if not (path in good and path in bad and good.read(path) == bad.read(path)):
                found.add(path)
    return sorted(found)
