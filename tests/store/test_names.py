"""Which results belong together: those of one file, judged by one symptom."""

import shutil
from dataclasses import replace

import pytest

import farm as api
from farm.config.settings import load_settings
from farm.model.run import Outcome
from farm.model.scenario import Scenario
from farm.preparation.scenarios import open_store_for
from farm.preparation.selection import chosen_scenarios, with_match
from farm.report.site import write_site
from farm.store.database import MatrixEntry, Store
from farm.system.control import Progress
from tests.support.made_up import add, finding_of

WARNS = Outcome(0, stdout="a warning")


@pytest.fixture
def project(tmp_path, monkeypatch):
    for folder in ("a", "b"):
        (tmp_path / "project" / folder).mkdir(parents=True)
        (tmp_path / "project" / folder / "repro.py").write_text("print(1)")
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path / "project"


def names(project, *paths):
    settings = load_settings({"results": project / "results", "scenarios": list(paths)})
    with open_store_for(chosen_scenarios(settings), settings, Progress()) as (store, scenarios):
        for scenario in scenarios:
            store.adopt(scenario)
        return [scenario.name for scenario in scenarios]


def test_two_files_with_one_name_are_two_scenarios(project):
    assert names(project, "a/repro.py") == ["repro"]
    assert names(project, "b/repro.py", "a/repro.py") == ["repro-2", "repro"]


def test_one_file_keeps_its_name_when_edited_or_named_in_another_way(project, monkeypatch):
    names(project, "a/repro.py", "b/repro.py")
    (project / "b/repro.py").write_text("print(2)")
    (project / "link.py").symlink_to("b/repro.py")
    monkeypatch.chdir(project / "b")
    assert names(project, "repro.py", "../link.py", str(project / "b/repro.py")) == ["repro-2"]


def test_a_project_or_a_script_can_be_moved(project, monkeypatch):
    names(project, "a/repro.py", "b/repro.py")
    moved = shutil.copytree(project, project.with_name("moved"))
    monkeypatch.chdir(moved)
    assert names(moved, "b/repro.py") == ["repro-2"]
    (moved / "b").rename(moved / "c")
    assert names(moved, "c/repro.py") == ["repro-2"]


def test_a_name_that_was_stored_without_a_place_stays_with_its_file(project):
    with Store(project / "results") as store:
        store.adopt(Scenario("repro", "an earlier version", path="b/repro.py"))
    assert names(project, "a/repro.py", "b/repro.py") == ["repro-2", "repro"]


@pytest.mark.parametrize("match_first", [False, True])
def test_a_match_has_results_of_its_own(tmp_path, match_first):
    plain = Scenario("case", "print()")
    matched = with_match(load_settings({"match": "warning"}), plain)
    with Store(tmp_path) as store:
        for scenario in (matched, plain) if match_first else (plain, matched):
            result = add(store, scenario, "2.8.0", WARNS)
            store.add_matrix(
                [MatrixEntry(store.name_of(scenario), result.cell, result.verdict, result.run.id)]
            )
            site = write_site(store, tmp_path / "site").parent
        add(store, replace(matched, code="edited"), "2.9.0", WARNS)
        entries = {(entry.scenario, entry.verdict) for each in store.matrices(2) for entry in each.value}
    frame = api.results(tmp_path)
    expected = {("case", "pass"), (matched.name_apart, "fail")}
    assert set(zip(frame.scenario, frame.verdict, strict=True)) == entries == expected
    assert "passes on 2.8.0" in (site / "case/badge.svg").read_text()
    assert "fails on 2.8.0" in (site / matched.name_apart / "badge.svg").read_text()


def test_a_search_with_a_match_keeps_the_runs_that_it_reused(tmp_path):
    plain = Scenario("case", "print()")
    matched = with_match(load_settings({"match": "warning"}), plain)
    with Store(tmp_path) as store:
        reused = add(store, plain, "2.8.0", WARNS)
        store.adopt(matched)
        store.add_finding(matched, finding_of([reused], ["2.8.0"]))
        (result,) = store.results(matched.name_apart, plain.digest)
    assert (result.run.id, result.verdict) == (reused.run.id, "fail")


def test_a_match_on_the_command_line_leaves_the_stored_verdict(farm):
    plain, matched = farm.one("print('hello')"), farm.one("print('hello')", "--match", "hel+o")
    assert [(run["scenario"], run["verdict"]) for run in (plain, matched)] == [
        ("case", "pass"),
        ("case", "fail"),
    ]
    assert 'failures="1"' in farm("export", "-s", "case", "--last", "-f", "junit").out
    frame = api.results(farm.results)
    assert list(frame[frame.scenario == "case"].verdict) == ["pass"] and set(frame.verdict) == {
        "pass",
        "fail",
    }
