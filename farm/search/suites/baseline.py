"""The judge that asks whether a suite, a command or a script does as well as in one known environment.

One run answers that for a probe. Only the two sides of a break are repeated, so a search takes few runs.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from farm.execution.plans import Request
from farm.execution.runner import Runner
from farm.model.cell import Cell, Lock
from farm.model.errors import Untestable
from farm.model.finding import Point
from farm.model.project import EVERY_TEST, with_its_groups
from farm.model.signature import Signature
from farm.model.verdict import Likeness, Result
from farm.oracles.failing_tests import error_key, fails_alike
from farm.oracles.lost_tests import Loss, function_of, left_out_tests
from farm.oracles.same_failure import same_but_for_its_message
from farm.search.axis import Axis
from farm.search.bisecting import Bisecting
from farm.search.evidence import VERDICT_OF, Boundary, Evidence, Need, State, Wanted
from farm.search.judge import Difference, Judge, NoDifference
from farm.search.suites.table import SuiteRun

Failures = dict[str, Signature]  # by test
_RUNS_OF_A_BREAK = 4  # on each side
RUNS_IF_FLAKY = 8  # the same, in a suite that is known to have a flaky test
_FEW_TESTS = 2
_MANY_TESTS = 10  # so many tests seldom fail together by chance
_WORTH_SAVING = 5.0  # seconds of each run


@dataclass
class Baseline:
    """A test that fails here, or that fails only sometimes, is never held against another environment."""

    runner: Runner
    lock: Lock
    counts_losses: bool = False  # whether a test that stops running counts like one that fails
    counts_other_errors: bool = False  # whether a test that fails here too counts if its error is another
    _focus: tuple[str, ...] | None = None  # the only tests that a probe runs
    _runs: dict[str, list[SuiteRun]] = field(default_factory=dict)  # by the digest of a lock
    _steady: set[tuple[str, str]] = field(default_factory=set)  # each test and error that came every time
    _repeated: set[tuple[str, str]] = field(default_factory=set)  # each that was given a second run
    flaky: dict[str, list[Signature]] = field(default_factory=dict)

    def run(self, locks: Sequence[Lock], times: int = 1, only: tuple[str, ...] | None = None) -> None:
        times = max(times, self.runner.repeat)
        requests = [Request(self.runner.scenario, lock, times, only=only) for lock in locks]
        for lock, results in zip(locks, self.runner.run(requests), strict=True):
            runs = self._runs.setdefault(lock.digest, [])
            known = {run.id for run in runs}
            runs += [self._read(result) for result in results if result.run.id not in known]
            self._notice_flaky_tests(runs)

    def _read(self, result: Result) -> SuiteRun:
        """A failure that belongs to no test, as that of a script does, counts as a failure of every test."""
        result.raise_if_error()
        project, outcome, judgement = self.runner.scenario.project, result.run.outcome, result.judgement
        run = replace(SuiteRun.of(result, project), obstacle=None) if project else SuiteRun(result.run.id)
        if run.failures or result.verdict == "pass":
            return run
        if result.verdict == "skip" and not (project and left_out_tests(outcome)):
            return replace(run, obstacle=judgement.reason)
        if result.verdict != "skip" or (outcome.skip and not outcome.tests):  # pytest refused to start
            return replace(
                run, failures={EVERY_TEST: judgement.signature or Signature("exit", judgement.reason)}
            )
        return run

    def _notice_flaky_tests(self, runs: Sequence[SuiteRun]) -> None:
        for run in runs:
            others = [each for each in runs if each.only == run.only and not each.obstacle]
            for test, failure in self._failures_of(run).items():
                if not all(each.failure(test) for each in others) and not self._is_flaky(test, failure):
                    self.flaky.setdefault(test, []).append(failure)

    def _is_flaky(self, test: str, failure: Signature) -> bool:
        return any(is_one_error(failure, each) for each in self.flaky.get(test, ()))

    def whole_runs(self, lock: Lock) -> list[SuiteRun]:
        if not any(run.only is None for run in self._runs.get(lock.digest, ())):
            self.run([lock])
        return [run for run in self._runs[lock.digest] if run.only is None]

    def _deciding(self, lock: Lock) -> SuiteRun:
        if self._focus is None:
            return self.whole_runs(lock)[0]
        if lock.digest not in self._runs:
            self.run([lock], only=self._focus)
        return min(self._runs[lock.digest], key=lambda run: run.only is not None)

    def _failures_of(self, run: SuiteRun) -> Failures:
        """A file that cannot be imported is replaced by the tests that it has in the baseline."""
        results = (each for own in self._runs.get(self.lock.digest, ())[:1] for each in own.results.values())
        tests = (each.id for each in results if each.outcome != "skipped" and not each.is_group)
        hidden = {
            t: found for t in tests if t not in run.results and run.has(t) and (found := run.failure(t))
        }
        opened = {group for test in hidden for group in with_its_groups(test)}
        return hidden | {test: failure for test, failure in run.failures.items() if test not in opened}

    def failures(self, lock: Lock) -> Failures:
        """All that come every time, whether they are new or not."""
        found = self._failures_of(self.whole_runs(lock)[0])
        return {test: failure for test, failure in found.items() if not self._is_flaky(test, failure)}

    def _new_in(self, run: SuiteRun) -> Failures:
        own = self.whole_runs(self.lock)
        # The id of a case can hold a version or a random value.
        functions = {function_of(test) for test in own[0].failures if "[" in test and test not in run.results}
        return {
            test: failure
            for test, failure in self._failures_of(run).items()
            if not all(self._has(each, test, failure) for each in own)
            and not self._is_flaky(test, failure)
            and (test in own[0].results or function_of(test) not in functions)
        }

    def _has(self, run: SuiteRun, test: str, failure: Signature) -> bool:
        own = run.failure(test)
        return own is not None and (not self.counts_other_errors or is_one_error(own, failure))

    def broken(self, lock: Lock) -> Failures:
        """The failures that the baseline does not have."""
        return self._new_in(self._deciding(lock))

    def lost(self, lock: Lock) -> list[Loss]:
        """The tests that pass in the baseline, and do not run here."""
        own, runs = self.whole_runs(self.lock)[0], self.whole_runs(lock)
        losses = min((run.attendance.losses([own.attendance]) for run in runs), key=len)
        return [each for each in losses if not own.failure(each.test)]

    def like(self, lock: Lock) -> Likeness:
        if self._deciding(lock).obstacle:
            return "skip"
        # A flaky test that is found late has led the search astray, so each new error is tried twice.
        errors = {(test, error_key(failure)) for test, failure in self.broken(lock).items()}
        if errors and len(errors) <= _FEW_TESTS and errors.isdisjoint(self._repeated):
            self._repeated |= errors
            self.run([lock], 2, None if self._deciding(lock).only is None else self._focus)
        return "fail" if self.broken(lock) or (self.counts_losses and self.lost(lock)) else "pass"

    def focus_on(self, bad: Lock | None) -> None:
        """From now on a probe runs only the tests that fail in `bad`, if that saves much time."""
        self._focus, project = None, self.runner.scenario.project
        if bad and project and project.command is None:
            tests, results = self.broken(bad), self.whole_runs(self.lock)[0].results
            saved = sum(each.seconds for each in results.values() if each.id not in tests)
            if saved > _WORTH_SAVING and all("::" in test for test in tests):
                self._focus = tuple(sorted(set(map(function_of, tests))))

    def confirms(self, good: Lock, bad: Lock) -> bool:
        """Whether repeats, and the whole suite, show the break too. If not, earlier answers may be wrong."""
        self.run([good, bad])
        broken = self.broken(bad)
        errors = {(test, error_key(failure)) for test, failure in broken.items()}
        if self.flaky and errors and errors.isdisjoint(self._steady):
            self.run([good, bad], RUNS_IF_FLAKY, self._focus)
        elif errors and errors.isdisjoint(self._steady):
            cannot_import = any(
                each.is_group and each.failed for each in self._deciding(bad).results.values()
            )
            if cannot_import or len(broken) >= _MANY_TESTS:
                self.run([bad], 2, self._focus)
            else:
                self.run([good, bad], _RUNS_OF_A_BREAK, self._focus)
        runs = [run for run in self._runs[bad.digest] if self._focus or run.only is None]
        steady = set(broken).intersection(*map(self._new_in, runs))
        if (steady or not broken) and (self.like(good), self.like(bad)) == ("pass", "fail"):
            self._steady |= {(test, error) for test, error in errors if test in steady}
            return True
        self._focus = None  # a test may give another result without the others
        return False


@dataclass(frozen=True)
class BaselineJudge(Judge):
    baseline: Baseline
    install: Callable[[Cell], Lock]  # for the cells of an axis. It may raise Untestable

    def evidence(self, axis: Axis) -> Evidence:
        return _BaselineEvidence(self, axis)

    def compare(self, good: Lock, bad: Lock, *, any_failure: bool = False) -> Difference | NoDifference:
        baseline = self.baseline
        if baseline.like(good) != "pass" or not (broken := baseline.broken(bad)):
            return NoDifference("the bad environment has no failure that the good one lacks")

        def like(lock: Lock) -> Likeness:
            answer = baseline.like(lock)
            return (
                "other" if answer == "fail" and not share_an_error(broken, baseline.broken(lock)) else answer
            )

        return Difference(next(iter(broken.values())).text, like, like)


def is_one_error(one: Signature, other: Signature) -> bool:
    """A message can hold a random value, so the statement that raised is enough."""
    return fails_alike(one, other) or same_but_for_its_message(one, other)


def share_an_error(one: Failures, other: Failures) -> bool:
    return any(fails_alike(one[test], other[test]) for test in one.keys() & other.keys())


class _BaselineEvidence(Bisecting):
    """A version that fails in another way than the last one is a variant: one between the two may pass."""

    def __init__(self, judge: BaselineJudge, axis: Axis) -> None:
        super().__init__(judge.runner, axis, "a new failure")
        self._judge, self.fewest_runs = judge, 1
        self._states: dict[str, State] = {}

    def _lock(self, version: str) -> Lock:
        target = self.axis.target(version)
        return target if isinstance(target, Lock) else self._judge.install(target)

    def gather(self, need: Need) -> None:
        self._states |= {version: self._state_of(version) for version in need.runs}

    def _state_of(self, version: str) -> State:
        baseline = self._judge.baseline
        try:
            lock = self._lock(version)
        except Untestable:
            return "skip"
        if (answer := baseline.like(lock)) != "fail":
            return answer
        last = baseline.broken(self._lock(self.axis.versions[-1]))
        return "fail" if not last or share_an_error(last, baseline.broken(lock)) else "variant"

    def runs(self, version: str) -> int:
        return int(version in self._states)

    def state(self, version: str) -> State | None:
        return self._states.get(version)

    def repeats(self, line: Sequence[str], boundary: Boundary) -> Wanted:
        """`Baseline.confirms` makes them, for the boundary that the caller takes."""
        return {}

    def point(self, version: str) -> Point:
        return Point(version, VERDICT_OF[self._states[version]])

    @property
    def order(self) -> list[str]:
        return list(self._states)
