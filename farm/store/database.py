"""The store: runs, which are only ever added, and what was concluded from them."""

import hashlib
import secrets
import sqlite3
import threading
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Generic, Self, TypeVar

from msgspec import DecodeError, json

from farm.model.baseline import BaselineResult
from farm.model.cell import Cell, Lock
from farm.model.errors import Reason
from farm.model.exchange import Exchange
from farm.model.explanation import Explanation
from farm.model.finding import Blame, Finding
from farm.model.gaps import Gap
from farm.model.run import Run
from farm.model.scenario import Scenario
from farm.model.secret import Secret
from farm.model.signature import Signature
from farm.model.values import ValueHistory
from farm.model.verdict import Judgement, Result, Verdict
from farm.oracles.judge import judge
from farm.oracles.signatures import signatures_of
from farm.privacy.hiding import MARK, Hider
from farm.store import marks, schema, stamp

T = TypeVar("T")
FILE_NAME = "farm.db"


@dataclass(frozen=True)
class Stored(Generic[T]):
    id: int
    created: str
    script: str  # the digest of the script that it is about
    value: T


@dataclass(frozen=True)
class Entry:
    """One square of a matrix, as it was when the matrix ended."""

    scenario: str
    cell: Cell
    verdict: Verdict
    run: str
    news: tuple[tuple[str, str], ...] = ()  # tests that failed or ran before, and what is new about each


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


