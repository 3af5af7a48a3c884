import csv
import io
import json
from dataclasses import replace

import pandas as pd
import pytest
from bs4 import BeautifulSoup
from junitparser import Error, Failure, JUnitXml, Skipped
from markdown_it import MarkdownIt

from farm.model.cell import Cell
from farm.model.errors import InputError
from farm.model.run import Outcome, Raised
from farm.model.scenario import Scenario
from farm.model.verdict import Pattern, Rule
from farm.report.export import Export
from farm.store.frames import results_frame
from tests.support.made_up import add, outcome_of, raising
from tests.support.showcase import NASTY, entries

SCENARIO = Scenario("s", "pass", rule=Rule((Pattern("crash"),)))


def exported(store, form, *names, **options):
    out = io.BytesIO()
    Export(store, names, **options).write(form, out)
    return out.getvalue()


def test_the_frame_is_typed_and_its_versions_sort_as_versions(store):
    add(
        store,
        SCENARIO,
        Cell("2.10.0", python="3.10", pins=(("numpy", "2.0"),), as_of="2024-01-02"),
        outcome_of(True),
    )
    add(store, SCENARIO, Cell("2.9.0", python="3.9"), Outcome(skip="needs a GPU"))
    frame = results_frame(store).sort_values("tensorflow")
    assert list(frame.tensorflow) == ["2.9.0", "2.10.0"] and frame.python.max() == "3.10"
    assert list(frame[frame.tensorflow > "2.9.0"].verdict) == ["fail"]
    last = frame.iloc[-1]
    assert (last["with"], last.as_of.day, last.signal, last.kind, last.metric_import) == (
        "numpy==2.0",
        2,
        6,
        "crash",
        2.5,
    )
    assert frame.iloc[0][["wall_s", "signal", "signature", "metric_import"]].isna().all()
    assert (str(frame.signal.dtype), str(frame.started.dt.tz)) == ("Int64", "UTC")


def test_an_empty_frame_has_the_same_columns_and_types(full_store):
    empty, full = results_frame(None), results_frame(full_store)
    assert empty.dtypes.map(str).to_dict() == full[empty.columns].dtypes.map(str).to_dict()


def test_csv_and_parquet_have_the_frames_columns_and_rows(full_store):
    frame = results_frame(full_store)
    table = pd.read_csv(io.BytesIO(exported(full_store, "csv")), dtype=str)
    parquet = pd.read_parquet(io.BytesIO(exported(full_store, "parquet")))
    assert list(table.columns) == list(parquet.columns) == list(frame.columns)
    assert sorted(table.id) == sorted(parquet.id) == sorted(frame.id)
    assert list(parquet.tensorflow.cat.categories) == list(frame.tensorflow.cat.categories)
    assert parquet.tensorflow.cat.ordered


def test_no_csv_field_is_a_formula(full_store):
    fields = [field for row in csv.reader(io.StringIO(exported(full_store, "csv").decode())) for field in row]
    assert any(field.startswith("'=../") for field in fields)
    assert not any(field.startswith(tuple("=+-@\t\r")) for field in fields)


def test_parquet_is_scrubbed(store):
    add(store, SCENARIO, "2.8.0", Outcome(error="cannot reach https://x.corp/simple"))
    add(store, SCENARIO, "2.9.0", raising(Raised("Error", "in /home/ann")))
    frame = pd.read_parquet(io.BytesIO(exported(store, "parquet")))
    assert frame.reason[0] == "cannot reach INDEX" and "/home" not in frame.reason[1] + frame.signature[1]


def test_junit_maps_each_verdict(store):
    outcomes = [
        outcome_of(False),
        outcome_of(True),
        raising(Raised("Error", NASTY), stdout=NASTY + "\uffff"),
        Outcome(skip="needs a GPU"),
        Outcome(error="the disk is full"),
    ]
    for minor, outcome in enumerate(outcomes, 8):
        add(store, SCENARIO, f"2.{minor}.0", outcome)
    (suite,) = JUnitXml.fromstring(exported(store, "junit"))
    assert (suite.name, suite.tests, suite.failures, suite.skipped, suite.errors) == ("s", 5, 2, 1, 1)
    cases = list(suite)
    assert [[type(each) for each in case.result] for case in cases] == [
        [],
        [Failure],
        [Failure],
        [Skipped],
        [Error],
    ]
    assert cases[1].name == "TensorFlow 2.9.0" and "Check failed" in cases[1].system_err
    assert "<img src=x" in cases[2].system_out


def test_markdown_keeps_its_tables_and_a_scripts_text(full_store):
    html = MarkdownIt("commonmark").enable("table").render(exported(full_store, "markdown").decode())
    page = BeautifulSoup(html, "html.parser")
    assert not page.select("img, script")
    answers = {row.td.text: row.select("td")[2].text for row in page.table.select("tbody tr")}
    assert len(answers) == 10 and answers["window"].startswith("introduced in 2.6.0, fixed in 2.13.0")
    assert "flaky on 2.21.0: pass → fail" in page.text


@pytest.mark.parametrize(
    ("form", "rows"),
    [
        ("csv", lambda data: len(pd.read_csv(io.BytesIO(data)))),
        ("json", lambda data: len(json.loads(data)["runs"])),
        ("parquet", lambda data: len(pd.read_parquet(io.BytesIO(data)))),
        ("junit", lambda data: JUnitXml.fromstring(data).tests),
        ("markdown", lambda data: data.decode().count("✓")),
    ],
)
def test_narrowing_and_an_empty_store(store, form, rows):
    assert rows(exported(store, form)) == 0
    other = replace(SCENARIO, name="t")
    results = [
        add(store, each, v, outcome_of(False)) for each in (SCENARIO, other) for v in ("2.8.0", "2.9.0")
    ]
    store.add_matrix(entries(results[:1]))
    found = [
        rows(exported(store, form)),
        rows(exported(store, form, "t")),
        rows(exported(store, form, last=True)),
    ]
    assert found == [4, 2, 1]


def test_an_unknown_scenario_gets_a_suggestion(full_store):
    with pytest.raises(InputError, match="did you mean window"):
        Export(full_store, ["widnow"])
