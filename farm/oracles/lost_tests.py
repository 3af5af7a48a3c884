"""Which tests run in one environment and not in another. A test that runs nowhere is not lost."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from farm.model.errors import Reason
from farm.model.gaps import Gap, distinct
from farm.model.project import ANY_CASE, PYTEST_ITSELF, Project, TestResult, with_its_groups
from farm.model.run import Outcome
from farm.model.units import count, listing
from farm.model.verdict import Result
from farm.oracles.signatures import signatures_of
from farm.subjects.packages import DISTRIBUTIONS

LOST_TESTS = "tests"  # the kind of gap
_MOST_REASONS = 3
_NUMBER = re.compile(r"[\da-f_]*\d[\da-f_]*")


@dataclass(frozen=True)
class Loss:
    test: str  # ends with ANY_CASE for cases that were not collected
    number: int
    skipped: str  # the test or the file that pytest skipped, or "" if the test was not collected
    reason: str


LossesByRun = dict[str, tuple[list[Loss], int]]  # with the size of the suite


def function_of(test: str) -> str:
    file, colons, rest = test.partition("::")
    return file + colons + rest.partition("[")[0]


@lru_cache(maxsize=1 << 16)
def _family_of(test: str) -> str:
    """A key that the cases of one function share, as do functions whose names differ only in a version."""
    file, colons, rest = function_of(test).partition("::")
    return file + colons + _NUMBER.sub("#", rest)


@dataclass(frozen=True)
class Attendance:
    """Which tests a run had. A test that failed has run, and so has a file that could not be collected."""

    results: dict[str, TestResult]
    why_none_ran: str = ""
    may_have_stopped: bool = False  # a command can stop at a failure, and the tests after it are not lost

    @classmethod
    def of(cls, outcome: Outcome, project: Project) -> "Attendance":
        """For a command that runs unittest, only the tests that pass are known."""
        tests = outcome.tests or [TestResult(name, "passed") for name in outcome.passed_tests]
        why = "" if tests else outcome.skip or outcome.idle
        may_have_stopped = project.command is not None and bool(signatures_of(outcome))
        return cls({test.id: test for test in tests}, why or "", may_have_stopped)

    @cached_property
    def ran(self) -> frozenset[str]:
        names = (name for name, result in self.results.items() if result.outcome != "skipped")
        return frozenset(names) - {PYTEST_ITSELF}

    @cached_property
    def _by_group(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for test in self.ran:
            for group in with_its_groups(test):
                found.setdefault(group, []).append(test)
        return found

    def has_run(self, test: str) -> bool:
        """Also true of a file of which some test ran, and of a test whose file failed."""
        return test in self._by_group or not self.ran.isdisjoint(with_its_groups(test))

    def size_with(self, losses: Sequence[Loss]) -> int:
        """How many tests the suite has, without those that are skipped everywhere."""
        return len(self.ran) + sum(each.number for each in losses)

    def losses(self, others: Iterable["Attendance"], only: Collection[str] | None = None) -> list[Loss]:
        """The tests that ran in any of the others and not here, among the `only` ones that were asked for."""
        skipped: set[str] = set()
        absent: dict[str, list[str]] = {}  # by family
        for other in others:
            wanted = other.ran
            if only is not None:
                wanted = frozenset(test for group in only for test in other._by_group.get(group, ()))
            missing = {test for test in wanted - self.ran if not self.has_run(test)}
            skipped |= missing & self.results.keys()
            for family, tests in self._not_renamed(missing - self.results.keys(), other).items():
                absent[family] = max(absent.get(family, []), tests, key=len)
        numbers = dict.fromkeys(skipped, 1)
        for test in (test for tests in absent.values() for test in tests):
            name = test if function_of(test) == test else function_of(test) + ANY_CASE
            numbers[name] = numbers.get(name, 0) + 1
        opened = {group for test in numbers for group in list(with_its_groups(test))[1:]}
        losses = [self._loss(test, numbers[test]) for test in sorted(numbers.keys() - opened)]
        return [each for each in losses if each.skipped or not self.may_have_stopped]

    def _not_renamed(self, absent: set[str], other: "Attendance") -> dict[str, list[str]]:
        """Ids can be random or hold the version. So each new id of a family takes an absent one's place."""
        families: dict[str, list[str]] = {}
        for test in sorted(absent):
            families.setdefault(_family_of(test), []).append(test)
        for new in self.ran - other.results.keys() if families else ():
            if tests := families.get(_family_of(new)):
                tests.pop()
        return families

    @cached_property
    def _skipped_by_function(self) -> dict[str, TestResult]:
        return {function_of(name): each for name, each in self.results.items() if each.outcome == "skipped"}

    def _loss(self, test: str, number: int) -> Loss:
        candidates = (self.results.get(test), *map(self._skipped_by_function.get, with_its_groups(test)))
        if skipped := next(filter(None, candidates), None):
            return Loss(test, number, skipped.id, skipped.reason)
        return Loss(test, number, "", self.why_none_ran)


