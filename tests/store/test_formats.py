"""What each released format stored still opens whole. The files in formats/ never change: add new ones."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import farm
from farm.model.verdict import Pattern, Rule
from farm.report.site import write_site
from farm.store.database import FILE_NAME, Store
from farm.store.names import name_for
from farm.store.schema import MIGRATIONS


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


@pytest.mark.parametrize("version", [1, 2])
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
