"""The sentence and the charts claim no more than the runs show."""

from dataclasses import replace

import pytest

from farm.model.cell import Cell
from farm.model.errors import Reason
from farm.model.finding import Blame, Culprit, Transition
from farm.model.run import Outcome
from farm.model.scenario import Scenario
from farm.report.charts.plots import usage_plots
from farm.report.public import Public
from farm.report.records import gather
from farm.report.status import status_of
from farm.store.news import MatrixNews
from tests.support import showcase
from tests.support.made_up import PLACE, add, finding_of, outcome_of

SCENARIO = Scenario("s", "pass")
VERSIONS = [f"2.{minor}.0" for minor in range(8, 16)]
LATER = "2999-01-01T00:00:00.000+00:00"


def records(store, name="s"):
    (scenario,) = [each for each in store.scenarios() if each.name == name]
    return gather(store, scenario, Public(store))


def history(store, letters):
    outcomes = {
        "p": outcome_of(False),
        "f": outcome_of(True),
        "s": Outcome(skip="needs a GPU", skip_reason=Reason.NEEDS_GPU),
        "e": Outcome(error="no disk"),
    }
    return [add(store, SCENARIO, VERSIONS[at], outcomes[c]) for at, c in enumerate(letters) if c != " "]


@pytest.mark.parametrize(
    ("letters", "state", "sentence"),
    [
        ("p f  p", "newest passes", "fails on 2.10.0; passes on the newest version tested, 2.13.0"),
        ("pff", "failing", "passes on 2.8.0; fails on 2.9.0, and on the newest version tested, 2.10.0"),
        ("fff", "failing", "fails on every version tested, from 2.8.0 to the newest, 2.10.0"),
        (
            "ffffp",
            "newest passes",
            "fails on the 4 versions tested from 2.8.0 to 2.11.0; "
            "passes on the newest version tested, 2.12.0",
        ),
        ("ppp", "passing", "passes on all 3 versions tested, 2.8.0 to 2.10.0"),
        ("fse", "failing", "fails on 2.8.0, the only version tested"),
        ("ss", "skipped", "needs a GPU"),
        ("es", "unclear", "could not be run: no disk"),
    ],
)
def test_a_matrix_never_says_introduced_or_fixed(store, letters, state, sentence):
    history(store, letters)
    status = status_of(records(store))
    assert (status.state, status.sentence) == (state, sentence)


def test_a_search_does_and_tells_tested_from_inferred(store):
    store.add_finding(SCENARIO, finding_of(history(store, "p pffp"), VERSIONS[:7]))
    status = status_of(records(store))
    assert (status.state, status.sentence) == ("fixed", "introduced in 2.11.0, fixed in 2.13.0")
    assert status.badge == "fixed in 2.13.0"
    marks = [(mark.verdict, bool(mark.run)) for mark in status.marks]
    assert (marks[0], marks[1], marks[6]) == (("pass", True), ("pass", False), (None, False))


@pytest.mark.parametrize(("version", "state"), [("2.15.0", "failing"), ("2.11.0", "unclear")])
def test_a_later_run_that_contradicts_the_search_withdraws_fixed(store, version, state):
    store.add_finding(SCENARIO, finding_of(history(store, "pfp p"), VERSIONS[:5]))
    add(store, SCENARIO, version, outcome_of(True), started=LATER)
    status = status_of(records(store))
    assert status.state == state and "fixed" not in status.badge
    assert f"fails on {version}" in status.caveats[0]


def test_a_search_of_an_earlier_script_is_not_the_answer(store):
    store.add_finding(SCENARIO, finding_of(history(store, "pfp"), VERSIONS[:3]))
    add(store, replace(SCENARIO, code="edited"), "2.10.0", outcome_of(True))
    found = records(store)
    assert status_of(found).sentence == "fails on 2.10.0, the only version tested"
    assert len(found.earlier) == 3 and found.findings and not found.current


def test_a_blame_run_apart_joins_its_transition_only_for_the_same_symptom(store):
    results = history(store, "pff")
    store.add_finding(SCENARIO, finding_of(results, ["2.8.0", "2.8.1", "2.9.0", "2.10.0"]))
    blame = Blame("s", results[0].cell, results[1].cell, "found", (Culprit("numpy", "2.3.5", "2.4.1"),))
    store.add_blame(SCENARIO, replace(blame, symptom="something else"))
    assert status_of(records(store)).sentence == "introduced in 2.9.0; still fails on 2.10.0"
    store.add_blame(SCENARIO, replace(blame, symptom="SIGABRT"))
    status = status_of(records(store))
    assert "the cause is numpy" in status.sentence
    assert [mark.version for mark in status.marks] == VERSIONS[:3]


def test_a_search_that_could_run_nothing_gives_the_reason(store):
    store.add_finding(SCENARIO, finding_of(history(store, "ss"), VERSIONS[:2], conclusion="inconclusive"))
    assert status_of(records(store)).sentence == "needs a GPU"


