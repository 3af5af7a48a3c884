"""Reports about a wrong value: which value is looked for, and which is the right one."""

import contextlib
import io
import json

import pytest

from farm.model.run import Outcome
from farm.oracles.values.reported import times_printed
from farm.triage.reading.wording import objects_to_a_result
from tests.triage.reading.reading import imported, scenario, tree

TF = "import numpy as np\nimport tensorflow as tf\n"
ONE_PRINT = "print(tf.cumsum([1.5, 2.5]).numpy())"


def fence(text):
    return f"```\n{text}\n```\n"


def report(code, after="", title="The result of an op"):
    return f"# {title}\n\nTensorFlow version: 2.14.0\n\n{fence(TF + code)}\n{after}"


def values(text):
    rule = scenario(text).rule
    assert len(rule.wrong_values) == len(rule.symptom)
    return *rule.wrong_values, rule.expected


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        (fence("[1.5 2.5]"), None),
        (fence("2024-01-01 00:00:00.000001: W tensorflow/a.cc:3] no TensorRT\n2.14.0\n[1.5 2.5]"), None),
        (f"NumPy gives:\n{fence('[1.5 4. ]')}But I get:\n{fence('[1.5 2.5]')}", None),
        (f"### Expected Results\n{fence('[1.5 4. ]')}### Actual Results\n{fence('[1.5 2.5]')}", "[1.5 4. ]"),
        ("### Expected Results\n[1.5 4. ]\n### Actual Results\n[1.5 2.5]", "[1.5 4. ]"),
        (fence("Output:\n[1.5 2.5]\n\nExpected output:\n[1.5 4. ]"), "[1.5 4. ]"),
        (fence("[1.5 2.5]  <-- should be [1.5 4. ]"), "[1.5 4. ]"),
        ("**Actual:** `[1.5 2.5]`\n**Expected:** `[1.5 4. ]`", "[1.5 4. ]"),
        (fence("TF: [1.5 2.5]\nNumPy: [1.5 4. ]"), None),
        ("It returns [1.5 2.5] instead of [1.5 4. ].", "[1.5 4. ]"),
        ("I expected `[1.5 4. ]`, but got `[1.5 2.5]`.", "[1.5 4. ]"),
        ("NumPy returns [1.5 4. ], while TensorFlow returns [1.5 2.5].", None),
        ("It gives [1.5 2.5]. With 2.12 it gave [1.5 4. ].", None),
        (fence("[1.5 2.5]") + "The last one should be 4.", None),
        (fence("[1.5 2.5]") + "A workaround:\n" + fence("print(tf.ones(2))") + fence("[1. 1.]"), None),
        (f"### Failure after conversion\n{fence('[1.5 2.5]')}", None),
    ],
)
def test_the_wrong_value_is_told_from_the_others(after, expected):
    assert values(report(ONE_PRINT, after)) == ("[1.5 2.5]", expected)


@pytest.mark.parametrize(
    ("code", "found"),
    [
        ("print(tf.sign(2.0))  # prints nan, expected 1.0", ("nan", "1.0")),
        ("print(tf.sign(2.0))\n# Output: 0.0", ("0.0", None)),
        ("y = tf.sign(2.0)  # returns None, and should be 1.0", ("None", "1.0")),
    ],
)
def test_a_value_in_a_comment(code, found):
    assert values(report(code)) == found


