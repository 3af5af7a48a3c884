"""`farm bench` where the truth is known: python -m benchmarks.planted_steps [unchanged] [planted] [growth]

The benchmarks do real work, of microseconds to milliseconds, in tiny wheels. Targets: a false alarm in at
most 1 of 20 runs of an unchanged suite, 19 of 20 steps of 25% found at the right release, and at most 12
times farm's own time and memory for 10 times the benchmarks.
"""

import argparse
import json
import os
import random
import shutil
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from benchmarks.cpu_profile import stored_runs
from farm.model.units import MIB
from tests.support.driver import PROGRAM, Farm
from tests.support.toy_index import ToyIndex

STEPS = 20
FEW, MANY = 8, 10  # how often a benchmark repeats its work on the two sides of a step
WORK = (
    "sorted(numbers)",
    "sum(each * each for each in numbers)",
    "{each: None for each in words}",
    "json.loads(json.dumps(numbers))",
    "re.findall('[1-4]+', text)",
    "zlib.crc32(text.encode() * 20)",
    "collections.Counter(text)",
    "[each.upper() for each in text.split()]",
    "pickle.loads(pickle.dumps(words))",
    "[math.sin(each) for each in numbers]",
)
LIBRARY = """
import collections, json, math, pickle, random, re, zlib

def data(size):
    numbers = random.Random(size).sample(range(10**6), size)
    words = list(map(str, numbers))
    return numbers, words, " ".join(words)
"""
FUNCTION = """
def work_{number}(numbers, words, text):
    for _ in range({repeats}):
        {work}
"""
# asv-runner times single calls of a benchmark that has a `setup`, and loops over one that has none.
WITH_SETUP = """
class Case{number}:
    def setup(self):
        self.data = toy.data({size})

    def time_{number}(self):
        toy.work_{number}(*self.data)
"""
WITHOUT_SETUP = """
data_{number} = toy.data({size})

def time_{number}():
    toy.work_{number}(*data_{number})
"""


class Trial:
    """A new package and its suite. A step is (the benchmark's number, its first release, the change)."""

    def __init__(self, farm, index, releases, seed, benchmarks, steps):
        self.farm, self.package = farm, f"toy{len(index.projects)}"
        self.versions = [f"1.{minor}.0" for minor in range(releases)]
        chance = random.Random(seed)
        self.planted = {
            (number, chance.choice(self.versions[1:]), ("slower", "faster")[turn % 2])
            for turn, number in enumerate(chance.sample(range(benchmarks), steps))
        }
        repeats = dict.fromkeys(range(benchmarks), FEW)
        repeats |= {number: MANY for number, _, change in self.planted if change == "faster"}
        for version in self.versions:
            for number, first, change in self.planted:
                if first == version:
                    repeats[number] = MANY if change == "slower" else FEW
            code = (FUNCTION.format(number=n, repeats=r, work=WORK[n % 10]) for n, r in repeats.items())
            index.add(self.package, version, "2024-01-10", code=LIBRARY + "".join(code))
        self.suite = farm.folder / self.package
        self.suite.mkdir()
        (self.suite / "__init__.py").touch()
        for first in range(0, benchmarks, 20):
            text = f"import {self.package} as toy\n"
            for number in range(first, min(first + 20, benchmarks)):
                template = WITHOUT_SETUP if number % 3 else WITH_SETUP
                text += template.format(number=number, size=round(10 ** chance.uniform(1, 3.5)))
            (self.suite / f"bench_{first}.py").write_text(text)

    def run(self):
        """With an empty store. In Docker, the usage of farm and its children leaves out the sandboxes."""
        shutil.rmtree(self.farm.results, ignore_errors=True)
        argv = [PROGRAM, "bench", self.suite, "--package", self.package, "--json"]
        argv += ["--versions", ",".join(self.versions)]
        with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
            streams = [(os.POSIX_SPAWN_DUP2, out.fileno(), 1), (os.POSIX_SPAWN_DUP2, err.fileno(), 2)]
            start = time.monotonic()
            _, _, self.usage = os.wait4(os.posix_spawn(PROGRAM, argv, self.farm.env, file_actions=streams), 0)
            self.wall = time.monotonic() - start
            out.seek(0), err.seek(0)
            answer = json.loads(out.read() or sys.exit(err.read()))
        if unmeasured := [each for each in answer["benchmarks"] if None in each["values"].values()]:
            sys.exit(f"A benchmark was not measured: {unmeasured[0]}")
        reported = {
            (int(each["name"].rpartition("_")[2]), each["after"], each["change"]): each
            for each in answer["changes"]
        }
        self.conclusion = answer["conclusion"]
        self.false = {step: each["ratio"] for step, each in reported.items() if step not in self.planted}
        self.found = {
            step
            for step in self.planted & reported.keys()
            if reported[step]["before"] == self.versions[self.versions.index(step[1]) - 1]
        }
        unsure = {int(each["name"].rpartition("_")[2]) for each in answer["benchmarks"] if each["undecided"]}
        silent = sum(number not in unsure for number, _, _ in self.planted - self.found)
        print(
            f"  {len(answer['benchmarks'])} benchmarks, {self.wall:.0f} s, {answer['executed']} runs:",
            f"{self.conclusion}; missed {sorted(self.planted - self.found)}, {silent} with no gap;",
            f"false {self.false}",
            flush=True,
        )
        return self


