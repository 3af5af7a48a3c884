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
from farm.oracles.logs import TRACEBACK
from farm.oracles.values.printed import lines_of
from farm.oracles.values.reported import clean
from farm.triage.reading.outputs import (
    OutputFinder,
    PastedOutput,
    remarks_on,
    strings_as_output,
    with_results_printed,
)
from farm.triage.reading.prints import Print, prints_in, shown_as_in_a_repl
from farm.triage.reading.references import References
from farm.triage.reading.sentences import DTYPE, IS_WRONG, Stated, ValueReader
from farm.triage.reading.statements import Pasted
from farm.triage.reading.syntax import parse
from farm.triage.reading.wording import Complaint, complaint_in

_MAX_MATCH = 20_000  # characters
_MAX_PRINTS = 300
_NOT_FINITE = re.compile(r"(?i)-?\b(?:nan|inf)\b")
_COMPARISONS = ("allclose", "arrayequal", "arrayequiv", "equals")
_SURVIVES_RANDOMNESS = re.compile(rf"-?(?:nan|inf)|True|False|None|0(?:\.0)?|{DTYPE}|\([\w, ]*,[\w, ]*\)")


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
    references: References, pasted: list[Pasted], prose: str, reader: ValueReader
) -> WrongValue | None:
    """`references` has the script, and says which prints were left out of it."""
    script = with_results_printed(references.script, pasted, reader)
    chooser = _ValueChooser(parse(script) or [], prose, reader, references)
    if not chooser.results or len(chooser.prints) > _MAX_PRINTS:
        return None
    finder = OutputFinder(chooser.nodes, {each.label for each in chooser.prints} | references.labels, reader)
    pasted = [*pasted, *strings_as_output(chooser.nodes)]
    outputs = [each for block in pasted if chooser.belongs(block) for each in finder.outputs_in(block)]
    stated = reader.stated_in([*prose.split("\n"), *finder.remarks][:500])
    remarks = remarks_on(chooser.results, script, pasted, reader)
    choice = (
        chooser.from_outputs([output for output in outputs if output.role == "seen"])
        or chooser.from_remarks(remarks, stated)
        or chooser.from_prose([value for value in dict.fromkeys(stated.seen) if value not in stated.expected])
        or chooser.from_comparison()
    )
    if choice is None or sum(map(len, choice.seen[0])) > _MAX_MATCH:
        return None
    candidates = [output.lines for output in outputs if output.role == "expected"]
    candidates += [[value] for each in (*remarks.values(), stated) for value in each.expected]
    expected = choice.expected or chooser.expected_among(candidates, choice)
    patterns = tuple(Pattern("value", "\n".join(lines)) for lines in choice.seen)
    rule = Rule(patterns, expected="\n".join(expected) or None)
    return WrongValue(rule, choice.origin, shown_as_in_a_repl(script, chooser.prints, chooser.labels))


