"""The good side of the question: which earlier day, and what pip installed on it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from packaging.requirements import Requirement

from farm.catalog.resolver import cutoff_of
from farm.catalog.selectors import today
from farm.execution.environments import Environments
from farm.model.cell import Cell, Lock
from farm.model.errors import FarmError, Untestable
from farm.model.gaps import Gap
from farm.model.requirements import name_of
from farm.model.units import listing
from farm.model.versions import version_key
from farm.system.git import Clone

_DAYS_BACK = (0, 30, 180, 365, 2 * 365, 4 * 365, 8 * 365)
OF_THE_DAY = "day"  # the kind of gap


@dataclass(frozen=True)
class Day:
    date: str
    lock: Lock
    newer: tuple[str, ...]  # what the lock has although it came out later, such as "pytest 8.0.0"

    @property
    def caveat(self) -> str | None:
        if not self.newer:
            return None
        return (
            f"The requirements could not be met on {self.date}, so that day's environment has later"
            f" releases: {listing(self.newer, 4)}."
        )


def days_to_try(folder: Path | None) -> list[str]:
    """The day of the last commit, or today in a folder that has none, and then earlier ones."""
    last = today()
    with suppress(FarmError):
        if folder and (head := (clone := Clone(folder)).commit("HEAD")):
            last = min(last, datetime.fromisoformat(clone.time_of(head)).astimezone(UTC).date())
    return [str(last - timedelta(days)) for days in _DAYS_BACK]


def environment_of(day: str, base: Cell, environments: Environments) -> Day:
    """A requirement that no release met yet gets the first one that does, and the rest stay as of the day."""
    index, pins = environments.catalog.index, {}
    for each in map(Requirement, environments.scenario.dependencies):
        releases = [one for one in index.matching(name_of(each), each.specifier) if not one.yanked]
        is_plain = not each.extras and not each.marker and not base.on(name_of(each))
        if is_plain and releases and all((one.date or "") > day for one in releases):
            pins[name_of(each)] = releases[0].version
    lock = environments.lock(replace(base.with_pins(pins), as_of=day))
    if lock.cutoff is None and cutoff_of(day):  # the resolver has fallen back to today's releases
        raise Untestable(f"the requirements cannot be installed with the releases that were out on {day}")
    newer = [
        f"{file.name} {file.version}"
        for file in lock.having("dependency")
        if file != lock.supplied and not base.on(file.name)
        if (release := index.release(file.name, file.version.partition("+")[0]))
        if (release.date or "") > day
    ]
    return Day(day, lock, tuple(newer))


def doubts_about(day: Day, environments: Environments) -> Iterator[Gap]:
    """Why the suite may have passed on that day, although it fails in the environment that farm made."""
    if day.caveat:
        yield Gap(OF_THE_DAY, f"{day.caveat} One of them may be the cause.")
    for file in day.lock.having("dependency"):
        releases = environments.catalog.index.releases(file.name, float("inf"))
        out = [each for each in releases if (each.date or "") <= day.date]
        later = [each for each in out if version_key(each.version) > version_key(file.version)]
        later = [each for each in later if not version_key(each.version)[0].is_prerelease]
        if later and all(each.yanked for each in later) and not day.lock.cell.on(file.name):
            yield Gap(
                OF_THE_DAY,
                f"On {day.date} pip may have installed {file.name} {later[-1].version}, which has been"
                f" yanked. farm used {file.version}. To try it, add --with {file.name}={later[-1].version}.",
            )
