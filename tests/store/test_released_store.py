"""A results folder that the last release wrote, with its site, opens whole. See formats/README.md."""

import json
import tarfile
from pathlib import Path

import pytest
from bs4 import BeautifulSoup

import farm
from farm.model.errors import Reason
from farm.model.verdict import VERDICTS
from farm.store.database import Store
from tests.support.driver import Farm


@pytest.fixture
def released(tmp_path):
    with tarfile.open(Path(__file__).with_name("formats") / "1-with-site.tar.xz") as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)  # new in Python 3.11.4
        archive.extractall(tmp_path)
    return Farm(tmp_path, FARM_CACHE=tmp_path / "cache")


@pytest.fixture
def exported(released):
    return json.loads((released.folder / "export.json").read_text())


def assert_kept(old, new, where="export"):
    """New keys are allowed at any depth."""
    if isinstance(old, dict):
        assert old.keys() <= new.keys(), where
        for key, value in old.items():
            assert_kept(value, new[key], f"{where}.{key}")
    elif isinstance(old, list):
        for index, pair in enumerate(zip(old, new, strict=True)):
            assert_kept(*pair, f"{where}[{index}]")
    else:
        assert (type(new), new) == (type(old), old), where


def test_the_data_frame_has_every_run(released, exported):
    frame = farm.results(released.results)
    columns = ["id", "scenario", "verdict", "lock"]
    rows = frame[columns].astype(object).where(frame[columns].notna(), None).to_dict("records")
    expected = [{name: run[name] for name in columns} for run in exported["runs"]]
    assert sorted(rows, key=str) == sorted(expected, key=str)
    assert set(frame["verdict"]) == set(VERDICTS)
    timed = frame[frame["series"].notna()]
    assert set(zip(timed["tensorflow"], timed["metric_track_cost"], strict=True)) == {
        ("2.13.0", 1),
        ("2.14.0", 50),
    }


def test_the_export_keeps_every_key_and_value(released, exported):
    assert_kept(exported, released("export", "--format", "json").json)


def test_a_skip_still_means_that_a_gpu_is_needed(released):
    with Store(released.results) as store:
        results = store.results("on_gpu", store.scenario("on_gpu").digest)
    assert [(result.verdict, result.reason_code) for result in results] == [("skip", Reason.NEEDS_GPU)] * 4


def test_the_site_is_redrawn_with_every_page_and_answer(released):
    site = released.results / "site"
    before = set(site.rglob("*"))
    assert "move that folder away" in released("report").err  # it has no checksums
    site.rename(released.folder / "old site")
    done = released("report")
    assert done.code == 0, done.err
    assert before <= set(site.rglob("*"))

    def text(name):
        return BeautifulSoup((site / name / "index.html").read_text(), "html.parser").text

    assert "Introduced in dep 2.0" in text("case") and "cause: dep 1.1 -> 2.0" in text("case")
    assert "50 times worse in 2.14.0" in text("timed")
    assert "Fails on every version" in text("report")
    assert "needs a GPU" in (site / "on_gpu/badge.svg").read_text()
