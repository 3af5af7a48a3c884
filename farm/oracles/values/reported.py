"""A symptom that is a wrong value: the script prints what a bug report shows."""

import math
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import groupby, pairwise

import regex

from farm.model.run import Outcome
from farm.model.signature import Signature
from farm.model.text import without_decoration
from farm.model.verdict import Judgement, Pattern, Rule
from farm.oracles.oracle import Match, Oracle
from farm.oracles.values.authors import is_log_or_progress, own_lines
from farm.oracles.values.printed import NUMBER, Number, PrintedLine, lines_of
from farm.oracles.values.spelling import respelled

_Tokens = list[Number | str]
_ANY_PROCESSOR = 1e-5  # another processor can change a result by this part of it
_ROUNDED_FROM = 3  # digits. A shorter number, such as 0.5, is taken to be exact
_FLOAT32 = 1e-7  # 0.3 as a float32 is printed as 0.30000001192092896 by `tolist`
_GAP = "..."
_NOT_A_VALUE = re.compile(r"shape=\([\d, ]*\)|:\d+'")  # a bare number must not be found in these
_MASKS = {
    r"(?<=\bat )0x[0-9a-fA-F]+\b|\b0x(?:0000)?[5-7][0-9a-f]{11}\b": "<address>",
    r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b": "<id>",
    r"(?<![\w/.])/(?:tmp|opt|usr|root|home|var|work)\b(?:/[\w.+-]+)*/?": "<path>",
    r"(?<![\w.])v?\d+\.\d+\.\d+(?![\d.]*\.\d+\.)(?:[-+.]?[A-Za-z0-9]+)*": "<version>",
}


class ReportedValue(Oracle):
    def find(self, pattern: Pattern, outcome: Outcome, failures: list[Signature]) -> list[Match]:
        line = next(places_of(pattern.match or "", outcome), None)
        return [] if line is None else [Match(Signature("value", f"prints {line}"), line)]

    def needs_whole_output(self, pattern: Pattern, failures: list[Signature]) -> bool:
        return True


def without_the_wrong_value(rule: Rule, outcome: Outcome) -> Judgement:
    """The verdict on a run that ended well and did not print the wrong value."""
    if rule.expected is None:
        return Judgement("pass", "does not print the reported value")
    if any(places_of(rule.expected, outcome)):
        return Judgement("pass", "prints the expected value")
    neither = Signature("value", "prints neither the reported value nor the expected one")
    return Judgement("other", neither.text, neither, signatures=(neither,))


def shows_the_expected(rule: Rule, outcome: Outcome, wrong: Outcome) -> bool:
    """`wrong` is a run with the wrong value. It may print the expected one too, from a reference library."""
    return times_printed(rule.expected or "", outcome) > times_printed(rule.expected or "", wrong)


def times_printed(pasted: str, outcome: Outcome) -> int:
    return sum(1 for _ in places_of(pasted, outcome))


def places_of(pasted: str, outcome: Outcome) -> Iterator[str]:
    """The first line of each place where the run prints all the pasted lines, in their order."""
    wanted = lines_of(clean(pasted))
    labels = [line.text.split()[0] for line in wanted]
    digits_only = _has_near_twins([number for line in wanted for number in line.numbers])
    out, err = (lines_of(clean(text)) for text in (outcome.stdout, own_lines(outcome.stderr, labels)))
    # The order between the two streams is not known.
    places = (list(_places(wanted, lines, digits_only=digits_only)) for lines in (out + err, err + out))
    return iter(max(places, key=len) if wanted else ())


def clean(text: str) -> str:
    """Masks what may be noise. A report shows only one run, so its noise cannot be measured."""
    lines = without_decoration(text).split("\n")
    text, _ = respelled("\n".join(line.rstrip() for line in lines if not is_log_or_progress(line)))
    for pattern, replacement in _MASKS.items():
        text = regex.sub(pattern, replacement, text)
    return text


def _places(wanted: list[PrintedLine], printed: list[PrintedLine], *, digits_only: bool) -> Iterator[str]:
    found: list[int] = []
    for index, line in enumerate(printed):
        if _holds(line, wanted[len(found)], digits_only=digits_only):
            found.append(index)
        if len(found) == len(wanted):
            if not _has_more_rows(printed, found):
                yield " ".join(printed[found[0]].text.split())[:200]
            found = []


def _has_more_rows(printed: list[PrintedLine], found: list[int]) -> bool:
    """Whether the lines are only a part of a table. A missing row may be what the report is about."""
    beside = ((index, index + step) for index in found for step in (-1, 1))
    return any(
        _columns(printed[other]) == _columns(printed[index]) > 0
        for index, other in beside
        if other not in found and 0 <= other < len(printed)
    )


