"""Reads what pytest reported about a project. A test can write such lines too, so each is checked."""

import re
import signal
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import msgspec

from farm.model.errors import Reason
from farm.model.project import EVERY_TEST, PYTEST_ITSELF, Project, TestOutcome, TestResult
from farm.model.run import Failure, Outcome, Raised
from farm.model.text import last_line, without_decoration
from farm.model.units import count
from farm.oracles.logs import printed_tracebacks

_NOT_FOUND = 127  # the exit code of a shell for a program that it cannot find
_MISTYPED = re.compile(r"ERROR: (?:file or directory )?not found: .*|error: unrecognized arguments: .*")


@dataclass(frozen=True)
class _PytestEnding:
    code: int | None  # negative for a signal. None: it was ended at the time limit
    said: str  # the end of its stderr


@dataclass(frozen=True)
class _TestEvent:
    id: str = ""
    outcome: TestOutcome | None = None
    seconds: float = 0
    is_group: bool = False
    reason: str = ""
    raised: Raised | None = None
    ended: _PytestEnding | None = None
    start: str = ""
    collected: tuple[str, ...] = ()


def with_tests(outcome: Outcome, lines: bytes, project: Project) -> Outcome:
    """Add the tests' outcomes. They replace the hooks' failures, which a test may have expected or caught."""
    events = list(_valid(lines))
    results: dict[str, _TestEvent] = {}
    for event in (each for each in events if each.outcome):
        # The first failure stays: a command can run pytest twice, and a collection error is told twice.
        if event.id not in results or results[event.id].outcome not in ("failed", "error"):
            results[event.id] = event
    endings = (each.ended.said for each in results.values() if each.ended and each.id == EVERY_TEST)
    if mistyped := _MISTYPED.search(without_decoration("".join(endings))):
        outcome = replace(outcome, failures=(), exit_code=None, only=project.only)
        return _left_out(outcome, f"no test ran, as pytest said: {mistyped[0]}")

    tests, failures = [], list[Failure]()
    for event in results.values():
        assert event.outcome
        failure = _failure(event, outcome) if event.outcome in ("failed", "error") else None
        place = len(failures) if failure else None
        reason = "" if failure else event.reason
        tests.append(TestResult(event.id, event.outcome, event.seconds, place, event.is_group, reason))
        failures += filter(None, [failure])
    if project.command is not None and (outcome.exit_code or outcome.signal) and not failures:
        failures = list(outcome.failures)
    elif failures and outcome.exit_code:
        failures.append(Failure("main", Raised("SystemExit", ""), outcome.exit_code, counts=False))
    of_unittest = outcome.passed_tests
    killed_one_test = any(failure.limit == "memory" for failure in failures)
    outcome = replace(
        outcome,
        tests=tuple(tests),
        only=project.only,
        failures=tuple(failures),
        passed_tests=tuple(test.id for test in tests if test.outcome == "passed"),
        limit=None if killed_one_test else outcome.limit,
    )
    if project.command is not None and not events:
        if outcome.exit_code == _NOT_FOUND and not of_unittest:
            why = f"the shell did not find a program of --command ({last_line(outcome.stderr)})"
            return replace(
                outcome, failures=(), skip=f"{why}: name its package with --requirements or --extra"
            )
        return replace(outcome, passed_tests=of_unittest)
    missing = sorted({test for event in events for test in event.collected} - results.keys())
    # A command may stop at its first failure, which is then the answer.
    has_failed = project.command is not None and (failures or outcome.exit_code or outcome.signal)
    if missing and not has_failed and not outcome.limit:
        tests += [TestResult(test, "skipped", reason="pytest ended before it") for test in missing]
        why = f"pytest ended before it ran {count(len(missing), 'test')}"
        return _left_out(replace(outcome, tests=tuple(tests)), why)
    return outcome if outcome.passed_tests else replace(outcome, idle=_why_nothing_ran(results))


def _left_out(outcome: Outcome, why: str) -> Outcome:
    return replace(outcome, skip=why, skip_reason=Reason.TESTS_LEFT_OUT)


def _valid(lines: bytes) -> Iterator[_TestEvent]:
    decoder = msgspec.json.Decoder(_TestEvent)
    for line in lines.splitlines():
        with suppress(msgspec.MsgspecError, UnicodeError, RecursionError):
            yield decoder.decode(line)


def _failure(event: _TestEvent, outcome: Outcome) -> Failure:
    failure = Failure(
        "test", event.raised, test="" if event.is_group or event.id == PYTEST_ITSELF else event.id
    )
    if not event.ended:
        return failure if event.raised else replace(failure, raised=Raised("Failed", event.reason))
    code, said = event.ended.code, without_decoration(event.ended.said)
    if code is None:
        return replace(failure, limit="timeout")
    if code == -signal.SIGKILL and outcome.limit == "memory":
        return replace(failure, limit="memory")
    if code < 0:
        return replace(failure, signal=-code, said=said)
    if printed := [each for each in printed_tracebacks(said) if not each.ignored]:
        return replace(failure, raised=Raised(printed[-1].type, printed[-1].message))
    message = " ".join(said.split())[:500] if event.id == EVERY_TEST else ""
    return replace(
        failure, raised=Raised("SystemExit", message or "Python ended in the middle"), exit_code=code
    )


def _why_nothing_ran(results: dict[str, _TestEvent]) -> str:
    if reasons := [each.reason for each in results.values() if each.outcome == "skipped"]:
        return "no test ran, because every test was skipped" + (reasons[0] and f" ({reasons[0]})")
    return "pytest found no tests: name their folder after --, or use --command"
