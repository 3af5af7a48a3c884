"""Telling environments apart by a measurement."""

import secrets
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import partial

from farm.execution.plans import Request
from farm.execution.runner import Runner
from farm.model.cell import Cell, Lock
from farm.model.digest import digest
from farm.model.errors import FarmError, could_not_run
from farm.model.finding import Finding
from farm.model.units import count
from farm.model.verdict import Likeness, Result
from farm.oracles.timing import Metric
from farm.search.axis import Axis, Survey
from farm.search.judge import Difference, NoDifference
from farm.search.probe import Sample
from farm.search.timings.finding import fill, in_words, with_interval
from farm.search.timings.rounds import (
    Budget,
    Rounds,
    Take,
    are_far_apart,
    likeness,
    nearest_end,
    quick_likeness,
    settle,
)
from farm.search.timings.statistics import FEWEST_ROUNDS
from farm.search.timings.steps import search_steps

RESUME_WITHIN = timedelta(minutes=15)
START_SECONDS = 0.5  # what a run costs beyond its own wall time
_ENDS = ("good", "bad")


def new_series(kind: str) -> str:
    return f"{kind}-{secrets.token_hex(4)}"


def _interrupted_series(runner: Runner, kind: str) -> str | None:
    """The series of this kind that was interrupted a moment ago, if there is one."""
    store, scenario = runner.store, runner.scenario
    runs = (result.run for result in reversed(store.results(scenario.name, scenario.digest)))
    last = next((run for run in runs if (run.series or "").startswith(kind)), None)
    if not last or datetime.now(UTC) - datetime.fromisoformat(last.started) >= RESUME_WITHIN:
        return None
    finished = any(finding.created >= last.started for finding in store.findings(scenario.name))
    return None if finished else last.series


class Sampler:
    """Runs some named environments in one series. Several metrics can read the same runs."""

    def __init__(self, runner: Runner, target: Callable[[str], Cell | Lock], series: str) -> None:
        self._runner, self._target, self._series = runner, target, series
        self._results: dict[str, list[Result]] = {}
        self._identities: dict[str, str] = {}
        self._used = Counter[str]()
        self.seconds = 0.0

    @property
    def names(self) -> list[str]:
        """Those that have run."""
        return list(self._results)

    def take(self, metric: Metric) -> Take:
        samples: dict[str, list[Sample]] = {}

        def take(wanted: Mapping[str, int]) -> Mapping[str, Sequence[Sample]]:
            while short := [name for name in wanted if len(self._results.get(name, ())) < wanted[name]]:
                self._run(short)
            for name in wanted:
                own = samples.setdefault(name, [])
                own += [self.sample(result, metric) for result in self._results[name][len(own) :]]
            return samples

        return take

    def _run(self, names: Sequence[str]) -> None:
        """One more result for each. Cells with one lock share runs, so the count is kept by lock."""
        identities = [self._identity(name) for name in names]
        requests = [
            Request(self._runner.scenario, self._target(name), self._used[identity] + 1, self._series)
            for name, identity in zip(names, identities, strict=True)
        ]
        found = self._runner.run(requests)
        latest = [results[: request.samples][-1] for request, results in zip(requests, found, strict=True)]
        for name, result in zip(names, latest, strict=True):
            self._results.setdefault(name, []).append(result)
        for identity, result in dict(zip(identities, latest, strict=True)).items():
            self._used[identity] += result.verdict != "error"  # an error is not reused
            if result.run.outcome.wall_s is not None:
                self.seconds += result.run.outcome.wall_s + START_SECONDS

    def _identity(self, name: str) -> str:
        if name not in self._identities:
            target = self._target(name)
            try:
                lock = target if isinstance(target, Lock) else self._runner.environments.lock(target)
            except FarmError:
                return name  # the probe will say why
            self._identities[name] = digest(lock.digest, lock.cell.gpu_type, lock.cell.here)
        return self._identities[name]

    def sample(self, result: Result, metric: Metric) -> Sample:
        run, judgement = result.run, result.judgement
        if result.verdict in ("skip", "error"):
            return Sample(result.verdict, None, judgement.reason, run.id)
        # A failure's signature can come from its output too.
        needs_output = metric.printed or run.outcome.exit_code != 0
        reading = metric.read((self._runner.store.with_output(run) if needs_output else run).outcome)
        return Sample(result.verdict, judgement.signature, reading.reason, run.id, reading.value)


def _rough_answer(rounds: Rounds, sample: Sample) -> Likeness | None:
    if sample.value is None and sample.signature and sample.signature.kind == "exception":
        return "other"
    return nearest_end(rounds, _ENDS, sample.value)