def _columns(line: PrintedLine) -> int:
    """0 if the line is not a row of a table."""
    is_a_row = re.match(r"\S[^:=\[]*  [^\[]*$", line.text)
    return len(line.text.split()) if is_a_row else 0


def _holds(line: PrintedLine, wanted: PrintedLine, *, digits_only: bool) -> bool:
    """Whether `wanted` is the whole line, or a whole value in it. In `wanted`, `...` stands for anything."""
    if _columns(wanted) and _columns(line) > _columns(wanted):
        return False
    if "shape" not in wanted.words and _NOT_A_VALUE.search(line.text):
        line = lines_of(_NOT_A_VALUE.sub("_", line.text))[0]
    printed = _parts_of(line)
    in_array = False
    for is_gap, group in groupby(_parts_of(wanted), key=lambda part: part == _GAP):
        if not is_gap:
            piece = list(group)
            end = _end_of(piece, printed, in_array=in_array, digits_only=digits_only)
            if end is None:
                return False
            printed = printed[end:]
            in_array |= piece.count("[") > piece.count("]")
    return True


def _parts_of(line: PrintedLine) -> _Tokens:
    numbers = iter(line.numbers)
    return [next(numbers) if word == NUMBER else word for word in line.words]


def _end_of(piece: _Tokens, printed: _Tokens, *, in_array: bool, digits_only: bool) -> int | None:
    """Where the first occurrence of a piece ends."""

    def same(pasted: Number | str, shown: Number | str) -> bool:
        if isinstance(pasted, Number) and isinstance(shown, Number):
            return _means(pasted, shown, digits_only=digits_only)
        return pasted == shown

    first, size = piece[0], len(piece)
    is_open = in_array or piece.count("[") > piece.count("]")
    # A lone nan or inf may be anywhere in an array. Any other lone value must fill the array.
    is_alone = size == 1 and not is_open and (isinstance(first, Number) or first in ("True", "False"))
    if is_alone and isinstance(first, Number) and not math.isfinite(first.value):
        is_open = True
    elif is_alone and "[" in printed and "]" in printed:
        start, end = printed.index("["), len(printed) - printed[::-1].index("]")
        elements = [each for each in printed[start:end] if each not in ("[", "]", _GAP)]
        if elements and all(same(first, each) for each in elements):
            return end
        printed = [*printed[:start], *[""] * (end - start), *printed[end:]]
    for start in range(len(printed) - size + 1):
        end = start + size
        if same(first, printed[start]) and all(map(same, piece, printed[start:end])):
            edges = (printed[max(start - 1, 0) : start + 1], printed[end - 1 : end + 1])
            cuts_a_row = any([type(each) for each in edge] == [Number, Number] for edge in edges)
            if is_open or not cuts_a_row:
                return end
    return None


def _means(pasted: Number, printed: Number, *, digits_only: bool) -> bool:
    """People round or cut the numbers that they type, and their processors differ in the last digits."""
    ours, theirs = printed.value, pasted.value
    if not (math.isfinite(ours) and math.isfinite(theirs)):
        return ours == theirs or (math.isnan(ours) and math.isnan(theirs))
    if theirs == 0 and not pasted.is_whole:
        return ours == 0 and math.copysign(1, ours) == math.copysign(1, theirs)
    if pasted.is_whole or digits_only:
        return Decimal(pasted.text) == Decimal(printed.text)
    _, digits, exponent = Decimal(pasted.text).normalize().as_tuple()
    printed_digits = Decimal(printed.text).normalize().as_tuple().digits
    if len(digits) < _ROUNDED_FROM:
        return math.isclose(ours, theirs, rel_tol=_FLOAT32) and (theirs == ours or not theirs.is_integer())
    if len(printed_digits) > len(digits) and abs(ours - theirs) < 10.0 ** int(exponent):
        return True
    # 1.0 does not stand for 0.99999994, because that difference may be the bug.
    is_as_long = len(printed_digits) >= len(digits) - 2
    return ours == theirs or (is_as_long and math.isclose(ours, theirs, rel_tol=_ANY_PROCESSOR))


def _has_near_twins(numbers: Sequence[Number]) -> bool:
    """A report with two almost equal numbers may be about the last digits, which must then match."""
    ordered = sorted({number.value for number in numbers if math.isfinite(number.value)})
    return any(math.isclose(low, high, rel_tol=2 * _ANY_PROCESSOR) for low, high in pairwise(ordered))
