"""A report with two subjects, such as TensorFlow and Keras 3, which has releases of its own.

A search along the first gives each release the partner of its day. It misses what the partner changed
in between, or after the newest release, and these functions find that.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from farm.config.settings import Selection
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
        """As flags, so that the command in the answer repeats the search."""
        name, cell = self.partner.name, self.cell
        fixed = {cell.package: cell.version, "python": cell.python, **dict(cell.pins)}
        fixed[name] = f"{self.first}.."
        select: Selection = {axis: (value,) for axis, value in fixed.items() if value}
        starts = (
            trial.result.cell.on(name) for trial in failing if trial.result.cell.version == cell.version
        )
        scenario = replace(
            runner.scenario, reported={name: next(filter(None, starts), self.first)}, select={}
        )
        return runner.of(scenario, select)


def partner_of(runner: Runner, account: Imported) -> Subject | None:
    name = runner.environments.settings.subject.partner
    if name and (name in account.versions.packages or re.search(rf"\b{name}\b", account.code)):
        return subject_named(name)
    return None


def release_for_partner(runner: Runner, account: Imported, releases: Sequence[str]) -> str | None:
    """The release that the reporter of a partner's version most likely had.

    That is the newest of the partner's day that can be installed with it, or else the first after that day.
    """
    partner = partner_of(runner, account)
    written = partner and account.versions.packages.get(partner.name)
    if not partner or not written or "." not in written:  # "Keras 3" gives no day
        return None
    if not (meant := release_meant(runner, partner.name, written)):
        return None
    found = runner.environments.catalog.index.release(partner.name, meant)
    day = (found and found.date) or ""
    cells = [Cell(version, runner.environments.settings.package) for version in releases]
    earlier = [cell for cell in cells if (runner.environments.catalog.release(cell).date or "") <= day]
    later = [cell for cell in cells if cell not in earlier]
    for cell in [*earlier[::-1][:1], *later][:_MOST_TO_TRY]:
        if _own(runner, cell, partner) and lock_of(runner, cell.with_pins({partner.name: meant})):
            return cell.version
    return None


def with_newest_partner(runner: Runner, partner: Subject, cell: Cell) -> Cell:
    """What a user gets who installs this release today."""
    own = _own(runner, cell, partner)
    if not own or not _is_separate(partner, own):
        return cell
    newest = runner.environments.catalog.candidates(partner.name, cell)[-1]
    newer = cell.with_pins({partner.name: newest})
    return newer if version_key(newest) > version_key(own) and lock_of(runner, newer) else cell


def partner_search(
    runner: Runner, partner: Subject, trials: Sequence[Trial], run: Callable[[Cell], Trial]
) -> PartnerSearch | None:
    """For the first of these trials whose verdict changes with the partner of its release's day."""
    for trial in trials:
        cell = asked_for(trial)
        pins = dict(cell.pins)
        pinned = pins.pop(partner.name, None)
        if not pinned or not _is_separate(partner, pinned):
            continue
        cell = replace(cell, pins=tuple(pins.items()))
        own = _own(runner, cell, partner)
        if own and {trial.verdict, run(cell).verdict} == {"pass", "fail"}:
            return PartnerSearch(partner, cell, min(own, pinned, key=version_key))
    return None


def _own(runner: Runner, cell: Cell, partner: Subject) -> str | None:
    lock = lock_of(runner, cell)
    return installed(lock, partner.name) if lock else None


def _is_separate(partner: Subject, version: str) -> bool:
    return version_key(version)[0] >= version_key(partner.search_from)[0]
