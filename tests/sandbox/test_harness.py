"""The harness, in a real sandbox. The suites have a clock that only they move, so the timings are exact."""

import pytest

from tests.support.driver import processes_named

CLOCK = """
import os, sys, time
import tensorflow
now = 0.0
def timer(): return now
def work(seconds):
    global now
    now += seconds
"""
EVERY_FORM = """
from asv_runner.benchmarks.mark import SkipNotImplemented, parameterize, skip_for_params

calls = []
def time_warm():
    work(0.001 if calls else 2)
    calls.append(1)

class Fresh:
    params = ([1, 2], ["a"])
    param_names = ["n", "kind"]
    def setup(self, n, kind):
        work(100)
        self.left = [n]
    def time_pop(self, n, kind):
        work(self.left.pop())

class Larger(Fresh):
    params = ([5], ["b"])

class Cached:
    def setup_cache(self):
        open("made", "w").write("3")
        return 4
    def track_both(self, four):
        return four * int(open("made").read())
    track_both.unit = "rows/s"

@skip_for_params([(2,)])
@parameterize({"n": [1, 2]})
def track_marked(n): return n - 1
def track_skipped(): raise SkipNotImplemented("not yet")
def track_nothing(): pass
def track_set(names): return len(names)
track_set.params = [{"c", "a", "b"}]
def track_twice(): return 5
def track_again(): return 6
track_again.benchmark_name = "track_twice"
def mem_list(): return [0] * 1000
def peakmem_large(): b"x" * (80 << 20)
def peakmem_small(): b"x" * (20 << 20)
def timeraw_start(): return "pass"
timeraw_start.repeat, timeraw_start.warmup_time = 1, 0
if __name__ == "__main__": print("use asv")
"""
LEFTOVERS = """
import glob, subprocess
state = []
def left(): return len(state) + len(glob.glob("left*")) + len(glob.glob(os.environ["TMPDIR"] + "/left*"))
def track_first():
    state.append(1)
    open("left", "w").close(), os.mkdir(os.environ["TMPDIR"] + "/left")
    subprocess.Popen(["sh", "-c", "sleep 100; : harness-leftover"])
    return left()
def track_raises(): raise KeyError("gone")
def track_crashes(): os.abort()
def track_exits(): os._exit(0)
def track_hangs(): time.sleep(100)
track_hangs.timeout = 0.3
def track_last():
    commands = [open(path).read() for path in glob.glob("/proc/[0-9]*/cmdline")]
    return left() + sum("harness-" + "leftover" in each for each in commands)
"""
THREADS = """
from concurrent.futures import ThreadPoolExecutor
pool, state = ThreadPoolExecutor(1), []
pool.submit(int).result()
def count():
    state.append(1)
    return pool.submit(len, state).result(5)
def track_a(): return count()
"""


def run_of(farm, code):
    run = farm.one(CLOCK + code, "--repeat", 1)
    return run, {name: value for name, value in run["metrics"].items() if "_" in name and name != "peak_rss"}


def test_each_form_that_asv_has(farm):
    run, metrics = run_of(farm, EVERY_FORM)
    assert run["verdict"] == "pass" and "defines track_skipped, which never ran" in run["gaps"][0]["text"]
    assert metrics.pop("peakmem_large") - metrics.pop("peakmem_small") == pytest.approx(60 << 20, rel=0.15)
    assert 8000 <= metrics.pop("mem_list") < 8200 and 0 < metrics.pop("timeraw_start") < 0.1
    assert metrics["time_warm.warmup"] == 2
    assert {name: value for name, value in metrics.items() if "warmup" not in name} == pytest.approx(
        {
            "time_warm": 0.001,
            "Fresh.time_pop(n=1, kind='a')": 1,
            "Fresh.time_pop(n=2, kind='a')": 2,
            "Larger.time_pop(n=5, kind='b')": 5,
            "Cached.track_both": 12,
            "track_set({'a', 'b', 'c'})": 3,
            "track_twice": 5,
            "track_twice #2": 6,
            "track_marked(n=1)": 0,
        }
    )


def test_no_benchmark_costs_another_its_value_or_changes_it(any_farm):
    run, metrics = run_of(any_farm, LEFTOVERS)
    assert metrics == {"track_first": 3, "track_last": 0} and not processes_named("harness-leftover")
    kinds = {each["test"]: each["kind"] for each in run["failures"]}
    expected = {"track_raises": "exception", "track_crashes": "crash", "track_exits": "exit"}
    assert (run["verdict"], kinds) == ("fail", expected | {"track_hangs": "timeout"})


@pytest.mark.parametrize("more", ["", "def track_b(): return count()"])
def test_a_suite_whose_import_starts_threads_is_not_forked(farm, more):
    run, metrics = run_of(farm, THREADS + more)
    assert (run["verdict"], set(metrics.values()), len(metrics)) == ("pass", {1}, 1 + bool(more))


def test_work_queued_on_the_gpu_is_waited_for(farm):
    code = """
import _farm_cases
queued = []
_farm_cases.synchronize = lambda: [work(queued.pop()) for _ in list(queued)]
def setup(): queued.append(50)
def time_a(): queued.append(0.01)
"""
    assert run_of(farm, code)[1]["time_a"] == pytest.approx(0.01)


def test_farms_own_hooks_are_not_timed(farm):
    code = "def time_a(): work(1 if type(os.stat) is type(len) and type(open) is type(len) else 9)"
    assert run_of(farm, code)[1] == {"time_a": 1, "time_a.warmup": 9}
