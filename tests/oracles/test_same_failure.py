import pytest

from farm.model.run import Outcome, Raised
from farm.oracles.same_failure import lacks_api, may_be_a_race, same_failure
from farm.oracles.signatures import normalise, signature_of
from tests.support.made_up import raising


def raised(text, line="call()"):
    kind, _, message = text.partition(": ")
    return signature_of(raising(Raised(kind, message, line)))


def crashed(number, stderr=""):
    return signature_of(Outcome(signal=number, stderr=stderr))


CHECK = "2023-03-07 10:00:01.5: F tensorflow/core/kernels/quantized_conv_ops.cc:{}] Check failed: {}\n"
ABSL_CHECK = (
    "F0000 00:00:1758131045.203198    37 quantized_conv_ops.cc:572] Check failed: out_cols > 0 (0 vs. 0)\n"
)


def test_both_log_formats_read_alike():
    old = "2023-10-09 13:36:23.355516: E tensorflow/compiler/xla/cuda/cuda_dnn.cc:9342] Unable to register"
    new = "E0000 00:00:1758131045.203198 3722035 cuda_dnn.cc:8579] Unable to register"
    assert normalise(old) == normalise(new) == "cuda_dnn.cc: Unable to register"


@pytest.mark.parametrize(
    "line",
    [
        "<Foo at 0x7f3a{0}{0}c0> in /opt/py3.{0}/lib/ops.py:{0}1, line {0}",
        "layer conv2d_{0} of __inference_step_{0}7 failed at 2024-01-0{0} 10:00:00",
        "process {0}12 wrote /tmp/tmpab{0}_cd{0}f/x",
    ],
)
def test_noise_is_dropped(line):
    assert normalise(line.format(1)) == normalise(line.format(2))


@pytest.mark.parametrize(
    "wrapped",
    [
        'in user code:\n\n    File "/a/s.py", line 5, in f  *\n        return g(x)\n\n'
        "    ValueError: rank must be 2\n",
        "in converted code:\n\n    /a/s.py:5 f  *\n        return g(x)\n\n    ValueError: rank must be 2\n",
        "Graph execution error:\n\nDetected at node 'g' defined at (most recent call last):\n"
        "    File \"s.py\", line 9, in <module>\n      f()\nNode: 'g'\n"
        "rank must be 2\n\t [[{{node g}}]] [Op:f_8]",
        'Exception encountered when calling layer "dense_3" (type Dense).\n\nrank must be 2\n\nCall',
        "Exception encountered when calling Dense.call().\n\n\x1b[1mrank must be 2\x1b[0m\n",
        "2 root error(s) found.\n  (0) INVALID_ARGUMENT:  rank must be 2\n\t [[{{node g}}]]",
        "{{function_node __wrapped__G_device_/job:localhost/device:CPU:0}} rank must be 2 [Op:G] name: ",
        "\n     rank must be 2\n   more",
    ],
)
def test_wrappers_do_not_hide_the_message(wrapped):
    assert raised(f"ValueError: {wrapped}").text == "ValueError: rank must be 2"


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (
            raised("AttributeError: module 'keras.api._v2.keras' has no attribute '__version__'"),
            raised("AttributeError: module 'keras._tf_keras.keras' has no attribute '__version__'"),
        ),
        (
            raised(
                "AttributeError: \n  'EagerTensor' object has no attribute 'astype'.\n  If you are looking"
            ),
            raised("AttributeError: EagerTensor object has no attribute 'astype'. \n  If you are looking"),
        ),
        (
            raised("ValueError: Shapes (2, 3) and (4,) are incompatible"),
            raised("ValueError: Shapes (2, 3) and (4,) are incompatible. Check the ranks of your labels"),
        ),
        (
            raised("AssertionError: got nan", "assert x == 2, x"),
            raised("AssertionError: None", "assert x == 2, x"),
        ),
        (crashed(6, CHECK.format(549, "out_cols > 0 (0 vs. 0)")), crashed(6, ABSL_CHECK + "*** stack ***\n")),
        (crashed(6, ABSL_CHECK + "Fatal Python error: Aborted\n"), crashed(6, ABSL_CHECK)),
        (crashed(11), crashed(6, "free(): invalid pointer\n")),
        (crashed(11), crashed(6)),
    ],
)
def test_one_failure_on_two_releases(one, other):
    assert same_failure(one, other) and same_failure(other, one)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (raised("KeyError: unknown variable"), raised("ValueError: unknown variable")),
        (raised("RuntimeError: bug A"), raised("RuntimeError: bug B")),
        (raised("ValueError: rank must be 2"), raised("ValueError: dtype must be float")),
        (
            raised("AttributeError: module 'tensorflow' has no attribute 'Session'"),
            raised("AttributeError: module 'tensorflow' has no attribute 'contrib'"),
        ),
        (raised("AssertionError: got 1", "assert a, x"), raised("AssertionError: got 2", "assert b, y")),
        (raised("AssertionError: ", "assert a"), raised("AssertionError: ", "assert b")),
        (raised("UnknownError: cuDNN status 1002"), raised("UnknownError: cuDNN status 5003")),
        (crashed(6, ABSL_CHECK), crashed(6, CHECK.format(571, "out_rows > 0 (0 vs. 0)"))),
        (crashed(6, ABSL_CHECK), crashed(11)),
        (crashed(8), crashed(11)),
        (signature_of(Outcome(exit_code=3)), signature_of(Outcome(exit_code=4))),
        (signature_of(Outcome(limit="timeout", signal=9)), signature_of(Outcome(limit="memory", signal=9))),
    ],
)
def test_different_failures_stay_apart(one, other):
    assert not same_failure(one, other) and not same_failure(other, one)


