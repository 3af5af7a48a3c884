"""Versions, symptoms and the need for a GPU."""

import pytest

from farm.triage.reading.symptom import REFUSAL
from tests.triage.reading.reading import CODE, imported

NOISE = """```
2024-01-01 00:00:00.000001: E external/xla/cuda_dnn.cc:9261] Unable to register cuDNN factory: Attempting
2024-01-01 00:00:00.000002: W tensorflow/compiler/py_utils.cc:38] TF-TRT Warning: Could not find TensorRT
2024-01-01 00:00:00.000003: E external/xla/cuda_driver.cc:282] failed call to cuInit: CUDA_ERROR_NO_DEVICE
```
"""


@pytest.mark.parametrize(
    ("written", "version"),
    [
        ("tf2.21.0", "2.21.0"),
        ("1.15", "1.15"),
        ("TensorFlow: 2.13.1", "2.13.1"),
        ("v2.14.0-rc1-21-g4dacf3f368e 2.14.0", "2.14.0"),
        ("v1.12.1-100714-gd8e55c05473 2.15.0-dev20231005", "2.15.0"),
        ("v1.12.1-100714-gd8e55c05473", None),
        ("2.13.0.dev20230204", "2.13.0"),
        ("2.0b1", "2.0"),
        ("tf-nightly", None),
        ("2.11 (works in 2.12)", "2.11"),
        ("2.16.1, Keras 2.17.0, Python 2.7", "2.16.1"),
        ("tensorflow/tensorflow:2.4.1-gpu-jupyter", "2.4.1"),
        ("_No response_", None),
    ],
)
def test_tensorflow_versions(written, version):
    for form in (
        f"### TensorFlow version\n\n{written}\n",
        f"- **TensorFlow version (see below)**: {written}\n",
    ):
        assert imported(form + CODE).versions.reported.get("tensorflow") == version


def test_a_nightly_is_remembered_beside_its_release():
    versions = imported(f"TensorFlow version: 2.13.0-dev20230208\n{CODE}").versions
    assert (versions.nightly, versions.approximate) == ("2.13.0.dev20230208", True)


def test_an_empty_field_does_not_take_the_next_ones_value():
    assert imported(f"TensorFlow version\nPython version: 2.7\n{CODE}").versions.reported == {"python": "2.7"}


@pytest.mark.parametrize(
    ("written", "cuda", "cudnn"),
    [
        ("CUDA/cuDNN version: 10.1.243, 7.6.5 (conda)", "10.1", "7.6.5"),
        ("CUDA/cuDNN version: 7.6.5.32-1+cuda10.2", "10.2", "7.6.5"),
        ("CUDA/cuDNN version: cuda : 12.2 / cudnn 8.9.04", "12.2", "8.9.4"),
        ("CUDA/cuDNN version: 8.6", None, "8.6"),
        ("CUDA/cuDNN version: N/A", None, None),
        ("| CUDA | 12.5 |\n| cuDNN | 9.3 |", "12.5", "9.3"),
        ("Loaded cuDNN version 8902", None, "8.9.2"),
        ("Loaded cuDNN version 92000", None, "9.20.0"),
        ("| NVIDIA-SMI 535.1   Driver Version: 535.1   CUDA Version: 12.2 |", None, None),
    ],
)
def test_cuda_versions(written, cuda, cudnn):
    reported = imported(f"{written}\n{CODE}").versions.reported
    assert (reported.get("cuda"), reported.get("cudnn")) == (cuda, cudnn)


@pytest.mark.parametrize(
    ("text", "symptom"),
    [
        (f"I get an error.\n{NOISE}", "any failure"),
        ("It should raise ValueError: not go on.", '"the script raised no error" in the output'),
        ("It does not hang, and there is no segfault.", "any failure"),
        ("It doesn\u2019t hang, and it no longer segfaults.", "any failure"),
        ("**OSError: the disk is full**", 'exception matching "(?s)OSError.*the disk is full"'),
        ("`OSError: the disk is full` is not true.", 'exception matching "(?s)OSError.*the disk is full"'),
        ("```\nOSError: \n    the disk is full\n```", 'exception matching "(?s)OSError.*the disk is full"'),
        ("The results differ: eager raises ValueError, and XLA returns 0.", "prints 0"),
        ("```\nKernelRestarter: restarting kernel (1/5)\n```", "crash or oom"),
        ("It silently stops the process.", "crash"),
        (
            "```\nFutureWarning: This option will be removed\n```",
            '"This option will be removed" in the output',
        ),
        (
            '```\n  File "a.py", line 2, in f\n    g()\ntorch._dynamo.exc.Unsupported: no such rule\n```',
            'exception matching "(?s)Unsupported.*no such rule"',
        ),
        (
            "```\nUnsupported    Traceback (most recent call last)\n"
            "----> 1 g()\n\nUnsupported: no such rule\n```",
            'exception matching "(?s)Unsupported.*no such rule"',
        ),
        (
            "```\nValueError: while tracing the model\n    ValueError: the rank is too low\n```",
            'exception matching "(?s)ValueError.*the rank is too low"',
        ),
        ("It exits with code 139.", "crash"),
        ("```\nKilled\n```", "oom"),
        ("It raises `tf.errors.InternalError`.", 'exception matching "InternalError"'),
        ("I expected a ValueError, but it segfaults.", "crash"),
        (
            f"{NOISE}```\nE0000 00:00:1.2 3 a.cc:1] layout failed: bad size 4\n```",
            '"layout failed: bad size" in the output',
        ),
        (
            "```\nKeyError: 'a'\n\nDuring handling of the above exception:\n\nOSError\n```",
            'exception matching "OSError"',
        ),
        (
            "```\nIndexError\n\nException ignored in: <f>\nTypeError: late\n```",
            'exception matching "IndexError"',
        ),
        (
            "```\nInternalError: Check failed: ok()\n```",
            r'exception matching "(?s)InternalError.*Check failed: ok\(\)"',
        ),
        (
            "```\nOSError: cannot map /tmp/x9/a.pb at 0x7f12 in dense_3\n```",
            'exception matching "(?s)OSError.*cannot map.*at"',
        ),
    ],
)
def test_symptoms(text, symptom):
    assert str(imported(CODE + text).symptom.rule) == symptom


