"""Runs that are forked after the script's imports, in every sandbox."""

import pytest

from farm.model.preamble import preamble_of
from farm.sandbox.local import bubblewrap

needs_a_sandbox = pytest.mark.skipif(not bubblewrap(), reason="nothing is forked without bubblewrap")

# It crashes before 2.16, so that the runs which confirm 2.16.1 are forked. They fail if `check` does.
SCRIPT = """
import os, random, tensorflow as tf
if tf.V < (2, 16):
    os.abort()
{check}
"""
# Each check looks for what an earlier run left, and then leaves the same.
LEAVES_NOTHING = """
import glob, socket, subprocess
assert not hasattr(tf, "mark") and "MARK" not in os.environ and os.getppid() == 1
assert os.listdir() == ["scenario.py"] and not glob.glob("/tmp/mark*") and not glob.glob("/dev/shm/mark*")
assert "sleep\\n" not in [open(path).read() for path in glob.glob("/proc/[0-9]*/comm")]
for path in glob.glob("/proc/[0-9]*/mem"):
    try:
        open(path, "r+b")
    except OSError:
        continue
    assert path == f"/proc/{os.getpid()}/mem"
tf.mark = os.environ["MARK"] = "1"
os.makedirs("/tmp/mark/below")
os.chmod("/tmp/mark", 0)
open("scenario.py", "w").close()
open("left", "w").close()
kind = random.randrange(4)
if kind == 0:
    open("/dev/shm/mark.shm", "w").close()
elif kind == 1:
    subprocess.Popen(["/bin/sleep", "100"], start_new_session=True)
print(random.random(), hash("text"))
"""
# It sends no signal unless it is in a sandbox, where the only other process is its parent.
ENDS_ITS_PARENT = """
others = {int(name) for name in os.listdir("/proc") if name.isdigit()} - {1, os.getpid()}
assert os.uname().nodename == "farm" and os.getppid() == 1 and len(others) <= 2
for other in others:
    try:
        os.kill(other, 9)
    except ProcessLookupError:
        pass
"""


def search(farm, check, *flags):
    done = farm(
        "bisect", "-s", farm.script(SCRIPT.format(check=check)), "--tf", "2.15.0,2.16.1", "--json", *flags
    )
    assert [step["after"] for step in done.json["transitions"]] == ["2.16.1"], done.err
    runs = farm("export", "--format", "json").runs
    return [run for run in runs if run["cell"]["version"] == "2.16.1"]


def test_a_forked_run_sees_nothing_that_another_left(sandboxed_farm):
    runs = search(sandboxed_farm, LEAVES_NOTHING, "--jobs", "2")
    assert {run["verdict"] for run in runs} == {"pass"}
    assert sum(run["forked"] for run in runs) >= 8 and not runs[0]["forked"]


@needs_a_sandbox
def test_forked_runs_differ_in_their_random_numbers_and_hash_seeds(farm):
    runs = [run for run in search(farm, "print(random.random(), hash('text'))", "-j", "1") if run["forked"]]
    logs = [farm("results", "show", run["id"], "--json").json["stdout"].split() for run in runs]
    assert len({number for number, _ in logs}) == len(runs) and len({seed for _, seed in logs}) >= 2


def test_fresh_turns_forking_off(farm):
    runs = search(farm, "pass", "--fresh")
    assert len(runs) >= 9 and not any(run["forked"] for run in runs)


@needs_a_sandbox
def test_a_run_that_ends_its_parent_changes_no_answer(farm):
    runs = search(farm, ENDS_ITS_PARENT, "--jobs", "2")
    assert {run["verdict"] for run in runs} == {"pass"} and any(run["forked"] for run in runs)


@pytest.mark.parametrize(
    ("code", "preamble"),
    [
        (
            '"""Text."""\nimport os\nimport numpy as np\nimport sys\nnp.ones(1)\nimport jax',
            "import os\nimport numpy as np",
        ),
        ("import os\nos.environ['A'] = '1'\nimport jax", "import os\nos.environ['A'] = '1'\nimport jax"),
        ("import os\nos.environ['A'] += '1'\nimport jax", None),
        ("import numpy\nimport helper\nimport jax", "import numpy"),
        ("import os, sys", None),
        ("import (", None),
    ],
)
def test_a_parent_runs_only_what_can_be_repeated(code, preamble):
    assert preamble_of(code, frozenset({"helper"})) == preamble