def unchanged(trial, given):
    runs = [trial(given.seed + turn, given.benchmarks, 0).run() for turn in range(given.runs or 20)]
    alarms, unsure = sum(bool(run.false) for run in runs), sum(r.conclusion == "inconclusive" for r in runs)
    print(f"Unchanged: {alarms} of {len(runs)} runs had a false alarm, and {unsure} were inconclusive")
    return alarms * 20 <= len(runs)


def planted(trial, given):
    steps = min(STEPS, given.benchmarks)
    runs = [trial(given.seed + turn, given.benchmarks, steps).run() for turn in range(given.runs or 3)]
    found, false = sum(len(run.found) for run in runs), sum(len(run.false) for run in runs)
    print(f"Planted: {found} of {steps * len(runs)} steps found at the right release, and {false} others")
    return found >= 0.95 * steps * len(runs)


def growth(trial, given):
    trial(given.seed, 1, 0).run()  # downloads Python
    costs = []
    for count in (given.benchmarks, 10 * given.benchmarks):
        run = trial(given.seed, count, count // 5).run()
        outside = run.wall - sum(each.outcome.wall_s or 0 for each in stored_runs(run.farm.results))
        cpu, memory = run.usage.ru_utime + run.usage.ru_stime, run.usage.ru_maxrss * 1024 / MIB
        print(f"    farm itself: {cpu:.1f} s of CPU, {outside:.1f} s outside the runs, {memory:.0f} MiB")
        costs.append((cpu, outside, memory))
    ratios = [large / small for small, large in zip(*costs, strict=True)]
    print("Growth: {:.1f} times the CPU, {:.1f} the time outside the runs, {:.1f} the memory".format(*ratios))
    return max(ratios) <= 12


def main():
    parts = {part.__name__: part for part in (unchanged, planted, growth)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="default: all three")
    parser.add_argument("--runs", type=int, help="default: 20 unchanged ones, and 3 with planted steps")
    parser.add_argument("--releases", type=int, default=6)
    parser.add_argument("--benchmarks", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0, help="of the first run's sizes and steps")
    given = parser.parse_args()
    if unknown := set(given.parts) - parts.keys():
        parser.error(f"there is no part {unknown.pop()}")
    with tempfile.TemporaryDirectory(prefix="farm-steps-") as name, closing(ToyIndex()) as index:
        places = {"FARM_CACHE": Path(name, "cache"), "FARM_RESULTS": Path(name, "results")}
        farm = Farm(name, FARM_INDEX=index.url, FARM_RUNTIME="docker", **places)

        def trial(seed, benchmarks, steps):
            return Trial(farm, index, given.releases, seed, benchmarks, steps)

        missed = [part for part in given.parts or parts if not parts[part](trial, given)]
    sys.exit(f"Missed: {', '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
