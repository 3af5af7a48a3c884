"""Makes the runs of a suite of benchmarks, and reads a sample of each benchmark from them."""

import secrets
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from farm.execution.plans import Request, covers
from farm.execution.runner import Runner
from farm.model.cell import Cell, Lock
from farm.model.run import Measured
from farm.model.scenario import Scenario
from farm.model.signature import Signature
from farm.model.verdict import Result
from farm.sandbox.interface import SCRIPT
from farm.search.timings.rounds import Sample
from farm.search.timings.sampler import START_SECONDS

LEAST_EFFORT = 0.1
SLOW_IMPORT_SECONDS = 2
_KINDS = {"failed": "exception", "crashed": "crash", "timed out": "timeout", "no value": "output"}


@dataclass(frozen=True)
class BenchSample(Sample):
    is_absent: bool = False  # the suite does not define it on that version
    is_untestable: bool = False  # because of farm, and not because of the suite
    measured: Measured | None = None  # if it has a value


@dataclass(frozen=True)
class SuiteListing:
    """What the import of the suite gave on one version."""

    result: Result
    benchmarks: dict[str, Measured] = field(default_factory=dict)
    broken: tuple[Measured, ...] = ()  # modules and classes

    @classmethod
    def of(cls, result: Result) -> "SuiteListing":
        found = result.run.outcome.benchmarks
        return cls(result, {each.name: each for each in found if each.name}, _broken(result))

    @property
    def obstacle(self) -> str:
        """Why this version cannot be tested at all."""
        result = self.result
        if result.run.outcome.skip or (result.verdict != "pass" and not result.run.outcome.benchmarks):
            return result.judgement.reason
        return ""

    def without(self, benchmark: Measured) -> BenchSample:
        """The sample of a benchmark that it does not have."""
        run = self.result.run.id
        if self.obstacle:
            return BenchSample("skip", None, self.obstacle, run, is_untestable=True)
        if broken := _breaking(self.broken, benchmark):
            return _sample(broken, self.result)
        return BenchSample("skip", None, "the suite does not define it on this version", run, is_absent=True)


class SuiteRuns:
    def __init__(self, runner: Runner, target: Callable[[str], Cell | Lock], series: str) -> None:
        self._runner, self._target, self._series = runner, target, series
        self._modules = runner.scenario.choice.modules
        self.listings: dict[str, SuiteListing] = {}
        self.results: dict[str, list[Result]] = {}  # the timed ones, without their benchmarks
        self.seconds = 0.0
        self._hash_seed: int | None = None  # of the newest round

    @property
    def left_out(self) -> tuple[str, ...]:
        suite = self._runner.scenario.bench
        return suite.left_out if suite else ()

    @cached_property
    def _first_effort(self) -> float:
        """Less saves nothing where the import is slow, and such a package often needs the whole warm-up."""
        seconds = max(each.result.run.outcome.wall_s or 0 for each in self.listings.values())
        return min(1, max(LEAST_EFFORT, (seconds / SLOW_IMPORT_SECONDS) ** 2))

    def list_benchmarks(self, versions: Sequence[str]) -> None:
        """These runs are not timed, so they go side by side while the other images are built."""

        def listed(version: str, runs: int) -> Request:
            return Request(self._scenario(version), self._target(version), runs, only=())

        found = self._run([listed(version, 1) for version in versions])
        for version, results in zip(versions, found, strict=True):
            was_waited_for = any(each.state == "timed out" for each in _broken(results[0]))
            if results[0].verdict in ("fail", "other") and not was_waited_for:  # it may have failed by chance
                (results,) = self._run([listed(version, 2)])
            self.listings[version] = max(map(SuiteListing.of, results), key=lambda each: len(each.benchmarks))
        if self._modules is None and self._runner.scenario.bench:
            # From now on each run imports the same modules, since they count in a benchmark's peak memory.
            every = (each.module for own in self.listings.values() for each in own.benchmarks.values())
            self._modules = tuple(dict.fromkeys(every))

    def take(
        self, wanted: Mapping[str, Sequence[Measured]], turns: int = 1, is_a_first_look: bool = False
    ) -> dict[str, dict[str, BenchSample]]:
        """One run of each version, in the order given. A benchmark that a run did not reach has no sample."""
        requests, effort = [], self._first_effort if is_a_first_look else 1
        self._hash_seed = secrets.randbelow(1 << 32)
        for version, benchmarks in wanted.items():
            only = tuple(each.name for each in benchmarks)
            earlier = sum(covers(each.run.outcome.only, only) for each in self.results.get(version, ()))
            requests.append(
                Request(
                    self._scenario(version, turns, effort),
                    self._target(version),
                    earlier + 1,
                    self._series,
                    only,
                )
            )
        samples = {}
        for version, request, results in zip(wanted, requests, self._run(requests), strict=True):
            result = results[: request.samples][-1]
            outcome = result.run.outcome
            self.seconds += (outcome.wall_s or 0) + START_SECONDS
            samples[version] = dict(_samples(result, wanted[version]))
            brief = replace(outcome, benchmarks=(), metrics={}, passed_tests=())
            self.results.setdefault(version, []).append(
                replace(result, run=replace(result.run, outcome=brief))
            )
        return samples

    def _scenario(self, version: str, turns: int = 1, effort: float = 1) -> Scenario:
        scenario, modules = self._runner.scenario, self._modules
        if modules and version in self.listings:  # an import that hangs is not waited for again
            broken = {each.module for each in self.listings[version].broken}
            modules = tuple(each for each in modules if each not in broken)
        return replace(
            scenario,
            choice=replace(
                scenario.choice, modules=modules, turns=turns, effort=effort, hash_seed=self._hash_seed
            ),
        )

    def _run(self, requests: Sequence[Request]) -> list[list[Result]]:
        found = self._runner.run(requests)
        for results in found:
            results[-1].raise_if_error()
        return found


