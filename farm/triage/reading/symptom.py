"""Finds the symptom in a report's log or, if it has none, in its prose."""

import re
from dataclasses import dataclass, replace
from itertools import pairwise

from farm.model.verdict import Pattern, Rule
from farm.triage.reading.complaints import Complaint, asserted, complaint_in
from farm.triage.reading.logs import EXCEPTION, FRAME, MAX_LINE, TRACEBACK, logged
from farm.triage.reading.messages import (
    Found,
    caught_message,
    logged_message,
    unlabelled_error,
    warning_with_traceback,
)
from farm.triage.reading.phrases import check_of, phrase_of
from farm.triage.reading.values import WrongValue

# A crash is usually fixed by an input check that raises one of these. An error from a changed API is no fix.
REFUSAL = Pattern(
    "exception",
    r"\A(InvalidArgument|OutOfRange|Unimplemented|FailedPrecondition|ResourceExhausted|Internal|Value|Overflow)"
    r"Error\b(?!.*(keyword arg|Keras))",
)
_REFUSALS = (REFUSAL, Pattern("exception", r"\ATypeError\b(?!.*(argument'|keyword|positional|Keras))"))
NO_ERROR = Pattern("output", "the script raised no error")  # a line that farm adds to the script prints this
_GROWTH = Pattern("growth")
FROM_LOG, _FROM_WORDS = "the log", "the report's words"
_REPEATS = re.compile(r"(?m)^[ \t]*(?:for|while) |\.fit\(")
_RAN_OUT = re.compile(r"^oom|ResourceExhausted|MemoryError|bad_alloc")
_SAYS_NAN_LOSS = re.compile(r"(?i)\bloss\b[^.]{0,25}\bnan\b|\bnan (?:\w+ )?loss")
# Colab's log also holds the errors of its own server. When the kernel restarts, it does not say why.
_NOTEBOOK_SERVER = re.compile(r'"type":"jupyter"|\b(?:tornado|zmq)\.')
_KERNEL_RESTARTED = re.compile(r"KernelRestarter: restarting kernel")
# An exception whose name does not end in "Error", such as torch._dynamo.exc.Unsupported.
_OTHER_EXCEPTION = re.compile(r"(?:[a-z_]\w*\.)*(?P<type>[A-Z][a-z]\w+): +(?P<message>\S.*)")
CATCHES = re.compile(r"(?m)^[ \t]*except\b")
_CRASH = re.compile(
    r"Segmentation fault|Floating point exception|Bus error|Illegal instruction|[Cc]ore dumped|Abort trap"
    r"|^\W*Aborted\W*$|Fatal Python error|terminate called|double free"
    r"|\bSIG(?:SEGV|ABRT|FPE|BUS|ILL)\b"
    r"|(?:[Ee]xit|return)(?:(?:s|ed) with)?[ _]?(?:code|status)\W{0,3}"
    r"(?:13[4569]|-(?:6|8|11)|-107374\d+)\b"
    r"|Speicherzugriffsfehler|Speicherabzug|Erreur de segmentation|`core' generado"
    r"|AddressSanitizer|zsh: (?:abort|segmentation)|Windows fatal exception"
)
_KILLED = re.compile(
    r"(?:^\W*|\d +|zsh: )[Kk]illed(?:\W*$|: 9|\s{2,}| +python)"
    r"|OOMKilled|oom-kill|Out of memory: Kill|\bSIGKILL\b"
    r"|(?i:exit|return)(?:s|ed)?(?: with)?[ _]?(?i:code|status)?\W{0,3}137\b"
)
_SAYS_CRASH = re.compile(
    r"seg(?:mentation)?[ -]?fault|core.?dump|\babort(?:s|ed)?\b|check.?fail|floating.point exception"
    r"|\bFPE\b|null.?pointer deref|(?:heap|stack).buffer.overflow"
    r"|(?:kernel|session|interpreter) (?:die[sd]|crash)"
    r"|silently (?:stops?|exits?|kills?|dies|terminates?)\b|(?:exits|dies|terminates) silently",
    re.IGNORECASE,
)
_SHOULD_NOT_CRASH = re.compile(
    r"(?i)\b(?:should|expect\w*)\b[^.]{0,60}\b(?:error|exception)[^.]{0,30}"
    r"\b(?:instead of|rather than|not) (?:an? )?(?:crash|abort|seg)"
)
_SAYS_KILLED = re.compile(
    r"(?i)\b(?:is|was|gets?|got|being|process|oom)[ -]+\W?killed\b|oom.killer|exceeds the memory limit"
    r"|using all available RAM"
)
_SAYS_HANG = re.compile(
    r"(?i)\bhang(?:s|ing)?\b|deadlock|never (?:returns|finishes|ends|terminates)|\bfreezes\b"
    r"|(?:infinite|endless) loop|\block(?:s )?up\b|(?:runs|blocks|waits|stuck) (?:forever|indefinitely)"
)
_SAYS_RAISES = re.compile(
    r"(?i:rais\w+|throws?|thrown|(?:fail|crash)\w* with|gives?|gets?|got|causes?|results in)"
    r" (?:an? |the )?\W{0,2}(?:\w+\.)*([A-Z]\w+Error)\b"
)
# Messages that only announce the real one, further down.
_WRAPPER = re.compile(
    r"(?:in (?:user|converted) code|Graph execution error|Exception encountered when calling.*"
    r"|\d+ root error\(s\) found|Detected at node.*|Traceback.*|)[.:]?"
)


