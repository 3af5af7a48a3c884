from dataclasses import replace

import pytest

from farm.cli.strip import strip
from farm.model.cell import Cell
from farm.model.finding import Blame, Culprit, Finding, Point, Remedy, Suite, Transition
from farm.model.scenario import Scenario
from farm.preparation.axes import nearest
from farm.report.answer import finding_document, headline
from farm.report.document import as_markdown
from farm.report.stored import in_full
from tests.support.histories import History


def markdown(finding, scenario):
    return as_markdown(finding_document(finding, scenario))


@pytest.mark.parametrize(("later", "is_explained"), [(3.1, False), (2.2, True)])
def test_times_that_do_not_give_the_factor_are_explained(later, is_explained):
    points = (Point("2.0.0", "pass", estimate=1), Point("2.1.0", "pass", estimate=later))
    step = Transition("main", "2.0.0", "2.1.0", "slower", ratio=3)
    found = Finding("s", "tensorflow", "cpu", "", "changes", (), points, (step,), metric="rest", unit="s")
    assert ("the machine's speed varied" in in_full(found)) == is_explained


@pytest.mark.parametrize(
    ("letters", "sentence"),
    [
        ("..FF.F..", "introduced in 2.2.0, fixed in 2.4.0, back in 2.5.0, fixed in 2.6.0"),
        (".ssF", "introduced between 2.0.0 and 2.3.0"),
        (".vF", "stops passing in 2.1.0, fails differently in 2.2.0"),
        ("aFF", "fails on every version that gave an answer (2.1.0 to 2.2.0)"),
        ("...", "not seen on any version tested (2.0.0 to 2.2.0)"),
        ("ss", "inconclusive: nothing could be tested (no wheel)"),
    ],
)
def test_headlines(letters, sentence):
    assert headline(History.of_minors(letters).search(survey="minors")) == sentence


def test_the_answer_keeps_tested_and_inferred_apart():
    finding = History.of_minors("." * 20 + "FFF").search()
    text = in_full(finding)
    assert (
        f"Tested {len(finding.points)} of 23 releases on the CPU; {len(finding.inferred)} only inferred"
        in text
    )
    assert not any(version in text.split() for version in finding.inferred)
    assert "failing runs: 0 of" in text and "confidence 99%" in text


def test_a_timing_reads_as_a_ratio():
    points = (Point("2.0.0", "pass", estimate=0.002), Point("2.1.0", "pass", estimate=0.032))
    step = Transition("main", "2.0.0", "2.1.0", "slower", ratio=16, interval=(14, 18), notes=("a caveat",))
    finding = Finding(
        "x", "tensorflow", "cpu", "rest", "changes", (), points, (step,), metric="rest", unit="s"
    )
    assert headline(finding) == "16 times slower in 2.1.0"
    for text in (in_full(finding), markdown(finding, Scenario("x", "pass"))):
        assert all(part in text for part in ("2 ms on 2.0.0, 32 ms on 2.1.0", "14 to 18 times", "a caveat"))


def test_a_cause_other_than_the_subject_is_in_the_headline():
    finding = History.of_minors(".F").search()
    blame = Blame(
        "x", Cell("2.0.0"), Cell("2.1.0"), "found", (Culprit("numpy", "2.3.2", "2.4.2", "2.3.5", "2.4.1"),)
    )
    finding = replace(finding, transitions=(replace(finding.transitions[0], blame=blame),))
    assert headline(finding) == "introduced in 2.1.0; the cause is numpy 2.3.5 -> 2.4.1"
    assert "the good environment has numpy 2.3.2, and the bad one 2.4.2" in in_full(blame)


def test_a_script_cannot_speak_through_the_answer():
    hostile = "\x1b]0;title\x07 @someone <img src=x> ``` |"
    finding = replace(History.of_minors(".F").search(), symptom=hostile, notes=(hostile,))
    assert "\x1b" not in in_full(finding) and "\x07" not in in_full(finding)
    note = next(
        line for line in markdown(finding, Scenario("x", "```")).splitlines() if line.startswith("Note")
    )
    assert "@someone" not in note and "\\<img" in note


def test_the_strip_shows_what_is_open_and_fits(monkeypatch):
    axis = {"tensorflow": [f"2.{minor}.0" for minor in range(8)]}
    verdicts = {"2.0.0": "pass", "2.3.0": "pass", "2.7.0": "fail"}
    monkeypatch.setenv("COLUMNS", "80")
    assert strip(axis, verdicts).plain == "tensorflow  2.0.0 ✓··✓???✗ 2.7.0  between 2.3.0 and 2.7.0"
    long = {"numpy": [f"1.{number}" for number in range(900)]}
    monkeypatch.setenv("COLUMNS", "60")
    assert len(strip(long, {"1.0": "pass", "1.899": "fail"})) < 60


@pytest.mark.parametrize(
    ("reported", "start"),
    [
        ("2.5", "2.5.0"),
        ("2.5.6", "2.5.3"),
        ("2.16.0", "2.16.1"),
        ("2.16.0.dev20240101", "2.16.1"),
        ("1.4", None),
    ],
)
def test_a_reported_version_that_never_was(reported, start):
    assert nearest(reported, ["2.5.0", "2.5.3", "2.16.1", "2.16.2"]) == start


def test_versions_that_could_not_be_tested_are_named():
    text = in_full(History.of_minors(".ssF").search(survey="minors"))
    assert "the exact version is unknown, because 2.1.0 and 2.2.0 could not be tested\n" in text


def test_a_dependency_that_was_fixed_later_is_named_with_both_versions():
    blame = Blame("x", Cell("2.1.0"), Cell("2.0.0"), "found", (Culprit("numpy", "2.4.2", "2.4.1"),))
    assert "cause: numpy 2.4.1, fixed in numpy 2.4.2" in in_full(blame)


def test_a_range_that_could_not_be_run_today_is_not_called_empty():
    finding = replace(History.of_minors("..").search(), suite=Suite(3, ("2.0.0", "2.1.0"), declared=""))
    failed = replace(finding, remedy=Remedy("avoid", "2026-05-01", failure="the index did not answer"))
    assert "The suite passes on:     no version" in in_full(finding)
    assert "no range that could be confirmed today" in in_full(failed) and "no version" not in in_full(failed)
