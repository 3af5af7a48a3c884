"""asv on released wheels, and a referee that times disputed steps again in plain virtual environments."""

import json
import math
import os
import subprocess
import sys
import time
from collections import defaultdict
from itertools import product
from pathlib import Path
from statistics import median

from uv import find_uv_bin

from benchmarks.peers import ENV, quiet, timed

ASV, RUNNER = "asv==0.6.6", "asv-runner==0.3.2"
FACTOR = 1.1  # the default of `asv compare`
FEWEST_ROUNDS, MOST_ROUNDS = 5, 12  # of the referee

# `asv compare` compares commits, so this applies its rule to the results of neighbouring releases.
COMPARE = """
import itertools, json, pathlib, re, sys
from asv.commands.compare import _is_result_better, _isna
from asv.results import iter_results

factor, requirements = float(sys.argv[1]), json.loads(sys.argv[2])
known = json.loads(pathlib.Path("results/benchmarks.json").read_text())
ids, found = {}, {release: {} for release in requirements.values()}
for result in iter_results("results"):
    (release,) = (requirements[key] for key in result.params if key in requirements)
    for function in result.get_all_result_keys():
        params, names = result.get_result_params(function), known[function]["param_names"]
        getters = result.get_result_value, result.get_result_stats, result.get_result_samples
        columns = (get(function, params) or itertools.repeat(None) for get in getters)
        for index, (chosen, value, *spread) in enumerate(zip(itertools.product(*params), *columns)):
            listed = re.sub(r"\\bparam\\d+=", "", ", ".join(map("=".join, zip(names, chosen))))
            name = f"{function}({listed})" if params else function
            if not _isna(value):
                ids[name] = f"{function}-{index}" if params else function
                found[release][name] = value, spread
steps = []
for before, after in itertools.pairwise(found):
    for name in found[before].keys() & found[after].keys():
        (old, old_spread), (new, new_spread) = found[before][name], found[after][name]
        if _is_result_better(old, new, old_spread, new_spread, factor):
            steps.append([name, before, after, "slower"])
        elif _is_result_better(new, old, new_spread, old_spread, factor):
            steps.append([name, before, after, "faster"])
print(json.dumps({"ids": ids, "steps": steps, "values": sum(map(len, found.values()))}))
"""
# One process for each release and round. It forks each benchmark, as asv does, and runs it with asv-runner.
REFEREE = """
import json, os, pathlib, statistics, sys
from asv_runner.discovery import get_benchmark_from_name

suite, values = sys.argv[1], pathlib.Path("values")
for each in sys.argv[2:]:
    get_benchmark_from_name(suite, each)
values.write_text("")
for each in sys.argv[2:]:
    if not os.fork():
        try:
            benchmark = get_benchmark_from_name(suite, each)
            benchmark.set_cache(benchmark.do_setup_cache())
            benchmark.do_setup()
            value = benchmark.do_run()
            benchmark.do_teardown()
            with values.open("a") as file:
                print(each, statistics.median(value["samples"]) if type(value) is dict else value, file=file)
        finally:
            os._exit(0)
    os.wait()
"""


