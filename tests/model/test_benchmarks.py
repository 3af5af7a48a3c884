"""Which scripts are benchmarks."""

from dataclasses import replace

import pytest

from farm.model.scenario import Scenario

STEP = "import tensorflow as tf\ndef time_step():\n    tf.step(model)\n"
LOSS = "import tensorflow as tf\ndef track_loss():\n    return 1\n"
MAIN = "if __name__ == '__main__':\n"


@pytest.mark.parametrize(
    "code",
    [
        LOSS + "tf.fit(callbacks=[track_loss])",
        LOSS + MAIN + "    tf.fit(callbacks=[track_loss])",
        LOSS + "def main():\n    tf.fit(on_end=track_loss)\n" + MAIN + "    main()",
        LOSS + "HOOKS = {'end': track_loss}\n" + MAIN + "    tf.fit(HOOKS)",
        LOSS + MAIN + "    tf.fit(globals()['track_loss'])",
        LOSS + "def time_unused(): pass\n" + MAIN + "    tf.fit(track_loss)",
        LOSS + "def time_unused(): pass\nHOOKS = [track_loss]\n" + MAIN + "    tf.fit(HOOKS)",
        LOSS + "def main():\n    assert tf.works()\n" + MAIN + "    main()",
        LOSS + "def main():\n    tf.crash()\n" + MAIN + "    main()",
        LOSS + "tf.crash()",
        "def work(): pass\ndef time_step(): work()\n" + MAIN + "    if work(): raise ValueError",
        "model = [1]\n" + STEP + MAIN + "    tf.removed(model)",
        LOSS + "assert tf.works()",
        LOSS + "class Case(unittest.TestCase):\n    def test_it(self): tf.crash()",
        STEP + MAIN + "    time_step()",
        STEP + "for _ in range(3):\n    time_step()",
        "@hooks.register\ndef track_loss(): pass\n" + MAIN + "    hooks.train()",
        "text = '''\ndef time_step():\n    pass\n'''",
        "def time_step():\n    print 'Python 2'",
    ],
)
def test_a_reproducer_is_no_benchmark_whatever_its_functions_are_called(code):
    scenario = Scenario("s", code)
    assert (scenario.benchmarks, scenario.timed) == ([], False)


@pytest.mark.parametrize(
    "code",
    [
        STEP,
        "tf.seed(0)\nmodel = tf.Model()\nmodel.compile()\nassert model\nprint('ready')\n" + STEP,
        STEP + "model = tf.Model()\nfor _ in range(3):\n    model.add(1)\n",
        STEP + "def setup():\n    global model\n    model = 1\nsetup()\ntime_step.setup = setup",
        STEP + MAIN + "    print(timeit.timeit(time_step, number=3))",
        STEP + "def main():\n    print(timeit.timeit(time_step))\n" + MAIN + "    main()",
        STEP + MAIN + "    print('run this with farm')",
        "def work(): pass\ndef time_step(): work()\n" + MAIN + "    for _ in range(3): work()",
        "def time_axis(): return [1]\naxis = time_axis()\n" + STEP,
        "@tf.function(jit_compile=True)\ndef time_step(): pass\n" + MAIN + "    print(1)",
    ],
)
def test_a_script_that_only_defines_its_functions_and_their_data_is_one(code):
    assert Scenario("s", code).benchmarks == ["time_step"]


def test_a_header_or_a_flag_makes_one_but_leaves_callbacks_out():
    plain = Scenario("s", LOSS + STEP + "tf.fit(track_loss)\n" + MAIN + "    assert tf.works()")
    assert not plain.timed
    for asked in ({"metric": "time_step"}, {"asked_metric": "time_step.warmup"}, {"asked_metric": ""}):
        assert replace(plain, **asked).benchmarks == ["time_step"]
    assert Scenario("s", STEP + MAIN + "    time_step()", metric="time_step").benchmarks == ["time_step"]


def test_thousands_of_functions_are_found():
    scenario = Scenario("s", "".join(f"def time_f{number}():\n    pass\n" for number in range(5000)))
    assert len(scenario.benchmarks) == 5000


def test_a_failing_reproducer_with_a_callback_fails(farm):
    run = farm.one(
        LOSS + "def fit(callback):\n    raise ValueError('the bug')\n" + MAIN + "    fit(track_loss)"
    )
    assert (run["verdict"], run["reason"]) == ("fail", "ValueError: the bug")
