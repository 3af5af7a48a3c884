"""The good side of the question: which earlier day, and what pip installed on it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from farm.catalog.selectors import today
from farm.execution.environments import Environments
from farm.model.cell import Cell, Lock
from farm.model.errors import FarmError, Untestable
from farm.model.gaps import Gap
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
            f"Not all that the tests need was out on {self.date}, so that day's environment has later"
            f" releases: {listing(self.newer, 4)}."
        )


def days_to_try(folder: Path | None) -> list[str]:
    """The day of the last commit, or yesterday in a folder that has none, and then earlier ones."""
    last = today() - timedelta(1)
    with suppress(FarmError):
        if folder and (head := (clone := Clone(folder)).commit("HEAD")):
            last = min(last, datetime.fromisoformat(clone.time_of(head)).astimezone(UTC).date())
    return [str(last - timedelta(days)) for days in _DAYS_BACK]


def environment_of(day: str, base: Cell, environments: Environments) -> Day:
    """With the usual Python of that day, or an older one if the day's releases have no wheels for it."""
    index, cell = environments.catalog.index, replace(base, as_of=day)
    lock = environments.lock(cell)
    others = (
        [] if base.python else [each for each in environments.pythons(cell)[:2] if each != lock.cell.python]
    )
    # The resolver drops the cut-off if it finds nothing before it. Such a lock is not that day's.
    while lock.cutoff is None:
        if not others:
            raise Untestable(f"the requirements cannot be installed with the releases that were out on {day}")
        with suppress(Untestable):
            lock = environments.lock(replace(cell, python=others.pop(0)))
    newer = [
        f"{file.name} {file.version}"
        for file in lock.having("dependency")
        if file != lock.supplied and not base.on(file.name)
        if (release := index.release(file.name, file.version))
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
