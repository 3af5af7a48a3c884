"""Reads what farm's hooks reported from inside a script, and adds it to the supervisor's record.

The script can write such lines too, so each is validated, and one that makes no sense is left out.
"""

import ast
import json
import math
import signal
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain

import msgspec

from farm.model.child_processes import lines_that_judge
from farm.model.run import Failure, LoadedSubject, Origin, Outcome, Raised
from farm.model.scenario import Scenario
from farm.model.source import Source, source_of
from farm.model.text import without_decoration
from farm.model.uncalled import HOW_TO_BE_CALLED, only_defines, uncalled_benchmarks, uncalled_functions
from farm.model.units import listing
from farm.oracles.logs import PrintedException, printed_tracebacks
from farm.oracles.oracle import quotable
from farm.sandbox.asked import ReadLine, asked_in
from farm.sandbox.interface import SCRIPT

MOST_LINES = 50_000
MOST_FAILURES = 200
NO_TESTS_FOUND = (4, 5)  # the exit codes of pytest and of unittest
_SKIPS = ("SkipTest", "Skipped")  # what a script raises to skip all of its tests
# Other signals, such as SIGTERM, are how a parent ends a child on purpose.
_CRASHES = (signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGTRAP)

# A file, a line, a column, whether it was leaving a `with` block, and what its loop variables held.
Frame = tuple[str, int, int, bool, dict[str, str]]


@dataclass(frozen=True)
class _Exception:
    type: str
    message: str
    frames: list[Frame]
    cause: "_Exception | None" = None
    members: tuple["_Exception", ...] = ()


@dataclass(frozen=True)
class _Failure:
    origin: Origin
    pid: int = 0
    time: float = math.inf
    raised: _Exception | None = None
    exit_code: int | None = None
    signal: int | None = None
    test: str = ""
    case: str = ""  # the parameters of a subtest
    started_at: list[Frame] = field(default_factory=list)  # empty unless the script itself started the work


@dataclass(frozen=True)
class _Child:
    pid: int  # 0 if it is not known
    started_at: list[Frame]  # empty if a library started it
    has_hooks: bool = False  # multiprocessing started it, so it reports its own failures
    is_python: bool = False


@dataclass(frozen=True)
class _Line(ReadLine):
    failure: _Failure | None = None
    child: _Child | None = None
    child_gave_up: int | None = None  # the id of a child that exited with 1
    passed_test: str = ""
    skipped_test: str | None = None  # the reason
    ran_uncalled_tests: bool = False
    uncalled: str = ""  # a test or a benchmark that farm could not call
    subject_watched: bool = False
    subject_sought: bool = False
    setuptools_sought: bool = False
    subject: LoadedSubject | None = None
    metrics: dict[str, float] = field(default_factory=dict)
    metric_problems: dict[str, str] = field(default_factory=dict)
    idle: str | None = None
    unseeded: str | None = None  # a module
    gpu_used: bool = False
    gpu_hidden: bool = False
    gpu_chosen: str = ""  # what the script put in CUDA_VISIBLE_DEVICES


