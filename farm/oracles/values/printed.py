"""Printed text as lines of numbers and the words around them."""

import re
from dataclasses import dataclass

from farm.model.run import Outcome
from farm.model.source import source_of
from farm.oracles.values.noise import clean, own_lines

NUMBER = "#"  # stands for a number among the words of a line
# A digit inside a name, as in float32, is no number. Commas and spaces only depend on how a value is shown.
_TOKEN = re.compile(
    r"(?P<number>[-+]?(?:(?:\d+\.?\d*|(?<!\.)\.\d+)(?:[eE][-+]?\d+)?(?![^\W_j]{3})|(?i:nan|inf(?:inity)?)j?\b))"
    r"|\w+|\.\.\.|[^\s,#]",
    re.ASCII,
)
_SHORTENED = re.compile(r"[\d.\]],?\s+\.\.\.,?\s+[-\d\[ni]|(?:True|False),? \.\.\.|rows x \d+ columns\]")


@dataclass(frozen=True, slots=True)
class Number:
    text: str
    start: int  # in the text of its line

    @property
    def value(self) -> float:
        return float(self.text.removesuffix("j"))

    @property
    def is_whole(self) -> bool:
        return self.text.lstrip("+-").isdigit()


@dataclass(frozen=True, slots=True)
class Line:
    """A line of output, with the lines over which an array in it continues."""

    text: str
    words: tuple[str, ...]  # with NUMBER in the place of each number
    numbers: tuple[Number, ...]

    @property
    def is_shortened(self) -> bool:
        """Whether it holds an array whose middle was left out."""
        return bool(_SHORTENED.search(self.text))


def printed_by(outcome: Outcome, code: str) -> dict[str, list[Line]]:
    """By stream. A stream with nothing in it is left out."""
    labels = [re.split(r"[{%]", text)[0].strip() for text in source_of(code).strings]
    streams = {"stdout": outcome.stdout, "stderr": own_lines(outcome.stderr, labels)}
    return {name: lines for name, text in streams.items() if (lines := lines_of(clean(text, code)))}


def lines_of(text: str) -> list[Line]:
    joined: list[list[str]] = []
    depth = 0
    for line in filter(str.strip, text.split("\n")):
        if depth > 0 and re.match(r"[\s\[\]\d-]", line):
            joined[-1].append(line)
        else:
            joined.append([line])
            depth = 0
        depth += line.count("[") - line.count("]")
    return [_line("\n".join(parts)) for parts in joined]


def _line(text: str) -> Line:
    tokens = list(_TOKEN.finditer(text))
    words = tuple(NUMBER if token["number"] else token[0] for token in tokens)
    return Line(text, words, tuple(Number(token[0], token.start()) for token in tokens if token["number"]))
