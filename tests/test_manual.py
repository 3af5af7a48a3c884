"""The manual's commands, output, code, headers, settings and links are ones that work today."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from typer.main import get_command

from farm.cli.app import app
from farm.config.settings import load_settings
from farm.scenario.header import parse_scenario

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "docs/tutorial.md"]  # first, as the other pages use their results
PAGES += sorted(set(ROOT.glob("docs/**/*.md")) - set(PAGES))
PAGES += [ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md"]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))

# These download TensorFlow, or another large package, unless they are about `packaging`.
INSTALLS = re.compile(
    r"farm (matrix|run|bench|bisect|blame|bounds|compare|exchange|explain|shrink|triage"
    r"|images build|shell --project)( |$)"
    r"(?!--package packaging )"
)


def blocks(page, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    return [text for language, text in found if language in languages]


def commands(page):
    """Each command, with the lines of output that the page shows for it."""
    for block in blocks(page, "", "sh"):
        for line in re.findall(r"^farm [a-z-]+.*", block.replace("\\\n", " "), re.MULTILINE):
            yield line, []
    for block in blocks(page, "console"):
        line, *shown = block.removeprefix("$ ").splitlines()
        yield line, shown


def arguments(line):
    return shlex.split(re.split(r" [|>]", line)[0], comments=True)[1:]


def parse(line):
    words = arguments(line)
    command = get_command(app)
    while hasattr(command, "commands") and not words[0].startswith("-"):
        command = command.commands[words.pop(0)]
    return command.make_parser(command.context_class(command)).parse_args(words)


def run_python(farm, code):
    argv = [sys.executable, "-c", code]
    done = subprocess.run(argv, cwd=farm.folder, env=farm.env, capture_output=True, text=True)
    assert done.returncode == 0, f"{code}\n{done.stderr}"
    return done.stdout


@each_page
def test_python_compiles(page):
    if page.name != "CONTRIBUTING.md":  # it quotes parts of files
        for code in blocks(page, "python"):
            compile(code, page, "exec")


@each_page
def test_commands_parse(page):
    for line, _ in commands(page):
        _, extra, _ = parse(line)
        assert extra == [], line


def test_commands_and_python_run_and_print_what_is_shown(fresh_farm):
    del fresh_farm.env["FARM_INDEX"]  # the real index, as for a reader
    (fresh_farm.folder / "examples").symlink_to(ROOT / "examples")
    for git in (
        "init -q",
        "init -q --bare ../origin",
        "remote add origin ../origin",
        "config user.name Reader",
        "config user.email reader@example.com",
    ):
        subprocess.run(["git", *git.split()], cwd=fresh_farm.folder, check=True)
    for page in PAGES:
        for line, shown in commands(page):
            if INSTALLS.match(line) or "--serve" in line:  # a server does not end
                assert not shown, f"the output of this command cannot be checked: {line}"
                continue
            done = fresh_farm(*arguments(line))
            assert done.code == 0, f"{line}\n{done.out}{done.err}"
            printed = [each.rstrip() for each in done.out.splitlines()]
            assert [each for each in shown if each not in printed] == [], f"{line}\n{done.out}"
        for code in blocks(page, "python"):
            if code.startswith("import farm\n"):  # any other block is a scenario, or a part of farm's source
                assert run_python(fresh_farm, code), f"this example prints nothing:\n{code}"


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


def test_pages_that_other_files_name_exist():
    for pattern in ("farm/**/*.py", "farm/**/*.html", "examples/*.yml", "*.toml"):
        for path in ROOT.glob(pattern):
            for page in re.findall(r"(?<![\w/])docs/[\w/-]+\.md", path.read_text()):
                assert (ROOT / page).exists(), f"{path} names {page}"


def test_the_guide_for_contributors_quotes_the_source():
    for block in blocks(ROOT / "CONTRIBUTING.md", "python"):
        for path, code in re.findall(r"^# (farm/\S+)\n((?:(?!# farm/).*\n)*)", block, re.MULTILINE):
            assert code.strip() in (ROOT / path).read_text(), path


def test_the_sample_header_and_settings_load(tmp_path, monkeypatch):
    (header,) = blocks(ROOT / "docs/reference/scenarios.md", "python")
    assert parse_scenario(header, "sample").reported == {"tensorflow": "2.13.0"}
    monkeypatch.chdir(tmp_path)
    (tmp_path / "farm.toml").write_text(*blocks(ROOT / "docs/reference/commands.md", "toml"))
    assert load_settings().ceiling == {"timeout": 300}
