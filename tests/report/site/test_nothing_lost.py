"""The site and the exports replace only what farm wrote, and a site that fails costs no answer."""

import json
import shutil
from dataclasses import replace

import pytest

import farm as api
from farm.cli.destination import destination
from farm.model.errors import HostError, InputError
from farm.model.run import Outcome
from farm.model.scenario import Scenario
from farm.report.export import Export
from farm.report.site import site_files, write_site
from farm.report.site.folder import Folder
from farm.store.database import Store
from tests.support.made_up import add

ONE = Scenario("one", "1")
SKIP = Outcome(skip="needs a GPU")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def site(store, tmp_path):
    add(store, ONE, "2.8.0", SKIP)
    return write_site(store, tmp_path / "site").parent


@pytest.mark.parametrize("scenarios", [[], [ONE], [Scenario("two", "2")]])
def test_a_site_of_another_store_is_left_as_it_is(site, tmp_path, scenarios):
    before = contents(site)
    with Store(tmp_path / "another") as another:
        for scenario in scenarios:
            add(another, scenario, "2.8.0", SKIP)
        with pytest.raises(HostError, match="does not have"):
            write_site(another, site, repair=True)
    assert contents(site) == before


def test_so_is_one_that_is_newer_than_a_restored_database(store, site, tmp_path):
    shutil.copytree(store.path.parent, tmp_path / "backup")
    add(store, ONE, "2.9.0", SKIP)
    before = contents(write_site(store, site).parent)
    with Store(tmp_path / "backup") as older, pytest.raises(HostError, match="does not have"):
        write_site(older, site)
    assert contents(site) == before


@pytest.mark.parametrize(
    "name", ["index.html", "runs.csv", "one/repro.py", "one/runs/{run}.html", ".farm.json"]
)
def test_a_file_that_the_user_wrote_or_changed_is_not_replaced(store, site, name):
    path = site / name.format(run=add(store, replace(ONE, code="edited"), "2.9.0", SKIP).run.id)
    path.write_text("mine")
    with pytest.raises(InputError, match="in the way"):
        write_site(store, site)
    assert path.read_text() == "mine"


def test_a_changed_page_is_not_deleted(store, site):
    (page,) = (site / "one/runs").iterdir()
    page.write_text(page.read_text() + "my notes")
    add(store, replace(ONE, code="edited"), "2.9.0", SKIP)
    write_site(store, site)
    assert page.read_text().endswith("my notes") and f"one/runs/{page.name}" not in site_files(site)


@pytest.mark.parametrize("name", ["one", "one/runs"])
def test_nothing_is_written_through_a_link(store, site, tmp_path, name):
    elsewhere = (site / name).rename(tmp_path / "elsewhere")
    (site / name).symlink_to(elsewhere)
    before = contents(elsewhere)
    add(store, replace(ONE, code="edited"), "2.9.0", SKIP)
    with pytest.raises(InputError, match="in the way"):
        write_site(store, site)
    assert contents(elsewhere) == before


def test_a_writing_that_was_cut_short_is_finished_by_the_next(store, site, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    add(store, ONE, "2.9.0", SKIP)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Folder, "finish", interrupt)
        write_site(store, site)
    run = add(store, ONE, "2.10.0", SKIP).run.id
    assert run in (write_site(store, site).parent / "runs.csv").read_text()


def test_a_file_without_a_checksum_is_not_taken_for_farms_own(store, site):
    for path in site.rglob(".farm.json"):
        state = json.loads(path.read_text())
        path.write_text(json.dumps({key: state[key] for key in ("version", "files", "children", "summary")}))
    add(store, replace(ONE, code="edited"), "2.9.0", SKIP)
    before = contents(site)
    with pytest.raises(InputError, match="move that folder"):
        write_site(store, site)
    assert contents(site) == before


@pytest.mark.parametrize("form", ["csv", "json", "parquet", "junit", "markdown"])
def test_an_export_replaces_only_an_export(store, site, tmp_path, form):
    def export(path):
        with destination(path, store) as file:
            Export(store).write(form, file)

    export(tmp_path / "out")
    export(tmp_path / "out")
    (tmp_path / "thesis").write_text("PAR1 of my thesis")
    (tmp_path / "link").symlink_to("thesis")
    before = contents(tmp_path)
    for name in ("thesis", "link", "site/runs.csv", "results/farm.db-wal", "results/farm.lock"):
        with pytest.raises(InputError, match="--out"):
            export(tmp_path / name)
    assert contents(tmp_path) == before


def test_the_answer_is_given_when_the_site_cannot_be_written(farm, monkeypatch, caplog):
    farm.results.mkdir()
    (farm.results / "site").write_text("mine")
    matrix = farm("matrix", "-c", "pass", "--tf", "2.14.0", "--json")
    assert matrix.verdicts == ["pass"]
    search = farm("bisect", "-c", "pass", "--tf", "2.14.0,2.15.0")
    assert "not seen" in search.out and "index.html" not in search.out
    assert all(done.code == 0 and "site was not updated" in done.err for done in (matrix, search))

    monkeypatch.chdir(farm.folder)
    for name, value in farm.env.items():
        monkeypatch.setenv(name, value)
    assert api.matrix(code="pass", tf="2.14.0")["runs"][0]["verdict"] == "pass"
    assert "site was not updated" in caplog.text
