"""One benchmark, and the process that it runs in. `harness` drives them."""

from __future__ import annotations

import json
import math
import os
import posix  # its `waitpid` has none of farm's hooks
import random
import re
import select
import signal
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Dict

import _farm_base
import _farm_failures as failures
from _farm_base import run_source, tell

# These are asv's own. A request's `effort` is the share of them that it asks for.
WARMUP_SECONDS = 0.1
SAMPLE_SECONDS = 0.01
MEASURE_SECONDS = 0.05
FEWEST_SAMPLES = 3
POOL_BYTES, ARENA_BYTES = 16 << 10, 1 << 20  # of Python's allocator
BLOCK_BYTES, MOST_BLOCKS = 100_000, 20  # a larger block would not come from the heap

# A benchmark as JSON: name, module, unit, seconds (its time limit), cache, is_a_peak and is_forked.
Job = Dict[str, Any]
synchronize = run_source("synchronize.src").get("synchronize")  # it waits for the GPU, if there is one


class Skipped(Exception):
    """The suite chose not to run this."""


class NoValue(Exception):
    """It ran, and gave no number."""


def waiting_for_the_gpu(clock: Callable[[], float]) -> Callable[[], float]:
    def wait_and_read() -> float:
        synchronize()  # type: ignore[misc]
        return clock()

    return wait_and_read if synchronize else clock


def is_wanted(request: dict[str, Any], name: str, *other_names: str) -> bool:
    if request["only"]:
        return name in request["only"]
    return name == request["pattern"] or any(
        re.search(request["pattern"], each) for each in (name, *other_names)
    )


def shortened(text: str, most: int) -> str:
    """The dots let farm recognise a private value that was cut."""
    return text if len(text) <= most else text[:most] + "..."