class Store:
    """Safe to share between threads, and to open from several processes."""

    def __init__(self, folder: Path, *, only_read: bool = False) -> None:
        """With `only_read`, the folder may be read-only, and no database is made where there is none."""
        self.path = folder / FILE_NAME
        self._lock = threading.RLock()
        self._intact = True
        self.hider = Hider()  # see `keep_out`
        self.adopted: set[str] = set()  # the digests of the scripts that were adopted since it was opened
        with self._guard(), ExitStack() as opened:
            if only_read and not schema.is_writable(self.path):
                scratch = opened.enter_context(TemporaryDirectory(prefix="farm-store-"))
                self._db = schema.connect_to_copy(self.path, Path(scratch))
            else:
                self._db = schema.connect(self.path)
                opened.callback(self._stamp_if_intact)
            opened.callback(self._db.close)
            self._opened = opened.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._opened.close()

    def _stamp_if_intact(self) -> None:
        if self._intact:
            stamp.write(self.path)

    @contextmanager
    def _guard(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except (sqlite3.DatabaseError, OSError, zlib.error, DecodeError) as error:
                self._intact = False
                raise schema.explain(self.path, error) from error

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Everything written inside is stored together or not at all. It may be nested."""
        with self._guard():
            if self._db.in_transaction:
                yield
                return
            self._db.execute("BEGIN IMMEDIATE")
            with self._db:
                yield

    def query(self, sql: str, *parameters: object) -> list[Any]:
        with self._guard():
            return self._db.execute(sql, parameters).fetchall()

    def decode(self, body: bytes, shape: type[T]) -> T:
        with self._guard():
            return json.decode(body, type=shape)

    def touch(self, scenario: str) -> None:
        self.query("REPLACE INTO revisions VALUES (?, ?)", scenario, secrets.token_hex(8))

    def revisions(self) -> dict[str, str]:
        """For each scenario, a token that changes whenever anything stored about it does."""
        return dict(self.query("SELECT scenario, revision FROM revisions"))

    def salt(self) -> str:
        """A random text of this store. With it in a digest, nobody can find a value by trying guesses."""
        with self.transaction():
            if not (rows := self.query("SELECT body FROM documents WHERE kind = 'salt'")):
                self._add_document("salt", secrets.token_hex(16), None)
                return self.salt()
        return self.decode(rows[0][0], str)

    # Scenarios

    def name_of(self, scenario: Scenario) -> str:
        """The name that its results are stored under. A --match with another symptom gets its own name."""
        if scenario.match is None:
            return scenario.name
        apart = scenario.name_apart
        if self.query("SELECT 1 FROM scripts WHERE scenario = ?", apart):
            return apart
        present = self.scenario(scenario.name)
        return scenario.name if present is None or present.rule.symptom == scenario.rule.symptom else apart

    def adopt(self, scenario: Scenario) -> None:
        """Make this the current script and rule of its name. A new rule judges its stored runs again."""
        with self.transaction():
            name, script = self.name_of(scenario), scenario.digest
            project = scenario.project and replace(scenario.project, only=None)
            self.keep_out(scenario.secrets)
            self.adopted.add(script)
            known = self.query("SELECT script, body FROM scripts WHERE scenario = ? ORDER BY rowid", name)
            body = json.encode(
                marks.to_store(replace(scenario, name=name, project=project), dict(known).get(script))
            )
            if known and known[-1] == (script, body):
                return
            versions = {version: json.decode(stored, type=Scenario) for version, stored in known}
            for older in versions.values():
                if older.match is not None and scenario.match is None:
                    self._set_apart(older)
            self.query("REPLACE INTO scripts VALUES (?, ?, ?, ?)", name, script, now(), body)
            self.touch(name)
            if script in versions and versions[script].rule != scenario.rule:
                for result in self.results(name, script):
                    run = self.with_output(result.run)
                    judgement = replace(judge(run, scenario.rule), gaps=result.judgement.gaps)
                    self.add(scenario, replace(result, run=run, judgement=judgement))

    def keep_out(self, private: Collection[Secret]) -> None:
        """From now on these values are marked in what is written, and put back in the runs that are read."""
        if not self.hider.secrets.keys() >= set(private):
            self.hider = Hider([*self.hider.secrets, *private])

    def _set_apart(self, scenario: Scenario) -> None:
        """Moves what a --match found to another name, because the script now runs with its own symptom."""
        name = scenario.name_apart
        where, old = "WHERE scenario = ? AND script = ?", (scenario.name, scenario.digest)
        runs = {run for (run,) in self.query(f"SELECT id FROM results JOIN runs ON run = seq {where}", *old)}
        for matrix in self.matrices(-1):
            moved = [entry for entry in matrix.value if entry.scenario == scenario.name and entry.run in runs]
            entries = [replace(entry, scenario=name) if entry in moved else entry for entry in matrix.value]
            if entries != matrix.value:
                self.query("UPDATE documents SET body = ? WHERE id = ?", json.encode(entries), matrix.id)
        self.query(f"UPDATE scripts SET body = ? {where}", json.encode(replace(scenario, name=name)), *old)
        for table in ("scripts", "results", "documents"):
            self.query(f"UPDATE OR REPLACE {table} SET scenario = ? {where}", name, *old)
        self.touch(name)

    def scenario(self, name: str) -> Scenario | None:
        """The script and rule that this name was last used with."""
        rows = self.query("SELECT body FROM scripts WHERE scenario = ? ORDER BY rowid DESC LIMIT 1", name)
        return self.decode(rows[0][0], Scenario) if rows else None

    def scenarios(self) -> list[Scenario]:
        """The script and rule that each name was last used with."""
        rows = self.query("SELECT body, max(rowid) FROM scripts GROUP BY scenario ORDER BY scenario")
        return [self.decode(body, Scenario) for body, _ in rows]

    # Runs

    def add(self, scenario: Scenario, result: Result, lock: Lock | None = None) -> None:
        """Store a result, and its run and lock if they are new. Adding one twice changes nothing."""
        judgement = self.hider.hide_in(result.judgement)
        signature = judgement.signature
        kind, text = (signature.kind, signature.text) if signature else (None, None)
        row = (judgement.verdict, judgement.reason, kind, text, judgement.line)
        with self.transaction():
            name = self.name_of(scenario)
            where = (name, json.encode(result.cell).decode())
            if lock and not self.query("SELECT 1 FROM locks WHERE digest = ?", lock.digest):
                self.query("INSERT INTO locks VALUES (?, ?)", lock.digest, json.encode(lock))
            seq = self._add_run(result.run)
            columns = "verdict, reason, kind, signature, line"
            find = f"SELECT {columns} FROM results WHERE run = ? AND scenario = ? AND cell = ?"
            if self.query(find, seq, *where) != [row]:
                write = f"REPLACE INTO results (run, script, scenario, cell, {columns}) VALUES (?{', ?' * 8})"
                self.query(write, seq, scenario.digest, *where, *row)
                self.touch(name)
            self._set_gaps(name, scenario.digest, result.run.id, judgement.gaps)

    def _set_gaps(self, name: str, script: str, run_id: str, gaps: tuple[Gap, ...]) -> None:
        """A run's gaps depend on what the host had when the run was last judged, so they are stored."""
        where = "kind = 'gaps' AND scenario = ? AND CAST(body AS TEXT) LIKE ?", name, f'["{run_id}",%'
        bodies = [json.encode((run_id, gaps))] if gaps else []
        if bodies == [
            body for (body,) in self.query(f"SELECT body FROM documents WHERE {where[0]}", *where[1:])
        ]:
            return
        self.query(f"DELETE FROM documents WHERE {where[0]}", *where[1:])
        for body in bodies:
            self.query("INSERT INTO documents VALUES (NULL, 'gaps', ?, ?, ?, ?)", name, script, now(), body)
        self.touch(name)

    def _add_run(self, run: Run) -> int:
        if known := self.query("SELECT seq FROM runs WHERE id = ?", run.id):
            return int(known[0][0])
        metrics = self.hider.hide_in(run.outcome.metrics)
        run = replace(run, outcome=marks.marked(run.outcome, self.hider))
        outcome = run.outcome
        row = (
            *(run.id, run.key, run.place.digest, not outcome.error, run.started, run.lock, run.device),
            *(run.place.runtime, run.series, outcome.exit_code, outcome.signal),
            *(outcome.wall_s, outcome.cpu_s, outcome.peak_rss_bytes, outcome.peak_gpu_bytes),
            json.encode(metrics).decode(),
            zlib.compress(json.encode(run.without_output())),
        )
        ((seq,),) = self.query(f"INSERT INTO runs VALUES (NULL{', ?' * len(row)}) RETURNING seq", *row)
        logs = (zlib.compress(text.encode(errors="replace")) for text in (outcome.stdout, outcome.stderr))
        self.query("INSERT INTO logs VALUES (?, ?, ?)", seq, *logs)
        for name, content in outcome.saved.items():
            key = hashlib.sha256(content).hexdigest()  # most runs save what another has saved
            if not self.query("SELECT 1 FROM files WHERE digest = ?", key):
                self.query("INSERT INTO files VALUES (?, ?)", key, zlib.compress(content, level=1))
            self.query("INSERT INTO saved VALUES (?, ?, ?)", seq, name, key)
        return int(seq)

    def reusable(self, key: str, places: Collection[str]) -> list[Run]:
        """The runs that can be used instead of a new one, oldest first and without their output."""
        rows = self.query("SELECT place, body FROM runs WHERE key = ? AND reusable ORDER BY seq", key)
        return [self._run(body) for place, body in rows if place in places]

    def run(self, run_id: str) -> Run | None:
        """One run, with its output."""
        rows = self.query("SELECT body FROM runs WHERE id = ?", run_id)
        return self.with_output(self._run(rows[0][0])) if rows else None

    def _run(self, body: bytes) -> Run:
        with self._guard():
            body = zlib.decompress(body)
            run = json.decode(body, type=Run)
        if MARK.encode() in body:
            run = replace(run, outcome=marks.restored(run.outcome, self.hider))
        # An older farm stored no reason code, and always began this message with these words.
        if run.outcome.skip and run.outcome.skip.startswith("needs a GPU"):
            return replace(run, outcome=replace(run.outcome, skip_reason=Reason.NEEDS_GPU))
        return run

    def with_output(self, run: Run) -> Run:
        """With what it printed, and the arrays that it saved."""
        ((seq, *logs),) = self.query(
            "SELECT seq, stdout, stderr FROM logs JOIN runs ON run = seq WHERE id = ?", run.id
        )
        files = self.query("SELECT name, body FROM saved JOIN files USING (digest) WHERE run = ?", seq)
        with self._guard():
            stdout, stderr = (zlib.decompress(log).decode() for log in logs)
            saved = {name: zlib.decompress(body) for name, body in files}
        outcome = replace(run.outcome, stdout=stdout, stderr=stderr, saved=saved)
        has_marks = MARK in "".join([stdout, stderr, *saved]) or any(
            MARK.encode() in each for each in saved.values()
        )
        return replace(run, outcome=marks.restored(outcome, self.hider) if has_marks else outcome)

    def results(self, scenario: str, script: str) -> list[Result]:
        """Every result of one script, oldest first. Their runs lack output: see `with_output`."""
        rows = self.query(
            "SELECT cell, body, verdict, reason, kind, signature, line FROM results JOIN runs ON run = seq"
            " WHERE scenario = ? AND script = ? ORDER BY seq, cell",
            *(scenario, script),
        )
        gaps = dict(each.value for each in self._documents("gaps", tuple[str, tuple[Gap, ...]], scenario))
        results = []
        for cell, body, verdict, reason, kind, text, line in rows:
            run, signature = self._run(body), Signature(kind, text) if kind else None
            failures = tuple(signatures_of(run.outcome))
            judgement = Judgement(
                verdict, reason, signature, line, failures=failures, gaps=gaps.get(run.id, ())
            )
            results.append(Result(scenario, decode_cell(cell), run, judgement))
        return results

    def lock(self, digest: str) -> Lock | None:
        rows = self.query("SELECT body FROM locks WHERE digest = ?", digest)
        return self.decode(rows[0][0], Lock) if rows else None

    # Findings, blames and matrices, each listed newest first

    def add_finding(self, scenario: Scenario, finding: Finding) -> None:
        with self.transaction():
            for run_id in (run_id for point in finding.points for run_id in point.runs):
                self._share(scenario, run_id)
            self._add_document("finding", finding, scenario)
            if finding.values:
                self.add_values(scenario, finding.values)

    def _share(self, scenario: Scenario, run_id: str) -> None:
        """A search may use a run that is stored under another name. This adds it to the search's name."""
        rows = self.query(
            "SELECT scenario, cell FROM results JOIN runs ON run = seq WHERE id = ? AND script = ?",
            *(run_id, scenario.digest),
        )
        if self.name_of(scenario) not in dict(rows) and (run := self.run(run_id)):
            judgement = judge(run, scenario.rule)
            for cell in dict.fromkeys(cell for _, cell in rows):
                self.add(scenario, Result(scenario.name, decode_cell(cell), run, judgement))

    def findings(self, scenario: str) -> list[Stored[Finding]]:
        return self._documents("finding", Finding, scenario)

    def add_blame(self, scenario: Scenario, blame: Blame) -> None:
        self._add_document("blame", blame, scenario)

    def blames(self, scenario: str) -> list[Stored[Blame]]:
        return self._documents("blame", Blame, scenario)

    def add_explanation(self, scenario: Scenario, explanation: Explanation) -> None:
        self._add_document("explanation", explanation, scenario)

    def explanations(self, scenario: str) -> list[Stored[Explanation]]:
        return self._documents("explanation", Explanation, scenario)

    def add_exchange(self, scenario: Scenario, exchange: Exchange) -> None:
        self._add_document("exchange", exchange, scenario)

    def exchanges(self, scenario: str) -> list[Stored[Exchange]]:
        return self._documents("exchange", Exchange, scenario, most=1)

    def add_values(self, scenario: Scenario, history: ValueHistory) -> None:
        with self.transaction():
            for run_id in (run_id for version in history.versions for run_id in version.runs):
                self._share(scenario, run_id)
            self._add_document("values", history, scenario)

    def value_histories(self, scenario: str) -> list[Stored[ValueHistory]]:
        """From `farm compare`, and from the searches that compared values."""
        return self._documents("values", ValueHistory, scenario)

    def add_baseline(self, scenario: Scenario, results: Sequence[BaselineResult]) -> None:
        self._add_document("baseline", list(results), scenario, even_if_the_same=True)

    def baselines(self, scenario: str) -> list[Stored[list[BaselineResult]]]:
        return self._documents("baseline", list[BaselineResult], scenario)

    def add_matrix(self, entries: Sequence[Entry], *, even_if_the_same: bool = False) -> None:
        self._add_document("matrix", list(entries), None, even_if_the_same=even_if_the_same)

    def matrices(self, most: int) -> list[Stored[list[Entry]]]:
        return self._documents("matrix", list[Entry], "", most)

    def _add_document(
        self, kind: str, value: object, scenario: Scenario | None, *, even_if_the_same: bool = False
    ) -> None:
        body = json.encode(self.hider.hide_in(value) if scenario else value)
        with self.transaction():
            name, script = (self.name_of(scenario), scenario.digest) if scenario else ("", "")
            find = "SELECT script, body FROM documents WHERE kind = ? AND scenario = ?"
            if even_if_the_same or self.query(f"{find} ORDER BY id DESC LIMIT 1", kind, name) != [
                (script, body)
            ]:
                row = (kind, name, script, now(), body)
                self.query("INSERT INTO documents VALUES (NULL, ?, ?, ?, ?, ?)", *row)
                if scenario:
                    self.touch(name)

    def _documents(self, kind: str, shape: type[T], scenario: str, most: int = -1) -> list[Stored[T]]:
        rows = self.query(
            "SELECT id, created, script, body FROM documents WHERE kind = ? AND scenario = ?"
            " ORDER BY id DESC LIMIT ?",
            *(kind, scenario, most),
        )
        return [Stored(id_, when, script, self.decode(body, shape)) for id_, when, script, body in rows]


@lru_cache(maxsize=4096)
def decode_cell(text: str) -> Cell:
    return json.decode(text, type=Cell)
