"""Printed and saved values: what counts as a difference, and what as the value of a report."""

import io
import random
import string
import struct
import uuid
import zipfile
import zlib
from dataclasses import replace

import numpy as np
import pytest

from farm.model.run import MAX_SAVED, Outcome
from farm.model.values import Tolerance
from farm.oracles.values.distance import ValueComparison
from farm.oracles.values.history import apart
from farm.oracles.values.names import without_names
from farm.oracles.values.reading import values_of
from farm.oracles.values.reported import times_printed


def differences(before, after, code="", tolerance=None):
    sides = (Outcome(**side) if isinstance(side, dict) else Outcome(stdout=side) for side in (before, after))
    return apart(*(values_of(side, code) for side in sides), tolerance or Tolerance())


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("[0.70158666]", "[0.70158863]"),
        ("nan inf -inf", "nan inf -inf"),
        ("[1. 2.5]", "[1.0, 2.50]"),
        ("1e-16", "-3e-17"),
        ("[1.0, 1e-12]", "[1.0, -3e-13]"),
        ("total 999,999.999", "total 1,000,000.001"),
        ("1,234,567.891", "1,234,567.992"),
        ('a,"1,234.5"', 'a,"1,234.51"'),
        ("1.000.000,001", "1.000.000,002"),
        ("[1.0, True]", "[np.float32(1.0), np.True_]"),
        ("(1+2j)", "np.complex64(1+2j)"),
        ("[2j, 1.5]", "[np.complex128(2j), np.longdouble('1.5')]"),
        ("(1, 2.)", "np.void((1, 2.0), dtype=[('f0', '<i4'), ('f1', '<f4')])"),
        ("numpy.timedelta64(3,'s') <class 'numpy.bool_'>", "np.timedelta64(3,'s') <class 'numpy.bool'>"),
        ("<a.History object at 0x7f1ea9902e10>", "<a.src.History object at 0x7f5beb965890>"),
        (f"{'=' * 30}\n dense   4\nTotal params: 4", "┏━━┓\n│ dense │ 4 │\n Total params: 4 (16.00 B)"),
        ("int64", "<dtype: 'int64'>"),
        ("array([0, 1, ..., 9])", "array([0, 1, ..., 9], shape=(10,))"),
        ("[1 2\n 3 4]", "[1 2 3\n 4]"),
        ("<Layer at 0x7f3a1c2b4d30>", "<Layer at 0x7f99aa2b0000>"),
        ("/opt/farm/lib/python3.9/site-packages/a.py", "/opt/farm/lib/python3.11/site-packages/a.py"),
        ("1/1 [==============================] - 0s 52ms/step\n3", "\x1b[1m1/1\x1b[0m ━━━━━━ 0s 9ms/step\n3"),
        (" 40%|████      | 4/10 [00:00<00:00, 30.1it/s]\r\nok", "ok"),
        (
            "<tf.Tensor: id=7, shape=(2,), dtype=int32, numpy=array([1, 2], dtype=int32)>",
            "<tf.Tensor: shape=(2,), dtype=int32, numpy=array([1, 2])>",
        ),
    ],
)
def test_noise_and_spelling_are_no_difference(before, after):
    assert differences(before, after) == ()


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("0.5", "0.5001"),
        ("nan", "0.0"),
        ("inf", "-inf"),
        ("1000000", "1000001"),
        ("True", "False"),
        ("dtype=float32", "dtype=float64"),
        ("[1 2 3]", "[1 2 3 4]"),
        ("[[1 2] [3 4]]", "[1 2 3 4]"),
        ("a", ""),
        ("(1+2j)", "(1-2j)"),
        ("1e-12", "-3e-13"),
        ("{'n': 1.5, 'p': 1e-12}", "{'n': 1.5, 'p': 2e-12}"),
        ("[1e9, 1.0]", "[1e9, 5.0]"),
        ("[1e-10, 2e-10]", "[1e-10, 3e-10]"),
        ("1,234.5", "1,234.51"),
        ("a,100,200.5", "a,100,200.51"),
        ("[100,200.5]", "[100,200.51]"),
        ("1,234", "1234"),
        ("1\t\t2", "1\t2\t"),
        ("1, , 2", "1, 2, "),
        ("['a b']", "['a  b']"),
        ("['a,b']", "['a b']"),
        ("  return x", "    return x"),
        ("a # b", "a b"),
        ("1.10.0", "1.1.0"),
        ("/usr/a", "/usr/b"),
        ("register at 0x1000", "register at 0x2000"),
        ("12e345678f", "13e345678f"),
        ("12:00:00", "12:00:01"),
        ("the fall takes 2.5 s", "the fall takes 3.5 s"),
    ],
)
def test_a_real_difference_is_seen(before, after):
    assert [each.name for each in differences(before, after)] == ["stdout"]


