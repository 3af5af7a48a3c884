"""Finds the symptom in a report's log or, if it has none, in its prose."""

import re
from dataclasses import dataclass
from itertools import pairwise

from farm.importer.logs import EXCEPTION, FRAME, MAX_LINE, TRACEBACK, logged
from farm.importer.phrases import check_of, escape, phrase_of
from farm.model.verdict import Pattern, Rule

# A crash is usually fixed by an input check that raises one of these. An error from a changed API is no fix.
REFUSAL = Pattern(
    "exception",
    r"\A(InvalidArgument|OutOfRange|Unimplemented|FailedPrecondition|ResourceExhausted|Internal|Value|Overflow)"
    r"Error\b(?!.*(keyword arg|Keras))",
)
FROM_LOG = "the log"
CATCHES = re.compile(r"(?m)^[ \t]*except\b")
_CRASH = re.compile(
    r"Segmentation fault|Floating point exception|Bus error|Illegal instruction|[Cc]ore dumped|Abort trap"
    r"|^\W*Aborted\W*$|Fatal Python error|terminate called|double free"
    r"|\bSIG(?:SEGV|ABRT|FPE|BUS|ILL)\b"
    r"|(?:[Ee]xit|return)(?:(?:s|ed) with)?[ _]?(?:code|status)\W{0,3}"
    r"(?:13[4569]|-(?:6|8|11)|-107374\d+)\b"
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
    r"|(?:kernel|session|interpreter) (?:die[sd]|crash)",
    re.IGNORECASE,
)
_SAYS_KILLED = re.compile(
    r"(?i)\b(?:is|was|gets?|got|being|process|oom)[ -]+\W?killed\b|oom.killer|exceeds the memory limit"
)
_SAYS_HANG = re.compile(
    r"(?i)\bhang(?:s|ing)?\b|deadlock|never (?:returns|finishes|ends|terminates)|\bfreezes\b"
    r"|(?:infinite|endless) loop"
)
_SAYS_RAISES = re.compile(
    r"(?i:rais\w+|throws?|thrown|(?:fail|crash)\w* with|gives?|gets?|got|causes?|results in)"
    r" (?:an? |the )?\W{0,2}(?:\w+\.)*([A-Z]\w+Error)\b"
)
# A sentence about what ought to happen, or does not.
_HYPOTHETICAL = re.compile(
    r"(?i)(?:\b(?:should|expect\w*|would|ought|instead of|rather than|without|not|no|never|fails to)\b|n't)"
    r"(?:(?!\bbut\b|, (?:it|the)\b)[^.;:]){0,50}$|\bexpected(?: \w+)?: \W{0,2}$"
)
_WRONG_VALUE = re.compile(
    r"(?i)\b(?:wrong|incorrect|inconsisten\w+|different|differs?|mismatch\w*|unexpected|silently)\b[^.]{0,40}"
    r"\b(?:results?|values?|outputs?|answers?|gradients?|shapes?|dtypes?|between|from)\b"
    r"|\b(?:results?|values?|outputs?|gradients?)\b[^.]{0,30}\b(?:wrong|incorrect|differ\w*|inconsistent)"
    r"|\b(?:returns?|prints?|gives?|produces?|outputs?) (?:(?!Error)[^.]){0,40}(?:\bnan\b|\binf\b|instead of)"
)
_SLOW = re.compile(
    r"(?i)\bslow(?:er|down|ly)?\b|memory (?:leak|grow|usage)|\bleaks?\b|performance regression"
)
_SAYS_IT_FAILS = re.compile(
    r"(?i)\bfail(?:s|ed|ing)\b(?! to\b)|\bcrash(?:e[sd]|ing)?\b|\berrors out\b"
    r"|\b(?:rais\w+|throws?|gives?|gets?|got|getting) (?:an?|the|this) "
    r"(?:following )?(?:error|exception)\b(?! of\b)"
)
_SAYS_IT_DIES = re.compile(r"(?i)\bcrash(?:e[sd]|ing)?\b|\bdie[sd]\b|\b(?:kills|takes down) the\b")
# Messages that only announce the real one, further down.
_WRAPPER = re.compile(
    r"(?:in (?:user|converted) code|Graph execution error|Exception encountered when calling.*"
    r"|\d+ root error\(s\) found|Detected at node.*|Traceback.*|)[.:]?"
)
# Harmless lines that TensorFlow logs when it starts, each with the words that a report about it would use.
_NOISE = tuple(
    (re.compile(line), re.compile(words, re.IGNORECASE))
    for line, words in (
        (
            r"Unable to register cu\w+ factory",
            r"factor(?:y|ies)|unable to register|already (?:been )?registered",
        ),
        (r"computation placer already registered", r"computation placer"),
        (r"TF-TRT|TensorRT|libnvinfer", r"TF-TRT|TensorRT|libnvinfer"),
        (r"oneDNN", r"oneDNN (?:message|log|warning)"),
        (r"cuInit|CUDA_ERROR_NO_DEVICE", r"cuInit"),
        (
            r"Could not (?:load dynamic library|find cuda drivers)|Cannot dlopen",
            r"dynamic library|dlopen|dlerror",
        ),
        (r"NUMA", r"(?!)"),
        (r"is deprecated|absl::InitializeLog|cpu_feature_guard|All log messages", r"deprecat"),
    )
)
_ABOUT_A_MESSAGE = re.compile(r"(?i)\b(?:warn\w*|log(?:s|ged|ging)?|messages?|errors?|spam\w*|stderr)\b")
_STATUS = re.compile(r"\b(?:INVALID_ARGUMENT|OUT_OF_RANGE|INTERNAL|Invalid argument|Out of range): ")
_Found = tuple[list[Pattern], str]  # the patterns of a symptom, and the line that showed it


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


