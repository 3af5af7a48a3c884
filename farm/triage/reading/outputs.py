"""What a reporter says that the script printed: in pasted lines, and in comments on its prints."""

import ast
import io
import re
import tokenize
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import pairwise, takewhile

from farm.model.source import find_all
from farm.oracles.logs import FRAME, MAX_LINE, TRACEBACK, logged, starts_log
from farm.oracles.values.reported import clean
from farm.triage.reading.edits import TextEdit, edited, end_of, insertion
from farm.triage.reading.flow import statements_in
from farm.triage.reading.names import names_in
from farm.triage.reading.prints import Print, is_print, prints_in
from farm.triage.reading.sentences import DTYPE, IS_WRONG, Stated, ValueReader, ValueRole, is_a_value
from farm.triage.reading.statements import Pasted
from farm.triage.reading.syntax import parse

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
SENTENCE = re.compile(r"\b[A-Za-z']+ [a-z']+ [a-z']+\b")
_NOISE = re.compile(
    r"\s*+(?:Epoch \d+/\d+|INFO\b|WARNING\b|Python \d\.\d|\[(?:GCC|Clang)|Type \"help|Process finished"
    r"|!\[|</?[a-z]+>|\d+ loops?, |CPU times|Wall time|\W*$)"
)
OUT = re.compile(r"^\s*Out ?\[\d*\]: ?")
_REMARK = re.compile(r"(?<!\s)\s+(?:#|<-+|<=+|\u2190)\s*(.*)")
_LABELLED = re.compile(r"\W{0,4}([A-Za-z][^:\[\]<>]{0,60}?)\**:\**\s+(\S.*)", re.DOTALL)
_LABELS_A_RESULT = re.compile(r"(?i)output|result|expect|actual|observed|\bg[eo]t\b|prints|returns")
_STARTS_WITH_A_RESULT = re.compile(r"(?i)[\W\d]|out|expect|actual|prints|tf\.|array|tensor\(|true|false|nan")
_LOOK = re.compile(r"(?:print\()?(\w+)(?:\.(?:numpy\(\)|shape|dtypes?))?\)?")


@dataclass
class PastedOutput:
    """Lines that the script printed in one run, or should have printed."""

    role: ValueRole
    lead: str  # the words that introduce them
    pasted: Pasted
    lines: list[str] = field(default_factory=list)  # an array that takes several lines is one item
    is_sure: bool = False  # at least one of them can only be the script's output


class OutputFinder:
    def __init__(self, nodes: list[ast.stmt], labels: set[str], reader: ValueReader) -> None:
        """`labels` are the words with which the prints of the reporter's script start."""
        constants = find_all(ast.Constant, *filter(is_print, statements_in(nodes)))
        self.texts = {node.value.strip() for node in constants if isinstance(node.value, str)}
        self.words = set(re.findall(r"\w+", " ".join([*map(ast.unparse, nodes), *labels, *self.texts])))
        self.labels, self.reader = tuple(filter(None, labels)), reader
        self.remarks: list[str] = []  # what the reporter wrote beside and between the lines

    def outputs_in(self, pasted: Pasted) -> list[PastedOutput]:
        outputs = [self._introduced_by(pasted.lead, pasted)]
        for item in _items(pasted.lines[:_MAX_LINES]):
            if item.startswith("#") and self._is_known(item):
                item = item.lstrip("# ")
            self.remarks += _REMARK.findall(item)
            item = _REMARK.sub("", item)
            if item.strip() in self.texts or _NOISE.match(item) or _is_about_the_machine(item):
                continue
            if own := self._hand_written(item, pasted):
                outputs += [own, PastedOutput(outputs[-1].role, outputs[-1].lead, pasted)]
                continue
            is_sure = self._is_printed(item, pasted)
            if is_sure or (pasted.fenced and self._may_be_printed(item)):
                outputs[-1].lines.append(item.strip("`"))
                outputs[-1].is_sure |= is_sure and (pasted.is_echo or bool(_HAS_A_VALUE.search(item)))
                continue
            if pasted.fenced:
                self.remarks.append(item)
            if not pasted.fenced or item.rstrip("* ").endswith(":") or item.startswith("#"):
                outputs.append(self._introduced_by(item, pasted))
        return [output for output in outputs if output.is_sure]

    def _introduced_by(self, words: str, pasted: Pasted) -> PastedOutput:
        role = self.reader.role_of(words)
        is_wished = pasted.section == "expected" and not re.search("(?i)actual|instead|but", words)
        if role == "seen" and is_wished and not pasted.is_echo:
            role = "expected"
        return PastedOutput(role, words, pasted)

    def _hand_written(self, item: str, pasted: Pasted) -> PastedOutput | None:
        """A value after a label that the reporter wrote, and not the script, as in "NumPy: [1 2]"."""
        found = _LABELLED.fullmatch(item)
        if not found or item.startswith(self.labels) or not is_a_value(found[2]):
            return None
        is_new = pasted.fenced and not self._is_known(found[1]) and "version" not in found[1].lower()
        if is_new or _LABELS_A_RESULT.search(found[1]):
            return replace(self._introduced_by(found[1], pasted), lines=[found[2].strip("`")], is_sure=True)
        return None

    def _is_known(self, item: str) -> bool:
        """Whether it has only words that the script or a printed value has."""
        words = _WORD.findall(re.sub(r"'[^']*'", "", item))
        return all(word in self.words or _IN_VALUES.fullmatch(word) for word in words)

    def _is_printed(self, item: str, pasted: Pasted) -> bool:
        is_known, is_labelled = self._is_known(item), item.startswith(self.labels)
        if not is_labelled and (item.endswith(":") or item.startswith("#")):
            return False  # the reporter wrote it
        if pasted.fenced:
            return is_known or (pasted.is_echo and not SENTENCE.search(item))
        starts_right = is_labelled or is_a_value(item) or pasted.is_echo
        return starts_right and is_known and bool(_HAS_A_VALUE.search(item))

    def _may_be_printed(self, item: str) -> bool:
        """Whether it starts with a print's label, is a row of a table, or ends in brackets."""
        if item.startswith("#"):
            return False
        looks_like_data = re.search(r"(?s)\S  +\S|[\[({].*[\])}]>?$", item) and not SENTENCE.search(item)
        return item.startswith(self.labels) or bool(looks_like_data)


