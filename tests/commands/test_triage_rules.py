"""What triage may say, for every way in which the runs can come out."""

from dataclasses import replace

import pytest

from farm.model.cell import Cell
from farm.model.finding import Finding, Point
from farm.model.run import Failure, Limits, Outcome, Place, Raised, Run
from farm.model.triage import Triage, Trial
from farm.model.verdict import Result
from farm.oracles.judgement import judgement_of
from farm.report.triage import comment
from farm.search.verdicts.odds import RUNS_TO_RULE_OUT
from farm.triage.facts import Facts
from farm.triage.rules import confirmed_by_search, rule_on
from tests.triage.reading.reading import CODE, imported

LOG = "```\nValueError: the shape is not allowed\n```\n"
CRASH = "Segmentation fault\n"
WRONG = "It gives a wrong result.\n"
ASSERTS = WRONG + CODE.replace("tf.ones([-1])", "assert tf.ones([]) == 1")
IN_USE = "2024-01-01 00:00:00.000001: I gpu_device.cc:1] Created device /job:localhost/device:GPU:0\n"
PASS, DIES = Outcome(exit_code=0), Outcome(signal=11)


def raises(kind, message, line=""):
    raised = Raised(kind, message, line)
    return Outcome(exit_code=1, failures=(Failure("main", raised),))


SHOWS, ODD = raises("ValueError", "the shape is not allowed"), raises("KeyError", "x")
ADVICE = "Every size must be zero or more, and there may be at most one unknown size in it"
REWORDED = raises("ValueError", f"this shape is not allowed. {ADVICE}")
NAMED = "the shape is not allowed in `{}`. " + ADVICE
WITH_NAME, RENAMED = (
    raises("ValueError", NAMED.format(name), "tf.ones([-1])") for name in ("ones", "fill_v2")
)
FALSE = raises("AssertionError", "", "assert tf.ones([]) == 1")
UNUSED = replace(SHOWS, subject_unused=True)


def facts(text, at_reported, at_newest, runs=RUNS_TO_RULE_OUT, **changes):
    account = imported(text if "import" in text else CODE + text)
    rule = account.symptom.rule

    def trial(version, outcome):
        run = Run("id", "key", "", None, "cpu", Limits(), Place("local", "", "", 1, 1, 0), outcome)
        return Trial((Result("report", Cell(version), run, judgement_of(run, rule)),) * runs)

    trials = at_reported and trial("2.14.0", at_reported), trial("2.18.0", at_newest)
    return replace(
        Facts(account, bool(rule.symptom), *trials, is_latest=True, subject="TensorFlow"), **changes
    )


@pytest.mark.parametrize(
    ("text", "at_reported", "at_newest", "answer"),
    [
        (LOG, SHOWS, SHOWS, "still broken"),
        (LOG, PASS, SHOWS, "still broken"),
        (LOG, None, SHOWS, "still broken"),
        (LOG, SHOWS, PASS, "can be closed"),
        (LOG, SHOWS, ODD, "fails differently"),
        (LOG, raises("ValueError", f"the shape is not allowed. {ADVICE}"), REWORDED, "still broken"),
        (LOG.replace("allowed", NAMED.format("ones")[17:]), WITH_NAME, RENAMED, "still broken"),
        (LOG, ODD, PASS, "fails differently"),
        (LOG, PASS, PASS, "does not reproduce"),
        (LOG, None, PASS, "cannot tell"),
        (LOG, SHOWS, Outcome(skip="no wheel"), "cannot tell"),
        (LOG, Outcome(exit_code=0, idle="the graph never ran"), PASS, "cannot tell"),
        (LOG, SHOWS, Outcome(error="the disk is full"), "error"),
        (LOG, raises("FileNotFoundError", "a.npy"), PASS, "cannot tell"),
        (LOG, raises("Exception", "URL fetch failure on mnist.npz"), PASS, "cannot tell"),
        (CODE.replace("tf.ones([-1])", "tf.ones(1)\n...") + LOG, PASS, PASS, "cannot tell"),
        (CRASH, DIES, raises("InvalidArgumentError", "too large"), "can be closed"),
        (CRASH, DIES, raises("AttributeError", "no attribute 'ones'"), "fails differently"),
        (IN_USE + LOG, PASS, PASS, "needs a GPU"),
        (IN_USE + LOG, SHOWS, PASS, "needs a GPU"),
        (IN_USE + LOG, SHOWS, SHOWS, "still broken"),
        ("GPU model and memory: RTX 3090\n" + LOG, PASS, PASS, "needs a GPU"),
        ("GPU model and memory: RTX 3090\n" + LOG, SHOWS, PASS, "can be closed"),
        (WRONG, PASS, PASS, "cannot tell"),
        (WRONG, ODD, PASS, "cannot tell"),
        (ASSERTS, FALSE, PASS, "can be closed"),
        (ASSERTS, PASS, FALSE, "cannot tell"),  # the assert may hold for the wrong value
        ("It fails.", PASS, PASS, "cannot tell"),
        ("It fails.", ODD, PASS, "fixed"),
        ("It fails.", DIES, PASS, "fixed"),
        ("It crashes.", DIES, PASS, "can be closed"),
        ("Look at this.", ODD, ODD, "cannot tell"),
        ("Look at this.", DIES, DIES, "cannot tell"),
        ("It fails to round.", ODD, ODD, "cannot tell"),
        ("It does not crash.", DIES, PASS, "cannot tell"),
        (WRONG, DIES, DIES, "cannot tell"),
        (f"{CODE}It fails:\n```\ntf.ones(2)[4]\n```", ODD, ODD, "cannot tell"),  # farm joined two blocks
        (ASSERTS, raises("AssertionError", "", "tf.ones([-1])"), PASS, "cannot tell"),
        (ASSERTS, raises("AssertionError", "a library's", "assert tf.ones([]) == 1"), PASS, "cannot tell"),
        (LOG, UNUSED, UNUSED, "cannot tell"),
        (LOG, UNUSED, PASS, "cannot tell"),
        (LOG, replace(SHOWS, unmet_need="the script needs a file"), SHOWS, "cannot tell"),
        (LOG, replace(ODD, unmet_need="the script needs an argument"), PASS, "cannot tell"),
        (LOG, replace(PASS, subject_unused=True), PASS, "cannot tell"),
        ("It fails.", raises("NameError", "x"), raises("NameError", "x"), "cannot tell"),
    ],
)
def test_the_answer(text, at_reported, at_newest, answer):
    ruling = rule_on(facts(text, at_reported, at_newest))
    assert ("can be closed" if ruling.can_close else ruling.status) == answer


