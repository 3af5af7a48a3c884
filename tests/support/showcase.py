"""A small store with one of everything that the pages can show."""

from dataclasses import replace

from farm.model.cell import Cell
from farm.model.errors import Reason
from farm.model.finding import Blame, Culprit, Finding, Point, Transition
from farm.model.run import Failure, Library, Outcome, Raised
from farm.model.scenario import Scenario
from farm.model.verdict import Pattern, Rule
from farm.store.database import MatrixEntry
from tests.support.bench_reports import SUITE, benchmark, cuda_report, report_of, small_report, store_report
from tests.support.made_up import CHATTER, VERSIONS, add, finding_of, history_from, outcome_of, raising

FIVE = ("2.9.3", "2.14.0", "2.16.1", "2.17.0", "2.21.0")
CODE = "import tensorflow as tf\n\n# Lists the devices.\nprint(tf.config.list_physical_devices('GPU'), 1)\n"
FACTORY = (
    "2024-05-01 10:00:09.000000: E xla/cuda_dnn.cc:9342] Unable to register cuDNN factory: one is registered"
)
NASTY = "</script><img src=x onerror=alert(1)> $\\frac{$ `|` ]]> \x1b[31m\x00 &amp; {{7*7}}"


def entries(results):
    return [MatrixEntry(r.scenario, r.cell, r.verdict, r.run.id) for r in results]


def sampled(store):
    rule = Rule((Pattern(match="Unable to register cuDNN factory"),))
    source = "https://github.com/tensorflow/tensorflow/issues/62075"
    scenario = Scenario(
        "factory", CODE, "Importing logs an error", source, reported={"tensorflow": "2.14.0"}, rule=rule
    )
    logs = [CHATTER + (FACTORY + "\n") * (version in ("2.14.0", "2.17.0")) for version in FIVE]
    return [add(store, scenario, v, outcome_of(False, 3 + n / 4, stderr=logs[n])) for n, v in enumerate(FIVE)]


def bisected(store):
    scenario = Scenario("window", CODE + "# window\n", "A convolution aborts on a zero-width input")
    order = [30, 0, 79, 15, 22, 26, 24, 23, 55, 42, 48, 52, 51]
    results = [add(store, scenario, VERSIONS[at], outcome_of(24 <= at < 52)) for at in order]
    finding = finding_of(results, VERSIONS)
    cells = (results[7].cell, results[6].cell)
    blame = Blame("window", *cells, "found", (Culprit("keras", "2.5.0", "2.6.0"),))
    first = replace(finding.transitions[0], blame=blame)
    store.add_finding(scenario, replace(finding, transitions=(first, finding.transitions[1])))
    store.add_blame(scenario, replace(blame, good=results[1].cell))


def stacks(store):
    scenario = Scenario(
        "sobel",
        CODE + "# sobel\n",
        "Status 1002",
        axis="cudnn",
        reduction="the same cuDNN call, made directly",
    )
    for cudnn in ("9.9.0.52", "9.20.0.48", "9.21.0.82"):
        libraries = (Library("libcudnn.so.9", "cudnn", cudnn, "nvidia-cudnn-cu12"),)
        outcome = outcome_of(False, libraries=libraries)
        if cudnn == "9.20.0.48":
            stray = Library(
                "libcudnn_engines_tensor_ir.so.9", "cudnn", "9.22.0.52", "nvidia-cudnn-cu12", True
            )
            trace = 'Traceback (most recent call last):\n  File "s.py", line 9\nRuntimeError: status 1002\n'
            failures = (Failure("main", Raised("RuntimeError", "status 1002")),)
            outcome = replace(
                outcome, libraries=(*libraries, stray), exit_code=1, failures=failures, stderr=trace
            )
        add(store, scenario, Cell("2.21.0", python="3.11", cuda="12.5", cudnn=cudnn), outcome)


def timed(store):
    scenario = Scenario("augment", "def time_augment():\n    pass\n", "Image augmentation")
    versions, points = VERSIONS[::4], []
    for order, at in enumerate((2, 19, 10, 6, 8, 9, 14, 12, 11), 1):
        level = 1.4 if 9 <= at < 12 else 0.011
        values = tuple(level * factor for factor in (0.9, 1 + at / 200, 1.2))
        outcomes = [outcome_of(False, metrics={"time_augment": value}) for value in values]
        runs = tuple(add(store, scenario, versions[at], outcome, series="s1").run.id for outcome in outcomes)
        measured = {"values": values, "estimate": values[1], "interval": values[::2], "level": level}
        points.append((at, Point(versions[at], "pass", order=order, runs=runs, **measured)))
    steps = (
        Transition("main", "2.8.0", "2.9.0", "slower", ratio=127, interval=(110, 140)),
        Transition("main", "2.11.0", "2.12.0", "faster", ratio=1 / 127, interval=(1 / 140, 1 / 110)),
    )
    found = tuple(point for _, point in sorted(points))
    finding = Finding("augment", "tensorflow", "cpu", "", "changes", tuple(versions), found, steps)
    store.add_finding(scenario, replace(finding, metric="time_augment", unit="s"))


def compared(store):
    scenario = Scenario("loss", CODE + "# loss\n", "The loss changes")
    printed = {
        "2.9.3": f"{NASTY} 1.5\n{list(range(500))}",
        "2.14.0": f"{NASTY} nan\n{list(range(500))}\n<script>alert(1)</script>",
        "2.16.1": ("0.25", "0.75"),
        "2.17.0": raising(Raised("Error", NASTY)),
        "2.21.0": f"{NASTY} 2.5\n{list(range(1, 501))}",
    }
    store.add_values(scenario, replace(history_from(store, scenario, printed), notes=(NASTY,)))


def benchmarked(store):
    odd = benchmark(f"{NASTY}({NASTY})", [1, 2, f"fails: {NASTY}"], FIVE[:3], unit=NASTY)
    store_report(store, report_of(odd, notes=(NASTY,)), "2025-01-01")
    store_report(store, report_of(odd), "2025-01-02")
    store_report(store, small_report(), "2025-01-03")
    store_report(store, cuda_report(), "2025-01-04", replace(SUITE, name="gpu_suite"))


def nasty(store):
    scenario = Scenario(
        f"=../{NASTY}", f"# {NASTY}\n", NASTY, "javascript:alert(1)", files={NASTY: b""}, metric=r"\$(\d+)\$"
    )
    failure = raising(Raised("Error", NASTY), stdout=f"{NASTY}\n$3$", wall_s=1.0, notes=(NASTY,))
    results = [
        add(store, scenario, "2.14.0", outcome_of(False, stdout="$3$")),
        add(store, scenario, "2.16.1", failure),
    ]
    store.add_finding(scenario, finding_of(results, ["2.14.0", "2.16.1"], symptom=NASTY, notes=(NASTY,)))
    return scenario


def fill(store):
    results = sampled(store)
    bisected(store)
    stacks(store)
    timed(store)
    compared(store)
    needs = Scenario("dataset", CODE + "# dataset\n", "A convolution inside Dataset.map", gpu="require")
    skip = Outcome(skip="needs a GPU", skip_reason=Reason.NEEDS_GPU)
    results += [add(store, needs, version, skip) for version in FIVE]
    flaky = Scenario("flaky", CODE + "# flaky\n", "A snapshot segfaults")
    results.append(add(store, flaky, "2.21.0", outcome_of(False)))
    store.add_matrix(entries(results[1:]))
    results[-1] = add(store, flaky, "2.21.0", outcome_of(True))
    store.add_matrix(entries(results))
