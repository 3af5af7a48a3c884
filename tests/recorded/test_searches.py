"""Every kind of search on every kind of axis."""

import pytest

IMPORTS = "import sys\nfrom importlib.metadata import version\n\nimport {module}\n"
# For each axis: the flags, the module to import, and the condition under which the behaviour has changed.
AXES = {
    "releases": ("--tf 2.12..2.17", "tensorflow", "(2, 14) <= tensorflow.V < (2, 16, 2)"),
    "nightlies": (
        "--tf 2.17.. --nightlies",
        "tensorflow",
        "tensorflow.V == (2, 18, 0) or tensorflow.V >= (2, 18, 0, 20230804)",
    ),
    "dates": (
        "--tf 2.12.0 --axis date --as-of 2023-02-01..2023-07-01",
        "tensorflow",
        "version('dep') >= '2'",
    ),
    "commits": ("--package lib --repo clone --commits v1.0..v2.0", "lib", "lib.total([1, 2]) != 3"),
    "python": ("--tf 2.18.0 --axis python --python 3.10,3.11", "tensorflow", "sys.version_info >= (3, 11)"),
    "cuda": (
        "--tf 2.18.0 --axis cuda --cuda 12.5,12.6",
        "tensorflow",
        "version('nvidia-cuda-runtime-cu12') >= '12.6'",
    ),
    "cudnn": (
        "--tf 2.18.0 --axis cudnn --cuda 12.5",
        "tensorflow",
        "version('nvidia-cudnn-cu12')[:3] == '9.2'",
    ),
    "dependency": ("--tf 2.18.0 --axis dep", "tensorflow", "version('dep') >= '2'"),
}
# For each kind: the flags, the file, and what the file does with `changed`.
KINDS = {
    "verdicts": ("case.py", "case.py", "assert not changed, 'the bug'"),
    "values": ("case.py --values", "case.py", "print('loss', 0.75 if changed else 0.5)"),
    "timings": (r"case.py --metric 'cost=(\d+)'", "case.py", "print('cost=%d' % (50 if changed else 1))"),
    "tests": (
        "--project shapes",
        "shapes/test_shapes.py",
        "def test_area():\n    assert not changed, 'the bug'\n\ndef test_edge():\n    pass",
    ),
}
QUICK = ("verdicts-releases", "values-dependency", "timings-nightlies", "verdicts-commits", "values-cuda")


def crossings():
    for kind in KINDS:
        for axis in AXES:
            name = f"{kind}-{axis}"
            yield pytest.param(kind, axis, id=name, marks=[] if name in QUICK else [pytest.mark.slow])


@pytest.mark.parametrize(("kind", "axis"), list(crossings()))
def test_search(recorder, kind, axis):
    axis_flags, module, condition = AXES[axis]
    kind_flags, path, body = KINDS[kind]
    recorder.write(path, f"{IMPORTS.format(module=module)}\nchanged = {condition}\n{body}\n")
    if kind == "tests":  # pytest comes from the real index
        recorder.farm.env["FARM_EXTRA_INDEX"] = recorder.farm.env.pop("FARM_INDEX")
    command = f"bisect {kind_flags} {axis_flags}"
    if kind == "timings":  # a second search would measure again
        recorder.record(command, "json")
        recorder.record("results show case", "txt md")
    else:
        recorder.record(command)
    recorder.check()
