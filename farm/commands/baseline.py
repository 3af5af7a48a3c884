"""`matrix --baseline`: whether a benchmark is slower in any environment than on one version."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from farm.catalog.catalog import Catalog
from farm.execution.runner import Runner
from farm.model.cell import Cell
from farm.model.errors import InputError
from farm.model.finding import BaselineResult, Standing
from farm.model.scenario import Scenario
from farm.oracles.timing import Metric, metric_of
from farm.preparation.selection import one_version
from farm.search.measure import Measure
from farm.search.timings.finding import direction, in_words, with_interval
from farm.search.timings.rounds import Budget, Pair, Rounds, settle
from farm.search.timings.sampler import Sampler, new_series
from farm.search.timings.statistics import Ratio


@dataclass(frozen=True)
class BaselinePlan:
    runner: Runner
    metrics: tuple[Metric, ...]
    pairs: tuple[tuple[Cell, Cell], ...]  # the baseline first
    threshold: float
    budget: Budget


def plan_baseline(
    cells: Sequence[tuple[Runner, list[Cell]]], baseline: str, measure: Measure, catalog: Catalog
) -> list[BaselinePlan]:
    """Choose the scenarios that are benchmarks, or all if there is no benchmark. This runs nothing.

    Without --metric, it measures each scenario's own metric, and its time_ and peakmem_ functions.
    """
    version = one_version(catalog, catalog.subject.name, "--baseline", baseline)
    threshold, budget = measure.parsed_threshold, measure.parsed_budget
    plans = []
    for runner, own_cells in [pair for pair in cells if pair[0].scenario.timed] or cells:
        scenario = runner.scenario
        metric = metric_of(scenario, measure.metric, measure.higher_is_better or None)
        metrics = (metric,) if measure.metric else (metric, *_others(scenario, metric))
        pairs = ((_moved(cell, version), cell) for cell in own_cells)
        if distinct := tuple(dict.fromkeys(pair for pair in pairs if pair[0] != pair[1])):
            plans.append(BaselinePlan(runner, metrics, distinct, threshold, budget))
    if not plans:  # a check that compares nothing would always pass
        raise InputError(f"there is nothing to compare with {version}", "select another version too")
    return plans


def _moved(cell: Cell, version: str) -> Cell:
    return Cell(version, cell.package) if cell.here else replace(cell, version=version)


def _others(scenario: Scenario, own: Metric) -> list[Metric]:
    """The other benchmark functions, except track_ ones: farm cannot know if higher is better for those."""
    names = (name for name in scenario.benchmarks if not name.startswith("track_"))
    return [Metric(name) for name in names if name != own.name]


def compare_with_baseline(plans: Sequence[BaselinePlan]) -> list[BaselineResult]:
    """It takes new samples, since those that a matrix reuses may be from any day."""
    comparisons = sum(len(plan.metrics) * len(plan.pairs) for plan in plans)
    found = []
    for plan in plans:
        results = list(_results(plan, comparisons))
        plan.runner.store.add_baseline(plan.runner.scenario, results)
        found += results
    return found


def _results(plan: BaselinePlan, comparisons: int) -> Iterator[BaselineResult]:
    threshold, budget = plan.threshold, plan.budget
    cells = {repr(cell): cell for pair in plan.pairs for cell in pair}
    pairs = [(repr(baseline), repr(cell)) for baseline, cell in plan.pairs]
    sampler = Sampler(plan.runner, cells.__getitem__, new_series("baseline"))
    each = [Rounds(sampler.take(metric), threshold, comparisons) for metric in plan.metrics]
    answers = settle(each, pairs, lambda: budget.allows(sampler.seconds, each[0].total, answered=False))
    for metric, rounds, compared in zip(plan.metrics, each, answers, strict=True):
        for pair, seen in compared.items():
            standing, reason = _unmeasured(rounds, pair) or _measured(seen, metric, threshold)
            name = plan.runner.scenario.name
            result = BaselineResult(name, metric.name, cells[pair[0]], cells[pair[1]], standing, reason)
            decided = standing in ("slower", "faster", "same")
            yield replace(result, ratio=seen.ratio, interval=seen.interval) if decided else result


def _unmeasured(rounds: Rounds, pair: Pair) -> tuple[Standing, str] | None:
    """The standing of a pair in which one side has no value, or None if both have one."""
    for name, whose in ((pair[1], ""), (pair[0], "the baseline has ")):
        if rounds.untestable(name):
            last = rounds.failures(name)[-1]
            reason = f"{whose}no value: {last.reason}"
            if last.verdict == "error":
                return "error", reason
            if last.verdict == "skip" and name == pair[1]:
                return "skip", reason
            return "inconclusive", reason
    return None


def _measured(seen: Ratio, metric: Metric, threshold: float) -> tuple[Standing, str]:
    if seen.answer == "same":
        return "same", f"within {threshold * 100:g}%"
    if seen.answer == "unknown":
        return "inconclusive", f"{in_words(seen, metric)} so far, which needs more samples: raise --budget"
    return "slower" if direction(seen, metric) == "slower" else "faster", with_interval(seen, metric)
