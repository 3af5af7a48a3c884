"""The environment that `pip install` of some requirements gives today."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from farm.catalog.selectors import today
from farm.execution.environments import Environments
from farm.model.cell import Cell, Lock
from farm.model.errors import Untestable
from farm.preparation.axes import asks_for
from farm.subjects.dependencies import ALL_DEPENDENCIES

_MOST_RELEASES = 40  # of the subject that are tried, from the newest down


def installed_today(
    install: Sequence[str], base: Cell, usable_python: str | None, environments: Environments
) -> Lock | None:
    """Like pip, take the newest release of the subject that goes with the other requirements.

    `base` has the Python and the CUDA stack, where they are not left to the release. `usable_python` is one
    on which the scenario's own requirements could be installed.
    """
    scenario = environments.scenario
    wanted = {each.name: each.specifier for each in map(Requirement, install)}
    allowed = wanted.pop(base.package, SpecifierSet())
    # An axis or a list of packages may have given the script something that its header does not name.
    for name, _ in base.pins:
        if asks_for(scenario, name) and environments.catalog.index.releases(name):
            wanted.setdefault(name, SpecifierSet())
    texts = (f"{name}{specifier}" for name, specifier in wanted.items())
    asking = replace(scenario, dependencies=(*scenario.dependencies, *texts))
    for cell in _newest_first(base, allowed, usable_python, environments):
        if not all(_is_offered(name, specifier, cell, environments) for name, specifier in wanted.items()):
            continue
        try:
            lock = replace(environments, scenario=asking).lock(cell)
        except Untestable:
            continue
        named = (file for file in lock.files if file.role == "subject" or file.name in wanted)
        sources = (file for file in named if file.format == "sdist")
        if not all(environments.builder.builds_today(file, str(lock.cell.python)) for file in sources):
            return None  # farm builds it with old tools, but the user's pip would fail
        got = {name: lock.packages[name] for name in wanted if name in lock.packages}
        # --lift-pins may have lifted one of these too.
        if all(wanted[name].contains(got[name], prereleases=True) for name in got):
            return replace(lock, cell=lock.cell.with_pins(got))
    return None


def _newest_first(
    base: Cell, allowed: SpecifierSet, usable_python: str | None, environments: Environments
) -> Iterator[Cell]:
    if base.package == ALL_DEPENDENCIES.name:
        yield replace(base, as_of=str(today()), mixed=True)
        return
    offered = [each.version for each in environments.catalog.releases(base.package) if each.final]
    for version in list(allowed.filter(reversed(offered)))[:_MOST_RELEASES]:
        cell = replace(base, version=version, pins=(), as_of=str(today()), mixed=True)
        yield cell
        if cell.python is None and usable_python in environments.pythons(cell)[1:]:
            yield replace(cell, python=usable_python)


def _is_offered(name: str, specifier: SpecifierSet, cell: Cell, environments: Environments) -> bool:
    """For the cell's Python. This look at the index saves a resolution, which takes seconds to fail."""
    pythons = [cell.python] if cell.python else environments.pythons(cell)[:1]
    releases = (
        each for each in environments.catalog.index.releases(name) if specifier.contains(each.version)
    )
    return any(each.wheel(python) or not each.has_wheel for each in releases for python in pythons)