@pytest.mark.parametrize(
    "prints",
    [
        "print(f'took {time.time() - start} s, loss {loss}')",
        "spent = round(time.time() - start, 1)\nprint('took', spent, 's, loss', loss)",
        "logging.info('took %.1f s, loss %f', time.time() - start, loss)",
        "print('took {:.1f} s, loss {x}'.format(time.time() - start, x=loss))",
        "def f():\n  return 1, time.time() - start\nx, t = f()\nprint('took %s s, loss %s' % (t, x))",
    ],
)
def test_a_time_that_the_script_measures_is_noise_even_if_it_is_steady(prints):
    code = f"import time\nstart = time.time()\n{prints}"
    assert not differences("took 2.5 s, loss 1.0", "took 3.5 s, loss 1.0", code)
    assert differences("took 2.5 s, loss 1.0", "took 2.5 s, loss 2.0", code)
    assert differences("timeout 2.5 s", "timeout 3.5 s", code)


@pytest.mark.parametrize("result", ["lib.parse(text).time()", "interval.start", "lib.now()", "lib.f(start)"])
def test_a_result_is_not_taken_for_a_measured_time(result):
    assert differences("at 2.5", "at 3.5", f"import time, lib\nstart = time.time()\nprint('at', {result})")


@pytest.mark.parametrize(
    "line",
    [
        "saved /tmp/tmp{name}/a.txt",
        "saved /tmp/out_{name}.csv and tmp{name}",
        "saved ./res{name}.csv",
        "run-{uuid} id={uuid.hex} job {uuid.hex:.8}",
    ],
)
def test_any_generated_name_is_left_out_in_the_same_way(line):
    chance, letters = random.Random(0), string.ascii_lowercase + string.digits + "_"

    def printed():
        made = uuid.UUID(int=chance.getrandbits(128), version=4)
        return line.format(name="".join(chance.choices(letters, k=8)), uuid=made)

    masked = {text for _ in range(300) for text in without_names([printed(), printed()], "tempfile, uuid")}
    assert len(masked) == 1, masked


def test_a_time_is_not_taken_for_a_name():
    lines = ["at 1798863055.5083158, id 1798863055", "at 1798863056.5203664, id 1798863056"]
    assert without_names(lines, "import uuid") == lines


def image(stamp, pixels):
    parts = ((b"IHDR", bytes(13)), (b"tEXt", b"Software\0" + stamp), (b"IDAT", zlib.compress(pixels)))
    packed = (
        struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        for kind, data in parts
    )
    return b"\x89PNG\r\n\x1a\n" + b"".join(packed)


@pytest.mark.parametrize(
    "written", [image, lambda stamp, data: bytes([0, len(stamp)]) + stamp + b"\0" + data]
)
def test_a_version_stamp_in_a_binary_file_hides_no_change(written):
    def side(version, data):
        values = values_of(Outcome(saved={"a": written(version.encode(), data)}), "")
        return replace(values, versions={"lib": version})

    assert not apart(side("3.9.0", b"ab"), side("3.10.0", b"ab"), Tolerance())
    assert apart(side("3.9.0", b"ab"), side("3.10.0", b"ac"), Tolerance())


def test_a_change_of_type_is_no_change_of_spelling():
    assert differences("[np.float32(1.5)]", "[np.float64(1.5)]")


def test_sizes_and_a_given_tolerance():
    (found,) = differences("x 2.0 y 10", "x 2.5 y 10")
    assert (found.numbers, found.max_abs, found.max_rel, found.text) == (1, 0.5, 0.25, False)
    assert not differences("1000000", "1000001", tolerance=Tolerance(exact_integers=False))
    assert differences("0.70158666", "0.70158863", tolerance=Tolerance(1e-7))


def test_on_stderr_only_the_scripts_own_lines_count():
    log = "2024-01-01 10:00:00.1: I a.cc:1] 4 threads\nWARNING:absl:loss 3\n"
    code = "tf.print('loss', x)"
    assert not differences({"stderr": f"{log}loss 1.0"}, {"stderr": "loss 1.0"}, code)
    assert differences({"stderr": "loss 1.0"}, {"stderr": "loss 2.0"}, code)


