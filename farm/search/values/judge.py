"""Telling environments apart by what the script prints, logs and writes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from farm.execution.runner import Runner
from farm.model.cell import Lock
from farm.model.finding import Finding
from farm.model.values import Tolerance, ValueHistory
from farm.model.verdict import Likeness
from farm.oracles.values.history import NO_VALUES, Observed, apart, history_of
from farm.search.axis import Axis, Survey
from farm.search.judge import Difference, NoDifference
from farm.search.values.observer import Observer, observe_all
from farm.search.values.steps import (
    RUNS,
    RUNS_AGAINST_CHANCE,
    RUNS_BESIDE_A_CHANGE,
    VERDICTS,
    conclude,
    search_values,
    transitions_in,
)


def keeping_arrays(runner: Runner) -> Runner:
    return runner.of(replace(runner.scenario, keeps_arrays=True))


@dataclass(frozen=True)
class ValueJudge:
    runner: Runner
    tolerance: Tolerance

    def search(self, axis: Axis, survey: Survey | None = None) -> Finding:
        runner, lines = self.runner, axis.lines
        observer = Observer(runner, self.tolerance, lines.versions, axis.cell, axis.name)

        def observe(wanted: Mapping[str, int]) -> ValueHistory:
            runner.progress.foresee(axis.phase_of(wanted, observer.seen))
            so_far = observer(wanted)
            verdicts = {each.version: VERDICTS[each.state] for each in so_far.versions}
            runner.progress.searching(axis.named_lines, verdicts)
            return so_far

        steps = transitions_in(lines, search_values(lines, observe, axis.reported, survey))
        history = observer.history([(step.before, step.after) for step in steps])
        history = replace(history, notes=(*history.notes, *observer.advice(history)))
        scenario = runner.scenario
        blank = axis.empty_finding(scenario.name, runner.environments.device, self._symptom)
        return conclude(blank, lines, history, list(observer.seen))

    def with_all_points(self, finding: Finding, axis: Axis) -> Finding:
        """For a finding that was joined from several searches, each of which had its own groups."""
        observer = Observer(self.runner, self.tolerance, finding.versions, axis.cell, axis.name)
        observer({point.version: len(point.runs) for point in finding.points})
        history = observer.history([(step.before, step.after) for step in finding.transitions])
        return replace(finding, values=history)

    def compare(self, good: Lock, bad: Lock, *, any_failure: bool = False) -> Difference | NoDifference:
        first, second = self._observe(RUNS_BESIDE_A_CHANGE, good, bad)
        if first.summary.is_chance or second.summary.is_chance:
            first, second = self._observe(RUNS_AGAINST_CHANCE, good, bad)
        if reason := self._no_difference(first, second):
            return reason
        runs = len(first.summary.runs) if first.summary.is_chance or second.summary.is_chance else RUNS

        def side_of(lock: Lock, runs: int) -> Likeness:
            """Any values other than the good ones are bad, because several packages may each change them."""
            (seen,) = self._observe(runs, lock)
            if self._alike(first, seen):
                return "pass"
            if seen.summary.state == second.summary.state:
                return "fail"
            return "skip" if seen.summary.state == "skip" else "other"

        fewest = 1 if runs == RUNS and {first.summary.state, second.summary.state} == {"steady"} else runs

        def quickly_like(lock: Lock) -> Likeness:
            """One run is enough if it gives exactly the values of a side, and both sides are steady."""
            (seen,) = self._observe(fewest, lock)
            if self._alike(first, seen):
                return "pass"
            return "fail" if self._alike(second, seen) else side_of(lock, runs)

        most = max(runs, RUNS_BESIDE_A_CHANGE)

        def prepare(first: Sequence[Lock], surely: Sequence[Lock]) -> None:
            wanted = [*((lock, fewest) for lock in first), *((lock, most) for lock in surely)]
            self.runner.sample(wanted)

        return Difference(
            self._symptom,
            lambda lock: side_of(lock, runs),
            lambda lock: side_of(lock, most),
            cured="gives the values of the good one",
            prepare=prepare,
            width=self.runner.width,
            quickly_like=quickly_like,
        )

    def _no_difference(self, good: Observed, bad: Observed) -> NoDifference | None:
        for side, seen in (("good", good.summary), ("bad", bad.summary)):
            if seen.state == "skip":
                return NoDifference(f"the {side} environment cannot be tested: {seen.reason}")
        if not good.values and not bad.values:
            return NoDifference(f"the script fails in both, so it gives no values: {bad.summary.reason}")
        if good.values and bad.values and good.values.is_empty and bad.values.is_empty:
            return NoDifference(NO_VALUES)
        if not self._alike(good, bad):
            return None
        if good.summary.state == "unstable":
            return NoDifference("in both, the values differ from run to run: add --seed 0")
        sides = [
            replace(seen, summary=replace(seen.summary, version=f"the {side} side"))
            for side, seen in (("good", good), ("bad", bad))
        ]
        both = history_of(ValueHistory(self.runner.scenario.name, self.tolerance, ()), sides)
        where = ", where they could be compared" if both.gaps else ""
        reason = f"both give the same values ({self.tolerance}){where}"
        return NoDifference(reason, proven=not both.gaps, gaps=both.gaps, notes=both.notes)

    def _alike(self, one: Observed, other: Observed) -> bool:
        if one.summary.state == other.summary.state == "steady" and one.values and other.values:
            return not apart(one.values, other.values, self.tolerance)
        return one.summary.state == other.summary.state

    def _observe(self, runs: int, *locks: Lock) -> list[Observed]:
        wanted = {str(place): (lock, runs) for place, lock in enumerate(locks)}
        return list(observe_all(self.runner, self.tolerance, wanted).values())

    @property
    def _symptom(self) -> str:
        return f"a change of the values ({self.tolerance})"
