"""The headline names a package only on evidence, and the remedy only what was seen to pass."""

from dataclasses import replace

import pytest

from farm.model.cell import Cell
from farm.model.explanation import Explanation
from farm.model.finding import Blame, Culprit, Remedy
from farm.model.scenario import Scenario
from farm.model.triage import Triage
from farm.remedy.ranges import good_range
from farm.report.advice import advice
from farm.report.explanation import cause_of
from farm.report.stored import in_full
from farm.report.triage import comment
from tests.report.test_answer import markdown
from tests.support.histories import History, tree


def searched(letters, *blames, confounders=("numpy",), **options):
    finding = History.of_minors(letters, **options).search(survey="minors")
    steps = zip(finding.transitions, blames or [None] * len(finding.transitions), strict=True)
    return replace(
        finding, transitions=tuple(replace(step, blame=b, confounders=confounders) for step, b in steps)
    )


def blamed(*culprits, **more):
    return Blame("s", Cell("2.0.0"), Cell("2.1.0"), "found", culprits, **more)


KERAS_3 = blamed(Culprit("tensorflow", "2.0.0", "2.1.0"), Culprit("keras", "2.15.0", "3.0.5", tied=True))
MENDED = blamed(Culprit("keras", "3.4.1", "3.0.5", "3.1.1", "3.2.0"))
NUMPY = blamed(Culprit("numpy", "2.2.0", "2.4.1", "2.3.5", "2.4.0"))
CAP = Remedy("avoid", "2026-05-01", ("numpy<2.4",), "3.11", installed=(("numpy", "2.3.5"),))


def test_a_change_that_is_not_known_to_be_a_fix_is_still_credited_to_its_own_package():
    text = in_full(searched("F.", MENDED).without_fixes())
    assert text.startswith("A change in Keras: it starts passing in Keras 3.2.0.")
    assert "cause: keras 3.1.1 -> 3.2.0" in text and "fixed" not in text


def test_every_form_opens_with_the_package_at_fault_and_the_remedy():
    finding, scenario = searched(".F.", KERAS_3, MENDED), Scenario("s", "pass")
    finding = replace(
        finding,
        remedy=Remedy("fix", "2026-05-01", ("keras>=3.2.0",), "3.11", installed=(("keras", "3.9.0"),)),
    )
    headline = (
        "A Keras bug: it fails from TensorFlow 2.1.0, which brings Keras 3, and is fixed in Keras 3.2.0."
    )
    remedy = (
        "To get the fix: `pip install 'keras>=3.2.0'`."
        " Checked on 2026-05-01, when that gave Keras 3.9.0 on Python 3.11."
    )
    assert in_full(finding).splitlines()[:2] == [headline, remedy]
    triage = Triage("r.md", "fixed", "it passes now", True, scenario, finding=finding)
    for text in (markdown(finding, scenario), comment(triage)):
        assert text.startswith(f"**{headline}**\n\n{remedy}\n\n") and "**Fixed" not in text
    assert "Fixed: can be closed." in comment(triage)


@pytest.mark.parametrize(
    ("finding", "headline"),
    [
        (searched(".F"), "It fails from TensorFlow 2.1.0"),
        (searched(".F", confounders=()), "A change in TensorFlow: it fails"),
        (searched("F.", confounders=()), "A TensorFlow bug: it is fixed in"),
        (searched(".F", NUMPY), "A change in NumPy: it fails from TensorFlow 2.1.0, which brings NumPy"),
        (searched("F.o", named=True), "It is fixed in TensorFlow 2.1.0, and stops passing in"),
        (searched("F.F"), "It is fixed in TensorFlow 2.1.0, and fails again from"),
        (searched("vF"), "It fails differently in TensorFlow 2.1.0"),
        (searched(".sF"), "It fails from a version between TensorFlow 2.0.0 and 2.2.0"),
    ],
)
def test_headlines_come_with_no_remedy_that_was_not_run(finding, headline):
    found = advice(finding)
    assert found.headline.startswith(headline) and not found.remedy


