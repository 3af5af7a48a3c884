"""Searches beside farm's first release: `python -m benchmarks.first_release [NAME...]`.

It needs a git clone of farm. Both sides run in turn, each with an empty store.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from benchmarks.cpu_profile import allowed, profile, stored_runs
from benchmarks.peers import ENV, ROOT, Cost, quiet, timed
from benchmarks.real_cases import SCRIPTS, causes, whole_answer
from farm.config.settings import load_settings

FIRST_RELEASE = "d0426d1"
SECONDS_TO_BUILD = 5  # one image. A search that spends over 5% of its time on that is not a cached one


@dataclass(frozen=True)
class Row:
    arguments: tuple[str, ...]
    goal: float
    built: str = ""  # the releases whose images are built before the clock starts
    has_own_cache: bool = False  # which starts empty. Otherwise, it uses the user's cache
    ends_when_settled: bool = False  # at the main line's answer


def script(name: str) -> tuple[str, ...]:
    return "--scenario", str(SCRIPTS / f"{name}.py")


QUANTIZED = ("bisect", "--scenario", "quantized_conv2d")
TIMED = ("--metric", "cpu=([0-9.]+)", "--good", "2.8.0", "--bad", "2.9.0")
ROWS = {
    "quantized": Row(QUANTIZED, 2, "2.0.0,2.13.0,2.16.1,2.16.2,2.17.0,2.17.1,2.18.0,2.19.0,2.22.0,2.22.1"),
    "quantized_cold": Row(QUANTIZED, 1.4, has_own_cache=True),
    "snapshot": Row(
        ("bisect", *script("snapshot_prefetch_segfault")), 4, "2.0.0,2.2.0,2.3.0..2.5.3,2.6.0,2.22.0,2.22.1"
    ),
    "tnp_tile_cold": Row(("bisect", *script("tnp_tile")), 2, has_own_cache=True, ends_when_settled=True),
    "timed_blame": Row(
        ("blame", *script("perf_augment_layer"), *TIMED), 3, "2.8.0,2.9.0", has_own_cache=True
    ),
}


def run(command: list[str | Path], row: Row, folder: str, env: dict[str, str]) -> tuple[str, str]:
    """Its answer and its log. The answer is empty if it was stopped at the main line's."""
    with open(f"{folder}/answer", "w+") as answer:
        log = ""
        with subprocess.Popen(
            command, cwd=folder, env=env, stdout=answer, stderr=subprocess.PIPE, text=True
        ) as farm:
            for line in farm.stderr:
                log += line
                if row.ends_when_settled and line.startswith("So far,"):
                    farm.terminate()
                    return "", line
        answer.seek(0)
        return answer.read() or sys.exit(log), log


def measure(python: Path, source: Path, row: Row) -> tuple[Cost, str, int]:
    """Also returns the answer, and how many images it built."""
    with tempfile.TemporaryDirectory(prefix="farm-first-", dir="/var/tmp") as folder:
        env = ENV | {"PYTHONPATH": str(source), "FARM_RESULTS": f"{folder}/results", "FARM_GPUS": "none"}
        env |= {"FARM_CACHE": f"{folder}/cache", "FARM_CACHE_SIZE": "20GiB"} if row.has_own_cache else {}
        cache = Path(env.get("FARM_CACHE") or load_settings({}).cache)
        if row.built:
            # With the import, or the side that goes first would read the libraries from the disk for both.
            build = ("matrix", "-c", "import tensorflow", "--tf", row.built, "--json")
            quiet(python, "-m", "farm", *build, cwd=folder, env=env | {"FARM_RESULTS": f"{folder}/built"})
        command, images = [python, "-m", "farm", *row.arguments, "--json"], {*cache.glob("layers/image-*")}
        cost, (answer, log) = timed(lambda: run(command, row, folder, env))
        built = len({*cache.glob("layers/image-*")} - images)
        if source == ROOT:
            print(f"    {profile(cost.wall, cost.cpu, cost.own, stored_runs(Path(folder, 'results')))}")
    if not answer:
        return cost, log.strip(), built
    found = json.loads(answer)
    if "culprits" in found:
        words = causes({"transitions": [{"line": "main", "blame": found}]})
    else:
        words = f"{whole_answer(found)}, {len(found['tested'])} releases"
    runs = f"{found['executed']} runs, {log.count('(forked)')} of them forked"
    return cost, f"{words}; {runs}", built


def install_first_release(folder: Path) -> tuple[Path, Path]:
    """Its Python and its source."""
    source, python, uv = folder / "source", folder / "venv/bin/python", Path(sys.executable).with_name("uv")
    quiet("git", "clone", "--quiet", "--no-checkout", ROOT, source)
    quiet("git", "-C", source, "checkout", "--quiet", FIRST_RELEASE)
    quiet(uv, "venv", "--python", sys.executable, folder / "venv")
    install = ("pip", "install", "--compile-bytecode", "--python", python, "-r", "requirements.txt")
    quiet(uv, *install, cwd=source, env={"UV_SYSTEM_CERTS": "1", **ENV})
    quiet(python, "-m", "compileall", "-q", source / "farm")
    return python, source


def compare(name: str, sides: dict[str, tuple[Path, Path]], rounds: int) -> bool:
    """Whether the row's goal is met. The sides take turns in going first."""
    row, costs = ROWS[name], {side: list[Cost]() for side in sides}
    for number in range(rounds):
        for side in reversed(sides) if number % 2 else sides:
            cost, answer, built = measure(*sides[side], row)
            if not row.has_own_cache and built * SECONDS_TO_BUILD > 0.05 * cost.wall:
                cost, answer, built = measure(*sides[side], row)
            print(f"  {name}, {side}: {cost}, {built} images built: {answer}", flush=True)
            costs[side].append(cost)
    now, first = map(Cost.median, costs.values())
    ratio = f"{first.wall / now.wall:.2f} times as fast (goal: {row.goal})"
    print(f"{name}: {now} against {first}, {ratio}; {allowed(first.wall, row.goal)}", flush=True)
    return first.wall / now.wall >= row.goal


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="|".join(ROWS))
    parser.add_argument("--rounds", type=int, default=1, help="the median of them is compared")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="farm-first-") as folder:
        sides = {"now": (Path(sys.executable), ROOT), "first release": install_first_release(Path(folder))}
        met = [compare(name, sides, arguments.rounds) for name in arguments.names or ROWS]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
