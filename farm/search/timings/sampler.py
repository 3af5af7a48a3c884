"""Makes timed runs, and reads a metric from them."""

import secrets
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime, timedelta

from farm.execution.plans import Request
from farm.execution.runner import Runner
from farm.model.cell import Cell, Lock
from farm.model.digest import digest
from farm.model.errors import FarmError
from farm.model.verdict import Result
from farm.oracles.timing import Metric
from farm.search.timings.rounds import (
    Sample,
    Take,
)
from farm.store.overview import newest_series

RESUME_WITHIN = timedelta(minutes=15)
START_SECONDS = 0.5  # what a run costs beyond its own wall time


def new_series(kind: str) -> str:
    return f"{kind}-{secrets.token_hex(4)}"


def interrupted_series(runner: Runner, kind: str) -> str | None:
    """The series of this kind that was interrupted a moment ago, if there is one."""
    store, scenario = runner.store, runner.scenario
    series, started, answered = newest_series(store, scenario, kind)
    if not series or datetime.now(UTC) - datetime.fromisoformat(started) >= RESUME_WITHIN:
        return None
    return None if answered >= started else series


class Sampler:
    """Runs some named environments in one series. Several metrics can read the same runs."""

    def __init__(self, runner: Runner, target: Callable[[str], Cell | Lock], series: str) -> None:
        self._runner, self._target, self._series = runner, target, series
        self._results: dict[str, list[Result]] = {}
        self._identities: dict[str, str] = {}
        self._used = Counter[str]()
        self.seconds = 0.0

    def take(self, metric: Metric) -> Take:
        samples: dict[str, list[Sample]] = {}

        def take(wanted: Mapping[str, int]) -> Mapping[str, Sequence[Sample]]:
            while short := [name for name in wanted if len(self._results.get(name, ())) < wanted[name]]:
                self._run(short)
            for name in wanted:
                own = samples.setdefault(name, [])
                own += [self.sample(result, metric) for result in self._results[name][len(own) :]]
            return samples

        return take

    def _run(self, names: Sequence[str]) -> None:
        """One more result for each. Cells with one lock share runs, so the count is kept by lock."""
        identities = [self._identity(name) for name in names]
        requests = [
            Request(self._runner.scenario, self._target(name), self._used[identity] + 1, self._series)
            for name, identity in zip(names, identities, strict=True)
        ]
        found = self._runner.run(requests)
        latest = [results[: request.samples][-1] for request, results in zip(requests, found, strict=True)]
        for name, result in zip(names, latest, strict=True):
            self._results.setdefault(name, []).append(result)
        for identity, result in dict(zip(identities, latest, strict=True)).items():
            self._used[identity] += result.verdict != "error"  # an error is not reused
            if result.run.outcome.wall_s is not None:
                self.seconds += result.run.outcome.wall_s + START_SECONDS

    def _identity(self, name: str) -> str:
        if name not in self._identities:
            target = self._target(name)
            try:
                lock = target if isinstance(target, Lock) else self._runner.environments.lock(target)
            except FarmError:
                return name  # its run will be a skip that says why
            self._identities[name] = digest(lock.digest, lock.cell.gpu_type, lock.cell.here)
        return self._identities[name]

    def sample(self, result: Result, metric: Metric) -> Sample:
        run, judgement = result.run, result.judgement
        if result.verdict in ("skip", "error"):
            return Sample(result.verdict, None, judgement.reason, run.id)
        # A failure's signature can come from its output too.
        needs_output = metric.printed or run.outcome.exit_code != 0
        reading = metric.read((self._runner.store.with_output(run) if needs_output else run).outcome)
        return Sample(result.verdict, judgement.signature, reading.reason, run.id, reading.value)