@dataclass(frozen=True)
class Symptom:
    rule: Rule
    origin: str = ""  # where it was read, in words
    evidence: str = ""  # the line that showed it
    unseen: str | None = None  # what the report is about, if a run cannot show that
    # What the prose says, if the report gives no symptom.
    says_it_fails: bool = False
    says_it_dies: bool = False
    says_slow: bool = False  # the header then has `metric = "rest"`
    says_wrong_value: bool = False  # whether or not the report shows the value
    may_be_right: bool = False  # the exception is the symptom only while another way to run the code lacks it


def symptom_of(output: list[str], prose: str, code: str, value: WrongValue | None = None) -> Symptom:
    """`output` is all of the post that is not code, and `prose` the part that a person wrote."""
    complaint = complaint_in(prose)
    symptom = _first_symptom(output, prose, code, complaint, value)
    shows_both = complaint.compares_errors and CATCHES.search(code)
    if symptom is None and shows_both and (found := _any_error(output, code)):
        symptom = _symptom(*found, FROM_LOG)
    if symptom is None:
        about_cost = complaint.slow or complaint.grows or complaint.grows_on_gpu
        return Symptom(
            Rule(),
            unseen="a wrong value" if complaint.wrong_value else "speed or memory" if about_cost else None,
            says_it_fails=complaint.fails,
            says_it_dies=complaint.dies,
            says_slow=complaint.slow and not complaint.wrong_value,
            says_wrong_value=complaint.wrong_value,
        )
    is_a_check = symptom.evidence.startswith("AssertionError") and complaint.wrong_value
    is_raised = symptom.rule.symptom[0].kind == "exception" and "AssertionError" not in symptom.evidence
    return replace(
        symptom,
        says_wrong_value=bool(symptom.rule.wrong_values) or is_a_check,
        may_be_right=complaint.compares_errors and is_raised,
    )


def _first_symptom(
    output: list[str], prose: str, code: str, complaint: Complaint, value: WrongValue | None
) -> Symptom | None:
    remarks = _remarks(code)
    grows = complaint.grows and _REPEATS.search(code)
    # In "Eager raises, but XLA returns a value", the exception is correct, unless it ended the script.
    raised = any(EXCEPTION.match(line.lstrip(" `>")) for line in output)
    compares = complaint.wrong_value and (bool(CATCHES.search(code)) or not raised)
    shows_what_is_accepted = complaint.lacks_an_error and complaint.runs_through and value is not None
    compares |= complaint.lacks_an_error_in_title or shows_what_is_accepted
    for origin, lines in ((FROM_LOG, output), ("a comment in the code", remarks)):
        found = _crash_or_kill(lines) or (complaint.warns and warning_with_traceback(lines, prose))
        if found := found or (not compares and _any_error(lines, code)):
            ran_out = grows and _RAN_OUT.search(f"{found[0][0].kind} {found[1]}")
            return _symptom([_GROWTH, *found[0]] if ran_out else found[0], found[1], origin)
    if grows:
        return _symptom([_GROWTH], "", _FROM_WORDS)
    is_silent = complaint.wrong_value or complaint.slow or complaint.grows or complaint.grows_on_gpu
    if (found := _said(prose)) and not (
        (is_silent or complaint.lacks_an_error) and found[0][0].kind != "crash"
    ):
        return _symptom(*found, _FROM_WORDS)
    about_value = is_silent or (value and (complaint.doubts_a_value or complaint.lacks_an_error))
    if found := logged_message([*output, *remarks], prose, code, quoted_only=bool(about_value)):
        return _symptom(*found, FROM_LOG)
    if not (about_value or complaint.lacks_an_error) and (found := unlabelled_error(output, prose)):
        return _symptom(*found, FROM_LOG)
    if value and _is_the_complaint(value, complaint):
        return Symptom(
            replace(value.rule, accept=_REFUSALS if complaint.lacks_an_error else ()), value.origin
        )
    if found := _loss_is_nan(output, prose, code):
        return _symptom(*found, _FROM_WORDS)
    if complaint.lacks_an_error and not (raised or complaint.fails or CATCHES.search(code)):
        return Symptom(Rule((NO_ERROR,), _REFUSALS), _FROM_WORDS)
    return None


