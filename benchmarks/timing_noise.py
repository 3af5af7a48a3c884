"""Recorded timing noise, and a probe that replays it over a made-up history.

To record this machine's: python -m benchmarks.timing_noise SAMPLES > FILE
"""

import csv
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from farm.search.probe import Sample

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


class Replay:
    """Each sample gets the next reading, so bursts and shifts of load hit a search as they really came."""

    def __init__(self, history: Mapping[str, float], noise: Sequence[float], start: int = 0, stride: int = 1):
        self.history, self.noise, self.start, self.stride = history, noise, start, stride
        self.samples: dict[str, list[Sample]] = {}
        self.taken = 0

    def __call__(self, wanted: Mapping[str, int]) -> dict[str, list[Sample]]:
        for version, number in wanted.items():
            samples = self.samples.setdefault(version, [])
            while len(samples) < number:
                samples.append(self.sample(version))
                self.taken += 1
        return self.samples

    def sample(self, version: str) -> Sample:
        reading = self.noise[(self.start + self.taken * self.stride) % len(self.noise)]
        return Sample("pass", run=str(self.taken), value=self.history[version] * reading)


def record(samples: int) -> None:
    print("wall_ms,cpu_ms", flush=True)
    start = time.monotonic()
    for index in range(samples):
        time.sleep(max(0.0, start + index * PERIOD_SECONDS - time.monotonic()))
        subprocess.run([sys.executable, "-I", "-S", "-c", WORKLOAD], check=True)


if __name__ == "__main__":
    record(int(sys.argv[1]))
