"""The tables of the database, and the steps that bring an older one up to date."""

import sqlite3
import zlib
from collections.abc import Callable
from contextlib import suppress

from msgspec import DecodeError, json

APPLICATION_ID = 0x4641524D  # "FARM"
# A record that cannot be read stays as it is, so that it does not make all the others unusable.
_DAMAGED = (zlib.error, DecodeError, UnicodeDecodeError)


def _upgrade_records(db: sqlite3.Connection) -> None:
    """Format 3. It works on plain JSON, because the dataclasses will go on changing."""
    db.execute("ALTER TABLE results ADD COLUMN gaps TEXT NOT NULL DEFAULT '[]'")
    documents = db.execute("SELECT id, kind, scenario, body FROM documents ORDER BY id").fetchall()
    for number, kind, scenario, body in documents:
        with suppress(*_DAMAGED):
            if kind == "gaps":
                run, gaps = json.decode(body)
                db.execute(
                    "UPDATE results SET gaps = ?"
                    " WHERE scenario = ? AND run = (SELECT seq FROM runs WHERE id = ?)",
                    (json.encode(gaps).decode(), scenario, run),
                )
                db.execute("DELETE FROM documents WHERE id = ?", (number,))
            elif kind == "finding":  # a skip says nothing about its neighbours, so none is inferred
                finding = json.decode(body)
                inferred = finding.get("inferred", {}).items()
                finding["inferred"] = {version: verdict for version, verdict in inferred if verdict != "skip"}
                db.execute("UPDATE documents SET body = ? WHERE id = ?", (json.encode(finding), number))
    for (seq,) in db.execute("SELECT seq FROM runs").fetchall():
        with suppress(*_DAMAGED):
            _upgrade_run(db, seq)
    # The key `forked` was added to cells. A result that was then judged again got a second, newer row.
    db.execute(
        "DELETE FROM results WHERE rowid NOT IN (SELECT max(rowid) FROM results"
        """ GROUP BY run, scenario, replace(cell, ',"forked":false', ''))"""
    )


def _upgrade_run(db: sqlite3.Connection, seq: int) -> None:
    (body,) = db.execute("SELECT body FROM runs WHERE seq = ?", (seq,)).fetchone()
    run = json.decode(zlib.decompress(body))
    outcome = run["outcome"]
    if outcome.get("raised") and not outcome.get("failures"):  # a run could have only one failure
        outcome["failures"] = [{"origin": "main", "raised": outcome.pop("raised")}]
    elif (outcome.get("skip") or "").startswith("needs a GPU"):  # a skip had no reason code
        outcome["skip_reason"] = "needs_gpu"
    else:
        return
    db.execute("UPDATE runs SET body = ? WHERE seq = ?", (zlib.compress(json.encode(run)), seq))


# MIGRATIONS[n] takes a database from version n to n + 1. Released entries never change.
MIGRATIONS: tuple[str | Callable[[sqlite3.Connection], None], ...] = (
    """
    CREATE TABLE scripts (
        scenario TEXT NOT NULL, script TEXT NOT NULL, used TEXT NOT NULL, body BLOB NOT NULL,
        PRIMARY KEY (scenario, script));
    CREATE TABLE locks (digest TEXT PRIMARY KEY, body BLOB NOT NULL);
    CREATE TABLE runs (
        seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, key TEXT NOT NULL, place TEXT NOT NULL,
        reusable INTEGER NOT NULL, started TEXT NOT NULL, lock TEXT, device TEXT NOT NULL,
        runtime TEXT NOT NULL, series TEXT, exit_code INTEGER, signal INTEGER, wall_s REAL, cpu_s REAL,
        peak_rss_bytes INTEGER, peak_gpu_bytes INTEGER, metrics TEXT NOT NULL, body BLOB NOT NULL);
    CREATE INDEX runs_by_key ON runs (key);
    CREATE TABLE logs (run INTEGER PRIMARY KEY REFERENCES runs, stdout BLOB NOT NULL, stderr BLOB NOT NULL);
    CREATE TABLE results (
        run INTEGER NOT NULL REFERENCES runs, scenario TEXT NOT NULL, script TEXT NOT NULL,
        cell TEXT NOT NULL, verdict TEXT NOT NULL, reason TEXT NOT NULL, kind TEXT, signature TEXT, line TEXT,
        UNIQUE (run, scenario, cell));
    CREATE INDEX results_by_script ON results (scenario, script);
    CREATE TABLE documents (
        id INTEGER PRIMARY KEY, kind TEXT NOT NULL, scenario TEXT NOT NULL, script TEXT NOT NULL,
        created TEXT NOT NULL, body BLOB NOT NULL);
    CREATE INDEX documents_by_kind ON documents (kind, scenario);
    CREATE TABLE revisions (scenario TEXT PRIMARY KEY, revision TEXT NOT NULL);
    """,
    """
    CREATE TABLE files (digest TEXT PRIMARY KEY, body BLOB NOT NULL);
    CREATE TABLE saved (
        run INTEGER NOT NULL REFERENCES runs, name TEXT NOT NULL, digest TEXT NOT NULL REFERENCES files,
        PRIMARY KEY (run, name));
    """,
    _upgrade_records,
)


def migrate(db: sqlite3.Connection, version: int) -> None:
    """All steps are one transaction. If one fails or is interrupted, the database stays as it was."""
    if version == len(MIGRATIONS):
        return
    db.execute("BEGIN IMMEDIATE")
    with db:
        for step in MIGRATIONS[version:]:
            if callable(step):
                step(db)
            else:
                for statement in step.split(";"):  # `executescript` would end the transaction
                    db.execute(statement)
        db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
