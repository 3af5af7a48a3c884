import csv
import json
import os
import re
import shutil
import socket
import subprocess
import sys
from dataclasses import replace
from urllib.parse import unquote, urlsplit
from xml.etree import ElementTree

import pytest
from bs4 import BeautifulSoup

from farm.model.cell import Cell
from farm.model.errors import InputError
from farm.model.run import Failure, Outcome, Raised
from farm.model.scenario import Scenario
from farm.model.verdict import Pattern, Rule
from farm.report.export import Export
from farm.report.site import redraw, scenario_page, site_files, write_site
from tests.support.made_up import add, finding_of, lock_of, outcome_of, raising, result_of

ONE, TWO = Scenario("one", "1"), Scenario("two", "2")
SKIP = Outcome(skip="needs a GPU")  # draws no chart, and so keeps a test quick


def soup(path):
    return BeautifulSoup(path.read_text(), "html.parser")


def stamps(out):
    return {str(p.relative_to(out)): p.stat().st_ino for p in out.rglob("*") if p.is_file()}


@pytest.fixture(scope="module")
def pages(full_site):
    return {path: soup(path) for path in full_site.rglob("*.html")}


def test_every_link_is_relative_and_leads_somewhere(pages, full_site):
    for path, page in pages.items():
        ids = [tag["id"] for tag in page.select("[id]") if not tag.find_parent("svg")]
        assert len(ids) == len(set(ids))
        assert all(page.find(id=button["data-copy"]) for button in page.select("[data-copy]"))
        for tag in page.select("[href], [src]"):
            address = urlsplit(tag.get("href") or tag["src"])
            if address.scheme:
                assert (tag.name, address.scheme) == ("a", "https")
                continue
            target = (path.parent / unquote(address.path)).resolve() if address.path else path
            assert target.is_file() and target.is_relative_to(full_site), (path, address)
            assert not address.fragment or pages[target].find(id=address.fragment), (path, address)


def test_a_scripts_text_stays_text(pages, full_site):
    for page in pages.values():
        assert not page.select('[onerror], img[src="x"], [href^="javascript"], script:not([src])')
        assert not re.search("[\x00\x1b]", str(page))
    assert "<img src=x onerror=alert(1)> $\\frac{$" in pages[full_site / "index.html"].text
    drawn = [ElementTree.parse(path).getroot() for path in full_site.glob("*/*.svg")]
    assert not any(tag.tag.endswith(("script", "img")) for svg in drawn for tag in svg.iter())
    assert any(
        "Bisection of =../</script>" in text and "$\\frac{$" in text
        for svg in drawn
        for text in svg.itertext()
    )


def test_a_transition_shows_its_evidence(pages, full_site):
    page = pages[scenario_page(full_site, "window")]
    transition = page.select_one(".transition")
    good, bad = transition.select(".side")
    assert not good.mark and "Check failed" in bad.mark.text and "8 lines folded" in bad.text
    assert [th.text for th in transition.select(".differences tbody th")] == ["keras", "tensorflow"]
    assert "keras 2.5.0 -> 2.6.0" in transition.select_one(".details").text
    assert transition.select_one(".details a")["href"].endswith("compare/v2.5.3...v2.6.0")


def test_chart_points_lead_to_their_own_runs(pages, full_site):
    path = scenario_page(full_site, "window")
    links = pages[path].select_one(".chart").select("svg a[href]")
    assert len({link["href"] for link in links}) == 13
    for link in links:
        assert f"on {link.title.text} " in pages[path.parent / link["href"]].title.text
    assert (path.parent / "bisection-1.png").read_bytes().startswith(b"\x89PNG")


def test_the_regression_chart_names_its_steps_and_goes_logarithmic(pages, full_site):
    labels = [
        text.text for text in pages[scenario_page(full_site, "augment")].select_one(".chart").select("text")
    ]
    assert {"127× slower in 2.9.0", "127× faster in 2.12.0", "time_augment, log scale"} <= set(labels)  # noqa: RUF001


