"""Printed text as lines of numbers and the words around them."""

import re
import string
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

NUMBER = "<number>"  # stands for a number among the words of a line
# What the script and the file's name say about a comma between digits. In pasted text, commas are ignored.
Commas = Literal["pasted", "thousands", "fields", "table", "unknown"]

# A digit inside a name, as in float32, is no number.
_NUMBER = r"[-+]?(?:(?:\d+\.?\d*|(?<!\.)\.\d+)(?:[eE][-+]?\d+)?(?![^\W_j]{3})|(?i:nan|inf(?:inity)?)j?\b)"
_PASTED_TOKEN = re.compile(rf"(?P<number>{_NUMBER})|\w+|\.\.\.|[^\s,#]", re.ASCII)
_GROUPED = (
    r"(?<![\w.,])[-+]?[1-9]\d{0,2}"
    r"(?:(?:(?:,\d{3})+|(?:[_'\xa0\u202f]\d{3})+)(?:\.\d+)?|(?P<decimal_comma>(?:\.\d{3}){2,},\d+))"
    r"(?![\d_]|,\S|\.\d)"
)
# Versions, network addresses, dates, times and digests get no tolerance.
_CODE = (
    r"\d+(?:\.\d+){2,}\w*|\d{4}-\d\d-\d\d|\d+:\d\d:\d\d(?:\.\d+)?|0x\w+"
    r"|(?!\d+e\d{1,3}\b)(?=\d+[a-f])[0-9a-f]{6,}\b"
)
_PLAIN = rf"{_CODE}|(?P<number>{_NUMBER})|\w+|\.\.\.|[\t\r]|\S"
_PLAIN_TOKEN = re.compile(_PLAIN, re.ASCII)
_TOKEN = re.compile(rf"(?P<grouped>{_GROUPED})|{_PLAIN}", re.ASCII)
_IN_A_WORD = f"{string.ascii_letters}{string.digits}_.+/=@%!$-"
_HEADINGS = re.compile(r"(?:[^\W\d][\w ]*)?(?:,[^\W\d][\w ]*)+\r?")
_QUOTED = re.compile(r"""(?<!\w)(?:'[^'\n]*'|"[^"\n]*")(?!\w)""")
_SHORTENED = re.compile(
    r"""(?:[\d.\]j'"]|True|False|nan|inf|None),?\s+\.\.\.,?\s+(?:[-\d\['"]|True|False|nan|inf|None)[^\]]*\]"""
    r"|rows x \d+ columns\]|\bLength: \d+, dtype: "
)


@dataclass(frozen=True, slots=True)
class Number:
    text: str
    start: int  # in the text of its line
    digits: str  # the text without separators
    array: int | None = None  # where the array that it is in starts

    @property
    def value(self) -> float:
        return float(self.digits.removesuffix("j"))

    @property
    def is_whole(self) -> bool:
        return self.digits.lstrip("+-").isdigit()


