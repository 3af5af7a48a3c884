import json
import subprocess
import sys
from pathlib import Path

import pytest

from farm.model.scenario import Scenario

HARNESS = Path(__file__).parents[2] / "farm/sandbox/guest/harness.py"

# Stands in for the guest's, with a clock that only the script moves, so that timings are exact.
SITE = """
import json, os, time
now = queued = 0.0
time.perf_counter = lambda: now
def work(seconds, gpu=0.0):
    global now, queued
    now, queued = now + seconds, queued + gpu
def synchronize():
    global now, queued
    now, queued = now + queued, 0.0
def run_source(name):
    return globals()
def tell(**told):
    with open(os.environ["TOLD"], "a") as file:
        print(json.dumps(told), file=file)
"""


@pytest.fixture
def harness(tmp_path):
    def run(code):
        (tmp_path / "_farm_base.py").write_text(SITE)
        (tmp_path / "script.py").write_text("from _farm_base import work\n" + code)
        told = tmp_path / "told"
        told.touch()
        done = subprocess.run(
            [sys.executable, "-P", HARNESS, tmp_path / "script.py", *Scenario("s", code).benchmarks],
            env={"PYTHONPATH": str(tmp_path), "TOLD": str(told)},
            capture_output=True,
            text=True,
            timeout=60,
        )
        metrics, problems = {}, {}
        for record in map(json.loads, told.read_text().splitlines()):
            metrics |= record.get("metrics", {})
            problems |= record.get("metric_problems", {})
        return done, metrics, problems

    return run


def test_setup_and_the_first_call_are_kept_out_of_the_time(harness):
    done, metrics, _ = harness(
        "calls = []\n"
        "def setup(): work(100, gpu=50)\n"
        "def teardown(): print('calls', len(calls))\n"
        "def time_a():\n    work(0.001 if calls else 2)\n    calls.append(1)\n"
        "if __name__ == '__main__': raise SystemExit(9)\n"
    )
    assert done.returncode == 0
    assert metrics == pytest.approx({"time_a": 0.001, "time_a.warmup": 2})
    assert 500 < int(done.stdout.split()[1]) < 900


def test_work_queued_on_the_gpu_is_waited_for(harness):
    assert harness("def time_a(): work(1e-5, gpu=0.01)\n")[1]["time_a"] == pytest.approx(0.01001)


def test_a_slow_function_is_called_only_twice(harness):
    done, metrics, _ = harness("def time_a():\n    work(10)\n    print('called')\n")
    assert (metrics["time_a"], done.stdout.count("called")) == (10, 2)


def test_each_peak_is_that_functions_own(harness):
    _, metrics, _ = harness(
        "def time_greedy():\n    work(5)\n    b'x' * (120 << 20)\n"
        "def peakmem_large(): b'x' * (80 << 20)\n"
        "def peakmem_small(): b'x' * (20 << 20)\n"
    )
    assert metrics["peakmem_large"] - metrics["peakmem_small"] == pytest.approx(60 << 20, rel=0.15)


def test_a_function_without_a_value_does_not_cost_the_others_theirs(harness):
    done, metrics, problems = harness(
        "def track_raises(): raise KeyError('gone')\n"
        "def track_nan(): return float('nan')\n"
        "def track_nothing(): pass\n"
        "def track_skipped(): return 1\n"
        "def too_old(): raise NotImplementedError('too old')\n"
        "track_skipped.setup = too_old\n"
        "def track_good(): return 7\n"
    )
    assert metrics == {"track_good": 7}
    assert problems == {
        "track_raises": "KeyError: 'gone'",
        "track_nan": "track_nan returned nan",
        "track_nothing": "track_nothing returned None, which is not a number",
        "track_skipped": "setup skipped it: too old",
    }
    assert done.returncode == 1
    assert done.stderr.endswith("KeyError: 'gone'\n")


def test_a_peak_whose_process_dies_fails_the_run(harness):
    done, metrics, problems = harness("import os\ndef peakmem_a(): pass\ndef peakmem_b(): os._exit(3)\n")
    assert (done.returncode, list(metrics)) == (1, ["peakmem_a"])
    assert "ended early" in problems["peakmem_b"]
