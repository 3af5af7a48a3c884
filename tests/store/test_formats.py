"""What each released format stored still opens whole. The files in formats/ never change: add new ones."""

import json
import shutil
import sqlite3
import tarfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

import farm
from farm.model.errors import HostError, Reason
from farm.model.verdict import Pattern, Rule
from farm.report.site import write_site
from farm.store import schema
from farm.store.database import FILE_NAME, Store
from farm.store.names import name_for
from farm.store.overview import answers_of, every_script
from farm.store.schema import MIGRATIONS
from tests.store.test_released_store import assert_kept


@pytest.mark.parametrize("version", range(1, len(MIGRATIONS) + 1))
def test_a_stored_database_opens_whole(tmp_path, version):
    shutil.copy(Path(__file__).with_name("formats") / f"{version}.db", tmp_path / FILE_NAME)
    with Store(tmp_path) as store:
        (scenario,) = store.scenarios()
        results = store.results("case", scenario.digest)
        failed = next(result for result in results if result.verdict == "fail")
        assert store.run(failed.run.id).outcome.stdout == "dep 2.0\n"
        assert store.lock(failed.run.lock).packages["dep"] == "2.0"
        (step,) = store.findings("case")[0].value.transitions
        assert (step.after, step.change, step.blame.culprits[0].package) == ("2.16.1", "introduced", "dep")
        assert store.blames("case")[0].value.conclusion == "found"
        assert [entry.verdict for entry in store.matrices(1)[0].value] == ["pass", "fail"]
        assert "2.16.1" in write_site(store, tmp_path / "site").read_text()
    assert len(farm.results(tmp_path)) == len(results)


def test_a_stored_script_keeps_its_name_and_its_verdicts(tmp_path):
    shutil.copy(Path(__file__).with_name("formats") / "1.db", tmp_path / FILE_NAME)
    with Store(tmp_path) as store:
        (scenario,) = store.scenarios()
        before = store.results("case", scenario.digest)
        assert name_for(store, scenario, tmp_path / "case.py", tmp_path / "shipped") == "case"
        store.adopt(replace(scenario, rule=Rule((Pattern(match="dep"),)), match="dep"))
        assert store.results("case", scenario.digest) == before


@pytest.mark.parametrize("version", [1, 2, 3])
def test_saved_arrays_can_be_added_to_each_format(tmp_path, version):
    shutil.copy(Path(__file__).with_name("formats") / f"{version}.db", tmp_path / FILE_NAME)
    saved = {"a.npy": b"same", "b.npy": b"same"}
    with Store(tmp_path) as store:
        (scenario,) = store.scenarios()
        last = store.results("case", scenario.digest)[-1]
        assert list(store.run(last.run.id).outcome.saved) == ([] if version == 1 else ["out.npy"])
        run = replace(last.run, id="new", outcome=replace(last.run.outcome, saved=saved))
        store.add(scenario, replace(last, run=run))
    with Store(tmp_path) as store:
        assert store.run("new").outcome.saved == saved


def unpack(commit, folder):
    """Unpacks the database that this commit wrote. Returns what the last farm of format 2 read from it."""
    with tarfile.open(Path(__file__).with_name("formats") / "every-record.tar.xz") as archive:
        (folder / FILE_NAME).write_bytes(archive.extractfile(f"{commit}.db").read())
        return json.load(archive.extractfile(f"{commit}.json"))


def change(folder, sql):
    with closing(sqlite3.connect(folder / FILE_NAME)) as db:
        db.executescript(sql)


def everything(folder):
    with closing(sqlite3.connect(folder / FILE_NAME)) as db:
        return [*db.iterdump(), *db.execute("PRAGMA user_version")]


def shown_by(store):
    results = [one for each in every_script(store) for one in store.results(each.name, each.digest)]
    answers = [one for name in sorted(store.revisions()) for one in answers_of(store, name)]
    return {
        "runs": [each.to_json() for each in results],
        "needs_gpu": [each.run.id for each in results if each.reason_code == Reason.NEEDS_GPU],
        "answers": [[each.id, each.value.to_json()] for each in answers],
    }


@pytest.mark.parametrize("commit", ["d0426d1", "d3cf682", "dbfac2c"])
def test_every_kind_of_record_is_migrated(tmp_path, commit):
    expected = unpack(commit, tmp_path)
    with Store(tmp_path) as store:
        assert_kept(expected, shown_by(store))
        assert not store.query("SELECT 1 FROM documents WHERE kind = 'gaps'")


@pytest.mark.parametrize("error", [KeyboardInterrupt(), sqlite3.OperationalError("database or disk is full")])
@pytest.mark.parametrize("commit", ["d0426d1", "dbfac2c"])
def test_a_migration_that_stops_changes_nothing(tmp_path, monkeypatch, commit, error):
    def stop(_):
        raise error

    expected = unpack(commit, tmp_path)
    before = everything(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(schema, "MIGRATIONS", (*MIGRATIONS, stop))
        with pytest.raises((KeyboardInterrupt, HostError)):
            Store(tmp_path)
    assert everything(tmp_path) == before
    with Store(tmp_path) as store:
        assert_kept(expected, shown_by(store))


def test_a_damaged_run_does_not_stop_the_migration(tmp_path):
    unpack("d0426d1", tmp_path)
    change(tmp_path, "UPDATE runs SET body = x'00' WHERE seq = 1")
    with Store(tmp_path) as store:
        first, *others = store.column("SELECT id FROM runs ORDER BY seq")
        assert all(map(store.run, others))
        with pytest.raises(HostError, match="is damaged"):
            store.run(first)


def test_a_stored_finding_loses_the_skips_that_it_inferred(tmp_path):
    unpack("d0426d1", tmp_path)
    inferred = """json('{"1": "skip", "2": "pass"}')"""
    body = f"CAST(json_set(CAST(body AS TEXT), '$.inferred', {inferred}) AS BLOB)"
    change(tmp_path, f"UPDATE documents SET body = {body} WHERE kind = 'finding'")
    with Store(tmp_path) as store:
        assert store.findings("case")[0].value.inferred == {"2": "pass"}


@pytest.mark.parametrize("was_doubled", [False, True])
def test_an_old_result_that_is_judged_again_keeps_no_stale_twin(tmp_path, was_doubled):
    """Its cell lacks the key `forked`, so format 2 took it for another one."""
    shutil.copy(Path(__file__).with_name("formats") / "1.db", tmp_path / FILE_NAME)
    if was_doubled:
        cell = """replace(cell, '}', ',"forked":false}')"""
        columns = f"run, scenario, script, {cell}, verdict, reason, kind, signature, line"
        change(tmp_path, f"INSERT INTO results SELECT {columns} FROM results")
    with Store(tmp_path) as store:
        (scenario,) = store.scenarios()
        store.adopt(replace(scenario, rule=Rule((Pattern(match="never printed"),))))
        results = store.results("case", scenario.digest)
    assert len({(each.run.id, each.cell) for each in results}) == len(results)
    assert {each.verdict for each in results} == {"pass", "other"}
