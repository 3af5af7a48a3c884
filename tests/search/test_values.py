"""The search for changes of values, against a scan of every version."""

import random
from itertools import pairwise

import pytest

from farm.model.run import Outcome
from farm.model.values import Tolerance, VersionValues
from farm.oracles.values.history import Observed
from farm.oracles.values.reading import values_of
from farm.search.locate import locate
from farm.search.readings import Reading
from farm.search.values.judge import ValueJudge
from tests.support.histories import MadeUpRunner, tree

VERSIONS = [f"2.{minor}.0" for minor in range(23)]


def search(printed):
    """`printed` has a number for each version, or None where it cannot be tested."""

    class Printing(ValueJudge):
        def read(self, wanted):
            return {version: reading(version, runs) for version, (_, runs) in wanted.items()}

    def reading(version, runs):
        number = printed[version]
        summary = VersionValues(version, "skip" if number is None else "steady", ("id",) * runs)
        values = None if number is None else values_of(Outcome(stdout=str(number)), "")
        return Reading(summary, Observed(summary, values))

    return locate(tree(list(printed)), Printing(MadeUpRunner(), Tolerance()))


def changes_found(printed):
    finding = search(dict(zip(VERSIONS, printed, strict=True)))
    return [(step.before, step.after) for step in finding.transitions], len(finding.points)


@pytest.mark.parametrize("seed", range(40))
def test_steps_and_gaps_are_found_as_a_scan_finds_them(seed):
    chance, printed, value = random.Random(seed), [], 1.0
    for _ in VERSIONS:
        value += chance.random() < 0.1
        printed.append(None if chance.random() < 0.15 else value)
    usable = [(version, number) for version, number in zip(VERSIONS, printed, strict=True) if number]
    assert changes_found(printed)[0] == [
        (one[0], two[0]) for one, two in pairwise(usable) if one[1] != two[1]
    ]


def test_one_step_takes_few_versions_and_a_window_is_not_missed():
    assert changes_found([1.0] * 9 + [2.0] * 14) == ([("2.8.0", "2.9.0")], 7)
    assert changes_found([1.0] * 5 + [2.0] + [1.0] * 17)[0] == [("2.4.0", "2.5.0"), ("2.5.0", "2.6.0")]


def test_a_drift_that_no_neighbour_shows_is_found():
    changes, _ = changes_found([1 + 0.6e-6 * minor for minor in range(23)])
    assert changes == [("2.16.0", "2.17.0")]


def with_nightlies(*printed):
    nightlies = {f"2.1.0.dev{day}": number for day, number in enumerate(printed)}
    return search({"2.0.0": 1.0, **nightlies, "2.1.0": 1.0, "2.2.0": 1.0})


def test_nightlies_between_releases_that_agree_are_searched():
    found = with_nightlies(1.0, 1.0, 2.0, 2.0, 2.0)
    assert [step.after for step in found.transitions] == ["2.1.0.dev2", "2.1.0"]


def test_never_says_how_many_nightlies_were_not_run():
    found = with_nightlies(1.0, 1.0, 1.0, 1.0, 1.0)
    assert found.conclusion == "never"
    assert {"2.1.0.dev0", "2.1.0.dev4"} <= {point.version for point in found.points}
    assert "3 of the 5 nightlies were not run" in found.notes[-1]
