import sqlite3
from dataclasses import replace

import pytest

from farm.model.cell import Cell
from farm.model.errors import HostError
from farm.model.finding import Finding, Point
from farm.model.gaps import Gap
from farm.model.run import Limits, Outcome, Place, Run
from farm.model.scenario import Scenario
from farm.model.verdict import Pattern, Result, Rule
from farm.oracles.judgement import judgement_of
from farm.store import schema
from farm.store.database import Store, now

PLACE = Place("docker", "base", "cpu", 2, 1, 0)
SCENARIO = Scenario("case", "print()")


def add(store, run_id, place=PLACE, **outcome):
    run = Run(run_id, "key", now(), None, "cpu", Limits(), place, Outcome(**outcome))
    store.adopt(SCENARIO)
    store.add(SCENARIO, Result("case", Cell("2.14.0"), run, judgement_of(run, SCENARIO.rule)))
    return run


def test_only_sound_runs_of_the_same_place_are_reused(tmp_path):
    with Store(tmp_path) as store:
        kept = add(store, "a", exit_code=0, stdout="é")
        add(store, "a", exit_code=0)
        add(store, "b", error="the engine stopped")
        add(store, "c", replace(PLACE, cpu="another"), exit_code=0)
    with Store(tmp_path) as store:
        assert [store.with_output(run) for run in store.reusable("key", {PLACE.digest})] == [kept]


def test_a_new_rule_judges_stored_runs_again(tmp_path):
    with Store(tmp_path) as store:
        add(store, "a", exit_code=0, stderr="warning: odd")
        store.adopt(replace(SCENARIO, rule=Rule((Pattern(match="odd"),))))
        assert [result.verdict for result in store.results("case", SCENARIO.digest)] == ["fail"]


def sql(path, statement):
    db = sqlite3.connect(path)
    db.executescript(statement)
    db.close()


def overwrite_middle(path):
    with path.open("r+b") as file:
        file.seek(8192)
        file.write(b"\xff" * 16384)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda path: sql(path, "PRAGMA user_version = 99"), "newer farm"),
        (lambda path: sql(path, "PRAGMA application_id = 1"), "not a farm database"),
        (lambda path: path.write_bytes(b"some other file" * 100), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:10000]), "damaged"),
        (overwrite_middle, "damaged"),
    ],
)
def test_a_database_that_cannot_be_trusted_is_left_untouched(tmp_path, spoil, words):
    with Store(tmp_path) as store:
        add(store, "a", exit_code=0)
    spoil(store.path)
    before = store.path.read_bytes()
    with pytest.raises(HostError, match=words):
        Store(tmp_path)
    assert store.path.read_bytes() == before


def test_a_migration_keeps_what_was_stored(tmp_path, monkeypatch):
    with Store(tmp_path) as store:
        run = add(store, "a", exit_code=0)
    monkeypatch.setattr(schema, "MIGRATIONS", (*schema.MIGRATIONS, "CREATE TABLE later (x)"))
    with Store(tmp_path) as store:
        assert (store.run("a"), store.query("SELECT * FROM later")) == (run, [])


def test_a_run_keeps_its_gaps_under_another_rule_and_another_name(store):
    add(store, "a", exit_code=0)
    (result,) = store.results("case", SCENARIO.digest)
    gaps = (Gap("variable", "MODE is not set in the sandbox."),)
    store.add(SCENARIO, replace(result, judgement=replace(result.judgement, gaps=gaps)))
    store.adopt(replace(SCENARIO, rule=Rule((Pattern(match="x"),))))
    other = replace(SCENARIO, name="other")
    store.adopt(other)
    point = Point("2.14.0", "pass", runs=("a",))
    store.add_finding(other, Finding("other", "tensorflow", "cpu", "", "never", ("2.14.0",), (point,)))
    for name in ("case", "other"):
        assert [each.judgement.gaps for each in store.results(name, SCENARIO.digest)] == [gaps]
    store.add(SCENARIO, result)
    assert [each.judgement.gaps for each in store.results("case", SCENARIO.digest)] == [()]
