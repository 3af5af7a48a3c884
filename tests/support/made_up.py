"""Made-up results, stored through the store's own API, for measuring and testing what reads them."""

import itertools
import random
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from farm.model.cell import Cell, File, Lock
from farm.model.digest import digest
from farm.model.finding import Finding, Point, Transition
from farm.model.run import Failure, Limits, Outcome, Place, Run
from farm.model.scenario import Scenario
from farm.model.units import GIB, MIB
from farm.model.values import Tolerance, ValueHistory
from farm.model.verdict import Result
from farm.oracles.judgement import judgement_of
from farm.oracles.values.history import history_of, observe

PLACE = Place("docker", "sha256:" + "0" * 64, "A made-up processor", 2, 16 * GIB, 0)
VERSIONS = [f"2.{minor}.{patch}" for minor in range(20) for patch in range(4)]
CHATTER = "".join(
    f"2024-05-01 10:00:0{line}.000000: I tensorflow/core/platform/part_{line}.cc:182] {'Routine. ' * 10}\n"
    for line in range(8)
)
CRASH = (
    "2024-05-01 10:00:09.000000: F tensorflow/core/kernels/conv.cc:572] Check failed: cols > 0 (0 vs. 0)\n"
)

_serial = itertools.count()


def lock_of(cell, url="https://index.example/simple"):
    minor = cell.version.rpartition(".")[0]
    files = [
        File(cell.package, cell.version, "subject", "wheel", digest(cell), url=f"{url}/subject.whl"),
        File("python", "3.11.9", "python", "conda"),
        File("keras", f"{minor}.0", "dependency", "wheel"),
        *(File(f"package-{n}", "1.0", "dependency", "wheel", digest(n) * 2) for n in range(40)),
    ]
    return Lock(cell, tuple(files))


def outcome_of(fails, wall=3.0, **more):
    ending = {"signal": 6, "stderr": CHATTER + CRASH} if fails else {"exit_code": 0, "stderr": CHATTER}
    usage = {"wall_s": wall, "cpu_s": wall * 0.9, "peak_rss_bytes": int((400 + 20 * wall) * MIB)}
    return Outcome(**{**ending, **usage, "metrics": {"import": 2.5, "rest": 0.5}, **more})


def result_of(scenario, cell, outcome, lock=None, **more):
    """Each is newer than the one before. `more` overrides fields of the run."""
    serial = next(_serial)
    cell = Cell(cell, python="3.11") if isinstance(cell, str) else cell
    started = (datetime(2025, 1, 1, tzinfo=UTC) + timedelta(seconds=serial)).isoformat(
        timespec="milliseconds"
    )
    key = digest(scenario.digest, cell)
    run = Run(digest(serial, key)[:16], key, started, lock, "cpu", Limits(), PLACE, outcome)
    run = replace(run, **more)
    return Result(scenario.name, cell, run, judgement_of(run, scenario.rule))


def raising(raised, **more):
    return Outcome(1, failures=(Failure("main", raised),), **more)


def add(store, scenario, cell, outcome, **more):
    cell = Cell(cell, python="3.11") if isinstance(cell, str) else cell
    lock = None if outcome.skip or outcome.error else lock_of(cell)
    result = result_of(scenario, cell, outcome, lock and lock.digest, **more)
    store.adopt(scenario)
    store.add(scenario, result, lock)
    return result


def finding_of(results, versions, **more):
    """What a search would conclude from these results, which are in the order of testing."""
    points = sorted(
        (
            Point(
                r.cell.version, r.verdict, "main", n, r.judgement.reason, r.judgement.signature, (r.run.id,)
            )
            for n, r in enumerate(results, 1)
        ),
        key=lambda point: versions.index(point.version),
    )
    inferred, transitions = {}, []
    for before, after in itertools.pairwise(points):
        if before.verdict == after.verdict:
            between = versions[versions.index(before.version) + 1 : versions.index(after.version)]
            inferred |= dict.fromkeys(between if before.verdict != "skip" else (), before.verdict)
        else:
            change = "introduced" if after.verdict == "fail" else "fixed"
            commands = tuple(f"uv run --with tensorflow=={p.version} repro.py" for p in (before, after))
            link = f"https://github.com/tensorflow/tensorflow/compare/v{before.version}...v{after.version}"
            transitions.append(
                Transition("main", before.version, after.version, change, compare=link, reproduce=commands)
            )
    name = results[0].scenario
    finding = Finding(name, "tensorflow", "cpu", "SIGABRT", "changes", tuple(versions), tuple(points))
    command = f"farm bisect --scenario {name}"
    return replace(
        finding, **{"transitions": tuple(transitions), "inferred": inferred, "command": command, **more}
    )


def history_from(store, scenario, printed, tolerance=None):
    """Stores two runs of each version. `printed` gives it a text, an outcome, or a pair of them."""
    tolerance, observed = tolerance or Tolerance(), []
    for version, both in printed.items():
        both = both if isinstance(both, tuple) else (both, both)
        outcomes = [Outcome(0, stdout=each) if isinstance(each, str) else each for each in both]
        results = [add(store, scenario, version, outcome) for outcome in outcomes]
        observed.append(observe(version, results, scenario.code, tolerance))
    return history_of(ValueHistory(scenario.name, tolerance, (), axis="tensorflow"), observed)


def fill(store, scenarios, runs):
    """Each scenario fails on a window of the 80 versions, and has been bisected."""
    chance = random.Random(0)
    cells = [Cell(version, python="3.11") for version in VERSIONS]
    locks = [lock_of(cell) for cell in cells]
    names = [lock.digest for lock in locks]
    for number in range(scenarios):
        scenario = Scenario(f"scenario_{number}", f"import tensorflow\nprint({number})\n", f"Report {number}")
        first = chance.randrange(5, 40)
        last = first + chance.randrange(5, 30)
        newest = {}
        with store.transaction():
            store.adopt(scenario)
            for sample in range(runs // scenarios):
                at = sample % len(cells)
                outcome = outcome_of(first <= at < last, chance.uniform(3, 4))
                newest[at] = result_of(scenario, cells[at], outcome, names[at])
                store.add(scenario, newest[at], locks[at] if number == 0 else None)
            probes = dict.fromkeys((first + 2, 0, len(cells) - 1, first - 1, first, last - 1, last))
            if probes.keys() <= newest.keys():
                store.add_finding(scenario, finding_of([newest[at] for at in probes], VERSIONS))
