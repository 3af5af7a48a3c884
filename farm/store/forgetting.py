"""Removes results from the store. It keeps their ids, so that a site may drop their pages too."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from farm.model.bench import BenchReport
from farm.model.finding import Finding
from farm.model.values import ValueHistory
from farm.store.database import FILE_NAME, Store, Stored

ANSWERS = ("finding", "blame", "explanation", "values", "exchange", "bench", "bounds")  # kinds of document
_UNUSED = (
    "DELETE FROM logs WHERE run NOT IN (SELECT run FROM results)",
    "DELETE FROM saved WHERE run NOT IN (SELECT run FROM results)",
    "DELETE FROM runs WHERE seq NOT IN (SELECT run FROM results)",
    "DELETE FROM files WHERE digest NOT IN (SELECT digest FROM saved)",
    "DELETE FROM locks WHERE digest NOT IN (SELECT lock FROM runs WHERE lock IS NOT NULL)",
)


@dataclass(frozen=True)
class Forgotten:
    scenario: str
    runs: tuple[str, ...]
    documents: tuple[int, ...]
    is_whole: bool  # nothing of the scenario stays


def forgotten(store: Store) -> list[Forgotten]:
    return [each.value for each in store.documents("forgotten", Forgotten)]


def what_to_forget(store: Store, scenario: str, search: int | None = None) -> Forgotten:
    """With `search`, only that answer, and the runs that no other answer and no matrix uses."""
    documents = dict(store.query("SELECT id, kind FROM documents WHERE scenario = ?", scenario))
    runs = store.column("SELECT DISTINCT id FROM results JOIN runs ON run = seq WHERE scenario = ?", scenario)
    whole = Forgotten(scenario, tuple(runs), tuple(documents), is_whole=True)
    if search is None:
        return whole
    findings, histories = store.findings(scenario), store.value_histories(scenario)
    own_values = [each.value.values for each in findings if each.id == search]
    # A search for values stores its comparison right after itself.
    ids = {search, *(each.id for each in histories if each.id == search + 1 and each.value in own_values)}
    entries = (entry for matrix in store.matrices(-1) for entry in matrix.value)
    used = {entry.run for entry in entries if entry.scenario == scenario}
    if not used and not any(kind in ANSWERS for number, kind in documents.items() if number not in ids):
        return whole
    used |= {reading.run for each in store.exchanges(scenario) for reading in each.value.readings}
    answers: list[Stored[Any]] = [*findings, *histories, *store.benches(scenario)]
    used |= {run for each in answers if each.id not in ids for run in _runs_of(each.value)}
    own = {run for each in answers if each.id in ids for run in _runs_of(each.value)}
    unused = sorted(own.intersection(runs) - used)
    return Forgotten(scenario, tuple(unused), tuple(sorted(ids)), is_whole=False)


def _runs_of(answer: Finding | ValueHistory | BenchReport) -> Iterator[str]:
    if isinstance(answer, BenchReport):
        yield from answer.runs
        yield from (timing.run for each in answer.benchmarks for timing in each.timings)
        return
    for each in answer.points if isinstance(answer, Finding) else answer.versions:
        yield from each.runs
    if isinstance(answer, Finding):
        yield from answer.runs


def forget(store: Store, what: Forgotten) -> None:
    name, listed = what.scenario, "(SELECT value FROM json_each(?))"
    with store.transaction():
        # It comes first, so that its id is above all others and none of those is ever used again.
        store.insert("forgotten", what)
        store.query(f"DELETE FROM documents WHERE id IN {listed}", json.dumps(what.documents))
        own = f"(SELECT seq FROM runs WHERE id IN {listed})"
        store.query(f"DELETE FROM results WHERE scenario = ? AND run IN {own}", name, json.dumps(what.runs))
        store.touch(name)
        if what.is_whole:
            for table in ("results", "documents", "scripts", "revisions"):
                store.query(f"DELETE FROM {table} WHERE scenario = ?", name)
            store.change_matrices(lambda entries: [each for each in entries if each.scenario != name])
        for statement in _UNUSED:
            store.query(statement)


@contextmanager
def copy_with_only(store: Store, scenarios: set[str]) -> Iterator[Store]:
    with TemporaryDirectory(prefix="farm-store-") as folder:
        store.query("VACUUM INTO ?", str(Path(folder, FILE_NAME)))
        with Store(Path(folder)) as copy:
            for name in copy.revisions().keys() - scenarios:
                forget(copy, what_to_forget(copy, name))
            yield copy
