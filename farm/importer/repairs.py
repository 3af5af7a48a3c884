"""Ways to mend a statement that a browser, a word processor or Markdown has damaged."""

import html
import re
from collections.abc import Iterator
from itertools import takewhile

from farm.importer.shell import straighten

REINDENTED = "guessed the indentation, which the report had lost"
_CLAUSE = re.compile(r"(?:else|elif|except|finally)\b")


def repairs_of(text: str, following: list[str]) -> Iterator[tuple[int, str, str]]:
    """(how many of the following lines it takes in, the mended text, the change in words)."""
    for mend, change in (
        (straighten, "straightened curly quotes"),
        (_unescape, "undid Markdown and HTML escapes"),
        (lambda code: code.expandtabs(4), "turned tabs into spaces"),
        (lambda code: code.replace("\u2212", "-").replace("\u2026", "..."), "replaced typographic signs"),
        (_print_calls, "turned Python 2's print into calls"),
        (
            lambda code: re.sub(r"(?m)(?<=[)\]]) +(?://|<-+|<=+|-+>|=>|\u2190) ", "  # ", code),
            "kept a remark",
        ),
    ):
        if (mended := mend(text)) != text:
            text = mended
            yield 0, text, change
    head = text.split("\n")
    if head[0] == "try:" and len(head) > 1:
        yield from _close_try(head, following)
    elif following:
        lines = _reindent([*head, *map(straighten, following)])
        if len(lines) > len(head):
            yield len(lines) - len(head), "\n".join(lines), REINDENTED


def _close_try(head: list[str], following: list[str]) -> Iterator[tuple[int, str, str]]:
    """The last line of a `try` body, pasted at the margin: it can only belong to the body."""
    if following[1:] and following[1].startswith("except"):
        indent = head[1][: len(head[1]) - len(head[1].lstrip())]
        handler = list(takewhile(lambda line: line.startswith((" ", "\t", "except")), following[1:]))
        mended = "\n".join([*head, indent + following[0], *handler])
        yield 1 + len(handler), mended, "indented a line of a `try` block"


def _unescape(code: str) -> str:
    return re.sub(r"\\([_*\[\]#<>])", r"\1", re.sub(r"&(?:lt|gt|amp|quot|#39|nbsp);", _entity, code))


def _entity(found: re.Match[str]) -> str:
    return html.unescape(found[0]).replace("\u00a0", " ")


def _print_calls(code: str) -> str:
    return re.sub(r"(?m)^([ \t]*)print +([^(=\s].*)$", r"\1print(\2)", code)


def _reindent(lines: list[str]) -> list[str]:
    """One compound statement whose lines all start at the margin: a blank line or `return` ends a body."""
    out: list[str] = []
    open_blocks: list[str] = []
    for index, line in enumerate(lines):
        if line[:1] in (" ", "\t"):
            return []  # it has indentation, so the fault is another
        in_class = open_blocks[:1] == ["class"]
        if not line:
            ahead = next(filter(None, lines[index : index + 4]), "")
            if not (out[-1].endswith(":") or (in_class and re.match(r"@|def \w+\((?:self|cls)", ahead))):
                break
            out.append("")
            continue
        if in_class and re.match(r"@|def \w+\((?:self|cls)", line):
            del open_blocks[1:]
        elif _CLAUSE.match(line) and open_blocks:
            open_blocks.pop()
        elif out and not out[-1].lstrip().startswith("@") and open_blocks in ([], ["class", "ended"]):
            break
        out.append(
            "    " * len(open_blocks) + re.sub(r"(def |\)\.)(?:\*\*)?init(?:\*\*)?\(", r"\1__init__(", line)
        )
        if line.endswith(":"):
            open_blocks.append(re.split(r"\W", line)[0])
        elif line.startswith("return") and open_blocks:
            open_blocks.pop()
            if open_blocks == ["class"]:
                open_blocks.append("ended")
    return out