def strings_as_output(nodes: list[ast.stmt]) -> Iterator[Pasted]:
    """People also paste the output into a long string below the code."""
    for above, node in pairwise(nodes):
        match node:
            case ast.Expr(ast.Constant(str(text))):
                yield Pasted("", ast.unparse(above), lines=text.split("\n"), fenced=True)


def _items(lines: list[str]) -> Iterator[str]:
    """The lines before any traceback, without logs. The lines of one array are joined."""
    item: list[str] = []
    depth = 0
    for above, line in pairwise(["", *lines]):
        if TRACEBACK.search(line) or FRAME.match(line):
            break
        is_quoted_source = "Warning: " in above and line.startswith("  ") and logged(above)
        if is_quoted_source or starts_log(line) or logged(line):
            continue
        if item and not (depth > 0 and re.match(r"$|[\s\[\]\d-]|array\(", line)):
            yield "\n".join(item).rstrip()
            item, depth = [], 0
        line = OUT.sub("", line[:MAX_LINE])
        if len(line) >= MAX_LINE:
            line = f"{line.rpartition(' ')[0]} ..."  # its end was cut off, perhaps inside a number
        item.append(line)
        depth += sum(map(line.count, ("(", "[", "<tf."))) - sum(map(line.count, (")", "]", ")>")))
    yield "\n".join(item).rstrip()


def _is_about_the_machine(item: str) -> bool:
    cleaned = clean(item)
    return not cleaned.strip() or bool(re.search(r"<(?:version|path|address)>|calDevice\(", cleaned))


def remarks_on(
    prints: list[Print], script: str, pasted: list[Pasted], reader: ValueReader
) -> dict[Print, Stated]:
    """For each print, what the comments beside it and right below it say."""
    comments, lines = comments_in(script), script.split("\n")
    # The comments at the end of a block are not in the script.
    last = {each.after: each.lines for each in pasted if each.lines[0].startswith("#")}
    found = {}
    for each in prints:
        end = end_of(each.statement)[0]
        below = list(takewhile(lambda line: line.lstrip().startswith("#"), lines[end:]))
        introduces_the_next = below and lines[end + len(below)].strip()
        below = [line.strip() for line in below or last.get(ast.unparse(each.statement), [])]
        text = "\n".join(line.lstrip("# ") for line in below if line.startswith("#"))
        text = re.sub(r"\n(?=[A-Z][a-z]+[ :])", "; ", text).replace("\n", " ")
        if introduces_the_next and not _STARTS_WITH_A_RESULT.match(text):
            text = ""
        stated = reader.stated_in([comments.get(end, ""), text[:5000]], are_comments=True)
        if stated.seen or stated.expected:
            found[each] = stated
    return found


def with_results_printed(script: str, pasted: list[Pasted], reader: ValueReader) -> str:
    """Adds a print for each value that the report shows and the script only computes."""
    nodes, comments = parse(script) or [], comments_in(script)
    # After the script, the reporter may have looked at one of its variables at a prompt.
    defined, own = names_in(nodes).defined, set(map(ast.unparse, nodes))
    typed = dict.fromkeys(each.after for each in pasted if each.is_echo and each.after not in own)
    asked = [look[0] for look in map(_LOOK.fullmatch, typed) if look and look[1] in defined]
    shows_a_result = asked or any(not each.is_about_machine for each in prints_in(nodes, reader.modules))
    edits: list[TextEdit] = []
    for node in nodes:
        match node:
            case ast.Assign([ast.Name(name)], value) if not isinstance(value, ast.Constant):
                end = end_of(node)[0]
                comment = comments.get(end, "")
                if _notes_a_result(comment, reader) or (node is nodes[-1] and not (shows_a_result or edits)):
                    added = f"print({name})  # {comment}" if comment else f"print({name})"
                    edits.append(insertion((end + 1, 0), f"{added}\n"))
    return edited(script, edits) + "".join(f"{text}\n" for text in asked)


def _notes_a_result(comment: str, reader: ValueReader) -> bool:
    """A value alone, such as a shape, usually only explains the line."""
    stated = reader.stated_in([comment], are_comments=True)
    has_a_verb = re.search(r"(?i)\b(?:returns|gives|produces|yields|got)\b", comment)
    is_wrong = stated.expected or IS_WRONG.search(comment) or "nan" in stated.seen
    return bool(stated.seen and (has_a_verb or is_wrong))


def comments_in(script: str) -> dict[int, str]:
    """The text of each comment, by the number of its line."""
    comments = {}
    with suppress(tokenize.TokenError, SyntaxError):
        for token in tokenize.generate_tokens(io.StringIO(script).readline):
            if token.type == tokenize.COMMENT:
                comments[token.start[0]] = token.string.lstrip("# ")[:1000]
    return comments
