"""From the changes of benchmarks to their causes."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from farm.execution.runner import Runner
from farm.model.bench import BenchChange, BenchReport
from farm.model.cell import Cell, Lock, differences
from farm.search.axis import Axis
from farm.search.measure import Measure


@dataclass(frozen=True)
class BenchOptions:
    """The flags of bench itself."""

    bench: str | None = None
    blame: bool = False
    explain: bool = False
    measure: Measure = field(default_factory=Measure)


def with_causes(
    report: BenchReport, runner: Runner, axes: Mapping[str, Axis], options: BenchOptions
) -> BenchReport:
    """`axes` has the axis of each variant, by its label."""
    known: dict[tuple[str, str, str], tuple[str, ...]] = {}

    def described(change: BenchChange) -> BenchChange:
        axis, step = axes[change.variant], (change.variant, change.before, change.after)
        if step not in known:
            before, after = (_lock(runner, axis.target(version)) for version in step[1:])
            own = (axis.name, *(runner.environments.settings.subject.aliases if axis.is_subject else ()))
            known[step] = tuple(
                name for name in differences(before.packages, after.packages) if name not in own
            )
        return replace(change, confounders=known[step])

    return replace(report, changes=tuple(map(described, report.changes)))


def _lock(runner: Runner, target: Cell | Lock) -> Lock:
    return target if isinstance(target, Lock) else runner.environments.lock(target)