def _place_of(broken: Measured) -> str:
    return {"": "the suite", SCRIPT: "the script"}.get(broken.module, broken.module)


def _broken(result: Result) -> tuple[Measured, ...]:
    return tuple(each for each in result.run.outcome.benchmarks if not each.name)


def _breaking(broken: Collection[Measured], benchmark: Measured) -> Measured | None:
    """The module, package or class whose failure kept this benchmark from being found."""
    places = (benchmark.module, benchmark.name.partition("(")[0])
    for each in broken:
        if each.module in ("", ".", "__init__", "conftest.py", *places):
            return each
        if benchmark.module.startswith((f"{each.module}.", f"{each.module}/")):
            return each
    return None


def _samples(result: Result, wanted: Sequence[Measured]) -> Iterator[tuple[str, BenchSample]]:
    outcome = result.run.outcome
    found = {each.name: each for each in outcome.benchmarks if each.name}
    was_cut_short = any(each.state == "started" for each in found.values())
    for benchmark in wanted:
        measured = found.get(benchmark.name) or _breaking(_broken(result), benchmark)
        if measured and not outcome.skip:
            yield benchmark.name, _sample(measured, result)
        elif outcome.skip or not was_cut_short:
            reason = (
                result.judgement.reason if result.verdict != "pass" else "its name changes from run to run"
            )
            yield benchmark.name, BenchSample("skip", None, reason, result.run.id, is_untestable=True)


def _sample(measured: Measured, result: Result) -> BenchSample:
    run = result.run.id
    if measured.state == "measured":
        return BenchSample("pass", None, "", run, measured.value, measured=measured)
    if measured.state == "skipped":
        return BenchSample("skip", None, f"skipped: {measured.problem}".rstrip(": "), run)
    if measured.state == "started" or result.run.outcome.limit in ("processes", "scratch"):
        return BenchSample("skip", None, result.judgement.reason, run, is_untestable=True)
    problem = (
        measured.problem if measured.name else f"{measured.problem} (when {_place_of(measured)} is loaded)"
    )
    return BenchSample("fail", Signature(_KINDS[measured.state], measured.problem), problem, run)
