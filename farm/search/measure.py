"""Whether a search goes by verdicts, by a metric or by values."""

from dataclasses import dataclass, replace

from farm.config.options import flag_words
from farm.config.values import named, tolerance
from farm.execution.runner import Runner
from farm.model.benchmarks import BenchChoice
from farm.model.errors import InputError
from farm.model.scenario import Scenario
from farm.model.units import parse_duration
from farm.model.values import Tolerance
from farm.oracles.timing import DEFAULT_THRESHOLD, benchmarks_asked_for, metric_of, parse_threshold
from farm.search.benchmarks.evidence import BenchRules
from farm.search.benchmarks.judge import BenchJudge, judge_of_one
from farm.search.judge import Judge
from farm.search.readings import keeping_values
from farm.search.suites.judge import OneResultJudge
from farm.search.timings.judge import TimingJudge
from farm.search.timings.rounds import Budget
from farm.search.values.judge import ValueJudge
from farm.search.verdicts.judge import VerdictJudge


@dataclass(frozen=True)
class Measure:
    """The flags that say what a search measures, as they were typed."""

    metric: str | None = None
    threshold: str | float | None = None
    budget: str | float | None = None
    rtol: str | float | None = None
    atol: str | float | None = None
    higher_is_better: bool = False
    values: bool = False

    @property
    def tolerance(self) -> Tolerance:
        if self.rtol is None and self.atol is None:
            return Tolerance()
        rtol = Tolerance.rtol if self.rtol is None else named("--rtol", tolerance, self.rtol)
        atol = Tolerance.atol if self.atol is None else named("--atol", tolerance, self.atol)
        return Tolerance(rtol, atol, exact_integers=False, is_atol_given=self.atol is not None)

    @property
    def parsed_threshold(self) -> float:
        return DEFAULT_THRESHOLD if self.threshold is None else parse_threshold(self.threshold)

    @property
    def parsed_budget(self) -> Budget:
        """The user's budget is a hard limit. The default one is extended until there is an answer."""
        if self.budget is None:
            return Budget()
        return Budget(named("--budget", parse_duration, self.budget), samples=0)

    def bench_rules(self, scenario: Scenario) -> BenchRules:
        seconds = None if self.budget is None else self.parsed_budget.seconds
        return BenchRules(self.parsed_threshold, seconds, self.higher_is_better or scenario.higher_is_better)

    @property
    def flags(self) -> list[str]:
        return flag_words(vars(self))


def judge_for(runner: Runner, measure: Measure) -> Judge:
    """The judge that the flags ask for. A benchmark is judged by its timings, unless --match is given."""
    scenario, settings = runner.scenario, runner.environments.settings
    if measure.values:
        timing = replace(measure, values=False, rtol=None, atol=None).flags
        if other := "--match" if settings.match else next(iter(timing), None):
            raise InputError(f"--values compares what the script prints, so it cannot be used with {other}")
        return ValueJudge(keeping_values(runner), measure.tolerance)
    if measure.rtol is not None or measure.atol is not None:
        raise InputError("--rtol and --atol are tolerances for values", "add --values")
    if measure.metric is not None and settings.match:
        raise InputError("--match names a failure and --metric a measurement: give one of them")
    if measure.metric is None and (settings.match or not scenario.timed):
        if measure.flags:
            raise InputError(f"{measure.flags[0]} needs a metric: add --metric, such as --metric rest")
        return OneResultJudge(runner) if scenario.project else VerdictJudge(runner)
    threshold, budget = measure.parsed_threshold, measure.parsed_budget
    if (pattern := benchmarks_asked_for(scenario, measure.metric)) is not None:
        own = runner.of(replace(scenario, choice=BenchChoice(pattern)))
        return BenchJudge(own, measure.bench_rules(scenario), budget)
    metric = metric_of(scenario, measure.metric, measure.higher_is_better or None)
    if metric.name in scenario.benchmarks and len(scenario.benchmarks) > 1:
        return judge_of_one(runner, metric, threshold, budget)
    return TimingJudge(runner, metric, threshold, budget)
