"""The stored runs as a pandas DataFrame."""

from collections.abc import Iterable
from typing import Any, get_args

import pandas as pd
from msgspec import json

from farm.model.bench import BENCH_SERIES
from farm.model.project import TestOutcome
from farm.model.values import ValueState
from farm.model.verdict import VERDICTS
from farm.model.versions import in_order
from farm.oracles import ORACLES
from farm.oracles.signatures import signature_of_test
from farm.store.database import Store, decode_cell
from farm.store.overview import every_script, values_by_run

_STORED: dict[str, Any] = {
    "id": "string",
    "scenario": "category",
    "verdict": pd.CategoricalDtype(list(VERDICTS)),
    "reason": "string",
    "kind": pd.CategoricalDtype(list(ORACLES)),
    "signature": "string",
    **dict.fromkeys(("exit_code", "signal"), "Int64"),
    **dict.fromkeys(("wall_s", "cpu_s"), "float64"),
    **dict.fromkeys(("peak_rss_bytes", "peak_gpu_bytes"), "Int64"),
    **dict.fromkeys(("device", "runtime", "place", "series", "script", "lock"), "category"),
}
_VALUES: dict[str, Any] = {
    "comparison": "Int64",
    "state": pd.CategoricalDtype(list(get_args(ValueState))),
    "group": "Int64",
    "reference": "string",
    "differs": "boolean",
    **dict.fromkeys(("max_abs", "max_rel", "rtol", "atol"), "float64"),
}
_TESTS: dict[str, Any] = {
    **dict.fromkeys(("id", "scenario", "test"), "string"),
    "outcome": pd.CategoricalDtype(list(get_args(TestOutcome))),
    "test_s": "float64",
    "error": "string",
}
_DEPRECATIONS = dict.fromkeys(("id", "scenario", "category", "message", "warned_by", "where"), "string")
_SAMPLES: dict[str, Any] = {
    "id": "string",
    "benchmark": "category",
    "value": "float64",
    "unit": "category",
    "problem": "string",
}
_VERSIONS = ("tensorflow", "python", "cuda", "cudnn", "version")
_FIRST = ["id", "scenario", "tensorflow", "python", "cuda", "cudnn", "with", "as_of", "verdict", "reason"]


def results_frame(store: Store | None) -> pd.DataFrame:
    """One row for each result, oldest first, with columns for the metrics and the values that are stored."""
    names = [*_STORED, "started", "cell", "metrics"]
    query = f"SELECT {', '.join(names)} FROM results JOIN runs ON run = seq ORDER BY seq"
    raw = pd.DataFrame(store.query(query) if store else [], columns=names, dtype=object)
    frame = raw[list(_STORED)].astype(_STORED)
    frame["started"] = pd.to_datetime(raw["started"], utc=True, format="ISO8601").dt.as_unit("us")
    codes, distinct = pd.factorize(raw["cell"])
    frame = frame.join(_cells(distinct).take(codes).reset_index(drop=True))
    is_bench = raw["series"].map(lambda series: str(series).startswith(BENCH_SERIES)).astype(bool)
    wide = map(json.decode, raw["metrics"].where(~is_bench, "{}"))
    metrics = pd.DataFrame(wide, index=raw.index, dtype="float64")
    frame = frame.join(metrics.sort_index(axis=1).add_prefix("metric_"))
    if store:
        frame = frame.join(_values(store, raw))
    if store and is_bench.any():
        frame = _with_samples(frame, store, raw["id"][is_bench])
    return _starting_with(_FIRST, frame)


def _with_samples(frame: pd.DataFrame, store: Store, ids: Iterable[str]) -> pd.DataFrame:
    """A run of `farm bench` becomes one row for each benchmark that it measured."""
    runs = filter(None, map(store.run, set(ids)))
    rows = [
        (run.id, each.name, each.value, each.unit, each.problem or None)
        for run in runs
        for each in run.outcome.benchmarks
        if each.name
    ]
    samples = pd.DataFrame(rows, columns=list(_SAMPLES), dtype=object).astype(_SAMPLES)
    frame = frame.merge(samples, on="id", how="left")
    # The search's runs are of the selected environments. Those of --blame and --explain stay marked.
    is_of_the_search = frame["series"].astype(str).str.match(BENCH_SERIES + r"[0-9a-f]{8}-", na=False)
    return frame.assign(mixed=frame["mixed"] & ~is_of_the_search)


def _starting_with(names: list[str], frame: pd.DataFrame) -> pd.DataFrame:
    return frame[[*names, *frame.columns.drop(names)]]


def tests_frame(store: Store) -> pd.DataFrame:
    """One row for each test of each run of a project, beside the columns of that run."""
    rows = []
    for scenario in every_script(store):
        for result in store.results(scenario.name, scenario.digest) if scenario.project else ():
            outcome = result.run.outcome
            for test in outcome.tests:
                signature = signature_of_test(test, outcome)
                error = signature and signature.text
                rows.append((result.run.id, scenario.name, test.id, test.outcome, test.seconds, error))
    return _beside_their_runs(rows, _TESTS, store)


def deprecations_frame(store: Store) -> pd.DataFrame:
    """One row for each deprecation of each run, beside the columns of that run."""
    rows = [
        (result.run.id, scenario.name, each.category, each.message, each.package, each.where)
        for scenario in every_script(store)
        for result in store.results(scenario.name, scenario.digest)
        for each in result.run.outcome.deprecations
    ]
    return _beside_their_runs(rows, _DEPRECATIONS, store)


def _beside_their_runs(rows: Iterable[tuple[Any, ...]], types: dict[str, Any], store: Store) -> pd.DataFrame:
    own = pd.DataFrame(rows, columns=list(types), dtype=object).drop_duplicates().astype(types)
    runs = results_frame(store).astype({"scenario": "string"})
    frame = runs.merge(own, on=["id", "scenario"]).astype({"scenario": "category"})
    return _starting_with(list(types), frame)


def _values(store: Store, raw: pd.DataFrame) -> pd.DataFrame:
    """It has no columns if no values were compared."""
    known = {name: values_by_run(store, name) for name in set(raw["scenario"])}
    if not any(known.values()):
        return pd.DataFrame(index=raw.index)
    rows = [known[name].get(run, {}) for name, run in zip(raw["scenario"], raw["id"], strict=True)]
    values = pd.DataFrame(rows, columns=sorted(_VALUES), dtype=object)
    return values.astype(_VALUES).add_prefix("value_")


def _cells(encoded: Iterable[str]) -> pd.DataFrame:
    rows = [
        {**vars(cell), **cell.to_json(), "with": " ".join(map("==".join, cell.pins)) or None}
        for cell in map(decode_cell, encoded)
    ]
    types = dict.fromkeys(("with", "package", "gpu_type"), "category")
    types |= dict.fromkeys(("here", "mixed", "forked"), "bool")
    cells = pd.DataFrame(rows, columns=[*_VERSIONS, "as_of", *types], dtype=object).astype(types)
    for name in _VERSIONS:
        cells[name] = pd.Categorical(cells[name], in_order(cells[name].dropna()), ordered=True)
    cells["as_of"] = pd.to_datetime(cells["as_of"]).dt.as_unit("us")
    return cells
