"""Leaves out the addresses and the generated names that differ between the runs of one environment."""

import re
from collections.abc import Sequence

_PART = re.compile(r"[\w-]+", re.ASCII)
_UUID = re.compile(r"(?i)[0-9a-f]{8}(-?)[0-9a-f]{4}\1[147][0-9a-f]{3}\1[89ab][0-9a-f]{3}\1[0-9a-f]{12}")
_HEAP = re.compile(r"(?:5[5-9a-f]|6[0-5]|7.|aa|ff)[0-9a-f]{10}")  # where Linux puts a process's memory
_NUMBER = re.compile(r"-?\d+(?:e-?\d+)?[a-z]{0,2}")
_END = r"[\W_]{0,5}$"
_AFTER_A_NUMBERED_THING = re.compile(
    r"(?i)(?:(?<![a-z])(?:p?pid|tid|port|(?:thread|process)[ _]?(?:id|ident))"
    rf"|localhost|127\.0\.0\.1|0\.0\.0\.0|::1){_END}"
)
_AFTER_AN_ID = re.compile(
    r"(?i)(?<![a-z])(?:u?u?id|name|run|session|token|request|job|trace|experiment|thread|process|worker"
    rf"|addr|address|ptr|pointer|at){_END}"
)
_IN_A_PATH = re.compile(r"/$")
_IN_THE_TEMPORARY_FOLDER = re.compile(r"/tmp/(?!work/)\S*$")
_MAKES_NAMES = re.compile(r"\b(?:uuid|secrets)\b")
_MAKES_FILES = re.compile(r"\btempfile\b")
_MAKES_DIGESTS = re.compile(r"hashlib|digest")
_CONTEXT = 80  # characters before a name


def without_names(texts: Sequence[str], code: str, *, are_paths: bool = False) -> list[str]:
    """`texts` has the same line of each run. Anything else that differs between them is a result."""
    if len(set(texts)) == 1:
        return list(texts)
    parts = [set(_PART.findall(text)) for text in texts]
    steady = set.intersection(*parts)
    steady_starts = set.intersection(*({start for part in each for start in _starts(part)} for each in parts))

    def masked(match: re.Match[str]) -> str:
        if match[0] in steady:
            return match[0]
        kept = max((start for start in _starts(match[0]) if start in steady_starts), key=len, default="")
        before = match.string[max(0, match.start() - _CONTEXT) : match.start()]
        is_path = are_paths or bool(_IN_A_PATH.search(before) or _has_a_suffix(match))
        name = match[0].removeprefix(kept)
        if _is_address(name, before + kept):
            return f"{kept}<address>"
        return f"{kept}<name>" if _is_generated(name, before + kept, code, is_path=is_path) else match[0]

    return [_PART.sub(masked, text) for text in texts]


def _starts(part: str) -> list[str]:
    """Such as `run_` for `run_3fa9c1`. A name from `tempfile` may have an underscore of its own."""
    starts = (part[: match.end()] for match in re.finditer(r"(?<=[^\W_])[_-]", part[:200]))
    return [start for start in starts if not start.startswith("tmp") or len(part) - len(start) >= 8]


def _has_a_suffix(match: re.Match[str]) -> bool:
    return bool(re.match(r"\.[a-z]|/[a-z]", match.string[match.end() : match.end() + 2]))


def _is_address(part: str, before: str) -> bool:
    if re.fullmatch(r"0x[0-9a-fA-F]+", part):
        return bool(_HEAP.fullmatch(f"{int(part, 16):x}") or _AFTER_AN_ID.search(before))
    if not re.fullmatch(r"\d{1,15}", part) or re.search(r"\d\.$", before):
        return False
    return bool(_HEAP.fullmatch(f"{int(part):x}") or _AFTER_A_NUMBERED_THING.search(before))


def _is_generated(part: str, before: str, code: str, *, is_path: bool) -> bool:
    if _UUID.search(part) and ("-" in part or not _MAKES_DIGESTS.search(code)):
        return True
    if len(part) < 6 or re.search(r"\d\.$", before) or re.match(r"\d{4}-\d\d-|(?:19|20)\d{6}[T_-]\d", part):
        return False  # the last two are the end of a number, and a time
    if re.match(r"tmp\w{8}", part) or _IN_THE_TEMPORARY_FOLDER.search(before):
        return True
    if is_path and _MAKES_FILES.search(code):
        return True
    makes_names = bool(_MAKES_NAMES.search(code)) and not _MAKES_DIGESTS.search(code)
    is_labelled = is_path or bool(_AFTER_AN_ID.search(before))
    if _NUMBER.fullmatch(part):
        return makes_names and (is_labelled or (len(part) == 8 and "random" not in code))
    looks_random = bool(
        re.fullmatch(r"[0-9a-f]+", part) or re.search(r"\d[A-Za-z]|(?:[a-z][A-Z].*){3}", part)
    )
    if makes_names:
        return looks_random or (is_labelled and len(part) >= 8)
    return looks_random and is_labelled and not _MAKES_DIGESTS.search(code)
