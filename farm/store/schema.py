"""Opening the database: its tables, its version, and the checks for a damaged or foreign file."""

import logging
import os
import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from farm.model.errors import HostError
from farm.store import stamp
from farm.system.locks import locked

APPLICATION_ID = 0x4641524D  # "FARM"
_SMALLEST = 512  # bytes in the smallest file that SQLite writes
_COPY_ATTEMPTS = 5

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
    """
    CREATE TABLE files (digest TEXT PRIMARY KEY, body BLOB NOT NULL);
    CREATE TABLE saved (
        run INTEGER NOT NULL REFERENCES runs, name TEXT NOT NULL, digest TEXT NOT NULL REFERENCES files,
        PRIMARY KEY (run, name));
    """,
)


def connect(path: Path) -> sqlite3.Connection:
    """Opens the database for writing. It is made if there is none."""
    path.parent.mkdir(parents=True, exist_ok=True)
    _refuse_if_lost(path)
    if path.exists() and _inspect(path, path) == len(MIGRATIONS):
        _close_to_others(path)
        return _open(path, len(MIGRATIONS))
    with locked(path.parent):  # SQLite does not wait for another process that migrates or switches to WAL
        if not path.exists():
            _create(path)
        version = _inspect(path, path)
        _close_to_others(path)
        return _open(path, version)


def _close_to_others(path: Path) -> None:
    """It holds the files, variables and logs of scripts. A database that only a group can read stays so."""
    for file in (path, _log_of(path), Path(f"{path.resolve()}-shm")):
        with suppress(OSError):  # it is missing, or another user's
            if (mode := file.stat().st_mode) & 0o004:
                file.chmod(mode & 0o700)


def is_writable(path: Path) -> bool:
    """SQLite writes files beside a database even to read it."""
    return all(os.access(each, os.W_OK) for each in (path, path.resolve().parent))


def connect_to_copy(path: Path, folder: Path) -> sqlite3.Connection:
    """Opens a copy in `folder`, and writes nothing beside the original. If there is none, it is empty."""
    _refuse_if_lost(path)
    copy = folder / path.name
    if not path.exists():
        return _open(copy, 0)
    for _ in range(_COPY_ATTEMPTS):
        before = stamp.state_of(path)
        shutil.copyfile(path, copy)
        _log_of(copy).unlink(missing_ok=True)
        with suppress(FileNotFoundError):
            shutil.copyfile(_log_of(path), _log_of(copy))
        if stamp.state_of(path) == before:
            return _open(copy, _inspect(copy, path))
    raise HostError(f"{path} kept changing while it was read", "try again when the other farm has finished")


def _log_of(path: Path) -> Path:
    """SQLite's write-ahead log, which holds the newest results until the database is closed."""
    return Path(f"{path.resolve()}-wal")


def _create(path: Path) -> None:
    """The file appears complete or not at all, so a farm that is killed here leaves no empty database."""
    with TemporaryDirectory(prefix=".farm-new-", dir=path.parent) as folder:
        draft = Path(folder, path.name)
        _open(draft, 0).close()
        with suppress(OSError):  # some file systems have no modes
            draft.chmod(0o600)
        try:
            os.link(draft, path)  # unlike a rename, this cannot replace what another farm has just made
        except OSError:
            if not path.exists():  # the file system has no hard links
                draft.rename(path)


def _open(path: Path, version: int) -> sqlite3.Connection:
    db = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)
    db.execute("PRAGMA journal_mode = WAL")
    db.execute("PRAGMA synchronous = NORMAL")
    db.execute("PRAGMA secure_delete = ON")  # or the text of a script would stay in the file's free pages
    for number, script in enumerate(MIGRATIONS[version:], start=version + 1):
        db.executescript(
            f"BEGIN IMMEDIATE; {script}; PRAGMA application_id = {APPLICATION_ID};"
            f"PRAGMA user_version = {number}; COMMIT;"
        )
    return db


def _refuse_if_lost(path: Path) -> None:
    """SQLite treats a missing or nearly empty file as a new database, and deletes the log beside it."""
    if path.is_symlink() and not os.path.exists(path):
        raise HostError(f"{path} is a link to a missing file", "restore that file, or remove the link")
    log = _log_of(path)
    # The log is looked at first, since another farm may be creating the database and then its log.
    if _size(log) and _size(path) < _SMALLEST:
        raise HostError(
            f"{path} is missing or empty, but {log.name} beside it may hold results",
            f"restore {path.name}, or move both away to start again",
        )
    if 0 < _size(path) < _SMALLEST:
        raise sqlite3.DatabaseError("the file is incomplete")


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0


def _inspect(file: Path, path: Path) -> int:
    """The schema version, found without writing a byte to `file`, which is `path` or a copy of it."""
    was_used = stamp.read(path) or path.with_name("site").exists()
    with closing(sqlite3.connect(f"{file.resolve().as_uri()}?mode=ro", uri=True, timeout=60)) as db:
        version, owner, tables = db.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_user_version, pragma_application_id"
        ).fetchone()
        if version > len(MIGRATIONS):
            raise HostError(f"{path} was written by a newer farm (format {version})", "upgrade farm")
        if tables and owner != APPLICATION_ID:
            raise HostError(f"{path} is not a farm database", "move it away, or set FARM_RESULTS")
        if not tables and was_used:
            raise sqlite3.DatabaseError("it is empty, but this folder has held results")
        if stamp.read(path) != stamp.state_of(path):
            logging.getLogger(__name__).debug("checking %s, which changed since farm closed it", path)
            if (problem := db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                raise sqlite3.DatabaseError(" ".join(problem.split()))
        return int(version)


def explain(path: Path, error: Exception) -> HostError:
    if isinstance(error, sqlite3.OperationalError | OSError):
        remedy = "check the disk's free space and the folder's permissions"
        return HostError(f"cannot use {path} ({error})", remedy)
    remedy = "restore it, or move it and the site away to start again"
    return HostError(f"{path} is damaged ({error}) and was not changed", remedy)
