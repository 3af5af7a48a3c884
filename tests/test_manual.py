"""The manual's commands, headers, settings and links are ones that work today."""

import re
import shlex
from pathlib import Path

import pytest
from typer.main import get_command

from farm.cli.app import app
from farm.config.settings import load_settings
from farm.scenario.header import parse_scenario

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    return [text for language, text in found if language in languages]


def parse(line):
    words = shlex.split(re.split(r" [|>]", line)[0], comments=True)[1:]
    command = get_command(app)
    while hasattr(command, "commands") and not words[0].startswith("-"):
        command = command.commands[words.pop(0)]
    return command.make_parser(command.context_class(command)).parse_args(words)


@each_page
def test_commands_parse(page):
    text = "\n".join(blocks(page, "", "sh", "console")).replace("\\\n", " ")
    for line in re.findall(r"^(?:\$ )?(farm [a-z-]+(?: .*)?)$", text, re.MULTILINE):
        _, extra, _ = parse(line)
        assert extra == [], line


def test_the_examples_in_help_parse():
    root = get_command(app)
    for command in (root, *root.commands.values(), *root.commands["images"].commands.values()):
        for line in re.findall(r"^ +(farm .*)", command.help, re.MULTILINE):
            assert parse(line)[1] == [], line


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(
        r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", re.sub(r"`[^`]*`", "", page.read_text())
    ):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


def test_the_sample_header_and_settings_load(tmp_path, monkeypatch):
    (header,) = blocks(ROOT / "docs/scenarios.md", "python")
    assert parse_scenario(header, "sample").reported == {"tensorflow": "2.13.0"}
    monkeypatch.chdir(tmp_path)
    (tmp_path / "farm.toml").write_text(*blocks(ROOT / "docs/settings.md", "toml"))
    assert load_settings().ceiling == {"timeout": 300}