def test_routine_logging_counts_if_the_report_names_it_in_its_own_words():
    rule = imported(f"Why are the factories there twice?\n```\nimport tensorflow\n```\n{NOISE}").symptom.rule
    assert str(rule) == '"Unable to register cuDNN factory" in the output'


def test_an_error_that_the_script_catches_is_looked_for_in_its_output():
    code = "```\ntry:\n  tf.ones([-1])\nexcept Exception as e:\n  print(e)\n```\n"
    rule = imported(f"{code}```\nValueError: Dimension must be positive\n```").symptom.rule
    assert [pattern.kind for pattern in rule.symptom] == ["exception", "output"]


def test_a_clean_refusal_fixes_a_crash_and_a_changed_api_does_not():
    assert imported(f"{CODE}Aborted (core dumped)").symptom.rule.accept == (REFUSAL,)
    assert REFUSAL.line_in("InvalidArgumentError: out_cols must be positive")
    for other in ("ValueError: Unrecognized keyword arguments", "AttributeError: ValueError", "NameError: x"):
        assert REFUSAL.line_in(other) is None


@pytest.mark.parametrize(
    ("text", "gpu"),
    [
        ("It crashes when a GPU is available.", "require"),
        ("It works fine on CPU.", "require"),
        ("It does not happen on the CPU.", "require"),
        ("It fails on both CPU and GPU.", "no"),
        ("It fails on GPU, and also on CPU.", "no"),
        ("```\nInternalError: cuBLAS launch failed\n```", "require"),
        ("```\nImportError: libcudart.so.11.0: cannot open shared object file\n```", "require"),
        ("- GPU model and memory: RTX 3090", "prefer"),
        ("- GPU model and memory: N/A (CPU)", "no"),
        (NOISE, "no"),
    ],
)
def test_gpu(text, gpu):
    account = imported(CODE + text)
    assert (account.gpu, account.only_owns_gpu) == (gpu, gpu == "prefer")


@pytest.mark.parametrize(
    ("line", "words", "gpu"),
    [
        ("with tf.device('/GPU:0'):\n    tf.ones([2])", "", "require"),
        ("tf.config.set_visible_devices([], 'GPU')", "I first saw it on a GPU.", "no"),
    ],
)
def test_the_script_itself_chooses_the_device(line, words, gpu):
    assert imported(f"```python\nimport tensorflow as tf\n{line}\n```\n\n{words}").gpu == gpu


@pytest.mark.parametrize(
    ("log", "gpu"), [("Segmentation fault", "prefer"), ("InternalError: cuBLAS launch failed", "require")]
)
def test_a_script_that_tries_both_devices_is_run_on_the_cpu(log, gpu):
    blocks = "".join(f"with tf.device('{device}'):\n    tf.ones([2])\n" for device in ("/CPU", "/GPU:0"))
    account = imported(f"```python\nimport tensorflow as tf\n{blocks}```\n\n```\n{log}\n```")
    assert (account.gpu, account.only_owns_gpu) == (gpu, False)


@pytest.mark.parametrize(
    ("text", "build"),
    [
        ("It happens with conda-forge, and not with pip.", "a build from conda"),
        ("I compiled from source.", "a build from source"),
        ("It needs intel-tensorflow.", "another vendor's build or plug-in"),
        ("I ran pip in a conda environment.", ""),
    ],
)
def test_a_build_that_is_not_the_published_wheel(text, build):
    assert imported(CODE + text).machine.build == build


def test_a_gpu_in_the_log_was_used_and_not_only_owned():
    account = imported(f"{CODE}- GPU model and memory: RTX 3090\n```\nLoaded cuDNN version 8902\n```")
    assert (account.gpu, account.only_owns_gpu) == ("prefer", False)
