"""Runs a scenario several times in given environments. A failure of the host is raised."""

from collections.abc import Callable, Sequence

from farm.execution.runner import Request
from farm.model.cell import Lock
from farm.model.errors import could_not_run
from farm.model.verdict import Result
from farm.search.context import Context


def results_of(context: Context, locks: Sequence[Lock], runs: int) -> list[list[Result]]:
    return results_of_each(context, [(lock, runs) for lock in locks])


def results_of_each(context: Context, wanted: Sequence[tuple[Lock, int]]) -> list[list[Result]]:
    least = context.settings.repeat or 1
    found = context.prober.probe_all(
        [Request(context.scenario, lock, max(runs, least)) for lock, runs in wanted]
    )
    for result in (result for results in found for result in results if result.verdict == "error"):
        raise could_not_run(result.cell.label, result.judgement.reason)
    return found


def run_until(
    context: Context, lock: Lock, most: int, enough: Callable[[Result], bool], times: int = 1
) -> list[Result]:
    """Run until `enough` is true of `times` results, or until there are `most` runs."""
    (results,) = results_of(context, [lock], 1)
    while len(results) < most and sum(map(enough, results)) < times and results[-1].verdict != "skip":
        (results,) = results_of(context, [lock], min(most, len(results) + context.prober.width))
    return results
