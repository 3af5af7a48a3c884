"""A database that was lost, a folder that is read-only, and a farm.lock that is not farm's."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from farm.model.errors import HostError
from farm.model.run import Outcome
from farm.model.scenario import Scenario
from farm.store import schema
from farm.store.database import Store
from farm.store.overview import run_ids
from tests.support.made_up import add

ONE = Scenario("one", "1")


def fill(folder):
    with Store(folder) as store:
        return add(store, ONE, "2.8.0", Outcome(skip="needs a GPU")).run.id


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("size", [0, 1, 100, 4096])
@pytest.mark.parametrize("only_read", [False, True])
def test_a_database_that_was_cut_short_is_not_a_new_one(tmp_path, size, only_read):
    fill(tmp_path)
    os.truncate(tmp_path / "farm.db", size)
    with pytest.raises(HostError, match="damaged"):
        Store(tmp_path, only_read=only_read)
    assert (tmp_path / "farm.db").stat().st_size == size


def test_the_log_of_a_missing_database_is_kept(tmp_path):
    (tmp_path / "farm.db-wal").write_bytes(b"results")
    with pytest.raises(HostError, match="may hold results"):
        Store(tmp_path)
    assert contents(tmp_path) == {tmp_path / "farm.db-wal": b"results"}


def test_an_empty_file_in_a_new_folder_is_a_new_store(tmp_path):
    (tmp_path / "farm.db").touch()
    (tmp_path / "farm.lock").touch()
    assert fill(tmp_path)


def test_a_creation_that_is_cut_short_leaves_no_database(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(schema, "MIGRATIONS", ("CREATE TABLE a (x); not SQL",))
        with pytest.raises(HostError):
            Store(tmp_path)
    assert not (tmp_path / "farm.db").exists() and fill(tmp_path)


def test_many_can_create_one_store_at_once(tmp_path):
    with ThreadPoolExecutor(6) as threads:
        made = set(threads.map(fill, [tmp_path / "new"] * 6))
    with Store(tmp_path / "new") as store:
        assert set(run_ids(store)) == made


@pytest.mark.parametrize("content", [b"my own notes", b"\xff\xfe\x00", b""])
@pytest.mark.parametrize("linked", [False, True])
def test_a_farm_lock_that_farm_did_not_write_is_kept(tmp_path, content, linked):
    mine = tmp_path / ("mine" if linked else "farm.lock")
    mine.write_bytes(content)
    if linked:
        (tmp_path / "farm.lock").symlink_to(mine)
    assert fill(tmp_path) != fill(tmp_path)
    assert mine.read_bytes() == content


def test_reading_makes_no_store(tmp_path):
    with Store(tmp_path / "none", only_read=True) as store:
        assert not store.revisions()
    assert not (tmp_path / "none").exists()


READER = """
import farm
from farm.cli.app import app
for words in ("export --out runs.csv", "report --out public"):
    app(words.split(), standalone_mode=False)
print(*farm.results()["id"])
"""


def test_a_read_only_folder_can_be_exported_reported_and_loaded(tmp_path):
    live, results = tmp_path / "live", tmp_path / "results"
    first = fill(live)
    with Store(live) as store:  # copied while it is open, so the second run is only in the log
        second = add(store, ONE, "2.9.0", Outcome(skip="needs a GPU")).run.id
        shutil.copytree(live, results, ignore=shutil.ignore_patterns("*-shm"))
    before = contents(results)
    for path in (*results.iterdir(), results):
        path.chmod(0o555)
    # Without this capability, root is bound by permissions like any other user.
    as_user = ["setpriv", "--bounding-set", "-dac_override"] if os.geteuid() == 0 else []
    env = {**os.environ, "FARM_RESULTS": str(results)}
    done = subprocess.run(
        [*as_user, sys.executable, "-c", READER], cwd=tmp_path, env=env, capture_output=True, text=True
    )
    assert done.stdout == f"public/index.html\n{first} {second}\n", done.stderr
    assert second in (tmp_path / "runs.csv").read_text() and contents(results) == before
