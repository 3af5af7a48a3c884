"""The store: runs, which are only ever added, and what was concluded from them."""

import hashlib
import secrets
import zlib
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Generic, TypeVar

from msgspec import json

from farm.model.bench import BenchReport
from farm.model.benchmarks import BenchChoice
from farm.model.bounds import Bounds
from farm.model.cell import Cell, Lock
from farm.model.exchange import Exchange
from farm.model.explanation import Explanation
from farm.model.finding import BaselineResult, Blame, Finding
from farm.model.gaps import Gap, distinct
from farm.model.run import Outcome, Run
from farm.model.scenario import Scenario
from farm.model.secret import Secret
from farm.model.signature import Signature
from farm.model.values import ValueHistory
from farm.model.verdict import Judgement, Result, Verdict
from farm.oracles.judgement import judgement_of
from farm.oracles.signatures import signatures_of
from farm.privacy.hiding import MARK, Hider, mapped
from farm.store.connection import Database

T = TypeVar("T")
FILE_NAME = "farm.db"
_JUDGEMENT = "verdict, reason, kind, signature, line, gaps"  # columns of `results`


@dataclass(frozen=True)
class Stored(Generic[T]):
    id: int
    created: str
    script: str  # the digest of the script that it is about
    value: T


@dataclass(frozen=True)
class MatrixEntry:
    """One square of a matrix, as it was when the matrix ended."""

    scenario: str
    cell: Cell
    verdict: Verdict
    run: str
    news: tuple[tuple[str, str], ...] = ()  # tests that failed or ran before, and what is new about each


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


