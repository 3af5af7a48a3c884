"""`farm explain` on real changes: `python -m benchmarks.explain_cases [NAME...]`.

Targets: it names the cause of 8 in 10 changes in Python code, it never names a wrong one, and the median
explanation takes at most the time of 15 fresh runs. The expected causes are from the upstream changes.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

SCRIPTS = Path(__file__).with_name("cases")
NATIVE = "native"
TIMED = ("--metric", "cpu=([0-9.]+)")


@dataclass(frozen=True)
class Case:
    script: str
    good: str
    bad: str
    causes: tuple[str, ...]  # the answer must name some of these functions and no other, or be NATIVE
    package: str = "tensorflow"
    search: tuple[str, ...] = ()  # flags for explain alone
    limits: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return f"{self.script}:{self.bad}"

    def farm(self, *arguments: str) -> dict[str, Any]:
        """It reuses no stored run."""
        script = SCRIPTS / f"{self.script}.py"
        flags = ["--scenario", str(script) if script.exists() else self.script, "--package", self.package]
        with tempfile.TemporaryDirectory() as results:
            command = [sys.executable, "-m", "farm", *arguments, *flags, *self.limits, "--json"]
            env = os.environ | {"FARM_RESULTS": results}
            done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
        if not done.stdout:
            sys.exit(done.stderr)
        return json.loads(done.stdout)

    def result(self, found: dict[str, Any]) -> str:
        if found["conclusion"] == "inconclusive":
            return "inconclusive"
        return "right" if {*named(found)} <= {*self.causes} else "wrong"


def named(found: dict[str, Any]) -> list[str]:
    return [each["name"] for each in found["functions"]] or [found["conclusion"]]


CASES = (Case("tnp_tile", "2.4.0", "2.5.0", ("tile",)),)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="the start of a case's name")
    wanted = tuple(parser.parse_args().names) or ("",)
    results, costs = [], []
    print("| Case | Good | Bad | Result | farm's answer | Runs | Seconds | In fresh runs |")
    print("|---|---|---|---|---|--:|--:|--:|")
    for case in (each for each in CASES if each.name.startswith(wanted)):
        runs = case.farm("matrix", "--versions", f"{case.good},{case.bad}", "--jobs", "1")["runs"]
        start = time.monotonic()
        found = case.farm("explain", "--good", case.good, "--bad", case.bad, *case.search)
        seconds = time.monotonic() - start
        results.append((case, case.result(found)))
        costs.append(seconds / statistics.mean(run["wall_s"] for run in runs))
        answer = ", ".join(f"`{name}`" for name in named(found))
        cells = (f"`{case.script}`", case.good, case.bad, results[-1][1], answer, found["executed"])
        print(f"| {' | '.join(map(str, cells))} | {seconds:.0f} | {costs[-1]:.1f} |", flush=True)
    in_python = [result for case, result in results if NATIVE not in case.causes]
    wrong, median = sum(result == "wrong" for _, result in results), statistics.median(costs)
    print(f"\n{in_python.count('right')} of {len(in_python)} causes in Python named, and {wrong} wrong.")
    print(f"The median explanation took the time of {median:.1f} fresh runs.")
    return int(wrong > 0 or in_python.count("right") < 0.8 * len(in_python) or median > 15)


if __name__ == "__main__":
    sys.exit(main())
