"""The commands on the toy index. The scripts print their numbers, so that no test depends on the clock."""

import signal
import sqlite3
import time
from contextlib import closing, suppress

WINDOW = """
import tensorflow as tf
if tf.V < (2, 13):
    raise AttributeError("no such layer")
print("cost=%s" % ("nan" if tf.V >= (2, 18) else 50 if tf.V[1] == 14 else 1))
"""
FUNCTIONS = """
import tensorflow as tf
def track_rate():
    return 10 if tf.V >= (2, 15) else 100
"""
COST = ("--metric", r"cost=(\S+)")


def series(farm):
    with closing(sqlite3.connect(f"file:{farm.results / 'farm.db'}?mode=ro", uri=True)) as db:
        return [name for (name,) in db.execute("SELECT series FROM runs ORDER BY seq")]


def test_bisect_reports_both_steps_and_the_versions_without_a_value(farm):
    versions = "2.12.0,2.13.0,2.14.0,2.15.0,2.18.0"
    done = farm("bisect", "--scenario", farm.script(WINDOW), "--tf", versions, *COST, "--json")
    steps = [(t["before"], t["after"], t["change"], round(t["ratio"], 2)) for t in done.json["transitions"]]
    assert steps == [("2.13.0", "2.14.0", "slower", 50), ("2.14.0", "2.15.0", "faster", 0.02)]
    assert (done.code, done.json["conclusion"]) == (0, "changes")
    assert "No value on 2.12.0: AttributeError: no such layer" in done.out
    assert "No value on 2.18.0: the printed value is NaN" in done.out


def test_an_interrupted_search_resumes_and_a_finished_one_measures_again(farm):
    script = farm.script("import time\ntime.sleep(0.1)\nprint('cost=1')")
    command = ("bisect", "--scenario", script, "--tf", "2.13.0,2.14.0", *COST, "--json")
    with farm.start(*command) as process:
        stored = []
        while not stored and process.poll() is None:
            time.sleep(0.02)
            with suppress(sqlite3.OperationalError):
                stored = series(farm)
        process.send_signal(signal.SIGINT)
        process.communicate()
    resumed = farm(*command).json
    assert (resumed["conclusion"], len(set(series(farm)))) == ("never", 1)
    assert resumed["executed"] < farm(*command).json["executed"] == 6


def test_blame_names_the_dependency_behind_a_slowdown(farm):
    script = farm.script("import tensorflow, dep\nprint('cost=%d' % (9 if dep.V >= (2,) else 1))")
    found = farm("blame", "--scenario", script, "--good", "2.15.0", "--bad", "2.16.1", *COST, "--json").json
    assert (found["conclusion"], [each["package"] for each in found["culprits"]]) == ("found", ["dep"])


def test_a_baseline_fails_a_check_only_on_a_slowdown(farm):
    script = farm.script(FUNCTIONS, header='metric = "track_rate"\nhigher_is_better = true')

    def against(baseline, versions):
        flags = ("--tf", versions, "--baseline", baseline, "--repeat", 1, "--check", "--json")
        done = farm("matrix", "--scenario", script, *flags)
        return done.code, [check["standing"] for check in done.json["baseline"]]

    assert against("2.13.0", "2.14.0,2.15.0") == (1, ["same", "slower"])
    assert against("2.15.0", "2.14.0") == (0, ["faster"])


def test_a_baseline_that_compares_nothing_never_passes(farm):
    check = ("matrix", "--scenario", farm.script(WINDOW), "--check", "--tf", "2.13.0", *COST)
    assert farm(*check, "--baseline", "2.13.0").refused(2, "nothing to compare")
    done = farm(*check, "--baseline", "2.12.0")
    assert done.code == 3
    assert "the baseline has no value: AttributeError" in done.out


def test_a_matrix_shows_each_benchmarks_values(farm):
    printed = farm.script(WINDOW, "printed", header="metric = 'cost=(\\S+)'")
    scripts = ("-s", farm.script(FUNCTIONS), "-s", printed)
    out = farm("matrix", *scripts, "--tf", "2.14.0,2.15.0,2.18.0", "--repeat", 1).out
    rows = [" ".join(line.split()) for line in out.splitlines()]
    assert "case (track_rate) 100 10 10" in rows and r"printed (cost=(\S+)) 50 1 no value" in rows


def test_blame_keeps_to_its_budget(farm):
    ends = ("--good", "2.13.0", "--bad", "2.14.0", "--budget", "3s")
    done = farm("blame", "--scenario", farm.script(WINDOW), *COST, *ends, "--json")
    assert (done.code, done.json["conclusion"], done.json["culprits"]) == (3, "inconclusive", [])
    assert "raise --budget" in done.out and len(series(farm)) <= 6
