"""Runs a script's asv-style functions in the sandbox: `python harness.py SCRIPT NAME...`.

One process gives one value for each function, because the timings inside a process are not independent.
"""

from __future__ import annotations

import json
import math
import os
import resource
import sys
import time
import types
from collections.abc import Callable
from typing import Any

from _farm_base import run_source, tell

WARMUP_SECONDS = 0.1
BATCH_SECONDS = 0.02  # long enough to dwarf the clock and the wait for the GPU
MEASURE_SECONDS = 0.5
FEWEST_BATCHES = 3
SLOW_SECONDS = 3.0  # past this, fewer batches will do

synchronize = run_source("synchronize.src").get("synchronize", lambda: None)  # it waits for the GPU


def load(path: str) -> types.ModuleType:
    """Import the script under a name other than `__main__`, so that its block for plain use stays out."""
    module = types.ModuleType("__benchmark__")
    module.__file__ = path
    sys.modules[module.__name__] = module
    with open(path, "rb") as source:
        code = compile(source.read(), path, "exec", dont_inherit=True)
    exec(code, vars(module))
    return module


def _batch(function: Callable[[], object], calls: int) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        function()
    synchronize()
    return time.perf_counter() - start


def _time(name: str, function: Callable[[], object]) -> dict[str, float]:
    synchronize()  # what setup left on the GPU is not this function's
    first = _batch(function, 1)
    calls, warmed = 1, 0.0
    while warmed < WARMUP_SECONDS and first < SLOW_SECONDS * 3:
        took = _batch(function, calls)
        warmed += took
        calls = max(1, min(calls * 10, math.ceil(calls * BATCH_SECONDS / max(took, 1e-9))))
    batches: list[float] = []
    while sum(batches) < (MEASURE_SECONDS if len(batches) >= FEWEST_BATCHES else SLOW_SECONDS):
        batches.append(_batch(function, calls))
    return {name: sorted(batches)[(len(batches) - 1) // 2] / calls, name + ".warmup": first}


def _peak_memory(name: str, function: Callable[[], object]) -> dict[str, float]:
    _batch(function, 1)
    with open("/proc/self/status") as status:  # ru_maxrss starts at the peak of the parent process
        peaks = [int(line.split()[1]) for line in status if line.startswith("VmHWM:")]
    return {name: 1024.0 * (peaks[0] if peaks else resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)}


def _track(name: str, function: Callable[[], Any]) -> dict[str, float] | str:
    result = function()
    try:
        value = float(result)
    except (TypeError, ValueError, OverflowError):
        return f"{name} returned {result!r:.40}, which is not a number"
    return {name: value} if math.isfinite(value) else f"{name} returned {value}"


def _call(hook: str, *owners: object) -> None:
    for owner in owners:
        if callable(getattr(owner, hook, None)):
            getattr(owner, hook)()


def measure(module: types.ModuleType, name: str) -> dict[str, float] | str:
    """The function's values, or why it has none."""
    function = getattr(module, name)
    try:
        _call("setup", module, function)
    except NotImplementedError as error:  # asv's way to skip
        tell(uncalled=name)
        return f"setup skipped it: {error}".rstrip(": ")
    try:
        if name.startswith("track_"):
            return _track(name, function)
        return (_time if name.startswith("time_") else _peak_memory)(name, function)
    finally:
        _call("teardown", function, module)


def _describe(error: BaseException) -> str:
    lines = str(error).strip().splitlines()
    return f"{type(error).__name__}: {lines[0][:200]}" if lines else type(error).__name__


def _measure_apart(path: str, name: str) -> dict[str, float] | str:
    """Measure in a process of its own. Forking is safe only because the script is not yet imported."""
    reader, writer = os.pipe()
    child = os.fork()
    if not child:
        status = 1
        try:
            os.write(writer, json.dumps(measure(load(path), name)).encode())
            status = 0
        except Exception as error:
            sys.excepthook(type(error), error, error.__traceback__)
            os.write(writer, json.dumps(_describe(error)).encode())
        finally:
            sys.stdout.flush()
            os._exit(status)
    os.close(writer)
    failed = os.waitpid(child, 0)[1]
    os.set_blocking(reader, False)  # a process that the script left behind may hold the other end
    with open(reader, "rb") as pipe:
        result: dict[str, float] | str = json.loads(pipe.read() or '"its process ended early"')
    if failed:
        raise ChildProcessError(f"{name}: {result}")
    return result


def main(path: str, names: list[str]) -> None:
    sys.argv = [path]
    sys.path[0] = os.path.dirname(os.path.abspath(path))
    errors: list[Exception] = []

    def report(name: str, how: Callable[[Any, str], dict[str, float] | str], source: object) -> None:
        try:
            result = how(source, name)
        except Exception as error:
            errors.append(error)
            result = _describe(error)
        if isinstance(result, str):
            tell(metric_problems={name: result})
        else:
            tell(metrics=result)
        print(f"{name}: {result if isinstance(result, str) else format(result[name], '.6g')}", flush=True)

    # A peak never falls, so only one function can have this process's, and it must go first.
    peaks = [name for name in names if name.startswith("peakmem_")]
    for name in peaks[1:]:
        report(name, _measure_apart, path)
    module = load(path)
    for name in peaks[:1] + [name for name in names if name not in peaks]:
        report(name, measure, module)
    if errors:
        raise errors[0]


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
