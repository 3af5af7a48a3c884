"""A stricter match than `same_failure`, for one release and a script that changes."""

import re
from dataclasses import dataclass

from farm.model.run import Outcome
from farm.model.signature import Signature
from farm.oracles.logs import PrintedFrame, frames_of_crash, frames_of_last_traceback

_NUMBERS = re.compile(r"(?<![\w.])-?\d+(?:\.\d+)?(?:e[-+]?\d+)?")
_STEP = re.compile(r"scenario\.py:(\d+)")


@dataclass(frozen=True)
class ExactFailure:
    """Numbers in a message do not count, because they follow the sizes in the script."""

    kind: str
    texts: tuple[str, ...]  # the failure's text, and then that of each cause
    ops: tuple[str, ...]
    origin: str
    place: tuple[str, ...]  # the innermost file and function of a library, if a traceback shows them


def exact_failure(signature: Signature, outcome: Outcome) -> ExactFailure:
    inside = [frame for frame in _frames(signature, outcome) if "site-packages/" in frame.path]
    place = (inside[-1].path.rpartition("/")[2], inside[-1].function) if inside else ()
    return ExactFailure(signature.kind, _texts(signature), signature.ops, signature.origin, place)


def _texts(signature: Signature) -> tuple[str, ...]:
    text = signature.text.partition(" at `")[0]  # a failure without a message quotes its statement
    own = text if signature.kind == "exit" else _NUMBERS.sub("N", text)
    return (own, *(_texts(signature.cause) if signature.cause else ()))


def lines_of(signature: Signature, outcome: Outcome) -> list[int]:
    """The script's lines that led to the failure, outermost first."""
    steps = [int(found[1]) for step in signature.path if (found := _STEP.match(step))]
    return steps or [each.line for each in _frames(signature, outcome) if each.path.endswith("scenario.py")]


def _frames(signature: Signature, outcome: Outcome) -> list[PrintedFrame]:
    if signature.kind == "crash":
        return frames_of_crash(outcome.stderr)
    return frames_of_last_traceback(outcome.stderr) if signature.kind == "exception" else []
