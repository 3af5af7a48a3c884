import re
import socket
from xml.etree.ElementTree import fromstring
from xml.sax.saxutils import escape

import pytest
from bs4 import BeautifulSoup
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from farm.report import text
from farm.report.public import Scrubber

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PIECES = [
    *"`*_[]()<>|~&#$\\-+=!.1a \n\r\t\x1b\0",
    "```",
    "<b>",
    "&amp;",
    "1. ",
    "http://a.b",
    "\x1b[31m",
    "\u202e",
]
AWKWARD = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)
SEEDED = settings(derandomize=True, max_examples=300, deadline=None, database=None)


def rendered(markdown):
    return BeautifulSoup(MARKDOWN.render(markdown), "html.parser")


@SEEDED
@given(st.text(st.characters()) | AWKWARD)
def test_terminal_text_has_no_controls_and_is_legal_xml(value):
    safe = text.terminal(value)
    assert not re.search(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]", safe)
    assert (fromstring(f"<a>{escape(safe)}</a>").text or "") == safe


def test_terminal_keeps_lines_drops_colours_and_spells_out_the_rest():
    assert text.terminal("a\r\n\x1b[31mb\x1b[0m\rc\x1b]0;title\x07") == "a\nb\nc\\x1b]0;title\\x07"


@SEEDED
@given(AWKWARD)
def test_escaped_markdown_renders_as_itself(value):
    page = rendered(text.escape_markdown(value))
    assert {tag.name for tag in page.find_all()} <= {"p"}
    assert page.text.replace("\u2060", "").strip() == text.one_line(value)


@SEEDED
@given(AWKWARD)
def test_nothing_breaks_out_of_code(value):
    span = rendered(f"x {text.code_span(value)} y")
    assert [tag.name for tag in span.find_all()] == ["p", "code"]
    assert span.code.text.strip() == text.one_line(value)
    fence = rendered(f"{text.code_fence(value, 'python')}\n\nafter")
    assert [tag.name for tag in fence.find_all()] == ["pre", "code", "p"]
    table = rendered(f"| a | b |\n| - | - |\n| {text.code_span(value, in_table=True)} | end |")
    assert table.select("td")[1].text == "end"


def test_markdown_mentions_nobody():
    assert not re.search(r"@\w|#\d", text.escape_markdown("@someone broke #12"))


@pytest.mark.parametrize("formula", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1", "\r=1"])
def test_a_formula_is_defused(formula):
    assert text.spreadsheet(formula).startswith("'")


@pytest.mark.parametrize(
    "address",
    [
        "javascript:alert(1)",
        "data:text/html,x",
        "//a.b",
        "file:///x",
        "https://u:p@a.b",
        'https://a.b/"x',
        "",
        None,
    ],
)
def test_only_plain_web_addresses_are_links(address):
    assert text.web_link(address) is None
    assert text.web_link("https://a.b/c?d=1#e")


@pytest.mark.parametrize(
    ("private", "public"),
    [
        ("/data/ann/x.py and /data/anna/x.py", "~/x.py and /data/anna/x.py"),
        ("/home/bob/x.py", "~/x.py"),
        ("on ws-17.corp.example, ws-17 and ws-170", "on HOST, HOST and ws-170"),
        ("GET https://me:hunter22@wheels.corp/t0ken/simple/x.", "GET INDEX."),
        ("cannot resolve wheels.corp, password hunter22", "cannot resolve INDEX, password …"),
        ("https://a:b@other.example/x?token=abc&y=1", "https://other.example/x?token=…&y=1"),
        ("uv run --default-index https://unheard.example/s x", "uv run --default-index INDEX x"),
        ("http://127.0.0.1:3141/simple, but 127.0.0.1:2222", "INDEX, but 127.0.0.1:2222"),
        ("cuda_diagnostics.cc:176] hostname: node7", "cuda_diagnostics.cc:176] hostname: HOST"),
    ],
)
def test_scrubbing(monkeypatch, private, public):
    monkeypatch.setenv("HOME", "/data/ann")
    monkeypatch.setenv("PIP_INDEX_URL", "https://me:hunter22@wheels.corp/t0ken/simple")
    monkeypatch.setattr(socket, "gethostname", lambda: "ws-17.corp.example")
    assert Scrubber(["http://127.0.0.1:3141"])(private) == public


def test_a_host_with_an_everyday_name_changes_no_words(monkeypatch):
    monkeypatch.setattr(socket, "gethostname", lambda: "tensorflow")
    assert Scrubber()("import tensorflow") == "import tensorflow"


def test_farms_own_messages_lose_every_address():
    said = "HTTPSConnectionPool(host='x.corp', port=443): failed with url: /t0ken/ (https://x.corp/t0ken/)"
    assert not re.search("corp|t0ken", Scrubber().message(said))
