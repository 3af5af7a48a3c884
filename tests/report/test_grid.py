from dataclasses import replace

from farm.model.cell import Cell
from farm.model.run import Outcome
from farm.model.scenario import Scenario
from farm.report.grid import grid_of
from tests.support.made_up import PLACE, outcome_of, result_of

SCENARIO = Scenario("s", "pass")


def result(cell, fails=False, **more):
    return result_of(SCENARIO, cell, outcome_of(fails), **more)


def square(*results):
    (only,) = grid_of(results).squares
    return only


def test_versions_and_variants_sort_as_versions():
    cells = [Cell("2.10.0", cudnn="9.10"), Cell("2.9.0", cudnn="9.9"), Cell("2.10.0")]
    grid = grid_of(map(result, cells))
    assert [list(row) for row in grid.rows.values()] == [["2.10.0"], ["2.9.0"], ["2.10.0"]]
    assert [row.detail for row in grid.rows] == ["", "cuDNN 9.9", "cuDNN 9.10"]


def test_samples_that_disagree_say_so_and_lead_to_the_failure():
    samples = [result("2.9.0"), result("2.9.0", True), result("2.9.0")]
    found = square(*samples)
    assert (found.text, found.disagree, found.shown) == ("fail 1/3", True, samples[1])


def test_an_error_shows_only_when_there_is_nothing_else():
    passed = result("2.9.0")
    error = result_of(SCENARIO, "2.9.0", Outcome(error="the disk is full"))
    assert square(passed, error).results == (passed,)
    assert square(error).verdict == "error"


def test_runs_under_other_limits_or_on_another_host_are_not_samples_of_the_newest():
    old = [result("2.9.0", True, key="less memory"), result("2.9.0", True, place=replace(PLACE, cores=64))]
    assert square(*old, result("2.9.0")).text == "pass"


def test_devices_stay_apart_and_mixed_cells_stay_out():
    grid = grid_of([result("2.9.0"), result("2.9.0", True, device="gpu"), result(Cell("2.8.0", mixed=True))])
    assert [(s.row.detail, s.verdict) for s in grid.squares] == [("", "pass"), ("GPU", "fail")]
