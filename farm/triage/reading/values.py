"""Chooses the wrong value that a report shows, and the right one if the report states it.

The text to look for holds every result that the reporter pasted, so that no release matches it only
because it prints the input or a reference value.
"""

import ast
import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import permutations

from farm.model.source import called_name, find_all
from farm.model.verdict import Pattern, Rule
from farm.oracles.values.noise import clean
from farm.oracles.values.printed import lines_of
from farm.triage.reading.complaints import Complaint
from farm.triage.reading.flow import statements_in
from farm.triage.reading.logs import TRACEBACK
from farm.triage.reading.outputs import Output, OutputFinder
from farm.triage.reading.printed import Pasted
from farm.triage.reading.prints import Print, is_print, prints_in, shown_as_in_a_repl
from farm.triage.reading.references import References
from farm.triage.reading.remarks import remarks_on, strings_as_output, with_results_printed
from farm.triage.reading.sentences import DTYPE, IS_WRONG, Reader, Stated
from farm.triage.reading.syntax import parse

_MAX_MATCH = 20_000  # characters
_MAX_PRINTS = 300
_NOT_FINITE = re.compile(r"(?i)-?\b(?:nan|inf)\b")
_COMPARISONS = ("allclose", "array_equal", "array_equiv", "equals")


@dataclass(frozen=True)
class WrongValue:
    rule: Rule
    origin: str  # where it was read, in words
    script: str  # changed so that it prints the value


@dataclass
class _Choice:
    origin: str
    seen: list[list[str]]  # the lines to look for, in each order in which they may be printed
    expected: list[str] = field(default_factory=list)
    anchor: Print | None = None  # the print that a lone value is tied to


def wrong_value_in(
    script: str,
    pasted: list[Pasted],
    prose: str,
    complaint: Complaint,
    reader: Reader,
    references: References,
) -> WrongValue | None:
    """`references` says which prints were left out of the script."""
    script = with_results_printed(script, pasted, reader)
    search = _Search(script, prose, complaint, reader, references)
    if not search.results or len(search.prints) > _MAX_PRINTS:
        return None
    pasted = [*pasted, *strings_as_output(search.nodes)]
    outputs = [each for block in pasted if search.belongs(block) for each in search.finder.outputs_in(block)]
    stated = search.stated_in([*prose.split("\n"), *search.finder.remarks])
    remarks = remarks_on(search.results, script, pasted, reader)
    choice = (
        search.from_outputs(outputs)
        or search.from_remarks(remarks, stated)
        or search.from_prose(stated)
        or search.from_comparison()
    )
    if choice is None or sum(map(len, choice.seen[0])) > _MAX_MATCH:
        return None
    candidates = [
        *(output.lines for output in outputs if output.role == "expected"),
        *([value] for remark in remarks.values() for value in remark.expected),
        *([value] for value in stated.expected),
    ]
    expected = choice.expected or search.expected_among(candidates, choice)
    patterns = tuple(Pattern("value", "\n".join(lines)) for lines in choice.seen)
    rule = Rule(patterns, expected="\n".join(expected) or None)
    return WrongValue(rule, choice.origin, shown_as_in_a_repl(script, search.prints, search.labels))