@pytest.mark.parametrize(
    ("code", "after"),
    [
        (ONE_PRINT + "  # should be [1.5 4. ]", ""),
        (ONE_PRINT + "  # [1.5 4. ]", "It should be [1.5 4. ], and it is not."),
        (ONE_PRINT, f"NumPy gives:\n{fence('[1.5 4. ]')}"),
        (ONE_PRINT, "It returns 2 rows, and it should not return nan."),
        (ONE_PRINT, f"With one flag:\n{fence('[1.5 2.5]')}With the other:\n{fence('[1.5 4. ]')}"),
        (ONE_PRINT, f"Then it crashes.\n{fence('[1.5 4. ]')}"),
        ('print("GPUs:", len(tf.config.list_physical_devices("GPU")))', fence("GPUs: 0")),
        ('import time\nt = time.time()\ntf.ones(9)\nprint("took", time.time() - t)', fence("took 3.2345")),
        ("x = tf.random.normal([2])\nprint(x.shape)\nprint(tf.abs(x))", fence("(2,)\n[0.1234 0.5678]")),
        ("print(tf.keras.layers.Dense(1)(tf.ones([1, 1])))", "It gives 0.1234."),
        ("print(tf.sign(0.0))\nprint(tf.sign(2.0))\nprint(tf.sign(3.0))", "It returns 0."),
        ("x = tf.constant([1, 2])\nprint(x)\nprint(tf.abs(x))", f"For this input:\n{fence('[1 2]')}"),
        ("x = tf.ones([2])\nprint(x.shape)  # (2,)\nprint(tf.abs(x))", "The values are wrong."),
        ("print(tf.abs(1))  # 1\nprint(tf.abs(2))", "The values are wrong."),
    ],
)
def test_what_would_mislead_is_no_symptom(code, after):
    assert scenario(report(code, after)).rule.symptom == ()


def test_of_a_random_result_only_a_nan_is_kept():
    pasted = fence("tf.Tensor([0.53 nan], shape=(2,), dtype=float32)")
    assert values(report("print(tf.sqrt(np.random.randn(2)))", pasted, "sqrt gives NaN")) == ("nan", None)


@pytest.mark.parametrize(
    ("title", "words", "kind"),
    [
        ("Error for inputs of different shapes", "", "exception"),
        ("A misleading message", "It should raise an error that names the axis.", "exception"),
    ],
)
def test_a_value_that_was_printed_before_an_exception(title, words, kind):
    log = fence("[1.5 2.5]\nTraceback (most recent call last):\nValueError: the axis is out of range")
    assert scenario(report(ONE_PRINT, f"{words}\n{log}", title)).rule.symptom[0].kind == kind


def test_seeded_numbers_are_not_random():
    code = "np.random.seed(0)\nprint(tf.sqrt(np.random.rand()).numpy())"
    assert values(report(code, fence("0.7408"))) == ("0.7408", None)


def test_a_wrong_value_that_is_not_shown_is_still_known_to_be_the_complaint():
    symptom = imported(report(ONE_PRINT, title="cumsum gives a wrong result")).symptom
    assert (symptom.rule.symptom, symptom.unseen, symptom.metric) == ((), "a wrong value", None)


def notebook(*cells):
    def cell(source, shown):
        outputs = [{"output_type": "execute_result", "data": {"text/plain": shown}}] if shown else []
        return {"cell_type": "code", "source": source, "outputs": outputs}

    return json.dumps({"cells": [cell(*each) for each in cells]})


def shows(text, change=("", "")):
    """Whether the imported script prints the wrong value. `change` stands for a fix of the library."""
    made = scenario(text)
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(made.code.replace(*change), {})
    return any(times_printed(each, Outcome(stdout=printed.getvalue())) for each in made.rule.wrong_values)


@pytest.mark.parametrize(
    "text",
    [
        fence(">>> import numpy as np\n>>> np.floor([0.5])\narray([0.])\n>>> np.rint([0.5])\narray([0.])"),
        fence(
            "In [1]: import numpy as np\n\nIn [2]: np.rint([[.5],[2]])\nOut[2]:\narray([[0.],\n       [2.]])"
        ),
        notebook(("import numpy as np\nnp.__version__", "'1.26.0'"), ("np.rint([0.5])", "array([0.])")),
        fence("import numpy as np\nprint(np.rint(0.5))  # 0.0, and should be 1.0"),
        fence("import numpy as np\nnp.rint(0.5)  # 0.0 is wrong"),
        fence("import numpy as np\ny = np.rint(0.5)") + "It gives 0.0 instead of 1.0.",
        fence("import pandas as pd\nimport numpy as np\npd.DataFrame({'a': np.rint([0.5, 2])})")
        + fence("     a\n0  0.0\n1  2.0"),
    ],
)
def test_the_script_prints_the_value_until_the_bug_is_fixed(text):
    assert shows(text)
    assert not shows(text, ("np.rint", "np.ceil"))


def test_only_expressions_with_a_result_are_shown():
    quiet = '"""A note."""\ntf.random.set_seed(1)\nmodel = tf.keras.Model()\nmodel.fit()\n'
    quiet += "for i in [1]:\n    tf.abs(i)\n"
    code = imported(report(quiet + "tf.abs(-2)", fence("-2"))).code
    assert tree(code) == tree(f"import sys\n{TF}{quiet}sys.displayhook(tf.abs(-2))")


