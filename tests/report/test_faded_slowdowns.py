"""A slowdown that fades or returns in changes too small to prove is neither called open nor fixed."""

from dataclasses import replace

import pytest

from farm.remedy.ranges import good_range
from farm.report.advice import advice
from farm.report.status import status_of
from tests.report.test_status import SCENARIO, history, records
from tests.search.test_timing import World, noise
from tests.support.histories import line

FADES = [1, *(3 * 0.94**index for index in range(19))]
RETURNS = [1, 3, *(1.06**index for index in range(19))]


@pytest.mark.parametrize("higher", [False, True])
@pytest.mark.parametrize(
    ("heights", "state", "specifier", "words"),
    [
        (FADES, "unclear", None, "most of the loss seems gone on TensorFlow 2.19"),
        (RETURNS, "unclear", None, "the loss seems to be back on TensorFlow 2.20"),
        ([1, *[3] * 9], "slower", "<2.1", "slower from TensorFlow 2.1"),
        ([1, 3, 3, 1, 1], "fixed", ">=2.3", "faster from TensorFlow 2.3"),
        ([1, 3, 1, 1, 2, 2], "slower", ">=2.2,<2.4", "slower from TensorFlow 2.4"),
    ],
)
def test_the_state_the_remedy_and_the_headline(store, heights, state, specifier, words, higher):
    world = World([1 / each if higher else each for each in heights], noise(0.005))
    finding = search(world, store, higher)
    found = good_range(finding, line(world.history))
    assert (status_of(records(store)).state, found and found.specifier) == (state, specifier)
    assert higher or words in advice(finding).headline


def test_a_drift_is_not_shown_as_passing(store):
    search(World([1.04**index for index in range(23)], noise(0.005)), store)
    assert status_of(records(store)).state == "unclear"


def search(world, store, higher=False):
    finding = replace(
        world.search(higher=higher, survey="all"), scenario=SCENARIO.name, unit="" if higher else "s"
    )
    history(store, "p")  # a scenario with no run is not shown
    store.add_finding(SCENARIO, finding)
    return finding