def _is_the_complaint(value: WrongValue, complaint: Complaint) -> bool:
    """A script also prints values before it fails, or while it is slow."""
    if complaint.wrong_value or complaint.lacks_an_error:
        return True
    if complaint.dies or complaint.slow or complaint.grows or complaint.grows_on_gpu:
        return False
    says_more = complaint.fails or complaint.title_says_error or complaint.warns
    return bool(complaint.doubts_a_value or value.rule.expected) or not says_more


def _symptom(patterns: list[Pattern], evidence: str, origin: str) -> Symptom:
    accept = (REFUSAL,) if patterns[0].kind == "crash" else ()
    return Symptom(Rule(tuple(dict.fromkeys(patterns)), accept), origin, evidence.strip()[:300])


def _loss_is_nan(output: list[str], prose: str, code: str) -> Found | None:
    """Keras shows the loss in its progress lines, which are not compared as values."""
    shows_progress = ".fit(" in code and not re.search(r"verbose ?= ?(?:0|False)", code)
    says_nan = any(asserted(_SAYS_NAN_LOSS, line) for line in prose.split("\n"))
    pasted = "nan" in prose.lower() and any("loss: nan" in line for line in output)
    return (
        ([Pattern("output", "loss: nan")], "loss: nan") if shows_progress and (says_nan or pasted) else None
    )


def _any_error(lines: list[str], code: str) -> Found | None:
    return _exceptions(lines, code) or _caught_error(lines, code)


def _caught_error(lines: list[str], code: str) -> Found | None:
    """An error that an `except` block printed without its type."""
    printed = caught_message(lines, code) if CATCHES.search(code) else None
    message = _real_message(printed[0], printed[1:]) if printed else ""
    phrase = phrase_of(message)
    return ([Pattern("exception", phrase), Pattern("output", phrase)], message) if len(phrase) > 12 else None


def _remarks(code: str) -> list[str]:
    """The comments and long strings of the code, where people paste logs too."""
    strings = re.split("\"\"\"|'''", code)[1::2]
    lines = [line.partition("#")[2].removeprefix(" ") for line in code.split("\n") if "#" in line]
    return [line[:MAX_LINE] for line in (*lines, *"\n".join(strings).split("\n"))]


def _crash_or_kill(lines: list[str]) -> Found | None:
    for line in lines:
        level, text = logged(line) or ("", "")
        # Newer releases turn some failed checks into exceptions that quote them.
        if level == "F" or (not level and "Check failed: " in line and not EXCEPTION.search(line)):
            match = check_of(line) or phrase_of(text.split(" status:")[0]) or None
            return [Pattern("crash", match)], text or line
    for line in lines:
        if found := asserted(_KILLED, line):
            return [Pattern("oom")], found[0]
    # A crash that a sentence mentions may be another bug, so a pasted traceback is preferred.
    pasted = any(TRACEBACK.search(line) for line in lines)
    for line in lines:
        if (found := asserted(_CRASH, line)) and not (pasted and len(line[: found.start()].split()) > 5):
            return [Pattern("crash")], found[0]
    if restarted := next(filter(None, map(_KERNEL_RESTARTED.search, lines)), None):
        return [Pattern("crash"), Pattern("oom")], restarted[0]
    return None


