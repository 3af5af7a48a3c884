"""Runs a script in several environments, and keeps the values that each one gave."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from farm.execution.plans import Request
from farm.execution.runner import Runner
from farm.model.cell import Cell, Lock
from farm.model.errors import SetupError, could_not_run
from farm.model.units import listing
from farm.model.values import Tolerance, ValueHistory
from farm.model.verdict import Result
from farm.oracles.values.clock import depends_on_the_day
from farm.oracles.values.history import Observed, history_of, observe
from farm.search.values.steps import RUNS_BESIDE_A_CHANGE
from farm.store.database import now
from farm.subjects import SUBJECTS

_SEED_CALLS = (
    *(call for subject in SUBJECTS.values() for call in subject.seed_calls),
    (r"(?m)^\s*(?:import|from) random\b", "random.seed(0)"),
)


def observe_all(
    runner: Runner, tolerance: Tolerance, wanted: Mapping[str, tuple[Cell | Lock, int]]
) -> dict[str, Observed]:
    """`wanted` gives a name to each environment, with its number of runs."""
    scenario, least = runner.scenario, runner.repeat
    requests = [Request(scenario, target, max(runs, least)) for target, runs in wanted.values()]
    observed, needs = {}, []
    for name, results in zip(wanted, comparable_results(runner, requests), strict=True):
        last = results[-1]
        if last.verdict == "error":
            raise could_not_run(last.cell.label, last.judgement.reason)
        observed[name] = observed_in(runner, name, results, scenario.code, tolerance)
        needs.append(last.run.outcome.unmet_need if last.verdict != "pass" else None)
    if len(needs) > 1 and all(needs):
        raise SetupError(needs[-1])
    return observed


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


@dataclass
class Observer:
    """It is the `Observe` of a search for values."""

    runner: Runner
    tolerance: Tolerance
    versions: Sequence[str]
    cell: Callable[[str], Cell]
    axis: str | None
    seen: dict[str, Observed] = field(default_factory=dict)  # in the order in which they were first run

    def __call__(self, wanted: Mapping[str, int]) -> ValueHistory:
        cells = {version: (self.cell(version), runs) for version, runs in wanted.items()}
        self.seen |= observe_all(self.runner, self.tolerance, cells)
        return self.history()

    def history(self, pairs: Iterable[tuple[str, str]] | None = None) -> ValueHistory:
        scenario, package = self.runner.scenario, self.runner.environments.settings.package
        blank = ValueHistory(
            scenario.name, self.tolerance, (), package=package, axis=self.axis, seed=scenario.seed
        )
        return history_of(blank, [self.seen[each] for each in self.versions if each in self.seen], pairs)

    def advice(self, history: ValueHistory) -> Iterator[str]:
        """How to make an unstable script steady. A seed is advised only after it was seen to help."""
        if not (unstable := history.having("unstable")):
            return
        scenario, newest = self.runner.scenario, unstable[-1]
        if scenario.seed is None:
            seeded = self.runner.of(replace(scenario, seed=0))
            tried = observe_all(seeded, self.tolerance, {newest: (self.cell(newest), RUNS_BESIDE_A_CHANGE)})
            if tried[newest].summary.state == "steady":
                calls = [f"`{call}`" for use, call in _SEED_CALLS if re.search(use, scenario.code)]
                in_script = f", or make the script call {listing(calls)} first" if calls else ""
                yield f"With `--seed 0`, {newest} is the same in every run. Add that flag{in_script}."
                return
        yield (
            f"{newest} is unstable even with `--seed {scenario.seed or 0}`. Look for threads, or for"
            " a source of chance that takes no seed. If only the last digits differ, raise --rtol."
        )
