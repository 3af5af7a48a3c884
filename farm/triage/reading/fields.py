"""Reads the fields of an issue form, and finds the clauses that say where a script works."""

import re
from collections.abc import Iterator

_LABEL_END = r"\**(?: ?\([a-z][^)]{0,90}\))?[*_?` \t]*(?:[:=|-]|\bis\b)?[*_`\"' \t|:]*(?P<value>.*)"
_WORKS = re.compile(
    r"(?i)(?<![\\/])\b(?:works?|worked|working|fine|ok|okay|good|pass(?:es|ed)?|fixed|unaffected"
    r"|it (?:was|gave|returned|printed)(?! (?:also|seen|found|tested|built|installed|introduced))"
    r"|used to|(?:it|this) ran(?= (?:with|on|in) )"
    r"|regression (?:from|against|compared))\b"
)
# A denial before such a word, as in "is still not fixed" or "never worked". "Not only" denies nothing.
_DENIES = re.compile(
    r"(?i)(?:\b(?:not(?! only)|never|no longer|cannot|neither|nor|nothing|stop(?:s|ped)|far from)"
    r"|n['\u2019]t)(?: \w+){0,3} \W{0,2}$|\bno $"
)
_NOT_SEEN = re.compile(
    r"(?i)(?:\bnot|n['\u2019]t|\bnever|\bno longer|\bcannot) "
    r"(?:happen|occur|crash|fail|raise|appear|present|affect|reproduc|broken)"
    r"|\b(?:no|without(?: any?)?) (?:such )?(?:error|problem|issue|crash)"
)
_BROKEN = re.compile(r"(?i)fail|crash|broke|error|raise|abort")
# What a message says of other releases: "will be removed in pandas 3.0".
HISTORY = re.compile(r"(?i)deprecat|\bremoved (?:in|from)\b|\bcompiled (?:using|against)\b|\brequires\b")
_CLAUSES = re.compile(r"[,;!?]\s|\.\s|\s(?:but|while|whereas|and|vs\.?)\s|\)\s|\((?=[a-z ]*\d)")
# "With 2.15, it was right" is one clause.
_OPENING = re.compile(
    r"(?i)\b((?:with|in|on|under|using) (?:[\w-]+[ =]+){0,2}v?\d[\w.]*),(?= (?:it|this|the)\b)"
)
# Before a label, as in "Last working pandas version".
_NAMES_A_GOOD_ONE = re.compile(
    r"(?i)(?<!not )(?<!non-)(?<!never )(?<!longer )"
    r"\b(?:working|good|previous|old|unaffected|work(?:s|ed)(?: fine)? (?:in|on|with)) $"
)
_HEADING = re.compile(r"#{1,6} |\*\*[^*]+\*\*:?$")


def says_it_works(clause: str) -> bool:
    if _NOT_SEEN.search(clause):
        return True
    return bool(_WORKS.search(clause)) and not says_it_is_broken(clause)


def says_it_is_broken(clause: str) -> bool:
    denied = (_DENIES.search(clause[: found.start()][-80:]) for found in _WORKS.finditer(clause))
    return bool(_BROKEN.search(clause)) or any(denied)


def clauses_of(line: str) -> list[str]:
    return _CLAUSES.split(_OPENING.sub(r"\1", line))


def affected(line: str) -> list[str]:
    """The clauses of a line, except those that say where the script works."""
    return [clause for clause in clauses_of(line) if not says_it_works(clause)]


def without_working_blocks(lines: list[str]) -> tuple[list[str], list[str]]:
    """The lines outside and inside the blocks that come after a title such as "Working environment:"."""
    outside: list[str] = []
    inside: list[str] = []
    above, fenced, works = "", False, False
    for line in lines:
        is_fence = line.lstrip().startswith("```") and line.count("```") == 1
        if is_fence and not fenced:
            is_title = len(above) < 60 and bool(above.endswith(":") or _HEADING.match(above))
            works = is_title and says_it_works(above) and not re.search(r"(?i)but|around", above)
        fenced ^= is_fence
        works &= fenced and not line.startswith("### ")  # a form's heading ends a fence that was left open
        (inside if works and not is_fence else outside).append(line)
        above = line.strip() or above
    return outside, inside


def field(lines: list[str], label: str) -> Iterator[str]:
    """What stands after a form's label: on its line, or on the next one that has text."""
    labelled = re.compile(f"(?:{label}){_LABEL_END}", re.IGNORECASE)
    for index, line in enumerate(lines):
        if (found := labelled.search(line)) and "print(" not in line:
            if _NAMES_A_GOOD_ONE.search(line[: found.start()]):
                continue
            below = (text for text in lines[index + 1 : index + 5] if has_text(text))
            if value := found["value"].strip():
                yield value
            elif not re.match(r"\s*(?:#|- )", value := next(below, "")):
                # In a copied page, the next line may be the next label.
                is_label = re.match(r"(?i)(?!tf)[a-z/ ]+ version|os ", value)
                yield "" if is_label and not labelled.search(value) else value


def has_text(line: str) -> bool:
    return not re.fullmatch(r"`{3,}[\w-]*|`*", line.strip())


def after(pattern: str, lines: list[str]) -> list[str]:
    return [line[found.end() :] for line in lines if (found := re.search(pattern, line, re.IGNORECASE))]
