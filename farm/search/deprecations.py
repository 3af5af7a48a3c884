"""The deprecations of a matrix or of a search, and the search for the first release that warns."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache

from farm.execution.runner import Runner
from farm.model.cell import BUILT_IN_AXES, Cell, Lock
from farm.model.deprecations import Deprecation, DeprecationHistory
from farm.model.errors import FarmError
from farm.model.finding import Finding
from farm.model.project import EVERY_TEST
from farm.model.values import VersionValues
from farm.model.verdict import Result
from farm.model.versions import version_key
from farm.oracles.deprecations import SeenRun, histories_of, seen_runs
from farm.search.axis import Axis
from farm.search.evidence import Evidence, Line, Need
from farm.search.locate import locate
from farm.search.readings import Reading, ReadingEvidence, ReadingJudge
from farm.search.suites.judge import with_only
from farm.store.deprecations import keep_releases
from farm.subjects.dependencies import ALL_DEPENDENCIES

MOST_RUNS = 10  # after so many runs only for its deprecations, a bisection starts no more


def deprecations_of_matrix(runner: Runner, results: Sequence[Result]) -> list[DeprecationHistory]:
    """`results` are of the runner's scenario. Stored runs can show that a pre-release's warning is new."""
    lines = {one.where for each in results for one in each.run.outcome.deprecations}
    if not lines:
        return []
    subject, versions = results[0].cell.package, {each.cell.version for each in results}
    releases = _releases_of(runner, {subject, *(name for each in results for name, _ in each.cell.pins)})
    if any(version_key(each)[0].is_prerelease for each in versions):
        latest = {*releases.get(subject, ())[-1:]} - versions
        results = [*results, *(each for each in _stored(runner) if each.cell.on(subject) in latest)]
    found = histories_of(runner.scenario.name, seen_runs(results, cache(runner.store.lock)), releases)
    return [each for each in found if each.where in lines]


def with_deprecations(finding: Finding, axis: Axis, runner: Runner, *, may_run: bool) -> Finding:
    """With `may_run`, a few more runs find the first release that warns."""
    results = _results_of(finding, axis, runner)
    if not any(each.run.outcome.deprecations for each in results):
        return finding
    commits_of = axis.name if finding.commits else ""
    releases = {commits_of: list(finding.versions)} if commits_of else _releases_of(runner, [axis.name])

    def histories() -> list[DeprecationHistory]:
        runs = seen_runs(results, cache(runner.store.lock))
        return histories_of(finding.scenario, runs, releases, commits_of)

    if may_run and not (finding.commits or finding.metric):
        most_executed = runner.ledger.executed + MOST_RUNS
        for line, places in _open_ranges(histories(), axis).items():
            warning = (each.run.outcome for each in results if each.cell.on(axis.name) == line[-1])
            sought = tuple({each for one in warning for each in one.deprecations if each.where in places})
            judge = WarningJudge(_for_their_tests(runner, sought), sought, most_executed)
            between = Axis.between("", axis.base, {version: axis.target(version) for version in line})
            with runner.progress.phase("searching", len(line).bit_length()):
                results += _results_of(locate(replace(between, survey=None), judge), axis, runner)
    return replace(finding, deprecations=tuple(histories()))


def _stored(runner: Runner, runs: Sequence[str] | None = None) -> list[Result]:
    return runner.store.results(runner.store.name_of(runner.scenario), runner.scenario.digest, runs)


def _results_of(finding: Finding, axis: Axis, runner: Runner) -> list[Result]:
    tested = [(p.version, run) for p in finding.points if p.version in finding.versions for run in p.runs]
    stored = {each.run.id: each for each in _stored(runner, [run for _, run in tested])}
    return [replace(stored[run], cell=axis.cell(version)) for version, run in tested if run in stored]


def _releases_of(runner: Runner, packages: Iterable[str]) -> dict[str, list[str]]:
    catalog, releases = runner.environments.catalog, {}
    for name in ("python", *sorted(set(packages) - {*BUILT_IN_AXES, ALL_DEPENDENCIES.name})):
        with suppress(FarmError):  # the answer then does not say that a release is the first
            releases[name] = [each.version for each in catalog.releases(name) if each.final]
    keep_releases(runner.store, runner.scenario, releases)
    return releases


def _open_ranges(histories: Iterable[DeprecationHistory], axis: Axis) -> dict[tuple[str, ...], set[str]]:
    """The releases from one that does not warn to one that does, with the lines that they are about."""
    ranges = defaultdict[tuple[str, ...], set[str]](set)
    for each in histories:
        if each.axis == axis.name and each.warns.not_on:
            low, high = version_key(each.warns.not_on), version_key(each.warns.version)
            if between := [version for version in axis.releases if low < version_key(version) < high]:
                ranges[each.warns.not_on, *between, each.warns.version].add(each.where)
    return ranges


def _for_their_tests(runner: Runner, sought: Sequence[Deprecation]) -> Runner:
    project, tests = runner.scenario.project, {each.test for each in sought}
    if not project or project.command is not None or not tests or tests & {"", EVERY_TEST}:
        return runner
    return with_only(runner, *sorted(tests))


@dataclass(frozen=True)
class WarningJudge(ReadingJudge):
    """Its value is which of some lines warn. That does not vary by chance, so one run is enough."""

    sought: tuple[Deprecation, ...]
    most_executed: int
    symptom = "a deprecation"

    def read(self, wanted: Mapping[str, tuple[Cell | Lock, int]]) -> dict[str, Reading]:
        found = self.runner.results(target for target, _ in wanted.values())
        return {name: self._warnings(name, results[0]) for name, results in zip(wanted, found, strict=True)}

    def _warnings(self, name: str, result: Result) -> Reading:
        """A run that fails still counts, if it got as far as these lines."""
        run, lines = SeenRun(result.run.outcome, "", {}), {each.path[-1] for each in self.sought}
        warning = sorted(each.path[-1] for each in run.outcome.deprecations if each.path[-1] in lines)
        is_known = all(each.path[-1] in warning or run.got_past(each) for each in self.sought)
        return Reading(VersionValues(name, "steady" if is_known else "skip", (result.run.id,)), warning)

    def evidence(self, axis: Axis) -> Evidence:
        return WarningEvidence(self, axis)


class WarningEvidence(ReadingEvidence):
    def __init__(self, judge: WarningJudge, axis: Axis) -> None:
        super().__init__(judge, axis)
        self.fewest_runs, self._most_executed = 1, judge.most_executed

    def needs(self, line: Line) -> Iterator[Need]:
        if self.runner.ledger.executed < self._most_executed:
            yield from (need for need in super().needs(line) if need.stage == "narrowing")

    def last_needs(self) -> Iterator[Need]:
        yield from ()
