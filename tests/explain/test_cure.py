"""The search for a cure, on made-up changes whose effects are known."""

import random

import pytest

from farm.explain.cure import CureSearch

SUSPECTS = list(range(24))


def search(answer, width=2, related=lambda *_: ()):
    return CureSearch(lambda sets: [answer(each) for each in sets], related, width)


@pytest.mark.parametrize("seed", range(60))
def test_a_cure_is_exactly_the_cause_whatever_else_cannot_be_swapped(seed):
    chance = random.Random(seed)
    shuffled = chance.sample(SUSPECTS, len(SUSPECTS))
    cause, breaking = {*shuffled[: chance.randint(1, 3)]}, {*shuffled[3 : 3 + chance.randint(0, 3)]}
    searching = search(
        lambda swapped: "other" if swapped & breaking else "pass" if cause <= swapped else "fail",
        width=chance.randint(1, 4),
    )
    assert set(searching.find(SUSPECTS, 80)) == cause
    assert searching.harmless.isdisjoint(breaking)


def test_the_likeliest_suspect_takes_one_round():
    searching = search(lambda swapped: "pass" if 0 in swapped else "fail")
    assert searching.find(SUSPECTS, 80) == [0]
    assert len(searching.ask.known) - 1 == 1


def test_a_change_that_cannot_run_alone_is_tried_with_its_callers():
    def answer(swapped):
        return "pass" if {5, "caller"} <= swapped else "other" if 5 in swapped else "fail"

    searching = search(answer, related=lambda change, _: [frozenset({change, "caller"})])
    assert searching.find(SUSPECTS, 80) == [5, "caller"]


def test_only_changes_that_ran_together_are_ruled_out_together():
    searching = search(lambda swapped: "other" if {1, 2} <= swapped else "fail")
    assert searching.find([0, 1, 2], 80) is None
    assert searching.ask.rules_out({1}) and not searching.ask.rules_out({1, 2})


def test_the_search_stops_at_its_number_of_trials():
    searching = search(lambda _: "other", width=1)
    assert searching.find(SUSPECTS, 10) is None
    assert len(searching.ask.known) - 1 == 10