@dataclass(frozen=True)
class TimingJudge:
    runner: Runner
    metric: Metric
    threshold: float
    budget: Budget

    def search(self, axis: Axis, survey: Survey | None = None) -> Finding:
        runner, lines = self.runner, axis.lines
        key = digest(self.metric.name, self.threshold, axis.name, axis.base, lines.versions, survey)
        kind = f"bisect-{key[:8]}"
        series = None if runner.environments.settings.rerun else _interrupted_series(runner, kind)
        sampler = Sampler(runner, axis.cell, series or new_series(kind))
        sample = sampler.take(self.metric)

        def take(wanted: Mapping[str, int]) -> Mapping[str, Sequence[Sample]]:
            runner.progress.foresee(axis.phase_of(wanted, sampler.names))
            versions = ", ".join(version for version in lines.versions if version in wanted)
            with runner.progress.doing(f"timing {versions} ({sampler.seconds:.0f} s so far)"):
                return sample(wanted)

        named = {"main": lines.main, **lines.patches, "nightly": lines.nightlies}
        found = search_steps(
            {name: line for name, line in named.items() if line},
            take,
            lambda: sampler.seconds,
            self.threshold,
            self.budget,
            everything=survey == "all",
            hints=[*(lines.landmarks if survey else ()), *filter(None, [axis.reported])],
        )
        device = runner.environments.device
        empty = axis.empty_finding(runner.scenario.name, device, self._symptom)
        finding = fill(replace(empty, versions=lines.versions), self.metric, *found)
        for point in finding.points:
            if point.verdict == "error":
                raise could_not_run(point.version, point.reason)
        return finding

    def compare(self, good: Lock, bad: Lock, *, any_failure: bool = False) -> Difference | NoDifference:
        locks = {"good": good, "bad": bad}
        sampler = Sampler(self.runner, locks.__getitem__, new_series("blame"))
        rounds = Rounds(sampler.take(self.metric), self.threshold, comparisons=1)

        def more() -> bool:
            return self.budget.allows(sampler.seconds, rounds.total, answered=False)

        (seen,) = settle([rounds], [_ENDS], more)[0].values()

        def check(name: str) -> None:
            if rounds.untestable(name) and (last := rounds.failures(name)[-1]).verdict == "error":
                raise could_not_run(locks[name].cell.label, last.reason)

        counted: set[str] = set()  # against the budget

        def side_by_side(once: Sequence[Lock], repeatedly: Sequence[Lock]) -> set[Likeness | None]:
            """The answers of runs that are not timed alone, where the ends are far enough apart for that."""
            if not (are_far_apart(rounds, _ENDS) and more()):
                return {None}
            wanted = [*((mix, 1) for mix in once), *((mix, FEWEST_ROUNDS) for mix in repeatedly)]
            found = self.runner.run([Request(self.runner.scenario, *each) for each in wanted])
            made = (each.run.outcome.wall_s for own in found for each in own if each.run.id not in counted)
            sampler.seconds += sum(wall + START_SECONDS for wall in made if wall)
            counted.update(each.run.id for own in found for each in own)
            return {_rough_answer(rounds, sampler.sample(each, self.metric)) for own in found for each in own}

        def like(mix: Lock, quickly: bool = False) -> Likeness:
            rough, *others = side_by_side([mix], ()) if quickly else side_by_side((), [mix])
            if rough and not others:
                return rough
            locks[mix.digest] = mix
            answer = (quick_likeness if quickly else likeness)(rounds, _ENDS, mix.digest, more)
            check(mix.digest)
            return answer

        for side in filter(rounds.untestable, _ENDS):
            check(side)
            return NoDifference(f"the {side} environment has no value: {rounds.failures(side)[-1].reason}")
        if seen.answer == "same":
            return NoDifference(f"the two are within {self.threshold * 100:g}% of each other", proven=True)
        if seen.answer == "unknown":
            so_far = f"{in_words(seen, self.metric)} in {count(seen.rounds, 'round')}"
            return NoDifference(f"the bad environment was {so_far}, which needs more samples: raise --budget")
        return Difference(
            f"{self._symptom}: {with_interval(seen, self.metric)}",
            like,
            like,
            graded=True,
            cured="performs like the good one",
            prepare=side_by_side,
            width=self.runner.width,
            quickly_like=partial(like, quickly=True),
        )

    @property
    def _symptom(self) -> str:
        return f"{self.metric.name}{', where higher is better' if self.metric.higher_is_better else ''}"
