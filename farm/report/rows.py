"""Runs as JSON and CSV."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, Any

from msgspec import json

from farm.model.verdict import Result
from farm.report.text import spreadsheet

RunRecord = dict[str, Any]

# The columns of farm.results(), in its order. A metric_NAME column follows for each metric.
COLUMNS = (
    *("id", "scenario", "tensorflow", "python", "cuda", "cudnn", "with", "as_of", "verdict", "reason"),
    *("kind", "signature", "exit_code", "signal", "wall_s", "cpu_s", "peak_rss_bytes", "peak_gpu_bytes"),
    *("device", "runtime", "place", "series", "script", "lock", "started"),
    *("version", "package", "gpu_type", "here", "mixed", "forked"),
)
_USAGE = ("wall", "cpu", "peak_rss")  # these have columns of their own
JSON_START, JSON_END = b'{"schema": 1, "runs": [\n', b"\n]}\n"


def record(result: Result, script: str, values: RunRecord | None = None) -> RunRecord:
    """A run as `--json` gives it, with the extra fields of a stored run."""
    run = result.run
    found = result.to_json()
    del found["reused"]
    more = {"started": run.started, "script": script, "place": run.place.digest, "series": run.series}
    return found | more | {"mixed": result.cell.mixed, "values": values}


def json_chunks(runs: Iterable[bytes]) -> Iterator[bytes]:
    """The whole document, from encoded runs or comma-separated batches of them."""
    yield JSON_START
    for index, run in enumerate(filter(None, runs)):
        yield b",\n" + run if index else run
    yield JSON_END


def as_json(records: Iterable[RunRecord]) -> Iterator[bytes]:
    return json_chunks(map(json.encode, records))


def metric_columns(metrics: Iterable[str]) -> list[str]:
    return sorted({f"metric_{name}" for name in metrics if name not in _USAGE})


def write_csv(records: Iterable[RunRecord], metrics: Sequence[str], out: IO[str]) -> None:
    """`metrics` are the columns after COLUMNS. Text that a spreadsheet would run gets an apostrophe."""
    writer = csv.writer(out)
    columns = (*COLUMNS, *metrics)
    writer.writerow(map(spreadsheet, columns))
    for found in records:
        cell, signature = found["cell"], found["signature"] or {}
        flat = {**found, **cell, "kind": signature.get("kind"), "signature": signature.get("text")}
        flat["with"] = " ".join(map("==".join, cell["with"].items()))
        flat |= {f"metric_{name}": value for name, value in found["metrics"].items()}
        flat |= {f"value_{name}": value for name, value in (found["values"] or {}).items()}
        values = map(flat.get, columns)
        writer.writerow([spreadsheet(value) if isinstance(value, str) else value for value in values])


def merge_csv(tables: Iterable[Iterable[str]], metrics: Sequence[str], out: IO[str]) -> None:
    """Joins tables from `write_csv`, which differ only in their metrics."""
    writer = csv.writer(out)
    writer.writerow(map(spreadsheet, (*COLUMNS, *metrics)))
    for table in tables:
        rows = csv.reader(table)
        header = next(rows)
        places = [header.index(name) if name in header else None for name in metrics]
        writer.writerows([*row[: len(COLUMNS)], *(at and row[at] for at in places)] for row in rows)
