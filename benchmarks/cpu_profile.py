"""Where the machine's CPU time went during one farm command in Docker, and how much a goal would allow."""

import os
import resource
from dataclasses import dataclass
from pathlib import Path

from farm.model.run import Run
from farm.store.database import Store

CORES = len(os.sched_getaffinity(0))


@dataclass(frozen=True)
class Clock:
    machine: float
    children: float  # the ended processes that this one started, with theirs

    @classmethod
    def now(cls) -> "Clock":
        user, nice, system, _, _, irq, softirq = map(int, Path("/proc/stat").read_text().split()[1:8])
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        machine = (user + nice + system + irq + softirq) / os.sysconf("SC_CLK_TCK")
        return cls(machine, children.ru_utime + children.ru_stime)


def stored_runs(results: Path) -> list[Run]:
    with Store(results) as store:
        ids = store.query("SELECT id FROM runs")
        return [run for (each,) in ids if (run := store.run(each))]


def profile(wall: float, machine: float, own: float, runs: list[Run]) -> str:
    """`own` is the CPU time of farm and its tools. What runs in a container is not part of that."""
    fresh = [run.outcome.cpu_s or 0 for run in runs if not run.parent]
    forked = [run.outcome.cpu_s or 0 for run in runs if run.parent]
    parents = len({run.parent for run in runs if run.parent})
    parts = {
        f"{len(fresh)} fresh scripts": sum(fresh),
        f"{len(forked)} forked scripts": sum(forked),
        "farm and its builds": own,
        f"the engine, the kernel and the imports of {parents} parents": machine - own - sum(fresh + forked),
        "idle": CORES * wall - machine,
    }
    return "; ".join(f"{name}: {seconds:.0f} s" for name, seconds in parts.items())


def allowed(other_wall: float, goal: float) -> str:
    return f"the goal allows {CORES * other_wall / goal:.0f} s of CPU"
