"""Profiles the calls of a timed benchmark, without its `setup`. `farm.explain.profiles` reads the record.

py-spy sees native code too. It needs ptrace, and cProfile takes its place in a sandbox that refuses that.
"""

from __future__ import annotations

import cProfile
import ctypes
import gc
import glob
import json
import os
import re
import signal
import statistics
import subprocess
import sys
from functools import partial
from time import perf_counter
from typing import Any, Callable, List, Tuple

from _farm_base import FOLDER, STANDARD_LIBRARY, WORK, after_import, before, run_source, stop_observing

RECORD = FOLDER + "/run.profile"
PR_SET_PTRACER = 0x59616D61
TRIAL_SECONDS = 0.3
BATCH_SECONDS = 0.005
# py-spy stops the process for each sample, which takes over 10 ms in TensorFlow. It then gets the low rate.
RATES_AND_SECONDS = (250, 1.5), (60, 3.0)
LEAST_TIMED_SHARE = 0.2  # below this, nearly all samples would be of `setup`
CPROFILE_WEIGHT = 1000  # its times are written as so many samples
_FRAME = re.compile(r"(.*) \((.*?)(?::\d+)?\)")
Stacks = List[Tuple[int, List[Tuple[str, str]]]]  # the samples of each, and its functions with their paths
Call = Callable[[], object]
synchronize = run_source("synchronize.src").get("synchronize", lambda: None)


class Loop:
    def __init__(self, prepare: Callable[[], Call], has_setup: bool, *, stops_gc: bool) -> None:
        """`prepare` runs the benchmark's `setup`, and returns what is timed."""
        self._prepare, self._stops_gc, self._calls = prepare, stops_gc, 1
        self.profiler: cProfile.Profile | None = None
        self.elapsed = 0.0  # of the latest `run`
        self.run(0)
        stop_observing()
        self.seconds, self.timed_share = self.run(TRIAL_SECONDS)
        self.skips_setup = False
        if not has_setup:
            self._calls, self.timed_share = max(1, int(BATCH_SECONDS / self.seconds)), 1.0
        elif self.timed_share < LEAST_TIMED_SHARE:
            self._try_without_setup(round(1 / self.timed_share))

    def _try_without_setup(self, calls: int) -> None:
        """This will do if further calls after one `setup` seem to do the same work as the first."""
        self._calls = calls
        try:
            seconds, share = self.run(TRIAL_SECONDS)
        except Exception:
            seconds = share = 0.0
        if 1 / 5 < seconds / self.seconds < 2:
            self.seconds, self.timed_share, self.skips_setup = seconds, share, True
        else:
            self._calls = 1

    def run(self, seconds: float) -> tuple[float, float]:
        """Returns the seconds of one call, and the share of the time that went to the calls."""
        start, batches = perf_counter(), []
        while True:
            call, collects = self._prepare(), gc.isenabled()
            if self._stops_gc:
                gc.disable()
            try:
                batches.append(self.timed_calls(call))
            finally:
                if collects:
                    gc.enable()
            self.elapsed = perf_counter() - start
            if self.elapsed >= seconds:
                return statistics.median(batches) / self._calls, sum(batches) / self.elapsed

    def timed_calls(self, call: Call) -> float:
        """Only the samples that have this frame count."""
        if self.profiler:
            self.profiler.enable()
        start = perf_counter()
        for _ in range(self._calls):
            call()
        synchronize()
        seconds = perf_counter() - start
        if self.profiler:
            self.profiler.disable()
        return seconds


def _sample(loop: Loop, rate: int, seconds: float) -> list[str]:
    """The lines that py-spy writes about this process. There are none if it cannot attach."""
    output = FOLDER + "/samples"
    command = [FOLDER + "/py-spy", "record", "--pid", str(os.getpid()), "--rate", str(rate), "-o", output]
    command += ["--format", "raw", "--native", "--idle", "--function", "--full-filenames"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env={}) as spy:
        try:
            if not (spy.stdout and spy.stdout.readline()):  # it says when it has attached
                return []
            loop.run(seconds)
        finally:
            spy.send_signal(signal.SIGINT)
            spy.communicate()
    with open(output, errors="replace") as file:
        return file.read().splitlines()


def with_py_spy(loop: Loop) -> Stacks:
    os.chmod(FOLDER + "/py-spy", 0o700)
    # With Yama, only a process that says so can be traced by its own child.
    ctypes.CDLL(None).prctl(PR_SET_PTRACER, ctypes.c_ulong(os.getpid()), 0, 0, 0)
    high, (rate, seconds) = RATES_AND_SECONDS
    if loop.seconds < TRIAL_SECONDS:
        trial = [line for line in _sample(loop, high[0], TRIAL_SECONDS) if __file__ in line]
        if sum(int(line.rpartition(" ")[2]) for line in trial) > high[0] * loop.elapsed / 2:
            rate, seconds = high
    stacks: Stacks = []
    for line in _sample(loop, rate, seconds / max(loop.timed_share, 1 / 2)):
        text, _, samples = line.rpartition(" ")
        frames = [(found[1], found[2]) for found in map(_FRAME.fullmatch, text.split(";")) if found]
        for place, (name, path) in enumerate(frames):
            if path == __file__ and name.endswith("timed_calls"):
                stacks.append((int(samples), frames[place + 1 :]))
    return stacks


