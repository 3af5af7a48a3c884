"""Splits the text of a copied issue into its posts, and finds who wrote each."""

import re

from farm.triage.reading.blocks import names_a_section

REPORTER = "reporter"  # the author's name where a page gives only this role

_HEADING = re.compile(
    r"[#*> -]{0,8}(?:@?(?P<name>[\w\[\]-]{1,40})\**(?: \(\w{1,20}\))?\** (?:commented|replied|wrote)\b"
    r"(?:\W{0,3}|.{0,30}(?:\d|ago|yesterday|last \w+).{0,40})"
    r"|(?:(?:Follow-up )?[Cc]omment|Reply|Follow-up)(?: \d+)? (?:by|from) "
    r"(?:the )?\W{0,3}(?P<by>[\w-]+).{0,40}"
    r"|author:\t(?P<login>.*)|on [A-Z][a-z]{2} \d\d?, 20\d\d|(?P<first>[\w-]{1,40}) · comment · .*)"
)
# Code and output can look like these, so they count only outside a fence and after an empty line.
_SHORT_HEADING = re.compile(
    r"[#* ]{0,8}(?:\[(?!(?i:nan|inf|true|false|none)\])(?P<name>@?[A-Za-z][\w-]{1,40})\]"
    r"|@(?P<by>[\w-]{1,40})\**(?: \(\w{1,20}\))?\**:|Comments?(?: #?\d+)?)[*: ]{0,4}"
)
_OPENED = re.compile(r"(?m)^[#*> ]{0,8}@?([\w-]{1,40})\** opened (?:this|on|\d|last|yesterday)")
_IS_REPORTER = re.compile(r"(?i)(?:\W*|.*\()(?:(?:issue )?author|reporter|OP)(?:\W*|\).*)")
_SUBSTANCE = re.compile(r"import |```|~~~|\btf\.\w+\(|[Vv]ersion|Traceback|https?://colab")


def posts_in(text: str) -> tuple[list[str], list[str]]:
    """The posts, and the name of each one's author. A name is "" if the text does not give it."""
    posts: list[list[str]] = [[]]
    authors = [""]
    fenced, above = False, ""
    for line in text.split("\n"):
        heading = _HEADING.fullmatch(line)
        if not (heading or fenced or above.strip("-_* ")):
            heading = _SHORT_HEADING.fullmatch(line)
            if heading and names_a_section(heading["name"] or ""):  # such as "[Output]"
                heading = None
        if heading:
            posts.append([""])
            authors.append(_author(heading))
            fenced = False
        elif len(posts) > 1 and len(posts[-1]) < 5 and line == "Author":  # GitHub's badge
            authors[-1] = REPORTER
        else:
            posts[-1].append(line)
            fenced ^= line.count("```") == 1
        above = line
    texts = ["\n".join(lines) + "\n" for lines in posts]
    if opened := _OPENED.search(texts[0][:3000]):
        authors[0] = opened[1].lower()
    # GitHub's older pages head the opening post with "commented" too.
    if len(texts) > 1 and not _SUBSTANCE.search(texts[0]):
        texts[:2], authors[:2] = [texts[0] + texts[1]], [authors[0] or authors[1]]
    return texts, authors


def _author(heading: re.Match[str]) -> str:
    name = next(filter(None, heading.groupdict().values()), "")
    if _IS_REPORTER.fullmatch(name) or _IS_REPORTER.fullmatch(heading[0]):
        return REPORTER
    return name.strip("@[] ").lower()
