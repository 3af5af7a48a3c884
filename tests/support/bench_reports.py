"""Made-up answers of `farm bench`, for testing and measuring what shows them."""

import random
from dataclasses import replace
from itertools import pairwise

from farm.model.bench import BenchChange, Benchmark, BenchReport, Conditions, Timing, Variant
from farm.model.cell import Cell
from farm.model.explanation import ChangedCode, Explanation
from farm.model.finding import Blame, Culprit
from farm.model.scenario import Scenario
from tests.support.made_up import PLACE, add, outcome_of

RELEASES = ("2.13.1", "2.14.1", "2.15.1", "2.16.1", "2.17.0", "2.18.0")
SUITE = Scenario("suite", "def time_call():\n    pass\n", "A made-up suite")
CONDITIONS = Conditions(2, "cpu", PLACE, pythons=("3.11",), host="0a1b2c3d")
CUDAS = ("11.8", "12.2", "12.5")


def benchmark(name, values, versions=RELEASES, unit="s", **more):
    """A value that is a text is a state and its reason, such as "fails: ValueError"."""

    def timing(version, value):
        if isinstance(value, str):
            state, _, reason = value.partition(": ")
            return Timing(version, state, reason=reason)
        return Timing(version, "measured", value, tuple(sorted((value * 0.96, value * 1.05))), 5)

    timings = tuple(map(timing, versions, values))
    return Benchmark(name, name.partition("(")[0], unit, timings, **more)


def changes_of(each):
    """Every step of over 20%, and every new failure."""
    tested = [one for one in each.timings if one.state in ("measured", "fails")]
    for at, (old, new) in enumerate(pairwise(tested)):
        if not old.value:
            continue
        better = (one for one in tested[at + 2 :] if one.value and one.value < old.value * 1.2)
        recovered = next((one.version for one in better), None)
        step = BenchChange(each.name, "fails", old.version, new.version, variant=each.variant)
        if new.state == "fails":
            yield replace(step, reason=new.reason, recovered_in=recovered)
        elif not 1 / 1.2 < (ratio := new.value / old.value) < 1.2:
            step = replace(step, change="faster", ratio=ratio, interval=(ratio * 0.93, ratio * 1.07))
            yield replace(step, change="slower", recovered_in=recovered) if ratio > 1 else step


def report_of(*benchmarks, **more):
    changes = [change for each in benchmarks for change in changes_of(each)]
    changes.sort(key=lambda change: (not change.is_regression, -change.size))
    versions = tuple(one.version for one in benchmarks[0].timings)
    conclusion = "changes" if changes else "never" if len(versions) > 1 else "measured"
    report = BenchReport(
        "suite", "tensorflow", "tensorflow", versions, conclusion, benchmarks, tuple(changes), CONDITIONS, 0.1
    )
    return replace(report, **{"command": "farm bench suite.py", "executed": len(versions), **more})


def store_report(store, report, day=None, scenario=SUITE):
    """`day` is a date, such as "2025-01-31"."""
    store.adopt(scenario)
    store.add_bench(scenario, report)
    if day:
        newest = "(SELECT max(id) FROM documents)"
        store.query(f"UPDATE documents SET created = ? WHERE id = {newest}", f"{day}T03:00:00.000+00:00")


def with_a_cause(report):
    """Its first slowdown gets a blame and an explanation."""
    step = next(each for each in report.changes if each.change == "slower")
    cells = Cell(step.before), Cell(step.after)
    blame = Blame("suite", *cells, "found", (Culprit("keras", "2.15.0", "3.0.5"),))
    code = ChangedCode("keras/layers/layer.py", "Layer.__call__", "-    quick()\n+    slow()")
    explain = Explanation("suite", *cells, "found", "", "keras", "2.15.0", "3.0.5", (code,), cured="is fast")
    caused = replace(step, blame=blame, explain=explain)
    return replace(report, changes=tuple(caused if each is step else each for each in report.changes))


def small_report():
    """One of everything."""
    return with_a_cause(
        report_of(
            benchmark("Model.time_call(batch=1)", [9e-4, 9.1e-4, 9e-4, 1.9e-3, 1.95e-3, 1.9e-3]),
            benchmark("Model.time_call(batch=64)", [3e-3, 3e-3, 3.1e-3, 4.1e-3, 3e-3, 3.05e-3]),
            benchmark("Model.time_call(batch=512)", ["skipped: too large", 5e-3, 5e-3, 5.1e-3, 5e-3, 2.6e-3]),
            benchmark("Model.time_save", [0.2, 0.21, 0.2, 0.2, *["fails: ValueError: no .keras suffix"] * 2]),
            benchmark("peakmem_import", [4.1e8, 4.2e8, "untestable: no wheel", 6e8, 6e8, 6.1e8], unit="B"),
        )
    )


def cuda_report():
    levels = {"11.8": [1, 1, 1.02, "untestable: needs CUDA 12", *["untestable: needs CUDA 12"] * 2]}
    levels |= {"12.2": [1.3, 1.3, 1.3, 2.9, 2.9, 1.4], "12.5": ["fails: no kernel", 1.1, 1.1, 1.1, 1.12, 1.1]}
    benchmarks = [
        benchmark(
            name, [v if isinstance(v, str) else v * scale for v in levels[cuda]], variant=f"CUDA {cuda}"
        )
        for name, scale in (
            ("time_conv(size=64)", 1e-3),
            ("time_conv(size=256)", 9e-3),
            ("time_matmul", 2e-4),
        )
        for cuda in CUDAS
    ]
    return report_of(
        *benchmarks,
        variants=tuple(Variant(f"CUDA {cuda}", cuda=cuda) for cuda in CUDAS),
        conditions=replace(CONDITIONS, device="gpu", gpu="A made-up GPU"),
    )


def large_report(size, versions=RELEASES, seed=0):
    """Of each 20 benchmarks, 4 have no parameters, and the others belong to 3 functions. A fifth change."""
    shapes, noise, benchmarks = random.Random(0), random.Random(seed), []
    for number in range(size):
        group, place = divmod(number, 20)
        name = f"bench_part{group}.Case.time_plain_{place}"
        if place >= 4:
            function = "sum" if place < 6 else "sort" if place < 12 else "astype"
            name = f"bench_part{group}.Case.time_{function}(size={place * 100}, dtype='float32')"
        level, at = 10 ** shapes.uniform(-5, -3), shapes.randrange(1, len(RELEASES))
        step = shapes.choice([1] * 16 + [0.5, 1.3, 1.8, shapes.uniform(2, 9)])
        values = [level * noise.uniform(0.97, 1.03) * (step if n >= at else 1) for n in range(len(versions))]
        if number % 50 == 3:
            values[-1] = "fails: TypeError: unexpected keyword argument 'copy'"
        benchmarks.append(benchmark(name, values, versions))
    return report_of(*benchmarks)


def store_with_runs(store, report, scenario=SUITE, series="bench-1"):
    """With the partial runs that farm bench makes: three rounds, with 50 benchmarks in each run."""
    with store.transaction():
        for start in range(0, len(report.benchmarks), 50):
            for at, version in [*enumerate(report.versions)] * 3:
                own = {each.name: each.timings[at].value for each in report.benchmarks[start : start + 50]}
                metrics = {name: value for name, value in own.items() if value}
                add(
                    store,
                    scenario,
                    version,
                    outcome_of(False, metrics=metrics, only=tuple(own)),
                    series=series,
                )
        store_report(store, report, scenario=scenario)
