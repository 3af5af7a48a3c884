"""A report with two subjects, such as TensorFlow and Keras 3, which has releases of its own.

A search along the first gives each release the partner of its day. It misses what the partner changed
in between, or after the newest release.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from farm.execution.environments import Environments
from farm.execution.runner import Runner
from farm.model.cell import Cell
from farm.model.triage import Trial
from farm.model.versions import version_key
from farm.subjects import subject_named
from farm.subjects.subject import Subject
from farm.triage.environment import asked_for, installed, lock_of, release_meant
from farm.triage.reading import Imported

_MOST_TO_TRY = 8  # each is a resolution


@dataclass(frozen=True)
class PartnerSearch:
    """A search along the partner's releases, with the subject held at one."""

    partner: Subject
    cell: Cell  # without a pin of the partner
    first: str  # the oldest release of the partner to search

    @property
    def note(self) -> str:
        subject, partner = subject_named(self.cell.package).title, self.partner.title
        return f"The change is in {partner}: the search kept {subject} at {self.cell.version}."

    def applied_to(self, runner: Runner, failing: Sequence[Trial]) -> Runner:
        """It sets selectors, as flags do, so that the command in the answer repeats the search."""
        name, cell = self.partner.name, self.cell
        fixed = {
            cell.package: cell.version,
            "python": cell.python,
            **dict(cell.pins),
            name: f"{self.first}..",
        }
        starts = (each.result.cell.on(name) for each in failing if each.result.cell.version == cell.version)
        scenario = replace(
            runner.scenario, reported={name: next(filter(None, starts), self.first)}, select={}
        )
        return runner.of(scenario, {axis: (value,) for axis, value in fixed.items() if value})


@dataclass(frozen=True)
class Partner:
    subject: Subject
    environments: Environments

    @classmethod
    def of(cls, environments: Environments, account: Imported) -> "Partner | None":
        """None unless the report names or uses the partner of its subject."""
        name = environments.settings.subject.partner
        if name and (name in account.versions.packages or re.search(rf"\b{name}\b", account.code)):
            return cls(subject_named(name), environments)
        return None

    def version_in(self, cell: Cell) -> str | None:
        lock = lock_of(self.environments, cell)
        return installed(lock, self.subject.name) if lock else None

    def likeliest_release(self, account: Imported, releases: Sequence[str]) -> str | None:
        """The release of the subject that a reporter with this partner most likely had.

        That is the newest of the partner's day that can be installed with it, or else the first after that.
        """
        name, environments, catalog = self.subject.name, self.environments, self.environments.catalog
        written = account.versions.packages.get(name, "")
        meant = release_meant(environments, name, written) if "." in written else None  # "Keras 3" has no day
        if not meant:
            return None
        found = catalog.index.release(name, meant)
        day = (found and found.date) or ""
        cells = [Cell(version, environments.settings.package) for version in releases]
        earlier = [cell for cell in cells if (catalog.release(cell).date or "") <= day]
        later = [cell for cell in cells if cell not in earlier]
        for cell in [*earlier[-1:], *later][:_MOST_TO_TRY]:
            if self.version_in(cell) and lock_of(environments, cell.with_pins({name: meant})):
                return cell.version
        return None

    def as_of_today(self, cell: Cell) -> Cell:
        """The cell with the partner that a user gets who installs this release today."""
        own = self.version_in(cell)
        if not own or not self._is_separate(own):
            return cell
        newest = self.environments.releases(self.subject.name, cell)[-1]
        newer = cell.with_pins({self.subject.name: newest})
        return newer if version_key(newest) > version_key(own) and lock_of(self.environments, newer) else cell

    def search_for(self, trials: Sequence[Trial], run: Callable[[Cell], Trial]) -> PartnerSearch | None:
        """For the first of these trials whose verdict changes with the partner of its release's day."""
        for trial in trials:
            pins = dict(trial.result.cell.pins)
            pinned = pins.pop(self.subject.name, None)
            if not pinned or not self._is_separate(pinned):
                continue
            cell = replace(asked_for(trial), pins=tuple(pins.items()))
            own = self.version_in(cell)
            if own and {trial.verdict, run(cell).verdict} == {"pass", "fail"}:
                return PartnerSearch(self.subject, cell, min(own, pinned, key=version_key))
        return None

    def _is_separate(self, version: str) -> bool:
        return version_key(version)[0] >= version_key(self.subject.search_from)[0]
