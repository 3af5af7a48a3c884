"""What the words of a report claim: whether they are denied, where a script works, and the complaint."""

import re
from collections.abc import Iterator
from enum import Flag, auto

NOT = r"(?:\b(?:not|never|no longer)\b|n['\u2019]t)"
# These end where the words that they govern begin. "Not only" denies nothing.
_DENIAL = re.compile(
    rf"(?i)(?:{NOT}(?! only)|\b(?:cannot|neither|nor|nothing|stop(?:s|ped)|far from))"
    r"(?: \w+){0,3} \W{0,2}$|\bno $"
)
_HYPOTHETICAL = re.compile(
    rf"(?i)(?:\b(?:should|expect\w*|would|ought|instead of|rather than|without|no|fails to)\b|{NOT})"
    r"(?:(?!\bbut\b|, (?:it|the)\b)[^.;:]){0,50}$|\bexpected(?: \w+)?: \W{0,2}$"
)

_WORKS = re.compile(
    r"(?i)(?<![\\/])\b(?:works?|worked|working|fine|ok|okay|good|pass(?:es|ed)?|fixed|unaffected"
    r"|it (?:was|gave|returned|printed)(?! (?:also|seen|found|tested|built|installed|introduced))"
    r"|used to|(?:it|this) ran(?= (?:with|on|in) )"
    r"|regression (?:from|against|compared)|downgrad\w+|revert\w*|up to|previous|old)\b"
)
_NOT_SEEN = re.compile(
    rf"(?i)(?:{NOT}|\bcannot) (?:happen|occur|crash|fail|raise|appear|present|affect|impact|reproduc|broken)"
    r"|\b(?:no|without(?: any?)?) (?:such )?(?:error|problem|issue|crash)"
)
_BROKEN = re.compile(r"(?i)fail|crash|broke|error|raise|abort")
_CLAUSES = re.compile(r"[;!?]\s|,\s(?!it\b)|\.\s|\s(?:but|while|whereas|and|vs\.?)\s|\)\s|\((?=[a-z ]*\d)")

_WRONG_VALUE = re.compile(
    r"(?i)\b(?:wrong|incorrect|not correct|inaccurate|inconsisten\w+|different|differs?|mismatch\w*"
    r"|unexpected|silently)\b[^.]{0,40}"
    r"\b(?:results?|values?|outputs?|answers?|gradients?|shapes?|dtypes?|between|from)\b"
    r"|\b(?:results?|values?|outputs?|gradients?)\b[^.]{0,30}\b(?:wrong|incorrect|differ\w*|inconsistent)"
    r"|\b(?:returns?|prints?|gives?|produces?|outputs?) (?:(?!Error)[^.]){0,40}(?:\bnan\b|\binf\b|instead of)"
)
_OBJECTION = re.compile(
    r"(?i)\b(?:wrong|incorrect|inaccura|imprecis|erroneous|inconsisten|unexpected|instead|differ|mismatch"
    r"|disagree|discrepan|deviat|diverge|contradict|violat|nan\b)"
    rf"|{NOT} (?:\w+ )?(?:match|agree|equal|correct|right|accurate|consistent|the same|as expected)"
    # An earlier release gave something else:
    r"|\b(?:used to|no longer) (?:be|give|return|print|produce)|\bit (?:was|gave|returned|printed) [-`\[(\d]"
    r"|\b(?:result|value|output)s? (?:\w+ )?chang"
)
_SLOW = re.compile(
    r"(?i)\bslow(?:er|down|ly|ness)?\b|\b(?:performance|speed) (?:regression|drop|degradation)"
    r"|\b(?:\d+(?:\.\d+)? ?(?:x|times)|much|twice as) long(?:er)?\b|\btakes (?:\w+ )?(?:longer|too long)\b"
)
_GROWS = re.compile(
    r"(?i)\b(?:memory|RAM|RSS)[ -]leak|\bleak(?:s|ing|ed)?\b[^.\n]{0,20}\b(?:memory|RAM|[KMG]i?B)\b"
    r"|\b(?:memory|RAM|RSS)\b[^.\n]{0,50}\b(?:grow(?:s|ing|th)?|increas(?:es|ing)|climb(?:s|ing)|ris(?:es|ing)"
    r"|go(?:es|ing) up|(?:never|not) (?:freed|released))\b|\b(?:growing|increasing) (?:memory|RAM|RSS)\b"
)
_GPU_MEMORY = re.compile(r"(?i)\b(?:GPU|CUDA|device)[ -](?:memory|RAM)|\bVRAM\b|set_memory_growth")
_FAILS = re.compile(
    r"(?i)\bfail(?:s|ed|ing)\b(?! to\b)|\bcrash(?:e[sd]|ing)?\b|\berrors out\b"
    r"|\b(?:rais\w+|throws?|gives?|gets?|got|getting) (?:an?|the|this) "
    r"(?:following )?(?:error|exception)\b(?! of\b)"
)
_DIES = re.compile(r"(?i)\bcrash(?:e[sd]|ing)?\b|\bdie[sd]\b|\b(?:kills|takes down) the\b")
_AN_ERROR = r"(?:an? |any |the )?(?:\w+ )?`?[\w.]*(?:error|exception)"
_LACKS_AN_ERROR = re.compile(
    rf"(?i)\b(?:should|must|ought to|supposed to|expect\w*(?: \S+){{0,3}} to) (?:also )?"
    rf"(?:(?:raise|throw|report|give) {_AN_ERROR}|be rejected|reject\b|(?:raise|throw)(?:[.,]|$))"
    rf"|\b(?:expect(?:ed)?|should (?:get|be)) an? `?[\w.]*(?:error|exception)\b(?! of| message)"
    r"|\b(?:lacks?|missing|no) (?:an? )?(?:input |argument |parameter )?validation"
    r"|\bsilently accept|\baccepts? (?:an? )?(?:invalid|illegal)"
    rf"|(?:(?:does|did) ?{NOT}|fails to) (?:(?:raise|throw) {_AN_ERROR}|validate|reject)",
    re.MULTILINE,
)
_WAY_TO_RUN = re.compile(
    r"(?i)\b(?:xla|jit(?:_compile)?|eager(?:ly)?|graph mode|tf\.function|(?:tf ?)?lite|compiled?"
    r"|[cg]pu|back ?ends?)\b"
)
_WAYS_DIFFER = re.compile(
    r"(?i)\b(?:succeed\w*|accepts?|silently|inconsisten\w+|differ\w*|discrepanc\w+|mismatch\w*|disagree\w*)\b"
    rf"|(?:{NOT}|cannot) (?:check|detect|catch)|\b(?:without|no) (?:an? |any )?(?:error|exception)"
)


