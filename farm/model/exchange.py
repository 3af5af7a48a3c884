"""Which releases can read the files that other releases wrote."""

from dataclasses import dataclass
from typing import Literal

from farm.model.answers import ExchangeJson, json_of
from farm.model.gaps import Gap

# "reads": it ran, but there are no values to compare. "not written": the writer failed.
ReadingState = Literal["same", "reads", "differs", "unstable", "fails", "not written", "skip"]


@dataclass(frozen=True)
class ExchangeReading:
    writer: str
    reader: str
    state: ReadingState
    reason: str = ""
    run: str = ""
    max_abs: float | None = None  # from what the writer's own release reads
    max_rel: float | None = None


@dataclass(frozen=True)
class Exchange:
    scenario: str
    package: str
    versions: tuple[str, ...]
    readings: tuple[ExchangeReading, ...]  # by writer, and then by reader
    rtol: float
    atol: float
    executed: int = 0
    notes: tuple[str, ...] = ()
    gaps: tuple[Gap, ...] = ()

    @property
    def conclusion(self) -> Literal["compatible", "incompatible", "inconclusive"]:
        states = {each.state for each in self.readings}
        if states & {"differs", "fails"}:
            return "incompatible"
        crossed = any(
            each.writer != each.reader and each.state in ("same", "reads") for each in self.readings
        )
        return "compatible" if crossed and "unstable" not in states and not self.gaps else "inconclusive"

    def row(self, writer: str) -> list[ExchangeReading]:
        return [each for each in self.readings if each.writer == writer]

    def to_json(self) -> ExchangeJson:
        return json_of(self, ExchangeJson, schema=1)
