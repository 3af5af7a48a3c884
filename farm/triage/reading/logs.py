"""The kinds of line that a pasted log is made of."""

import re

from farm.subjects import LOG_LINE

MAX_LINE = 1000  # characters. The rest of a longer line is never searched

TRACEBACK = re.compile(r"Traceback \(most recent call last\)")
FRAME = re.compile(
    r"\s*(?:File \S.*(?:, line \d+|:\d+, in )|\S+\.py:\d+ +\S"
    r"|(?:\S+\.py|<ipython-input\S*>) in \S|(?:Cell|Input) In ?\[\d+\]|-+> +\d+ )"
)
EXCEPTION = re.compile(
    r"(?<![\w.])(?:[A-Za-z_]\w*\.)*+(?P<type>(?:[A-Z]\w*)?(?:Error|Exception)|StopIteration|KeyboardInterrupt)"
    r"(?: \(see above for traceback\))?(?:: *(?P<message>.*)|$)"
)
# The oldest C++ format has no time, and people trim it from the newer ones.
_BARE_LOG_LINE = re.compile(r"(?<!\S)(?P<level>[IWEF]) (?P<file>\S+\.(?:cc|h)):\d+\] ?(?P<text>.*)")
_PYTHON_LOG_LINE = re.compile(r"(?P<level>[WE])(?:ARNING|RROR):(?:tensorflow|absl|root):(?P<text>.*)")
_WARNING = re.compile(r"\b\w*(?P<level>W)arning: (?P<text>.*)")
_PROCESS_ENDED = re.compile(
    r"(?:Segmentation fault|Aborted|Floating point exception|Bus error|Illegal instruction|Killed)"
    r"(?: \(core dumped\)|: \d+)?$|Fatal Python error|terminate called|Process finished with exit code"
)


def logged(line: str) -> tuple[str, str] | None:
    """The level (I, W, E or F) and the text of a log message."""
    line = line[:MAX_LINE]
    found = LOG_LINE.search(line) or _BARE_LOG_LINE.search(line) if "]" in line else None
    found = found or _PYTHON_LOG_LINE.search(line) or (_WARNING.search(line) if ".py:" in line else None)
    return (found["level"], found["text"].strip()) if found else None


def starts_log(line: str) -> bool:
    """Whether a line is certainly output, in any context."""
    line = line[:MAX_LINE].strip()
    if re.match(r"[\w.]+(?:\(| = )", line):
        return False  # code, which may quote a log
    if FRAME.match(line) or _PROCESS_ENDED.match(line) or re.match(r"(?:\w+ +)?" + TRACEBACK.pattern, line):
        return True
    raised = EXCEPTION.match(line)
    return bool(raised and raised["message"] is not None) or logged(line.partition(" # ")[0]) is not None
