"""The search of a whole suite, on made-up values."""

import itertools
import random

import pytest

from tests.support.suites import MadeUpSuite, planted

CHANCE = random.Random(0)
# Like that of a quiet machine: a few percent, and now and then a sample that another process disturbed.
NOISE = [CHANCE.lognormvariate(0, 0.03) * (1.6 if CHANCE.random() < 0.02 else 1) for _ in range(9973)]


def test_only_what_is_undecided_gets_more_than_two_rounds():
    suite = MadeUpSuite({"time_same": [1, 1, 1, 1], "time_step": [1, 1, 2, 2]})
    assert suite.search() == {("time_step", "1.1", "1.2", "slower")}
    assert {(version, names) for version, names in suite.asked[8:]} == {
        ("1.1", ("time_step",)),
        ("1.2", ("time_step",)),
    }
    assert suite.efforts == [0.1] * 8 + [1] * 4  # a change is confirmed with asv's own warm-up
    assert (suite.changes[0].ratio, suite.gaps) == (pytest.approx(2), [])


def test_the_error_rates_hold_for_a_whole_suite():
    missed = false = 0
    for seed in range(5):
        suite, truth = planted(seed, NOISE, steps=20)
        found = suite.search()
        missed, false = missed + len(truth - found), false + len(found - truth)
    assert missed <= 5 and false == 0


def test_one_disturbed_sample_costs_one_more_round():
    suite = MadeUpSuite({"time_a": [1, itertools.chain([2], itertools.repeat(1)).__next__]})
    assert not suite.search() and not suite.gaps and suite.samples == 6
    assert suite.evidence.histories["time_a"].timing("1.1").value == 1


def test_a_budget_of_the_users_is_spent_on_small_differences_too():
    def samples(**rules):
        suite = MadeUpSuite({"time_a": [1, itertools.cycle([0.7, 1.8]).__next__]})
        assert not suite.search(**rules) and suite.gaps
        return suite.samples

    assert samples() < samples(seconds=600) == 120


def test_noise_that_hides_a_step_is_a_gap():
    wild = [CHANCE.lognormvariate(0, 0.6) for _ in range(997)]
    suite = MadeUpSuite({f"time_{number}": [1, 1.25] for number in range(5)}, wild)
    assert not suite.search(seconds=10)
    assert [gap.kind for gap in suite.gaps] == ["undecided"]
    assert suite.evidence.histories["time_0"].benchmark(suite.versions).undecided == (("1.0", "1.1"),)


@pytest.mark.parametrize(
    ("values", "changes"),
    [
        ([1, 2, 2, 1], [("slower", "1.0", "1.1", "1.3"), ("faster", "1.2", "1.3", None)]),
        ([1, 4, 3, 3], [("slower", "1.0", "1.1", None), ("faster", "1.1", "1.2", None)]),
        ([1, 1.07, 1.14, 1.22], [("slower", "1.0", "1.3", None)]),
        ([1, "failed", 2, 2], [("fails", "1.0", "1.1", "1.2"), ("slower", "1.0", "1.2", None)]),
        ([1, 1, "timed out", "crashed"], [("fails", "1.1", "1.2", None)]),
        (["failed", "absent", "skipped", 1], []),
        ([0, 0, 3, 0], [("slower", "1.1", "1.2", "1.3"), ("faster", "1.2", "1.3", None)]),
        ([-5, -5, -5, -5], []),
    ],
)
def test_each_kind_of_history(values, changes):
    suite = MadeUpSuite({"a": values, "steady": [1] * 4})
    suite.search()
    assert [(each.change, each.before, each.after, each.recovered_in) for each in suite.changes] == changes
    assert not suite.gaps


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ([1, 1, "skipped"], "no value on 1.2 for a: skipped"),
        ([1, 1, "absent"], "does not define it"),
        (["failed", "failed", "failed"], "no value on any version for a: ValueError: gone"),
        ([1, 1, itertools.chain(["crashed"], itertools.repeat(1)).__next__], "in some runs"),
        ([0, 0, itertools.count().__next__], "not compared from 1.1 to 1.2"),
    ],
)
def test_what_was_not_compared_is_a_gap(values, words):
    suite = MadeUpSuite({"a": values, "b": [1, 1, 1]})
    assert not suite.search() and words in suite.gaps[0].text


@pytest.mark.parametrize("second", [{"unit": "MB"}, {"is_forked": False}, {"mapped": 40}])
def test_values_that_mean_something_else_are_not_compared(second):
    suite = MadeUpSuite(
        {"a": [100, {"value": 150, **second}], "b": [100, {"value": 150, "mapped": 9}]}, unit="B"
    )
    assert suite.search() == {("b", "1.0", "1.1", "slower")} and "a was not compared" in suite.gaps[0].text


def test_a_new_unit_is_no_change_of_a_value_below_zero():
    suite = MadeUpSuite({"a": [-1, {"value": -1000, "unit": "ms"}]}, unit="offset")
    assert not suite.search() and "its unit changes" in suite.gaps[0].text


def test_a_version_on_which_nothing_runs_is_a_gap():
    suite = MadeUpSuite({"a": ["failed", 1, 1], "b": ["skipped", 1, 1]})
    assert not suite.search() and suite.gaps[0].text.startswith("No benchmark has a value on 1.0: ValueError")


def test_a_rate_that_falls_is_slower():
    assert MadeUpSuite({"a": [9, 5]}, unit="rows/s").search() == {("a", "1.0", "1.1", "slower")}
    assert MadeUpSuite({"a": [9, 5]}, unit="").search(higher_is_better=True) == {
        ("a", "1.0", "1.1", "slower")
    }
    assert MadeUpSuite({"a": [9, 5]}).search(higher_is_better=True) == {("a", "1.0", "1.1", "faster")}


def test_a_large_suite_goes_in_parts():
    suite = MadeUpSuite({f"time_{number}": [1, 1] for number in range(600)})
    assert not suite.search() and suite.samples == 2400
    assert max(len(names) for _, names in suite.asked) == 250


def test_a_bisection_follows_the_worst_and_names_the_others():
    values = {"first": [1] * 30, "small": [1] * 8 + [1.5] * 22, "large": [1] * 20 + [3] * 10}
    suite = MadeUpSuite(values)
    suite.search(survey=None)
    finding = suite.evidence.finding(suite.lines)
    assert (finding.metric, [step.after for step in finding.transitions]) == ("large", ["1.20"])
    assert "small is 1.50 times worse from 1.8." in finding.notes
    assert len({version for version, _ in suite.asked}) < 20