def range_of(finding):
    found = good_range(finding, tree(finding.versions))
    return found and (found.purpose, found.specifier)


@pytest.mark.parametrize(
    ("finding", "proposed"),
    [
        (searched(".F"), ("avoid", "<2.1")),
        (searched("F."), ("fix", ">=2.1.0")),
        (searched(".F."), ("fix", ">=2.2.0")),
        (searched("F.o", named=True), ("avoid", ">=2.1.0,<2.2")),
        (searched("F.F"), ("avoid", ">=2.1.0,<2.2")),
        (searched(".Fv", named=True), ("avoid", "<2.1")),
        (searched(".sF"), ("avoid", "<2.1")),
        (searched("vF"), None),
    ],
)
def test_the_range_to_try_holds_no_release_that_may_be_bad(finding, proposed):
    assert range_of(finding) == proposed


def test_a_later_change_of_the_error_keeps_the_cause_and_the_remedy_of_the_break():
    finding = replace(searched(".Fv", NUMPY, None, named=True), remedy=CAP)
    triage = Triage("r.md", "fails differently", "why", False, Scenario("s", "pass"), finding=finding)
    for text in (in_full(finding), comment(triage)):
        assert text.lstrip("*").startswith("A change in NumPy: it fails from TensorFlow 2.1.0, which brings")
        assert "and fails differently in TensorFlow 2.2.0" in text and "`pip install 'numpy<2.4'`" in text
        assert "add --blame" not in text  # it needs a side that passes


@pytest.mark.parametrize("letters", ["FFF", "...", "ss"])
def test_no_change_gives_no_advice(letters):
    assert advice(searched(letters)) is None


@pytest.mark.parametrize(("changes", "is_a_fix"), [(["faster"], False), (["slower", "faster"], True)])
def test_a_gain_in_speed_is_a_fix_only_after_a_loss(changes, is_a_fix):
    finding = searched(".F." if is_a_fix else "F.", confounders=())
    steps = (
        replace(step, change=change, ratio=3)
        for step, change in zip(finding.transitions, changes, strict=True)
    )
    points = tuple(
        replace(point, verdict="pass", estimate=3 if point.verdict == "fail" else 1)
        for point in finding.points
    )
    finding = replace(finding, transitions=tuple(steps), points=points, metric="wall", unit="s")
    found = advice(finding)
    assert ("bug" in found.headline, bool(range_of(finding))) == (is_a_fix, is_a_fix)
    assert "is 3 times faster from TensorFlow" in found.headline.replace("3.0 ", "3 ")


def test_the_answer_shows_the_error_and_not_its_pattern():
    finding = replace(searched(".F", named=True), symptom='exception matching "sh\\w+"')
    text = in_full(finding)
    assert "made_up: ValueError: the shapes do not agree" in text and "\\w" not in text


def test_blame_opens_with_its_remedy():
    assert in_full(replace(NUMPY, remedy=CAP)).splitlines()[:2] == [
        "A change in NumPy: it comes with NumPy 2.4.0.",
        "To avoid it: `pip install 'numpy<2.4'`."
        " Checked on 2026-05-01, when that gave NumPy 2.3.5 on Python 3.11.",
    ]


@pytest.mark.parametrize("breaks_good", [True, False, None])
def test_without_blame_only_a_swap_in_both_directions_names_a_package(breaks_good):
    finding = searched(".F")
    found = Explanation("s", NUMPY.good, NUMPY.bad, "found", package="numpy", breaks_good=breaks_good)
    finding = replace(finding, transitions=(replace(finding.transitions[0], explain=found),))
    assert ("NumPy" in advice(finding).headline) == bool(breaks_good)
    assert cause_of(found).startswith("cause" if breaks_good else "changed in")
