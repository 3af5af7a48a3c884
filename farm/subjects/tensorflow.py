"""What farm knows about TensorFlow. Its CUDA table is a data file under images/."""

from farm.subjects.subject import Subject

# The input is fed, so that the op is not worked out on the CPU in advance.
_ON_THE_GPU = """
import numpy, tensorflow as tf

v1 = tf.compat.v1
{setup}
with tf.Graph().as_default():
    ones = v1.placeholder(tf.float32, {shape})
    with tf.device("/GPU:0"):
        result = {op}
    with v1.Session(config=v1.ConfigProto(allow_soft_placement=False)) as session:
        total = session.run(result, {{ones: numpy.ones({shape})}}).sum()
assert abs(total / {total} - 1) < 0.01, "the sum is %s, and should be {total}" % total
"""
_COMPILED = """
def work(x):
    return tf.exp(x) * 2  # exp needs libdevice


def compiled(x):
    if tuple(map(int, tf.__version__.split(".")[:2])) >= (2, 5):
        return tf.function(work, autograph=False, jit_compile=True)(x)
    if hasattr(tf, "xla"):
        return tf.xla.experimental.compile(work, [x])[0]
    from tensorflow.contrib.compiler import xla

    return xla.compile(work, [x])[0]
"""
_CONVOLUTION = 'tf.nn.conv2d(ones, tf.ones([3, 3, 4, 4]), [1, 1, 1, 1], "VALID")'
_PREFLIGHT = tuple(
    (what, _ON_THE_GPU.format(setup=setup, shape=shape, op=op, total=total))
    for what, setup, shape, op, total in (
        ("a matrix product with an elementwise op", "", [2, 2], "tf.matmul(ones, ones) * (ones + ones)", 16),
        ("a convolution", "", [1, 8, 8, 4], _CONVOLUTION, 5184),
        ("an XLA compile", _COMPILED, [2, 2], "compiled(ones)", 21.75),
    )
)

_WATCHER = """
import sys


def watch(tf):
    if not str(getattr(tf, "__version__", "")).startswith("1."):
        return None
    built, ran = [], []

    def note_first_call(owner, name, calls):
        original = getattr(owner, name)

        def once(*args, **kwargs):
            setattr(owner, name, original)
            calls.append(name)
            return original(*args, **kwargs)

        setattr(owner, name, once)

    session = sys.modules["tensorflow.python.client.session"].BaseSession
    for name in ("run", "partial_run", "make_callable", "_make_callable_from_options"):
        note_first_call(session, name, ran)
    note_first_call(tf.Graph, "_add_op", built)

    def idle():
        if built and not ran and not tf.executing_eagerly():
            return "the script built a 1.x graph and never ran it"

    return idle
"""

_SYNCHRONIZE = """
import sys


def synchronize():
    tf = sys.modules.get("tensorflow")
    if tf is None or not tf.executing_eagerly():
        return  # Session.run has already waited
    sync = getattr(getattr(tf.test, "experimental", None), "sync_devices", None)
    if sync:
        sync()
    else:  # a copy to the host queues behind everything else on the stream
        with tf.device("/GPU:0"):
            (tf.zeros([]) + 1.0).numpy()
"""

# Keras takes its seeds from Python's generator, so it needs nothing more.
_SEEDER = """
import sys

start_graph = module.Graph.__init__


def start_seeded_graph(graph, *args, **kwargs):
    start_graph(graph, *args, **kwargs)
    graph.seed = seed


module.Graph.__init__ = start_seeded_graph
# Not set_seed, which in 1.x makes the default graph. After that, eager execution cannot be enabled.
if module.__version__.startswith("1."):
    context = sys.modules["tensorflow.python.eager.context"].Context
    start_context = context.__init__

    def start_seeded_context(self, *args, **kwargs):
        start_context(self, *args, **kwargs)
        self._set_global_seed(seed)

    context.__init__ = start_seeded_context
else:
    module.random.set_seed(seed)
"""

