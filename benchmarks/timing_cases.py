"""Two known slowdowns on real releases. Target: the right steps, each in under 5 minutes with images cached.

Usage: python -m benchmarks.timing_cases [CASE]...
"""

import json
import subprocess
import sys
import time
from pathlib import Path

CASES = {
    "perf_predict_loop": {("2.1.0", "slower")},
    "perf_augment_layer": {("2.9.0", "slower"), ("2.12.0", "faster")},
}
METRIC = "cpu=([0-9.]+)"
TARGET_SECONDS = 300


def bisect(name: str) -> bool:
    script = Path(__file__).parent / "cases" / f"{name}.py"
    command = [Path(sys.executable).with_name("farm"), "bisect", "--scenario", script, "--metric", METRIC]
    start = time.monotonic()
    finding = json.loads(subprocess.run([*command, "--json"], stdout=subprocess.PIPE, check=True).stdout)
    seconds = time.monotonic() - start
    print(f"{name}: {finding['executed']} runs in {seconds:.0f} s")
    for step in finding["transitions"]:
        print(
            f"  {step['change']} in {step['after']}: ratio {step['ratio']:.3g}, interval {step['interval']}"
        )
    found = {(step["after"], step["change"]) for step in finding["transitions"]}
    return CASES[name] <= found and seconds < TARGET_SECONDS


def main(*names: str) -> None:
    met = [bisect(name) for name in names or CASES]
    if not all(met):
        raise SystemExit("a target was missed")


if __name__ == "__main__":
    main(*sys.argv[1:])
