"""farm report, export and publish, run as a user runs them."""

import json
import os
import subprocess
import sys
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from farm.model.run import Outcome
from farm.model.scenario import Scenario
from tests.support.made_up import add

FARM = [sys.executable, "-c", "from farm.cli import main; main()"]


@pytest.fixture
def where(store, tmp_path):
    return {"cwd": tmp_path, "env": {**os.environ, "FARM_RESULTS": str(store.path.parent)}, "text": True}


def farm(where, *arguments):
    return subprocess.run([*FARM, *arguments], capture_output=True, **where)


def add_one(store, name="one"):
    add(store, Scenario(name, name), "2.8.0", Outcome(skip="needs a GPU"))


def test_report_export_and_publish(store, where, tmp_path):
    add_one(store)
    assert farm(where, "report", "--out", "my site").stdout == "my site/index.html\n"
    assert json.loads(farm(where, "export", "--format", "json").stdout)["runs"][0]["verdict"] == "skip"
    assert farm(where, "export", "--out", "new/junit.xml").returncode == 0
    assert "<skipped" in (tmp_path / "new" / "junit.xml").read_text()
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    assert "Committed" in farm(where, "publish").stdout


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["export", "--format", "jsno"], "did you mean json"),
        (["export", "--out", "results/farm.db"], "the store itself"),
        (["export", "--out", "results"], "is a folder"),
        (["report", "--port", "80"], "--serve"),
        (["publish"], "farm matrix"),
    ],
)
def test_bad_input_gets_one_line(where, arguments, said):
    done = farm(where, *arguments)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1) and said in done.stderr


def test_serving_shows_new_runs_and_only_farms_files(store, where):
    add_one(store)
    with subprocess.Popen(
        [*FARM, "report", "--serve", "--port", "0"], stdout=subprocess.PIPE, **where
    ) as server:
        try:
            server.stdout.readline()
            address = urlsplit(server.stdout.readline().split()[1])
            assert address.hostname == "127.0.0.1"

            def get(path, **headers):
                connection = HTTPConnection(address.netloc, timeout=30)
                connection.request("GET", path, headers=headers)
                with connection.getresponse() as response:
                    return response.status, response.read()

            (store.path.parent / "site" / "mine.txt").write_text("mine")
            add_one(store, "newcomer")
            assert b"newcomer" in get("/")[1]
            assert [get(path)[0] for path in ("/one/", "/one", "/one/badge.svg")] == [200, 301, 200]
            assert {get(path)[0] for path in ("/mine.txt", "/.farm.json", "/../farm.db", "/one/runs/")} == {
                404
            }
            assert get("/", Host="elsewhere.example")[0] == 403
        finally:
            server.terminate()
