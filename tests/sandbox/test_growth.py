"""Memory that grows: the trend of made-up curves, and planted scripts in a sandbox."""

import math
import re
from dataclasses import replace

import pytest

from farm.model.errors import Reason
from farm.model.run import Growth, Outcome
from farm.model.verdict import Pattern, Rule
from farm.oracles.judgement import judgement_of
from farm.sandbox.guest.growth import MIB, trend_of
from farm.sandbox.outcomes import _with_trend
from farm.store.database import Store

HEADER = 'symptom = { kind = "growth" }'


def curve(mebibytes, seconds):
    times = [step / 20 for step in range(seconds * 20)]
    sizes = [mebibytes(time) * MIB for time in times]
    return list(zip(times, sizes, sizes, range(len(times)), range(len(times)), strict=True))


@pytest.mark.parametrize(
    ("mebibytes", "seconds", "trend"),
    [
        (lambda t: 30 * t, 5, "grows"),
        (lambda t: t, 30, "grows"),
        (lambda t: 50 * int(t / 2), 20, "grows"),  # a step in each epoch
        (lambda t: 5 * t + 200 * (t % 1), 20, "grows"),  # under large temporary arrays
        (lambda t: 40 * math.sqrt(t), 20, "grows"),  # each turn is slower than the last
        (lambda t: 3 * t + 4 * (t % 14), 60, "grows"),  # with garbage that is collected now and then
        (lambda t: 100, 5, "level"),
        (lambda t: 300 * (t > 3), 10, "level"),
        (lambda t: 50 * min(t, 6), 10, "level"),
        (lambda t: 100 * (t % 2), 12, "level"),
        (lambda t: 500 * (1 - math.exp(-t / 4)), 12, "unclear"),
        (lambda t: 50 * min(t, 8), 10, "unclear"),
        (lambda t: 300 * (t > 9), 10, "unclear"),
        (lambda t: 300 * t, 2, "unclear"),
        (lambda t: 5 * t, 6, "unclear"),  # as the first steps of a model do
        (lambda t: 5 * t - 30 * (t > 13), 15, "unclear"),  # a leak, just after garbage was collected
        (lambda t: 100, 2, "unclear"),
    ],
)
def test_the_trend_of_a_curve(mebibytes, seconds, trend):
    assert trend_of(curve(mebibytes, seconds))["trend"] == trend


@pytest.mark.parametrize("period", [0.3, 1, 2.5, 4, 7, 11, 15])
def test_a_saw_tooth_never_grows(period):
    samples = curve(lambda t: 100 * (t % period), 60)
    assert all(trend_of(samples[:end])["trend"] != "grows" for end in range(400, 1200, 10))


def test_a_leak_that_slows_down_counts_if_it_reached_the_memory_limit():
    samples = curve(lambda t: 600 * min(t, 5) + 250 * max(t - 5, 0), 9)
    assert [trend_of(samples, at_the_limit)["trend"] for at_the_limit in (False, True)] == [
        "unclear",
        "grows",
    ]


def test_the_slope_is_measured():
    assert trend_of(curve(lambda t: 30 * t, 20))["bytes_per_s"] == pytest.approx(30 * MIB, rel=0.02)


def test_filling_one_block_is_no_growth_and_sleeping_is_not_level():
    filling = [(time, resident, 0, *rest) for time, resident, _, *rest in curve(lambda t: 100 * t, 10)]
    asleep = [(time, 0, 0, 0, 0) for time, *_ in filling]
    assert [trend_of(each)["trend"] for each in (filling, asleep)] == ["unclear", "unclear"]


@pytest.mark.parametrize(("slope", "trend"), [(10, "unclear"), (50, "grows")])
def test_without_a_loop_in_the_script_much_more_is_needed(slope, trend):
    samples = [(*sample[:-1], 0) for sample in curve(lambda t: slope * t, 25)]
    assert trend_of(samples)["trend"] == trend


def loop(head, body="kept.append(b'x' * (1 << 20))"):
    return f"import time\nkept = []\n{head}:\n    {body}\n    time.sleep(0.02)"


