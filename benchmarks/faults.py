"""Kills farm at random moments, and sets four farms on one small cache. Tiny wheels, the real engine."""

import argparse
import json
import random
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks.peers import timed
from tests.support.driver import Farm, containers_of, processes_named, wait_for
from tests.support.toy_index import RELEASES, ToyIndex, add_history

# It reads the whole of its release's payload, so a half-built or evicted layer changes its verdict.
SCRIPT = """
import tensorflow as tf
assert open(tf.__path__[0] + "/payload").read() == tf.__version__ * (3 << 20)
if tf.V < (2, 16):
    raise ValueError("the bug")
"""


def expected(release):
    return "ValueError: the bug" if release < "2.16" else "exit 0"


def require(condition, what):
    if not condition:
        sys.exit(f"FAILED: {what}")


def reset(farm, *, python):
    shutil.rmtree(farm.results, ignore_errors=True)
    for entry in (*farm.cache.glob("layers/*"), farm.cache / "uv"):
        if python or not entry.name.startswith("python-"):
            shutil.rmtree(entry, ignore_errors=True)


def kills(farm, number):
    releases, chance, phases, slowest = ("2.15.0", "2.16.1"), random.Random(0), Counter(), 0.0
    command = ("matrix", "-s", farm.script(SCRIPT), "--tf", ",".join(releases), "--repeat", "2", "--json")
    spans = {}
    for python in (True, False):
        reset(farm, python=python)
        spans[python] = timed(lambda: farm(*command))[0].wall
    while phases.total() < number + number // 10:
        ending = signal.SIGKILL if phases.total() < number else signal.SIGINT
        python = phases.total() % 10 == 0
        reset(farm, python=python)
        process = farm.start(*command)
        time.sleep(chance.uniform(0.1, 1) * spans[python])
        process.send_signal(ending)
        sent = time.monotonic()
        _, said = process.communicate()
        seconds = time.monotonic() - sent
        if process.returncode not in (-ending, 130):
            continue  # it had finished
        slowest = max(slowest, seconds * (ending == signal.SIGINT))
        finished = len(re.findall(r"^\[\d+/", said, re.MULTILINE))
        building = any(farm.cache.glob("work/*"))
        phase = "building" if building else "storing or reporting" if finished == 4 else "starting or running"
        phases[phase if ending == signal.SIGKILL else "Ctrl-C"] += 1

        runs = farm(*command).runs
        require([run["reason"] for run in runs] == [expected(r) for r in releases for _ in range(2)], runs)
        require(sum(run["reused"] for run in runs) >= finished, "a finished run was lost")
        require(not containers_of(process), "a container was left")
        wait_for(lambda: not processes_named(str(farm.cache)), 5)
        left = [*farm.cache.glob("work/*"), *Path(farm.env["TMPDIR"]).iterdir(), *farm.cache.rglob("*.part")]
        require(not left, f"temporary files were left: {left}")
    print(f"{number} kills, all recovered with the same verdicts and nothing left: {dict(phases)}")
    print(f"The slowest Ctrl-C took {slowest:.2f} s (target: under 2 s)")


def crowd(farm, index):
    reset(farm, python=False)
    (python,) = farm.cache.glob("layers/python-*/entry.json")
    limit = json.loads(python.read_text())["size"] + (60 << 20)  # room for 3 of the 9 releases
    fetching, overlaps = set(), []

    def slow_download(path):
        if "tensorflow-" in path:
            overlaps.extend({path} & fetching)
            fetching.add(path)
            time.sleep(0.3)
            fetching.discard(path)

    farm("images", "dockerfile", "--tf", "..")  # resolves, so that what follows is downloads alone
    index.requests.clear()
    index.fault = slow_download
    scripts = [farm.script(f"{SCRIPT}# {number}", f"case{number}") for number in range(4)]
    farms = [
        farm.start("matrix", "-s", s, "--tf", "..", "--json", FARM_CACHE_SIZE=str(limit)) for s in scripts
    ]
    for process in farms:
        out, err = process.communicate()
        require(process.returncode == 0, err)
        require(
            [run["reason"] for run in json.loads(out)["runs"]] == list(map(expected, sorted(RELEASES))), out
        )
    require(not overlaps, f"built twice at once: {overlaps}")
    size = int(subprocess.check_output(["du", "-sB1", farm.cache / "layers"]).split()[0])
    require(size <= limit + (1 << 20), "the cache ended over its limit")
    builds = sum("tensorflow-" in path for path in index.requests)
    print(f"4 farms on one cache and store: all right, {builds} builds of 9 releases, none twice at once")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    number = parser.parse_args().kills
    index = add_history(ToyIndex(), lambda version: {"tensorflow/payload": version * (3 << 20)})
    with tempfile.TemporaryDirectory(prefix="farm-faults-", dir="/var/tmp") as name:
        Path(name, "tmp").mkdir()
        farm = Farm(
            name,
            FARM_CACHE=f"{name}/cache",
            FARM_INDEX=index.url,
            FARM_RUNTIME="docker",
            TMPDIR=f"{name}/tmp",
        )
        kills(farm, number)
        crowd(farm, index)
    index.close()


if __name__ == "__main__":
    main()
