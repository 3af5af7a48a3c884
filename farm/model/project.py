"""What a scenario has besides a script: a project with its tests, and data from the host."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from farm.model.digest import digest

TestOutcome = Literal["passed", "failed", "error", "skipped"]
NEAR = 3  # data keeps its place beside a project if it is at most so many folders up
EVERY_TEST = "."  # the id of an error that stopped pytest before it could collect any file
ANY_CASE = "[...]"  # ends the id that stands for the cases of a test whose own ids change from run to run
PYTEST_ITSELF = "(pytest)"  # the id of a failure after the last test, such as a crash while Python exits


@dataclass(frozen=True)
class Project:
    source: str  # the digest of its files
    command: str | None = None  # for a shell. None: pytest
    arguments: tuple[str, ...] = ()  # for pytest
    tests: tuple[str, ...] = ()  # from --test
    lifts_pins: bool = False
    flags: tuple[str, ...] = ()  # the other flags that chose it, for the commands in an answer
    only: tuple[str, ...] | None = None  # the ids of the tests that a search runs again. None: all
    left_out: tuple[str, ...] = ()  # files and folders that did not come in, although a test might want them
    from_above: tuple[str, ...] = ()  # what a run finds in the folders above it, such as ../pytest.ini
    constraints: tuple[str, ...] = ()  # limits on packages that it does not require itself
    optional: tuple[tuple[str, str], ...] = ()  # a package, and its list that was not installed
    own: tuple[str, ...] = ()  # what it requires itself, without its tests
    lifted: tuple[str, ...] = ()  # its requirements whose upper limits a search has taken off

    @property
    def identity(self) -> object:
        """A run of `only` some tests is still a run of the same suite."""
        return self.source, self.command, self.arguments, self.tests

    @property
    def command_line(self) -> str:
        return self.command or shlex.join(["pytest", *self.arguments, *self.tests])

    @property
    def suffix(self) -> str:
        """The end of its name in the store. So the results of some tests do not replace those of all."""
        choice = (self.command, self.arguments, self.tests)
        return f"-{digest(choice)[:6]}" if any(choice) else ""

    def words(self, folder: str) -> list[str]:
        """The flags that choose this project. `last_words` must come at the very end of a command."""
        words = ["--project", folder, *self.flags, *(["--lift-pins"] if self.lifts_pins else [])]
        words += [] if self.command is None else ["--command", self.command]
        return [*words, *(word for test in self.tests for word in ("--test", test))]

    @property
    def last_words(self) -> list[str]:
        return ["--", *self.arguments] if self.arguments else []


@dataclass(frozen=True)
class Data:
    """A file or a folder of the host, which a run can read."""

    names: tuple[str, ...]  # where it appears in the working folder
    path: str  # on the host. Never publish it
    digest: str


@dataclass(frozen=True)
class TestResult:
    id: str  # pytest's node id
    outcome: TestOutcome
    seconds: float = 0
    failure: int | None = None  # its place in the run's `failures`
    is_group: bool = False  # a file or a folder that was skipped or could not be collected
    reason: str = ""  # why it was skipped

    @property
    def failed(self) -> bool:
        return self.outcome in ("failed", "error")


def with_its_groups(test: str) -> Iterator[str]:
    """The test, its function, its class, its file, and the folders above that."""
    yield test
    if test == PYTEST_ITSELF:
        return
    if "[" in test.partition("::")[2]:
        file, colons, rest = test.partition("::")
        yield (test := file + colons + rest.partition("[")[0])
    while test := test.rpartition("::" if "::" in test else "/")[0]:
        yield test
    yield EVERY_TEST
