"""farm's side of forked runs: a sandbox that stays open, with a process that has made the imports."""

import secrets
from contextlib import ExitStack
from pathlib import PurePosixPath

from farm.model.digest import digest
from farm.model.preamble import preamble_of
from farm.model.run import Outcome
from farm.model.scenario import Scenario
from farm.sandbox import extras
from farm.sandbox.interface import Runtime, Sandbox, guest
from farm.sandbox.supervise import outcome_in, record_of, request_for, start_supervisor
from farm.subjects import SUBJECTS
from farm.subjects.subject import Subject
from farm.system.control import Control


def forkable_preamble(scenario: Scenario) -> str | None:
    """None if its runs cannot be forked, as when they need a seed, a measurement or their files kept."""
    if scenario.project or scenario.benchmarks or scenario.seed is not None or scenario.rule.seeks_growth:
        return None
    if scenario.keeps_arrays or scenario.keeps_files or scenario.has_network:
        return None
    names = (*scenario.files, *(name for each in scenario.data for name in each.names))
    return preamble_of(scenario.code, frozenset(PurePosixPath(name).parts[0].split(".")[0] for name in names))


def _hook_files() -> dict[str, str]:
    reseeders = (" ".join(each.reseeder) for each in SUBJECTS.values() if each.reseeder)
    return {"_farm_fork.py": guest("_farm_fork"), "reseeders": "\n".join(reseeders)}


def forks_digest() -> str:
    return digest(guest("forks"), _hook_files())


class Parent:
    """Its first run takes as long as a fresh one. It serves the scripts that have the same preamble."""

    def __init__(self, runtime: Runtime, sandbox: Sandbox, opened: ExitStack) -> None:
        """It takes over what `opened` holds."""
        self.id, self.children, self.is_spent = secrets.token_hex(4), 0, False
        self._sandbox, self._channel = sandbox, opened.enter_context(start_supervisor(runtime, sandbox))
        self.close = opened.pop_all().close

    def run(self, scenario: Scenario, subject: Subject, control: Control, release: str | None) -> Outcome:
        request = request_for(self._sandbox, self._channel, scenario, subject)
        files = {**_hook_files(), "preamble": str(forkable_preamble(scenario))}
        request["files"] |= {f".farm/{name}": text.encode() for name, text in files.items()}
        request["forks"] = extras.part("forks", "serve")
        self.children, self.is_spent = self.children + 1, True
        record = record_of(self._channel, request, control)
        self.is_spent = record["is_last"]
        return outcome_in(record, self._channel, self._sandbox, scenario, subject, release)
