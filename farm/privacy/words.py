"""Words that mean nothing private, and whose replacement would change what a page says."""

import re
from functools import cache
from pathlib import Path

_SHORT_VERSION = re.compile(r"v?\d{1,4}(\.\d{1,2}){1,2}")


@cache
def common_words() -> frozenset[str]:
    """The words of farm's own sentences and the usual ones of a log, in lower case.

    A private value that equals one of them is hidden only beside its name. So add a word only if farm
    writes it. tests/privacy/test_words.py names those that are missing.
    """
    return frozenset(Path(__file__).with_name("common_words.txt").read_text(encoding="utf-8").split())


def is_common(value: str) -> bool:
    if len(value) < 4 or not any(map(str.isalnum, value)) or _SHORT_VERSION.fullmatch(value):
        return True
    return len(value) < 16 and value.lower() in common_words()


def looks_random(word: str) -> bool:
    """Like a key or a token, and unlike a word, a number or the name of a file."""
    if len(word) < 8 or re.search(r"\s|\.[A-Za-z][A-Za-z0-9]{0,6}$", word):
        return False
    if re.search(r"[A-Za-z]", word) and re.search(r"\d", word):
        return True
    return len(word) >= 16 and len(re.findall(r"[a-z][A-Z]", word)) >= 4
