"""A shell in one cell, under the same limits as a run."""

import json
import os
from contextlib import nullcontext

from farm.cache.entries import walk
from farm.model.errors import InputError
from farm.model.scenario import Scenario
from farm.sandbox import gpus
from farm.sandbox.interface import PREFIX, SCRATCH, Sandbox
from farm.sandbox.local import UNSANDBOXED
from farm.sandbox.supervise import SCRIPT, guest, script_env
from farm.workflows.session import Session
from farm.workflows.steps.selection import cells_of


def open_shell(session: Session, scenario: Scenario | None) -> int:
    """Returns the shell's exit code."""
    settings, worker = session.settings, session.worker
    selection = {settings.package: ("latest",), **settings.selection(scenario, matrix=False)}
    if scenario:  # what was reported stands in for a selector that the user did not give
        reported = {
            axis: (version,) for axis, version in scenario.reported.items() if axis not in settings.select
        }
        selection |= {
            axis: reported[axis] for axis in (settings.package, scenario.axis or "") if axis in reported
        }
    cells = cells_of(session, selection)
    if len(cells) != 1:
        raise InputError(
            f"a shell is for one cell, and the selectors name {len(cells)}: give one version of each"
        )
    script = scenario or Scenario("shell", "")
    task = session.prober.task(script, cells[0])
    worker.announce([task.image])
    with (
        worker.lease(task.image) as environment,
        gpus.lease(task.gpus, session.control) if task.gpus else nullcontext() as gpu,
        worker.images.cache.workspace() as folder,
    ):
        sandbox, unsandboxed = (
            Sandbox(environment, task.limits, gpu),
            worker.runtime.place.runtime == UNSANDBOXED,
        )
        env = script_env(sandbox, script, settings.subject, str(folder) if unsandboxed else SCRATCH)
        if unsandboxed:
            env = {name: value.replace(PREFIX, str(environment.root)) for name, value in env.items()}
        env |= {
            "TERM": os.environ.get("TERM", "dumb"),
            "PS1": f"farm {settings.package} {cells[0].version} $ ",
        }
        (folder / "env.json").write_text(json.dumps(env))
        (folder / "files").mkdir()
        for name, content in {**script.files, SCRIPT: script.code.encode()}.items() if scenario else ():
            (folder / "files" / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / "files" / name).write_bytes(content)
        for path in (folder, *walk(folder)):
            os.chmod(path, 0o755)
        at_hand = f" Run the scenario with `python {SCRIPT}`." if scenario else ""
        session.progress.close()
        session.progress.say(f"This is {task.image.lock.cell.label}. Nothing written here is kept.{at_hand}")
        return worker.runtime.shell(sandbox, folder, ["-I", "-B", "-c", guest("shell"), str(folder)])
