"""farm's side of forked runs: a sandbox that stays open, with a process that has made the imports."""

import secrets
from contextlib import ExitStack
from pathlib import PurePosixPath

from farm.model.preamble import preamble_of
from farm.model.run import Outcome
from farm.model.scenario import Scenario
from farm.sandbox.interface import Runtime, Sandbox
from farm.sandbox.outcomes import outcome_in
from farm.sandbox.request import request_for
from farm.sandbox.supervise import exchange, supervisor_argv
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


class Parent:
    """Its first run takes as long as a fresh one. It serves the scripts that have the same preamble."""

    def __init__(self, runtime: Runtime, sandbox: Sandbox, opened: ExitStack) -> None:
        """It takes over what `opened` holds."""
        self.id, self.children, self.is_spent = secrets.token_hex(4), 0, False
        self._sandbox, self._channel = (
            sandbox,
            opened.enter_context(runtime.start(sandbox, supervisor_argv())),
        )
        self.close = opened.pop_all().close

    def run(self, scenario: Scenario, subject: Subject, control: Control, release: str | None) -> Outcome:
        request = request_for(
            self._sandbox, self._channel, scenario, subject, str(forkable_preamble(scenario))
        )
        self.children, self.is_spent = self.children + 1, True
        record = exchange(self._channel, request, control)
        self.is_spent = record.is_last
        return outcome_in(record, self._sandbox, self._channel, scenario, subject, release)
