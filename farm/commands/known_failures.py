"""For --check-new: what is new about tests that the previous matrix knew."""

from dataclasses import replace

from farm.execution.runner import Runner
from farm.model.errors import HostError
from farm.model.run import Run
from farm.model.signature import Signature
from farm.oracles.failing_tests import fails_alike
from farm.oracles.lost_tests import Attendance, LossesByRun
from farm.oracles.signatures import signature_of_test
from farm.search.suites.evidence import compare_suites
from farm.search.suites.history import History
from farm.search.suites.judge import with_only
from farm.store.database import MatrixEntry
from farm.store.news import LOOK_BACK, counterpart


def with_news_of_tests(entry: MatrixEntry, runner: Runner, lost: LossesByRun) -> MatrixEntry:
    store, project = runner.store, runner.scenario.project
    before = counterpart(entry, [matrix.value for matrix in store.matrices(LOOK_BACK)])
    if not project or not before or before.run == entry.run:
        return entry
    run, earlier = store.run(entry.run), store.run(before.run)
    assert run and earlier
    losses, _ = lost.get(run.id, ([], 0))
    now, then = (Attendance.of(each.outcome, project) for each in (run, earlier))
    since = {loss.test for loss in now.losses([then])}
    stopped = [
        (each.test, f"no longer runs ({each.reason or 'no reason is given'})")
        for each in losses
        if each.test in since
    ]
    return replace(entry, news=(*_changed_failures(runner, run, earlier), *stopped))


def _changed_failures(runner: Runner, run: Run, earlier: Run) -> list[tuple[str, str]]:
    """Each test that failed before and now fails in another way, with its new failure."""
    now, then = _failures(run), _failures(earlier)
    known = [test for test in now if test in then]
    differing = [test for test in known if not fails_alike(then[test], now[test])]
    histories = _searched(runner, differing if run.lock == earlier.lock else known, run, earlier)
    news = []
    for test in known:
        if not (history := histories.get(test)):
            news += [(test, now[test].text)] if test in differing else []
            continue
        old, new = history.seen
        seen = [_without_lines(each) for each in history.seen[old].failures]
        if history.changes and (failure := history.failure(new)):
            news.append((test, failure.text))
        elif (
            test in differing
            and not history.is_flaky
            and not any(history.is_alike(then[test], each) for each in seen)
        ):
            news.append((test, now[test].text))  # an edit of the project has changed it
    return news


def _searched(runner: Runner, tests: list[str], run: Run, earlier: Run) -> dict[str, History]:
    """One run cannot tell a flaky test from a broken one, nor a random message from a new one."""
    project, store = runner.scenario.project, runner.store
    old, new = store.lock(earlier.lock or ""), store.lock(run.lock or "")
    if not (tests and old and new and project) or project.command is not None:
        return {}
    try:
        table = compare_suites(with_only(runner, *tests), old, new)
    except HostError as error:  # a nightly may have left the index
        runner.control.say_once(f"The tests that failed before could not be run again: {error}.")
        return {}
    return {} if table.obstacles else {each.test: each for each in table.histories}


def _failures(run: Run) -> dict[str, Signature]:
    found = ((test.id, signature_of_test(test, run.outcome)) for test in run.outcome.tests)
    return {test: _without_lines(signature) for test, signature in found if signature}


def _without_lines(signature: Signature) -> Signature:
    """An edit of the project moves its lines."""
    return replace(signature, path=(), cause=signature.cause and _without_lines(signature.cause))