def left_out_tests(outcome: Outcome) -> bool:
    """Whether the run is a `skip` only because pytest ran none of the tests, or not all of them."""
    if outcome.skip:
        return outcome.skip_reason == Reason.TESTS_LEFT_OUT
    return bool(outcome.idle) and not (outcome.passed_tests or outcome.failures or outcome.limit)


def without_repeats(attendances: Iterable[Attendance]) -> list[Attendance]:
    """Most runs have the same tests, and one of those is enough to compare with."""
    return list({each.ran: each for each in attendances}.values())


def is_void(result: Result) -> bool:
    """Whether the run says nothing about any test."""
    outcome = result.run.outcome
    return not left_out_tests(outcome) and (result.verdict in ("skip", "error") or bool(outcome.limit))


def gap_of(losses: Sequence[Loss], size: int, where: str, *, stop: bool = False, extent: str = "") -> Gap:
    """`size` is the number of tests in the suite. With `stop`, the tests still ran on the version before."""
    number = sum(each.number for each in losses)
    verb = ("stop running", "stops running") if stop else ("do not run", "does not run")
    sentences = [
        f"It cannot be said that the suite passes on {where}:"
        f" {number:,} of its {count(size, 'test')} {verb[number == 1]} there",
        *_reasons(losses),
        extent,
    ]
    return Gap(LOST_TESTS, " ".join(f"{each.rstrip('.')}." for each in sentences if each))


def _reasons(losses: Sequence[Loss]) -> list[str]:
    alike: dict[tuple[bool, str], dict[str, None]] = {}
    for each in losses:
        alike.setdefault((bool(each.skipped), each.reason), {})[each.skipped or each.test] = None
    sentences = []
    for (is_skipped, reason), tests in sorted(alike.items(), key=lambda item: -len(item[1])):
        verb = "is" if len(tests) == 1 else "are"
        state = "skipped" if is_skipped else "deselected or not collected"
        what = f"{listing(list(tests), 1)} {verb} {state}"
        sentences.append(f"{what}: {reason}" if reason else what)
    if len(sentences) > _MOST_REASONS:
        sentences[_MOST_REASONS:] = [f"And {count(len(sentences) - _MOST_REASONS, 'more reason')}"]
    return sentences


def optional_package_gaps(outcome: Outcome, project: Project, installed: Collection[str]) -> list[Gap]:
    """Tests that are skipped on every release count too, if the cause is a list that farm did not install."""
    reasons = " ".join(test.reason for test in outcome.tests if test.outcome == "skipped")
    words = set(re.findall(r"\w[\w-]*", reasons))
    named = {DISTRIBUTIONS.get(word, word).lower().replace("_", "-") for word in words}
    return [
        Gap(
            LOST_TESTS,
            f"Some tests are skipped because {package} is not installed. The project has it in {source}."
            " Name all the lists that the tests need with --extra or --requirements.",
        )
        for package, source in project.optional
        if package in named and package not in installed
    ]


def losses_by_run(results: Iterable[Result], project: Project | None) -> LossesByRun:
    """What each run lost against the others on its kind of device.

    A test that is skipped only by chance is not lost, if another run in that environment shows so.
    """
    if not project:
        return {}
    whole = [each for each in results if not each.cell.mixed and not is_void(each)]
    attended = {each.run.id: Attendance.of(each.run.outcome, project) for each in whole}
    alike: dict[tuple[str, str, str], dict[str, None]] = {}
    for each in whole:
        alike.setdefault((each.cell.package, each.run.device, each.run.key), {})[each.run.id] = None
    found = {}
    for (package, device, _), runs in alike.items():
        comparable = (run for key, ids in alike.items() if key[:2] == (package, device) for run in ids)
        others = without_repeats(attended[run] for run in comparable)
        lost = {run: attended[run].losses(others) for run in runs}
        each_time = set.intersection(*({loss.test for loss in losses} for losses in lost.values()))
        for run, losses in lost.items():
            if kept := [loss for loss in losses if loss.test in each_time]:
                found[run] = kept, attended[run].size_with(kept)
    return found


def with_lost_tests(results: Iterable[Result], lost: LossesByRun) -> list[Result]:
    def with_gap(result: Result) -> Result:
        gaps = distinct(result.judgement.gaps, [gap_of(*lost[result.run.id], result.cell.label)])
        return replace(result, judgement=replace(result.judgement, gaps=gaps))

    return [with_gap(each) if each.run.id in lost else each for each in results]
