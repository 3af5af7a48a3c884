"""Read-only questions about the whole store, for reports."""

import re

from farm.model.scenario import Scenario
from farm.store.database import Store

_ORIGIN = re.compile(rb'"url":"(\w+://[^/"\\]+)')


def newest_matrix(store: Store) -> str:
    """A token that changes when a matrix is stored, without decoding one."""
    rows = store.query("SELECT id, created FROM documents WHERE kind = 'matrix' ORDER BY id DESC LIMIT 1")
    return " ".join(map(str, rows[0])) if rows else ""


def every_script(store: Store) -> list[Scenario]:
    """Each scenario in every version that has been run."""
    rows = store.query("SELECT body FROM scripts ORDER BY scenario, rowid")
    return [store.decode(body, Scenario) for (body,) in rows]


def run_ids(store: Store) -> list[str]:
    return [run for (run,) in store.query("SELECT id FROM runs")]


def finding_ids(store: Store) -> set[int]:
    return {number for (number,) in store.query("SELECT id FROM documents WHERE kind = 'finding'")}


def index_addresses(store: Store) -> set[str]:
    """Where the files of the locks came from: the addresses that must not be published."""
    found: set[bytes] = set()
    last = 0
    while rows := store.query("SELECT rowid, body FROM locks WHERE rowid > ? ORDER BY rowid LIMIT 200", last):
        last = rows[-1][0]
        found.update(_ORIGIN.findall(b"".join(body for _, body in rows)))
    return {address.decode() for address in found}


def metric_names(store: Store, scenario: str) -> list[str]:
    tables = "results JOIN runs ON run = seq, json_each(metrics) m"
    rows = store.query(f"SELECT DISTINCT m.key FROM {tables} WHERE scenario = ?", scenario)
    return [name for (name,) in rows]
