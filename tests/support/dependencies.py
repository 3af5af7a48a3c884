"""A made-up project with made-up dependencies, in the place of a runner and its catalog."""

from dataclasses import replace
from itertools import product
from types import SimpleNamespace

from packaging.requirements import Requirement

from farm.bounds.question import BoundsQuestion
from farm.catalog.dependency_locks import pythons_of_a_day
from farm.catalog.index import Release, Upload
from farm.execution.plans import covers
from farm.model.cell import Cell, File, Lock
from farm.model.errors import Untestable
from farm.model.project import Project, TestResult
from farm.model.run import Failure, Outcome, Raised, Run
from farm.model.scenario import Scenario
from farm.model.verdict import Result, Rule
from farm.oracles.judgement import judgement_of
from tests.support.histories import MadeUpRunner


class MadeUpProject(MadeUpRunner):
    """Release N of a package is N.0, and came out in the Nth month of 2023 or later.

    Each test is a function of the installed numbers and the Python. It gives True, False, or None for a skip.
    `requires` says whether some numbers can be installed together.
    """

    width, gaps = 2, ()

    def __init__(
        self, declared, releases, *tests, requires=lambda v: True, unused=(), year=2023, needs_python=()
    ):
        self.scenario = Scenario("made_up", "", path="/no/clone", project=Project("", own=tuple(declared)))
        self.tests, self.requires, self.unused = tests, requires, unused
        self.needs_python = dict(needs_python)  # by the version of `a`
        self.releases = {
            name: [_release(name, number, year) for number in range(1, last + 1)]
            for name, last in releases.items()
        }
        self.stored, self.ledger = {}, SimpleNamespace(executed=0)
        catalog = SimpleNamespace(releases=self.releases.get, mixed_lock=self._mixed)
        catalog.index = catalog
        self.environments = SimpleNamespace(
            device="cpu", scenario=self.scenario, catalog=catalog, lock=self._oldest, needs=lambda *_: {}
        )

    def bounds(self, survey=None):
        return BoundsQuestion(self, Cell("mixed", "all", mixed=True), survey).answer()

    def notes_on_hosts(self):
        return []

    def _oldest(self, cell):
        return self._best(cell, self.scenario.project.own, "3.11", lambda _, each: _number(each))

    def _mixed(self, cell, scenario, mix):
        days = [self.releases[name][int(float(version)) - 1].date for name, version in cell.pins]
        day = cell.as_of or min(days, default="9999")
        kept = mix.like.packages if mix.keeps_all else {}
        python = cell.python or (mix.like.cell.python if kept else pythons_of_a_day(day, None)[0])

        def cost(name, release):
            if name in kept:  # what cannot be kept goes to its newest release, as with uv
                step = abs(_number(release) - float(kept[name]))
                return step if mix.rises or not step else 100 - _number(release)
            return -_number(release) if release.date <= day else _number(release)

        limits = [each for each in mix.own if Requirement(each).name not in dict(cell.pins)]
        return self._best(cell, limits, python, cost)

    def _best(self, cell, limits, python, cost):
        wanted = [*map(Requirement, limits), *(Requirement(f"{name}=={v}") for name, v in cell.pins)]
        choices = (
            [each for each in releases if all(each.version in r.specifier for r in wanted if r.name == name)]
            for name, releases in self.releases.items()
        )
        every = (dict(zip(self.releases, each, strict=True)) for each in product(*choices))
        possible = [each for each in every if self.requires({name: _number(r) for name, r in each.items()})]
        if not possible:
            raise Untestable("cannot be installed: a conflict")
        best = min(possible, key=lambda each: sum(map(cost, each, each.values())))
        python = self.needs_python.get(best["a"].version, python) if self.needs_python else python
        files = [File(name, each.version, "dependency", "wheel") for name, each in best.items()]
        return Lock(replace(cell, python=python), (File("python", python, "python", "conda"), *files))

    def run(self, requests):
        found = []
        for each in requests:
            stored = self.stored.setdefault(each.target.digest, [])
            while len(fitting := [r for r in stored if covers(r.run.outcome.only, each.only)]) < each.samples:
                stored.append(self._run(each.target, each.only, len(stored)))
            found.append(fitting)
        return found

    def _run(self, lock, only, number):
        self.ledger.executed += 1
        installed = {name: int(float(version)) for name, version in lock.packages.items()}
        tests, failures = [], []
        for place, test in enumerate(self.tests):
            if (name := f"test_a.py::test_{'abcdefgh'[place]}") in (only or [name]):
                outcome = {True: "passed", False: "failed", None: "skipped"}[
                    test(installed | {"python": lock.cell.python})
                ]
                tests.append(TestResult(name, outcome, 2, len(failures) if outcome == "failed" else None))
                failures += [Failure("test", Raised("ValueError", "no"), test=name)] * (outcome == "failed")
        outcome = Outcome(int(bool(failures)), tests=tuple(tests), failures=tuple(failures), only=only)
        passed = tuple(each.id for each in tests if each.outcome == "passed")
        outcome = replace(outcome, passed_tests=passed, not_imported=self.unused)
        run = Run(f"{lock.digest}#{number}", "", "", lock.digest, "cpu", None, None, outcome)
        return Result("made_up", lock.cell, run, judgement_of(run, Rule()))


def _release(name, number, year):
    day = f"{year + (number - 1) // 12}-{(number - 1) % 12 + 1:02}-01T00:00:00+00:00"
    return Release(f"{number}.0", (Upload(f"{name}-{number}.0-py3-none-any.whl", "", "", 0, day),))


def _number(release):
    return int(float(release.version))