def test_an_endless_leak_is_ended_early_and_its_slope_is_stated(any_farm):
    run = any_farm.one(loop("while True"), "--timeout", "15s", header=HEADER)
    assert (run["verdict"], run["signature"]["kind"], run["failures"]) == ("fail", "growth", [])
    assert run["wall_s"] < 14 and "MiB/s" in run["reason"]
    with Store(any_farm.results) as store:
        stored = store.run(run["id"])
    assert 20 * MIB < stored.outcome.growth.bytes_per_s < 60 * MIB
    for slope, verdict in (("10 MiB/s", "fail"), ("1GB/s", "other")):
        assert judgement_of(stored, Rule((Pattern("growth", slope),))).verdict == verdict
    assert judgement_of(stored, Rule()).verdict == "skip"  # it never reached its end
    unmeasured = replace(stored, outcome=replace(stored.outcome, growth=None))
    assert judgement_of(unmeasured, Rule((Pattern("growth"),))).verdict == "skip"


@pytest.mark.slow
def test_planted_scripts(farm):
    (farm.folder / "large_library.py").write_text(loop("for _ in range(220)"))
    cases = {
        "leak": (loop("for _ in range(250)"), "fail"),
        "cache": (loop("while True", "kept = [*kept[-40:], b'x' * (1 << 20)]"), "pass"),
        "library": ("import large_library", "skip"),
        "short": (loop("for _ in range(20)"), "skip"),
        "raises": ("1 / 0", "other"),
    }
    flags = [f"--scenario={farm.script(code, name, HEADER)}" for name, (code, _) in cases.items()]
    done = farm("matrix", *flags, "--tf", "2.14.0", "--json")
    assert done.verdicts == [verdict for _, verdict in cases.values()]
    assert done.runs[1]["wall_s"] < 50
    with Store(farm.results) as store:
        (short,) = store.results("short", store.scenario("short").digest)
    assert short.reason_code == Reason.TOO_SHORT


def test_a_hang_is_still_a_timeout(farm):
    run = farm.one("import time; time.sleep(60)", "--timeout", "4s", header=HEADER)
    assert (run["verdict"], run["signature"]["kind"]) == ("other", "timeout")


def test_a_fast_leak_may_reach_the_limit(any_farm):
    run = any_farm.one(
        loop("while True", "kept.append(b'x' * (4 << 20))"), "--memory", "400MB", header=HEADER
    )
    assert (run["verdict"], run["signature"]["kind"]) == ("fail", "growth")


def test_the_match_of_growth_is_a_slope(farm):
    script = farm.script("pass", header='symptom = { kind = "growth", match = "x" }')
    assert farm("run", "--scenario", script, "--tf", "2.14.0").refused(2, "remove `match`")


@pytest.mark.slow
def test_a_search_states_the_slope(farm):
    leaks = "kept.append(b'x' * (1 << 20) if tf.V >= (2, 15) else None)"
    script = farm.script(f"import tensorflow as tf\n{loop('while True', leaks)}", header=HEADER)
    done = farm("bisect", "--scenario", script, "--tf", "2.14.0,2.15.0", "--timeout", "10s")
    assert "introduced in 2.15.0" in done.out and "MiB/s" in done.out


@pytest.mark.slow
def test_triage_does_not_take_a_far_slower_leak_for_the_reported_one(farm):
    code = loop("while True", "kept.append(b'x' * (4_000_000 if tf.V < (2, 15) else 200_000))")
    text = f"TensorFlow version: 2.14.0\n\nA memory leak.\n\n```python\nimport tensorflow as tf\n{code}\n```"
    flags = ("--no-sandbox", "--tf", "2.14.0,2.15.0", "--timeout", "15s", "--json")
    done = farm("triage", "-", *flags, stdin=text)
    (found,) = done.json["reports"]
    assert (found["status"], "a much smaller one left" in found["reason"]) == ("fails differently", True)
    assert re.search(r'# symptom = .*"growth", match = "[0-9.]+ MiB/s"', found["comment"])


@pytest.mark.parametrize("python", ["3.7", "3.14"])
@pytest.mark.slow
def test_the_oldest_and_the_newest_python(farm, python):
    run = farm.one(loop("while True"), "--python", python, "--timeout", "15s", header=HEADER)
    assert (run["verdict"], run["signature"]["kind"]) == ("fail", "growth")


@pytest.mark.parametrize(
    ("growth", "advice"),
    [
        (Growth("unclear", MIB, 4), "in a loop for 30 s"),
        (Growth("unclear", MIB, 31.5), "on an idle machine"),
        (Growth("unclear", MIB, 31.5, was_stopped=True), "raise --timeout"),
    ],
)
def test_an_unclear_trend_gets_advice_that_was_not_followed_already(growth, advice):
    assert _with_trend(Outcome(0, growth=growth)).idle.endswith(advice)
