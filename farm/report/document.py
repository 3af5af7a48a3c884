"""An answer is laid out once, as a `Document`, and written as terminal text, Markdown or HTML.

Layouts put any text into a document as it is. Only the writers escape it, so it can never become markup.
What must stay private is removed before the layout, by `Public`.
"""

import os
import re
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from html import escape
from itertools import groupby
from textwrap import indent
from typing import Literal

from rich.cells import cell_len
from rich.style import Style

from farm.report.text import code_fence, code_span, escape_markdown, terminal, web_link

MARKS = {"pass": "✓", "fail": "✗", "other": "◆", "skip": "–", "error": "!"}  # noqa: RUF001
COLOURS = {"pass": "green", "fail": "red", "other": "magenta", "skip": "bright_black", "error": "yellow"}
MOST_COLUMNS = 10  # of a grid in Markdown
_QUOTED = re.compile(r"(?<!`)`([^`]+)`(?!`)")  # farm's sentences put names and commands between backticks


@dataclass(frozen=True)
class Span:
    """A piece of a line."""

    text: str
    style: Literal["", "bold", "code"] = ""
    tone: str = ""  # the verdict whose colour it has in a terminal
    link: str | None = None
    brief: str | None = None  # what a terminal shows in place of the text. Its spaces are kept


@dataclass(frozen=True)
class Tile:
    """A square of a grid, with the mark and the colour of a verdict. On the site it links to a run."""

    verdict: str
    text: str
    run: str
    tip: str = ""
    detail: str = ""  # in small print, such as the kind of failure
    brief: str | None = None  # what a terminal shows in place of the text and the detail
    classes: tuple[str, ...] = ()  # of the site's style sheet


Phrase = str | Span | Tile | tuple[str | Span, ...]


class Paragraph:
    """In a terminal each phrase has a line of its own. `tone` is a class of the site's style sheet."""

    def __init__(self, *phrases: Phrase, tone: str = "") -> None:
        self.phrases, self.tone = phrases, tone


@dataclass(frozen=True)
class Heading:
    phrase: Phrase
    level: int = 3


@dataclass(frozen=True)
class Bullet:
    """Bullets that follow each other make a list."""

    phrase: Phrase
    below: "Document" = ()


@dataclass(frozen=True)
class Table:
    head: Sequence[Phrase]
    rows: Sequence[Sequence[Phrase]]
    is_grid: bool = False  # the columns that do not fit go on in another table, which repeats the first


@dataclass(frozen=True)
class CodeBlock:
    text: str
    language: str = "text"


@dataclass(frozen=True)
class Folded:
    """Details that the reader can open. A terminal leaves them out."""

    title: str
    body: "Document"


@dataclass(frozen=True)
class Indented:
    """Only a terminal indents it."""

    body: "Document"
    spaces: int = 2


@dataclass(frozen=True)
class Blank:
    """An empty line in a terminal. The other writers always set blocks apart."""


Block = Paragraph | Heading | Bullet | Table | CodeBlock | Folded | Indented | Blank
Document = Sequence[Block]


def in_terminal(text: str) -> Span:
    """Text that only a terminal shows."""
    return Span("", brief=text)


def _spans(phrase: str | Span | tuple[str | Span, ...]) -> list[Span]:
    parts = phrase if isinstance(phrase, tuple) else (phrase,)
    return [Span(part) if isinstance(part, str) else part for part in parts]


def _flat(text: str) -> str:
    """On one line, but with the spaces at its ends, which set it apart from the spans beside it."""
    return re.sub(r"\s+", " ", terminal(text))


def _in_parts(table: Table, widths: Sequence[int], room: int) -> Iterator[list[list[Phrase]]]:
    """The rows of each table that a grid is split into. `widths` are those of its columns."""
    parts, used = [[0]], 0
    for column, width in enumerate(widths[1:], 1):
        if table.is_grid and used and used + width > room:
            parts.append([0])
            used = 0
        parts[-1].append(column)
        used += width
    for columns in parts:
        head, *rows = ([row[column] for column in columns] for row in (table.head, *table.rows))
        yield [head, *(row for row in rows if any(row[1:]) or not table.is_grid)]


