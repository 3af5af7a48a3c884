"""One real release against itself, 20 times, while another core is kept busy. Target: no alarm.

Usage: python -m benchmarks.timing_self [VERSION [SCENARIO]]
"""

import os
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from farm.config.settings import load_settings
from farm.execution.plans import Request
from farm.execution.runner import Runner, open_runner
from farm.model.cell import Cell
from farm.model.scenario import Scenario
from farm.oracles.timing import DEFAULT_THRESHOLD, metric_of
from farm.scenario.files import find_scenario
from farm.search.probe import Sample
from farm.search.timings.judge import new_series
from farm.search.timings.rounds import Rounds, settle
from farm.search.timings.statistics import Comparison
from farm.store.database import Store
from farm.system.control import Control

COMPARISONS = 20
MOST_SAMPLES = 30  # for each comparison
SPIN = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: pass"


@contextmanager
def busy_core() -> Iterator[None]:
    """The first core, as timed runs take the last. The load ends with this process."""
    with subprocess.Popen([sys.executable, "-c", SPIN]) as process:
        try:
            os.sched_setaffinity(process.pid, {min(os.sched_getaffinity(0))})
            yield
        finally:
            process.kill()


def against_itself(runner: Runner, store: Store, scenario: Scenario, cell: Cell) -> Comparison:
    """The two sides take turns at one cell's runs. A search would see that they are one, and share them."""
    metric, series, pair = metric_of(scenario), new_series("self"), ("left", "right")
    sides: dict[str, list[Sample]] = {side: [] for side in pair}

    def take(wanted: Mapping[str, int]) -> dict[str, list[Sample]]:
        (results,) = runner.run([Request(scenario, cell, sum(wanted.values()), series)])
        for side, result in zip(wanted, results[-2:], strict=False):
            reading = metric.read(store.with_output(result.run).outcome)
            if reading.value is None:
                raise SystemExit(f"{cell.label} gave no value: {reading.reason}")
            sides[side].append(Sample(result.verdict, value=reading.value))
        return sides

    rounds = Rounds(take, DEFAULT_THRESHOLD, comparisons=1)
    return settle([rounds], [pair], lambda: rounds.total < MOST_SAMPLES)[0][pair]


def main(version: str = "1.13.1", name: str = "import_time") -> None:
    answers = Counter[str]()
    settings = load_settings({})
    with (
        Store(settings.results) as store,
        open_runner(find_scenario(name), settings, store, Control()) as runner,
        busy_core(),
    ):
        for _ in range(COMPARISONS):
            seen = against_itself(runner, store, find_scenario(name), Cell(version))
            answers[seen.answer] += 1
            print(f"{seen.answer}: ratio {seen.ratio:.3f} after {seen.rounds} rounds", flush=True)
    print(f"{name} on {version} against itself: {answers['different']} alarms, {dict(answers)}")
    if answers["different"]:
        raise SystemExit("a target was missed")


if __name__ == "__main__":
    main(*sys.argv[1:])
