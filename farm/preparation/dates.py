"""The days that a search by date looks at: only those on which pip could have installed something new."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from datetime import date, timedelta

from packaging.specifiers import SpecifierSet

from farm.execution.environments import Environments
from farm.model.cell import Cell, Lock
from farm.model.errors import Untestable
from farm.model.finding import Finding
from farm.model.versions import version_key
from farm.search.axis import Axis

_PAGES_AT_ONCE = 8


def days_of_change(environments: Environments, base: Cell, days: Sequence[str]) -> list[str]:
    """Of each range among the days, its two ends and the days with an upload that it could install."""
    given = set(days)
    ends = {day for day in days if not {_moved(day, -1), _moved(day, 1)} <= given}
    if ends == given:
        return list(days)
    locks = []
    for day in (days[0], days[-1]):
        with suppress(Untestable):
            locks.append(environments.lock(base.at("date", day)))
    if not locks:
        return list(days)
    return sorted(ends | (given & set(_upload_days(environments, locks))))


def _upload_days(environments: Environments, locks: Sequence[Lock]) -> Iterator[str]:
    """A package that is the same at both ends has the same bounds on the others in between."""
    first, last = locks[0], locks[-1]
    steady = [None, *(file for file in first.files if file in last.files and file.format == "wheel")]
    names = {file.name for lock in locks for file in lock.having("dependency")} - dict(first.cell.pins).keys()
    with ThreadPoolExecutor(_PAGES_AT_ONCE) as pool:
        asked = list(pool.map(lambda file: environments.needs(first, file), steady if locks[1:] else [None]))
        offered = dict(zip(names, pool.map(environments.catalog.index.releases, names), strict=True))
    for name, releases in offered.items():
        bounds = [needs.get(name, SpecifierSet()) for needs in asked]
        lowest = (
            min(version_key(lock.packages.get(name, "0")) for lock in locks)
            if locks[1:]
            else version_key("0")
        )
        for release in releases:
            if release.final and version_key(release.version) >= lowest:
                upload = release.wheel(str(first.cell.python)) or release.uploads[0]
                if all(release.version in each for each in bounds):
                    yield from filter(None, [release.date, upload.time and upload.time[:10]])


def with_days_between(axis: Axis, finding: Finding, environments: Environments) -> Axis | None:
    """The axis with the days that a change still needs, or None if each lies between two days in a row.

    The day before is nearly always enough. If not, a package is at work that neither end of the range has.
    """
    if axis.name != "date":
        return None
    asked = environments.catalog.candidates("date", axis.base, environments.selection.get("date"))
    more: set[str] = set()
    for step in finding.transitions:
        between = [day for day in asked if step.before < day < step.after and day not in axis.place]
        if between and not step.untestable and not step.untried:
            digests = set()
            for day in (step.before, between[-1]):
                with suppress(Untestable):
                    digests.add(environments.lock(axis.cell(day)).digest)
            more.update(between[-1:] if len(digests) == 1 else between)
    days = tuple(sorted({*axis.versions, *more}))
    return replace(axis, versions=days, main=days) if more else None


def _moved(day: str, days: int) -> str:
    return str(date.fromisoformat(day) + timedelta(days))
