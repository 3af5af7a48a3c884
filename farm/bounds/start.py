"""Finds the environment that all others are measured against: one in which as many tests pass as can."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice, zip_longest
from pathlib import Path
from typing import TypeVar

from farm.bounds.declared import DirectDependency
from farm.bounds.trials import FEW, Attempt, SuiteReadings, Trials
from farm.cache.layers import side_by_side
from farm.catalog.dependency_locks import Mix
from farm.catalog.selectors import today
from farm.model.cell import Lock
from farm.model.errors import FarmError, Untestable
from farm.model.project import EVERY_TEST, PYTEST_ITSELF, with_its_groups
from farm.model.versions import OLDEST
from farm.oracles.failing_tests import error_key
from farm.oracles.lost_tests import function_of
from farm.search.suites.table import SuiteRun
from farm.system.git import Clone

T = TypeVar("T")
# How many environments are tried before a test is taken to fail everywhere.
_MOST_IF_ALIKE = 7  # if it fails in one way in all of them, and most other tests pass
_MOST = 30


def find_start(trials: Trials) -> str | None:
    """Sets the baseline of `trials.suite`. Returns why there is none, if so."""
    suite, width = trials.suite, trials.suite.runner.width
    assert suite.runner.scenario.project
    declared = Mix(suite.runner.scenario.project.own)
    firsts = [partial(trials.install, {}, declared, as_of=str(today()))]
    firsts += [partial(_oldest, trials)] if any(each.has_lower_bound for each in trials.dependencies) else []
    attempts = side_by_side(lambda install: install(), firsts)
    _run(trials, attempts)
    others = (each for each in _others(trials, declared) if _is_new(each, trials))
    while len(trials.locks) < _worth_trying(trials) and (batch := list(islice(others, width))):
        _run(trials, batch)
    if not choose_start(trials):
        return suite.reason(attempts[0])
    if passing_elsewhere(suite):  # they may be flaky
        suite.run([suite.lock], 3)
        choose_start(trials)
    failures = suite.failures(suite.lock)
    if not _passed(suite.runs_of(suite.lock)[0]) or len(passing_elsewhere(suite)) > FEW * suite.size:
        test, failure = next(iter(failures.items()), (None, None))
        where = "" if test == EVERY_TEST else f" (in {test})"
        return f"{failure.text}{where}" if failure else suite.reason(suite.lock)
    return None


def choose_start(trials: Trials) -> bool:
    """Takes the environment with the fewest failures that can be avoided. Returns whether any has run."""
    suite, passed = trials.suite, _passed_anywhere(trials.suite)

    def rank(lock: Lock) -> tuple[bool, int, int]:
        run = suite.runs_of(lock)[0]
        avoidable = sum(test in passed and test not in suite.flaky for test in run.failures)
        return not _passed(run), avoidable, -len(_passed(run))

    firsts = ((lock, suite.runs_of(lock)[0]) for lock in trials.locks.values())
    usable = [lock for lock, run in firsts if run.only is None and not run.obstacle]
    suite.lock = min(usable, key=rank, default=next(iter(trials.locks.values()), suite.lock))
    return bool(usable)


def passing_elsewhere(suite: SuiteReadings) -> list[str]:
    """The tests that fail in the baseline, although they can pass."""
    passed = _passed_anywhere(suite)
    return [test for test in suite.failures(suite.lock) if test in passed]


def _passed(run: SuiteRun) -> set[str]:
    """A command that names no tests counts as one."""
    tests = {name for name, result in run.results.items() if result.outcome == "passed"}
    if run.obstacle or run.left_out or EVERY_TEST in run.failures:
        return set()
    return tests if tests or run.failures or run.only else {EVERY_TEST}


def _passed_anywhere(suite: SuiteReadings) -> set[str]:
    """The tests, with their files and folders."""
    found: set[str] = set()
    for run in (run for lock in list(suite.locks.values()) for run in suite.runs_of(lock)):
        new = _passed(run) - found
        found.update(new, (each for test in new for each in with_its_groups(function_of(test))))
        if run.only is None and _passed(run) and PYTEST_ITSELF not in run.failures:
            found.add(PYTEST_ITSELF)
    return found


def _worth_trying(trials: Trials) -> int:
    suite = trials.suite
    if not choose_start(trials):
        return _MOST
    run, failures = suite.runs_of(suite.lock)[0], suite.failures(suite.lock)
    if _passed(run) and not failures:
        return 0
    if len(_passed(run)) < len(failures) or not failures or passing_elsewhere(suite):
        return _MOST
    # A file that cannot be imported hides how its tests would fail.
    others = [suite.runs_of(lock)[0].failures for lock in trials.locks.values()]
    errors = ({error_key(each[test]) for each in others if test in each} for test in failures)
    return _MOST_IF_ALIKE if all(len(each) <= 1 for each in errors) else _MOST // 2


def _run(trials: Trials, attempts: Sequence[Attempt]) -> None:
    """If some tests pass in the baseline, the whole suite runs only where a failing one begins to pass."""
    suite, locks = trials.suite, [each for each in attempts if isinstance(each, Lock)]
    only = None
    if choose_start(trials) and _passed(suite.runs_of(suite.lock)[0]):
        failures = suite.runs_of(suite.lock)[0].failures
        if suite.probe_of(failures):
            only = tuple(sorted(set(map(function_of, failures))))
    suite.run(locks, only=only)
    if only:
        suite.run([lock for lock in locks if _passed(suite.runs_of(lock)[0]) & failures.keys()])
    trials.note(locks)


def _is_new(attempt: Attempt, trials: Trials) -> bool:
    return isinstance(attempt, Lock) and attempt.digest not in trials.locks


def _oldest(trials: Trials) -> Attempt:
    try:
        return trials.suite.runner.environments.lock(replace(trials.base, version=OLDEST))
    except Untestable as reason:
        return reason


def _others(trials: Trials, declared: Mix) -> Iterator[Attempt]:
    """What pip gave on earlier days, and then one other release of one dependency at a time."""
    dependencies = trials.dependencies
    dates = [sorted(filter(None, (each.releases[v].date for v in each.allowed))) for each in dependencies]
    first = max((each[0] for each in dates if each), default="")
    days = _spread(sorted({day for each in dates for day in each if day >= first}))
    days = [*days[1:2], *days[:1], *days[2:]]  # the last of them is much like today
    with suppress(FarmError):  # it is not a clone, or it has no commit
        days.insert(0, Clone(Path(str(trials.suite.runner.scenario.path))).time_of("HEAD")[:10])
    free = Mix(trials.requirements())

    def by_day() -> Iterator[Attempt]:
        for number, day in enumerate(days[:_MOST]):
            yield trials.install({}, declared, as_of=day)
            if number == 2:
                yield trials.install({}, free, as_of=str(today()))

    def one_by_one() -> Iterator[Attempt]:
        moves = zip_longest(*([(each, v) for v in _to_move_to(each)] for each in dependencies))
        for dependency, version in islice(filter(None, (move for row in moves for move in row)), _MOST):
            # If nothing passes yet, no environment is better than another, so each of the first is varied.
            suite = trials.suite
            has_a_best = choose_start(trials) and _passed(suite.runs_of(suite.lock)[0])
            starts: Sequence[Lock | None] = [suite.lock] if has_a_best else list(trials.locks.values())[:2]
            for like in starts or [None]:
                yield trials.install({dependency.name: version}, replace(free, like=like, keeps_all=True))

    dated = by_day()
    yield from islice(dated, 5)
    yield from filter(None, (each for pair in zip_longest(one_by_one(), dated) for each in pair))


def _to_move_to(dependency: DirectDependency) -> list[str]:
    return list(dict.fromkeys([*_spread(dependency.allowed)[:8], *_spread(dependency.versions)]))


def _spread(items: Sequence[T]) -> list[T]:
    """The last, the middle, the quarters, and so on."""
    found, parts = list(items[-1:]), [items[:-1]]
    for part in parts:  # the list grows during the loop
        if part:
            middle = len(part) // 2
            found.append(part[middle])
            parts += [part[middle + 1 :], part[:middle]]
    return found
