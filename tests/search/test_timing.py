import math
import random
from dataclasses import replace
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from farm.model.signature import Signature
from farm.search.timings.rounds import Budget, Rounds, Sample, likeness, quick_likeness, settle
from tests.support.histories import tree
from tests.support.replay import Replay

MISSING = Sample("fail", Signature("exception", "AttributeError: no API"), "AttributeError: no API")
CRASH = Sample("fail", Signature("crash", "SIGSEGV"), "SIGSEGV")
TIMEOUT = Sample("fail", Signature("timeout", "timeout"), "timed out")


def noise(deviation, seed=0):
    rng = random.Random(seed)
    return [math.exp(rng.gauss(0, deviation)) for _ in range(1009)]


QUIET = noise(0.02)


class World(Replay):
    """A version's height is a number, or the sample that it always gives."""

    def __init__(self, heights, noise=QUIET):
        named = heights if isinstance(heights, dict) else {f"2.{i}": h for i, h in enumerate(heights)}
        super().__init__(named, noise)

    def sample(self, version):
        height = self.history[version]
        return height if isinstance(height, Sample) else super().sample(version)


def steps(finding):
    return [(t.before, t.after, t.change) for t in finding.transitions]


def test_a_step_comes_with_its_ratio_and_interval():
    finding = World([1] * 7 + [1.3] * 16).search()
    assert (finding.conclusion, steps(finding)) == ("changes", [("2.6", "2.7", "slower")])
    low, high = finding.transitions[0].interval
    assert 1.1 < low < 1.3 < high < 1.5
    assert len({point.level for point in finding.points}) == 2
    assert sorted(point.order for point in finding.points) == list(range(1, len(finding.points) + 1))


def test_a_slow_window_is_found_within_the_time_though_both_ends_are_fast():
    world = World([MISSING] * 6 + [1] * 3 + [120] * 3 + [1] * 11, noise(0.15))
    finding = world.search()
    assert steps(finding) == [("2.8", "2.9", "slower"), ("2.11", "2.12", "faster")]
    assert world.taken * 5 < 250
    assert any(note.startswith("No value on 2.0, ") and "no API" in note for note in finding.notes)


def test_a_recovery_is_still_settled_when_slow_runs_use_up_the_time():
    finding = World([1] * 9 + [120] * 3 + [1] * 11).search(budget=Budget(seconds=1))
    assert [change for *_, change in steps(finding)] == ["slower", "faster"]


def test_a_step_just_after_an_api_arrived_is_found():
    assert steps(World([MISSING] * 6 + [1] + [5] * 16).search()) == [("2.6", "2.7", "slower")]


def test_flat_data_says_never_and_what_it_could_have_missed():
    finding = World([1] * 23, noise(0.06)).search()
    assert (finding.conclusion, finding.transitions) == ("never", ())
    assert "2 untested versions" in finding.notes[-1]


def test_a_constant_metric_is_never():
    assert World([3] * 4, [1.0]).search().conclusion == "never"


def test_the_threshold_decides_what_counts():
    assert World([1, 1.06]).search().conclusion == "never"
    assert steps(World([1, 1.08]).search(threshold=0.03)) == [("2.0", "2.1", "slower")]


def test_higher_is_better_turns_the_word_and_not_the_ratio():
    (step,) = World([100, 50]).search(higher=True).transitions
    assert (step.change, round(step.ratio, 1)) == ("slower", 0.5)


@pytest.mark.parametrize("heights", [[1.04**i for i in range(23)], [1, 1.08, 1.16, 1.25, 1.16, 1.08, 1]])
def test_drift_is_not_a_step(heights):
    finding = World(heights, noise(0.005)).search()
    assert (finding.conclusion, finding.transitions) == ("changes", ())
    assert finding.notes[0].startswith("Drift: ")


@pytest.mark.parametrize("shift", range(1, 30, 2))
def test_a_shift_of_load_is_not_a_step(shift):
    finding = World([1] * 6, [n * (5 if i >= shift else 1) for i, n in enumerate(QUIET)]).search()
    assert finding.conclusion == "never"


def test_an_exhausted_budget_is_inconclusive_and_says_so():
    world = World([1] * 5, noise(0.5))
    finding = world.search(budget=Budget(seconds=100, samples=0))
    assert (finding.conclusion, finding.transitions) == ("inconclusive", ())
    assert "--budget" in finding.notes[0]
    assert world.taken < 25


def test_a_change_that_was_not_narrowed_is_no_transition():
    world = World([1] * 50 + [2] * 150)
    finding = world.search(budget=Budget(seconds=5 * 39, samples=0))
    assert finding.transitions == ()
    assert finding.conclusion != "never"


def test_untestable_versions_inside_a_step_are_named():
    (step,) = World([1, 1, Sample("skip", reason="no wheel"), CRASH, 4, 4]).search().transitions
    assert (step.before, step.after, step.untestable) == ("2.1", "2.4", ("2.2", "2.3"))


@pytest.mark.parametrize("heights", [[MISSING] * 9, [MISSING, 1], [1], [1, 1, 1, TIMEOUT]])
def test_too_little_to_compare_is_never_never(heights):
    assert World(heights).search().conclusion == "inconclusive"


def test_one_crash_does_not_rule_a_version_out():
    class Flaky(World):
        def sample(self, version):
            return CRASH if self.taken == 1 else super().sample(version)

    finding = Flaky([1, 4, 4]).search()
    assert steps(finding) == [("2.0", "2.1", "slower")]
    assert finding.points[1].reason.startswith("no value from 1 of ")