def symptom_of(output: list[str], prose: str, code: str) -> Symptom:
    """`output` is all of the post that is not code, and `prose` the part that a person wrote."""
    wrong_value = _WRONG_VALUE.search(prose)
    unseen = "a wrong value" if wrong_value else "speed or memory" if _SLOW.search(prose) else None
    # In "Eager raises, but XLA returns a value", the exception is correct, unless it ended the script.
    raised = any(EXCEPTION.match(line.lstrip(" `>")) for line in output)
    compares = wrong_value and (CATCHES.search(code) or not raised)
    for origin, lines in ((FROM_LOG, output), ("a comment in the code", _remarks(code))):
        if found := _crash_or_kill(lines) or (not compares and _exceptions(lines, code)):
            return _symptom(*found, origin)
    if (found := _said(prose)) and not (unseen and found[0][0].kind != "crash"):
        return _symptom(*found, "the report's words")
    if found := _message([*output, *_remarks(code)], prose, code, quoted_only=bool(unseen)):
        return _symptom(*found, FROM_LOG)
    fails = any(_asserted(_SAYS_IT_FAILS, line) for line in prose.split("\n"))
    dies = any(_asserted(_SAYS_IT_DIES, line) for line in prose.split("\n"))
    return Symptom(
        Rule(),
        unseen=unseen,
        says_it_fails=fails,
        says_it_dies=dies,
        says_slow=bool(unseen and not wrong_value),
        says_wrong_value=bool(wrong_value),
    )


def _symptom(patterns: list[Pattern], evidence: str, origin: str) -> Symptom:
    accept = (REFUSAL,) if patterns[0].kind == "crash" else ()
    return Symptom(Rule(tuple(dict.fromkeys(patterns)), accept), origin, evidence.strip()[:300])


def _remarks(code: str) -> list[str]:
    """The comments and long strings of the code, where people paste logs too."""
    strings = re.split("\"\"\"|'''", code)[1::2]
    lines = [line.partition("#")[2].removeprefix(" ") for line in code.split("\n") if "#" in line]
    return [line[:MAX_LINE] for line in (*lines, *"\n".join(strings).split("\n"))]


def _asserted(pattern: re.Pattern[str], line: str) -> re.Match[str] | None:
    """The first match that the line states as a fact."""
    for found in pattern.finditer(line):
        if not _HYPOTHETICAL.search(line[max(0, found.start() - 70) : found.start()]):
            return found
    return None


