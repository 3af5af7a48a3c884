"""What a search may say when a version could not be tested, or when the symptom never showed."""

from dataclasses import replace

import pytest

from farm.report.stored import in_full
from farm.search.timings.rounds import Sample
from farm.search.verdicts.absence import ruled_out_note
from tests.support.histories import History, changes, line
from tests.support.replay import Replay
from tests.support.simulation import FAMILIES, SEARCHES, Setup, score


def test_nothing_is_inferred_from_a_skip():
    finding = History.of_minors("a" * 14 + "....FFFFF").search()
    untested = {f"2.{minor}.0" for minor in range(14)} - {point.version for point in finding.points}
    assert untested and not untested & finding.to_json()["inferred"].keys()
    assert f"{len(untested)} not looked at" in in_full(finding)


def test_only_what_was_tried_is_called_untestable():
    history = History.of_minors("." + "s" * 100 + "F")
    (step,) = history.search(line(list(history.letters))).transitions
    assert set(step.untestable) <= set(history.stored) and not set(step.untried) & set(history.stored)
    assert len(step.untestable) + len(step.untried) == 100
    assert f"{len(step.untried)} versions between them that farm did not try" in step.notes[0]


def test_a_search_that_could_test_nothing_says_why():
    finding = History({f"2.{minor}.{patch}": "s" for minor in range(3) for patch in range(4)}).search()
    assert (finding.conclusion, finding.inferred, finding.ruled_out) == ("inconclusive", {}, None)
    assert finding.notes[0] == "Nothing could be tested: no wheel."


def test_a_timing_search_that_could_test_nothing_says_why():
    class WithoutAGpu(Replay):
        def sample(self, version):
            return Sample("skip", reason="needs a GPU")

    finding = WithoutAGpu({f"2.{minor}.0": 1 for minor in range(23)}, [1]).search()
    assert (finding.conclusion, finding.notes[0]) == ("inconclusive", "Nothing could be tested: needs a GPU.")
    assert not any("would be missed" in note for note in finding.notes)


@pytest.mark.parametrize("width", [1, 2, 16])
@pytest.mark.parametrize("named", [False, True])
def test_a_failure_that_hides_from_the_first_runs_is_found(width, named):
    class Late(History):
        def _run(self, version, number):
            self.rate = float(number % 4 == 3)
            return super()._run(version, number)

    history = Late.of_minors("." * 7 + "F" + "." * 15, width=width, named=named, flaky=True)
    assert changes(history.search()) == history.scanned()


def test_flaky_histories_with_no_report_are_seldom_wrong():
    family = next(family for family in FAMILIES if family.name == "flaky 15-50%, no report")
    found = score(family, SEARCHES["farm"], 100, Setup(minors=(5, 8, 12), width=2))
    assert found.wrong <= 0.02 and found.inconclusive < 0.15


def test_never_says_what_its_runs_rule_out_and_a_repeat_is_free():
    history = History.of_minors("." * 23, flaky=True)
    finding = history.search()
    found = finding.to_json()["ruled_out"]
    assert (finding.conclusion, found["confidence"], found["on_each_version"]) == ("never", 0.99, 0.438)
    for version, rate in found["by_version"].items():
        runs = len(history.stored[version])
        assert (1 - rate) ** runs <= 0.01 < (1 - rate + 0.001) ** runs
    assert (found["stretch"], found["on_a_stretch"]) == (4, 0.135)
    assert "44% or more on each of the other 21 versions that passed" in ruled_out_note(finding.ruled_out)
    assert "at least 4 of these versions in a row, they rule out 14% or more" in ruled_out_note(
        finding.ruled_out
    )
    assert history.runs == 192
    assert history.search().ruled_out == finding.ruled_out and history.runs == 192


@pytest.mark.parametrize(("minors", "runs"), [(8, 32), (23, 92)])
def test_a_script_with_no_sign_of_being_flaky_gets_few_runs(minors, runs):
    history = History.of_minors("." * minors)
    finding = history.search()
    assert (finding.conclusion, history.runs) == ("never", runs)
    assert (1 - finding.ruled_out.on_each_version) ** (runs // minors) <= 0.01


def test_never_claims_little_for_a_version_that_ran_once_and_nothing_for_a_skip():
    found = History.of_minors("s...").search(reported="2.2.0").ruled_out
    assert found.by_version == {"2.1.0": 0.99, "2.2.0": 0.152, "2.3.0": 0.99}


def test_versions_that_share_their_runs_count_them_once():
    class OneLock(History):
        def _run(self, version, number):
            result = super()._run(version, number)
            return replace(result, run=replace(result.run, id=str(number)))

    history = OneLock.of_minors("." * 6)
    found = history.search().ruled_out
    assert (found.stretch, found.on_a_stretch) == (6, min(found.by_version.values()))
