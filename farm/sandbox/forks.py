"""farm's side of forked runs: a sandbox that stays open, with a process that has made the imports."""

import secrets
import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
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

MOST_IDLE = 6  # parents. Each holds the memory of its imports


def forkable_preamble(scenario: Scenario) -> str | None:
    """The imports that a parent can make for this scenario. None if its runs cannot be forked."""
    if scenario.project or scenario.has_benchmarks or scenario.seed is not None or scenario.rule.seeks_growth:
        return None
    if scenario.keeps_values or scenario.keeps_files or scenario.has_network:
        return None
    names = (*scenario.files, *(name for each in scenario.data for name in each.names))
    return preamble_of(scenario.code, frozenset(PurePosixPath(name).parts[0].split(".")[0] for name in names))


class Parent:
    """Forks the runs of scripts that have the same preamble. Its first run takes as long as a fresh one."""

    def __init__(self, runtime: Runtime, sandbox: Sandbox, pin: AbstractContextManager[object]) -> None:
        """`pin` keeps the image in the cache until the parent is closed."""
        self.id, self.children, self.is_spent = secrets.token_hex(4), 0, False
        self._sandbox = sandbox
        with ExitStack() as opened:
            opened.enter_context(pin)
            self._channel = opened.enter_context(runtime.start(sandbox, supervisor_argv()))
            self.close = opened.pop_all().close

    def run(self, scenario: Scenario, subject: Subject, control: Control, release: str | None) -> Outcome:
        preamble = str(forkable_preamble(scenario))
        request = request_for(self._sandbox, self._channel, scenario, subject, preamble)
        self.children, self.is_spent = self.children + 1, True
        record = exchange(self._channel, request, control)
        self.is_spent = record.is_last
        return outcome_in(record, self._sandbox, self._channel, scenario, subject, release)


class IdleParents:
    """The parents that one host keeps open between runs."""

    def __init__(self) -> None:
        self._idle: list[tuple[Hashable, Parent]] = []  # least recently used first
        self._turn = threading.Lock()

    @contextmanager
    def lend(self, kind: Hashable, most_children: int, start: Callable[[], Parent]) -> Iterator[Parent]:
        """Gives an idle parent of this kind that has had fewer children, or else a new one."""
        with self._turn:
            fitting = [each for each in self._idle if each[0] == kind and each[1].children < most_children]
            if fitting:
                self._idle.remove(fitting[0])
        parent = fitting[0][1] if fitting else start()
        try:
            yield parent
        finally:
            if parent.is_spent or parent.children >= most_children:
                parent.close()
            else:
                with self._turn:
                    self._idle.append((kind, parent))
                self.close(keep=MOST_IDLE)

    def close(self, keep: int = 0) -> None:
        with self._turn:
            surplus = max(0, len(self._idle) - keep)
            closing, self._idle = self._idle[:surplus], self._idle[surplus:]
        for _, parent in closing:
            parent.close()
