"""Which functions two sides' profiles name, on made-up samples."""

import random
from collections import Counter
from dataclasses import replace

import pytest

from farm.explain.new_time import Function, Recorded
from farm.explain.profiles import compared
from farm.report.explanation import profile_lines

ENTRY = [Function("time_it", "", "scenario.py"), Function("entry", "lib", "lib/api.py")]


def frames(stack):
    """Such as "a b@lib/other.py"."""
    parts = (each.partition("@") for each in stack.split())
    own = [
        Function(name, "", "")
        if path == "libc"
        else Function(name, path.split("/")[0] or "lib", path or "lib/core.py")
        for name, _, path in parts
    ]
    return [*ENTRY, *own]


def profile(good, bad, samples=400, seed=0, **facts):
    """Each side has the seconds of each stack."""
    chance = random.Random(seed)

    def run(side):
        drawn = Counter(chance.choices(list(side), list(side.values()), k=samples))
        stacks = [(number, frames(stack)) for stack, number in drawn.items()]
        return replace(Recorded("py-spy", sum(side.values()), stacks), **facts)

    ratio = sum(bad.values()) / sum(good.values())
    return compared(*([run(side) for _ in range(3)] for side in (good, bad)), [ratio]).profile


def names(found):
    return [each.name for each in found.functions]


def test_the_function_that_grew_is_named_and_not_the_largest():
    found = profile({"big": 8, "outer small": 1}, {"big": 8, "outer small": 6})
    assert names(found) == ["small"]
    (line,) = profile_lines(found)
    assert line.startswith("most of the new time (about ") and line.endswith("small, in lib (lib/core.py)")


def test_two_functions_share_the_new_time():
    found = profile({"a": 1, "b": 1, "c": 2}, {"a": 7, "b": 5, "c": 2})
    assert names(found) == ["a", "b"]
    assert [each.share for each in found.functions] == pytest.approx([0.6, 0.4], abs=0.1)


def test_a_new_function_that_only_took_over_old_work_is_not_named():
    assert names(profile({"old_name": 6, "check": 1}, {"new_name": 6, "check": 5})) == ["check"]


def test_a_function_that_moved_is_the_same_function():
    good = {"unique@lib/lib/sets.py": 6, "sort<double>@lib/core/_m.cpython-39.so": 3}
    bad = {"unique@lib/_lib/_sets_impl.py": 6, "sort<float>.isra.0@lib/_core/_m.cpython-312.so": 9}
    (hot,) = profile(good, bad).functions
    assert (hot.name, hot.is_native, hot.caller) == ("sort", True, "entry")
    assert hot.share == pytest.approx(1, abs=0.2)


def test_time_that_is_spread_over_what_a_function_calls_names_it_and_not_a_decorator():
    good = {f"layer dispatch.<locals>.handle f{number}": 1 for number in range(20)} | {"rest": 20}
    (hot,) = profile(good, {stack: 3 if " " in stack else 20 for stack in good}).functions
    assert (hot.name, hot.spent) == ("layer", "calls")


@pytest.mark.parametrize("seed", range(10))
def test_noise_names_no_function(seed):
    good = {f"f{number}": 1 for number in range(30)}
    found = profile(good, dict.fromkeys(good, 1.15), samples=100, seed=seed)
    assert (found.conclusion, found.functions) == ("spread", ())


def test_a_wait_counts_for_the_function_that_waits():
    wait = "run@lib/x.so nsync::nsync_cv_wait@lib/x.so syscall@libc"
    found = profile({wait: 1, "a": 1}, {wait: 9, "a": 1})
    assert names(found) == ["run"] and "waits there for other threads" in profile_lines(found)[0]


def test_a_slowdown_that_the_profiled_calls_lack_is_not_seen():
    found = profile({"a": 1}, {"a": 3}, seconds=1, skips_setup=True)
    assert (found.conclusion, found.functions) == ("not seen", ())
