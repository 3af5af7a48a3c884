"""A smaller build shows where to look. Whatever it does, the changes are those of the real releases."""

import random

import pytest

from tests.support.histories import CRASH, History, TwoBuilds, changes
from tests.support.simulation import FAMILIES, Setup, score, with_a_smaller_build


def two_builds(real, small=None, **options):
    return TwoBuilds.of_minors(real, small=History.of_minors(small or real, **options), **options)


FIXED_IN_7 = "F" * 7 + "." * 16


def test_only_the_ends_and_the_sides_of_the_change_are_real():
    history = two_builds(FIXED_IN_7)
    finding = history.search(oldest_is_small=True)
    assert changes(finding) == [("fixed", "2.6.0", "2.7.0")]
    assert history.built == {"2.0.0", "2.6.0", "2.7.0", "2.22.0"} == {each.version for each in finding.points}
    assert history.small.built == {"2.5.0", "2.8.0", "2.11.0", "2.22.0"}
    assert "ran tensorflow-cpu in place of 2.5.0, 2.8.0 and 2.11.0" in finding.notes[-1]


def test_the_confidence_rests_on_real_runs():
    finding = two_builds(FIXED_IN_7).search()
    assert sum(each.failures for each in finding.points) >= 5
    assert finding.transitions[0].confidence > 0.99


def test_a_build_without_the_symptom_is_tried_once():
    history = two_builds(FIXED_IN_7, "." * 23)
    assert history.search() == History.of_minors(FIXED_IN_7).search()
    assert history.small.built == {"2.0.0"}


@pytest.mark.parametrize(
    ("letters", "options"), [("." * 23, {}), ("F" * 23, {}), (FIXED_IN_7, {"bug": CRASH}), ("FFF.....", {})]
)
def test_it_is_not_used_for_never_always_a_crash_or_a_short_line(letters, options):
    history = two_builds(letters, **options)
    history.search()
    assert not history.small.runs


def test_a_second_search_runs_nothing_and_gives_the_same_answer():
    history = two_builds("..FFFFF......FFFFFF....")
    first = history.search(reported="2.14.0")
    runs = history.runs, history.small.runs
    assert history.search(reported="2.14.0") == first
    assert (history.runs, history.small.runs) == runs and history.small.runs > 1


@pytest.mark.parametrize("width", [1, 2, 8])
def test_a_build_that_gives_any_results_does_not_move_a_change(width):
    for seed in range(150):
        rng = random.Random(seed)
        old, new = rng.sample(".F", 2)
        real = (old * rng.randrange(1, 23)).ljust(23, new)
        small = "".join(letter if rng.random() < 0.6 else rng.choice(".Fosva") for letter in real)
        history = two_builds(real, small, width=width, named=seed % 2)
        finding = history.search(oldest_is_small=seed % 3 == 0)
        assert changes(finding) == history.scanned(), (real, small)
        assert not finding.transitions[0].untried
        assert {each.version for each in finding.points} == history.built


@pytest.mark.parametrize("family", FAMILIES[:6], ids=lambda family: family.name)
def test_steady_histories_are_all_right(family):
    found = score(family, with_a_smaller_build, 60, Setup(width=2))
    assert (found.wrong, found.inconclusive) == (0, 0)


def test_a_failure_of_the_newest_release_that_only_the_real_build_has_is_found():
    history = two_builds("F" * 7 + "." * 13 + "FFF", FIXED_IN_7)
    assert changes(history.search(oldest_is_small=True)) == history.scanned()
    assert len(history.scanned()) == 2
