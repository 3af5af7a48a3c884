"""What a sentence says should happen. Whatever it does not recognise is `unknown`, and never ignored."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import regex

from farm.triage.reading.sentences import is_a_value, value_at_start
from farm.triage.reading.wording import NOT

# "runs": with no exception. "survives": with no crash, but an exception is allowed. "quiet": with no warning.
# "correct": a result is called wrong, and no right value is given.
WantKind = Literal["runs", "survives", "value", "correct", "raises", "warns", "quiet", "unknown"]

_QUOTED = regex.compile(
    r"""`[^`]*`|"[^"]*"|(?<!\w)'[^']*'(?!\w)|(?P<nested>[\[({](?:[^\[\](){}]++|(?&nested))*+[\])}])"""
)
_SHOULD = re.compile(
    r"(?i)\b(?:should|ought to|supposed to|(?<!as )(?<!than )expect(?:ed|ing|s|ation)?|desired"
    rf"|(?:correct|right) (?:result|value|answer|output)){NOT}?\b"
)
# These words also describe the input or what the reporter was doing, so they count only before a value.
_WEAKLY = re.compile(
    r"(?i)\b(?:must|want(?:ed)?|(?:liked?|needs?|has|meant|hoped?|used) to|instead of|rather than|previously"
    r"|docs says?|documentation says|answer is)\b"
)
_NOT_ABOUT_THE_RUN = re.compile(r"(?i)\b(?:you|we|someone|docs|documentation|inputs?|arguments?) $")
# Said of the work on the report. A clause with these words counts only if farm knows what it asks for.
_ABOUT_THE_REPORT = re.compile(
    r"(?i)\b(?:if|whether|what|how) I should\b|\bshould (?:I|we)\b(?! (?:get|see|not))"
    r"|\b(?:easy|simple|quick|trivial|small) (?:to )?fix|(?-i:\bPR\b)|\bpull request|\breproduce (?:it|th)"
    r"|\bbe (?:noted|documented|backported|looked (?:at|into))\b|\bwith the (?:snippet|script|code) above"
    r"|^\[[x ]\] I\b|^(?:n/a|see above|a clear)$"  # a form's own words, and an empty answer
)
_SURPRISE = re.compile(
    r"(?i)(?:\bis (?:this|that|it)|\b(?:this|that|it) is(?: not|n't)?)(?: the)? expected(?: behaviou?r)?\W*$"
    rf"|{NOT} expect (?:this|that)\W*$"
)
_NAMES_A_RESULT = re.compile(r"(?i)\b(?:return|give|print|output|result|value|also)")
_JOINS = re.compile(
    r"(?i),? (?:and|but|while|whereas|however|yet) |, (?!or )|; | - | (?=without .{0,20}warn)"
)
_WHAT_HAPPENS = re.compile(r"(?i)\b(?:but|while|whereas|however|yet|got|I get|actual\w*|instead|currently)\b")
_ASIDE = re.compile(r"(?i) (?:instead|rather than|because|since|so that)\b")
_NO_WARNING = re.compile(rf"(?i)(?:{NOT}|\bno|\bwithout)(?: \w+){{0,4}} `?\w*warn\w*`?")
_NO_ERROR = re.compile(
    rf"(?i)(?:{NOT}|\b(?:no|without|nothing))(?: \w+){{0,3}} `?"
    r"(?:(?P<dies>crash|abort|seg|hang)|rais|throw|[\w.]*(?:error|exception)|fail|problem|issue|happen|occur"
    r"|traceback).*"
)
_RUNS = re.compile(
    r"(?i)\b(?:works?|working|runs?|succe\w+|pass(?:es)?|complete[sd]?|finish\w*|execute[sd]?|(?:re)?load\w*"
    r"|import\w*|compile[sd]?|trains?|builds?|accept\w*|support\w*|handle[sd]?|allowed|possible|able|fine|ok"
    r"|okay|fixed|valid|normally|go away|convert\w*|save[sd]?)\b"
)
_OF_A_RESULT = re.compile(
    r"(?i)\b(?:(?:return|give|print|produce|yield|output|equal|contain|keep|stay|remain|leave|preserve|match"
    r"|show|write)s?|same|unchanged|sorted|is|are|be|has|have)\b(?! *(?:normally|$))"
)
_BEFORE_A_VALUE = re.compile(
    rf"(?:^|{_SHOULD.pattern[4:]}|{_WEAKLY.pattern[4:]}|[:=]|->"
    r"|\b(?:be|is|are|get|see|(?:return|give|print|produce|yield|output|equal|show)(?:s|ed)?)\b)"
    r"(?:[\s:=*]|->|\b(?:to|the|just|also|still|of|result|value|output|string|list|number|behaviou?r)\b)*",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Want:
    kind: WantKind
    value: str = ""  # as the report spells it. For "raises" and "warns", the names of the classes


@dataclass(frozen=True)
class Wish:
    words: str  # the clause
    wants: tuple[Want, ...]  # one of them is enough
    code: str = ""  # what the clause quotes before it says "should"


def wishes_in(text: str, *, is_answer: bool = False) -> Iterator[Wish]:
    """`is_answer`: the text stands under "Expected behavior", so it needs no word such as "should"."""
    if not (is_answer or _SHOULD.search(text) or _WEAKLY.search(text)):
        return
    for _, sentence in _split(re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.) +"), text[:3000]):
        goes_on, code = False, ""
        for joint, clause in _split(_JOINS, sentence.rstrip(".! ")):
            should = _SHOULD.search(_masked(clause))
            said = should or _WEAKLY.search(_masked(clause))
            subject = clause[: said.start()] if said else ""
            if _NOT_ABOUT_THE_RUN.search(subject):
                continue
            if not said and _WHAT_HAPPENS.search(joint + _masked(clause)):
                goes_on = False
                continue
            wants = _wants(clause, len(subject))
            is_known = all(want.kind != "unknown" for want in wants)
            # The question "Is this expected?" is about the symptom, unless its paragraph names a result.
            scope = text if _SURPRISE.search(clause) else _ABOUT_THE_REPORT.search(clause) and clause
            if not is_known and scope and not _NAMES_A_RESULT.search(scope):
                counts = False
                goes_on |= is_answer
            elif should or (is_answer and not joint):
                counts = goes_on = True
            elif said:
                counts = all(want.kind == "value" for want in wants)
            else:  # as in "should return 6 and leave its input alone"
                counts = goes_on and (is_known or bool(_OF_A_RESULT.search(_masked(clause))))
            code = _quoted_code(clause, wants) or ("" if said else code)
            if counts and not clause.rstrip("* ").endswith(":"):
                yield Wish(clause.strip(" *"), wants, code)


def _masked(text: str) -> str:
    """With the same length, and no words inside quotes or brackets."""
    return _QUOTED.sub(lambda found: "_" * len(found[0]), text)


def _split(joints: re.Pattern[str], text: str) -> Iterator[tuple[str, str]]:
    """Each piece, with the joint before it."""
    start, joint = 0, ""
    for found in joints.finditer(_masked(text)):
        yield joint, text[start : found.start()]
        start, joint = found.end(), found[0]
    yield joint, text[start:]


def _wants(clause: str, start: int) -> tuple[Want, ...]:
    """`start` is where the clause begins to say what should happen."""
    aside = _ASIDE.search(_masked(clause), start + 1)
    subject, rest = clause[:start], clause[start : aside.start() if aside else None]
    if _NO_WARNING.search(subject + rest):
        return (Want("quiet"),)
    if _NO_ERROR.search(subject):
        return (Want("runs"),)
    if _NO_ERROR.search(rest):  # "not crash or fail" is one wish
        return (_want(subject, rest),)
    return tuple(_want(subject, each) for _, each in _split(re.compile(r",? or "), rest))


def _want(subject: str, words: str) -> Want:
    no_error = _NO_ERROR.search(words)
    words = words[: no_error.start()] if no_error else words
    bare = _masked(words)
    if re.search(r"(?i)\bwarn|Warning\b", words):
        return Want("warns", " ".join(re.findall(r"\b[A-Z]\w+Warning\b", subject + words)))
    if re.search(r"(?i)\b(?:rais|throw|reject|fails?\b)|(?:error|exception)\b", words):
        return Want("raises", " ".join(re.findall(r"\b[A-Z]\w+Error\b", f"{subject} {words}")))
    if value := _value_in(words):
        return Want("value", value)
    runs = _RUNS.search(bare)
    # In "should be able to run", the word "be" says nothing of a result.
    about_a_result = _OF_A_RESULT.search(re.sub(rf"\b(?:be|is|are) (?={_RUNS.pattern[4:]})", "", bare))
    if about_a_result or not (runs or no_error):
        return Want("unknown")
    return Want("survives" if no_error and no_error["dies"] and not runs else "runs")


def _value_in(words: str) -> str | None:
    for lead in _BEFORE_A_VALUE.finditer(_masked(words)):
        if re.search(NOT, words[: lead.end()]):
            return None
        if value := literal_at_start(words[lead.end() :]):
            return value
    return None


def literal_at_start(text: str) -> str | None:
    """A value as Python prints it. Between backticks it may be any text that is not code."""
    quoted = _QUOTED.match(text)
    inner = quoted[0].strip("`") if quoted else ""
    is_text = text.rstrip(".") == f"`{inner}`" and not re.search(r"[(=]|\w\.\w", inner)
    if inner and (is_text or is_a_value(inner) or is_literal(inner)):
        return inner
    return value_at_start(text)


def is_literal(text: str) -> bool:
    try:
        ast.literal_eval(text)
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        return False
    return True


def _quoted_code(clause: str, wants: tuple[Want, ...]) -> str:
    spans = re.findall(r"`([^`]+)`", clause) or re.findall(r"^\W*([\w.]+\(.*\)) (?=should|must)", clause)
    return next((span for span in spans if all(span not in want.value for want in wants)), "")
