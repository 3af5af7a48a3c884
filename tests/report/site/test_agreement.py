"""The parts of a page say the same."""

from dataclasses import replace

import pytest
from bs4 import BeautifulSoup

from farm.model.cell import Cell
from farm.model.finding import Transition
from farm.model.scenario import Scenario
from farm.report.answer import finding_document
from farm.report.document import as_markdown, as_terminal
from farm.report.matrix import runs_document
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
    grid = runs_document(results, [SCENARIO], store.with_output)
    text = as_terminal(grid)
    assert "✗ fail" in text and "✓ pass" in text and "here 2 is /private/b/python" in text
    assert "here 2" in as_markdown(grid) and "/private" not in as_markdown(grid)


def test_the_finding_of_an_unknown_judge_reads_well_in_every_form(store, page):
    results = [add(store, SCENARIO, version, outcome_of(False)) for version in VERSIONS]
    finding = finding_of(results, VERSIONS, symptom="the size of model.bin")
    sizes = zip(finding.points, ("10 MiB", "25 MiB", "25 MiB"), strict=True)
    points = tuple(replace(point, reason=size) for point, size in sizes)
    finding = replace(finding, points=points, transitions=(Transition("main", "2.8.0", "2.9.0", "changed"),))
    store.add_finding(SCENARIO, finding)
    drawn, document = page(), finding_document(finding, SCENARIO)
    assert drawn.select_one(".answer.changed")
    for text in (as_terminal(document), as_markdown(document).replace("`", ""), drawn.main.text):
        assert "A change in TensorFlow: the result changes in TensorFlow 2.9.0" in text
        assert all(fact in text for fact in ("the size of model.bin", "2.8.0: 10 MiB", "2.9.0: 25 MiB"))
        assert "stops passing" not in text
    assert "| 2.10.0 | pass | 0 of 1 | `25 MiB` |" in as_markdown(document)


def test_the_commands_name_the_package_and_the_pins(store, page, tmp_path):
    for version in ("1.26.4", "2.0.0"):
        cell = Cell(version, package="numpy", pins=(("dep", "1.0"),))
        run = add(store, SCENARIO, cell, outcome_of(version == "2.0.0")).run.id
    assert page().select_one("#command-bisect").text == "farm bisect --scenario s --package numpy"
    again = "farm run --scenario s --package numpy --versions 2.0.0 --with dep=1.0"
    assert again in (tmp_path / f"site/s/runs/{run}.html").read_text()
