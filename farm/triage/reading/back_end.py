"""Finds the back end on which a report ran Keras 3."""

import re

from farm.subjects.keras import BACK_ENDS
from farm.triage.reading.fields import affected

VARIABLE = "KERAS_BACKEND"
DEFAULT = "tensorflow"
_NAME = rf"\b(?:py)?({'|'.join(BACK_ENDS)}|tf)\b"
_IN_CODE = re.compile(rf"""(?m)^[^#\n]{{0,100}}(?:{VARIABLE}['"]\]? ?[=,]|set_backend\() ?['"]{_NAME}""")
_IN_TRACEBACK = re.compile(rf"keras[\\/]src[\\/]backend[\\/]{_NAME}")
_IN_WORDS = re.compile(
    rf"(?i)back[ -]?end\W{{1,8}}(?:(?:is|to|set to)\W{{1,3}})?{_NAME}"
    rf"|{_NAME}\W{{1,3}}(?:as (?:the |a |my )?)?(?:keras )?back[ -]?end"
)


def set_by_script(code: str) -> str | None:
    return next(reversed(_IN_CODE.findall(code)), None)


def named_in(text: str) -> str | None:
    """The one in the traceback, or else the first that is not said to work."""
    if frame := _IN_TRACEBACK.search(text):
        return frame[1]
    lines = (line[:400] for line in re.sub(r"(?i)(back ?end[*:]{0,3})\n\s*", r"\1: ", text).split("\n"))
    for clause in (clause for line in lines if "end" in line.lower() for clause in affected(line)):
        if found := _IN_WORDS.search(clause):
            name = (found[1] or found[2]).lower()
            return name if name in BACK_ENDS else DEFAULT
    return None
