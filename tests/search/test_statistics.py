import math
import random

import pytest

from farm.search.timings.statistics import MOST_ROUNDS, _critical, compare, spread_of, summarize


def test_the_interval_is_the_textbook_one():
    rng = random.Random(1)
    changes = tuple(rng.gauss(0.2, 0.1) for _ in range(101))
    seen = compare(spread_of(changes), 0.1)
    # From SciPy's mstats.trimmed_mean_ci, with limits of 0.3.
    assert [math.log(end) for end in seen.interval] == pytest.approx([0.18289, 0.22024], abs=0.001)


@pytest.mark.parametrize(
    ("freedom", "error_rate", "value"),
    [
        (1, 0.05, 12.706),
        (2, 0.05, 4.303),
        (3, 0.1, 2.353),
        (5, 0.01, 4.032),
        (10, 0.001, 4.587),
        (29, 0.05, 2.045),
        (120, 0.01, 2.617),
        (1, 1e-6, 636619.772),
        (11, 1e-6, 9.701),
        (36, 1e-6, 5.882),
    ],
)
def test_critical_values_are_those_of_a_t_table(freedom, error_rate, value):
    assert _critical(freedom, error_rate) == pytest.approx(value, abs=0.001)


@pytest.mark.parametrize(
    ("ratios", "answer"),
    [
        ([100, 100], "unknown"),
        ([100, 101, 99], "different"),
        ([2, 2, 2, 2, 2], "unknown"),  # a neighbour's load can do this
        ([2, 2, 2, 2, 2, 2], "different"),
        ([1, 1.01, 0.99], "same"),
        ([0.7, 1, 1.4], "unknown"),
        ([1, 1.01, 0.99, 1.02, 0.98, 9], "same"),
    ],
)
def test_answers(ratios, answer):
    assert compare(spread_of(tuple(map(math.log, ratios))), 0.1).answer == answer


def test_noisy_neighbours_widen_a_lucky_pair():
    lucky, noisy = spread_of((0.3,) * 6), spread_of((0.5, -0.5) * 3)
    assert compare(lucky, 0.1).answer == "different"
    assert compare(lucky, 0.1, others=[noisy] * 3).answer == "unknown"


def test_looking_after_every_round_stays_under_one_percent_of_false_alarms():
    rng, alarms = random.Random(2), 0
    for _ in range(300):
        changes = tuple(rng.gauss(0, 0.5) for _ in range(MOST_ROUNDS))
        looks = (compare(spread_of(changes[:n]), 0.001) for n in range(MOST_ROUNDS + 1))
        alarms += any(seen.answer == "different" for seen in looks)
    assert alarms <= 3


def test_a_summary_ignores_an_outlier_and_needs_three_values_for_an_interval():
    assert summarize([2.0, 8.0]) == (pytest.approx(4), None)
    estimate, (low, high) = summarize([1.0, 1.1, 0.9, 1.0, 50.0])
    assert low < estimate < high < 1.3