@pytest.mark.parametrize(
    ("text", "code", "lacking"),
    [
        (
            "ModuleNotFoundError: No module named 'tf.experimental.numpy'",
            "import tf.experimental.numpy",
            True,
        ),
        ("ModuleNotFoundError: No module named 'six'", "import tensorflow", False),
        ("ImportError: cannot import name 'ops' from 'keras'", "from keras import ops", True),
        ("AttributeError: 'MapDataset' object has no attribute 'snapshot'", "data.snapshot()", True),
        ("AttributeError: 'EagerTensor' object has no attribute 'astype'", "tnp.tile(x)", False),
        ("AttributeError: 'NoneType' object has no attribute 'numpy'", "grad.numpy()", False),
        ("AttributeError: 'str' object has no attribute 'removeprefix'", "s.removeprefix('a')", True),
        ("TypeError: function() got an unexpected keyword argument 'jit_compile'", "f(jit_compile=1)", True),
        ("TypeError: ('Keyword argument not understood:', 'groups')", "Conv2D(groups=2)", True),
        ("ValueError: Unknown activation function:gelu", "Dense(1, 'gelu')", True),
        ("ValueError: rank must be 2", "f(rank=1)", False),
    ],
)
def test_a_missing_api_is_one_that_the_script_names(text, code, lacking):
    assert lacks_api(raised(text), code) is lacking


def test_a_crash_that_states_its_reason_is_less_likely_a_race():
    assert may_be_a_race(crashed(11)) and not may_be_a_race(crashed(6, ABSL_CHECK))


NO_KERNEL = "NotFoundError: No OpKernel was registered to support Op '{}' with these attrs: [T=DT_HALF]"
NO_DEVICE = "NotFoundError: Could not find valid device for node.\nNode:{{{{node {0}}}}}\nAll kernels for it:"


@pytest.mark.parametrize(
    ("template", "one", "other"),
    [
        (NO_KERNEL, "Conv2D", "Cumsum"),
        (NO_DEVICE, "Cumsum", "Cumprod"),
        ("InvalidArgumentError: {} must be 4-dimensional, but has shape [2,3]", "input", "filter"),
        ("InvalidArgumentError: {} must be a matrix with at least one row", "a", "b"),
        ("InvalidArgumentError: the rank must be at least 2 [Op:{}]", "MatMul", "Qr"),
        ("InvalidArgumentError: Value for attr '{}' is not in the list of allowed values", "T", "Tidx"),
        ("ValueError: could not convert the {} of this layer to a tensor", "weights", "labels"),
        ("ValueError: the {} of the convolution must be a list", "padding", "strides"),
        ("TypeError: argument {} must be a tensor of some integer type", "1", "2"),
        ("ValueError: the configuration is invalid:\n  {} is negative", "units", "rate"),
        ("KeyError: {}", "0", "17"),
        ("TypeError: call() missing 1 required positional argument: '{}'", "training", "mask"),
        ("AttributeError: '{}' object has no attribute 'shape'", "Dense", "NoneType"),
        ("ValueError: the value of '{}' must be below 1", "beta_1", "beta_2"),
        ("LookupError: no gradient is defined for {}", "tf.linalg.norm", "tf.sparse.norm"),
        ("ValueError: missing weights: kernel, bias, gamma, beta, {}", "moving_mean", "embeddings"),
        ("KeyError: {}", "('loss', 0)", "('loss', 1)"),
    ],
)
def test_a_name_tells_failures_apart_however_much_else_is_the_same(template, one, other):
    assert not same_failure(raised(template.format(one)), raised(template.format(other)))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("input must be 4-dimensional, got 3", "input should be 4-dimensional but received 3"),
        ("the layer cannot handle ragged input", "The layer doesn't support ragged inputs."),
        ("Incompatible shapes: [2] vs. [3] [Op:Add]", "Incompatible shapes: [4] vs. [3] [Op:AddV2] name: "),
        ("Unsupported dtype for `kernel`: half", "The type half is not supported for 'kernel'"),
        (
            "bool is not among: float, double, half, int8, int16",
            "bool is not among: float, double, int8, int32, int64",
        ),
        ("axis 3 is out of range for this array", "axis 3 is out of bounds for this array"),
        ("index 5 is out of bounds for axis 0", "index 7 is out of bounds for axis 0"),
        ("rank must be 2\nSee the guide", "rank must be 2\nCall arguments received: none"),
    ],
)
def test_a_reworded_message_is_one_failure(one, other):
    assert same_failure(raised(f"ValueError: {one}"), raised(f"ValueError: {other}"))
