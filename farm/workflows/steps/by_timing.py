"""Telling environments apart by a measurement."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from farm.model.cell import Lock
from farm.model.digest import digest
from farm.model.errors import could_not_run
from farm.model.finding import Finding
from farm.model.units import count
from farm.oracles.timing import Metric
from farm.search.bisection import Survey
from farm.search.delta_debugging import Answer
from farm.search.method import Axis, Difference, NoDifference
from farm.search.probe import Sample
from farm.search.timing import search_steps
from farm.search.timing_finding import fill, in_words, with_interval
from farm.search.timing_rounds import Budget, Rounds, likeness, settle
from farm.workflows.steps.context import Context
from farm.workflows.steps.timing_sampler import Sampler, interrupted_series, new_series

_ENDS = ("good", "bad")


@dataclass(frozen=True)
class ByTiming:
    context: Context
    metric: Metric
    threshold: float
    budget: Budget

    def search(self, axis: Axis, survey: Survey | None = None) -> Finding:
        context, lines = self.context, axis.lines
        key = digest(self.metric.name, self.threshold, axis.name, axis.base, lines.versions, survey)
        kind = f"bisect-{key[:8]}"
        series = None if context.settings.rerun else interrupted_series(context, kind)
        sampler = Sampler(context, axis.cell, series or new_series(kind))
        sample = sampler.take(self.metric)

        def take(wanted: Mapping[str, int]) -> Mapping[str, Sequence[Sample]]:
            versions = ", ".join(version for version in lines.versions if version in wanted)
            context.control.progress.show(f"Timing {versions} ({sampler.seconds:.0f} s of runs so far)")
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
        empty = axis.empty_finding(
            context.scenario.name, context.prober.device(context.scenario), self._symptom
        )
        finding = fill(replace(empty, versions=lines.versions), self.metric, *found)
        for point in finding.points:
            if point.verdict == "error":
                raise could_not_run(point.version, point.reason)
        return finding

    def compare(self, good: Lock, bad: Lock, *, any_failure: bool = False) -> Difference | NoDifference:
        locks = {"good": good, "bad": bad}
        sampler = Sampler(self.context, locks.__getitem__, new_series("blame"))
        rounds = Rounds(sampler.take(self.metric), self.threshold, comparisons=1)

        def more() -> bool:
            return self.budget.allows(sampler.seconds, rounds.total, answered=False)

        (seen,) = settle([rounds], [_ENDS], more)[0].values()

        def check(name: str) -> None:
            if rounds.untestable(name) and (last := rounds.failures(name)[-1]).verdict == "error":
                raise could_not_run(locks[name].cell.label, last.reason)

        def like(mix: Lock) -> Answer:
            locks[mix.digest] = mix
            answer = likeness(rounds, _ENDS, mix.digest, more)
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
        return Difference(f"{self._symptom}: {with_interval(seen, self.metric)}", like, like, graded=True)

    @property
    def _symptom(self) -> str:
        return f"{self.metric.name}{', where higher is better' if self.metric.higher_is_better else ''}"