def test_patches_beside_a_step_are_searched():
    heights = {"1.0.0": 1, "1.0.1": 1, "2.0.0": 1, "2.0.1": 1, "3.0.0": 9, "3.0.1": 9, "3.0.2": 1, "4.0.0": 9}
    finding = World(heights).search(tree(heights))
    assert [(t.line, t.after, t.change) for t in finding.transitions] == [
        ("main", "3.0.0", "slower"),
        ("3.0", "3.0.2", "faster"),
    ]
    assert "1.0.1" not in [point.version for point in finding.points]


def test_a_slowdown_in_the_newest_patch_is_found():
    heights = {f"2.{minor}.0": 1 for minor in range(9)} | {"2.8.1": 1, "2.8.2": 2}
    assert steps(World(heights).search(tree(heights))) == [("2.8.1", "2.8.2", "slower")]


def test_a_second_search_over_the_same_samples_takes_no_more():
    world = World([1] * 4 + [1.5] * 8, noise(0.1))
    budget = Budget(seconds=math.inf)
    first, taken = world.search(budget=budget), world.taken
    assert (world.search(budget=budget), world.taken) == (first, taken)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.sampled_from([1, 1, 1.5, 20, MISSING, CRASH]), min_size=1, max_size=12))
def test_a_full_survey_agrees_with_a_linear_scan(heights):
    usable = [(f"2.{i}", h) for i, h in enumerate(heights) if not isinstance(h, Sample)]
    expected = [
        (a, b, "slower" if new > old else "faster") for (a, old), (b, new) in pairwise(usable) if new != old
    ]
    assert steps(World(heights).search(budget=Budget(math.inf), survey="all")) == expected


@pytest.mark.parametrize("bad", [1.4, 30, 0.2])
def test_a_mix_is_like_one_end_or_neither(bad):
    heights = {"good": 1, "bad": bad, "clean": 1.01, "guilty": bad, "half": bad**0.5, "broken": MISSING}
    rounds, ends = Rounds(World(heights), 0.1, 1), ("good", "bad")
    assert settle([rounds], [ends], lambda: True)[0][ends].answer == "different"
    verdicts = [likeness(rounds, ends, mix) for mix in ("clean", "guilty", "half", "broken")]
    assert verdicts == ["pass", "fail", "other", "other"]


@pytest.mark.parametrize(("bad", "is_one_sample"), [(20, True), (1 / 20, True), (2, False)])
def test_one_sample_is_enough_only_for_a_change_that_no_load_explains(bad, is_one_sample):
    heights = {"good": 1, "bad": bad, "clean": 1.01, "guilty": bad, "half": bad**0.5}
    rounds, ends = Rounds(World(heights), 0.1, 1), ("good", "bad")
    settle([rounds], [ends], lambda: True)
    mixes = ("clean", "guilty", "half")
    assert [quick_likeness(rounds, ends, mix) for mix in mixes] == ["pass", "fail", "other"]
    assert [len(rounds.values(mix)) == 1 for mix in mixes] == [is_one_sample, is_one_sample, False]


RELEASES = {f"2.{minor}.0": 1 for minor in range(9)}


@pytest.mark.parametrize("newest", [1, Sample("skip", reason="no wheel")])
def test_nightlies_are_timed_although_the_releases_agree(newest):
    heights = RELEASES | {"2.8.0": newest} | {f"2.8.0.dev{day}": h for day, h in enumerate([1, 1, 3, 3, 1])}
    assert [after for _, after, _ in steps(World(heights).search(tree(heights)))] == [
        "2.8.0.dev2",
        "2.8.0.dev4",
    ]


def test_a_reported_nightly_is_compared_with_the_releases_beside_it():
    heights = RELEASES | {"2.5.0.dev1": 3}
    finding = World(heights).search(replace(tree(heights), reported="2.5.0.dev1"))
    assert steps(finding) == [("2.4.0", "2.5.0.dev1", "slower"), ("2.5.0.dev1", "2.5.0", "faster")]


@pytest.mark.parametrize("seconds", [200, 250, 300, math.inf])
def test_no_patch_is_named_for_a_step_at_a_release_that_cannot_be_installed(seconds):
    heights = {f"2.{minor}.{patch}": 1 + (minor >= 4) for minor in range(16) for patch in range(3)}
    heights["2.4.0"] = Sample("skip", reason="no wheel")
    finding = World(heights).search(tree(heights), budget=Budget(seconds))
    assert steps(finding) == [("2.3.0", "2.5.0", "slower")]


def test_the_newest_patches_do_not_overrun_a_budget():
    world = World({f"2.{minor}.{patch}": 1 for minor in range(6) for patch in range(6)})
    finding = world.search(tree(world.history), budget=Budget(30, samples=0))
    assert world.seconds <= 30 and "before 2.5.5 was timed" in finding.notes[-1]


def test_a_budget_that_ends_before_the_newest_patches_never_says_never():
    heights = {f"2.{minor}.{patch}": 1 for minor in range(3) for patch in range(3)} | {"2.2.2": 3}
    found = [
        World(heights, [1.0]).search(tree(heights), budget=Budget(seconds, samples=0))
        for seconds in range(10, 300, 5)
    ]
    cut_short = [each for each in found if any("before 2.2.2 was timed" in note for note in each.notes)]
    assert any("Each tested version" in note for each in cut_short for note in each.notes)
    assert {each.conclusion for each in cut_short} == {"inconclusive"}
