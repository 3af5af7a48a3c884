"""Runs that are forked after the script's imports, in every sandbox."""

import subprocess
import sys

import pytest

from farm.model.preamble import preamble_of
from farm.sandbox.local import bubblewrap

needs_a_sandbox = pytest.mark.skipif(not bubblewrap(), reason="nothing is forked without bubblewrap")

# Asks the runner for ten forked runs of case.py, from at least two parents.
FORKING = """
from pathlib import Path
from farm.config.settings import load_settings
from farm.execution.plans import Request
from farm.execution.runner import open_runner
from farm.model.cell import Cell
from farm.scenario.files import read_scenario
from farm.store.database import Store
from farm.system.control import Control

scenario, settings = read_scenario(Path("case.py")), load_settings({})
with Store(settings.results) as store, open_runner(scenario, settings, store, Control()) as runner:
    runner.run([Request(scenario, Cell("2.16.1"), 10, most_children=5 * runner.can_fork)])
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


def forked_runs(farm, check, **env):
    farm.script(f"import os, random, tensorflow as tf\n{check}")
    argv = [*farm.prefix, sys.executable, "-c", FORKING]
    subprocess.run(argv, cwd=farm.folder, env=farm.env | env, check=True, timeout=600)
    return farm("export", "--format", "json").runs


def test_a_forked_run_sees_nothing_that_another_left(sandboxed_farm):
    runs = forked_runs(sandboxed_farm, LEAVES_NOTHING, FARM_JOBS="2")
    assert [(run["verdict"], run["forked"]) for run in runs] == [("pass", True)] * 10


@needs_a_sandbox
def test_forked_runs_differ_in_their_random_numbers_and_hash_seeds(farm):
    runs = forked_runs(farm, "print(random.random(), hash('text'))", FARM_JOBS="1")
    logs = [farm("results", "show", run["id"], "--json").json["stdout"].split() for run in runs]
    assert len({number for number, _ in logs}) == 10 and len({seed for _, seed in logs}) == 2


def test_fresh_turns_forking_off(farm):
    assert [run["forked"] for run in forked_runs(farm, "pass", FARM_FRESH="1")] == [False] * 10


@needs_a_sandbox
def test_a_run_that_ends_its_parent_gives_no_wrong_verdict(farm):
    runs = forked_runs(farm, ENDS_ITS_PARENT, FARM_JOBS="2")
    assert {(run["verdict"], run["forked"]) for run in runs} == {("pass", True)}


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
