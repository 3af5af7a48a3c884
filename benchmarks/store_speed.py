"""Reading a store of 100,000 runs: python -m benchmarks.store_speed"""

import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from statistics import median

from farm.model.scenario import Scenario
from farm.store.database import Store
from farm.store.frames import results_frame
from tests.support import made_up

SMALL, LARGE = 1_000, 100_000


def seconds(work, repeats):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return median(times)


def measure(runs):
    """Seconds for the DataFrame, for SQLite alone to return the same rows, and for one look-up."""
    with tempfile.TemporaryDirectory() as folder, Store(Path(folder)) as store:
        wanted = made_up.add(store, Scenario("wanted", "pass"), "2.14.0", made_up.outcome_of(False)).run
        made_up.fill(store, 50, runs)
        assert len(results_frame(store)) == runs + 1
        assert [run.id for run in store.reusable(wanted.key, [wanted.place.digest])] == [wanted.id]
        with closing(sqlite3.connect(store.path)) as db:
            bare = seconds(lambda: db.execute("SELECT * FROM results JOIN runs ON run = seq").fetchall(), 3)
        frame = seconds(lambda: results_frame(store), 3)
        return frame, bare, seconds(lambda: store.reusable(wanted.key, [wanted.place.digest]), 500)


def main():
    _, _, small = measure(SMALL)
    frame, bare, large = measure(LARGE)
    print(
        f"results() of {LARGE:,} runs: {frame:.2f} s, {frame / bare:.1f} times SQLite's own reading of them"
    )
    print(f"A reusable run: {small * 1e6:.0f} µs among {SMALL:,}, {large * 1e6:.0f} µs among {LARGE:,}")
    missed = ["results() takes over 4 times the bare query"] * (frame > 4 * bare)
    missed += ["the look-up slows down as the store grows"] * (large > 3 * small)
    if missed:
        sys.exit(f"Missed: {'; '.join(missed)}")


if __name__ == "__main__":
    main()
