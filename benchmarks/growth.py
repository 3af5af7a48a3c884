"""Each command on a small input and on one ten times as large, through the command line and through Python.

Target: ten times the input takes at most twelve times as long. The packages are tiny wheels on loopback, so
the time is farm's own and that of its sandboxes. Each question starts with no results and no images.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from benchmarks.cpu_profile import stored_runs
from benchmarks.growth_cases import CASES, Question
from tests.support.driver import PROGRAM, Farm
from tests.support.toy_index import ToyIndex

MOST_GROWTH = 12
CALL = """
import farm, json, sys
command, subject, options = json.loads(sys.argv[1])
print(json.dumps(getattr(farm, command)(subject, **options)))
"""


def through_the_command_line(question: Question) -> list[str]:
    return [PROGRAM, *question.words]


def through_python(question: Question) -> list[str]:
    call = json.dumps([question.command, question.subject, question.options], default=str)
    return [sys.executable, "-c", CALL, call]


def measure(name: str, size: int, way, warm: Farm, prefix: list[str]) -> float:
    with tempfile.TemporaryDirectory(dir=warm.folder) as folder, closing(ToyIndex()) as index:
        question = CASES[name][0](index, Path(folder), size)
        cache = Path(folder, "cache")
        subprocess.run(["cp", "-al", warm.cache, cache], check=True)
        farm = Farm(folder, FARM_CACHE=cache, FARM_EXTRA_INDEX=index.url, FARM_RUNTIME="local")
        start, cpu = time.monotonic(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        done = subprocess.run(
            [*prefix, *way(question)], cwd=folder, env=farm.env, capture_output=True, text=True
        )
        seconds, cpu = time.monotonic() - start, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu
        answer = done.stdout[done.stdout.find("{") :]  # a profiler may print around it
        if "{" not in answer or not question.is_right(json.JSONDecoder().raw_decode(answer)[0]):
            sys.exit(
                f"{name} of {size} has a wrong answer, or none:\n{done.stdout[-3000:]}{done.stderr[-2000:]}"
            )
        runs = len(stored_runs(farm.results))
    cells = (
        name,
        f"{size:,} {CASES[name][1]}",
        way.__name__.replace("_", " "),
        runs,
        f"{seconds:.1f}",
        f"{cpu:.1f}",
    )
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
    return seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(CASES)}")
    parser.add_argument("--only-large", action="store_true", help="and only through the command line")
    parser.add_argument("--under", default="", metavar="COMMAND", help="starts farm, as a profiler does")
    given, too_slow = parser.parse_args(), []
    print("| Question | Size | Way | Runs | Seconds | Seconds of CPU |\n|---|---|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory(prefix="farm-growth-", dir="/var/tmp") as folder:
        warm = Farm(folder, FARM_CACHE=Path(folder, "cache"), FARM_RUNTIME="local")
        warm("run", "-c", "pass", "--package", "six")  # gets the Python
        for name in given.names or CASES:
            size = CASES[name][2]
            if given.only_large:
                measure(name, 10 * size, through_the_command_line, warm, given.under.split())
                continue
            for way in (through_the_command_line, through_python):
                small, large = (
                    measure(name, each, way, warm, given.under.split()) for each in (size, 10 * size)
                )
                too_slow += [name] * (large > MOST_GROWTH * small)
    print(f"Over {MOST_GROWTH} times as long: {', '.join(dict.fromkeys(too_slow)) or 'none'}")
    return int(bool(too_slow))


if __name__ == "__main__":
    sys.exit(main())
