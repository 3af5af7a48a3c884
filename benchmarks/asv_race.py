"""`farm bench` beside asv, each from an empty cache. Target: twice as fast, with no confirmed step missed.

Both have the same Pythons and pins. A step that both report counts as confirmed. One that only one side
reports is timed again in plain virtual environments. With no arguments, it is the shipped TensorFlow suite.
"""

import argparse
import json
import math
import shutil
import sys
import tempfile
from collections import Counter, defaultdict
from contextlib import ExitStack
from datetime import datetime
from itertools import pairwise
from pathlib import Path

from benchmarks.cpu_profile import stored_runs
from benchmarks.peers import ROOT, Cost, timed
from benchmarks.plain_asv import Plain
from farm.config.settings import load_settings
from farm.execution.opening import open_catalog
from farm.search.benchmarks.rounds import FIRST_ROUNDS, ROUNDS_FOR_A_CHANGE
from farm.search.timings.statistics import BEYOND_LOAD, FEWEST_ROUNDS
from farm.store.database import Store
from farm.system.control import Control
from tests.support.driver import Farm

RELEASES = "2.13.1,2.14.0,2.16.1,2.17.0,2.19.0,2.21.0"
TARGET = 2


def farms_side(farm, suite, given):
    flags = ["--package", given.package, "--versions", given.releases, "--json"]
    flags += ["--bench", given.bench] if given.bench else []
    cost, (out, err) = timed(lambda: farm.start("bench", suite, *flags).communicate())
    answer = json.loads(out or sys.exit(err))
    measured = {
        each["name"]: sum(value is not None for value in each["values"].values())
        for each in answer["benchmarks"]
    }
    changes = [each for each in answer["changes"] if each["change"] != "fails"]
    return {
        "wall": cost.wall,
        "cpu": cost.cpu,
        "ids": [name for name, count in measured.items() if count],
        "values": sum(measured.values()),
        "steps": [[each[key] for key in ("name", "before", "after", "change")] for each in changes],
        "ratios": [each["ratio"] for each in changes],
    }


def profile(results, side, allowance):
    """Where farm's time went, and the least that its steps would have taken on a machine with no noise."""
    runs = sorted((run for run in stored_runs(results) if run.outcome.only), key=lambda run: run.started)
    with Store(results) as store:
        releases = {digest: store.lock(digest).cell.version for digest in {run.lock for run in runs}}
    sides = defaultdict(int)  # the fewest samples that each side of a step needs
    for (name, before, after, _), ratio in zip(side["steps"], side["ratios"], strict=True):
        fewest = FEWEST_ROUNDS if ratio and abs(math.log(ratio)) > BEYOND_LOAD else ROUNDS_FOR_A_CHANGE
        for release in (before, after):
            sides[name, release] = max(sides[name, release], fewest)
    parts, taken, inside = Counter(), Counter(), 0
    starts = [datetime.fromisoformat(run.started).timestamp() for run in runs]
    spans = [*(later - start for start, later in pairwise(starts)), runs[-1].outcome.wall_s]
    for run, span in zip(runs, spans, strict=True):
        own = Counter()
        for each in run.outcome.benchmarks:
            key = each.name, releases[run.lock]
            taken[key] += 1
            if taken[key] <= FIRST_ROUNDS:
                own[f"round {taken[key]}"] += each.cost
            else:
                own["confirming the steps" if taken[key] <= sides[key] else "noise"] += each.cost
        inside += own.total()
        # The sandbox and the import count as noise only if the run had nothing else to do.
        own[min(own, key=lambda part: part == "noise")] += span - own.total()
        parts += own
    parts = {"installing and listing": side["wall"] - parts.total(), **parts}
    print("farm's time:", "; ".join(f"{part}: {seconds:.0f} s" for part, seconds in parts.items()))
    print(
        f"The benchmarks' own setup and calls took {inside:.0f} s. With no noise, farm would need",
        f"{side['wall'] - parts.get('noise', 0):.0f} s. The goal allows {allowance:.0f} s.",
    )


def locks_used(results, releases):
    digests = {run.lock for run in stored_runs(results) if run.lock}
    with Store(results) as store:
        locks = {lock.cell.version: lock for lock in map(store.lock, digests)}
    return {release: locks[release] for release in releases}