class HookReports:
    def __init__(self, text: str, scenario: Scenario, work_folder: str) -> None:
        self._scenario, self._work_folder = scenario, work_folder
        self._lines = list(_valid_lines(text))
        self._children = {line.child.pid: line.child for line in self._lines if line.child}
        self._passed = tuple(dict.fromkeys(line.passed_test for line in self._lines if line.passed_test))
        self._failures = sorted((line.failure for line in self._lines if line.failure), key=lambda f: f.time)
        self.gpu_used = any(line.gpu_used for line in self._lines)
        self.gpu_hidden = any(line.gpu_hidden for line in self._lines)
        self.gpu_chosen = next((line.gpu_chosen[:50] for line in self._lines if line.gpu_chosen), "")

    @property
    def child_was_killed(self) -> bool:
        return any(failure.signal == signal.SIGKILL for failure in self._failures)

    def complete(self, outcome: Outcome) -> Outcome:
        """Add to what the supervisor saw from outside."""
        lines = self._lines
        metrics = {
            name: value
            for line in lines
            for name, value in line.metrics.items()
            if math.isfinite(value) and name not in ("wall", "cpu", "peak_rss", "rest")
        }
        metrics["rest"] = round((outcome.wall_s or 0) - metrics.get("import", 0), 4)
        # A program that the script starts may import the subject where no hook sees it.
        may_be_used = any(line.subject_sought for line in lines) or any(
            child.started_at and not child.has_hooks for child in self._children.values()
        )
        notes = [f"--seed could not seed this release of {line.unseeded}" for line in lines if line.unseeded]
        if any(line.ran_uncalled_tests for line in lines):
            notes.append("farm ran the tests that the script defines and does not call")
        failures = self._all_failures(outcome)
        return replace(
            outcome,
            failures=failures,
            passed_tests=self._passed,
            quoted_lines=self._quoted_lines(outcome, failures),
            subject=next((line.subject for line in lines if line.subject), None),
            subject_unused=any(line.subject_watched for line in lines) and not may_be_used,
            setuptools_sought=any(line.setuptools_sought for line in lines),
            metrics=metrics,
            metric_problems={name: why for line in lines for name, why in line.metric_problems.items()},
            idle=next((line.idle for line in lines if line.idle), None) or self._why_nothing_ran(),
            uncalled=self._uncalled,
            asked=asked_in(lines, self._scenario),
            notes=tuple(notes),
        )

    def _why_nothing_ran(self) -> str | None:
        if self._passed:
            return None
        skipped = (line.skipped_test for line in self._lines if line.skipped_test is not None)
        raised = (each.raised for each in self._failures if each.origin == "main" and each.raised)
        skips = (each.message for each in raised if each.type in _SKIPS)
        if (reason := next(chain(skipped, skips), None)) is not None:
            return f"no test ran, because every test was skipped ({reason})"
        source, measured = self._source(SCRIPT), self._scenario.benchmarks
        if measured:
            return None if set(measured) - set(self._uncalled) else "`setup` skipped every benchmark"
        if (names := self._left_out) and only_defines(source):
            return f"nothing ran, because farm cannot call {listing(names, 3)}: {HOW_TO_BE_CALLED}"
        names = source.never_called
        return f"the script defines {names[-1]}() and never calls it: add the call" if names else None

    @cached_property
    def _left_out(self) -> list[str]:
        """The tests and benchmarks that farm has no way to call."""
        if self._scenario.project:
            return []
        told = [line.uncalled for line in self._lines if line.uncalled]
        return [
            *dict.fromkeys([*uncalled_benchmarks(self._source(SCRIPT), self._scenario.benchmarks), *told])
        ]

    @cached_property
    def _uncalled(self) -> tuple[str, ...]:
        had_tests = any(line.passed_test or line.skipped_test is not None for line in self._lines)
        had_tests |= any(failure.origin == "test" for failure in self._failures)
        if self._left_out or had_tests or self._scenario.benchmarks:
            return tuple(self._left_out)
        return tuple(uncalled_functions(self._source(SCRIPT)))

    def _all_failures(self, outcome: Outcome) -> tuple[Failure, ...]:
        printed = [each for text in (outcome.stderr, outcome.stdout) for each in printed_tracebacks(text)]
        every = [*self._failures_of_children_without_hooks(printed), *self._failures]
        failures = [failure for told in every if (failure := self._failure(told))]
        tests_failed = any(failure.origin == "test" for failure in failures)

        for number, failure in enumerate(failures):
            if failure.origin != "main" or not failure.raised or failure.raised.message:
                continue
            # An exit code with no message often only follows another failure, which has the details.
            from_a_runner = failure.exit_code in NO_TESTS_FOUND and "main(" in failure.raised.line
            found_no_tests = from_a_runner and (self._passed or self._why_nothing_ran())
            shown = [each for each in printed if not each.ignored] if failure.exit_code == 1 else []
            if found_no_tests or (failure.exit_code and tests_failed):
                failures[number] = replace(failure, counts=False)
            elif shown and len(failures) == 1:  # the script caught them, printed them, and gave up
                caught = [self._raised(self._from_text(each), failure.raised.path) for each in shown]
                failures = [*(Failure("main", each) for each in caught), replace(failure, counts=False)]
                break

        # Skip tracebacks with a frame of the hook: it has already reported those exit handlers.
        for each in printed:
            if each.ignored and not any("_farm_hooks" in name for name, _ in each.frames):
                raised = self._raised(self._from_text(each))
                failures.append(Failure("cleanup", raised, counts=bool(raised.path)))
        return _at_most(list(dict.fromkeys(failures)))

    def _failures_of_children_without_hooks(self, printed: Sequence[PrintedException]) -> Iterator[_Failure]:
        """A child with its own environment variables does not load the hooks, but prints its traceback."""
        last = next((each for each in reversed(printed) if not each.ignored), None)
        if not last or self._failures:
            return
        for pid in {line.child_gave_up for line in self._lines}:
            child = self._children.get(pid) if pid else None
            if child and child.is_python:
                yield _Failure("process", child.pid, raised=self._from_text(last))

    def _failure(self, told: _Failure) -> Failure | None:
        started_at, counts = told.started_at, True
        if told.origin == "process":
            child = self._children.get(told.pid) or self._children.get(0)
            started_at = started_at or (child.started_at if child else [])
            counts = self._counts_for_the_script(started_at) if started_at else child is None
        above = (*filter(None, [f"{told.test} {told.case}".strip()]), *self._path(started_at))
        if not told.raised:
            if told.signal not in _CRASHES:
                return None
            return Failure("process", signal=told.signal, path=above, counts=counts)
        raised = self._raised(told.raised, above)
        is_own = (bool(raised.path) or told.origin in ("main", "test")) and raised.type not in _SKIPS
        return Failure(told.origin, raised, told.exit_code, test=told.test, counts=counts and is_own)

    def _counts_for_the_script(self, started_at: Sequence[Frame]) -> bool:
        """If the script checks how a child ended, the child's failure counts only if that check fails."""
        file, line, *_ = started_at[-1]
        judging = lines_that_judge(self._source(file), line)
        own = (each.raised for each in self._failures if each.raised and each.origin != "process")
        return not judging or any(
            frame[0] == file and frame[1] in judging for each in own for frame in each.frames
        )

    def _raised(self, told: _Exception, above: Sequence[str] = ()) -> Raised:
        if told.cause and told.cause.type.endswith("RemoteTraceback"):
            # An exception from a pool's worker has lost its frames. The pool attaches them as text.
            remote = [*printed_tracebacks(told.cause.message)][-1:]
            frames = [frame for each in remote for frame in self._from_text(each).frames]
            told = replace(told, frames=[*told.frames, *frames], cause=None)
        path = tuple(dict.fromkeys((*above, *self._path(told.frames))))
        line = ""
        if told.frames:
            name, number, column, leaving, _ = told.frames[-1]
            source = self._source(name)
            line = source.text_of(source.statement_at(number, column, leaving_with=leaving)[0])
        cause = self._raised(told.cause) if told.cause else None
        members = tuple(self._raised(member, path) for member in told.members)
        return Raised(told.type, told.message, line[:1000], path, cause, members)

    def _path(self, frames: Sequence[Frame]) -> Iterator[str]:
        for name, number, column, leaving, values in frames:
            yield from self._source(name).cases_at(number, values)
            line, part = self._source(name).statement_at(number, column, leaving_with=leaving)
            yield f"{name}:{line};{part}" if part else f"{name}:{line}"

    def _from_text(self, printed: PrintedException) -> _Exception:
        named = ((name.removeprefix(f"{self._work_folder}/"), line) for name, line in printed.frames)
        frames = [
            (name, line, -1, False, dict[str, str]())
            for name, line in named
            if name in (SCRIPT, *self._scenario.files)
        ]
        return _Exception(
            printed.type, printed.message, frames, self._from_text(printed.cause) if printed.cause else None
        )

    def _source(self, name: str) -> Source:
        if name == SCRIPT:
            return source_of(self._scenario.code)
        return source_of(self._scenario.files.get(name, b"").decode(errors="replace"))

    def _quoted_lines(self, outcome: Outcome, failures: Sequence[Failure]) -> tuple[str, ...]:
        """Tracebacks, warnings and test runners all indent the source that they quote."""
        texts = [outcome.stdout, outcome.stderr, *(f.raised.message for f in failures if f.raised)]
        lines = (line for text in texts for line in without_decoration(text).split("\n"))
        indented = set(map(quotable, lines)) - {""}
        names = [SCRIPT, *(name for name in self._scenario.files if name.endswith(".py"))] if indented else []
        return tuple(sorted({line for name in names for line in indented & self._source(name).code_lines}))


def _valid_lines(text: str) -> Iterator[_Line]:
    for line in text.splitlines()[:MOST_LINES]:
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError, msgspec.MsgspecError):
            # Unlike msgspec, json takes the lone surrogates that a message can hold.
            clean = json.dumps(ast.literal_eval(line), ensure_ascii=False).encode(errors="replace")
            yield msgspec.json.decode(clean, type=_Line)


def _at_most(failures: list[Failure]) -> tuple[Failure, ...]:
    """If there are too many, keep the first ones that count, and the last one, which ended the script."""
    if len(failures) > MOST_FAILURES:
        counted = [failure for failure in failures if failure.counts] or failures
        failures = [*counted[: MOST_FAILURES - 1], *counted[MOST_FAILURES - 1 :][-1:]]
    return tuple(failures)