def _exceptions(lines: list[str], code: str) -> Found | None:
    """The last exception of each chain. Those that a sentence quotes count only if none was pasted."""
    pasted: list[tuple[str, str]] = []
    quoted: list[tuple[str, str]] = []
    ignored = False
    for index, line in enumerate(lines):
        if re.match(r"\s*(?:During handling of the above|The above exception was the direct)", line):
            del pasted[-1:]
        ignored |= line.startswith("Exception ignored")
        line = line[1:].partition("` ")[0] if re.match(r"`[\w.]+: ", line) else line
        found = _exception_at(lines, index, line)
        if not found or found["type"] == "Error":
            continue
        before = line[: found.start()].strip(" \t>`*#\"'")
        if ignored or (found["message"] is None and not _ends_traceback(lines, index, before)):
            ignored = False
        elif not before or before == "E":  # pytest's mark
            if line[:1] in " \t" and pasted and pasted[-1][0] == found["type"]:
                pasted.pop()  # autograph repeats the type before the real message
            message = _real_message(found["message"] or "", lines[index + 1 : index + 200])
            pasted.append((found["type"], message))
        elif not re.search(r"\b(?:raise|except)\b", before):
            closing = line[found.start() - 1]
            message = found["message"].partition(closing)[0] if closing in '`"' else _clause(found["message"])
            quoted.append((found["type"], message))
        if len(pasted) + len(quoted) > 40:
            break
    typos = [one for one in pasted if one[0] in ("NameError", "SyntaxError")]  # typed at a prompt
    raised = [one for one in dict.fromkeys(pasted or quoted[:1]) if one not in typos][:3] or typos[:1]
    with_words = {kind for kind, message in raised if phrase_of(message)}
    raised = [(kind, message) for kind, message in raised if phrase_of(message) or kind not in with_words]
    if not raised:
        return None
    if raised[-1][0] == "KeyboardInterrupt":
        return [Pattern("timeout")], "KeyboardInterrupt"
    patterns = [pattern for kind, message in raised for pattern in _raising(kind, message, code)]
    return patterns, ": ".join(filter(None, raised[0]))


def _exception_at(lines: list[str], index: int, line: str) -> re.Match[str] | None:
    if FRAME.match(line) or logged(line) or _NOTEBOOK_SERVER.search(line):
        return None
    if found := asserted(EXCEPTION, line):
        return found
    other = _OTHER_EXCEPTION.match(line)
    if not other or other["type"].endswith("Warning"):
        return None
    above = lines[max(0, index - 3) : index]
    is_a_type = re.match(r"\w+\.|[A-Z][a-z]+[A-Z]", line)  # and not a word, as in "Node: a"
    ends_frames = is_a_type and above and above[-1].startswith("  ") and any(map(FRAME.match, above))
    heads_a_traceback = any(
        each.startswith(f"{other['type']}  ") for each in lines[max(0, index - 300) : index]
    )
    return other if ends_frames or heads_a_traceback else None


def _clause(message: str) -> str:
    """An unquoted message inside a sentence, without the rest of the sentence."""
    return re.split(r" (?:when|while|after|if|on|since) |, ", message)[0]


def _ends_traceback(lines: list[str], index: int, before: str) -> bool:
    """Whether a bare name such as `AssertionError` is a log's last line, and not a sentence's last word."""
    return not before and (not lines[index - 1] or any(map(FRAME.match, lines[max(0, index - 4) : index])))


def _real_message(message: str, below: list[str]) -> str:
    message = message.strip()
    if not _WRAPPER.fullmatch(message):
        return message
    for above, line in pairwise(["", *below]):
        text = re.sub(r"^\(\d+\) [A-Za-z_ ]+: +", "", line.strip())
        if FRAME.match(line) or (FRAME.match(above) and line.startswith("  ")) or text.startswith("Node: "):
            continue
        if inner := EXCEPTION.match(text):
            text = inner["message"] or ""
        if not _WRAPPER.fullmatch(text):
            # With no message of its own, an exception may be followed by anything, such as prose.
            continues = line is below[0] and re.match(r"\s|Not equal|Arrays|Items", line)
            return text if message or continues else ""
    return ""


def _raising(kind: str, message: str, code: str) -> list[Pattern]:
    phrase = phrase_of(message)
    patterns = [Pattern("exception", f"(?s){kind}.*{phrase}" if phrase else kind)]
    if CATCHES.search(code):  # the script may print it, and end with another error
        patterns.append(Pattern("output", phrase if len(phrase) > 12 else f"{kind}: .*{phrase}"))
    return patterns


def _said(prose: str) -> Found | None:
    lines = prose.split("\n")
    for words, pattern in (
        (_SAYS_CRASH, Pattern("crash")),
        (_SHOULD_NOT_CRASH, Pattern("crash")),
        (_SAYS_KILLED, Pattern("oom")),
        (_SAYS_RAISES, None),
        (_SAYS_HANG, Pattern("timeout")),
    ):
        for line in lines:
            if found := asserted(words, line):
                return [pattern or Pattern("exception", found[1])], line
    return None
