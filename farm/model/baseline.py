"""What `matrix --baseline` found."""

from dataclasses import dataclass
from typing import Any, Literal

from farm.model.cell import Cell

Standing = Literal["slower", "faster", "same", "inconclusive", "skip", "error"]


@dataclass(frozen=True)
class BaselineResult:
    """One metric in one environment, against the same environment at the baseline."""

    scenario: str
    metric: str
    baseline: Cell
    cell: Cell
    standing: Standing
    reason: str
    ratio: float | None = None  # this environment's value divided by the baseline's
    interval: tuple[float, float] | None = None

    def to_json(self) -> dict[str, Any]:
        return {**vars(self), "baseline": self.baseline.to_json(), "cell": self.cell.to_json()}
