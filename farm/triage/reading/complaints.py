"""What a report complains of, as far as its sentences say."""

import re
from dataclasses import dataclass

# A sentence about what ought to happen, or does not.
_HYPOTHETICAL = re.compile(
    r"(?i)(?:\b(?:should|expect\w*|would|ought|instead of|rather than|without|not|no|never|fails to)\b|n't)"
    r"(?:(?!\bbut\b|, (?:it|the)\b)[^.;:]){0,50}$|\bexpected(?: \w+)?: \W{0,2}$"
)
_WRONG_VALUE = re.compile(
    r"(?i)\b(?:wrong|incorrect|not correct|inaccurate|inconsisten\w+|different|differs?|mismatch\w*"
    r"|unexpected|silently)\b[^.]{0,40}"
    r"\b(?:results?|values?|outputs?|answers?|gradients?|shapes?|dtypes?|between|from)\b"
    r"|\b(?:results?|values?|outputs?|gradients?)\b[^.]{0,30}\b(?:wrong|incorrect|differ\w*|inconsistent)"
    r"|\b(?:returns?|prints?|gives?|produces?|outputs?) (?:(?!Error)[^.]){0,40}(?:\bnan\b|\binf\b|instead of)"
)
_DOUBTS_A_VALUE = re.compile(
    r"(?i)\b(?:wrong(?:ly)?|incorrect(?:ly)?|nans?|(?:im)?precision|inaccura\w+|disagree\w*|discrepanc\w+"
    r"|differ(?:s|ent|ently)|inconsisten\w+|not (?:equal|the same|match)"
    r"|should (?:be|return|give|print|equal))\b"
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
    rf"|(?:(?:does|did)(?: not|n't)|fails to) (?:(?:raise|throw) {_AN_ERROR}|validate|reject)",
    re.MULTILINE,
)
_RAISES_NOTHING = re.compile(r"(?i)(?:not|n't|fails to) (?:raise|throw|reject)|silently accept")
_STARTS_WITH_ERROR = re.compile(r"(?:BUG: )?\w*(?:Error|Exception)\b")
_NAMES_AN_ERROR = re.compile(rf"^{_STARTS_WITH_ERROR.pattern}|\w[a-z]Error\b|\b(?:[Rr]aises|[Tt]hrows)\b")
_RUNS_THROUGH = re.compile(
    r"(?i)\b(?:no|without(?: an?y?)?) (?:error|exception)|\bsucce(?:ed|ss)|\bsilently\b"
    r"|\bbut\b.*\b(?:returns|runs)\b"
)
_ENDS_BADLY = re.compile(r"(?i)\b(?:crash|abort|seg(?:mentation)? ?fault|hang|check.?fail)")
_WAY_TO_RUN = re.compile(
    r"(?i)\b(?:xla|jit(?:_compile)?|eager(?:ly)?|graph mode|tf\.function|(?:tf ?)?lite|compiled?"
    r"|[cg]pu|back ?ends?)\b"
)
_WAYS_DIFFER = re.compile(
    r"(?i)\b(?:succeed\w*|accepts?|silently|inconsisten\w+|differ\w*|discrepanc\w+|mismatch\w*|disagree\w*)\b"
    r"|(?:not|n't) (?:check|detect|catch)|\b(?:without|no) (?:an? |any )?(?:error|exception)"
)
_WARNS = re.compile(r"(?i)\b\w*warn(?:s|ed|ings?)?\b")


@dataclass(frozen=True)
class Complaint:
    wrong_value: bool
    doubts_a_value: bool  # weaker words, which reports about errors use too
    slow: bool
    grows: bool  # the memory of the process
    grows_on_gpu: bool
    fails: bool
    title_says_error: bool
    dies: bool
    lacks_an_error: bool  # bad input is accepted
    lacks_an_error_in_title: bool  # a pasted exception then shows what should have happened
    runs_through: bool  # something ends without an error
    warns: bool
    compares_errors: bool  # one way to run the code may raise an error that another way lacks


def complaint_in(prose: str) -> Complaint:
    lines = prose.split("\n")

    def says(words: re.Pattern[str]) -> bool:
        return any(asserted(words, line) for line in lines)

    grows = [line for line in lines if asserted(_GROWS, line.replace("memory growth to", ""))]
    on_gpu = any(map(_GPU_MEMORY.search, grows))
    # A title that names another kind of bug outweighs a "differs" or a "wrong" further down.
    title = lines[0] if len(lines) > 1 else ""
    title_says_error = bool(asserted(_NAMES_AN_ERROR, title))
    decisive = title if title_says_error or _SLOW.search(title) else prose
    lacks_an_error = bool(_LACKS_AN_ERROR.search(prose)) and not _ENDS_BADLY.search(prose)
    ways_differ = lacks_an_error or (_WAYS_DIFFER.search(title) and not _STARTS_WITH_ERROR.match(title))
    return Complaint(
        wrong_value=bool(_WRONG_VALUE.search(decisive)) and not _STARTS_WITH_ERROR.match(title),
        doubts_a_value=bool(_DOUBTS_A_VALUE.search(prose)),
        slow=says(_SLOW),
        grows=bool(grows) and not on_gpu,
        grows_on_gpu=on_gpu,
        fails=says(_FAILS),
        title_says_error=title_says_error,
        dies=says(_DIES),
        lacks_an_error=lacks_an_error,
        lacks_an_error_in_title=bool(_RAISES_NOTHING.search(lines[0])),
        runs_through=bool(_RUNS_THROUGH.search(prose) or _RAISES_NOTHING.search(prose)),
        warns=says(_WARNS),
        compares_errors=bool(ways_differ and _WAY_TO_RUN.search(prose)),
    )


def asserted(pattern: re.Pattern[str], line: str) -> re.Match[str] | None:
    """The first match that the line states as a fact."""
    for found in pattern.finditer(line):
        if not is_hypothetical(line[: found.start()]):
            return found
    return None


def is_hypothetical(before: str) -> bool:
    """Whether the words that come next are only wished for, or denied."""
    return bool(_HYPOTHETICAL.search(before[-70:]))
