"""A search of a project's tests, along an axis or in two environments."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from farm.catalog.project_locks import pin_of
from farm.execution.plans import Request
from farm.execution.runner import Runner
from farm.model.cell import Lock
from farm.model.errors import InputError
from farm.model.finding import Finding
from farm.model.verdict import Result
from farm.search.axis import Axis
from farm.search.evidence import Evidence, Line, Need, State
from farm.search.locate import search
from farm.search.suites.finding import conclude, specifier_of
from farm.search.suites.planner import SuitePlanner
from farm.search.suites.table import SuiteRun, SuiteTable


def suite_run(result: Result, runner: Runner) -> SuiteRun:
    assert runner.scenario.project
    result.raise_if_error()
    return SuiteRun.of(result, runner.scenario.project)


class SuiteEvidence(Evidence):
    """Its axis is one line, because the answer is one range of versions on which the suite passes."""

    def __init__(
        self, runner: Runner, axis: Axis, known: Mapping[str, Sequence[Result]], *, only_losses: bool = False
    ) -> None:
        """With `only_losses`, it looks only for the versions at which tests stop running, or start to."""
        super().__init__(runner, axis.flattened(), "its tests")
        self._surveyed, self._only_losses, self.fewest_runs = {*axis.surveyed, axis.reported}, only_losses, 1
        self._releases = axis.releases
        self._runs: dict[str, list[SuiteRun]] = {}
        self._add(known)

    def _add(self, found: Mapping[str, Sequence[Result]]) -> None:
        project = self.runner.scenario.project
        assert project
        for version in filter(found.get, found):
            known = {run.id for run in self._runs.setdefault(version, [])}
            self._runs[version] += [
                suite_run(r, self.runner) for r in found[version] if r.run.id not in known
            ]
        is_whole_only = project.command is not None or project.only is not None
        self.table = SuiteTable(self.axis.versions, self._runs, is_whole_only)

    def gather(self, need: Need) -> None:
        requests = []
        for version in need.runs:
            tests = need.only.get(version)
            runs = self._runs.get(version, ())
            stored = sum(run.only is None or (tests is not None and tests <= run.only) for run in runs)
            only = None if tests is None else tuple(sorted(tests))
            requests.append(Request(self.runner.scenario, self.axis.target(version), stored + 1, only=only))
        self._add(dict(zip(need.runs, self.runner.run(requests), strict=True)))

    def runs(self, version: str) -> int:
        return len(self._runs.get(version, ()))

    def state(self, version: str) -> State | None:
        if not self.runs(version):
            return None
        if version in self.table.obstacles:
            return "skip"
        return "fail" if self.table.failing[version] else "pass"

    def first_needs(self) -> Iterator[Need]:
        """The planner chooses between runs of the whole suite and runs of a few tests, from the start."""
        yield from ()

    def needs(self, line: Line) -> Iterator[Need]:
        runner = self.runner
        surveyed = [version for version in line.versions if version in self._surveyed]
        planner = SuitePlanner(self.table, line.landmarks, surveyed, runner.repeat, runner.width)
        wanted = planner.for_the_losses() if self._only_losses else planner.wanted()
        only = {version: tests for version, tests in wanted.items() if tests is not None}
        yield Need("narrowing", {version: self.runs(version) + 1 for version in wanted}, only)

    def finding(self, lines: Sequence[Line]) -> Finding:
        finding, catalog, name = (
            conclude(self.blank, self.table),
            self.runner.environments.catalog,
            self.axis.name,
        )
        if name in ("date", "cuda", "cudnn") or any(map(catalog.own.made, self.axis.versions)):
            return finding
        assert finding.suite
        newest = None
        with suppress(InputError):
            newest = catalog.select(name, ["latest"])[-1]
        passing = specifier_of(
            replace(self.table, versions=self._releases), ends_at_the_newest=self._releases[-1] == newest
        )
        prefix, declared = "" if name == "python" else name, self._declared()
        suite = replace(
            finding.suite, specifier=passing and prefix + passing, declared=declared and prefix + declared
        )
        return replace(finding, suite=suite)

    def so_far(self) -> Finding:
        finding = conclude(self.blank, self.table)
        steps = (replace(step, untestable=(), untried=step.untestable) for step in finding.transitions)
        # A version on which only a few tests ran may fail the others.
        points = (p for p in finding.points if p.verdict != "pass" or self.table.whole_runs(p.version))
        return replace(finding, transitions=tuple(steps), points=tuple(points))

    def _declared(self) -> str:
        """The versions of the axis that the project itself allows."""
        environments, scenario, usable = self.runner.environments, self.runner.scenario, self.table.usable
        if self.axis.name == "python":
            return scenario.requires_python or ""
        python = environments.lock(self.axis.cell(usable[-1])).cell.python if usable else None
        assert scenario.project
        scenario = replace(scenario, dependencies=scenario.project.lifted or scenario.dependencies)
        pin = pin_of(scenario, self.axis.name, environments.settings.subject, python or "3.11")
        return ",".join(sorted(map(str, pin), reverse=True))


def compare_suites(runner: Runner, first: Lock, second: Lock, *, only_losses: bool = False) -> SuiteTable:
    """The search on an axis of two environments. Its two versions are their labels."""
    labels = [first.cell.label, second.cell.label]
    if labels[0] == labels[1]:
        labels = ["the good environment", "the bad environment"]
    axis = Axis.between("", first.cell, dict(zip(labels, (first, second), strict=True)))
    known = dict(zip(labels, runner.results([first, second]), strict=True))
    evidence = SuiteEvidence(runner, axis, known, only_losses=only_losses)
    search(evidence)
    return evidence.table