def asvs_side(plain, given):
    if given.keep_asv and given.keep_asv.exists():
        print(f"asv's side is reused from {given.keep_asv}, so the two were not measured side by side.")
        return json.loads(given.keep_asv.read_text())
    side = plain.asv(given.bench)
    if given.keep_asv:
        given.keep_asv.write_text(json.dumps(side))
    return side


def shown(name, side):
    counts = f"{len(side['ids'])} benchmarks, {side['values']} values, {len(side['steps'])} steps"
    print(f"{name}: {Cost(side['wall'], side['cpu'])}, {counts}", flush=True)
    return side


def compare_steps(plain, sides, seconds):
    """The number of confirmed steps that farm missed."""
    steps = {name: set(map(tuple, side["steps"])) for name, side in sides.items()}
    confirmed = steps["farm"] & steps["asv"]
    disputed = sorted(steps["farm"] ^ steps["asv"])
    print(f"Both report {len(confirmed)} steps. The referee times the other {len(disputed)}.", flush=True)
    for step, (ratio, is_clear) in plain.referee(disputed, sides["asv"]["ids"], seconds).items():
        side = "farm" if step in steps["farm"] else "asv"
        print(f"  only {side}:", *step, f"{ratio:.2f}", "confirmed" if is_clear else "unconfirmed")
        if is_clear:
            confirmed.add(step)
    for name, own in steps.items():
        counts = len(own & confirmed), len(confirmed - own), len(own - confirmed)
        print("{}: {} confirmed, {} missed, {} unconfirmed".format(name, *counts))
    return len(confirmed - steps["farm"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", nargs="?", type=Path, default=ROOT / "scenarios/tf_bench")
    parser.add_argument("--package", default="tensorflow")
    parser.add_argument("--releases", default=RELEASES, help="exact versions, in order, with commas")
    parser.add_argument("--bench", metavar="REGEX", help="it must choose the same benchmarks in both tools")
    parser.add_argument(
        "--referee", type=float, default=240, metavar="SECONDS", help="it makes 5 rounds at least"
    )
    parser.add_argument("--keep-asv", type=Path, metavar="FILE", help="save asv's side there, or reuse it")
    parser.add_argument("--keep-results", type=Path, metavar="DIR", help="a new folder for farm's results")
    given = parser.parse_args()
    if given.keep_results and given.keep_results.exists():
        parser.error(f"{given.keep_results} exists")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="farm-asv-", dir="/var/tmp")))
        suite = shutil.copytree(given.suite, folder / "suite" / given.suite.resolve().name)
        for settings in given.suite.resolve().parent.glob("asv.conf.json"):  # it names what the suite needs
            shutil.copy(settings, suite.parent)
        farm = Farm(folder / "farm", FARM_CACHE=folder / "farm/cache", FARM_CACHE_SIZE="40GiB")
        # asv goes second, so any mirror that the first side has warmed helps asv.
        own = shown("farm", farms_side(farm, suite, given))
        shutil.rmtree(farm.cache)
        if given.keep_results:
            shutil.copytree(farm.results, given.keep_results)
        locks = locks_used(farm.results, given.releases.split(","))
        catalog = stack.enter_context(open_catalog(load_settings({"cache": folder / "pythons"}), Control()))
        pythons = {}
        for release, lock in locks.items():
            with catalog.layers.interpreter(lock.cell.python) as python:
                pythons[release] = python
        print("Python:", ", ".join(lock.cell.python for lock in locks.values()))
        plain = Plain(folder / "plain", suite, locks, pythons)
        other = shown("asv", asvs_side(plain, given))
        if differing := set(own["ids"]) ^ set(other["ids"]):
            sys.exit(f"Only one side measured these: {sorted(differing)}")
        ratio = other["wall"] / own["wall"]
        print(f"farm is {ratio:.2f} times as fast (target: {TARGET}).")
        profile(farm.results, own, other["wall"] / TARGET)
        missed = compare_steps(plain, {"farm": own, "asv": other}, given.referee)
    sys.exit("A target was missed" if missed or ratio < TARGET else 0)


if __name__ == "__main__":
    main()
