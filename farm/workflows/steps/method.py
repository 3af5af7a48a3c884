"""Whether a search goes by verdicts or by a metric."""

from dataclasses import dataclass

from farm.config import values
from farm.model.errors import InputError
from farm.model.units import parse_duration
from farm.oracles.timing import DEFAULT_THRESHOLD, metric_of, parse_threshold
from farm.search.method import Method
from farm.search.timing_rounds import Budget
from farm.workflows.steps.by_timing import ByTiming
from farm.workflows.steps.by_verdict import ByVerdict
from farm.workflows.steps.context import Context


@dataclass(frozen=True)
class Measure:
    """The timing flags, as they were typed."""

    metric: str | None = None
    threshold: str | float | None = None
    higher_is_better: bool = False
    budget: str | float | None = None

    @property
    def parsed_threshold(self) -> float:
        return DEFAULT_THRESHOLD if self.threshold is None else parse_threshold(self.threshold)

    @property
    def parsed_budget(self) -> Budget:
        """The user's budget is a hard limit. The default one is extended until there is an answer."""
        if self.budget is None:
            return Budget()
        return Budget(values.named("--budget", parse_duration, self.budget), samples=0)

    @property
    def flags(self) -> list[str]:
        given = {"--metric": self.metric, "--threshold": self.threshold, "--budget": self.budget}
        words = [word for flag, value in given.items() if value is not None for word in (flag, str(value))]
        return [*words, *(["--higher-is-better"] if self.higher_is_better else [])]


def method_for(context: Context, measure: Measure) -> Method:
    """Search by a metric if --metric is given, or if the scenario is a benchmark and --match is not."""
    scenario, settings = context.scenario, context.settings
    if measure.metric is not None and settings.match:
        raise InputError("--match names a failure and --metric a measurement: give one of them")
    if measure.metric is None and (settings.match or not scenario.timed):
        if measure.flags:
            raise InputError(f"{measure.flags[0]} needs a metric: add --metric, such as --metric rest")
        return ByVerdict(context)
    threshold, budget = measure.parsed_threshold, measure.parsed_budget
    metric = metric_of(scenario, measure.metric, measure.higher_is_better or None)
    return ByTiming(context, metric, threshold, budget)
