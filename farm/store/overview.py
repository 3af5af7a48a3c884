"""Read-only questions about the whole store, for reports and for `farm results`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from farm.model.bench import BenchReport
from farm.model.bounds import Bounds
from farm.model.errors import InputError, suggestion
from farm.model.exchange import Exchange
from farm.model.explanation import Explanation
from farm.model.finding import Blame, Finding
from farm.model.scenario import Scenario
from farm.model.values import ValueHistory
from farm.store.database import Store, Stored
from farm.store.names import name_at

_ORIGIN = re.compile(rb'"url":"(\w+://[^/"\\]+)')
Answer = BenchReport | Finding | Blame | Explanation | ValueHistory | Exchange | Bounds


def newest_matrix(store: Store) -> str:
    """A token that changes when a matrix is stored, without decoding one."""
    rows = store.query("SELECT id, created FROM documents WHERE kind = 'matrix' ORDER BY id DESC LIMIT 1")
    return " ".join(map(str, rows[0])) if rows else ""


def newest_series(store: Store, scenario: Scenario, prefix: str) -> tuple[str, str, str]:
    """Its name, when its last run started, and when the scenario's last answer was stored. Each may be ""."""
    runs = store.query(
        "SELECT series, started FROM results JOIN runs ON run = seq"
        " WHERE scenario = ? AND script = ? AND instr(series, ?) = 1 ORDER BY seq DESC LIMIT 1",
        *(scenario.name, scenario.digest, prefix),
    )
    (answered,) = store.column("SELECT max(created) FROM documents WHERE scenario = ?", scenario.name)
    series, started = runs[0] if runs else ("", "")
    return series, started, answered or ""


def every_script(store: Store) -> list[Scenario]:
    """Each scenario in every version that has been run."""
    rows = store.query("SELECT body FROM scripts ORDER BY scenario, rowid")
    return [store.decode(body, Scenario) for (body,) in rows]


def scripts_of(store: Store, name: str) -> list[tuple[Scenario, str]]:
    """Each version of one scenario, oldest first, with the ISO time when it was taken up."""
    rows = store.query("SELECT body, used FROM scripts WHERE scenario = ? ORDER BY rowid", name)
    return [(store.decode(body, Scenario), used) for body, used in rows]


def run_ids(store: Store) -> list[str]:
    return store.column("SELECT id FROM runs")


def each_bench(store: Store, scenario: str) -> Iterator[Stored[BenchReport]]:
    """The oldest first, and one at a time."""
    find = "SELECT id FROM documents WHERE kind = 'bench' AND scenario = ? ORDER BY id"
    read = "SELECT id, created, script, body FROM documents WHERE id = ?"
    for number in store.column(find, scenario):
        for id_, created, script, body in store.query(read, number):
            yield Stored(id_, created, script, store.decode(body, BenchReport))


def series_by_run(store: Store, scenario: str, script: str) -> dict[str, str]:
    """The oldest run first. A run that was not timed has the series ""."""
    find = "SELECT id, ifnull(series, '') FROM results JOIN runs ON run = seq"
    return dict(store.query(f"{find} WHERE scenario = ? AND script = ? ORDER BY seq", scenario, script))


def finding_ids(store: Store) -> set[int]:
    """The ids of the searches and of the comparisons of values."""
    return set(store.column("SELECT id FROM documents WHERE kind IN ('finding', 'values')"))


def index_addresses(store: Store) -> set[str]:
    """Where the files of the locks came from: the addresses that must not be published."""
    found: set[bytes] = set()
    last = 0
    while rows := store.query("SELECT rowid, body FROM locks WHERE rowid > ? ORDER BY rowid LIMIT 200", last):
        last = rows[-1][0]
        found.update(_ORIGIN.findall(b"".join(body for _, body in rows)))
    return {address.decode() for address in found}


def values_by_run(store: Store, scenario: str) -> dict[str, dict[str, Any]]:
    """For each run, what the newest comparison of values that used it says of its version."""
    found: dict[str, dict[str, Any]] = {}
    for stored in reversed(store.value_histories(scenario)):
        history = stored.value
        for each in history.versions:
            is_steady = each.state == "steady"
            facts = {
                "comparison": stored.id,
                "state": each.state,
                "group": None if each.group is None else each.group + 1,
                "reference": history.reference if is_steady else None,
                "differs": any(distance.differs for distance in each.distances) if is_steady else None,
                "max_abs": each.max_abs,
                "max_rel": each.max_rel,
                "rtol": history.tolerance.rtol,
                "atol": history.tolerance.atol,
            }
            found |= dict.fromkeys(each.runs, facts)
    return found


def value_columns(facts: dict[str, dict[str, Any]]) -> list[str]:
    """`facts` is from `values_by_run`. As with a metric, there are no columns until there are values."""
    return sorted(f"value_{name}" for name in next(iter(facts.values()), ()))


def metric_names(store: Store, scenario: str) -> list[str]:
    tables = "results JOIN runs ON run = seq, json_each(metrics) m"
    return store.column(f"SELECT DISTINCT m.key FROM {tables} WHERE scenario = ?", scenario)


@dataclass(frozen=True)
class Listed:
    name: str
    runs: int
    last_run: str | None  # ISO time


def listed_scenarios(store: Store) -> list[Listed]:
    rows = store.query(
        "SELECT scenario, count(DISTINCT seq), max(started) FROM revisions"
        " LEFT JOIN results USING (scenario) LEFT JOIN runs ON run = seq GROUP BY scenario ORDER BY scenario"
    )
    return [Listed(*row) for row in rows]


def stored_name(store: Store, typed: str) -> str:
    """`typed` is a stored name, or the path of a script that has been run."""
    names = store.revisions()
    if typed in names:
        return typed
    if (name := name_at(store, Path(typed))) in names:
        return str(name)
    remedy = suggestion(Path(typed).stem, names) if names else "no results are stored here"
    raise InputError(f"no results are stored as {typed!r}", remedy)


def answers_of(store: Store, name: str) -> list[Stored[Answer]]:
    """The newest first."""
    findings = store.findings(name)
    searched = [each.value.values for each in findings]
    comparisons = [each for each in store.value_histories(name) if each.value not in searched]
    answers: list[Stored[Any]] = [*findings, *comparisons, *store.blames(name), *store.explanations(name)]
    answers += [*store.exchanges(name), *store.benches(name), *store.bounds(name)]
    return sorted(answers, key=lambda each: -each.id)


def answer_numbered(store: Store, name: str, number: int) -> Stored[Answer]:
    answers = {each.id: each for each in answers_of(store, name)}
    if number not in answers:
        known = f"choose from {', '.join(map(str, sorted(answers)))}" if answers else "it has only runs"
        raise InputError(f"{name} has no search {number}", known)
    return answers[number]