class Store(Database):
    def __init__(self, folder: Path, *, only_read: bool = False) -> None:
        """With `only_read`, the folder may be read-only, and no database is made where there is none."""
        super().__init__(folder / FILE_NAME, only_read=only_read)
        self.hider = Hider()  # see `keep_out`
        self.adopted: set[str] = set()  # the digests of the scripts that were adopted since it was opened

    def touch(self, scenario: str) -> None:
        self.query("REPLACE INTO revisions VALUES (?, ?)", scenario, secrets.token_hex(8))

    def revisions(self) -> dict[str, str]:
        """For each scenario, a token that changes whenever anything stored about it does."""
        return dict(self.query("SELECT scenario, revision FROM revisions"))

    def salt(self) -> str:
        """A random text of this store. With it in a digest, nobody can find a value by trying guesses."""
        with self.transaction():
            if not self.documents("salt", str):
                self.insert("salt", secrets.token_hex(16))
            return self.documents("salt", str)[0].value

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
            self.keep_out(scenario.secrets)
            self.adopted.add(script)
            known = self.query("SELECT script, body FROM scripts WHERE scenario = ? ORDER BY rowid", name)
            versions = {version: self.decode(stored, Scenario) for version, stored in known}
            before = versions.get(script)
            is_marked = before is None or before.is_marked
            body = json.encode(replace(_without_private_parts(scenario), name=name, is_marked=is_marked))
            if known and known[-1] == (script, body):
                return
            for older in versions.values():
                if older.match is not None and scenario.match is None:
                    self._set_apart(older)
            self.query("REPLACE INTO scripts VALUES (?, ?, ?, ?)", name, script, now(), body)
            self.touch(name)
            if before and before.rule != scenario.rule:
                for result in self.results(name, script):
                    run = self.with_output(result.run)
                    self._judge_again(scenario, result.cell, run, result.judgement.gaps)

    def _judge_again(self, scenario: Scenario, cell: Cell, run: Run, gaps: Iterable[Gap]) -> None:
        """The gaps stay, because they depend on what the host had when the script ran."""
        judgement = judgement_of(run, scenario.rule)
        judgement = replace(judgement, gaps=distinct(gaps, judgement.gaps))
        self.add(scenario, Result(scenario.name, cell, run, judgement))

    def keep_out(self, private: Collection[Secret]) -> None:
        """From now on these values are marked in what is written, and put back in the runs that are read."""
        if not self.hider.secrets.keys() >= set(private):
            self.hider = Hider([*self.hider.secrets, *private])

    def _set_apart(self, scenario: Scenario) -> None:
        """Moves what a --match found to another name, because the script now runs with its own symptom."""
        name = scenario.name_apart
        where, old = "WHERE scenario = ? AND script = ?", (scenario.name, scenario.digest)
        runs = set(self.column(f"SELECT id FROM results JOIN runs ON run = seq {where}", *old))

        def moved(entry: MatrixEntry) -> MatrixEntry:
            is_moved = entry.scenario == scenario.name and entry.run in runs
            return replace(entry, scenario=name) if is_moved else entry

        self.change_matrices(lambda entries: list(map(moved, entries)))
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
        gaps = json.encode(judgement.gaps).decode()
        with self.transaction():
            if lock and not self.query("SELECT 1 FROM locks WHERE digest = ?", lock.digest):
                self.query("INSERT INTO locks VALUES (?, ?)", lock.digest, json.encode(lock))
            seq, name = self._add_run(result.run), self.name_of(scenario)
            where = "WHERE run = ? AND scenario = ?"
            rows = self.query(f"SELECT cell, {_JUDGEMENT} FROM results {where}", seq, name)
            # The text of a stored cell lacks the fields that were added later, so its value is compared.
            known = next((each for each in rows if decode_cell(each[0]) == result.cell), None)
            cell = known[0] if known else json.encode(result.cell).decode()
            if known != (cell, *row, gaps):
                columns = f"run, scenario, script, cell, {_JUDGEMENT}"
                write = f"REPLACE INTO results ({columns}) VALUES (?{', ?' * 9})"
                self.query(write, seq, name, scenario.digest, cell, *row, gaps)
                self.query(f"UPDATE results SET gaps = ? {where}", gaps, seq, name)  # cells can share a run
                self.touch(name)

    def _add_run(self, run: Run) -> int:
        if known := self.column("SELECT seq FROM runs WHERE id = ?", run.id):
            return int(known[0])
        metrics = self.hider.hide_in(run.outcome.metrics)
        if self.hider.secrets:
            run = replace(run, outcome=_with_texts_changed(run.outcome, self.hider.mark))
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
        return self._restored(self.decode(body, Run), [body])

    def _restored(self, run: Run, texts: Iterable[bytes]) -> Run:
        """Puts the private values back, if one of the stored `texts` has a mark in place of one."""
        if any(MARK.encode() in text for text in texts):
            return replace(run, outcome=_with_texts_changed(run.outcome, self.hider.restore))
        return run

    def with_output(self, run: Run) -> Run:
        """The run with what it printed and the files that it saved."""
        ((seq, *logs),) = self.query(
            "SELECT seq, stdout, stderr FROM logs JOIN runs ON run = seq WHERE id = ?", run.id
        )
        files = self.query("SELECT name, body FROM saved JOIN files USING (digest) WHERE run = ?", seq)
        with self._guard():
            stdout, stderr = map(zlib.decompress, logs)
            saved = {name: zlib.decompress(body) for name, body in files}
        outcome = replace(run.outcome, stdout=stdout.decode(), stderr=stderr.decode(), saved=saved)
        texts = [stdout, stderr, *map(str.encode, saved), *saved.values()]
        return self._restored(replace(run, outcome=outcome), texts)

    def results(self, scenario: str, script: str, runs: Sequence[str] | None = None) -> list[Result]:
        """The results of one script, or of these runs of it, oldest first. See `with_output` for the logs."""
        rows = self.query(
            f"SELECT cell, body, {_JUDGEMENT} FROM results JOIN runs ON run = seq"
            " WHERE scenario = ? AND script = ? AND (? OR id IN (SELECT value FROM json_each(?)))"
            " ORDER BY seq, cell",
            *(scenario, script, runs is None, json.encode(runs).decode()),
        )
        results = []
        for cell, body, verdict, reason, kind, text, line, stored_gaps in rows:
            run, signature = self._run(body), Signature(kind, text) if kind else None
            failures, gaps = tuple(signatures_of(run.outcome)), self.decode(stored_gaps, tuple[Gap, ...])
            judgement = Judgement(verdict, reason, signature, line, failures=failures, gaps=gaps)
            results.append(Result(scenario, decode_cell(cell), run, judgement))
        return results

    def lock(self, digest: str) -> Lock | None:
        rows = self.query("SELECT body FROM locks WHERE digest = ?", digest)
        return self.decode(rows[0][0], Lock) if rows else None

    # Answers and matrices, each listed newest first

    def add_finding(self, scenario: Scenario, finding: Finding) -> None:
        with self.transaction():
            runs = (run for point in finding.points for run in point.runs)
            self._add_answer("finding", finding, scenario, runs)
            if finding.values:
                self.add_values(scenario, finding.values)

    def findings(self, scenario: str) -> list[Stored[Finding]]:
        return self.documents("finding", Finding, scenario)

    def add_blame(self, scenario: Scenario, blame: Blame) -> None:
        self._add_answer("blame", blame, scenario)

    def blames(self, scenario: str) -> list[Stored[Blame]]:
        return self.documents("blame", Blame, scenario)

    def add_explanation(self, scenario: Scenario, explanation: Explanation) -> None:
        self._add_answer("explanation", explanation, scenario)

    def explanations(self, scenario: str) -> list[Stored[Explanation]]:
        return self.documents("explanation", Explanation, scenario)

    def add_exchange(self, scenario: Scenario, exchange: Exchange) -> None:
        self._add_answer("exchange", exchange, scenario)

    def exchanges(self, scenario: str) -> list[Stored[Exchange]]:
        return self.documents("exchange", Exchange, scenario, most=1)

    def add_bounds(self, scenario: Scenario, found: Bounds) -> None:
        self._add_answer("bounds", found, scenario)

    def bounds(self, scenario: str) -> list[Stored[Bounds]]:
        return self.documents("bounds", Bounds, scenario)

    def add_bench(self, scenario: Scenario, report: BenchReport) -> None:
        self._add_answer("bench", report, scenario)

    def benches(self, scenario: str) -> list[Stored[BenchReport]]:
        return self.documents("bench", BenchReport, scenario)

    def add_values(self, scenario: Scenario, history: ValueHistory) -> None:
        runs = (run for version in history.versions for run in version.runs)
        self._add_answer("values", history, scenario, runs)

    def value_histories(self, scenario: str) -> list[Stored[ValueHistory]]:
        """The answers of `farm compare`, and the comparisons that searches for values made."""
        return self.documents("values", ValueHistory, scenario)

    def add_baseline(self, scenario: Scenario, results: Sequence[BaselineResult]) -> None:
        with self.transaction():
            name = self.name_of(scenario)
            self.insert("baseline", self.hider.hide_in(list(results)), name, scenario.digest)
            self.touch(name)

    def baselines(self, scenario: str) -> list[Stored[list[BaselineResult]]]:
        return self.documents("baseline", list[BaselineResult], scenario)

    def add_matrix(self, entries: Sequence[MatrixEntry], *, even_if_the_same: bool = False) -> None:
        with self.transaction():
            if even_if_the_same or not self._is_newest("matrix", list(entries)):
                self.insert("matrix", list(entries))

    def matrices(self, most: int) -> list[Stored[list[MatrixEntry]]]:
        return self.documents("matrix", list[MatrixEntry], most=most)

    def change_matrices(self, change: Callable[[list[MatrixEntry]], list[MatrixEntry]]) -> None:
        """A matrix that is left with no entry is removed."""
        for matrix in self.matrices(-1):
            entries = change(matrix.value)
            if not entries:
                self.query("DELETE FROM documents WHERE id = ?", matrix.id)
            elif entries != matrix.value:
                self.query("UPDATE documents SET body = ? WHERE id = ?", json.encode(entries), matrix.id)

    def _add_answer(self, kind: str, answer: object, scenario: Scenario, runs: Iterable[str] = ()) -> None:
        """An answer that only repeats the newest one is not stored again."""
        answer = self.hider.hide_in(answer)
        with self.transaction():
            name = self.name_of(scenario)
            for run_id in runs:
                self._share(scenario, name, run_id)
            if not self._is_newest(kind, answer, name, scenario.digest):
                self.insert(kind, answer, name, scenario.digest)
                self.touch(name)

    def _share(self, scenario: Scenario, name: str, run_id: str) -> None:
        """A search may use a run that is stored under another name. This adds it to the search's name."""
        rows = self.query(
            "SELECT scenario, cell, gaps FROM results JOIN runs ON run = seq WHERE id = ? AND script = ?",
            *(run_id, scenario.digest),
        )
        if all(row[0] != name for row in rows) and (run := self.run(run_id)):
            for _, cell, gaps in rows:
                self._judge_again(scenario, decode_cell(cell), run, self.decode(gaps, tuple[Gap, ...]))

    # The table of documents, which holds every record that has no table of its own

    def insert(self, kind: str, value: object, scenario: str = "", script: str = "") -> None:
        row = (kind, scenario, script, now(), json.encode(value))
        self.query("INSERT INTO documents VALUES (NULL, ?, ?, ?, ?, ?)", *row)

    def _is_newest(self, kind: str, value: object, scenario: str = "", script: str = "") -> bool:
        find = "SELECT script, body FROM documents WHERE kind = ? AND scenario = ? ORDER BY id DESC LIMIT 1"
        return self.query(find, kind, scenario) == [(script, json.encode(value))]

    def documents(self, kind: str, shape: type[T], scenario: str = "", most: int = -1) -> list[Stored[T]]:
        rows = self.query(
            "SELECT id, created, script, body FROM documents WHERE kind = ? AND scenario = ?"
            " ORDER BY id DESC LIMIT ?",
            *(kind, scenario, most),
        )
        return [Stored(id_, when, script, self.decode(body, shape)) for id_, when, script, body in rows]


@lru_cache(maxsize=4096)
def decode_cell(text: str) -> Cell:
    return json.decode(text, type=Cell)


def _without_private_parts(scenario: Scenario) -> Scenario:
    """It keeps only the private values that its script or its rule holds anyway, to hide them there."""
    text = f"{scenario.code}\n{scenario.rule}"
    quoted = tuple(each for each in scenario.secrets if not each.is_common and each.value in text)
    project = scenario.project and replace(scenario.project, only=None)  # it stands for the whole suite
    return replace(
        scenario, project=project, payload={}, passed_values={}, secrets=quoted, choice=BenchChoice()
    )


def _with_texts_changed(outcome: Outcome, change: Callable[[str], str]) -> Outcome:
    outcome = mapped(outcome, lambda text, _: change(text))
    saved = {
        name: change(content.decode(errors="surrogateescape")).encode(errors="surrogateescape")
        for name, content in outcome.saved.items()
    }
    return replace(outcome, saved=saved)
