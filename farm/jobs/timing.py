"""`bisect --metric`, and the judge of `blame --metric`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal

from farm.jobs.session import Session
from farm.jobs.timing_sampler import Sampler, Timing, budget_of, new_series, resumable_series
from farm.model.cell import Cell, Lock
from farm.model.errors import HostError
from farm.model.finding import Finding
from farm.model.scenario import Scenario
from farm.model.units import count
from farm.search.blame import Answer
from farm.search.lines import Lines
from farm.search.probe import Sample
from farm.search.timing import search_steps
from farm.search.timing_blame import likeness
from farm.search.timing_finding import fill, in_words, with_interval
from farm.search.timing_rounds import Rounds, settle

_ENDS = ("good", "bad")


def bisect_metric(
    session: Session,
    scenario: Scenario,
    axis: str,
    lines: Lines,
    cell: Callable[[str], Cell],
    timing: Timing,
    *,
    survey: str | None = None,
    reported: str | None = None,
) -> Finding:
    """Search an axis for steps in a metric. The finding is not yet stored."""
    # Nightlies are not on the main line's history, so they are searched only where they are all there is.
    named = {"main": lines.main, **lines.patches} if lines.main else {"nightly": lines.nightlies}
    if len(lines.main) == 1 and lines.patches:
        named = dict(lines.patches)
    hints = [*(lines.landmarks if survey == "minors" else ()), *filter(None, [reported])]
    question = (timing.metric.name, timing.threshold, [cell(v) for v in lines.versions], survey)
    sampler = Sampler(session, scenario, cell, resumable_series(session, scenario, *question))
    sample, executed = sampler.take(timing.metric), session.prober.executed

    def take(wanted: Mapping[str, int]) -> Mapping[str, Sequence[Sample]]:
        session.progress.show(f"Timing {', '.join(sorted(wanted, key=lines.versions.index))}")
        return sample(wanted)

    budget = budget_of(timing.budget)
    found = search_steps(
        named,
        take,
        lambda: sampler.seconds,
        timing.threshold,
        budget,
        everything=survey == "all",
        hints=hints,
    )
    blank = Finding(
        scenario.name,
        axis,
        session.prober.device(scenario),
        symptom=f"{timing.metric.name}{', where higher is better' if timing.metric.higher_is_better else ''}",
        conclusion="inconclusive",
        versions=lines.versions,
        points=(),
        package=session.settings.package,
        executed=session.prober.executed - executed,
    )
    return fill(blank, timing.metric, *found)


class TimingJudge:
    """Times two environments against each other, and then says which of them a mix is like."""

    def __init__(self, session: Session, scenario: Scenario, timing: Timing, good: Lock, bad: Lock) -> None:
        self._locks = {"good": good, "bad": bad}
        self._timing = timing
        self._sampler = Sampler(session, scenario, self._locks.__getitem__, new_series("blame"))
        self._rounds = Rounds(self._sampler.take(timing.metric), timing.threshold, comparisons=1)

    def ends(self) -> tuple[Literal["different", "no-difference", "inconclusive"], str]:
        """Whether there is anything to blame, and a sentence that says why. Ask this first."""
        rounds, metric, budget = self._rounds, self._timing.metric, budget_of(self._timing.budget)

        def more() -> bool:
            return budget.allows(self._sampler.seconds, rounds.total, answered=False)

        seen = settle([rounds], [_ENDS], more)[0][_ENDS]
        for side in filter(rounds.untestable, _ENDS):
            last = rounds.failures(side)[-1]
            if last.verdict == "error":
                raise HostError(last.reason)
            return "inconclusive", f"The {side} cell has no value: {last.reason}"
        if seen.answer == "same":
            return "no-difference", f"The two are within {self._timing.threshold * 100:g}% of each other."
        if seen.answer == "unknown":
            so_far = f"{in_words(seen, metric)} in {count(seen.rounds, 'round')}"
            return "inconclusive", f"The bad cell was {so_far}, which needs more samples: raise --budget."
        return "different", f"The bad cell is {with_interval(seen, metric)} than the good one."

    def __call__(self, mix: Lock) -> Answer:
        self._locks[mix.digest] = mix
        return likeness(self._rounds, _ENDS, mix.digest)