def is_denied(before: str) -> bool:
    """Whether the words that come next are denied, as in "is still not fixed" or "never worked"."""
    return bool(_DENIAL.search(before[-80:]))


def is_hypothetical(before: str) -> bool:
    """Whether the words that come next are only wished for, or denied."""
    return bool(_HYPOTHETICAL.search(before[-70:]))


def asserted(pattern: re.Pattern[str], *lines: str) -> re.Match[str] | None:
    """The first match that one of the lines states as a fact."""
    matches = (found for line in lines for found in pattern.finditer(line))
    return next((found for found in matches if not is_hypothetical(found.string[: found.start()])), None)


def says_it_works(clause: str) -> bool:
    return bool(_NOT_SEEN.search(clause) or (_WORKS.search(clause) and not says_it_is_broken(clause)))


def says_it_is_broken(clause: str) -> bool:
    denied = any(is_denied(clause[: found.start()]) for found in _WORKS.finditer(clause))
    return denied or bool(_BROKEN.search(clause))


def objects_to_a_result(prose: str) -> bool:
    """Looser than `Complaint.WRONG_VALUE`, for a report whose script is known to end without an error."""
    return bool(_OBJECTION.search(prose))


def clauses_of(line: str) -> Iterator[tuple[str, bool]]:
    """Each clause, and whether it says that the script works. A mere "and 2.10" continues the last one."""
    works = False
    for clause in _CLAUSES.split(line):
        if re.search(r"[a-z]{2} [a-z]{2}|fail|work|fine", clause):
            works = says_it_works(clause)
        yield clause, works


def affected(line: str) -> Iterator[str]:
    """The clauses of a line, except those that say where the script works."""
    return (clause for clause, works in clauses_of(line) if not works)


class Complaint(Flag):
    """What a report complains of. It may be several things, or none."""

    WRONG_VALUE = auto()
    SLOW = auto()
    LEAK = auto()
    GPU_LEAK = auto()
    FAILS = auto()
    DIES = auto()
    NO_ERROR = auto()  # bad input is accepted
    TWO_WAYS = auto()  # one way to run the code may raise an error that another way lacks
    COST = SLOW | LEAK | GPU_LEAK


def complaint_in(prose: str) -> Complaint:
    """The first line of `prose` is the title."""
    lines = prose.split("\n")
    title = lines[0] if len(lines) > 1 else ""
    leaks = [line for line in lines if asserted(_GROWS, line.replace("memory growth to", ""))]
    on_gpu = any(map(_GPU_MEMORY.search, leaks))
    no_error = _LACKS_AN_ERROR.search(prose)
    said = {
        Complaint.WRONG_VALUE: _WRONG_VALUE.search(title if _SLOW.search(title) else prose),
        Complaint.SLOW: asserted(_SLOW, *lines),
        Complaint.LEAK: leaks and not on_gpu,
        Complaint.GPU_LEAK: on_gpu,
        Complaint.FAILS: asserted(_FAILS, *lines),
        Complaint.DIES: asserted(_DIES, *lines),
        Complaint.NO_ERROR: no_error,
        Complaint.TWO_WAYS: (no_error or _WAYS_DIFFER.search(title)) and _WAY_TO_RUN.search(prose),
    }
    return Complaint(sum(each.value for each in said if said[each]))
