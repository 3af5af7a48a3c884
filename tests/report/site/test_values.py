"""Comparisons of values on the site, in the DataFrame and in the exports."""

import io
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

from farm.model.run import Outcome, Raised
from farm.model.scenario import Scenario
from farm.model.values import Distance, Tolerance
from farm.report.charts.differences import differences_plot, places_of
from farm.report.charts.draw import draw
from farm.report.export import Export
from farm.report.public import Public
from farm.report.records import gather
from farm.report.rows import COLUMNS
from farm.report.site import scenario_page, write_site
from farm.report.site.outputs import MOST_CHARACTERS, MOST_ROWS
from farm.report.status import status_of
from farm.store.frames import results_frame
from tests.support.made_up import add, finding_of, history_from, outcome_of, raising

CASE = Scenario("case", "import tensorflow")
FAILS = raising(Raised("ValueError", "no"))


def compare(store, *printed, scenario=CASE, tolerance=None, first=10):
    """The versions are 2.10.0, 2.11.0 and so on."""
    versions = {f"2.{minor}.0": each for minor, each in enumerate(printed, first)}
    history = history_from(store, scenario, versions, tolerance)
    store.add_values(scenario, history)
    return history


def page_of(store):
    site = write_site(store, store.path.parent / "site").parent
    return BeautifulSoup(scenario_page(site, "case").read_text(), "html.parser")


def marked(page, look="differs"):
    """On the left, and on the right."""
    table = page.select_one(".outputs")
    return [[mark.text for mark in table.select(f"td:nth-child({side}) mark.{look}")] for side in (1, 2)]


def status(store):
    return status_of(gather(store, CASE, Public(store)))


@pytest.mark.parametrize(
    ("printed", "size", "rows"),
    [
        ("loss 1.0 0.0 7000000", None, ("equal",)),
        ("loss 1.000001 0.0 7000000", 0.1, ()),
        ("loss 1.1 0.0 7000000", 10_000, ()),
        ("loss 1.0 0.0 7000001", None, ("not equal",)),
        ("loss nan 0.0 7000000", None, ("NaN or inf",)),
        ("loss 1.1 -inf 7000000", 10_000, ("NaN or inf",)),
        ("cost 1.000001 0.0 7000000", None, ("other text",)),
        ("loss 1.0", None, ("other text",)),
        (FAILS, None, ("no values",)),
        (Outcome(skip="no wheel"), None, ("no values",)),
        (("loss 2.0", "loss 2.2"), 10_000, ()),
    ],
)
def test_each_kind_of_difference_has_its_place_in_the_chart(store, printed, size, rows):
    reference, other = compare(store, "loss 1.0 0.0 7000000", printed).versions
    assert places_of(reference, is_exact=False) == ["equal"]
    assert places_of(other, is_exact=False) == [*([pytest.approx(size, rel=0.01)] if size else []), *rows]


@pytest.mark.parametrize(
    ("printed", "tolerance", "labels"),
    [
        (["1.0", "1.0"], None, {"tolerance", "equal", "the same values"}),
        (["0.0", "1e-300", "1e290", "inf"], None, {"tolerance", "NaN or inf", "group 3"}),
        (["1.0", "1.001"], Tolerance(0, 0), {"0.001", "group 2"}),
        (["0.0", "0.5"], Tolerance(1e-5, 0), {"not equal"}),
        ([("1.0", "2.0"), FAILS], None, {"Difference between runs", "unstable", "the script fails"}),
    ],
)
def test_the_chart_is_drawn_for_extreme_values(store, printed, tolerance, labels):
    plot = differences_plot(compare(store, *printed, tolerance=tolerance))
    svg, png = draw(plot, {dot.run: dot.run for dot in plot.dots})
    chart = BeautifulSoup(svg, "html.parser")
    assert labels <= {text.text for text in chart.select("text")} and png.startswith(b"\x89PNG")
    assert len({link["href"] for link in chart.select("a[href]")}) == len(printed)


def test_only_what_differs_is_marked_and_a_script_prints_only_text(store):
    steps = "".join(f"step {step}\n" for step in range(30))
    before = f"{steps}<b>loss</b> [1.0, 2.0, 3.0] float32"
    compare(store, before, f"one more\n{steps}<b>loss</b> [1.0, 2.0000001, 3.5] float64")
    page = page_of(store)
    assert marked(page) == [["3.0", "float32"], ["one", "more", "3.5", "float64"]]
    assert marked(page, "near") == [["2.0"], ["2.0000001"]]
    table = page.select_one(".outputs")
    assert "26 lines that agree" in table.text and "<b>loss</b>" in table.text and not table.select("pre b")
    assert page.select_one(".answer.changed") and page.find(id=page.select_one("[data-copy]")["data-copy"])


def test_a_large_output_is_cut_around_its_differences(store):
    def printed(shift):
        array = [index + 0.5 + shift * (index == 15_000) for index in range(20_000)]
        return "\n".join([str(array), *(f"row {row + 0.5 + shift}" for row in range(500))])

    compare(store, printed(0), printed(1))
    page = page_of(store)
    before, after = marked(page)
    assert (before[0], after[0], len(after)) == ("15000.5", "15001.5", MOST_ROWS)
    assert f"and {501 - MOST_ROWS} more lines" in page.text
    assert max(len(line.text) for line in page.select(".outputs pre")) < MOST_CHARACTERS


