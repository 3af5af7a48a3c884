"""`matrix --baseline`: whether a benchmark is slower in any environment than on one version."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from farm.catalog.catalog import Catalog
from farm.execution.plans import Request
from farm.execution.runner import Runner
from farm.model.cell import Cell
from farm.model.errors import InputError
from farm.model.finding import BaselineResult, Standing
from farm.oracles.timing import Metric, benchmarks_asked_for, metric_of
from farm.preparation.selection import one_version
from farm.search.measure import Measure
from farm.search.timings.finding import direction, in_words, with_interval
from farm.search.timings.rounds import Pair, Rounds, settle
from farm.search.timings.sampler import Sampler, new_series
from farm.search.timings.statistics import Ratio


@dataclass(frozen=True)
class BaselinePlan:
    runner: Runner
    measure: Measure
    pairs: tuple[tuple[Cell, Cell], ...]  # the baseline first


def plan_baseline(
    cells: Sequence[tuple[Runner, list[Cell]]], baseline: str, measure: Measure, catalog: Catalog
) -> list[BaselinePlan]:
    """Choose the scenarios that are benchmarks, or all if there is no benchmark. This runs nothing."""
    version = one_version(catalog, catalog.subject.name, "--baseline", baseline)
    measure.bench_rules(cells[0][0].scenario)  # refuses an invalid --threshold or --budget
    plans = []
    for runner, own_cells in [pair for pair in cells if pair[0].scenario.timed] or cells:
        if benchmarks_asked_for(runner.scenario, measure.metric) is None:
            metric_of(runner.scenario, measure.metric)  # refuses an unknown one
        pairs = ((_moved(cell, version), cell) for cell in own_cells)
        if distinct := tuple(dict.fromkeys(pair for pair in pairs if pair[0] != pair[1])):
            plans.append(BaselinePlan(runner, measure, distinct))
    if not plans:  # a check that compares nothing would always pass
        raise InputError(f"there is nothing to compare with {version}", "select another version too")
    return plans


def _moved(cell: Cell, version: str) -> Cell:
    return Cell(version, cell.package) if cell.here else replace(cell, version=version)


def _metrics(plan: BaselinePlan) -> list[Metric]:
    """Without --metric: the scenario's own one, and its benchmarks of time and memory.

    A track_ function is left out unless there is no other, since farm cannot know if higher is better.
    """
    scenario, measure = plan.runner.scenario, plan.measure
    pattern = benchmarks_asked_for(scenario, measure.metric)
    own = (
        [] if pattern is not None else [metric_of(scenario, measure.metric, measure.higher_is_better or None)]
    )
    if not scenario.has_benchmarks or (own and measure.metric):
        return own
    cells = dict.fromkeys(cell for pair in plan.pairs for cell in pair)
    listings = plan.runner.run([Request(scenario, cell, only=()) for cell in cells])
    found = {
        each.name: each for results in listings for each in results[-1].run.outcome.benchmarks if each.name
    }
    every = [
        Metric.of(each, measure.higher_is_better or scenario.higher_is_better) for each in found.values()
    ]
    named = [each for each in every if pattern and re.search(pattern, each.name)]
    costs = [each for each in every if each.unit in ("s", "B") and not (measure.metric and named)]
    metrics = {each.name: each for each in (*named, *costs, *own)}
    return list(metrics.values()) or every or [Metric("rest")]  # whose runs say why nothing was found


def compare_with_baseline(plans: Sequence[BaselinePlan]) -> list[BaselineResult]:
    """It takes new samples, since those that a matrix reuses may be from any day."""
    measured = [(plan, _metrics(plan)) for plan in plans]
    comparisons = sum(len(metrics) * len(plan.pairs) for plan, metrics in measured)
    found = []
    for plan, metrics in measured:
        results = list(_results(plan, metrics, comparisons))
        plan.runner.store.add_baseline(plan.runner.scenario, results)
        found += results
    return found


def _results(plan: BaselinePlan, metrics: Sequence[Metric], comparisons: int) -> Iterator[BaselineResult]:
    threshold, budget = plan.measure.parsed_threshold, plan.measure.parsed_budget
    cells = {repr(cell): cell for pair in plan.pairs for cell in pair}
    pairs = [(repr(baseline), repr(cell)) for baseline, cell in plan.pairs]
    sampler = Sampler(plan.runner, cells.__getitem__, new_series("baseline"))
    each = [Rounds(sampler.take(metric), threshold, comparisons) for metric in metrics]
    answers = settle(each, pairs, lambda: budget.allows(sampler.seconds, each[0].total, answered=False))
    for metric, rounds, compared in zip(metrics, each, answers, strict=True):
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
