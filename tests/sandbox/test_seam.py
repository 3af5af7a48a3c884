"""A new sandbox is one module and one row of the table."""

import sys

import pytest

from farm.cache.layers import Layers
from farm.catalog.here import inspect_environment
from farm.config.sandboxes import SANDBOXES
from farm.config.settings import Settings
from farm.execution.task import Task
from farm.execution.worker import Worker
from farm.images.image import Image
from farm.model.cell import Cell, Lock
from farm.model.errors import HostError, InputError
from farm.model.run import Limits
from farm.model.scenario import Scenario
from farm.subjects import DEFAULT_SUBJECT
from farm.system.control import Control, Progress

JAIL = """
import os
from dataclasses import replace

from farm.sandbox.interface import NotInstalled
from farm.sandbox.local import LocalRuntime


def open_runtime(gpus, **_):
    if "NO_JAIL" in os.environ:
        raise NotInstalled("there is no jail", "install it")
    runtime = LocalRuntime(gpus)
    runtime.place, runtime.description = replace(runtime.place, runtime="jail"), "in a jail"
    return runtime
"""


@pytest.fixture
def said():
    return []


@pytest.fixture
def worker(tmp_path, monkeypatch, said):
    (tmp_path / "jail_sandbox.py").write_text(JAIL)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(
        "farm.execution.worker.SANDBOXES", {"jail": "jail_sandbox", "local": SANDBOXES["local"]}
    )
    monkeypatch.setattr(Progress, "say", lambda _, message: said.append(message))

    def make(**options):
        settings = Settings(cache=tmp_path / "cache", gpus="none", **options)
        return Worker(settings, Layers(settings, Control()))

    return make


@pytest.mark.parametrize("name", ["jail", "auto"])
def test_a_new_sandbox_runs_a_script(worker, said, name):
    from_here = inspect_environment(sys.executable, DEFAULT_SUBJECT, Control()).environment
    task = Task("id", "key", Scenario("hello", "print(6 * 7)"), Image(Lock(Cell("1.0"), ())), Limits())
    run = worker(runtime=name).run(task, from_here)
    assert (run.place.runtime, run.outcome.stdout) == ("jail", "42\n")
    assert said[0] == "Running in a jail."


def test_only_auto_passes_over_a_sandbox_that_is_not_installed(worker, said, monkeypatch):
    monkeypatch.setenv("NO_JAIL", "1")
    runtime = worker().runtime
    assert runtime.place.runtime.startswith("local") and said[0] == "There is no jail."
    assert runtime.loose_limits == runtime.place.uncontained[-2:]
    with pytest.raises(HostError, match="there is no jail: install it"):
        worker(runtime="jail").runtime_for(here=False)


@pytest.mark.parametrize("name", ["jail", "local"])
def test_a_sandbox_that_cannot_bake_refuses_to(worker, said, name):
    with pytest.raises(InputError, match=f"--bake .* --runtime {name}"):
        worker(runtime=name, bake=True).runtime_for(here=False)
    assert not said


def test_an_existing_environment_stays_local(worker):
    assert worker(runtime="jail", bake=True).runtime_for(here=True).place.runtime.startswith("local")
