"""How long the site takes to write, whole and after one more run: python -m benchmarks.site_speed [--large]

Each figure is of a fresh process, so imports count. `--large` adds ten times the runs, and takes minutes.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from farm.model.units import MIB
from farm.store.database import Store
from tests.support import made_up

SCENARIOS, RUNS = 50, 10_000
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


def main():
    (_, cpu, memory), share = measure(RUNS)
    missed = ["one more run costs over a fifth of the whole"] * (share > 0.2)
    missed += ["over 500 MB of memory"] * (memory * MIB > 500e6)
    if "--large" in sys.argv:
        (_, large_cpu, large_memory), _ = measure(10 * RUNS)
        print(
            f"Ten times the runs: {large_cpu / cpu:.1f} times the CPU, {large_memory / memory:.1f} the memory"
        )
        missed += ["grows faster than the runs"] * (max(large_cpu / cpu, large_memory / memory) > 10)
    if missed:
        sys.exit(f"Missed: {'; '.join(missed)}")


if __name__ == "__main__":
    main()
