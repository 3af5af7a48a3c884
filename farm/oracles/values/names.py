"""Leaves out the addresses and the generated names that differ between the runs of one environment."""

import re
from collections.abc import Sequence

_PART = re.compile(r"[\w-]+", re.ASCII)
_UUID = re.compile(r"(?i)[0-9a-f]{8}(-?)[0-9a-f]{4}\1[147][0-9a-f]{3}\1[89ab][0-9a-f]{3}\1[0-9a-f]{12}")
_HEAP = re.compile(r"(?:5[5-9a-f]|6[0-5]|7.|aa|ff)[0-9a-f]{10}")  # where Linux puts a process's memory
_NUMBER = re.compile(r"-?\d+(?:e-?\d+)?[a-z]{0,2}")
_TIME = re.compile(r"\d{4}-\d\d-|(?:19|20)\d{6}[T_-]\d|[12]\d{9}(?:\d{3})*$")  # `clock` judges these
_END = r"[\W_]{0,5}$"
_AFTER_A_NUMBERED_THING = re.compile(
    r"(?i)(?:(?<![a-z])(?:p?pid|tid|port|(?:thread|process)[ _]?(?:id|ident))"
    rf"|localhost|127\.0\.0\.1|0\.0\.0\.0|::1){_END}"
)
_AFTER_AN_ID = re.compile(
    r"(?i)(?<![a-z])(?:u?u?id|name|run|session|token|request|job|trace|experiment|thread|process|worker"
    rf"|addr|address|ptr|pointer|at){_END}"
)
_OF_AN_ELEMENT = re.compile(r"""(?:\sid=["']|href=["']#|url\(#)$""")  # in SVG or HTML
_IN_THE_TEMPORARY_FOLDER = re.compile(r"/tmp/(?!work/)\S*$")
_MAKES_NAMES = re.compile(r"\b(?:uuid|secrets)\b")
_MAKES_DIGESTS = re.compile(r"hashlib|digest")
_CONTEXT = 80  # characters before a name


def without_names(texts: Sequence[str], code: str, *, are_paths: bool = False) -> list[str]:
    """`texts` has the same line of each run. Anything else that differs between them is a result."""
    if len(set(texts)) == 1:
        return list(texts)
    parts = [set(_PART.findall(text)) for text in texts]
    steady = set.intersection(*parts)
    starts = [{start for part in each for start in _starts(part, code)} for each in parts]
    steady_starts = set.intersection(*starts)

    def masked(match: re.Match[str]) -> str:
        part, text = match[0], match.string
        before = text[max(0, match.start() - _CONTEXT) : match.start()]
        after = text[match.end() : match.end() + 2]
        is_in_a_fraction = re.fullmatch(r"\d\.", before[-2:]) or re.fullmatch(r"\.\d", after)
        if part in steady or (is_in_a_fraction and _NUMBER.fullmatch(part)):
            return part
        kept = max(steady_starts.intersection(_starts(part, code)), key=len, default="")
        is_path = are_paths or before.endswith("/") or bool(re.match(r"[./][a-z]", after))
        name = part.removeprefix(kept)
        if _is_address(name, before + kept):
            return f"{kept}<address>"
        return f"{kept}<name>" if _is_generated(name, before + kept, code, is_path=is_path) else part

    return [_PART.sub(masked, text) for text in texts]


def _starts(part: str, code: str) -> list[str]:
    """Such as `run_` for `run_3fa9c1`. A name from `tempfile` may have an underscore of its own."""
    starts = (part[: match.end()] for match in re.finditer(r"(?<=[^\W_])[_-]", part[:200]))
    may_be_temporary = part.startswith("tmp") or "tempfile" in code
    return [start for start in starts if not may_be_temporary or len(part) - len(start) >= 8]


def _is_address(part: str, before: str) -> bool:
    if re.fullmatch(r"0x[0-9a-fA-F]+", part):
        return bool(_HEAP.fullmatch(f"{int(part, 16):x}") or _AFTER_AN_ID.search(before))
    if not re.fullmatch(r"\d{1,15}", part):
        return False
    return bool(_HEAP.fullmatch(f"{int(part):x}") or _AFTER_A_NUMBERED_THING.search(before))


def _is_generated(part: str, before: str, code: str, *, is_path: bool) -> bool:
    if _UUID.search(part) and ("-" in part or not _MAKES_DIGESTS.search(code)):
        return True
    if len(part) < 6 or _TIME.match(part):
        return False
    if re.match(r"tmp\w{8}", part) or _IN_THE_TEMPORARY_FOLDER.search(before):
        return True
    if (is_path and "tempfile" in code) or _OF_AN_ELEMENT.search(before):
        return True
    makes_names = bool(_MAKES_NAMES.search(code)) and not _MAKES_DIGESTS.search(code)
    is_labelled = is_path or bool(_AFTER_AN_ID.search(before))
    if _NUMBER.fullmatch(part):
        return makes_names and (is_labelled or (len(part) == 8 and "random" not in code))
    looks_random = bool(re.search(r"^[0-9a-f]+$|\d[A-Za-z]|(?:[a-z][A-Z].*){3}", part))
    if makes_names:
        return looks_random or (is_labelled and len(part) >= 8)
    return looks_random and is_labelled and not _MAKES_DIGESTS.search(code)
