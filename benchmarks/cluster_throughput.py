"""Runs that only sleep, on a Ray cluster on loopback: python -m benchmarks.cluster_throughput"""

import argparse
import os
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

from tests.execution.cluster.loopback import Cluster
from tests.support.driver import Farm
from tests.support.toy_index import RELEASES, ToyIndex, add_history

NODES, SLOTS, VERSIONS, TARGET = 2, 16, RELEASES[:4], 0.85


def measure(folder, samples, sleep, runtime):
    """Wall and CPU seconds of the whole command, from an empty store and nodes with no image."""
    with closing(add_history(ToyIndex())) as index:
        env = {"FARM_CACHE": folder / "cache", "FARM_INDEX": index.url, "FARM_RUNTIME": runtime}
        # Python and the base image cannot be downloaded from inside the cluster's namespace.
        warm = Farm(folder / "warm", **env)("run", "-c", "pass", "--tf", RELEASES[-1])
        assert warm.code == 0, warm.err
        with Cluster(folder / "cluster", folder / "cache") as cluster:
            cluster.serve(index)
            for number in range(NODES):
                cluster.add(f"worker-{number}", SLOTS // NODES, FARM_RUNTIME=runtime)
            code, versions = f"import time; time.sleep({sleep})", ",".join(VERSIONS)
            start, used = time.perf_counter(), sum(os.times()[2:4])
            done = cluster.driver(folder / "driver", **env)(
                "matrix", "-c", code, "--tf", versions, "--repeat", samples, "--json"
            )
            seconds, cpu = time.perf_counter() - start, sum(os.times()[2:4]) - used
    assert Counter(done.verdicts) == {"pass": samples * len(VERSIONS)}, done.err[-2000:]
    assert f"{SLOTS} free slots" in done.err
    return seconds, cpu


def main(argv=()):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--sleep", type=float, default=4)
    parser.add_argument("--runtime", choices=("local", "docker"), default="local")
    options = parser.parse_args(argv)
    samples = max(1, options.runs // len(VERSIONS))
    with tempfile.TemporaryDirectory() as folder:
        seconds, cpu = measure(Path(folder), samples, options.sleep, options.runtime)
    runs = samples * len(VERSIONS)
    ideal = runs * options.sleep / SLOTS
    print(
        f"{runs:,} runs of {options.sleep:g} s on {SLOTS} slots ({options.runtime}): {seconds:.1f} s,"
        f" against an ideal of {ideal:.1f} s. That is {ideal / seconds:.0%} of the ideal throughput"
    )
    print(f"The driver used {cpu:.1f} s of CPU, {cpu / runs * 1000:.0f} ms a run with its start and the site")
    if ideal / seconds < TARGET:
        sys.exit(f"Missed: the target is {TARGET:.0%}")


if __name__ == "__main__":
    main(sys.argv[1:])
