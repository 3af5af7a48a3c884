"""The search for the fewest items, on made-up answers."""

import random

import pytest

from farm.search.minimise import Answers, OutOfTrials, minimise


def search(size, answer, width):
    turns = []

    def try_all(sets):
        turns.append(sets)
        return map(answer, sets)

    found = minimise(range(size), Answers(try_all, "fail", width), frozenset)
    tried = [each for turn in turns for each in turn]
    assert len(tried) == len(set(tried)) and all(len(turn) <= width for turn in turns)
    return found, len(turns)


def test_it_finds_exactly_the_needed_items_in_few_turns():
    chance = random.Random(0)
    for _ in range(300):
        size = chance.randint(0, 40)
        needed = set(chance.sample(range(size), chance.randint(0, chance.choice([min(size, 3), size]))))
        found, turns = search(size, lambda s, n=needed: "fail" if n <= s else "pass", chance.randint(1, 5))
        assert found == sorted(needed)
        assert turns <= min(2 * size + 2, 1 + len(needed) * (2 + size.bit_length()))


def test_whatever_else_breaks_the_result_is_enough_and_has_nothing_to_spare():
    chance = random.Random(1)
    for _ in range(300):
        needed = set(chance.sample(range(20), chance.randint(1, 3)))
        requires = [chance.sample(range(20), 2) for _ in range(chance.randint(1, 6))]

        def answer(chosen, needed=needed, requires=requires):
            if any(one in chosen and other not in chosen for one, other in requires):
                return "other"
            return "fail" if needed <= chosen else "pass"

        found = set(search(20, answer, 1)[0])
        assert answer(found) == "fail"
        assert all(answer(found - {each}) != "fail" for each in found)


def test_of_two_items_that_are_each_enough_the_likelier_one_stays():
    assert search(9, lambda chosen: "fail" if chosen & {2, 7} else "pass", 2)[0] == [2]


def test_no_answer_is_waited_for_after_the_first_that_is_enough():
    read = []
    ask = Answers(lambda sets: (read.append(each) or "pass" for each in sets), "pass", 4)
    assert ask.first([[1], [2], [3]]) == {1} and read == [{1}]


def test_it_stops_at_its_number_of_trials():
    ask = Answers(lambda sets: ["other"] * len(sets), "pass", 1)
    ask.most = 3
    with pytest.raises(OutOfTrials):
        minimise(range(50), ask, frozenset)
    assert len(ask.known) == 3
