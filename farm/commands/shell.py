"""farm shell: a shell in one environment, under the same limits as a run."""

import shlex
from contextlib import closing, nullcontext

from farm.catalog.catalog import Catalog
from farm.config.settings import Settings
from farm.execution.environments import Environments
from farm.execution.opening import open_worker
from farm.execution.outside import Outside
from farm.execution.pool import LocalPool
from farm.execution.runner import Ledger, Runner
from farm.execution.task import Task
from farm.execution.worker import Worker
from farm.model.cell import Cell
from farm.model.errors import InputError
from farm.model.scenario import Scenario
from farm.model.versions import NEWEST
from farm.preparation.scenarios import prepared
from farm.preparation.selection import cells_of
from farm.sandbox import gpus
from farm.sandbox.interface import SCRIPT, Sandbox
from farm.sandbox.request import mounts_of
from farm.sandbox.supervise import run_shell
from farm.store.database import Store
from farm.subjects.dependencies import ALL_DEPENDENCIES
from farm.subjects.subject import Subject
from farm.system.control import Control


def open_shell(scenario: Scenario | None, settings: Settings, store: Store, control: Control) -> int:
    """Returns the shell's exit code."""
    with (
        prepared([scenario or Scenario("shell", "")], settings, store, control.progress) as (ready,),
        open_worker(settings, control) as (catalog, worker),
        closing(LocalPool(worker, 1)) as pool,
    ):
        cell = _the_cell(scenario, settings, catalog)
        environments = Environments(ready, settings, catalog, pool)
        task = Runner(environments, store, control, Ledger(Outside(settings))).task(cell)
        return _run(task, worker, settings.subject, control)


def _the_cell(scenario: Scenario | None, settings: Settings, catalog: Catalog) -> Cell:
    newest = NEWEST if settings.subject is ALL_DEPENDENCIES else "latest"
    selection = {settings.package: (newest,), **settings.selection(scenario, matrix=False)}
    if scenario:  # use the reported version where the user gave no selector
        for axis in (settings.package, scenario.axis or ""):
            if axis in scenario.reported and axis not in settings.select:
                selection[axis] = (scenario.reported[axis],)
    cells = cells_of(selection, settings, catalog)
    if len(cells) != 1:
        cause = f"a shell is for one environment, and the selectors name {len(cells)}"
        raise InputError(cause, "give one version of each")
    return cells[0]


def _run(task: Task, worker: Worker, subject: Subject, control: Control) -> int:
    script, cell = task.scenario, task.image.lock.cell
    worker.announce([task.image])
    with (
        worker.lease(task.image) as environment,
        gpus.lease(task.gpus, control) if task.gpus else nullcontext() as gpu,
        worker.images.cache.workspace() as workspace,
    ):
        sandbox = Sandbox(environment, task.limits, gpu, mounts=mounts_of(script))
        command = shlex.join(["python", SCRIPT, *script.argv])
        hint = f" Run the scenario with `{command}`." if script.code else ""
        hint = " The project is installed, and this is a copy of its folder." if script.project else hint
        control.progress.close()
        control.progress.say(f"This is {cell.label}. Nothing written here is kept.{hint}")
        prompt = f"farm {cell.shown_package} {cell.version} $ "
        return run_shell(worker.runtime, sandbox, script, subject, workspace, prompt)
