"""Opening the database: its tables, its version, and the refusal of one that farm cannot trust."""

import fcntl
import sqlite3
from pathlib import Path

from farm.model.errors import HostError

APPLICATION_ID = 0x4641524D  # "FARM"

# MIGRATIONS[n] takes a database from version n to n + 1. Released entries never change.
MIGRATIONS: tuple[str, ...] = (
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
)


def connect(path: Path) -> sqlite3.Connection:
    path.parent.mkdir(parents=True, exist_ok=True)
    # Switching to WAL does not wait for other processes, so they take turns here.
    with path.with_suffix(".lock").open("a") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        version = _inspect(path) if path.exists() and path.stat().st_size else 0
        db = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)
        db.execute("PRAGMA journal_mode = WAL")
        db.execute("PRAGMA synchronous = NORMAL")
        for number, script in enumerate(MIGRATIONS[version:], start=version + 1):
            db.executescript(
                f"BEGIN IMMEDIATE; {script}; PRAGMA application_id = {APPLICATION_ID};"
                f"PRAGMA user_version = {number}; COMMIT;"
            )
    return db


def _inspect(path: Path) -> int:
    """The schema version, found without writing a byte to the file."""
    db = sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True, timeout=60)
    try:
        (version,) = db.execute("PRAGMA user_version").fetchone()
        (owner,) = db.execute("PRAGMA application_id").fetchone()
        (tables,) = db.execute("SELECT count(*) FROM sqlite_master").fetchone()
        if version > len(MIGRATIONS):
            raise HostError(f"{path} was written by a newer farm (format {version}): upgrade farm to open it")
        if tables and owner != APPLICATION_ID:
            raise HostError(f"{path} is not a farm database: move it away, or set FARM_RESULTS")
        if not _unchanged(path) and (problem := db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
            raise sqlite3.DatabaseError(" ".join(problem.split()))
        return int(version)
    finally:
        db.close()


def _state(path: Path) -> str:
    status = path.stat()
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns}"


def _unchanged(path: Path) -> bool:
    """The check reads the whole file, so it is spared for one that nothing has written since farm did."""
    return path.with_suffix(".lock").read_text() == _state(path)


def mark_sound(path: Path) -> None:
    path.with_suffix(".lock").write_text(_state(path))


def explain(path: Path, error: Exception) -> HostError:
    if isinstance(error, sqlite3.OperationalError | OSError):
        return HostError(
            f"cannot use {path} ({error}): check the disk's free space and the folder's permissions"
        )
    return HostError(
        f"{path} is damaged ({error}) and was left untouched: restore it, or move it away to start afresh"
    )
