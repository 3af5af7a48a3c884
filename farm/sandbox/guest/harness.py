"""Measures the benchmarks that `benchmarks.json` asks for, and tells farm of each.

One process imports the suite, and forks another for each benchmark. So the import is paid for once, and
nothing that a benchmark leaves behind can change the next one's time. A run gives one value for each
benchmark, because the timings inside a process are not independent.
"""

from __future__ import annotations

import json
import os
import shutil
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Any

import _farm_base
from _farm_base import FOLDER, WORK
from _farm_cases import BenchCase, Child, Job, in_child, module_job, report

LEAST_SECONDS_TO_IMPORT = 60
MOST_BENCHMARKS = 15_000  # so that their reports fit in what the supervisor reads
SANDBOX_SECONDS = 0.6
STARTED = time.monotonic()

with open(FOLDER + "/benchmarks.json") as _file:
    REQUEST: dict[str, Any] = json.load(_file)
IMPORT_SECONDS = max(REQUEST["timeout"], LEAST_SECONDS_TO_IMPORT)
load: Callable[[dict[str, Any], Child, Callable[[list[BenchCase]], None]], None]
load = import_module(REQUEST["loader"]).load


def can_fork() -> bool:
    """A child has none of its parent's threads, and would wait for them for ever.

    TensorFlow starts its threads at the first op. OpenBLAS ends its own before a fork, so one is made first.
    """
    in_child(lambda child: None)
    return len(os.listdir("/proc/self/task")) == 1


def files_here() -> set[str]:
    return {entry.path for folder in (WORK, os.path.dirname(FOLDER)) for entry in os.scandir(folder)}


def remove_all_but(kept: set[str]) -> None:
    for path in () if REQUEST["keeps_files"] else files_here() - kept:
        if os.path.isdir(path) and not os.path.islink(path):
            shutil.rmtree(path, ignore_errors=True)
        else:
            os.remove(path)


def serve(
    jobs: list[Job], with_case: Callable[[str, Callable[[BenchCase, Child], object], Child], object]
) -> None:
    """Run each job in a child. `with_case` finds a job's case in that child, and passes it to the action."""
    at_first = files_here()
    # A run of a few benchmarks is mostly its start. So they are measured again for about that long.
    deadline = 2 * time.monotonic() - STARTED + SANDBOX_SECONDS
    for cache in dict.fromkeys(job["cache"] for job in jobs):
        group = [job for job in jobs if job["cache"] == cache]
        if cache:
            prepare = partial(BenchCase.prepare, jobs=group)
            if not in_child(partial(with_case, group[0]["name"], prepare)).get("is_prepared"):
                group = []
        prepared = files_here()
        for _ in range(REQUEST["turns"]):
            started, again = time.monotonic(), []
            for job in group:
                said = in_child(partial(with_case, job["name"], BenchCase.measure))
                remove_all_but(prepared)
                again += [job] if said.get("is_measured") and job["unit"] == "s" else []
            group = again
            if 2 * time.monotonic() - started > deadline:
                break
        remove_all_but(at_first)


def import_and_serve(broken: list[str], child: Child) -> None:
    _farm_base.MAIN_PID = os.getpid()  # this process tells how long the import takes

    def use(cases: list[BenchCase]) -> None:
        jobs, by_name = [case.job for case in cases], {case.job["name"]: case for case in cases}
        if len(jobs) > MOST_BENCHMARKS:
            problem = (
                f"it has {len(jobs):,} benchmarks, and farm takes {MOST_BENCHMARKS:,}: choose with --bench"
            )
            report(module_job(""), "no value", problem=problem)
        elif REQUEST["only"] == []:
            for job in jobs:
                report(job, "listed")
        elif can_fork():
            serve(jobs, lambda name, action, own: action(by_name[name], own))
        elif len(jobs) == 1 and not jobs[0]["cache"] and not jobs[0]["is_a_peak"]:
            cases[0].measure(child)
        else:
            child.send(unserved=jobs, variables=dict(os.environ))

    load({**REQUEST, "broken": broken, "import_seconds": IMPORT_SECONDS}, child, use)


def serve_unimported(jobs: list[Job], *, is_forked: bool) -> None:
    """For a suite whose import starts threads. Each child imports it again."""
    modules = {job["name"]: job["module"] for job in jobs}

    def with_case(name: str, action: Callable[[BenchCase, Child], object], child: Child) -> None:
        def use(cases: list[BenchCase]) -> None:
            for case in cases:
                case.job["is_forked"] = is_forked
                action(case, child)

        own = {"only": [name], "modules": [modules[name]], "broken": [], "import_seconds": IMPORT_SECONDS}
        load({**REQUEST, **own}, child, use)

    serve(jobs, with_case)


def import_the_subject_and_serve(jobs: list[Job], variables: dict[str, str], child: Child) -> None:
    """The package under test is most of the import, and seldom starts threads by itself."""
    os.environ.update(variables)
    child.send(seconds=IMPORT_SECONDS)
    for name in import_module("sitecustomize").subject_modules():
        with suppress(ImportError):
            import_module(name)
    if can_fork():
        child.send(seconds=None, is_served=True)
        serve_unimported(jobs, is_forked=True)


def main() -> None:
    # A script finds the modules beside it first. Those of a suite must not hide installed ones.
    sys.path.insert(len(sys.path) if REQUEST["modules"] or REQUEST["package"] else 0, WORK)
    broken: list[str] = []
    while True:  # an import that crashes or hangs costs only the benchmarks of that module
        said = in_child(partial(import_and_serve, broken))
        ended = said.get("jobs")
        if not ended or ended[0]["name"] or ended[0]["module"] in broken:
            break
        broken.append(ended[0]["module"])
    jobs = said.get("unserved")
    if jobs and not in_child(partial(import_the_subject_and_serve, jobs, said["variables"])).get("is_served"):
        serve_unimported(jobs, is_forked=False)


if __name__ == "__main__":
    main()