def _unindented(document: Document) -> Iterator[Block]:
    for block in document:
        if isinstance(block, Indented):
            yield from _unindented(block.body)
        elif not isinstance(block, Blank):
            yield block


# Terminal text


def as_terminal(document: Document) -> str:
    """Without a newline at the end. It has colours if stdout is a terminal."""
    has_colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    return "\n".join(_lines(document, has_colour))


def _lines(document: Document, has_colour: bool) -> Iterator[str]:
    for block in document:
        match block:
            case Paragraph():
                yield from filter(None, (_line(phrase, has_colour) for phrase in block.phrases))
            case Heading():
                yield _line(block.phrase, has_colour, is_bold=True)
            case Bullet():
                yield _line(block.phrase, has_colour)
                yield from _lines([Indented(block.below, 4)], has_colour)
            case Table():
                yield from _aligned(block, has_colour)
            case CodeBlock():
                yield from terminal(block.text).splitlines()
            case Indented():
                yield from ((" " * block.spaces + line).rstrip() for line in _lines(block.body, has_colour))
            case Blank():
                yield ""


def _line(phrase: Phrase, has_colour: bool = False, is_bold: bool = False) -> str:
    if isinstance(phrase, Tile):
        phrase = Span(f"{MARKS[phrase.verdict]} {phrase.brief or phrase.text}", tone=phrase.verdict)
    line = ""
    for span in _spans(phrase):
        if span.brief is not None:
            text = terminal(span.brief).replace("\n", " ")
        elif line and not line.endswith(" "):
            text = _flat(span.text)
        else:
            text = _flat(span.text).lstrip()
        if has_colour:
            text = Style(color=COLOURS.get(span.tone), bold=is_bold or span.style == "bold" or None).render(
                text
            )
        line += text
    return line.rstrip()


def _aligned(table: Table, has_colour: bool) -> Iterator[str]:
    def width(cell: Phrase) -> int:
        return cell_len(_line(cell)) + 2

    def widths(rows: Sequence[Sequence[Phrase]]) -> list[int]:
        return [max(map(width, column)) for column in zip(*rows, strict=True)]

    whole = widths([table.head, *table.rows])
    room = shutil.get_terminal_size((160, 24)).columns - whole[0] + 2
    for number, rows in enumerate(_in_parts(table, whole, room)):
        if number:
            yield ""
        own = widths(rows)
        for row in rows:
            cells = zip(row, own, strict=True)
            padded = (
                _line(cell, has_colour, row is rows[0]) + " " * (w - width(cell) + 2) for cell, w in cells
            )
            yield "".join(padded).rstrip()


# Markdown


def as_markdown(document: Document) -> str:
    """For GitHub. It ends with a newline."""
    text = ""
    for is_a_list, blocks in groupby(_unindented(document), lambda block: isinstance(block, Bullet)):
        if written := ("\n" if is_a_list else "\n\n").join(filter(None, map(_markdown_block, blocks))):
            text += f"{written}\n\n"
    return text.removesuffix("\n")


def _markdown_block(block: Block) -> str:
    match block:
        case Paragraph():
            return " ".join(filter(None, map(_markdown_line, block.phrases)))
        case Heading():
            return f"{'#' * block.level} {_markdown_line(block.phrase)}"
        case Bullet():
            gap = "\n" if block.below and isinstance(block.below[0], Bullet) else "\n\n"
            return f"- {_markdown_line(block.phrase)}{gap}{indent(as_markdown(block.below), '  ')}".rstrip()
        case Table():
            return "\n\n".join(map(_markdown_table, _in_parts(block, [1] * len(block.head), MOST_COLUMNS)))
        case CodeBlock():
            return code_fence(block.text, block.language)
        case Folded() if body := as_markdown(block.body):
            return f"<details><summary>{escape(block.title)}</summary>\n\n{body}\n</details>"
    return ""


def _markdown_table(rows: Sequence[Sequence[Phrase]]) -> str:
    head, *body = ([_markdown_line(cell, in_table=True) for cell in row] for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *body))


