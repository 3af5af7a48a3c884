"""The steps of examples/triage.yml, against a stand-in for GitHub on loopback."""

import itertools
import os
import re
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.actions import BOT, ISSUE, REPOSITORY, GitHub, Runner
from tests.support.driver import PROGRAM, user_environment

SOURCE = (Path(__file__).parents[2] / "examples/triage.yml").read_text()
WORKFLOW = yaml.safe_load(SOURCE)
MARKER = "<!-- farm triage -->"
HOSTILE = "\"; touch made; $(touch made) `touch made` ${{ github.token }} '''+open('made','w').name+'''"
POSTED = {"triage": "success", "comment": "success"}


@pytest.fixture
def github():
    with GitHub() as server:
        yield server
        server.shutdown()


@pytest.fixture
def label(github, tmp_path):
    """Adds a label. Without `program`, farm is a stand-in that prints `answer` and ends with `code`."""
    numbers = itertools.count(1)

    def label(answer=b"**Fixed.**\n", code=0, name="farm", program=None, env=None):
        folder = tmp_path / f"run {next(numbers)}"
        farm = folder / "checkout/.venv/bin/farm"
        farm.parent.mkdir(parents=True)
        (folder / "checkout/Makefile").write_text("setup:\n")
        (folder / "answer").write_bytes(answer)
        stand_in = f"cat '{folder}/answer'; printf '::error::from the script' >&2; exit {code}"
        farm.write_text(f"#!/bin/sh\n{program or stand_in}\n")
        farm.chmod(0o755)
        given = {
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "no_proxy": "127.0.0.1",
            "GITHUB_API_URL": github.url,
            "GITHUB_SERVER_URL": "https://github.com",
            "GITHUB_REPOSITORY": REPOSITORY,
            "GITHUB_RUN_ID": "99",
        }
        event = {"label.name": name, "sender.login": "ann"}
        event |= {f"issue.{key}": value for key, value in github.issue.items()}
        context = {f"github.event.{key}": value for key, value in event.items()}
        return Runner(folder, folder / "checkout", (env or user_environment()) | given, context).run(WORKFLOW)

    return label


def test_the_job_that_runs_the_script_cannot_write_and_no_expression_holds_the_issues_text():
    triage, comment = WORKFLOW["jobs"].values()
    assert WORKFLOW["permissions"] == {} and set(triage["permissions"].values()) == {"read"}
    assert comment["permissions"] == {"issues": "write"}
    assert not any("${{" in step.get("run", "") for job in (triage, comment) for step in job["steps"])
    used = set(re.findall(r"github\.event\b[\w.]*", SOURCE))
    allowed = ("issue.number", "label.id", "label.name", "sender.login")
    assert used == {f"github.event.{name}" for name in allowed} and "{{ secrets" not in SOURCE


def test_the_first_answer_is_posted_and_the_second_replaces_it(github, label):
    assert label(b"first\n").results == POSTED
    assert label(b"second\n").results == POSTED
    (comment,) = github.comments
    assert comment["body"].startswith(MARKER) and comment["body"].endswith("\n\nsecond\n")
    assert f"https://github.com/{REPOSITORY}/actions/runs/99" in comment["body"]


@pytest.mark.parametrize("has_own", [False, True])
def test_only_its_own_comment_is_changed_on_whichever_page(github, label, has_own):
    others = [("stranger", f"{MARKER} mine"), (BOT, f"Another workflow quotes {MARKER}"), (None, "deleted")]
    others += [("someone", "Me too.")] * 197
    for login, body in others + [(BOT, f"{MARKER} old")] * has_own:
        github.comment(login, body)
    assert label().results == POSTED
    *kept, own = (comment["body"] for comment in github.comments)
    assert kept == [body for _, body in others] and own.endswith("**Fixed.**\n")


@pytest.mark.parametrize(
    ("answer", "code", "results"),
    [
        (b"**Cannot tell.**", 3, ("success", "success")),
        (b"**Error.**", 4, ("failure", "success")),
        (b"", 2, ("failure", "skipped")),
        (b"", 4, ("failure", "skipped")),
    ],
)
def test_an_answer_is_posted_whatever_the_exit_code(github, label, answer, code, results):
    earlier = github.comment(BOT, f"{MARKER} earlier")
    assert tuple(label(answer, code).results.values()) == results
    assert github.comments == [earlier] and earlier["body"].endswith(answer.decode() or "earlier")


@pytest.mark.parametrize("rest", [b"a line\n" * 20_000, "€".encode() * 70_000, b"\xff" * 70_000], ids=len)
def test_an_answer_that_is_too_long_is_cut_and_says_so(github, label, rest):
    run = label(b"**Fixed.** " + rest)
    assert run.results == POSTED
    body = github.comments[0]["body"]
    assert body.index("cut short") < body.index("**Fixed.**") and len(body) > 20_000
    assert (run.folder / "artifacts/comment/comment.md").read_bytes().endswith(rest)


@pytest.mark.parametrize(
    ("name", "role", "results"),
    [
        ("bug", "admin", ("skipped", "skipped")),
        ("farm", "read", ("failure", "skipped")),
        ("farm", "none", ("failure", "skipped")),
        ("farm", "triage", ("success", "success")),
    ],
)
def test_only_a_maintainers_label_runs_the_script(github, label, name, role, results):
    github.role = role
    run = label(name=name)
    assert tuple(run.results.values()) == results
    assert (run.folder / "triage/comment.md").exists() == bool(github.comments) == (role == "triage")


def test_a_hostile_title_answer_and_log_stay_text(github, label, tmp_path):
    github.issue |= {"title": HOSTILE, "body": HOSTILE}
    run = label(HOSTILE.encode())
    assert run.results == POSTED and github.comments[0]["body"].endswith(HOSTILE)
    assert not list(tmp_path.rglob("made"))
    assert re.search(r"(?m)^::stop-commands::(\w{64})\n::error::from the script\n::\1::$", run.log)


@pytest.mark.engine
@pytest.mark.slow
def test_a_report_is_answered_by_the_real_program(github, label, farm, tmp_path):
    def triage(code):
        github.issue["body"] = (
            f"### TensorFlow version\n\n2.14.0\n\n```python\nimport os, tensorflow as tf\n{code}\n```\n\n"
            "### Relevant log output\n\n```\nValueError: the shape is not allowed\n```\n"
        )
        # The cache is shared with other tests, so the workflow's limit on it is not used.
        run = label(program=f"unset FARM_CACHE_SIZE; exec '{PROGRAM}' \"$@\"", env=farm.env)
        assert run.results == POSTED, run.log
        assert (run.folder / f"artifacts/site/project_{ISSUE}/index.html").exists()
        (comment,) = github.comments
        return comment["body"]

    github.issue["title"] = HOSTILE
    fails = "raise ValueError('the shape is not allowed')"
    body = triage(f"if tf.V >= (2, 14) and 'GITHUB_TOKEN' not in os.environ:\n    {fails}")
    assert "Still broken." in body and "fails from TensorFlow 2.14.0" in body
    assert "KeyError" in triage("raise KeyError('something else')")  # farm ends with 3
    assert not list(tmp_path.rglob("made"))
