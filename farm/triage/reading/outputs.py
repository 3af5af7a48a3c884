"""Finds, among the lines that a reporter pasted, those that the script printed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from farm.oracles.values.noise import clean
from farm.triage.reading.logs import FRAME, MAX_LINE, TRACEBACK, logged, starts_log
from farm.triage.reading.printed import Pasted
from farm.triage.reading.sentences import DTYPE, Reader, Role, is_a_value

_MAX_LINES = 2000  # of one pasted block
_WORD = re.compile(r"(?<![\w.])[A-Za-z_]\w*")
_IN_VALUES = re.compile(
    r"tf|np|torch|b|[Aa]rray|\w*Tensor\w*|tensor|DeviceArray|Size|shape|d?type|numpy|(?i:nanj?|infj?|name|length)"
    rf"|{DTYPE}|bool|object|string|str|class|True|False|None|NaT|NA|\w*Index|Time\w+|(?:datetime|timedelta)64|ns"
    r"|Int\d+|Float\d+|category|Categories|Freq|weak_type|grad_fn|requires_grad|Variable|rows|columns|x"
)
_HAS_A_VALUE = re.compile(
    rf"""(?<![\w.])\d|[\[({{'"]|\b(?:(?i:nan|inf)|True|False|None|NaT|{DTYPE}|object)\b"""
)
_SENTENCE = re.compile(r"\b[A-Za-z']+ [a-z']+ [a-z']+\b")
_NOISE = re.compile(
    r"\s*+(?:Epoch \d+/\d+|INFO\b|WARNING\b|Python \d\.\d|\[(?:GCC|Clang)|Type \"help|Process finished"
    r"|!\[|</?[a-z]+>|\d+ loops?, |CPU times|Wall time|\W*$)"
)
_OUT = re.compile(r"^\s*Out ?\[\d*\]: ?")
_REMARK = re.compile(r"(?<!\s)\s+(?:#|<-+|<=+|\u2190)\s*(.*)")
_LABELLED = re.compile(r"\W{0,4}([A-Za-z][^:\[\]<>]{0,60}?)\**:\**\s+(\S.*)", re.DOTALL)
_LABELS_A_RESULT = re.compile(r"(?i)output|result|expect|actual|observed|\bg[eo]t\b|prints|returns")


@dataclass
class Output:
    """Lines that the script printed in one run, or should have printed."""

    role: Role
    lead: str  # the words that introduce them
    pasted: Pasted
    lines: list[str] = field(default_factory=list)  # an array that takes several lines is one item
    is_sure: bool = False  # at least one of them can only be the script's output


class OutputFinder:
    def __init__(self, words: set[str], texts: set[str], labels: set[str], reader: Reader) -> None:
        """The script's `words` and fixed `texts`, and the `labels` with which its prints start."""
        self.words, self.texts, self.labels, self.reader = words, texts, tuple(filter(None, labels)), reader
        self.remarks: list[str] = []  # what the reporter wrote beside and between the lines

    def outputs_in(self, pasted: Pasted) -> list[Output]:
        outputs = [self._introduced_by(pasted.lead, pasted)]
        for item in _items(pasted.lines[:_MAX_LINES]):
            item = self._without_remark(item)
            labelled = None if item.startswith(self.labels) else _LABELLED.fullmatch(item)
            if item.strip() in self.texts or _NOISE.match(item) or _is_about_the_machine(item):
                continue
            if labelled and self._is_hand_written(labelled[1], labelled[2], pasted):
                output = self._introduced_by(labelled[1], pasted)
                output.lines, output.is_sure = [labelled[2].strip("`")], True
                outputs += [output, Output(outputs[-1].role, outputs[-1].lead, pasted)]
            elif (is_sure := self._is_printed(item, pasted)) or self._may_be_printed(item, pasted):
                outputs[-1].lines.append(item.strip("`"))
                outputs[-1].is_sure |= is_sure and (pasted.is_echo or bool(_HAS_A_VALUE.search(item)))
            else:
                self.remarks += [item] if pasted.fenced else []
                if not pasted.fenced or item.rstrip("* ").endswith(":") or item.startswith("#"):
                    outputs.append(self._introduced_by(item, pasted))
        return [output for output in outputs if output.is_sure]

    def _introduced_by(self, words: str, pasted: Pasted) -> Output:
        role = self.reader.role_of(words)
        if (
            pasted.section == "expected"
            and not pasted.is_echo
            and not re.search("(?i)actual|instead|but", words)
        ):
            role = "other" if role == "other" else "expected"
        return Output(role, words, pasted)

    def _without_remark(self, item: str) -> str:
        if item.startswith("#") and self._is_known(bare := item.lstrip("# ")):
            return bare
        self.remarks += _REMARK.findall(item)
        return _REMARK.sub("", item)

    def _is_hand_written(self, label: str, value: str, pasted: Pasted) -> bool:
        """Whether the reporter, and not the script, wrote the label before a value."""
        if not is_a_value(value) or (self._is_known(label) and not _LABELS_A_RESULT.search(label)):
            return False
        return bool(_LABELS_A_RESULT.search(label)) or (pasted.fenced and "version" not in label.lower())

    def _is_known(self, text: str) -> bool:
        unquoted = re.sub(r"'[^']*'", "", text)
        return all(word in self.words or _IN_VALUES.fullmatch(word) for word in _WORD.findall(unquoted))

    def _is_printed(self, item: str, pasted: Pasted) -> bool:
        if pasted.fenced:
            is_heading = item.rstrip().endswith(":") and not item.startswith(self.labels)
            return not is_heading and (self._is_known(item) or self._is_echo(item, pasted))
        starts_right = item.startswith(self.labels) or is_a_value(item) or pasted.is_echo
        return starts_right and self._is_known(item) and bool(_HAS_A_VALUE.search(item))

    def _is_echo(self, item: str, pasted: Pasted) -> bool:
        return pasted.is_echo and not item.startswith("#") and not _SENTENCE.search(item)

    def _may_be_printed(self, item: str, pasted: Pasted) -> bool:
        has_brackets = re.search(r"[\[({].*[\])}]>?$", item, re.DOTALL)
        is_a_row = re.search(r"\S  +\S", item)
        is_own = item.startswith(self.labels) or ((has_brackets or is_a_row) and not _SENTENCE.search(item))
        return pasted.fenced and bool(is_own) and not item.startswith("#")


def _items(lines: list[str]) -> Iterator[str]:
    """The lines before any traceback, without logs. The lines of one array are joined."""
    item: list[str] = []
    depth, quotes_source = 0, False
    for line in lines:
        if TRACEBACK.search(line) or FRAME.match(line):
            break
        is_log = starts_log(line) or bool(logged(line))
        if is_log or (quotes_source and line.startswith("  ")):
            quotes_source = is_log and "Warning: " in line
            continue
        quotes_source = False
        if item and not (depth > 0 and re.match(r"$|[\s\[\]\d-]|array\(", line)):
            yield "\n".join(item).rstrip()
            item, depth = [], 0
        line = _OUT.sub("", line[:MAX_LINE])
        if len(line) >= MAX_LINE:
            line = f"{line.rpartition(' ')[0]} ..."  # its end was cut off
        item.append(line)
        depth += sum(map(line.count, ("(", "[", "<tf."))) - sum(map(line.count, (")", "]", ")>")))
    yield "\n".join(item).rstrip()


def _is_about_the_machine(item: str) -> bool:
    cleaned = clean(item)
    return not cleaned.strip() or bool(re.search(r"<(?:version|path|address)>|calDevice\(", cleaned))