def test_a_saved_array_shows_its_first_difference(store):
    def saving(value):
        file = io.BytesIO()
        np.save(file, np.array([[1.0, value]]))
        return Outcome(0, saved={"<i>.npy": file.getvalue()})

    compare(store, saving(2.0), saving(2.5))
    page = page_of(store)
    assert marked(page) == [["2.0"], ["2.5"]]
    assert page.select_one(".outputs .source b").text == "<i>.npy" and "[0, 1] = 2.5" in page.text


def test_an_unstable_version_is_shown_against_itself(store):
    compare(store, "0.5", ("0.25", "0.75"))
    page = page_of(store)
    assert marked(page) == [["0.25"], ["0.75"]] and page.select_one(".answer.unstable")


def test_private_text_is_kept_out_of_a_comparison(store):
    scenario = replace(CASE, path="/srv/private/case.py")
    printed = {
        "2.10.0": "https://ann:pw-1.5@x.example/a 1.0",
        "2.11.0": "https://ann:pw-2.5@x.example/a 2.0",
        "2.12.0": Outcome(skip="no wheel at https://private.example/simple"),
    }
    history = history_from(store, scenario, printed)
    store.add_values(scenario, replace(history, command=f"farm compare --scenario {scenario.path}"))
    page = page_of(store)
    assert marked(page) == [["1.0"], ["2.0"]] and "farm compare --scenario case.py" in page.text
    assert "private" not in str(page) and "pw-" not in page.text


@pytest.mark.parametrize(
    ("printed", "state", "signs"),
    [
        (["1.0", "1.0"], "passing", "=="),
        (["1.0", "2.0", "1.0"], "changed", "121"),
        ([FAILS, "1.0", "2.0"], "changed", "12"),
        (["1.0", ("1.0", "2.0")], "unstable", "=~"),
        (["", ""], "unclear", ""),
        (["1.0", "2.0", FAILS], "failing", ""),
    ],
)
def test_runs_that_pass_with_other_values_are_not_called_passing(store, printed, state, signs):
    compare(store, *printed)
    found = status(store)
    assert (found.state, "".join(mark.sign for mark in found.marks)) == (state, signs)


def test_a_comparison_does_not_hide_a_search_for_a_failure(store):
    results = [add(store, CASE, version, outcome_of(version == "2.8.0")) for version in ("2.8.0", "2.9.0")]
    store.add_finding(CASE, finding_of(results, ["2.8.0", "2.9.0"]))
    compare(store, "1.0", "2.0")
    assert status(store).state == "fixed" and marked(page_of(store)) == [["1.0"], ["2.0"]]


def test_a_comparison_gives_way_to_one_that_covers_it_and_to_an_edit(store):
    compare(store, "1.0", "2.0")
    wider = compare(store, "1.0", "2.0", "2.0", tolerance=Tolerance(atol=5))
    other = compare(store, "2.0", "2.0", first=12)
    assert [each.value for each in gather(store, CASE, Public(store)).comparisons] == [other, wider]
    assert gather(store, replace(CASE, code="pass"), Public(store)).comparisons == []


def test_the_frame_and_the_exports_have_the_newest_values_of_each_run(store):
    add(store, Scenario("plain", "pass"), "2.9.0", outcome_of(False))
    assert not results_frame(store).filter(like="value_").columns.size
    history = compare(store, "2.0", "2.0", "nan", ("1.0", "1.5"), FAILS)
    again = replace(history.versions[1], group=2, distances=(Distance("stdout", 1, max_abs=0.25),))
    store.add_values(CASE, replace(history, versions=(again,), changes=(), tolerance=Tolerance(0, 0)))

    frame = results_frame(store)
    assert tuple(frame.columns[: len(COLUMNS)]) == COLUMNS
    rows = frame.drop_duplicates("version")[["value_state", "value_group", "value_differs", "value_max_abs"]]
    assert rows.astype(object).where(rows.notna(), None).to_numpy().tolist() == [
        [None, None, None, None],
        ["steady", 1, False, 0],
        ["steady", 3, True, 0.25],
        ["steady", 2, True, None],
        ["unstable", None, None, 0.5],
        ["fails", None, None, None],
    ]
    Export(store).write("json", out := io.BytesIO())
    assert json.loads(out.getvalue())["runs"][2]["values"]["rtol"] == 0
    Export(store).write("csv", out := io.BytesIO())
    site = write_site(store, store.path.parent / "site").parent
    for table in (pd.read_csv(io.BytesIO(out.getvalue())), pd.read_csv(site / "runs.csv")):
        assert list(table.columns) == list(frame.columns) and table.value_max_abs.sum() == 1.5


def test_a_search_for_values_shows_its_outputs_with_each_transition(farm):
    script = farm.script("import tensorflow as tf\nprint('loss', 0.5 if tf.V < (2, 16) else 0.75)")
    assert farm("bisect", "--scenario", script, "--values").code == 0
    page = BeautifulSoup(scenario_page(farm.results / "site", "case").read_text(), "html.parser")
    assert marked(page.select_one(".transition")) == [["0.5"], ["0.75"]]
    assert page.select_one(".answer.changed") and not page.select("[id^=values-]")
    labels = {text.text for text in page.select_one(".chart").select("text")}
    assert {"Difference from 2.12.0", "changed in 2.16.1", "tolerance"} <= labels