class Plain:
    """It is given what farm has to get for itself: each release's Python, and its resolved pins."""

    def __init__(self, folder, suite, locks, interpreters):
        self.folder, self.suite, self.locks, self.interpreters = folder, suite, locks, interpreters
        programs = [Path(find_uv_bin()), *interpreters.values()]
        self.env = ENV | {
            "PATH": os.pathsep.join([*(str(each.parent) for each in reversed(programs)), ENV["PATH"]]),
            "HOME": str(folder),  # where asv describes the machine
            "PIP_CACHE_DIR": str(folder / "pip"),
            "UV_CACHE_DIR": str(folder / "uv"),
            "UV_SYSTEM_CERTS": "1",
            "UV_PYTHON_PREFERENCE": "only-system",
        }
        folder.mkdir()
        for release, lock in locks.items():
            pins = (f"{file.name}=={file.version}\n" for file in lock.having("dependency", "subject"))
            (folder / self.pins_of(release)).write_text("".join(pins))

    @staticmethod
    def pins_of(release):
        return f"./pins-{release.replace('.', '-')}"  # asv takes no dot in a path

    def run(self, *argv):
        return quiet(*argv, cwd=self.folder, env=self.env)

    def venv(self, name, python, *requirements):
        place = self.folder / name
        self.run("uv", "venv", "--python", python, place)
        self.run("uv", "pip", "install", "--compile-bytecode", "--python", place, *requirements)
        return place / "bin/python"

    def asv(self, regex):
        """Its time from an empty cache, and its steps. The project that it would build is an empty one."""
        python = self.venv("tool", sys.executable, ASV, RUNNER)
        requirements = {f"pip+-r {self.pins_of(release)}": release for release in self.locks}
        config = {
            "version": 1,
            "project": "empty",
            "repo": "empty",
            "branches": ["main"],
            "benchmark_dir": str(self.suite),
            "environment_type": "uv",
            "exclude": [{"environment_type": "uv"}],  # leaves only the rows of `include`
            "include": [
                {"python": self.locks[release].cell.python, "req": {requirement: ""}}
                for requirement, release in requirements.items()
            ],
            **{f"{step}_command": [] for step in ("build", "install", "uninstall")},
        }
        (self.folder / "asv.conf.json").write_text(json.dumps(config))
        self.run("git", "init", "-b", "main", "empty")
        author = ("-c", "user.name=asv", "-c", "user.email=asv@example.org")
        self.run("git", "-C", "empty", *author, "commit", "--allow-empty", "-m", "Empty")
        self.run(python, "-m", "asv", "machine", "--yes")
        # It builds its environments on all cores, and keeps its samples, for the better of its two tests.
        argv = [python, "-m", "asv", "run", "--parallel", "--record-samples", "--launch-method=forkserver"]
        argv += ["--bench", regex] if regex else []
        cost, done = timed(
            lambda: subprocess.run(argv, cwd=self.folder, env=self.env, capture_output=True, text=True)
        )
        if done.returncode not in (0, 2):  # 2 means that some benchmark failed
            sys.exit(f"asv failed:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
        answer = json.loads(self.run(python, "-c", COMPARE, str(FACTOR), json.dumps(requirements)))
        self.run("rm", "-r", "env")
        return {"wall": cost.wall, "cpu": cost.cpu, **answer}

    def referee(self, steps, ids, seconds):
        """For each step, its ratio in these runs, and whether they show it clearly.

        After the fewest rounds, only the steps that are still in doubt get more, and only for `seconds`.
        """
        pythons = {
            release: self.venv(release, self.interpreters[release], "-r", self.pins_of(release), RUNNER)
            for release in self.locks
            if any(release in step for step in steps)
        }
        samples, rulings, deadline = defaultdict(list), {}, time.monotonic() + seconds
        for done in range(1, MOST_ROUNDS + 1):
            for release in list(pythons)[:: 1 if done % 2 else -1]:
                if wanted := sorted({ids[step[0]] for step in steps if release in step}):
                    self.run(pythons[release], "-c", REFEREE, self.suite, *wanted)
                    for each, value in map(str.split, (self.folder / "values").read_text().splitlines()):
                        samples[each, release].append(float(value))
            if done < FEWEST_ROUNDS:
                continue
            doubtful = []
            for step in steps:
                name, before, after, change = step
                old, new = samples[ids[name], before], samples[ids[name], after]
                if min(len(old), len(new)) < FEWEST_ROUNDS:
                    sys.exit(f"The referee could not run {name} on {before} and {after}")
                high, low = (new, old) if change == "slower" else (old, new)
                rulings[step] = median(new) / median(old), is_clearly_above(high, low)
                if not rulings[step][1] and median(high) > math.sqrt(FACTOR) * median(low):
                    doubtful.append(step)
            steps = doubtful
            if time.monotonic() > deadline:
                print(f"The referee's time ended after {done} rounds, with {len(steps)} steps in doubt.")
                break
        return rulings


def is_clearly_above(high, low):
    """By the factor, and by a Mann-Whitney test at 1%, which needs five samples of each or more."""
    pairs = len(high) * len(low)
    above = sum((one > other) + (one == other) / 2 for one, other in product(high, low))
    z = (above - pairs / 2) / math.sqrt(pairs * (len(high) + len(low) + 1) / 12)
    return z > 2.576 and median(high) > FACTOR * median(low)
