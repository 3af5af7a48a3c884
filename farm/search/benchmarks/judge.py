"""The judge of a scenario that has several benchmarks, of which the user has named none."""

from dataclasses import dataclass, field, replace

from farm.execution.runner import Runner
from farm.model.cell import Lock
from farm.model.finding import Finding
from farm.oracles.timing import Metric
from farm.search.axis import Axis
from farm.search.benchmarks.evidence import BenchEvidence, BenchRules
from farm.search.benchmarks.gaps import gaps_of
from farm.search.evidence import Evidence
from farm.search.judge import Difference, Judge, NoDifference
from farm.search.locate import search
from farm.search.timings.judge import TimingJudge
from farm.search.timings.rounds import Budget


def judge_of_one(runner: Runner, metric: Metric, threshold: float, budget: Budget) -> TimingJudge:
    """Its runs measure only that benchmark."""
    scenario = runner.scenario
    choice = replace(scenario.choice, pattern="", only=(metric.name,))
    return TimingJudge(runner.of(replace(scenario, choice=choice)), metric, threshold, budget)


@dataclass(frozen=True)
class BenchJudge(Judge):
    """It looks at all the benchmarks first. From then on it is the judge of the one that changed most."""

    rules: BenchRules
    budget: Budget  # for that one
    _searches: list[BenchEvidence] = field(default_factory=list)
    _chosen: list[TimingJudge] = field(default_factory=list)

    @property
    def chosen(self) -> TimingJudge | None:
        return next(iter(self._chosen), None)

    def evidence(self, axis: Axis) -> Evidence:
        if self.chosen:
            return self.chosen.evidence(axis)
        self._searches.append(BenchEvidence(self.runner, axis, self.rules))
        return self._searches[-1]

    def complete(self, finding: Finding, axis: Axis) -> Finding:
        if finding.metric and not self.chosen:
            self._choose(self._searches[-1].histories[finding.metric].metric)
        return finding

    def compare(self, good: Lock, bad: Lock, *, any_failure: bool = False) -> Difference | NoDifference:
        if not self.chosen:
            axis = Axis.between("", good.cell, {"good": good, "bad": bad})
            evidence = BenchEvidence(self.runner, axis, self.rules)
            worst, changes = evidence.worst(search(evidence)), evidence.changes(axis.versions)
            if not worst or not any(each.ratio for each in changes):
                gaps = tuple(gaps_of(evidence.histories, evidence.suite, axis.versions))
                reason = f"no benchmark differs by more than {self.rules.threshold * 100:g}%"
                notes = tuple(each.in_brief for each in changes)
                return NoDifference(reason, proven=not gaps and not notes, gaps=gaps, notes=notes)
            self._choose(worst.metric)
        return self._chosen[0].compare(good, bad, any_failure=any_failure)

    def _choose(self, metric: Metric) -> None:
        self._chosen.append(judge_of_one(self.runner, metric, self.rules.threshold, self.budget))
