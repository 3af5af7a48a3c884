"""`matrix --baseline`: whether any cell of a benchmark is slower than one version."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from farm.model.cell import Cell
from farm.model.errors import InputError
from farm.model.scenario import Scenario
from farm.oracles.timing import DEFAULT_THRESHOLD, Metric, metric_of
from farm.search.statistics import Comparison
from farm.search.timing_finding import direction, in_words, with_interval
from farm.search.timing_rounds import Pair, Rounds, settle
from farm.workflows.matrix import matrix_cells
from farm.workflows.session import Session
from farm.workflows.steps.timing_sampler import Sampler, budget_of, new_series

Standing = Literal["slower", "faster", "same", "inconclusive", "skip", "error"]


@dataclass(frozen=True)
class Against:
    """What is asked."""

    version: str
    metric: str | None = None  # None: each scenario's own, and its time_ and peakmem_ functions
    higher_is_better: bool | None = None
    threshold: float = DEFAULT_THRESHOLD
    budget: float | None = None  # seconds of runs for each scenario


@dataclass(frozen=True)
class Check:
    """One metric of one cell, against the same cell at the baseline."""

    scenario: str
    metric: str
    baseline: Cell
    cell: Cell
    standing: Standing
    reason: str
    ratio: float | None = None  # the cell's over the baseline's
    interval: tuple[float, float] | None = None

    def to_json(self) -> dict[str, Any]:
        return {**vars(self), "baseline": self.baseline.to_json(), "cell": self.cell.to_json()}


@dataclass(frozen=True)
class Plan:
    scenario: Scenario
    metrics: tuple[Metric, ...]
    pairs: tuple[tuple[Cell, Cell], ...]  # the baseline first


def plan_baseline(session: Session, scenarios: Sequence[Scenario], against: Against) -> list[Plan]:
    """Compare the benchmarks among `scenarios`, or all of them if none is one. This runs nothing."""
    versions = session.catalog.select(session.settings.package, [against.version])
    if len(versions) != 1:
        raise InputError(
            f"--baseline {against.version} names {len(versions)} versions: give one, such as 2.14.0"
        )
    plans = []
    for scenario in [scenario for scenario in scenarios if scenario.timed] or scenarios:
        own = metric_of(scenario, against.metric, against.higher_is_better)
        pairs = ((_moved(cell, str(versions[0])), cell) for cell in matrix_cells(session, scenario))
        if distinct := tuple(dict.fromkeys(pair for pair in pairs if pair[0] != pair[1])):
            plans.append(
                Plan(scenario, (own,) if against.metric else (own, *_others(scenario, own)), distinct)
            )
    if not plans:  # a check that compares nothing would pass for ever
        raise InputError(f"there is nothing to compare with {versions[0]}: select another version too")
    return plans


def _moved(cell: Cell, version: str) -> Cell:
    return Cell(version, cell.package) if cell.here else replace(cell, version=version)


def _others(scenario: Scenario, own: Metric) -> list[Metric]:
    """Not the track_ functions: nothing says which way is better for those."""
    return [
        Metric(name) for name in scenario.benchmarks if name != own.name and not name.startswith("track_")
    ]


def check_baseline(session: Session, plans: Sequence[Plan], against: Against) -> list[Check]:
    """It takes samples of its own, since those that a matrix reuses may be from any day."""
    comparisons = sum(len(plan.metrics) * len(plan.pairs) for plan in plans)
    checks = [check for plan in plans for check in _checks(session, plan, against, comparisons)]
    if checks:
        session.write_site()
    return checks


def _checks(session: Session, plan: Plan, against: Against, comparisons: int) -> Iterator[Check]:
    threshold, budget = against.threshold, budget_of(against.budget)
    cells = {repr(cell): cell for pair in plan.pairs for cell in pair}
    pairs = [(repr(baseline), repr(cell)) for baseline, cell in plan.pairs]
    sampler = Sampler(session, plan.scenario, cells.__getitem__, new_series("baseline"))
    each = [Rounds(sampler.take(metric), threshold, comparisons) for metric in plan.metrics]
    answers = settle(each, pairs, lambda: budget.allows(sampler.seconds, each[0].total, answered=False))
    for metric, rounds, compared in zip(plan.metrics, each, answers, strict=True):
        for pair, seen in compared.items():
            standing, reason = _unmeasured(rounds, pair) or _measured(seen, metric, threshold)
            check = Check(plan.scenario.name, metric.name, cells[pair[0]], cells[pair[1]], standing, reason)
            decided = standing in ("slower", "faster", "same")
            yield replace(check, ratio=seen.ratio, interval=seen.interval) if decided else check


def _unmeasured(rounds: Rounds, pair: Pair) -> tuple[Standing, str] | None:
    """A cell that cannot be tried here is skipped. A run that should have given a value leaves doubt."""
    for name, whose in ((pair[1], ""), (pair[0], "the baseline has ")):
        if rounds.untestable(name):
            last = rounds.failures(name)[-1]
            reason = f"{whose}no value: {last.reason}"
            if last.verdict == "error":
                return "error", reason
            return "skip" if last.verdict == "skip" and not whose else "inconclusive", reason
    return None


def _measured(seen: Comparison, metric: Metric, threshold: float) -> tuple[Standing, str]:
    if seen.answer == "same":
        return "same", f"within {threshold * 100:g}%"
    if seen.answer == "unknown":
        return "inconclusive", f"{in_words(seen, metric)} so far, which needs more samples: raise --budget"
    return "slower" if direction(seen, metric) == "slower" else "faster", with_interval(seen, metric)


def baseline_exit_code(checks: Sequence[Check], matrix_code: int, *, check: bool) -> int:
    """The exit code of a matrix, with its checks taken into account."""
    standings = {each.standing for each in checks}
    if matrix_code == 4 or "error" in standings:
        return 4
    if matrix_code == 1 or (check and "slower" in standings):
        return 1
    return 3 if "inconclusive" in standings or standings <= {"skip"} else matrix_code