def _markdown_line(phrase: Phrase, in_table: bool = False) -> str:
    if isinstance(phrase, Tile):
        marked = f"{MARKS[phrase.verdict]} {phrase.text}"
        if phrase.verdict not in ("fail", "other"):
            return escape_markdown(marked)
        phrase = (Span(marked, "bold"), phrase.detail and f" ({phrase.detail})")
    line = ""
    for span in _spans(phrase):
        if span.style == "code":
            line += code_span(span.text, in_table=in_table)
            continue
        parts = _QUOTED.split(_flat(span.text))
        parts[::2] = map(_escaped_with_its_spaces, parts[::2])
        parts[1::2] = [code_span(part, in_table=in_table) for part in parts[1::2]]
        text = "".join(parts)
        if text and span.style == "bold":
            text = f"**{text.strip()}**"
        line += f"[{text}](<{span.link}>)" if web_link(span.link) else text
    return line.strip()


def _escaped_with_its_spaces(text: str) -> str:
    return text.replace(text.strip(), escape_markdown(text))


# HTML


@dataclass(frozen=True)
class HtmlWriter:
    clean: Callable[[str], str]  # every text goes through it, as a second guard for what is private
    page_of: Callable[[str], str]  # the address of a run's page

    def write(self, document: Document) -> str:
        html = ""
        for is_a_list, blocks in groupby(_unindented(document), lambda block: isinstance(block, Bullet)):
            written = "".join(map(self._block, blocks))
            html += f'<ul class="details">{written}</ul>\n' if is_a_list else written
        return html

    def line(self, phrase: Phrase) -> str:
        if isinstance(phrase, Tile):
            classes = " ".join((phrase.verdict, *phrase.classes))
            detail = phrase.detail and f" <small>{self._text(phrase.detail)}</small>"
            return (
                f'<a class="{classes}" href="{escape(self.page_of(phrase.run))}"'
                f' title="{self._text(phrase.tip or phrase.text)}"><i aria-hidden="true">'
                f"{MARKS[phrase.verdict]}</i> <span>{self._text(phrase.text)}</span>{detail}</a>"
            )
        return "".join(map(self._span, _spans(phrase))).strip()

    def _block(self, block: Block) -> str:
        match block:
            case Paragraph() if text := " ".join(filter(None, map(self.line, block.phrases))):
                return f'<p class="{block.tone}">{text}</p>\n'
            case Heading():
                return f"<h{block.level}>{self.line(block.phrase)}</h{block.level}>\n"
            case Bullet():
                return f"<li>{self.line(block.phrase)}{self.write(block.below)}</li>"
            case Table():
                return self._table(block)
            case CodeBlock():
                return f'<pre class="bare" tabindex="0">{self.code(block)}</pre>\n'
            case Folded() if body := self.write(block.body):
                return f"<details><summary>{escape(block.title)}</summary>{body}</details>\n"
        return ""

    def _table(self, table: Table) -> str:
        rest = '<td class="rest"></td>' if table.is_grid else ""  # takes the width that the squares leave
        head = "".join(f'<th scope="col">{self.line(cell)}</th>' for cell in table.head)
        body = ""
        for first, *cells in table.rows:
            others = "".join(f"<td>{self.line(cell)}</td>" for cell in cells)
            body += f'<tr><th scope="row">{self.line(first)}</th>{others}{rest}</tr>\n'
        return (
            f'<div class="card scroll"><table class="{"grid" if table.is_grid else "plain"}">'
            f"<thead><tr>{head}{rest}</tr></thead>\n<tbody>{body}</tbody></table></div>\n"
        )

    def code(self, block: CodeBlock) -> str:
        from pygments import highlight
        from pygments.formatters.html import HtmlFormatter
        from pygments.lexers import get_lexer_by_name

        text = terminal(self.clean(block.text))
        language = block.language if len(text) <= 50_000 else "text"  # highlighting is slow
        return highlight(text, get_lexer_by_name(language, stripnl=False), HtmlFormatter(nowrap=True))

    def _span(self, span: Span) -> str:
        html = self._text(span.text)
        if span.style == "code":
            return f"<code>{html}</code>"
        html = _QUOTED.sub(r"<code>\1</code>", html)
        if html and span.style == "bold":
            html = f"<strong>{html}</strong>"
        if link := web_link(self.clean(span.link or "")):
            return f'<a href="{escape(link)}" rel="noreferrer">{html}</a>'
        return html

    def _text(self, text: str) -> str:
        return escape(_flat(self.clean(text)))
