"""A symptom that is a wrong value: the script prints what a bug report shows."""

import math
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import pairwise

from farm.model.run import Outcome
from farm.model.signature import Signature
from farm.model.verdict import Judgement, Pattern, Rule
from farm.oracles.oracle import Match, Oracle
from farm.oracles.values.noise import clean, own_lines
from farm.oracles.values.printed import NUMBER, Line, Number, lines_of

_ANY_PROCESSOR = 1e-5  # another processor can change a result by this part of it
_ROUNDED_FROM = 3  # digits. A shorter number, such as 0.5, is taken to be exact
_FLOAT32 = 1e-7  # 0.3 as a float32 is printed as 0.30000001192092896 by `tolist`
_NOT_A_VALUE = re.compile(r"shape=\([\d, ]*\)|:\d+'")  # a bare number must not be found in these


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
    for text in (outcome.stdout, own_lines(outcome.stderr, labels)) if wanted else ():
        found: list[Line] = []
        for line in lines_of(clean(text)):
            if _holds(line, wanted[len(found)], digits_only=digits_only):
                found.append(line)
            if len(found) == len(wanted):
                yield " ".join(found[0].text.split())[:200]
                found = []


def _holds(line: Line, wanted: Line, *, digits_only: bool) -> bool:
    """Whether `wanted` is the whole line, or a whole value in it."""
    if "shape" not in wanted.words and _NOT_A_VALUE.search(line.text):
        line = lines_of(_NOT_A_VALUE.sub("_", line.text))[0]
    words, size, passed = line.words, len(wanted.words), 0  # `passed` counts the numbers before `start`
    for start in range(len(words) - size + 1):
        if words[start] == wanted.words[0] and words[start : start + size] == wanted.words:
            # One number among the numbers of an array is not that number alone.
            cuts_in = words[start - 1 : start + 1] == (NUMBER, NUMBER) and start > 0
            cuts_off = words[start + size - 1 : start + size + 1] == (NUMBER, NUMBER)
            pairs = zip(wanted.numbers, line.numbers[passed : passed + len(wanted.numbers)], strict=True)
            if not (cuts_in or cuts_off) and all(_means(*pair, digits_only=digits_only) for pair in pairs):
                return True
        passed += words[start] == NUMBER
    return False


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