class _ValueChooser:
    def __init__(
        self, nodes: list[ast.stmt], prose: str, reader: ValueReader, references: References
    ) -> None:
        self.nodes, self.prose, self.reader, self.references = nodes, prose, reader, references
        self.code = "\n".join(map(ast.unparse, nodes))  # without comments
        self.statements = Counter(map(ast.unparse, nodes))
        self.prints = prints_in(nodes, reader.modules)
        self.labels: dict[Print, str] = {}  # those that farm adds
        # The prints that may show the wrong value. An input or a shape usually only explains the result.
        own = [each for each in self.prints if each.uses_subject and not each.is_about_machine]
        about_shapes = re.search(r"(?i)\b(?:shape|d?type|dimension|rank|length|size)s?\b(?!=)", prose)
        self.results = [
            each for each in own if not each.is_input and (about_shapes or not each.is_shape)
        ] or own

    def belongs(self, pasted: Pasted) -> bool:
        """Whether it can be this script's output, and not that of a workaround or of other code."""
        if pasted.after in self.statements or not pasted.after:
            return True
        if pasted.is_echo:
            return f"print({pasted.after})" in self.statements
        if pasted.section in ("log", "expected"):
            return True
        # Below a block that only the reference library runs, the output is that library's right value.
        shares_a_call = any(each in self.statements for each in pasted.code[-50:] if "(" in each)
        return shares_a_call and pasted.after in map(ast.unparse, self.references.statements)

    def from_outputs(self, outputs: list[PastedOutput]) -> _Choice | None:
        run = self._one_run(outputs)
        sources = [(line, self._sources(line, each, run)) for each in run for line in each.lines]
        sources = [(line, prints) for line, prints in sources if prints]
        involved = {each for _, prints in sources for each in prints}
        lines = [line for line, _ in sources]
        if any(each.is_random for each in involved):
            # The wrong value may be among the random ones, and then the rest is right on every release.
            lines = list(filter(None, (self._lasting_part(line, prints) for line, prints in sources)))
        results = involved.intersection(self.results)
        if not lines or not results:
            return None
        if len(lines) > 1 or self._is_distinct(lines[0]) or len(self.prints) == 1:
            return _Choice("the pasted output", [lines])
        # A short value, such as 0, must be tied to its print. Another print may always show the same.
        return self._tied("the pasted output", results.pop(), lines[0]) if len(results) == 1 else None

    def _one_run(self, outputs: list[PastedOutput]) -> list[PastedOutput]:
        """The outputs of the run that went wrong. A report may also show runs with other settings."""
        outputs = list({(tuple(o.lines), o.pasted.is_echo and o.pasted.after): o for o in outputs}.values())
        echoes = [output for output in outputs if output.pasted.is_echo]
        repeats = Counter(output.pasted.after for output in echoes)
        if echoes and all(times <= max(1, self.statements[after]) for after, times in repeats.items()):
            return echoes
        if not echoes and sum(len(output.lines) for output in outputs) == len(self.prints):
            return outputs  # each print's line was pasted on its own
        wrong = [output for output in outputs if IS_WRONG.search(output.lead)]
        with_nan = [output for output in outputs if self._not_finite("\n".join(output.lines))]
        in_the_log = [output for output in outputs if output.pasted.section == "log"]
        return next((some for some in (outputs, wrong, with_nan, in_the_log) if len(some) == 1), [])

    def _sources(self, line: str, output: PastedOutput, run: list[PastedOutput]) -> list[Print]:
        """The prints that may have printed this line. It is empty for a line that is to be left out."""
        labelled = [each for each in self.prints if each.label and line.startswith(each.label)]
        longest = max((each.label for each in labelled), key=len, default="")
        is_foreign = self.reader.names_another_library(longest) and not any(p.uses_subject for p in labelled)
        if is_foreign or self.references.printed(line, longest):
            return []
        found = [each for each in labelled if each.label == longest]
        if not found and output.pasted.is_echo:
            typed = (output.pasted.after, f"print({output.pasted.after})")
            found = [each for each in self.prints if ast.unparse(each.statement) in typed]
        lines = [text for each in run for text in each.lines]
        was_stopped = len(lines) < len(self.prints) and any(map(TRACEBACK.search, output.pasted.lines))
        if not found and (was_stopped or len(lines) == len(self.prints)):
            found = [self.prints[lines.index(line)]]
        found = found or [each for each in self.prints if not each.label]
        if not found and not self.references.forms:
            found = self.prints  # one of them prints several lines
        return [each for each in found if not each.is_about_machine]

    def _lasting_part(self, line: str, prints: list[Print]) -> str:
        """What the line shows of the bug in every run of a script with random numbers, or ""."""
        label = prints[0].label if line.startswith(prints[0].label) else ""
        rest = line.removeprefix(label)
        numbers = [n.value for each in lines_of(re.sub(r"shape=\(.*?\)", "", rest)) for n in each.numbers]
        about = re.findall(r"(shape|dtype)(?!=)", self.prose.lower())
        parts = [self._not_finite(rest)]
        if not parts[0]:
            if len(numbers) > 1 and not any(numbers):
                return line
            if not numbers and re.search(r"True|False|None", rest):
                return line
            if not numbers or not any(each.is_random for each in prints):
                return line if about else ""
            shown = re.findall(rf"dtype=(?:torch\.)?{DTYPE}", rest) + re.findall(r"shape=\([\w, ]*\)", rest)
            parts = [each for each in shown if each.partition("=")[0] in about]
        return " ... ".join(filter(None, (label, parts[0]))) if parts else ""

    def _not_finite(self, text: str) -> str:
        """A nan or inf in the text, if the report speaks of one."""
        found = _NOT_FINITE.search(text)
        return found[0].lower() if found and found[0].lower().lstrip("-") in self.prose.lower() else ""

    def from_remarks(self, remarks: dict[Print, Stated], stated: Stated) -> _Choice | None:
        if not any(remark.is_emphasised for remark in remarks.values()) and len(remarks) < len(self.results):
            return None  # the wrong value may be one that has no comment
        values = {each: remark.seen[0] for each, remark in remarks.items() if remark.seen}
        # People also write the right value in a comment, and a random value may be the wrong one.
        is_random = any(
            each.is_random and not _SURVIVES_RANDOMNESS.fullmatch(values[each]) for each in values
        )
        if is_random or all(value in stated.expected for value in values.values()):
            return None
        seen = [self._after_label(value, each) for each, value in values.items()]
        expected = [self._after_label(value, each) for each in values for value in remarks[each].expected[:1]]
        return _Choice(
            "a comment in the code", [seen], expected, next(iter(values)) if len(seen) == 1 else None
        )

    def from_prose(self, values: list[str]) -> _Choice | None:
        origin = "the report's words"
        if any(each.is_random for each in self.results):
            values = list(filter(_SURVIVES_RANDOMNESS.fullmatch, values))
        if len(values) == len(self.results) == 1:
            called = _checks_in(self.results[0]) if values == ["nan"] else []
            if {"any", "isnan"} <= set(called):
                return self._tied("the check that the script prints", self.results[0], "True", "False")
            if {"all", "isfinite"} <= set(called):
                return self._tied("the check that the script prints", self.results[0], "False", "True")
            return self._tied(origin, self.results[0], values[0])
        if len(values) == 1 and self._is_distinct(values[0]):
            return _Choice(origin, [values])
        if len(values) == len(self.results) == 2:
            orders = [list(map(self._after_label, order, self.results)) for order in permutations(values)]
            return _Choice(origin, orders)
        return None

    def from_comparison(self) -> _Choice | None:
        """The script prints whether two results agree, and the report says that they do not."""
        comparing = [each for each in self.results if sum(map(_checks_in(each).count, _COMPARISONS)) == 1]
        if len(comparing) != 1 or Complaint.WRONG_VALUE not in complaint_in(self.prose):
            return None
        return self._tied("the comparison that the script prints", comparing[0], "False", "True")

    def expected_among(self, candidates: list[list[str]], choice: _Choice) -> list[str]:
        """The right value, if the report gives exactly one that has the form of the wrong value."""
        fitting = [lines for lines in candidates if lines != choice.seen[0] and _fits(lines, choice.seen[0])]
        if len({_numbers("\n".join(lines)) or tuple(lines) for lines in fitting}) != 1:
            return []
        lines = fitting[0]
        return [self._after_label(lines[0], choice.anchor)] if choice.anchor and len(lines) == 1 else lines

    def _tied(self, origin: str, anchor: Print, wrong: str, *right: str) -> _Choice:
        seen, *expected = (self._after_label(value, anchor) for value in (wrong, *right))
        return _Choice(origin, [[seen]], expected, anchor)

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


def _checks_in(each: Print) -> list[str]:
    """The functions that it calls, each in one spelling for all libraries. Empty if it negates anything."""
    calls = [] if find_all(ast.Not, each.statement) else find_all(ast.Call, each.statement)
    return [called_name(call).replace("_", "").removeprefix("reduce") for call in calls]


def _fits(expected: list[str], seen: list[str]) -> bool:
    """A lone number may be meant for one element of an array, and then no release prints it."""
    values = [line.rpartition(" ... ")[2] for line in seen]
    if expected[1:] or any(map(_NOT_FINITE.fullmatch, values)):
        return True
    if "[" in expected[0]:
        return any("[" in value for value in values)
    return any(len(_numbers(value)) == len(_numbers(expected[0])) for value in values)


def _numbers(text: str) -> tuple[str, ...]:
    """The numbers in the text, each in one spelling, without those of a shape."""
    lines = lines_of(re.sub(r"shape=\([\d, ]*\)", "", clean(text)))
    return tuple(repr(number.value) for line in lines for number in line.numbers)
