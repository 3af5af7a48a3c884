"""Triage of a wrong value and of a slowdown, on the toy `tensorflow` from 2.12.0 to 2.18.0."""

import math

import pytest

from farm.model.finding import Finding, Point, Transition
from farm.triage.slowdown import about_a_slowdown
from tests.commands.test_triage_rules import PASS, facts

WRONG = "The result is wrong."
EXPECTS = "The result is wrong. Expected output: `0.25`"


def report(code, says=WRONG, log="0.75"):
    pasted = f"### Relevant log output\n\n```shell\n{log}\n```\n" if log else ""
    return (
        f"### TensorFlow version\n\n2.14.0\n\n### Current behavior?\n\n{says}\n\n"
        f"### Standalone code to reproduce the issue\n\n```shell\nimport tensorflow as tf\n{code}\n```\n\n"
        f"{pasted}"
    )


def later(old, new):
    return f"x = 3 / 4\nprint({old} if tf.V < (2, 17) else {new})"


@pytest.fixture
def answer(farm):
    def run(text):
        done = farm("triage", "-", "--no-sandbox", "--json", "--tf", "2.14.0,2.17.0", stdin=text)
        return done.json["reports"][0]

    return run


@pytest.mark.parametrize(
    ("text", "status", "words"),
    [
        (report(later("x", "x")), "still broken", "and on 2.17.0"),
        (report(later("x", "x / 3")), "output changed", "prints `0.25` in place of `0.75`"),
        (report(later("x", "x / 3"), EXPECTS), "fixed", "prints the value that the report expects"),
        (report(later("x", "x * 2"), EXPECTS), "output changed", "that the report expects, `0.25`"),
        (report(later("x", "int('a')")), "output changed", "raises an exception in its place"),
        (report(later("x", "tf.gone")), "fails differently", "does not show a fix"),
        (
            report("for x in (3 / 4, 3 / 4 if tf.V < (2, 17) else 1):\n    print(x)"),
            "output changed",
            "in fewer places",
        ),
        (report(later("x * 2", "x * 2")), "cannot tell", "Its output ends with `1.5`"),
        (report(later("x / 3", "x / 3"), EXPECTS), "does not reproduce", "did not show"),
        (report(later("x", "x / 3"), log=""), "output changed", "2.17.0 prints `0.25`"),
        (report(later("x", "x"), log=""), "cannot tell", "print the same"),
        (
            report("import os\nprint(tf.V, os.urandom(8)[:7].hex(), hash('a'))", log=""),
            "cannot tell",
            "run to run",
        ),
    ],
    ids=[
        *("same", "changed", "expected", "a third value", "refused", "removed", "partly"),
        *("not printed", "right as reported", "unpasted, changed", "unpasted, same", "unpasted, random"),
    ],
)
@pytest.mark.slow
def test_the_answer_to_a_wrong_value(answer, text, status, words):
    found = answer(text)
    assert (found["status"], words in found["reason"]) == (status, True), found["reason"]
    changes = [step["change"] for step in (found["finding"] or {}).get("transitions", ())]
    assert ("fixed" in changes) == (status == "fixed")


@pytest.mark.slow
def test_an_expected_value_from_another_line_disproves_nothing(answer):
    found = answer(report("x = 1 / 4\nprint(x)\nprint(x * 6)", EXPECTS))
    assert found["status"] == "cannot tell", found["reason"]


def timed(*steps, conclusion="changes", newest=None):
    newest = newest or math.prod(ratio for _, ratio in steps)
    points = (Point("2.12.0", "pass", estimate=1), Point("2.18.0", "pass", estimate=newest))
    transitions = tuple(
        Transition(
            "main", f"2.{minor - 1}.0", f"2.{minor}.0", "slower" if ratio > 1 else "faster", ratio=ratio
        )
        for minor, ratio in steps
    )
    return Finding("report", "tensorflow", "cpu", "", conclusion, (), points, transitions, metric="rest")


@pytest.mark.parametrize(
    ("worked", "finding", "status"),
    [
        ("2.12", timed((13, 3)), "still broken"),
        ("2.12", timed((13, 3), (16, 0.7)), "still broken"),
        ("2.12", timed((13, 3), (16, 0.35)), "fixed"),
        ("2.12", timed((13, 4), (16, 0.32)), "cannot tell"),  # most of it is gone
        ("2.12", timed((13, 5.3), newest=1.19), "cannot tell"),  # it went in steps too small to prove
        ("2.12", timed((13, 3), (16, 0.35), newest=2.8), "cannot tell"),  # it came back in such steps
        (None, timed((14, 3)), "still broken"),
        (None, timed((13, 3)), "cannot tell"),  # the report may not mean that step
        ("2.12", timed((16, 3)), "cannot tell"),
        ("2.12", timed((13, 1.15)), "cannot tell"),
        ("2.12", timed(conclusion="never"), "cannot tell"),
        ("2.12", timed((13, 3), conclusion="inconclusive"), "cannot tell"),
    ],
)
def test_the_answer_to_a_slowdown(worked, finding, status):
    known = facts("It is much slower.\n", PASS, PASS)
    known.account.versions.worked = worked
    ruling = about_a_slowdown(known, finding)
    assert (ruling.status, ruling.can_close) == (status, False)


@pytest.mark.parametrize(("newest", "words"), [(19, "and 20 times on"), (4, "and about 4.0 times on")])
def test_the_factor_on_the_newest_release_fits_its_own_value(newest, words):
    known = facts("It is much slower.\n", PASS, PASS)
    known.account.versions.worked = "2.12"
    ruling = about_a_slowdown(known, timed((13, 20), newest=newest))
    assert (ruling.status, words in ruling.why) == ("still broken", True)


def test_each_release_gets_few_runs_if_passes_cannot_disprove_the_report(answer):
    found = answer(report(later("x * 2", "x * 2")))
    assert [trial["samples"] for trial in found["tried"]] == [2, 2, 2]
