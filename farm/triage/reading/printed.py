"""Pasted output, and how to tell it from code where it parses as Python: `numpy -1.0`, `loss = nan`."""

import ast
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from farm.model.source import called_name, find_all
from farm.triage.reading.blocks import Section

REPR = re.compile(
    r"(?:Device|masked_)?[Aa]rray|tensor|(?:tf\.|Keras|Sparse)?Tensor|Tensor(?:Shape|Spec)|\w+calDevice|dtype"
    r"|\w*Index|Time(?:stamp|delta)|matrix"
)
_LABEL = re.compile(r"""\bprint\( ?f?["']([A-Za-z_][^"'{%\\\n]{0,60})""")
# Code has a space on both sides of a minus or on neither, and none before a subscript.
_LABEL_AND_VALUE = re.compile(r"([A-Za-z_][\w.]*) +(?:[-+](?:\.?\d|inf\b|nan\b)|\[(?:[-\d.\[\]]|nan|inf))")
_ANNOUNCES_OUTPUT = re.compile(
    r"(?i)(?:\b(?:outputs?|prints?|printed|gets?|got|gives?|returns?|shows?|see|yields?|produces?|results?"
    r"|actual|observed|expect(?:ed)?)(?: (?:is|was|are|this|instead|the following))*)\W{0,4}$"
)


@dataclass
class Pasted:
    """Lines of a block that stand together and are not code."""

    lead: str  # the words that introduce them
    after: str  # the last statement before them in the post, as `ast.unparse` writes it
    code: list[str]  # all the statements of that statement's block
    is_echo: bool  # that statement printed them, at a prompt or in a notebook
    lines: list[str] = field(default_factory=list)
    section: Section = "other"
    fenced: bool = False


def labels_in(code: str) -> set[str]:
    """The words with which the script's `print` calls start their lines."""
    return {label.rstrip() for label in _LABEL.findall(code)}


def is_printed_line(node: ast.stmt, text: str, labels: Collection[str]) -> bool:
    """Whether a statement is really a printed label and its value."""
    if not isinstance(node, ast.Expr) or _does_work(node):
        return False
    label, spaced, _ = text.partition(" (")
    return bool(_LABEL_AND_VALUE.match(text) or (spaced and label in labels))


def is_printed_block(statements: Iterable[ast.stmt], lines: list[str], lead: str, labels: set[str]) -> bool:
    """Whether a block that follows the script is its output. `lead` is the text that introduces it."""
    if any(map(_does_work, statements)):
        return False
    starts = tuple(labels)[:200]
    # After a label, an operator between spaces continues an expression: `x + y`.
    return bool(_ANNOUNCES_OUTPUT.search(lead[-80:])) or any(
        line.startswith(label) and re.match(r"(?: *[=:])? +(?![-+*/@%<>=!]+ )|=", line[len(label) :])
        for line in lines[:50]
        for label in starts
    )


def _does_work(statement: ast.stmt) -> bool:
    """Whether it imports, defines, branches or calls, which printed values do not."""
    if not isinstance(statement, ast.Expr | ast.Assign | ast.AnnAssign):
        return True
    return any(map(_is_real_call, find_all(ast.Call, statement)))


def _is_real_call(call: ast.Call) -> bool:
    name = called_name(call)
    module = getattr(getattr(call.func, "value", None), "id", "")
    if REPR.fullmatch(name) and module in ("", "tf"):
        return False
    if re.fullmatch(r"np\.(?:float|u?int|complex)\d+|torch\.Size", f"{module}.{name}"):
        return False  # how NumPy 2 prints a scalar, and PyTorch a shape
    # In `shape (2, 3)`, a space stands between the name and the bracket.
    spaced = call.args and call.args[0].col_offset > (call.func.end_col_offset or 0) + 1
    numbers = all(isinstance(argument, ast.Constant | ast.UnaryOp) for argument in call.args)
    return not (spaced and numbers and isinstance(call.func, ast.Name) and name != "print")
