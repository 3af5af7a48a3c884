"""The environments that `farm bounds` tries, and what the suite did in each."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from packaging.specifiers import SpecifierSet

from farm.bounds.declared import DirectDependency
from farm.catalog.dependency_locks import Mix, only_on
from farm.catalog.index import PYTHONS
from farm.execution.plans import Request
from farm.model.cell import Cell, Lock
from farm.model.errors import Untestable
from farm.model.project import PYTEST_ITSELF
from farm.model.requirements import name_of
from farm.oracles.lost_tests import Loss, function_of
from farm.search.suites.baseline import Baseline, Failures
from farm.search.suites.table import SuiteRun

# "unfinished": only a few tests ran, and they passed. "lost": no test fails, but too many do not run.
Standing = Literal["pass", "unfinished", "lost", "fail", "skip"]
STANDINGS: tuple[Standing, ...] = ("pass", "unfinished", "lost", "fail", "skip")  # the best first
Attempt = Lock | Untestable
FEW = 1 / 20  # of the tests. A release that leaves out more is not said to pass
_MOST_PROBED = 5  # tests. So many of them also seldom fail together by chance
# These say that an interface has changed or is about to, which does not happen by chance.
_STEADY_ERRORS = (
    "ImportError",
    "ModuleNotFoundError",
    "AttributeError",
    "TypeError",
    "SyntaxError",
    "Warning",
)
_RUNS_IF_STEADY, _RUNS_OTHERWISE, _RUNS_IF_FLAKY = 2, 7, 12


@dataclass
class SuiteReadings(Baseline):
    """Each environment, measured against the baseline. The searches of all dependencies share one."""

    locks: dict[str, Lock] = field(default_factory=dict)  # all that have run, by digest
    confirmed: set[str] = field(default_factory=set)  # the digests of those whose failure is no chance
    _read_before: dict[object, tuple[Failures, list[Loss]]] = field(default_factory=dict)

    def run_each(self, wanted: Sequence[tuple[Lock, tuple[str, ...] | None]]) -> None:
        """Side by side, each with its own tests."""
        scenario, times = self.runner.scenario, self.runner.repeat
        self.runner.run([Request(scenario, lock, times, only=only) for lock, only in wanted])
        for lock, only in wanted:
            self.run([lock], only=only)

    def run(self, locks: Sequence[Lock], times: int = 1, only: tuple[str, ...] | None = None) -> None:
        super().run(locks, times, only)
        self.locks |= {lock.digest: lock for lock in locks if lock.digest not in self.locks}

    def runs_of(self, lock: Lock) -> list[SuiteRun]:
        """Those of the whole suite first."""
        return sorted(self._runs.get(lock.digest, ()), key=lambda run: run.only is not None)

    def reading(self, lock: Lock) -> tuple[Failures, list[Loss]]:
        """Its new failures, and the tests that it leaves out."""
        first, *others = self.runs_of(lock)
        key = (lock.digest, len(others), self.lock.digest, sum(map(len, list(self.flaky.values()))))
        if key not in self._read_before:
            failures = self._new_in(first)
            if first.only:  # a plugin may complain that most of the tests did not run
                failures.pop(PYTEST_ITSELF, None)
            self._read_before[key] = failures, [] if first.only else self.lost(lock)
        return self._read_before[key]

    def standing(self, attempt: Attempt) -> Standing:
        if isinstance(attempt, Untestable) or (first := self.runs_of(attempt)[0]).obstacle:
            return "skip"
        failures, losses = self.reading(attempt)
        if failures:
            return "fail"
        if first.only:
            return "unfinished"
        # Where one test is for old releases and another for new ones, each release leaves out one.
        gained = self.runs_of(self.lock)[0].attendance.losses([first.attendance])
        allowed = max(2 * sum(each.number for each in gained), FEW * self.size)
        return "lost" if first.left_out or sum(each.number for each in losses) > allowed else "pass"

    def reason(self, attempt: Attempt) -> str:
        """Why it does not pass."""
        if isinstance(attempt, Untestable):
            return str(attempt)
        first, (failures, _) = self.runs_of(attempt)[0], self.reading(attempt)
        errors = [each.text for each in failures.values()]
        usual = max(dict.fromkeys(errors), key=errors.count, default=None)
        return first.obstacle or usual or first.left_out or "some tests do not run"

    @property
    def size(self) -> int:
        return len(self.runs_of(self.lock)[0].attendance.ran)

    @property
    def seconds(self) -> float:
        return sum(each.seconds for each in self.runs_of(self.lock)[0].results.values())

    def probe_of(self, failures: Failures) -> tuple[str, ...] | None:
        """A few of these tests, one for each error first. None if only the whole suite can show them."""
        project = self.runner.scenario.project
        if not project or project.command is not None or not all("::" in test for test in failures):
            return None
        firsts = {failure.text: test for test, failure in reversed(failures.items())}
        functions = dict.fromkeys(map(function_of, [*sorted(firsts.values()), *failures]))
        return tuple(sorted(list(functions)[:_MOST_PROBED])) or None

    def try_first(self, locks: Sequence[Lock], only: tuple[str, ...] | None) -> None:
        """Run these tests, and then the whole suite where they pass."""
        self.run(locks, only=only)
        self.run([lock for lock in locks if self.standing(lock) == "unfinished"])

    def confirm(self, lock: Lock, others: Iterable[Lock] = ()) -> None:
        """Repeat a failure until chance is ruled out, or shown. It may have come in `others` too."""
        failures, _ = self.reading(lock)
        only = self.probe_of(failures)
        probed = [test for test in failures if only is None or function_of(test) in only]
        is_steady = len(set(map(function_of, failures))) >= _MOST_PROBED or any(
            each.kind == "timeout" or each.text.partition(":")[0].endswith(_STEADY_ERRORS)
            for each in failures.values()
        )
        wanted = _RUNS_IF_STEADY if is_steady else _RUNS_OTHERWISE
        wanted = _RUNS_IF_FLAKY if self.flaky and not is_steady else wanted
        distinct = {each.digest: each for each in others if each.digest != lock.digest}.values()
        wanted -= sum(not failures.keys().isdisjoint(self.reading(each)[0]) for each in distinct)
        while True:
            runs = [run for run in self.runs_of(lock) if any(map(run.has, failures))]
            if not any(all(run.failure(test) for run in runs if run.has(test)) for test in probed):
                # The test is flaky, or it fails only after other tests. Runs of the whole suite show which.
                self.confirms(self.lock, lock)
                break
            if len(runs) >= wanted:
                break
            reusable = sum(run.only is None or run.only >= set(only or ()) for run in runs)
            before = len(self.runs_of(lock))
            self.run([lock], reusable + min(wanted - len(runs), max(2, self.runner.width)), only)
            if len(self.runs_of(lock)) == before:
                break
        if self.standing(lock) == "fail":
            self.confirmed.add(lock.digest)


@dataclass
class Trials:
    """What one search knows. Each dependency's search gets a copy, so that no choice depends on timing."""

    suite: SuiteReadings
    base: Cell
    dependencies: Sequence[DirectDependency]
    locks: dict[str, Lock] = field(default_factory=dict)  # by digest
    # By package and release, and then by how the environment was made. A pass counts for every release that
    # the environment has, and a failure only for the one that it was made for.
    attempts: dict[tuple[str, str], dict[str, Attempt]] = field(default_factory=dict)
    obstacles: dict[tuple[str, str], str] = field(default_factory=dict)  # failures that prove nothing

    def copy(self) -> "Trials":
        attempts = {key: dict(each) for key, each in self.attempts.items()}
        return replace(self, locks=dict(self.locks), attempts=attempts, obstacles=dict(self.obstacles))

    def take_from(self, other: "Trials", name: str) -> None:
        """`other` is the copy in which that package was searched."""
        self.locks |= other.locks
        self.obstacles |= other.obstacles
        self.attempts = {key: each for key, each in self.attempts.items() if key[0] != name}
        self.attempts |= {key: dict(each) for key, each in dict(other.attempts).items() if key[0] == name}

    def note(self, attempts: Iterable[Attempt]) -> None:
        """These have run."""
        self.locks |= {each.digest: each for each in attempts if isinstance(each, Lock)}

    @property
    def passing(self) -> list[Lock]:
        return [lock for lock in self.locks.values() if self.suite.standing(lock) == "pass"]

    def is_unused(self, dependency: DirectDependency) -> bool:
        """Whether the suite has passed with the package installed, and never imported it."""
        having = (lock for lock in self.locks.values() if dependency.name in lock.packages)
        passing = (lock for lock in having if self.suite.standing(lock) == "pass")
        unused = (dependency.name in self.suite.runs_of(lock)[0].not_imported for lock in passing)
        # There must be one such run. The first run that imported the package ends the check.
        return next(unused, False) and all(unused)

    @property
    def searched(self) -> list[DirectDependency]:
        return [each for each in self.dependencies if each.releases and not self.is_unused(each)]

    def passing_releases(self, dependency: DirectDependency) -> list[str]:
        found = {lock.packages.get(dependency.name) for lock in self.passing}
        return [version for version in dependency.versions if version in found]

    def standings(self, dependency: DirectDependency) -> dict[str, Standing]:
        """Of the releases that were tried, oldest first."""
        passing, found = self.passing_releases(dependency), dict[str, Standing]()
        for version in dependency.versions:
            key = (dependency.name, version)
            if version in passing:
                found[version] = "pass"
            elif key in self.obstacles:
                found[version] = "skip"
            elif attempts := self.attempts.get(key):
                found[version] = min(map(self.suite.standing, attempts.values()), key=STANDINGS.index)
        return found

    def having(self, standing: Standing, name: str, version: str) -> list[Lock]:
        attempts = self.attempts.get((name, version), {}).values()
        return [each for each in attempts if isinstance(each, Lock) and self.suite.standing(each) == standing]

    def nearest(self, pins: Mapping[str, str]) -> Lock:
        """The passing environment whose releases of these packages are the nearest."""

        def distance(lock: Lock) -> int:
            total = 0
            for each in (each for each in self.dependencies if each.name in pins):
                own = lock.packages.get(each.name, "")
                place = each.versions.index(own) if own in each.releases else 2 * len(each.versions)
                total += abs(place - each.versions.index(pins[each.name]))
            return total

        return min(self.passing or [self.suite.lock], key=distance)

    def without_dependents(self, lock: Lock, name: str) -> Lock:
        """Without the packages that require this one. The direct dependencies stay."""
        needs, direct = self.suite.runner.environments.needs, {each.name for each in self.dependencies}
        gone = [
            each
            for each in lock.having("dependency")
            if each.name not in direct and name in needs(lock, each)
        ]
        return replace(lock, files=tuple(each for each in lock.files if each not in gone))

    def requirements(self, limits: Callable[[DirectDependency], str] = lambda _: "") -> tuple[str, ...]:
        return tuple(line for each in self.dependencies for line in each.with_limits(limits(each)))

    @property
    def needs_of_the_tests(self) -> list[str]:
        direct = {each.name for each in self.dependencies}
        return [each for each in self.suite.runner.scenario.dependencies if name_of(each) not in direct]

    def passing_range(self, dependency: DirectDependency) -> str:
        if self.is_unused(dependency) or not (passing := self.passing_releases(dependency)):
            return ""
        failing = (each for each, standing in self.standings(dependency).items() if standing == "fail")
        inside = dependency.versions[dependency.versions.index(passing[0]) :]
        inside = inside[: inside.index(passing[-1])]
        return ",".join([f">={passing[0]}", f"<={passing[-1]}", *(f"!={v}" for v in failing if v in inside)])

    def outside_their_ranges(self, lock: Lock, but: str) -> dict[str, str]:
        """Its releases of the other direct dependencies that are not known to pass."""
        found = {}
        for each in self.dependencies:
            version = lock.packages.get(each.name)
            limits = SpecifierSet(self.passing_range(each))
            if version and each.name != but and not limits.contains(version, prereleases=True):
                found[each.name] = version
        return found

    def install(self, pins: Mapping[str, str], mix: Mix, **cell: str | None) -> Attempt:
        """`cell` may give a `python` or an `as_of`."""
        environments = self.suite.runner.environments
        scenario, pythons = environments.scenario, set(PYTHONS)
        for each in self.dependencies if len(pins) == 1 else ():
            pythons &= set(each.pythons_for(pins[each.name]) if each.name in pins else PYTHONS)
        wanted = replace(self.base.with_pins(pins), python=cell.get("python"), as_of=cell.get("as_of"))
        try:
            lock = environments.catalog.mixed_lock(wanted, only_on(pythons, scenario), mix)
        except Untestable as reason:
            return reason
        return replace(lock, cell=replace(lock.cell, own_python=False))
