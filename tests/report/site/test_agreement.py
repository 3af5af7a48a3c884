"""The parts of a page say the same."""

from dataclasses import replace

import pytest
from bs4 import BeautifulSoup

from farm.cli.grids import matrix_text
from farm.model.cell import Cell
from farm.model.scenario import Scenario
from farm.report.site import scenario_folder, write_site
from tests.support.made_up import add, finding_of, outcome_of

SCENARIO = Scenario("s", "pass")
VERSIONS = ["2.8.0", "2.9.0", "2.10.0"]


@pytest.fixture
def page(store, tmp_path, monkeypatch):
    monkeypatch.setattr(scenario_folder, "usage_plots", lambda *_: [])  # slow to draw

    def draw():
        return BeautifulSoup(
            (write_site(store, tmp_path / "site").parent / "s/index.html").read_text(), "html.parser"
        )

    return draw


def search(store, scenario=SCENARIO):
    results = [add(store, scenario, version, outcome_of(version != "2.8.0")) for version in VERSIONS]
    return finding_of(results, VERSIONS)


def verdicts(page, where):
    return [link["class"][0] for link in page.select(f"{where} a")]


@pytest.mark.parametrize(("version", "charts"), [("2.10.0", 0), ("2.11.0", 1)])
def test_a_search_that_later_runs_overtake_is_not_the_answer(store, page, version, charts):
    store.add_finding(SCENARIO, search(store))
    add(store, SCENARIO, version, outcome_of(False), key="with more memory")
    drawn = page()
    sentence = drawn.select_one(".sentence").text
    assert sentence.startswith("newest passes") and sentence.endswith(
        f"passes on the newest version tested, {version}"
    )
    assert "still fails" not in drawn.text and "ntroduced" not in drawn.select_one("#markdown").text
    assert verdicts(drawn, ".strip") == verdicts(drawn, ".grid") and len(drawn.select(".chart")) == charts


def test_an_older_run_that_differs_from_an_inference_is_told(store, page):
    add(store, SCENARIO, "2.9.1", outcome_of(False), key="with more memory")
    finding = replace(
        search(store), versions=("2.8.0", "2.9.0", "2.9.1", "2.10.0"), inferred={"2.9.1": "fail"}
    )
    store.add_finding(SCENARIO, finding)
    answer = page().select_one(".answer")
    assert "fails from TensorFlow 2.9.0" in answer.text and "it passes on 2.9.1" in answer.text
    assert not answer.select(".inferred")


def test_the_grid_follows_a_search_that_told_two_failures_apart(store, page):
    finding = search(store)
    points = (finding.points[0], replace(finding.points[1], verdict="other"), finding.points[2])
    store.add_finding(SCENARIO, replace(finding, points=points, symptom_origin="learned at 2.10.0"))
    drawn = page()
    assert verdicts(drawn, ".strip") == verdicts(drawn, ".grid") == ["pass", "other", "fail"]


def test_the_commands_name_the_files_that_they_need(store, page):
    scenario = replace(SCENARIO, files={"data.csv": b"1"})
    store.add_finding(scenario, search(store, scenario))
    needs = page().select_one(".transition .basis").text
    assert "data.csv" in needs and "only" not in needs


def test_two_existing_environments_have_a_row_each(store, page):
    cells = [Cell("2.8.0", python="3.11", here=f"/private/{name}/python") for name in "ab"]
    results = [add(store, SCENARIO, cell, outcome_of(cell is cells[0]), key=cell.here) for cell in cells]
    drawn = page()
    assert verdicts(drawn, ".grid") == ["fail", "pass"] and "/private" not in str(drawn)
    assert [row.text for row in drawn.select(".grid tbody th")] == [
        "here 1, Python 3.11",
        "here 2, Python 3.11",
    ]
    text = matrix_text(results, [SCENARIO], store.with_output)
    assert "✗ fail" in text and "✓ pass" in text and "here 2 is /private/b/python" in text
