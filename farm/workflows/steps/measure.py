"""Whether a search goes by verdicts or by a metric."""

from dataclasses import dataclass

from farm.config import values
from farm.model.errors import InputError
from farm.model.scenario import Scenario
from farm.model.units import parse_duration
from farm.oracles.timing import DEFAULT_THRESHOLD, metric_of, parse_threshold
from farm.workflows.session import Session
from farm.workflows.steps.by_timing import Timings
from farm.workflows.steps.by_verdict import Method, Verdicts, Watch


@dataclass(frozen=True)
class Measure:
    """The timing flags of bisect and blame, as they were typed."""

    metric: str | None = None
    threshold: str | float | None = None
    higher_is_better: bool = False
    budget: str | float | None = None

    @property
    def flags(self) -> list[str]:
        given = {"--metric": self.metric, "--threshold": self.threshold, "--budget": self.budget}
        words = [word for flag, value in given.items() if value is not None for word in (flag, str(value))]
        return [*words, *(["--higher-is-better"] if self.higher_is_better else [])]


def method_for(session: Session, scenario: Scenario, measure: Measure, watch: Watch | None = None) -> Method:
    """By a metric if one is asked for, or if the scenario is a benchmark and no symptom is."""
    if measure.metric is not None and session.settings.match:
        raise InputError("--match names a failure and --metric a measurement: give one of them")
    if measure.metric is None and (session.settings.match or not scenario.timed):
        if measure.flags:
            raise InputError(
                f"{measure.flags[0]} is about a measurement: add --metric, such as --metric rest"
            )
        return Verdicts(session, scenario, watch)
    threshold = DEFAULT_THRESHOLD if measure.threshold is None else parse_threshold(measure.threshold)
    budget = None if measure.budget is None else values.named("--budget", parse_duration, measure.budget)
    metric = metric_of(scenario, measure.metric, measure.higher_is_better or None)
    return Timings(session, scenario, metric, threshold, budget)