def test_the_cuda_grid_and_the_libraries_that_differ(pages, full_site):
    page = pages[scenario_page(full_site, "sobel")]
    grid = page.select_one("#grid")
    assert grid.h2.text == "TensorFlow by CUDA" and "a reduced test ran" in grid.text
    assert [a["class"][0] for a in grid.select("td a")] == ["pass", "fail", "pass"]
    assert "9.22.0.52 from nvidia-cudnn-cu12, the other copy" in page.select_one(".transition").text


def test_a_run_page_marks_the_matching_line(pages, full_site):
    link = pages[scenario_page(full_site, "factory")].select_one(".grid a.fail")
    page = pages[full_site / "factory" / link["href"]]
    assert "Unable to register cuDNN factory" in page.select_one("mark#match").text
    assert all(
        fact in page.text for fact in ("limit 4 GiB", "A made-up processor", "keras 2.14.0", "--tf 2.14.0")
    )


def test_the_sites_data_is_the_exports(full_site, full_store, tmp_path):
    for form, read in (("csv", lambda file: list(csv.DictReader(file))), ("json", json.load)):
        with (tmp_path / form).open("wb") as file:
            Export(full_store).write(form, file)
        with (
            (tmp_path / form).open(newline="") as exported,
            (full_site / f"runs.{form}").open(newline="") as served,
        ):
            assert read(served) == read(exported)


def test_an_empty_store_gives_a_helpful_page(store, tmp_path):
    assert "farm matrix" in soup(write_site(store, tmp_path / "site")).text


