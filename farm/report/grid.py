"""Groups results into a grid, with a square for each scenario and environment."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from farm.model.cell import Cell
from farm.model.run import Device
from farm.model.verdict import Result, Verdict
from farm.model.versions import version_key

_STRONGEST_FIRST: tuple[Verdict, ...] = ("fail", "other", "pass", "skip", "error")


class GridRow(NamedTuple):
    """A scenario in one variant of the releases. Its columns are the releases themselves."""

    scenario: str
    package: str
    variant: str  # Cell.variant: "" for the plain release
    device: Device

    @property
    def detail(self) -> str:
        """How this row differs from the scenario's other rows: "" for plain releases on the CPU."""
        return ", ".join(filter(None, (self.variant, "GPU" if self.device == "gpu" else "")))


@dataclass(frozen=True)
class Square:
    """The current runs of one scenario in one environment and on one device, oldest first."""

    results: tuple[Result, ...]
    row: GridRow
    label: str  # of its cell, as `Labels` gives it

    @cached_property
    def counts(self) -> dict[Verdict, int]:
        seen = Counter(result.verdict for result in self.results)
        return {verdict: seen[verdict] for verdict in _STRONGEST_FIRST if seen[verdict]}

    @property
    def verdict(self) -> Verdict:
        """It is `fail` if any run shows the symptom, however many do not."""
        return next(iter(self.counts))

    @property
    def disagree(self) -> bool:
        """Whether the runs have different verdicts, apart from `skip` and `error`."""
        return len(self.counts.keys() - {"skip", "error"}) > 1

    @cached_property
    def shown(self) -> Result:
        """The newest run that has the square's verdict."""
        return next(result for result in reversed(self.results) if result.verdict == self.verdict)

    @property
    def cell(self) -> Cell:
        return self.shown.cell

    @property
    def text(self) -> str:
        """`pass`, or `fail 2/5` where the runs disagree."""
        if self.disagree:
            return f"{self.verdict} {self.counts[self.verdict]}/{len(self.results)}"
        return self.verdict


@dataclass(frozen=True)
class Grid:
    rows: dict[GridRow, dict[str, Square]]  # a row lacks the versions that it was not run on

    @property
    def squares(self) -> list[Square]:
        return [square for row in self.rows.values() for square in row.values()]


class Labels:
    """Names for cells. Several --here interpreters get numbers, since their paths must not be published."""

    def __init__(self, cells: Iterable[Cell]) -> None:
        paths = sorted({cell.here for cell in cells if cell.here})
        self.numbers = {path: number for number, path in enumerate(paths, 1)} if len(paths) > 1 else {}

    def __call__(self, cell: Cell) -> str:
        variant = self.variant(cell)
        return f"{cell.version} ({variant})" if variant else cell.version

    def variant(self, cell: Cell) -> str:
        if cell.here not in self.numbers:
            return cell.variant
        rest = replace(cell, here=None, own_python=True).variant
        python = cell.python and f"Python {cell.python}"
        return ", ".join(filter(None, (f"here {self.numbers[cell.here]}", python, rest)))


def grid_of(results: Iterable[Result]) -> Grid:
    """Scenarios keep the order in which they first appear. Environments that blame mixed are left out."""
    results = list(results)
    labels = Labels(result.cell for result in results)
    groups: dict[tuple[GridRow, str], list[Result]] = {}
    for result in results:
        cell = result.cell
        if not cell.mixed:
            row = GridRow(result.scenario, cell.package, labels.variant(cell), result.run.device)
            groups.setdefault((row, cell.version), []).append(result)
    order = {name: place for place, name in enumerate(dict.fromkeys(row.scenario for row, _ in groups))}
    cells = {row: samples[0].cell for (row, _), samples in groups.items()}
    ordered = sorted(cells, key=lambda row: (order[row.scenario], _row_key(row, cells[row])))
    rows: dict[GridRow, dict[str, Square]] = {row: {} for row in ordered}
    for row, version in sorted(groups, key=lambda where: version_key(where[1])):
        samples = groups[row, version]
        rows[row][version] = Square(current(samples), row, labels(samples[0].cell))
    return Grid(rows)


def current(samples: Sequence[Result]) -> tuple[Result, ...]:
    """The newest run, and those that repeat it with the same limits, lock and kind of host."""
    ordered = sorted(samples, key=lambda result: result.run.started)
    usable = [result for result in ordered if result.verdict != "error"]
    if not usable:
        return (ordered[-1],)
    newest = usable[-1].run
    if newest.outcome.skip:  # repeating a skip adds nothing
        return (usable[-1],)
    same = {
        result.run.id: result
        for result in usable
        if result.run.key == newest.key
        and (result.run.place == newest.place or (result.run.pooled and newest.pooled))
        and not result.run.outcome.skip
    }
    return tuple(same.values())


def _row_key(row: GridRow, cell: Cell) -> tuple[Any, ...]:
    python = None if cell.own_python or cell.here else cell.python
    versions = [version_key(value or "") for value in (cell.as_of, python, cell.cuda, cell.cudnn)]
    pins = [(name, version_key(version)) for name, version in cell.pins]
    return row.package, bool(cell.here), pins, versions, row.variant, row.device