def test_a_reference_library_is_left_out_with_what_it_printed():
    theirs = 'import torch\nx = torch.tensor([2.5])\nprint("theirs", torch.floor(x))\n'
    ours = 'x = tf.constant([2.5])\nprint("ours", tf.floor(x).numpy())'
    account = imported(report(theirs + ours, fence("theirs tensor([2.])\nours [3.]")))
    assert tree(account.code) == tree(TF + ours)
    assert (account.symptom.rule.symptom, "ours [3.]" in account.symptom.values) == ((), True)
    assert (account.dependencies, len(account.references)) == (("tensorflow",), 1)


def test_the_output_of_a_block_with_only_the_reference_is_not_the_wrong_value():
    theirs = fence("import torch\nprint('sum', torch.cumsum(torch.tensor(x), 0).numpy())")
    code = "x = [1.5, 2.5]\nprint(tf.cumsum(x).numpy())"
    account = imported(report(code, f"{theirs}{fence('[1.5 4. ]')}"))
    assert (account.dependencies, account.symptom.rule.symptom) == (("tensorflow",), ())


def test_output_that_reads_like_a_call_of_tensorflow_is_a_value():
    after = f"It gives:\n{fence('tf.TensorShape([3])')}"
    assert values(report("print(tf.ones([2]).shape)", after)) == ("tf.TensorShape([3])", None)


def test_a_very_long_line_is_cut_between_two_numbers():
    match, _ = values(report(ONE_PRINT, fence(f"[{' '.join(['0.123456'] * 200)}]")))
    assert match.endswith(" 0.123456 ...")


def test_a_line_of_unknown_words_that_ends_in_brackets_is_a_part_of_the_output():
    pasted = "[1.5 2.5]\n<Summary [1.5]>"
    assert values(report(f"{ONE_PRINT}\nprint(tf.describe(1))", fence(pasted))) == (pasted, None)


def test_a_reference_that_the_check_needs_is_installed():
    code = "import jax.numpy as jnp\na = tf.floor(2.5)\nnp.testing.assert_allclose(a, jnp.floor(2.5))"
    account = imported(report(code))
    assert tree(account.code) == tree(TF + code)
    assert (account.dependencies, len(account.references)) == (("tensorflow", "jax"), 0)


def test_a_library_that_makes_the_input_is_no_reference():
    code = "import torch\nx = tf.constant(torch.ones(2).numpy())\nprint(x)"
    account = imported(report(code))
    assert (account.dependencies, account.references) == (("tensorflow", "torch"), ())


@pytest.mark.parametrize(
    "after",
    [
        "The shape is wrong: one says (9, 4) while the real output is (10, 4).",
        f"On TF 2.13:\n{fence('(9, 4)')}On TF 2.14:\n{fence('(10, 4)')}",
    ],
)
def test_of_two_values_runs_must_choose(after):
    symptom = imported(report("print(tf.tile(tf.ones(2), [2]).shape)", after)).symptom
    assert (symptom.rule.symptom, symptom.values) == ((), ("(9, 4)", "(10, 4)"))


def test_weights_that_the_script_sets_are_not_random():
    code = "f = tf.keras.layers.Dense(2)\nf.set_weights([np.ones((1, 2))])\nprint(f(tf.ones((1, 1))))"
    assert values(report(code, fence("[[0.25 0.75]]"))) == ("[[0.25 0.75]]", None)


@pytest.mark.parametrize(
    ("words", "objects"),
    [
        ("floordiv disagrees with Python", True),
        ("The sum doesn't match NumPy's", True),
        ("It is not quite the same as on the CPU", True),
        ("There is a discrepancy in the last row", True),
        ("This deviates from the standard", True),
        ("With Keras 2.15 it was `[0.3 0.7 0.9]`", True),
        ("It used to return 4", True),
        ("The output has changed", True),
        ("It was a linear regression", False),
        ("Look at this", False),
        ("It matches NumPy, but I do not know why", False),
    ],
)
def test_words_that_object_to_a_result(words, objects):
    assert objects_to_a_result(words) == objects