def test_nothing_private_is_published(store, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", "/data/ann_b")
    monkeypatch.setattr(socket, "gethostname", lambda: "ws_17")
    private = "/data/ann_b/x on ws_17 via https://me:hunter22@wheels.corp/simple"
    rule = Rule((Pattern(match="ws_17"),))
    scenario = Scenario(
        "s", f"# {private}", private, private, rule=rule, reduction=private, path="/srv/secret/s.py"
    )
    failure = raising(Raised("Error", private), stderr=private, wall_s=1.0, notes=(private,))
    store.adopt(scenario)
    results = []
    for cell, outcome in (
        (Cell("2.8.0"), outcome_of(False, stdout="wheels.corp")),
        (Cell("2.9.0"), failure),
        (
            Cell("2.9.0", here="/srv/secret/python"),
            replace(failure, failures=(Failure("thread", Raised("Error", private)),)),
        ),
        (Cell("2.10.0"), Outcome(error="cannot reach https://other.corp/simple")),
    ):
        lock = lock_of(cell, "https://me:hunter22@wheels.corp/files")
        results.append(result_of(scenario, cell, outcome, lock.digest))
        store.add(scenario, results[-1], lock)
    command = "farm bisect --scenario /srv/secret/s.py"
    store.add_finding(
        scenario, finding_of(results[:2], ["2.8.0", "2.9.0"], notes=(private,), command=command)
    )
    out = write_site(store, tmp_path / "site").parent
    for form in ("csv", "json", "junit", "markdown"):
        with (out / form).open("wb") as file:
            Export(store).write(form, file)
    for path in filter(os.path.isfile, out.rglob("*")):
        text = path.read_text(errors="replace").replace("\\", "").replace("<wbr>", "")
        assert not re.search(r"ann_b|ws_17|hunter22|\.corp|/srv/secret", text), path


def test_with_nothing_changed_nothing_heavy_is_imported(full_store, full_site):
    code = (
        "import sys; from pathlib import Path; from farm.report.site import write_site;"
        "from farm.store.database import Store; write_site(Store(Path(sys.argv[1])), Path(sys.argv[2]));"
        "print(sorted({'matplotlib', 'jinja2', 'pandas', 'numpy'} & set(sys.modules)))"
    )
    command = [sys.executable, "-c", code, full_store.path.parent, full_site]
    assert subprocess.run(command, capture_output=True, text=True).stdout == "[]\n"


def test_one_more_run_redraws_only_what_it_touches(store, tmp_path):
    out = tmp_path / "site"
    add(store, ONE, "2.7.0", outcome_of(False))
    add(store, ONE, "2.8.0", outcome_of(False))
    add(store, TWO, "2.8.0", SKIP)
    before = stamps(write_site(store, out).parent)
    run = add(store, ONE, "2.9.0", SKIP).run.id
    changed = {
        name for name, stamp in stamps(write_site(store, out).parent).items() if before.get(name) != stamp
    }
    lists = {f"{folder}{name}" for folder in ("", "one/") for name in ("index.html", "runs.csv", "runs.json")}
    assert {name for name in changed if ".farm" not in name} == {
        *lists,
        "one/runs.html",
        f"one/runs/{run}.html",
    }


def test_a_new_rule_redraws_the_runs_that_it_judges_anew(store, tmp_path):
    page = tmp_path / "one" / "runs" / f"{add(store, ONE, '2.8.0', Outcome(0, stdout='warning')).run.id}.html"
    write_site(store, tmp_path)
    assert not soup(page).mark
    store.adopt(replace(ONE, rule=Rule((Pattern(match="warn"),))))
    write_site(store, tmp_path)
    assert soup(page).mark.text.strip() == "warning"


def test_repair_puts_back_what_was_deleted(store, tmp_path):
    add(store, ONE, "2.8.0", SKIP)
    out = write_site(store, tmp_path / "site").parent
    whole = set(stamps(out))
    shutil.rmtree(out / "one" / "runs")
    write_site(store, out, repair=True)
    assert set(stamps(out)) == whole


def test_only_farms_own_files_are_deleted(store, tmp_path):
    out = tmp_path / "site"
    add(store, ONE, "2.8.0", SKIP)
    write_site(store, out)
    mine = [
        out / "CNAME",
        out / "one" / "notes.txt",
        out / "one" / "runs" / "mine.html",
        tmp_path / "outside",
    ]
    for path in mine:
        path.write_text("mine")
    state = json.loads((out / ".farm.json").read_text())
    state["files"]["../outside"] = ""
    (out / ".farm.json").write_text(json.dumps(state))
    assert not {"CNAME", "one/notes.txt"} & set(site_files(out))
    add(store, replace(ONE, code="edited"), "2.8.0", SKIP)
    write_site(store, out)
    assert [path.read_text() for path in mine] == ["mine"] * 4
    assert len(list((out / "one" / "runs").iterdir())) == 2


@pytest.mark.parametrize(
    "name", ["site", "site/index.html", "site/runs.csv", "site/one", "site/one/repro.py"]
)
def test_someone_elses_file_is_never_overwritten(store, tmp_path, name):
    add(store, ONE, "2.8.0", SKIP)
    path = tmp_path / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("mine")
    with pytest.raises(InputError, match="--out"):
        write_site(store, tmp_path / "site")
    assert path.read_text() == "mine"


def test_any_name_gets_its_own_folder_inside_the_site(store, tmp_path):
    names = ["..", "../x", "a/b", "a b", "a-b", "index.html", "模型", "x" * 300]
    for name in names:
        add(store, Scenario(name, name), "2.8.0", SKIP)
    out = write_site(store, tmp_path / "site").parent
    found = {scenario_page(out, name) for name in names}
    assert len(found) == len(names) and all(page.is_file() and page.parent.parent == out for page in found)


@pytest.mark.parametrize("python", [sys.executable, "/bin/false"], ids=["helpers", "helpers that fail"])
def test_shared_work_gives_the_same_site(store, tmp_path, monkeypatch, python):
    for number in range(4):
        add(store, Scenario(f"s{number}", str(number)), "2.8.0", SKIP)
    alone = write_site(store, tmp_path / "alone").parent
    monkeypatch.setattr(redraw, "SCENARIOS_PER_PROCESS", 2)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1})
    monkeypatch.setattr(sys, "executable", python)
    shared = write_site(store, tmp_path / "shared").parent
    assert site_files(shared) == site_files(alone)
    assert all((shared / name).read_bytes() == (alone / name).read_bytes() for name in site_files(alone))