def test_a_narrow_search_does_not_hide_a_wider_one(store):
    results = history(store, "pffpp")
    store.add_finding(SCENARIO, finding_of(results, VERSIONS[:5]))
    store.add_finding(SCENARIO, finding_of(results[3:], VERSIONS[3:5], conclusion="never"))
    assert status_of(records(store)).sentence == "introduced in 2.9.0, fixed in 2.11.0"


@pytest.mark.parametrize(("gain", "state"), [(1 / 1.5, "slower"), (1 / 15, "fixed")])
def test_a_small_gain_does_not_fix_a_large_slowdown(store, gain, state):
    steps = (
        Transition("main", "2.8.0", "2.9.0", "slower", ratio=16),
        Transition("main", "2.9.0", "2.10.0", "faster", ratio=gain),
    )
    store.add_finding(
        SCENARIO, finding_of(history(store, "ppp"), VERSIONS[:3], metric="rest", transitions=steps)
    )
    assert status_of(records(store)).state == state


def test_a_failure_off_the_main_line_is_not_hidden(store):
    history(store, "pp")
    add(store, SCENARIO, Cell("2.9.0", pins=(("numpy", "2.4.1"),)), outcome_of(True))
    status = status_of(records(store))
    assert (status.state, status.caveats) == ("unclear", ["It fails on 2.9.0 (numpy 2.4.1)."])


def test_gpu_releases_on_their_own_stacks_make_one_strip(store):
    for version, cuda in (("2.9.0", "11.2"), ("2.15.0", "12.2")):
        add(store, SCENARIO, Cell(version, cuda=cuda), outcome_of(cuda == "12.2"), device="gpu")
    assert status_of(records(store)).sentence == "passes on 2.9.0; fails on the newest version tested, 2.15.0"


def test_a_reduction_and_a_mixed_installation_are_said(full_store):
    status = status_of(records(full_store, "sobel"))
    assert status.sentence.startswith("fails on cuDNN 9.20.0.48")
    assert "With no GPU, a reduced test ran" in status.caveats[0]
    assert "libcudnn_engines_tensor_ir.so.9 came from the other copy" in status.caveats[1]


def test_a_chart_never_mixes_series_or_hosts(store):
    for series, wall in (("old", 9.0), ("new", 2.0)):
        for version in VERSIONS[:2]:
            add(store, SCENARIO, version, outcome_of(False, wall), series=series)
    add(store, SCENARIO, VERSIONS[2], outcome_of(False, 50.0), series="new", place=replace(PLACE, cores=1))
    plot = usage_plots(records(store), store.with_output)[0]
    assert [dot.y for dot in plot.dots] == [2.0, 2.0]
    assert "Left out: 3 runs" in plot.caption


def test_a_chart_has_a_series_for_each_stack_and_owns_up_to_untimed_runs(store):
    for version in VERSIONS[:3]:
        for cuda in ("11.2", "11.8"):
            add(store, SCENARIO, Cell(version, cuda=cuda), outcome_of(False))
    plot = usage_plots(records(store), store.with_output)[0]
    assert [dot.look.label for dot in plot.dots] == ["CUDA 11.2"] * 3 + ["CUDA 11.8"] * 3
    assert not plot.alone and "not timed alone" in plot.caption


def test_changes_look_past_a_matrix_of_other_scenarios(store):
    store.add_matrix(showcase.entries(history(store, "pp")))
    assert MatrixNews(store).failures() is None
    store.add_matrix(showcase.entries([add(store, Scenario("t", "t"), "2.8.0", outcome_of(False))]))
    store.add_matrix(showcase.entries(history(store, "pff")))
    changes = MatrixNews(store).verdicts()
    assert [(c.now.cell.version, c.before and c.before.verdict, c.now.verdict) for c in changes] == [
        ("2.9.0", "pass", "fail"),
        ("2.10.0", None, "fail"),
    ]


def test_a_new_failure_on_one_cuda_stack_is_not_hidden_by_an_old_one_on_another(store):
    for failing in (["11.2"], ["11.2", "11.8"]):
        cells = (Cell("2.9.0", cuda=cuda) for cuda in ("11.2", "11.8"))
        results = [add(store, SCENARIO, cell, outcome_of(cell.cuda in failing)) for cell in cells]
        store.add_matrix(showcase.entries(results))
    assert [each.cell.cuda for each in MatrixNews(store).failures()] == ["11.8"]


def test_a_judge_that_reads_values_gets_groups_in_place_of_green_marks(store):
    scenario, versions = Scenario("sizes", "1"), ["2.0.0", "2.1.0", "2.2.0", "2.3.0"]
    finding = finding_of(
        [add(store, scenario, versions[at], outcome_of(False)) for at in (0, 2, 3)], versions
    )
    points = (
        replace(p, group=n, reason=f"{n} bytes") for p, n in zip(finding.points, (0, 0, 1), strict=True)
    )
    store.add_finding(scenario, replace(finding, points=tuple(points)))
    marks = status_of(gather(store, scenario, Public(store))).marks
    assert [mark.look for mark in marks] == ["group-0", "group-0 inferred", "group-0", "group-1"]
    assert marks[-1].text == "1 bytes"
