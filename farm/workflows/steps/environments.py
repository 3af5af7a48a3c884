"""The environments that blame may ask for, taken from the catalog."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from farm.catalog.catalog import Catalog
from farm.catalog.requires import requires_dist
from farm.execution.prober import Prober
from farm.model.cell import Cell, File, Lock
from farm.model.scenario import Scenario


@dataclass(frozen=True)
class CatalogEnvironments:
    """`farm.search.mixer.Environments` describes the methods."""

    scenario: Scenario
    catalog: Catalog
    prober: Prober
    chosen_axes: Collection[str]  # those that the user or the header selected

    @property
    def subject_unused(self) -> bool:
        return self.prober.never_imported_the_subject(self.scenario)

    def lock(self, cell: Cell) -> Lock:
        return self.prober.lock(self.scenario, cell)

    def pythons(self, cell: Cell) -> Sequence[str]:
        return self.catalog.pythons(cell)

    def releases(self, package: str, cell: Cell) -> Sequence[str]:
        return self.catalog.candidates(package, cell)

    def requirements(self, lock: Lock, file: File) -> Sequence[str]:
        return requires_dist(self.catalog, lock, file)

    def without_defaults(self, cell: Cell) -> Cell:
        if "python" not in self.chosen_axes:
            cell = replace(cell, python=None, own_python=True)
        if "cuda" not in self.chosen_axes and "cudnn" not in self.chosen_axes:
            cell = replace(cell, cuda=cell.cuda and "auto", cudnn=None)
        return cell