TENSORFLOW = Subject(
    name="tensorflow",
    title="TensorFlow",
    modules=(
        "tensorflow",
        # These are loaded lazily, so following the import statements does not find them:
        "tensorflow_core",
        "keras",
        "keras.api._v2.keras",
        "keras._tf_keras.keras",
        "tensorflow.python.keras.api._v2.keras",
        "tensorflow_core.python.keras.api._v2.keras",
    ),
    states_its_version=True,
    oldest="1.13.1",
    search_from="2.0",
    matrix=("2.13.1", "2.14.0", "2.16.1", "2.17.0", "2.21.0"),
    selector="tf",
    backports=True,
    usual_suspects=("keras", "numpy", "protobuf"),
    companions=("tf-keras", "tensorflow-text", "tensorflow-estimator", "tensorboard"),
    partner="keras",
    exporters=(
        *(
            f"tensorflow.keras{each}"
            for each in ("", ".layers", ".models", ".optimizers", ".callbacks", ".utils")
        ),
        *(f"tensorflow.python.ops.{each}" for each in ("array_ops", "math_ops", "nn_ops")),
        *(f"tensorflow.python.ops.gen_{each}" for each in ("array_ops", "math_ops", "nn_ops")),
        "keras",
    ),
    nightly="tf-nightly",
    gpu_build=("tensorflow-gpu", "2.1"),
    aarch64_build=("tensorflow-cpu-aws", "2.16.0rc0"),
    cpu_build=("tensorflow-cpu", "2.1"),
    repository="https://github.com/tensorflow/tensorflow",
    generated=r"/_api/|/gen_\w+\.py$|_pb2\.py$|^\w+/__init__\.py$",
    ones=("tensorflow", "tf", "ones({shape}, {dtype!r})"),
    folders=(("tensorflow_core", "tensorflow"),),
    commit_members=(r"/_pywrap_tf_session\.so$", r"/_pywrap_tensorflow_internal\.so$"),
    headers=r"(?:^|/)tensorflow(?:_core)?/include/",
    env=(("TF_CPP_MIN_LOG_LEVEL", "0"),),  # any other level can hide a symptom
    thread_variables=(*Subject.thread_variables, "TF_NUM_INTRAOP_THREADS"),
    cuda_table="cuda.toml",
    preflight=_PREFLIGHT,
    watcher=_WATCHER,
    synchronize=_SYNCHRONIZE,
    seeders=(("tensorflow", _SEEDER),),
    # The C++ code logs in two formats, and 2.18 and 2.19 use both in one run:
    #   2023-10-09 13:36:23.355516: E tensorflow/compiler/xla/cuda_dnn.cc:9342] text
    #   E0000 00:00:1758131045.203198 3722035 cuda_dnn.cc:8579] text
    log_lines=(
        r"(?:\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d+: (?=[IWEF] )|(?=[IWEF]\d{4} ))"
        r"(?P<level>[IWEF])(?:\d{4} \d\d:\d\d:\d+\.\d+ +\d+)? (?P<file>\S+):(?P<line>\d+)\] ?(?P<text>.*)",
    ),
    error_wrappings=(r"\{\{function_node [^}]*\}\}", r"\[Op:\w+\](?: name: ?\S*)?", r"\[\[.*?\]\]"),
    error_preambles=(  # from AutoGraph, Keras and the graph executor
        r"in (?:user|converted) code:|Graph execution error:|Detected at node .*|Node: '.*|relative to .*:",
        r"Exception encountered when calling .*|\d+ root error\(s\) found\.|<stack traces unavailable>",
    ),
    error_labels=(r"^\w+(?:Error|Exception): ", r"^\(\d\) [A-Z][A-Za-z_ ]+: "),  # "(0) INVALID_ARGUMENT: "
    ops_in_errors=(  # the name of a node is its scopes, and then its op
        r"(?:\[Op:|\{\{node (?:\S*/)?|\[\[node (?:\S*/)?|registered for op |support Op '|\bop: ')"
        r"(?!__|IteratorGetNext)(?:_Mkl|_Fused|Native)*(\w+?)(?:V\d)?(?:_\d+)?\b",
    ),
    progress_lines=(
        r" *\d+/(?:\d+|Unknown) (?:\[[=>.]*\]|━|- \d+s\b)",
        r"Epoch \d+/\d+$",
        r"Train on \d+ s",
        r"Train for \d+ s",
    ),
    spellings=(
        (r"(?<=<tf\.Tensor: )id=\d+, ", ""),
        (r"(params: [\d,]+) \([\d.]+ \w+\)", r"\1"),  # in the summary of a model
        (r"<dtype: '(\w+)'>", r"\1"),
        (r"tf\.Tensor\(\n", "tf.Tensor("),
        # From the form of a REPL to the form of `print`:
        (
            r"<tf\.Tensor: (shape=\([\d, ]*\), dtype=\w+), numpy=\s*"
            r"(?|array\(([^<>]*?)(?:,\s+shape=\([\d, ]*\))?(?:,\s+dtype=\w+)?\)|([^<>]*))>",
            r"tf.Tensor(\2, \1)",
        ),
    ),
    seed_calls=((r"\btensorflow\b", "tf.keras.utils.set_random_seed(0)"),),
    unknown_names=(  # from Keras
        r"Keyword argument not understood:', '(\w+)",
        r"(?:Unrecognized keyword arguments|Unexpected keyword argument|Argument\(s\) not recognized)"
        r"[^:]*:\W+(\w+)",
        r"Unknown (?:activation|loss|metric|optimizer|initializer|regularizer)(?: function)?: ?'?(\w+)",
    ),
)
