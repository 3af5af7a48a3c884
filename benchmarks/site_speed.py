"""How long the site takes to write, whole and after one more run: python -m benchmarks.site_speed [--large]

Each figure is of a fresh process, so imports count. `--large` adds ten times the runs, and takes minutes.
`--benchmarks` measures only the site of `farm bench`.
"""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from datetime import date, timedelta
from itertools import pairwise
from pathlib import Path

from farm.model.units import MIB
from farm.store.database import Store
from tests.support import bench_reports, made_up

SCENARIOS, RUNS = 50, 10_000
SUITES, MOST_GROWTH, NIGHTS = (50, 500, 5000), 12, 365
WRITE = """
import sys
from pathlib import Path
from farm.report.site import write_site
from farm.store.database import Store

with Store(Path(sys.argv[1])) as store:
    write_site(store, Path(sys.argv[1], "site"), repair=True)
"""


def write(folder):
    """Wall seconds, CPU seconds and peak MiB."""
    start = time.perf_counter()
    child = subprocess.Popen([sys.executable, "-c", WRITE, folder])
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        sys.exit("writing the site failed")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / MIB


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in Path(folder, "site").rglob("*") if path.is_file()}


def measure(runs):
    with tempfile.TemporaryDirectory() as folder:
        with Store(Path(folder)) as store:
            made_up.fill(store, SCENARIOS, runs)
        figures = {"whole": write(folder), "nothing changed": write(folder)}
        before = stamps(folder)
        with Store(Path(folder)) as store:
            made_up.add(store, store.scenarios()[0], "2.19.3", made_up.outcome_of(False))
        figures["one more run"] = write(folder)
        after = stamps(folder)
        size = sum(path.stat().st_size for path in after) / MIB
    print(f"{runs:,} runs of {SCENARIOS} scenarios: {len(after):,} files, {size:.0f} MiB")
    for name, (wall, cpu, memory) in figures.items():
        print(f"  {name:<16} {wall:6.2f} s  {cpu:6.2f} s of CPU  {memory:4.0f} MiB")
    rewritten = sum(before.get(path) != stamp for path, stamp in after.items())
    share = figures["one more run"][1] / figures["whole"][1]
    print(f"  one more run wrote {rewritten} files, for {share:.1%} of the CPU time of the whole")
    return figures["whole"], share


def fill_suite(folder, size, nights):
    with Store(Path(folder)) as store:
        for night in range(nights):
            day = date(2025, 1, 1) + timedelta(night)
            report = bench_reports.large_report(size, [f"2.19.0.dev{day:%Y%m%d}"], seed=night)
            bench_reports.store_report(store, report, day)
        bench_reports.store_with_runs(store, bench_reports.large_report(size))


def measure_suite(size, nights=0):
    with tempfile.TemporaryDirectory() as folder:
        # A child's peak memory starts at that of its parent, so this process must stay small.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(fill_suite, folder, size, nights).result()
        wall, cpu, memory = write(folder)
        sizes = [path.stat().st_size / MIB for path in stamps(folder)]
    history = f" and {nights} nights" if nights else ""
    print(
        f"{size:,} benchmarks{history}: {wall:.2f} s, {cpu:.2f} s of CPU, {memory:.0f} MiB;"
        f" {len(sizes):,} files of {sum(sizes):.1f} MiB"
    )
    return cpu, memory


def missed_by_suites():
    figures = {size: measure_suite(size) for size in SUITES}
    missed = []
    for small, large in pairwise(SUITES):
        cpu, memory = (new / old for old, new in zip(figures[small], figures[large], strict=True))
        print(f"  from {small:,} to {large:,}: {cpu:.1f} times the CPU, {memory:.1f} times the memory")
        missed += [f"grows too fast up to {large:,} benchmarks"] * (max(cpu, memory) > MOST_GROWTH)
    measure_suite(500, NIGHTS)
    return missed


def missed_by_runs():
    (_, cpu, memory), share = measure(RUNS)
    missed = ["one more run costs over a fifth of the whole"] * (share > 0.2)
    missed += ["over 500 MB of memory"] * (memory * MIB > 500e6)
    if "--large" in sys.argv:
        (_, large_cpu, large_memory), _ = measure(10 * RUNS)
        print(
            f"Ten times the runs: {large_cpu / cpu:.1f} times the CPU, {large_memory / memory:.1f} the memory"
        )
        missed += ["grows faster than the runs"] * (max(large_cpu / cpu, large_memory / memory) > 10)
    return missed


def main():
    missed = missed_by_suites() + ([] if "--benchmarks" in sys.argv else missed_by_runs())
    if missed:
        sys.exit(f"Missed: {'; '.join(missed)}")


if __name__ == "__main__":
    main()
