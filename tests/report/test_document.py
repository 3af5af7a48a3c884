"""One layout gives three texts, and a user's text stays text in each."""

import re
import sys

from bs4 import BeautifulSoup
from hypothesis import given, settings

from farm.report.document import (
    Blank,
    Bullet,
    CodeBlock,
    Folded,
    Heading,
    HtmlWriter,
    Indented,
    Paragraph,
    Span,
    Table,
    Tile,
    as_markdown,
    as_terminal,
    in_terminal,
)
from tests.report.test_text import AWKWARD, SEEDED, rendered

LINK = "https://example.org/changes"
SAMPLE = [
    Paragraph(Span("It fails.", "bold"), "Run `pip install x`."),
    Blank(),
    Indented([Bullet("introduced", [Bullet(Span("changes", link=LINK, brief=f"changes: {LINK}"))])]),
    Folded("More", [CodeBlock("a = 1", "python")]),
    Paragraph(in_terminal("less")),
    Table(["", "2.0"], [["模型", Tile("fail", "fail", "r1", detail="crash")]], is_grid=True),
]


def as_html(document):
    return BeautifulSoup(HtmlWriter(str, "runs/{}.html".format).write(document), "html.parser")


def test_terminal():
    assert as_terminal(SAMPLE).splitlines() == [
        "It fails.",
        "Run `pip install x`.",
        "",
        "  introduced",
        f"      changes: {LINK}",
        "less",
        "      2.0",
        "模型  ✗ fail",
    ]


def test_markdown():
    assert as_markdown(SAMPLE).split("\n\n") == [
        "**It fails.** Run `pip install x`.",
        f"- introduced\n  - [changes](<{LINK}>)",
        "<details><summary>More</summary>",
        "```python\na = 1\n```",
        "</details>",
        "|  | 2.0 |\n| --- | --- |\n| 模型 | **✗ fail** (crash) |\n",
    ]


def test_html():
    page = as_html(SAMPLE)
    assert page.p.text == "It fails. Run pip install x." and page.p.code.text == "pip install x"
    assert [link["href"] for link in page.select("li li a, .grid a.fail")] == [LINK, "runs/r1.html"]
    assert page.details.pre.text == "a = 1\n"


def test_only_a_terminal_gets_colours(monkeypatch):
    plain = as_terminal(SAMPLE)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.delenv("NO_COLOR", raising=False)
    assert "\x1b[31m✗ fail" in as_terminal(SAMPLE)
    assert re.sub(r"\x1b\[[\d;]*m", "", as_terminal(SAMPLE)) == plain
    monkeypatch.setenv("NO_COLOR", "1")
    assert as_terminal(SAMPLE) == plain


def test_a_wide_grid_goes_on_in_another_table(monkeypatch):
    monkeypatch.setenv("COLUMNS", "45")
    grid = Table(["", *(f"v{n}" for n in range(12))], [["all", *"x" * 12], ["one", "x", *[""] * 11]], True)
    for text in (as_terminal([grid]), as_markdown([grid])):
        first, second = text.split("\n\n")
        assert "v9" in first and "v10" in second and "all" in second and "one" not in second


@settings(SEEDED, max_examples=150)
@given(AWKWARD)
def test_no_text_becomes_markup(text):
    phrase = (f"a {text}", " ", Span(text, "code"), " ", Span(f"b {text} c", "bold", link=text))
    below = [Paragraph(text), CodeBlock(text, "diff")]
    document = [Heading(phrase), Bullet(phrase, below), Table(["a", "b"], [[phrase, "end"]])]
    assert not re.search(r"[\x00-\x08\x0b-\x1f\u202e]", as_terminal(document))
    own = {"h3", "ul", "li", "p", "pre", "code", "strong", "table", "thead", "tbody", "tr", "th", "td"}
    for page in (rendered(as_markdown(document)), as_html(document)):
        assert {tag.name for tag in page.find_all()} <= own | {"div", "span", "a"}
        assert all(link["href"].startswith("http://a.b") for link in page.select("a"))
        assert [len(page.select(tag)) for tag in ("h3", "li", "pre", "tr")] == [1, 1, 1, 2]
        assert page.select("td")[-1].text == "end"