def with_cprofile(loop: Loop) -> Stacks:
    """It knows no whole stacks. A function's time includes the native code that it calls."""
    loop.profiler = profiler = cProfile.Profile(builtins=False)
    loop.run(RATES_AND_SECONDS[0][1])
    entries: list[Any] = profiler.getstats()
    total = sum(each.inlinetime for each in entries) or 1
    return [
        (
            round(CPROFILE_WEIGHT * each.inlinetime / total),
            [(getattr(each.code, "co_qualname", each.code.co_name), each.code.co_filename)],
        )
        for each in entries
    ]


def origins_of(paths: set[str]) -> dict[str, tuple[str, str]]:
    """The package and the relative path of each file. The system's libraries and farm's files have none."""
    owners = {}
    for site in {path.rpartition("-packages/")[0] + "-packages" for path in paths if "-packages/" in path}:
        for record in glob.glob(glob.escape(site) + "/*.dist-info/RECORD"):
            package = os.path.basename(os.path.dirname(record)).partition("-")[0]
            with open(record, errors="replace") as lines:
                owners.update({line.partition(",")[0]: package for line in lines})
    origins = {}
    for path in paths:
        real = os.path.normpath(path)
        if "-packages/" in real:
            inside = real.rpartition("-packages/")[2]
            origins[path] = owners.get(inside, inside.partition("/")[0]), inside
        elif real.startswith(WORK + "/"):
            origins[path] = "", real[len(WORK) + 1 :]
        elif real.startswith((STANDARD_LIBRARY, "<frozen ")):
            origins[path] = "python", real.replace(STANDARD_LIBRARY, "")
        elif not real.startswith(FOLDER) and not re.search(r"\.so\b|/bin/python|^\[", real):
            origins[path] = "?", os.path.basename(real)  # generated code, or the source of a native library
    return origins


def record(loop: Loop) -> None:
    try:
        profiler, stacks = "py-spy", with_py_spy(loop)
    except OSError:
        stacks = []
    if not stacks:
        profiler, stacks = "cProfile", with_cprofile(loop)
    origins = origins_of({path for _, frames in stacks for _, path in frames})
    found = {
        "profiler": profiler,
        "seconds": loop.seconds,
        "skips_setup": loop.skips_setup,
        "has_class_names": sys.version_info >= (3, 11),
        "stacks": [
            (samples, [(name, *origins.get(path, ("", ""))) for name, path in frames])
            for samples, frames in stacks
            if samples
        ],
    }
    with open(RECORD, "w") as file:
        json.dump(found, file)


def _of_asv(benchmark: Any, *parameters: object) -> None:
    def prepare() -> Call:
        benchmark.redo_setup()
        return partial(benchmark.func, *parameters)

    if type(benchmark).__name__ == "TimeBenchmark":  # timeraw_ runs in another process
        record(Loop(prepare, bool(benchmark._setups), stops_gc=True))


def _of_fixture(self: Any, function_to_benchmark: Any, *arguments: Any, **keywords: Any) -> None:
    call = partial(function_to_benchmark, *arguments, **keywords)
    record(Loop(lambda: call, False, stops_gc=self._disable_gc))


def _of_pedantic(
    fixture: Any, target: Any, args: Any = (), kwargs: Any = None, setup: Any = None, *_: object, **more: Any
) -> None:
    used: list[Any] = []

    def finish() -> None:
        if used and more.get("teardown"):
            more["teardown"](*used[0], **used[1])

    def prepare() -> Call:
        finish()
        used[:] = (setup and setup()) or (args, kwargs or {})
        return partial(target, *used[0], **used[1])

    record(Loop(prepare, bool(setup or more.get("teardown")), stops_gc=fixture._disable_gc))
    finish()


def _profile_before(owner: Any, name: str, profile: Callable[..., None]) -> None:
    def once(*arguments: Any, **keywords: Any) -> None:
        if not os.path.exists(RECORD):  # the harness may give a benchmark several turns
            profile(*arguments, **keywords)

    before(owner, name, once)


def _watch(*_: object) -> None:
    """`after_import` would miss the plugin, since pytest imports that with a loader of its own."""
    asv, plugin = sys.modules.get("asv_runner.benchmarks.time"), sys.modules.get("pytest_benchmark.fixture")
    if asv:
        _profile_before(asv.TimeBenchmark, "run", _of_asv)
    if plugin:
        _profile_before(plugin.BenchmarkFixture, "__call__", _of_fixture)
        _profile_before(plugin.BenchmarkFixture, "pedantic", _of_pedantic)


def start() -> None:
    after_import("_farm_cases", lambda cases: before(cases.BenchCase, "measure", _watch))
