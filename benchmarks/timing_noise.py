"""Recorded timing noise.

To record this machine's: python -m benchmarks.timing_noise SAMPLES > FILE
"""

import csv
import subprocess
import sys
import time
from pathlib import Path

DATA = Path(__file__).parent / "data"
PERIOD_SECONDS = 1.5

WORKLOAD = """
import time
def work():
    table = {}
    for i in range(400_000):
        table[i % 5000] = str(i)
wall, cpu = time.perf_counter(), time.process_time()
work(); work(); work()
print(f"{(time.perf_counter() - wall) * 1000:.1f},{(time.process_time() - cpu) * 1000:.1f}")
"""


def recordings(path: Path) -> dict[str, list[float]]:
    """Each column of a recording, in the order measured."""
    with path.open() as file:
        rows = list(csv.DictReader(file))
    return {name: [float(row[name]) for row in rows] for name in rows[0]}


def record(samples: int) -> None:
    print("wall_ms,cpu_ms", flush=True)
    start = time.monotonic()
    for index in range(samples):
        time.sleep(max(0.0, start + index * PERIOD_SECONDS - time.monotonic()))
        subprocess.run([sys.executable, "-I", "-S", "-c", WORKLOAD], check=True)


if __name__ == "__main__":
    record(int(sys.argv[1]))
