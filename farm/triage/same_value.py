"""Whether a value that a script computed is the one that a report spells out."""

import ast

from farm.model.run import Outcome
from farm.oracles.values.printed import lines_of
from farm.oracles.values.reported import times_printed
from farm.triage.reading.wishes import is_literal
from farm.triage.watching import WatchRecord

_SHOWN = 140  # characters
_ASPECTS = {"shape": "shape", "dtype": "dtype", "length": "len"}  # a form, and the word that asks for it


def quoted(text: str) -> str:
    line = " ".join(text.replace("`", "'").split())[:_SHOWN]
    return f"`{line}`" if line else "nothing"


def is_the_value(expected: str, record: WatchRecord, words: str) -> bool:
    """`words` is the sentence that states it, which may be about the shape, the dtype or the length."""
    names = ["repr", "str", "plain", *(name for name, word in _ASPECTS.items() if word in words.lower())]
    if expected.startswith("(") and "plain" in record.forms:
        names.append("shape")
    forms = [record.forms[name] for name in names if name in record.forms]
    if "str" in record.types:  # it may be a line with a label, such as "total: 6"
        text = record.forms["str"]
        is_quoted = is_literal(expected) and ast.literal_eval(expected) == text
        if is_literal(expected) and "return" in words:
            return is_quoted
        return is_quoted or expected in (text, *(text.rpartition(mark)[2].strip() for mark in ":="))
    return any(_agree(expected, form) for form in forms)


def _agree(expected: str, form: str) -> bool:
    """As whole values, with the tolerance that pasted numbers get."""
    if is_literal(expected) and is_literal(form) and ast.literal_eval(expected) == ast.literal_eval(form):
        return (expected in ("True", "False")) == (form in ("True", "False"))
    wanted, given = ([word for line in lines_of(text) for word in line.words] for text in (expected, form))
    is_whole = wanted == given or "..." in wanted
    return is_whole and times_printed(expected, Outcome(stdout=form)) > 0