class _Search:
    def __init__(
        self, script: str, prose: str, complaint: Complaint, reader: Reader, references: References
    ) -> None:
        self.prose, self.complaint, self.reader, self.references = prose, complaint, reader, references
        self.nodes = parse(script) or []
        self.code = "\n".join(map(ast.unparse, self.nodes))  # without comments
        self.statements = Counter(map(ast.unparse, self.nodes))
        self.prints = prints_in(self.nodes, reader.modules)
        self.results = _results_among(self.prints, prose)
        self.labels: dict[Print, str] = {}  # those that farm adds
        texts = {
            str(node.value).strip()
            for statement in filter(is_print, statements_in(self.nodes))
            for node in find_all(ast.Constant, statement)
            if isinstance(node.value, str)
        }
        labels = {each.label for each in self.prints} | references.labels
        words = set(re.findall(r"\w+", f"{self.code} {' '.join([*labels, *texts])}"))
        self.finder = OutputFinder(words, texts, labels, reader)

    def belongs(self, pasted: Pasted) -> bool:
        """Whether it can be this script's output, and not that of a workaround or of other code."""
        if pasted.after in self.statements or not pasted.after:
            return True
        if pasted.is_echo:
            return f"print({pasted.after})" in self.statements
        was_left_out = pasted.after in self.references.statements
        shares_the_script = was_left_out and any(
            each in self.statements for each in pasted.code[-50:] if "(" in each
        )
        return pasted.section in ("log", "expected") or shares_the_script

    def stated_in(self, sentences: list[str]) -> Stated:
        found = [self.reader.stated_in(sentence) for sentence in sentences[:500]]
        seen = dict.fromkeys(value for each in found for value in each.seen)
        expected = dict.fromkeys(value for each in found for value in each.expected)
        return Stated([value for value in seen if value not in expected], list(expected))

    def from_outputs(self, outputs: list[Output]) -> _Choice | None:
        chosen = self._one_run([output for output in outputs if output.role == "seen"])
        sources = [(line, self._sources(line, each, chosen)) for each in chosen for line in each.lines]
        sources = [(line, prints) for line, prints in sources if prints]
        if any(each.is_random for _, prints in sources for each in prints):
            # The wrong value may be among the random ones, and then the rest is right on every release.
            lines = [lasting for line, prints in sources if (lasting := self._lasting_part(line, prints))]
        else:
            lines = [line for line, _ in sources]
        if not lines or not any(each in self.results for _, prints in sources for each in prints):
            return None
        origin = "the pasted output"
        if len(lines) > 1 or self._is_distinct(lines[0]) or len(self.prints) == 1:
            return _Choice(origin, [lines])
        # A short value, such as 0, must be tied to its print. Another print may always show the same.
        prints = {each for _, prints in sources for each in prints if each in self.results}
        return self._tied(origin, lines[0], prints.pop()) if len(prints) == 1 else None

    def _one_run(self, outputs: list[Output]) -> list[Output]:
        """The outputs of the run that went wrong. A report may also show runs with other settings."""
        outputs = list({(tuple(o.lines), o.pasted.is_echo and o.pasted.after): o for o in outputs}.values())
        echoes = [output for output in outputs if output.pasted.is_echo]
        repeats = Counter(output.pasted.after for output in echoes)
        if echoes and all(times <= max(1, self.statements[after]) for after, times in repeats.items()):
            return echoes
        if len(outputs) < 2:
            return outputs
        if not echoes and sum(len(output.lines) for output in outputs) == len(self.prints):
            return outputs
        wrong = [output for output in outputs if IS_WRONG.search(output.lead)]
        in_the_log = [output for output in outputs if output.pasted.section == "log"]
        with_nan = [output for output in outputs if self._not_finite("\n".join(output.lines))]
        return next((some for some in (wrong, with_nan, in_the_log) if len(some) == 1), [])

    def _sources(self, line: str, output: Output, run: list[Output]) -> list[Print]:
        """The prints that may have printed this line. It is empty for a line that is to be left out."""
        labelled = [each for each in self.prints if each.label and line.startswith(each.label)]
        longest = max((each.label for each in labelled), key=len, default="")
        is_ours = any(each.uses_subject for each in labelled)
        if self.references.printed(line, longest) or (
            self.reader.names_another_library(longest) and not is_ours
        ):
            return []
        echoed = [e for e in self.prints if output.pasted.is_echo and _is_echoed(e, output.pasted.after)]
        lines = [text for each in run for text in each.lines]
        was_stopped = len(lines) < len(self.prints) and any(map(TRACEBACK.search, output.pasted.lines))
        in_order = was_stopped or len(lines) == len(self.prints)
        in_its_place = [self.prints[lines.index(line)]] if in_order else []
        found = [each for each in labelled if each.label == longest] or echoed or in_its_place
        found = found or [each for each in self.prints if not each.label]
        if not found and not self.references.forms:
            found = self.prints  # one of them prints several lines
        return [each for each in found if not each.is_about_machine]

    def _lasting_part(self, line: str, prints: list[Print]) -> str:
        """What the line shows of the bug in every run of a script with random numbers, or ""."""
        label = prints[0].label if line.startswith(prints[0].label) else ""
        rest = line[len(label) :]
        shape, dtype = re.search(r"shape=\([\w, ]*\)", rest), re.search(rf"dtype=(?:torch\.)?{DTYPE}", rest)
        numbers = [n.value for each in lines_of(re.sub(r"shape=\(.*?\)", "", rest)) for n in each.numbers]
        about = set(re.findall(r"(shape|dtype)(?!=)", self.prose.lower()))
        if found := self._not_finite(rest):
            return f"{label} ... {found}" if label else found
        if not numbers or (len(numbers) > 1 and not any(numbers)):
            return line if numbers or about or re.search(r"True|False|None", rest) else ""
        if not any(each.is_random for each in prints):
            return line if about else ""
        parts = [found[0] for word, found in (("dtype", dtype), ("shape", shape)) if found and word in about]
        return " ... ".join(filter(None, (label, parts[0]))) if parts else ""

    def _not_finite(self, text: str) -> str:
        """A nan or inf in the text, if the report speaks of one."""
        found = _NOT_FINITE.search(text)
        return found[0].lower() if found and found[0].lower().lstrip("-") in self.prose.lower() else ""

    def from_remarks(self, remarks: dict[Print, Stated], stated: Stated) -> _Choice | None:
        points_at_one = any(remark.is_emphasised for remark in remarks.values())
        if not points_at_one and len(remarks) < len(self.results):
            return None  # the wrong value may be one that has no comment
        seen, expected = [], []
        for each, remark in remarks.items():
            if remark.seen and (not each.is_random or _survives_randomness(remark.seen[0])):
                seen.append(self._after_label(remark.seen[0], each))
                expected += [self._after_label(value, each) for value in remark.expected[:1]]
        values = [remark.seen[0] for remark in remarks.values() if remark.seen]
        # People also write the right value in a comment, and a random value may be the wrong one.
        if not seen or len(seen) < len(values) or all(value in stated.expected for value in values):
            return None
        anchor = next(each for each, remark in remarks.items() if remark.seen) if len(seen) == 1 else None
        return _Choice("a comment in the code", [seen], expected, anchor)

    def from_prose(self, stated: Stated) -> _Choice | None:
        origin, values = "the report's words", stated.seen
        if any(each.is_random for each in self.results):
            values = list(filter(_survives_randomness, values))
        if len(self.results) == 1 and (check := _check_for(values, self.results[0])):
            choice = self._tied("the check that the script prints", check[0], self.results[0])
            choice.expected = [self._after_label(check[1], self.results[0])]
            return choice
        if len(values) == 1 and len(self.results) == 1:
            return self._tied(origin, values[0], self.results[0])
        if len(values) == 1 and self._is_distinct(values[0]):
            return _Choice(origin, [values])
        if len(values) == len(self.results) == 2:
            orders = [list(map(self._after_label, order, self.results)) for order in permutations(values)]
            return _Choice(origin, orders)
        return None

    def from_comparison(self) -> _Choice | None:
        """The script prints whether two results agree, and the report says that they do not."""
        comparing = [each for each in self.results if _prints_a_comparison(each)]
        if len(comparing) != 1 or not self.complaint.wrong_value:
            return None
        choice = self._tied("the comparison that the script prints", "False", comparing[0])
        choice.expected = [self._after_label("True", comparing[0])]
        return choice

    def expected_among(self, candidates: list[list[str]], choice: _Choice) -> list[str]:
        """The right value, if the report gives exactly one that has the form of the wrong value."""
        fitting = [lines for lines in candidates if lines != choice.seen[0] and _fits(lines, choice.seen[0])]
        if len({_numbers("\n".join(lines)) or tuple(lines) for lines in fitting}) != 1:
            return []
        lines = fitting[0]
        return [self._after_label(lines[0], choice.anchor)] if choice.anchor and len(lines) == 1 else lines

    def _tied(self, origin: str, value: str, anchor: Print) -> _Choice:
        return _Choice(origin, [[self._after_label(value, anchor)]], anchor=anchor)

    def _after_label(self, value: str, source: Print) -> str:
        """The text that finds a value only in the output of this print."""
        if len(self.prints) == 1:
            return value
        if source.label and sum(each.label.startswith(source.label) for each in self.prints) == 1:
            return value if value.startswith(source.label) else f"{source.label} ... {value}"
        label = self.labels.setdefault(source, f"result {len(self.labels) + 1}:")
        return f"{label} ... {value}"

    def _is_distinct(self, line: str) -> bool:
        """Whether no print can show this by chance, or because it is the input."""
        if line.startswith(tuple(each.label for each in self.prints if each.label)):
            return True
        if found := _NOT_FINITE.search(line):
            return not re.search(rf"(?i)\b{found[0].lstrip('-')}\b", self.code)
        numbers = _numbers(line)
        is_long = len(numbers) > 1 or bool(re.search(r"\d{4}|\.\d{3}", line))
        return is_long and " ".join(numbers) not in " ".join(_numbers(self.code))


