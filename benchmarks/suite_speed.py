"""What a project's suite costs: `python -m benchmarks.suite_speed PROJECT [VERSION]`, on NumPy.

Targets, with the images cached: a suite takes at most 1.15 times as long as bare pytest, and bisecting
10 groups of tests at most 3 times as long as bisecting one. Without PROJECT, only the second is measured.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from uv import find_uv_bin

from farm.store.database import Store

PAIRS = 9  # of bare pytest and farm, one after the other, because the speed of a host drifts
RANGE = "1.23.2..2.4"
BREAKS = {
    "at one release": ["2.0.0"] * 10,
    "at 3 releases": [*["2.0.0"] * 6, *["1.24.0"] * 3, "2.3.0"],
    "at 10 releases": [
        "1.23.4",
        "1.24.0",
        "1.25.0",
        "1.26.0",
        "1.26.3",
        "2.0.0",
        "2.1.0",
        "2.2.0",
        "2.3.0",
        "2.4.1",
    ],
}
# 100 tests that pass in 5 s together, and 4 tests for each group.
SUITE = """
import time, numpy, pytest
from numpy.lib import NumpyVersion

@pytest.mark.parametrize("n", range(100))
def test_passes(n):
    time.sleep(0.05)

@pytest.mark.parametrize("n", range(4))
@pytest.mark.parametrize("group, version", {groups})
def test_breaks(group, version, n):
    time.sleep(0.05)
    if NumpyVersion(numpy.__version__) >= version:
        raise ValueError(f"the error {{group}}")
"""


def farm(results: Path, *arguments: str) -> tuple[float, dict[str, Any]]:
    """With an empty store, so that no run is reused."""
    shutil.rmtree(results, ignore_errors=True)
    command = [sys.executable, "-m", "farm", *arguments, "--package", "numpy", "--json"]
    start = time.monotonic()
    done = subprocess.run(
        command, env=os.environ | {"FARM_RESULTS": str(results)}, capture_output=True, text=True
    )
    return time.monotonic() - start, json.loads(done.stdout or sys.exit(done.stderr))


def beside_pytest(project: Path, version: str, folder: Path) -> float:
    flags = ["matrix", "--project", str(project), "--versions", version, "--python", "3.11"]
    (run,) = farm(folder / "results", *flags)[1]["runs"]
    with Store(folder / "results") as store:
        lock = store.lock(run["lock"])
    assert lock
    copy, python = shutil.copytree(project, folder / "copy"), folder / "venv/bin/python"
    pins = [f"{file.name}=={file.version.partition('+')[0]}" for file in lock.having("subject", "dependency")]
    # The same build of Python as farm's, since builds differ in speed by more than the target.
    cache = Path(os.environ.get("FARM_CACHE", "~/.cache/farm")).expanduser()
    interpreter = next(cache.glob(f"layers/python-{lock.packages['python']}-*/files/prefix/bin/python"))
    subprocess.run([find_uv_bin(), "venv", "-q", "--python", interpreter, folder / "venv"], check=True)
    install = ["pip", "install", "-q", "--compile-bytecode", "--python", python, "-e", copy, *pins]
    subprocess.run([find_uv_bin(), *install], check=True, env={"UV_SYSTEM_CERTS": "1", **os.environ})

    def bare() -> float:
        start = time.monotonic()
        subprocess.run([python.with_name("pytest")], cwd=copy, capture_output=True)
        return time.monotonic() - start

    bare()  # it caches its bytecode
    pairs = [(bare(), farm(folder / "results", *flags)[0]) for _ in range(PAIRS)]
    alone, in_farm = (statistics.median(times) for times in zip(*pairs, strict=True))
    ratios = sorted(second / first for first, second in pairs)
    print(f"{len(run['tests'])} tests: pytest {alone:.1f} s, farm {in_farm:.1f} s", end="")
    print(f", {statistics.median(ratios):.2f} times ({ratios[0]:.2f} to {ratios[-1]:.2f})", flush=True)
    return statistics.median(ratios)


def bisect(breaks: list[str], folder: Path) -> float:
    (folder / "suite").mkdir(exist_ok=True)
    (folder / "suite/test_it.py").write_text(
        SUITE.format(groups=list(zip("abcdefghij", breaks, strict=False)))
    )
    flags = ["bisect", "--project", str(folder / "suite"), "--versions", RANGE]
    farm(folder / "results", *flags)  # builds the images
    seconds, found = farm(folder / "results", *flags)
    placed = sorted(step["after"] for step in found["transitions"] for _ in step["reasons"])
    assert placed == sorted(breaks), placed
    print(f"{len(breaks)} in {seconds:.1f} s and {found['executed']} runs", end="")
    return seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", nargs="?", type=Path)
    parser.add_argument("version", nargs="?", default="1.26.4")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        missed = (
            bool(given.project) and beside_pytest(given.project.resolve(), given.version, Path(name)) > 1.15
        )
        one = bisect(["2.0.0"], Path(name))
        for label, breaks in BREAKS.items():
            print(f"\n{label}: ", end="")
            ratio = bisect(breaks, Path(name)) / one
            print(f", {ratio:.2f} times one group", end="", flush=True)
            missed |= ratio > 3
    print()
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
