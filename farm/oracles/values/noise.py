"""Takes out of printed text what differs between runs or releases although the values are the same."""

import re
from collections.abc import Collection

import regex

from farm.model.text import without_decoration
from farm.subjects import LOG_LINE, PROGRESS_LINE, SUBJECTS

_FLOAT = r"\d+\.?\d*(?:e-?\d+)?"
_NOISE = tuple(
    (regex.compile(pattern), replacement)
    for pattern, replacement in (
        *(spelling for subject in SUBJECTS.values() for spelling in subject.spellings),
        (r"<(?:\w+\.)+(?=\w+ object at 0x)", "<"),  # releases move a class from one module to another
        (r"(?m)[\u2500-\u257f]|^[_=]{20,}$", " "),  # the borders of a table
        (r"(?<=\bat )0x[0-9a-fA-F]+\b|\b0x(?:0000)?[5-7][0-9a-f]{11}\b", "<address>"),
        (r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b", "<id>"),
        (r"(?<![\w/.])/(?:tmp|opt|usr|root|home|var|work)\b(?:/[\w.+-]+)*/?", "<path>"),
        (r"\(main, \w{3} +\d+ \d{4}, [\d:]+\)|\| packaged by .*|\[GCC [\d.]+\]", ""),  # from sys.version
        (r"(?<![\w.])v?\d+\.\d+\.\d+(?![\d.]*\.\d+\.)(?:[-+.]?[A-Za-z0-9]+)*", "<version>"),
    )
)
# These are taken out only if the script reads a clock, so that a result such as "2.5 s" stays a value.
_READS_A_CLOCK = re.compile(
    r"\b(?:time|timeit|perf_counter|monotonic|process_time|now|utcnow|today)\(|logging"
)
_TIMES = regex.compile(
    r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d:\d\d(?:[.,]\d+)?)?|\b\d{1,2}:\d\d:\d\d(?:\.\d+)?"
    rf"|(?<![\w.]){_FLOAT} ?(?:[mnuµ]?s|secs?|(?:milli|micro)?seconds|min|it/s)\b"
    r"|(?i)(?<=\b(?:time|elapsed|took|duration|latency)\b[A-Za-z_ ()]{0,20}[:=]? {0,3})\d+\.\d+(?:e-?\d+)?"
)
_PROGRESS_BAR = re.compile(r"\d+%\|.*\||^\d+it \[")  # tqdm
_NAMED_NUMBER = re.compile(r"[a-z\d](?:: |=)-?(?:\d+\.\d|nan)")  # such as "loss: 0.25"
_WORD = re.compile(r"(?<![\w.])[^\W\d]\w*|[:='{}]")
_PYTHON_LOG = re.compile(r"(?:DEBUG|INFO|WARNING|ERROR):|\S+\.py:\d+: \w*Warning: ")
_ONLY_VALUES = re.compile(r"(?:[\s\[\](),.+\-\dej]|nan|inf|True|False)+")


def clean(text: str, code: str = "") -> str:
    """`code` is the script that printed the text."""
    lines = without_decoration(text).split("\n")
    text = "\n".join(line.rstrip() for line in lines if not _is_noise(line[:2000]))
    for pattern, replacement in _NOISE:
        text = pattern.sub(replacement, text)
    return _TIMES.sub("<time>", text) if _READS_A_CLOCK.search(code) else text


def _is_noise(line: str) -> bool:
    return bool(LOG_LINE.match(line)) or _is_progress(line)


def _is_progress(line: str) -> bool:
    return bool(PROGRESS_LINE.match(line) or _PROGRESS_BAR.search(line))


def has_values_in_progress_bars(text: str) -> bool:
    lines = (line[:2000] for line in without_decoration(text).split("\n"))
    return any(_NAMED_NUMBER.search(line) for line in lines if _is_progress(line))


def own_lines(stderr: str, labels: Collection[str]) -> str:
    """The lines of stderr that hold only values and the script's own labels, or that start with a label.

    The rest is the libraries' logs and warnings, which change with every release.
    """
    starts = tuple(label for label in labels if len(label) > 1)
    words = {*":='{}", *(word for label in labels for word in _WORD.findall(label))}

    def is_own(line: str) -> bool:
        if _ONLY_VALUES.fullmatch(line) or (line.startswith(starts) and not _PYTHON_LOG.match(line)):
            return True
        rest = _WORD.sub(lambda word: "" if word[0] in words else word[0], line)
        return bool(_ONLY_VALUES.fullmatch(rest) and re.search(r"\d|nan|inf|True|False", rest))

    return "\n".join(line for line in without_decoration(stderr).split("\n") if is_own(line[:2000]))