def _results_among(prints: list[Print], prose: str) -> list[Print]:
    """The prints that may show the wrong value. An input or a shape usually only explains the result."""
    results = [each for each in prints if each.uses_subject and not each.is_about_machine]
    about_shapes = re.search(r"(?i)\b(?:shape|d?type|dimension|rank|length|size)s?\b(?!=)", prose)
    computed = [each for each in results if not each.is_input and (about_shapes or not each.is_shape)]
    return computed or results


def _fits(expected: list[str], seen: list[str]) -> bool:
    """A lone number may be meant for one element of an array, and then no release prints it."""
    values = [line.rpartition(" ... ")[2] for line in seen]
    if expected[1:] or any(map(_NOT_FINITE.fullmatch, values)):
        return True
    if "[" in expected[0]:
        return any("[" in value for value in values)
    return _size(expected[0]) in map(_size, values)


def _is_echoed(each: Print, statement: str) -> bool:
    return ast.unparse(each.statement) in (statement, f"print({statement})")


def _prints_a_comparison(each: Print) -> bool:
    calls = [call for call in find_all(ast.Call, each.statement) if called_name(call) in _COMPARISONS]
    return len(calls) == 1 and not find_all(ast.Not, each.statement)


def _check_for(values: list[str], each: Print) -> tuple[str, str] | None:
    """The wrong and the right answer of a check for the NaN that the report speaks of."""
    if values != ["nan"] or find_all(ast.Not, each.statement):
        return None
    calls = find_all(ast.Call, each.statement)
    names = {called_name(call).replace("_", "").removeprefix("reduce") for call in calls}
    if {"any", "isnan"} <= names:
        return "True", "False"
    return ("False", "True") if {"all", "isfinite"} <= names else None


def _survives_randomness(value: str) -> bool:
    return bool(re.fullmatch(rf"-?(?:nan|inf)|True|False|None|0(?:\.0)?|{DTYPE}|\([\w, ]*,[\w, ]*\)", value))


def _numbers(text: str) -> tuple[str, ...]:
    """Each in one spelling, without those of a shape."""
    lines = lines_of(re.sub(r"shape=\([\d, ]*\)", "", clean(text)))
    return tuple(repr(number.value) for line in lines for number in line.numbers)


def _size(line: str) -> int:
    return len(_numbers(line))
