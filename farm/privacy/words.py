"""Words that mean nothing private, and whose replacement would change what a page says."""

import re
from functools import cache
from pathlib import Path

_SOURCES = (
    *("bisect", "blame", "commands", "explain", "model", "oracles", "preparation", "remedy", "report"),
    *("search", "shrink", "subjects"),
)
_IN_LOGS = (
    "localhost 127.0.0.1 0.0.0.0 ::1 /tmp /dev/null utf-8 utf8 ascii linux debian ubuntu docker worker "
    "server train debug info warn warning critical session starts platform rootdir configfile plugins pluggy "
    "collected items summary short traceback recent captured setup teardown attribute object module"
)


@cache
def common_words() -> frozenset[str]:
    """In lower case. They are the words that farm itself can write, and the usual ones of a log."""
    farm = Path(__file__).parents[1]
    paths = (
        path for name in _SOURCES for path in (farm / name).rglob("*") if path.suffix in (".py", ".html")
    )
    source = "\n".join(path.read_text(encoding="utf-8") for path in paths).lower()
    return frozenset((*re.findall(r"[a-z]+", source), *_IN_LOGS.split()))


def is_common(value: str) -> bool:
    if (
        len(value) < 4
        or not any(map(str.isalnum, value))
        or re.fullmatch(r"v?\d{1,4}(\.\d{1,2}){1,2}", value)
    ):
        return True
    return len(value) < 16 and value.lower() in common_words()


def looks_random(word: str) -> bool:
    """Like a key or a token, and unlike a word, a number or the name of a file."""
    if len(word) < 8 or re.search(r"\s|\.[A-Za-z][A-Za-z0-9]{0,6}$", word):
        return False
    if re.search(r"[A-Za-z]", word) and re.search(r"\d", word):
        return True
    return len(word) >= 16 and len(re.findall(r"[a-z][A-Z]", word)) >= 4