def _crash_or_kill(lines: list[str]) -> _Found | None:
    for line in lines:
        level, text = logged(line) or ("", "")
        # Newer releases turn some failed checks into exceptions that quote them.
        if level == "F" or (not level and "Check failed: " in line and not EXCEPTION.search(line)):
            match = check_of(line) or phrase_of(text.split(" status:")[0]) or None
            return [Pattern("crash", match)], text or line
    for line in lines:
        if found := _asserted(_KILLED, line):
            return [Pattern("oom")], found[0]
    # A crash that a sentence mentions may be another bug, so a pasted traceback is preferred.
    pasted = any(TRACEBACK.search(line) for line in lines)
    for line in lines:
        if (found := _asserted(_CRASH, line)) and not (pasted and len(line[: found.start()].split()) > 5):
            return [Pattern("crash")], found[0]
    return None


def _exceptions(lines: list[str], code: str) -> _Found | None:
    """The last exception of each chain. Those that a sentence quotes count only if none was pasted."""
    pasted: list[tuple[str, str]] = []
    quoted: list[tuple[str, str]] = []
    ignored = False
    for index, line in enumerate(lines):
        if re.match(r"\s*(?:During handling of the above|The above exception was the direct)", line):
            del pasted[-1:]
        ignored |= line.startswith("Exception ignored")
        line = line[1:].partition("` ")[0] if re.match(r"`[\w.]+: ", line) else line
        found = None if FRAME.match(line) or logged(line) else _asserted(EXCEPTION, line)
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
    if not raised:
        return None
    if raised[-1][0] == "KeyboardInterrupt":
        return [Pattern("timeout")], "KeyboardInterrupt"
    patterns = [pattern for kind, message in raised for pattern in _raising(kind, message, code)]
    return patterns, ": ".join(filter(None, raised[0]))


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
    if CATCHES.search(code):  # the script may print it and exit 0
        prints_message = re.search(r"\{e\w*[}!]|\be\w*\)\)", code)
        if ".__name__" in code and kind not in code and not prints_message:
            patterns.append(Pattern("output", kind))
        elif len(phrase) > 12:
            patterns.append(Pattern("output", phrase))
    return patterns


def _said(prose: str) -> _Found | None:
    lines = prose.split("\n")
    for words, pattern in (
        (_SAYS_CRASH, Pattern("crash")),
        (_SAYS_KILLED, Pattern("oom")),
        (_SAYS_RAISES, None),
        (_SAYS_HANG, Pattern("timeout")),
    ):
        for line in lines:
            if found := _asserted(words, line):
                return [pattern or Pattern("exception", found[1])], line
    return None


def _message(lines: list[str], prose: str, code: str, *, quoted_only: bool) -> _Found | None:
    """A line logged by a script that exits 0. Logs are full of lines that the report is not about."""
    only_starts_up = not re.search(r"\b(?!print|list_\w+_devices|len|is_gpu_available)\w+\(", code)
    quoted_only &= not only_starts_up  # such a script has no value to get wrong
    about_message = bool(_ABOUT_A_MESSAGE.search(prose))
    said = prose.lower()
    best_rank, message = 0, ""
    for level, text in list(dict.fromkeys(filter(None, map(logged, lines))))[:200]:
        words = re.findall(r"[a-z]+", text.lower())[:30]
        quoted = any(" ".join(words[i : i + 4]) in said for i in range(len(words) - 3))
        if noise := next((meant for line, meant in _NOISE if line.search(text)), None):
            meant = quoted or noise.search(prose) or (only_starts_up and about_message and level == "E")
            rank = 1 + ("cuDNN" in text) if meant and not quoted_only and (only_starts_up or quoted) else 0
        else:
            rank = 4 if quoted else 0 if quoted_only else {"E": 3, "W": about_message}.get(level, 0)
        if rank > best_rank and phrase_of(text):
            best_rank, message = rank, text
    if not best_rank:
        return None
    factory = re.search(r"Unable to register \w+ factory", message)
    # The executor puts its own words before an op's error, and they change more often.
    tail = _STATUS.split(message)[-1]
    match = escape(factory[0]) if factory else phrase_of(tail) or phrase_of(message)
    return [Pattern("output", match)], message
