"""The runs from which values can be read."""

from collections.abc import Sequence
from dataclasses import replace

from farm.execution.plans import Request
from farm.execution.runner import Runner
from farm.model.values import Tolerance
from farm.model.verdict import Result
from farm.oracles.values.clock import depends_on_the_day
from farm.oracles.values.history import Observed, observe
from farm.store.database import now


def observed_in(
    runner: Runner, name: str, results: Sequence[Result], code: str, tolerance: Tolerance
) -> Observed:
    store, digest = runner.store, results[0].run.lock
    whole = [replace(result, run=store.with_output(result.run)) for result in results]
    return observe(name, whole, code, tolerance, store.lock(digest) if digest else None)


def comparable_results(runner: Runner, requests: Sequence[Request]) -> list[list[Result]]:
    """Stored runs of another day are made again, if the date could be in their output."""
    today = now()[:10]

    def is_outdated(result: Result, code: str) -> bool:
        day = result.run.started[:10]
        if day >= today:
            return False
        outcome = runner.store.with_output(result.run).outcome
        files = (f"{name}\n{content.decode(errors='replace')}" for name, content in outcome.saved.items())
        return depends_on_the_day(code, "\n".join([outcome.stdout, *files]), day)

    found = runner.run(requests)
    outdated = [
        {
            each.run.id
            for each in results
            if each.verdict != "skip" and is_outdated(each, request.running.code)
        }
        for request, results in zip(requests, found, strict=True)
    ]
    if any(outdated):
        more = zip(requests, outdated, strict=True)
        found = runner.run([replace(each, samples=each.samples + len(old)) for each, old in more])
    return [
        [each for each in results if each.run.id not in old]
        for results, old in zip(found, outdated, strict=True)
    ]