def test_a_stand_in_for_a_nightly_disproves_nothing():
    assert rule_on(facts(LOG, PASS, PASS, stand_in=("2.14.0 (a nightly)",))).status == "cannot tell"


@pytest.mark.parametrize("at_reported", [PASS, SHOWS])
def test_a_few_passes_close_nothing(at_reported):
    assert rule_on(facts(LOG, at_reported, PASS, runs=RUNS_TO_RULE_OUT - 1)).status == "cannot tell"


def test_another_python_closes_nothing():
    unmatched = ("Python 3.11 (the report has 3.6)",)
    assert rule_on(facts(LOG, PASS, PASS, unmatched=unmatched)).status == "cannot tell"
    fixed = rule_on(facts(LOG, SHOWS, PASS, unmatched=unmatched))
    assert (fixed.status, fixed.can_close, fixed.differences) == ("fixed", False, unmatched)
    # Only the report's Python showed the symptom, and the newest release passes on another.
    assert rule_on(facts(LOG, SHOWS, PASS, python="3.8")).status == "cannot tell"


def test_a_pass_on_an_older_release_is_no_fix():
    seen = facts(LOG, PASS, SHOWS, is_latest=False)
    assert rule_on(replace(seen, reported=seen.newest, newest=seen.reported)).status == "cannot tell"


@pytest.mark.parametrize("at_reported", [PASS, SHOWS])
def test_the_first_sentence_gives_the_differences(at_reported):
    ruling = rule_on(facts(LOG, at_reported, PASS, machine=("Linux (the report has Windows)",)))
    text = comment(Triage("r", ruling.status, ruling.why, ruling.can_close, differences=ruling.differences))
    assert ruling.why.startswith("farm used Linux (the report has Windows)")
    assert "Windows" in text.partition(".")[0]


@pytest.mark.parametrize(
    ("line", "kind", "message", "answer"),
    [
        ("np.testing.assert_allclose(tf.ones([]), 2)", "AssertionError", "Not equal", "still broken"),
        (
            "tf.debugging.assert_equal(1, 2)",
            "InvalidArgumentError",
            "Condition x did not hold",
            "still broken",
        ),
        ("raise AssertionError(tf.ones([]))", "AssertionError", "1.0", "still broken"),
        ("np.testing.assert_allclose(tf.ones([]), 'a')", "TypeError", "not a number", "cannot tell"),
        ("assert tf.config.list_physical_devices('TPU')", "AssertionError", "", "cannot tell"),
        ("assert tf.__version__ == '9'", "AssertionError", "", "cannot tell"),
    ],
)
def test_only_an_assertion_about_the_bug_stands_for_a_symptom(line, kind, message, answer):
    failure = raises(kind, message, line)
    assert rule_on(facts(WRONG + CODE.replace("tf.ones([-1])", line), failure, failure)).status == answer


def test_closing_takes_the_latest_release_a_reported_version_and_a_confirmed_fix():
    assert not rule_on(facts(LOG, SHOWS, PASS, is_latest=False)).can_close
    fixed = rule_on(facts(LOG, SHOWS, PASS))
    found = Finding("report", "tensorflow", "cpu", "", "changes", (), (Point("2.18.0", "pass"),))
    assert confirmed_by_search(fixed, found, dated=True).can_close
    assert not confirmed_by_search(fixed, found, dated=False).can_close
    assert not confirmed_by_search(fixed, replace(found, conclusion="inconclusive"), dated=True).can_close
    assert not confirmed_by_search(
        fixed, replace(found, points=(Point("2.19.0.dev1", "fail"),)), dated=True
    ).can_close


def test_a_scripts_words_stay_text_in_the_comment():
    text = comment(Triage("report", "cannot tell", "it fails: <b>@all</b> and `x` [y](z)"))
    assert text == "**Cannot tell.** It fails: \\<b\\>@\u2060all\\</b\\> and `x` \\[y\\](z).\n"
