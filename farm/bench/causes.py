"""From the changes of benchmarks to their causes. The worst come first, since the time may end."""

import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from farm.bench.shared_step import SharedStep
from farm.blame.blamer import Blamer
from farm.execution.runner import Runner
from farm.explain.explainer import Explainer
from farm.explain.profiles import Profiled, compare_profiles
from farm.model.bench import BenchChange, BenchReport
from farm.model.cell import Cell, Lock, differences
from farm.model.explanation import Explanation
from farm.model.finding import Blame, Culprit
from farm.model.units import listing
from farm.oracles.timing import Metric
from farm.search.axis import Axis
from farm.search.measure import Measure

DEFAULT_SECONDS = 600  # for --blame, and again for --explain
_PROFILES_SHARE = 1 / 2  # of the time of --explain
_ONE_SWAP_SHARE = 1 / 3  # the most for the swaps of one change, while others wait
_RUNS_FOR_A_PROFILE = 6


@dataclass(frozen=True)
class BenchOptions:
    """The flags of bench itself."""

    bench: str | None = None
    blame: bool = False
    explain: bool = False
    measure: Measure = field(default_factory=Measure)


def with_causes(
    report: BenchReport, runner: Runner, axes: Mapping[str, Axis], options: BenchOptions
) -> BenchReport:
    """`axes` has the axis of each variant, by its label."""
    causes = _BenchCauses(report, runner, axes)
    seconds = DEFAULT_SECONDS if options.measure.budget is None else options.measure.parsed_budget.seconds
    if options.blame:
        causes.blame(seconds)
    if options.explain:
        causes.explain(seconds)
    changes = tuple(
        causes.described(each, is_asked=options.blame or options.explain) for each in report.changes
    )
    return replace(report, changes=changes, notes=(*report.notes, *causes.notes))


class _BenchCauses:
    def __init__(self, report: BenchReport, runner: Runner, axes: Mapping[str, Axis]) -> None:
        self._runner, self._axes, self._threshold = runner, axes, report.threshold
        self._metrics = {
            each.name: Metric(each.name, each.higher_is_better, each.unit) for each in report.benchmarks
        }
        self._steps: dict[tuple[str, str, str], SharedStep] = {}
        self._regressions = [each for each in report.regressions if not self._has_an_existing_side(each)]
        self._blames: dict[BenchChange, Blame] = {}
        self._explanations: dict[BenchChange, Explanation] = {}
        self.notes: list[str] = []

    def _step(self, change: BenchChange) -> SharedStep:
        key = change.variant, change.before, change.after
        if key not in self._steps:
            good, bad = (self._lock(self._axes[change.variant].target(version)) for version in key[1:])
            self._steps[key] = SharedStep(self._runner, good, bad, self._threshold)
        return self._steps[key]

    def _lock(self, target: Cell | Lock) -> Lock:
        return target if isinstance(target, Lock) else self._runner.environments.lock(target)

    def _has_an_existing_side(self, change: BenchChange) -> bool:
        step = self._step(change)
        return bool(step.good.cell.here or step.bad.cell.here)

    def described(self, change: BenchChange, *, is_asked: bool) -> BenchChange:
        axis, step, blame = self._axes[change.variant], self._step(change), self._blames.get(change)
        own = (axis.name, *(self._runner.environments.settings.subject.aliases if axis.is_subject else ()))
        names: Iterable[str] = differences(step.good.packages, step.bad.packages)
        if blame and blame.conclusion == "found":
            names = (each.package for each in blame.culprits)
        notes = change.notes
        if is_asked and change.is_regression and self._has_an_existing_side(change):
            notes += (
                "farm cannot look for the cause in an environment of --here, since it never changes one.",
            )
        confounders = tuple(name for name in names if name not in own)
        explanation = self._explanations.get(change)
        return replace(change, confounders=confounders, blame=blame, explain=explanation, notes=notes)

    def _without_runs(self, change: BenchChange) -> Blame | None:
        step = self._step(change)
        changed = differences(step.good.packages, step.bad.packages)
        if len(changed) != 1:
            return None
        culprits = tuple(Culprit(name, *versions) for name, versions in changed.items())
        blame = Blame(self._runner.scenario.name, step.good.cell, step.bad.cell, "found", culprits)
        return replace(blame, symptom=change.name, compared=1, notes=("No other package differs.",))

    def blame(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        for place, change in enumerate(self._regressions):
            step = self._step(change)
            if blame := self._without_runs(change):
                self._blames[change] = blame
                continue
            # After the deadline, the samples that others have left may still give an answer.
            step.deadline = deadline
            step.waiting = [each for each in self._regressions[place + 1 :] if self._step(each) is step]
            judge = step.judge(change, self._metrics[change.name])
            self._blames[change] = Blamer(judge, narrows=False).between(step.good, step.bad)
        unknown = [each for each, blame in self._blames.items() if blame.conclusion != "found"]
        if time.monotonic() > deadline:
            self._note_left("--blame", seconds, "found no package for", unknown)

    def explain(self, seconds: float) -> None:
        """All profiles come first, since one takes far less time than the swaps."""
        start = time.monotonic()
        profiles, unprofiled = self._profiles(start + _PROFILES_SHARE * seconds)
        unswapped = []
        for change in self._regressions:
            step, profiled, now = self._step(change), profiles.get(change), time.monotonic()
            if now < start + seconds:
                step.deadline, step.waiting = start + seconds, []
                if change is not self._regressions[-1]:
                    step.deadline = min(step.deadline, now + _ONE_SWAP_SHARE * seconds)
                explainer = Explainer(step.judge(change, self._metrics[change.name]))
                blame = self._blames.get(change) or self._without_runs(change)
                self._explanations[change] = explainer.between(step.good, step.bad, blame, profiled)
                continue
            unswapped.append(change)
            if profiled:
                blank = Explanation(self._runner.scenario.name, step.good.cell, step.bad.cell)
                note = "No time was left for it."
                self._explanations[change] = replace(blank, profile=profiled.profile, notes=(note,))
        self._note_left("--explain", seconds, "made no profile of", unprofiled)
        self._note_left("--explain", seconds, "swapped no functions for", unswapped)

    def _profiles(self, deadline: float) -> tuple[dict[BenchChange, Profiled], list[BenchChange]]:
        """Also returns the changes for which no time was left."""
        found, left = {}, []
        timed = [each for each in self._regressions if each.ratio and self._metrics[each.name].unit == "s"]
        with self._runner.progress.phase("explain", _RUNS_FOR_A_PROFILE * len(timed)):
            for change in timed:
                if time.monotonic() > deadline:
                    left.append(change)
                    continue
                step, metric = self._step(change), self._metrics[change.name]
                ratios = (change.ratio or 1, *(change.interval or ()))
                found[change] = compare_profiles(self._runner, metric, step.good, step.bad, ratios)
        return found, left

    def _note_left(self, flag: str, seconds: float, what: str, changes: list[BenchChange]) -> None:
        if changes:
            names = listing([f"{each.name} on {each.after}" for each in changes], 4)
            self.notes.append(
                f"In its {seconds:g} s, {flag} {what} {names}. Raise --budget, or choose fewer with --bench."
            )
