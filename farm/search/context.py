"""A scenario, with all that the steps need to run it."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

from packaging.specifiers import SpecifierSet

from farm.catalog.catalog import Catalog
from farm.catalog.links import changes_between
from farm.catalog.wheel_facts import requires_dist, unpacked_metadata
from farm.config.settings import Selection, Settings
from farm.execution.runner import Prober
from farm.model.cell import Cell, File, Lock
from farm.model.scenario import Scenario
from farm.store.database import Store
from farm.system.control import Control

_RUNS_TO_VERIFY = 8


@dataclass(frozen=True)
class Context:
    """It is also the `Environments` of blame, which describes the methods."""

    scenario: Scenario
    settings: Settings
    store: Store
    control: Control
    catalog: Catalog
    prober: Prober

    @property
    def selection(self) -> Selection:
        return self.settings.selection(self.scenario, matrix=False)

    @property
    def subject_unused(self) -> bool:
        return self.prober.never_imported_the_subject(self.scenario)

    @property
    def runs_at_once(self) -> int:
        prober = self.prober
        return (
            min(prober.width, len(prober.pool.gpus))
            if prober.device(self.scenario) == "gpu"
            else prober.width
        )

    def lock(self, cell: Cell) -> Lock:
        return self.prober.lock(self.scenario, cell)

    def pythons(self, cell: Cell) -> Sequence[str]:
        allowed = SpecifierSet(self.scenario.requires_python or "")
        return [python for python in self.catalog.pythons(cell) if allowed.contains(f"{python}.99")]

    def releases(self, package: str, cell: Cell) -> Sequence[str]:
        return self.catalog.candidates(package, cell)

    def requirements(self, lock: Lock, file: File) -> Sequence[str]:
        return requires_dist(self.catalog, lock, file)

    def changes_of(self, package: str, versions: tuple[str, str], lock: Lock) -> str | None:
        files = (file for file in lock.having("subject", "dependency") if file.name == package)
        metadata = next((unpacked_metadata(self.catalog, lock, file) for file in files), b"")
        return changes_between(package, versions, metadata)

    def blaming(self, differences: int) -> AbstractContextManager[None]:
        return self.control.progress.phase("blame", _RUNS_TO_VERIFY + 2 * differences.bit_length())

    def without_defaults(self, cell: Cell) -> Cell:
        if "python" not in self.selection:
            cell = replace(cell, python=None, own_python=True)
        if "cuda" not in self.selection and "cudnn" not in self.selection:
            cell = replace(cell, cuda=cell.cuda and "auto", cudnn=None)
        return cell
