"""A benchmark or a test that never ran does not pass."""

import pytest

from farm.model.scenario import Scenario
from farm.model.source import Source
from farm.model.uncalled import uncalled_benchmarks, uncalled_functions

TF = "import tensorflow as tf\n"
SUITE = (
    "class Suite:\n    def setup(self):\n        self.x = 1\n    def time_append(self):\n        tf.gone()\n"
)
SMALL = "def time_small():\n    pass\n"
MAIN = "if __name__ == '__main__':\n    "


def test_a_benchmark_class_is_run(farm):
    done = farm("matrix", farm.script(TF + SUITE), "--tf", "2.14.0", "--repeat", 1, "--check", "--json")
    assert (done.code, done.verdicts) == (1, ["fail"])
    assert "(in Suite.time_append)" in done.runs[0]["reason"]


def test_what_runs_beside_them_has_a_gap(farm):
    others = "def time_sum(n):\n    pass\ntime_sum.params = [1, 2]\ndef mem_list():\n    return []\n"
    others += "def skip():\n    raise NotImplementedError\ndef time_new():\n    pass\ntime_new.setup = skip\n"
    run = farm.one(TF + "def track_one():\n    return 1\n" + others, "--repeat", 1)
    assert run["verdict"] == "pass" and "defines time_new, which" in run["gaps"][0]["text"]

    tests = "def test_plain():\n    pass\ndef test_speed(benchmark):\n    benchmark(tf.gone)\n"
    tests += "def test_step(x, y):\n    return x\ndef test_case(n):\n    assert n\n"
    run = farm.one(TF + tests)
    assert run["verdict"] == "pass" and "defines test_speed and test_case, which" in run["gaps"][0]["text"]


@pytest.mark.parametrize(
    ("code", "names"),
    [
        (SMALL + SUITE + "assert tf.works()", ["time_small", "Suite.time_append"]),
        (SUITE + "class Large(Suite):\n    size = 2\n" + MAIN + "print('use asv')", []),
        (SUITE + "    def time_other(self): pass\nSuite().time_other()", ["Suite.time_append"]),
        ("class S:\n    params = [1]\n    def peakmem_a(self, n): model.eval()", []),
        ("def timeraw_import():\n    return 'import tf'", []),
        ("async def time_wait(): pass\n" + SMALL, ["time_wait"]),
        (SMALL + "def test_it():\n    tf.check()", ["test_it"]),
        ("@tf.function\ndef step(x):\n    return tf.add(x, x)", ["step"]),
        ("class Repro:\n    def run(self):\n        tf.gone()", ["Repro.run"]),
        ("tf.seed(0)\nx = tf.ones(3)\ndef check():\n    assert x", ["check"]),
        # Ordinary scripts.
        (SMALL, []),
        (SUITE + "Suite().time_append()", []),
        (SUITE + "for name in dir(Suite):\n    getattr(Suite(), name)()", []),
        ("class Log(tf.Callback):\n    def track_loss(self): pass\ntf.fit(Log())", []),
        ("def mem_usage():\n    return tf.memory()\ndef time_it(function):\n    function()\ntf.fit()", []),
        ("def time_a():\n    tf.a()\nprint(timeit.timeit('time_a()', 'from __main__ import time_a'))", []),
        ("class Model(tf.Removed):\n    def call(self, x):\n        return tf.add(x, x)", []),
        ("@tf.function(removed=True)\ndef step(x):\n    return x", []),
        ("def show(x):\n    print(x)\ny = tf.ones(3)", []),
        ("def main():\n    assert tf.works()\n" + MAIN + "main()", []),
    ],
)
def test_which_definitions_are_never_called(code, names):
    source, measured = Source(code), Scenario("s", code).benchmarks
    assert (
        uncalled_benchmarks(source, measured) or ([] if measured else uncalled_functions(source))
    ) == names