@pytest.mark.parametrize("line", ["x {}", "3 loss: [{}]", "{{'loss': {}}}"])
def test_a_label_may_be_anywhere_in_a_line_of_stderr(line):
    code = "tf.print('x', x); tf.print(step, 'loss:', loss)"
    assert differences({"stderr": line.format(1.5)}, {"stderr": line.format(2.5)}, code)


def test_a_training_log_is_no_value():
    values = values_of(Outcome(stdout="Epoch 1/2\n1/1 - 0s - 148ms/step - loss: 1.2934\n"), "")
    assert values.is_empty and len(values.logs) == 2


def saved(array, name="out.npy"):
    file = io.BytesIO()
    np.savez_compressed(file, weights=array) if name.endswith(".npz") else np.save(file, array)
    return {"saved": {name: file.getvalue()}}


def test_arrays_compare_by_tolerance_shape_and_type():
    ones = np.ones((2, 3), "float32")
    other = ones.copy()
    other[1, 2] = 1.5
    assert not differences(saved(ones), saved(np.asfortranarray(ones + 1e-7)))
    (found,) = differences(saved(ones, "a.npz"), saved(other, "a.npz"))
    assert (found.name, found.max_abs, found.after) == ("a.npz:weights", 0.5, "[1, 2] = 1.5")
    assert differences(saved(ones), saved(ones.T))[0].text
    assert differences(saved(ones), saved(ones.astype("float64")))[0].text
    assert differences(saved(ones), "")[0].after == "(not saved)"


def test_the_fields_of_a_record_array_get_the_tolerance():
    one, near, far = (saved(np.array([(1, number)], "i4,f8")) for number in (2, 2 + 1e-9, 3))
    assert not differences(one, near)
    assert [each.name for each in differences(one, far)] == ["out.npy:f1"]


def test_what_cannot_be_compared_is_a_gap():
    bomb = io.BytesIO()
    with zipfile.ZipFile(bomb, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.npy", bytes(MAX_SAVED + 1))
    for outcome, words in (
        (saved(np.array([{}], object)), "never unpickles"),
        ({"saved": {"a.npz": bomb.getvalue()}}, "over 16 MiB"),
        ({"saved": {"a.npy": saved(np.ones(9))["saved"]["out.npy"][:-8]}}, "cannot be read"),
        ({"saved": {"a.npy": b"text"}}, "cannot be read"),
        ({"saved": {"a.npy": b"\x93NUMPY\x01\x00\x02\x00{("}}, "cannot be read"),
        ({"stderr": "1\n[farm cut 2 MiB]\n2", "dropped": 2 << 20}, "Raise --output"),
        ({"stdout": "1\n[farm cut 2 MiB]\n2", "dropped": 2 << 20}, "Raise --output"),
    ):
        values = values_of(Outcome(**outcome), "")
        (gap,) = ValueComparison(values, values, Tolerance()).gaps
        assert words in gap.text


@pytest.mark.parametrize(
    ("pasted", "printed", "times"),
    [
        (
            "<tf.Tensor: shape=(3,), dtype=int32, numpy=array([0, 0, 0])>",
            "tf.Tensor([0 0 0], shape=(3,), dtype=int32)",
            1,
        ),
        ("[0, 0, 0]", "tf.Tensor([ 7 -4 12], shape=(3,), dtype=int32)", 0),
        ("0.6931", "0.6931473", 1),
        ("0.6931", "0.7931473", 0),
        ("1.0", "0.99999994", 0),
        ("tensorflow -0.0", "python -1.0\ntensorflow -0.0", 1),
        ("tensorflow -0.0", "tensorflow 0.0", 0),
        ("nan", "nan\nnan", 2),
        ("3", "tf.Tensor([1 3 5], shape=(3,), dtype=int32)", 0),
        ("a 1\nb 2", "b 2\na 1", 0),
        ("nan", "[0.5 nan 1.5]", 1),
        ("0", "[[0 0]\n [0 0]]", 1),
        ("0", "[[0]\n [1]]", 0),
        ("False", "[ True False]", 0),
        ("y: ... 0", "x: 0\ny: tf.Tensor(0, shape=(), dtype=int32)", 1),
        ("y: ... 0", "x: 0\ny: 1", 0),
        ("[1 2 ... 9]", "[1 2 3 4 9]", 1),
        ("a    1\nb    2", "a    1\nb    2\ndtype: int64", 1),
        ("a    1\nb    2", "a    1\nb    2\nc    3", 0),
        ("a    1", "a    1  x", 0),
    ],
)
def test_a_pasted_value_is_found(pasted, printed, times):
    assert times_printed(pasted, Outcome(stdout=printed)) == times
