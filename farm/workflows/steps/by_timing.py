"""How bisect and blame tell cells apart by a metric."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from farm.model.cell import Lock
from farm.model.errors import HostError
from farm.model.finding import Finding
from farm.model.scenario import Scenario
from farm.model.units import count
from farm.oracles.timing import DEFAULT_THRESHOLD, Metric
from farm.search.bisection import Survey
from farm.search.blame import Answer
from farm.search.probe import Sample
from farm.search.timing import search_steps
from farm.search.timing_blame import likeness
from farm.search.timing_finding import fill, in_words, with_interval
from farm.search.timing_rounds import Rounds, settle
from farm.workflows.session import Session
from farm.workflows.steps.axes import Axis
from farm.workflows.steps.by_verdict import Comparison, NoComparison, blank_finding
from farm.workflows.steps.timing_sampler import Sampler, budget_of, new_series, resumable_series

_ENDS = ("good", "bad")


@dataclass(frozen=True)
class Timings:
    session: Session
    scenario: Scenario
    metric: Metric
    threshold: float = DEFAULT_THRESHOLD
    budget: float | None = None  # seconds of runs

    def search(self, axis: Axis, survey: Survey | None = None) -> Finding:
        session, lines = self.session, axis.lines
        question = (self.metric.name, self.threshold, axis.name, axis.base, lines.versions, survey)
        sampler = Sampler(
            session, self.scenario, axis.cell, resumable_series(session, self.scenario, *question)
        )
        sample = sampler.take(self.metric)

        def take(wanted: Mapping[str, int]) -> Mapping[str, Sequence[Sample]]:
            versions = ", ".join(version for version in lines.versions if version in wanted)
            session.progress.show(f"Timing {versions} ({sampler.seconds:.0f} s of runs so far)")
            return sample(wanted)

        named = {"main": lines.main, **lines.patches, "nightly": lines.nightlies}
        found = search_steps(
            {name: line for name, line in named.items() if line},
            take,
            lambda: sampler.seconds,
            self.threshold,
            budget_of(self.budget),
            everything=survey == "all",
            hints=[*(lines.landmarks if survey else ()), *filter(None, [axis.reported])],
        )
        blank = replace(blank_finding(session, self.scenario, axis, self._subject), versions=lines.versions)
        finding = fill(blank, self.metric, *found)
        for point in finding.points:
            if point.verdict == "error":
                raise HostError(f"could not run {point.version}, so there is no answer yet: {point.reason}")
        return finding

    def compare(self, good: Lock, bad: Lock, *, any_failure: bool = False) -> Comparison | NoComparison:
        locks, budget = {"good": good, "bad": bad}, budget_of(self.budget)
        sampler = Sampler(self.session, self.scenario, locks.__getitem__, new_series("blame"))
        rounds = Rounds(sampler.take(self.metric), self.threshold, comparisons=1)

        def more() -> bool:
            return budget.allows(sampler.seconds, rounds.total, answered=False)

        (seen,) = settle([rounds], [_ENDS], more)[0].values()

        def check(name: str) -> None:
            if rounds.untestable(name) and (last := rounds.failures(name)[-1]).verdict == "error":
                raise HostError(
                    f"could not run {locks[name].cell.label}, so there is no answer yet: {last.reason}"
                )

        def like(mix: Lock) -> Answer:
            locks[mix.digest] = mix
            answer = likeness(rounds, _ENDS, mix.digest, more)
            check(mix.digest)
            return answer

        for side in filter(rounds.untestable, _ENDS):
            check(side)
            return NoComparison(f"the {side} cell has no value: {rounds.failures(side)[-1].reason}")
        if seen.answer == "same":
            return NoComparison(f"the two are within {self.threshold * 100:g}% of each other", alike=True)
        if seen.answer == "unknown":
            so_far = f"{in_words(seen, self.metric)} in {count(seen.rounds, 'round')}"
            return NoComparison(f"the bad cell was {so_far}, which needs more samples: raise --budget")
        return Comparison(f"{self._subject}: {with_interval(seen, self.metric)}", like, like, graded=True)

    @property
    def _subject(self) -> str:
        return f"{self.metric.name}{', where higher is better' if self.metric.higher_is_better else ''}"