def random_padding() -> list[bytes]:
    """Objects that move the benchmark's own to other places in memory.

    The allocators' state can change a time sixfold, and is the same in each run of one environment. That
    would pass for a difference between versions. At random, it is noise, which farm measures.
    """
    chance = random.Random()
    sizes = [size for size in range(8, 480, 16) for _ in range(chance.randrange(POOL_BYTES // (size + 40)))]
    sizes += [472] * chance.randrange(ARENA_BYTES // 512) + [chance.randrange(1000, 100_000)]
    # These fill the holes in C's heap, and then leave one of a random size.
    blocks = [bytes(BLOCK_BYTES) for _ in range(chance.randrange(MOST_BLOCKS))]
    padding = list(map(bytes, sizes))
    return padding + blocks[: chance.randrange(MOST_BLOCKS)] + blocks[-1:]


def mapped_bytes() -> int:
    with open("/proc/self/status") as status:
        return sum(1024 * int(line.split()[1]) for line in status if line.startswith("RssFile:"))


def module_job(module: str) -> Job:
    return {"name": "", "module": module}


class BenchCase:
    def __init__(self, name: str, module: str, unit: str, seconds: float) -> None:
        self.job: Job = {"name": name, "module": module, "unit": unit, "seconds": seconds, "cache": None}
        self.job.update(is_a_peak=False, is_forked=True)
        self.cache_seconds = seconds
        self.first_call: float | None = None  # its seconds

    def run(self) -> object:
        raise NotImplementedError

    def fill_cache(self) -> None:
        raise NotImplementedError

    def prepare(self, child: Child, jobs: list[Job]) -> None:
        """Do what these jobs share. If that fails, they all do."""
        with child.doing(jobs, self.cache_seconds):
            self.fill_cache()
            child.send(is_prepared=True)

    def measure(self, child: Child) -> None:
        name, started = self.job["name"], time.monotonic()
        report(self.job, "started")
        self._padding = random_padding() if self.job["unit"] == "s" else []
        with child.doing([self.job], self.job["seconds"]):
            result: Any = self.run()
            try:
                value = float(result)
            except (TypeError, ValueError, OverflowError):
                raise NoValue(f"it returned a {type(result).__name__}, and not a number") from None
            if math.isnan(value):  # asv's way to say that there is no result
                raise Skipped("it returned nan")
            reasons = [check() for check in _farm_base.LAST_CHECKS] + [
                math.isinf(value) and "it returned inf"
            ]
            for reason in filter(None, reasons):
                raise NoValue(reason)
            mapped = mapped_bytes() if self.job["is_a_peak"] else 0
            cost = time.monotonic() - started
            report(self.job, "measured", value=value, first_call=self.first_call, mapped=mapped, cost=cost)
            child.send(is_measured=True)
            print(f"{name}: {value:.6g}")


def report(job: Job, state: str, **facts: object) -> None:
    """The facts are those of `farm.model.run.Measured`."""
    known: Job = {key: job[key] for key in ("name", "module", "unit", "is_forked") if key in job}
    tell(benchmark=dict(known, state=state, **facts))


class Child:
    """What a forked process uses to talk to its parent."""

    def __init__(self, pipe: int) -> None:
        self._pipe = pipe

    def send(self, **facts: object) -> None:
        """`seconds` sets the time limit from now on. `jobs` are those that fail if the process ends now."""
        with open(self._pipe, "wb", closefd=False) as pipe:
            pipe.write(json.dumps(facts).encode() + b"\n")

    @contextmanager
    def doing(self, jobs: list[Job], seconds: float) -> Iterator[None]:
        """Whatever goes wrong inside is the result of these jobs."""
        self.send(jobs=jobs, seconds=seconds)
        pid = os.getpid()
        try:
            yield
        except BaseException as error:
            if os.getpid() != pid:  # the benchmark forked
                os._exit(1)
            for job in jobs:
                report_error(job, error)
        self.send(jobs=None, seconds=None)


def report_error(job: Job, error: BaseException) -> None:
    text = shortened(next(iter(str(error).strip().splitlines()), ""), 200)
    if isinstance(error, NoValue):
        report(job, "no value", problem=text)
    elif type(error).__name__ in ("Skipped", "SkipNotImplemented", "SkipTest"):
        report(job, "skipped", problem=text)
    else:
        traceback.print_exception(type(error), error, error.__traceback__)
        failures.record("test", error, test=job["name"] or job["module"])
        report(job, "failed", problem=f"{type(error).__name__}: {text}".rstrip(": "))


def in_child(work: Callable[[Child], object]) -> dict[str, Any]:
    """Do the work in a new process, and end all that it started. Returns the newest of each fact it sent."""
    reader, writer = os.pipe()
    pid = os.fork()
    if not pid:
        try:
            os.close(reader)
            os.setpgid(0, 0)
            work(Child(writer))
        except BaseException as error:
            report_error(module_job(""), error)
        os._exit(0)
    os.close(writer)
    said: dict[str, Any] = {}
    status = _follow(pid, reader, said)
    os.close(reader)
    with suppress(OSError):
        os.killpg(pid, signal.SIGKILL)
    for job in said.get("jobs") or ():
        if status is None:
            report(job, "timed out", problem=f"still running after {said['seconds']:g} s")
        elif os.WIFSIGNALED(status):
            report(job, "crashed", signal=os.WTERMSIG(status))
        else:
            report(job, "crashed", problem=f"its process ended early, with code {os.WEXITSTATUS(status)}")
    if status and not said.get("jobs"):
        report(module_job(""), "crashed", problem="the process that imported the suite ended early")
    return said


def _follow(pid: int, pipe: int, said: dict[str, Any]) -> int | None:
    """Returns the wait status, or None if the process was ended at its time limit."""
    deadline, unread, is_open = math.inf, b"", True
    while True:
        # A process that the child started may hold the pipe open, so its end cannot be waited for.
        is_ready = select.select([pipe] if is_open else [], [], [], 0.25 if is_open else 0.0005)[0]
        data = os.read(pipe, 1 << 16) if is_ready else b""
        is_open = is_open and (bool(data) or not is_ready)
        *lines, unread = (unread + data).split(b"\n")
        for facts in map(json.loads, lines):
            said.update(facts)
            if "seconds" in facts:
                deadline = time.monotonic() + (facts["seconds"] or math.inf)
        if data:
            continue
        ended, status = posix.waitpid(pid, os.WNOHANG)
        if ended:
            return status
        if time.monotonic() > deadline:
            os.kill(pid, signal.SIGKILL)
            posix.waitpid(pid, 0)
            return None
