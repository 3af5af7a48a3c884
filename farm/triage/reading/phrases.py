"""Turns a pasted message into a regular expression that also finds it on other machines and releases."""

import re

from farm.subjects import ERROR_WRAPPING

_MAX_WORDS = 10
_ENOUGH_WORDS = 3
_ANY, _NUMBER = "\0", "\1"  # stand for what was masked
# What differs between runs, machines and releases.
_VOLATILE = re.compile(
    r"""\{\{.*?\}\}|<[^<>]*>+|\[[^\[\]]*\]+|\{[^{}]*\}+|\w*\([^()]*[\d=,'"][^()]*\)+"""  # in brackets
    r"""|(?<!\w)(?P<quote>['"`])(?![A-Za-z_]+(?P=quote))[^'"`]*(?P=quote)"""  # quoted, unless a plain word
    r"""|(?<!\S)\S*(?:[/\\@]|\w\.\w|_\d|0x|\w:\d)\S*"""  # paths, dotted and counted names
    r"|\.\.\.|\u2026|\w*Tensor'"
    r"|\b(?:[Ee]ager|Symbolic)Tensor\b|\b[CG]PU\b"
    r"|(?P<number>(?<![\w.])(?<!status: )-?\d[\d.e+-]*(?:[KMG]i?B)?\b)"
)
_SENTENCE_END = re.compile(r"(?<=[\w)'`\]])[.!?](?:\s|$)|[;:] | \(Did you mean|\s{3,}")
_MISSING = re.compile(
    r"has no attribute '\w+'|cannot import name '\w+'|No module named '[\w.]+'"
    r"|(?:local|free) variable '\w+'"  # Python 3.11 changed the words around this
)


def escape(text: str) -> str:
    """Like re.escape, but leaves spaces and hyphens readable."""
    return re.sub(r"([.^$*+?{}\[\]\\|()])", r"\\\1", text)


def phrase_of(message: str) -> str:
    """A pattern for the start of a message, or "" if all of it may differ between runs."""
    message = ERROR_WRAPPING.sub("", message[:600]).strip(" `*")
    message = re.sub(r"^<([a-z ]+: \d+)>", r"\1", message)  # <unknown cudnn status: 1002>
    message = re.split("[\u2018\u2019\u201c\u201d]", message)[0] if message[:1].isalpha() else message
    if missing := _MISSING.search(message):  # the name before it varies, as in keras.api._v2.keras
        return escape(missing[0])
    masked = _VOLATILE.sub(lambda found: _NUMBER if found["number"] else _ANY, message)
    parts: list[str] = []
    words = 0
    for part in re.split(f"([{_ANY}{_NUMBER}])", _first_sentences(masked)):
        if words >= {_ANY: _ENOUGH_WORDS, _NUMBER: _ENOUGH_WORDS + 1}.get(part, _MAX_WORDS):
            break
        if re.search(r"[A-Za-z]{2}", part):
            taken = part.split()[: _MAX_WORDS - words]
            punctuation = " ,.:;=([{<'\"-" if len(taken) > 1 else ",.:;='\"("
            parts.append(" ".join(taken).strip(punctuation))
            words += len(taken)
    return ".*".join(map(escape, parts[:4]))


def _first_sentences(text: str) -> str:
    for end in _SENTENCE_END.finditer(text):
        if len(re.findall(r"[A-Za-z]{2,}", text[: end.start()])) >= (5 if end[0] == ": " else 2):
            return text[: end.start()]
    return text


def check_of(line: str) -> str | None:
    """A pattern for a failed C++ check: its condition, without the values that follow in brackets."""
    if not (found := re.search(r"Check failed: (\S.*)", line[:600])):
        return None
    condition = re.split(r" \([^()]* vs\. |\s{2}|[`\u2026]|\.\.\.| ?Aborted", found[1])[0]
    if "vs." not in found[1]:
        condition = re.split(r"(?<=[\w)]) ?(?=[A-Z][a-z]+ )|(?<=[\w)]) (?=[A-Za-z:])", condition)[0]
    # Newer releases print a failed status as "status is OK", and older ones as "OkStatus() == (status)".
    if re.search(r"OkStatus|Status::OK| is OK", found[1]):
        return "Check failed: "
    return f"Check failed: {escape(condition[:80].rstrip(' .,'))}"