@dataclass(frozen=True)
class PrintedLine:
    """A line of output, with the lines over which an array in it continues."""

    text: str
    commas: Commas = "pasted"

    @property
    def words(self) -> tuple[str, ...]:
        """Its words and signs, with NUMBER in the place of each number."""
        return self._parts[0]

    @property
    def numbers(self) -> tuple[Number, ...]:
        return self._parts[1]

    @property
    def is_shortened(self) -> bool:
        """Whether it holds an array or a table whose middle was left out."""
        if "..." in self.text:
            return "[" in self.text and bool(_SHORTENED.search(self.text))
        return ("Length: " in self.text or "rows x" in self.text) and bool(_SHORTENED.search(self.text))

    def with_text(self, text: str) -> "PrintedLine":
        return self if text == self.text else PrintedLine(text, self.commas)

    @cached_property
    def _parts(self) -> tuple[tuple[str, ...], tuple[Number, ...]]:
        words, numbers = [], []
        opened: list[re.Match[str]] = []  # the brackets that are open
        array = None
        for token in _PASTED_TOKEN.finditer(self.text) if self.commas == "pasted" else self._tokens():
            if token[0] in ("[", "(", "{"):
                opened.append(token)
            elif token[0] in ("]", ")", "}") and opened:
                opened.pop()
            if token[0] in ("[", "]", "{", "}"):
                array = _array_start(opened)
            if token.lastgroup in ("number", "grouped"):
                numbers.append(Number(token[0], token.start(), _digits(token), array))
                words.append(NUMBER)
            elif not _is_layout(token, in_brackets=bool(opened)):
                words.append(token[0])
        if self.commas != "pasted":  # in a string, spaces and commas are a part of the value
            words += filter(None, (_spacing(each) for each in _QUOTED.findall(self.text)))
        return tuple(words), tuple(numbers)

    def _tokens(self) -> Iterator[re.Match[str]]:
        for token in _TOKEN.finditer(self.text):
            if token["grouped"] and "," in token[0] and not self._has_thousands(token):
                yield from _PLAIN_TOKEN.finditer(self.text, token.start(), token.end())
            else:
                yield token

    def _has_thousands(self, token: re.Match[str]) -> bool:
        """Whether `1,234.5` is one number. In doubt it is two fields, which is the stricter reading."""
        before, after = self.text[max(0, token.start() - 3) : token.start()], self.text[token.end() :][:1]
        is_quoted = before[-1:] == after and after in ("'", '"')
        if is_quoted or self.commas == "table":
            return is_quoted
        if token["decimal_comma"] or re.search(r",0\d\d", token[0]):
            return True
        is_in_a_sentence = bool(re.search(r"(?:\S |[$€£=]|  )$", before))
        is_a_list = before[-1:] in ("[", "(") and after in ("]", ")")
        signs = (token[0].count(",") > 1) + is_in_a_sentence - is_a_list
        return signs + {"thousands": 2, "fields": -1}.get(self.commas, 0) > 0


def _array_start(opened: list[re.Match[str]]) -> int | None:
    """The rows of a matrix are one array, but the numbers of a dictionary have nothing in common."""
    start = None
    for bracket in reversed(opened[-32:]):
        if bracket[0] == "{":
            break
        start = bracket.start() if bracket[0] == "[" else start
    return start


def _digits(token: re.Match[str]) -> str:
    if token.lastgroup == "number":
        return token[0]
    text = token[0].replace(".", "").replace(",", ".") if token["decimal_comma"] else token[0]
    return re.sub(r"[^-+\d.]", "", text)


def _is_layout(token: re.Match[str], *, in_brackets: bool) -> bool:
    """`[1, 2]` is the same as `[1 2]`. Outside of brackets, commas and tabs place the fields of a table."""
    if token[0] == "\t":
        return in_brackets
    if token[0] != ",":
        return False
    following = token.string[token.end() : token.end() + 2]
    if following.lstrip(" ").startswith(","):
        return False
    follows_a_value = token.string[max(0, token.start() - 2) : token.start()].strip(" ,") != ""
    return in_brackets or (follows_a_value and following[:1] in (" ", "\n"))


def _spacing(quoted: str) -> str:
    """The spaces and commas of a quoted text, such as `_, _` for `'a, b'`."""
    if "[" in quoted or not re.search(r"[ ,]", re.sub(r"\d,\d", "", quoted)):
        return ""
    return re.sub(r"(?:[^ ,]|(?<=\d),(?=\d))+", "_", quoted[1:-1])


def excerpt(text: str, start: int = 0, size: int = 140) -> str:
    """It is not cut inside a word, because a piece of a secret could not be hidden later."""
    part = text[start : start + size]
    if start + size < len(text):
        part = part.rstrip(_IN_A_WORD) + "…"
    if start:
        part = "…" + part.lstrip(_IN_A_WORD)
    return " ".join(part.replace("\t", "\\t").replace("\r", "\\r").split())


def lines_of(text: str, commas: Commas = "pasted", *, keeps_empty: bool = False) -> list[PrintedLine]:
    joined: list[list[str]] = []
    depth = 0
    for line in text.split("\n") if keeps_empty else filter(str.strip, text.split("\n")):
        is_in_an_array = depth > 0 and re.match(r"[\s\[\]\d-]", line)
        follows_one = joined and joined[-1][-1].endswith("],") and re.match(r" +(?:dtype|shape)=", line)
        if is_in_an_array or follows_one:
            joined[-1].append(line)
        else:
            joined.append([line])
            depth = 0
        depth += line.count("[") - line.count("]")
    lines, columns = [], 0
    for text in ("\n".join(parts) for parts in joined):
        if commas != "pasted" and _HEADINGS.fullmatch(text):
            columns = text.count(",")
        lines.append(PrintedLine(text, "table" if columns == text.count(",") > 0 else commas))
    return lines
