"""The lock of a project when no package is under test: what `pip install` gave on one day."""

from collections.abc import Sequence
from dataclasses import replace

from farm.catalog.index import PYTHONS, in_order_of_preference
from farm.catalog.project_locks import BuildFromSource, ProjectResolver, without_a_wheel
from farm.catalog.resolver import Resolution, Resolver, cutoff_of, supplied_setuptools
from farm.model.cell import Cell, Lock
from farm.model.errors import Untestable
from farm.model.requirements import allows_python, name_of
from farm.model.scenario import Scenario

_MOST_PYTHONS = 4  # that are tried for one cell


def pythons_of_a_day(day: str | None, requires_python: str | None) -> list[str]:
    """Those that the project allows, the preferred one first. One that was not out yet comes last."""
    allowed = [each for each in PYTHONS if allows_python(requires_python, each)]
    return in_order_of_preference(allowed, day)


def lock_of_dependencies(
    cell: Cell, scenario: Scenario, resolver: Resolver, build: BuildFromSource | None
) -> Lock:
    """A pin of the cell takes the place of what the project asks of that package."""
    pins = dict(cell.pins)
    wanted = [text for text in scenario.dependencies if name_of(text) not in pins]
    exact = [f"{name}=={version}" for name, version in cell.pins]
    project = scenario.project
    constraints = [text for text in (project.constraints if project else ()) if name_of(text) not in pins]
    pythons = _pythons_to_try(cell, scenario, [*wanted, *exact], resolver)
    preferred = pythons_of_a_day(cell.as_of, scenario.requires_python)
    failure = Untestable(f"the project asks for Python {scenario.requires_python}, which farm cannot run")
    for python in pythons:
        start = Resolution(python, cutoff_of(cell.as_of))
        own = ProjectResolver(resolver, start, "", (), exact, build)
        try:
            resolution = own.resolve(wanted, constraints, lifts_pins=bool(project and project.lifts_pins))
        except Untestable as reason:
            failure = reason if python == pythons[0] else failure
            continue
        files = (*resolver.layers.conda.python(python), *resolution.files)
        own_python = cell.python is None or [python] == preferred[:1]
        filled = replace(cell, python=python, own_python=own_python)
        lock = Lock(filled, files, resolution.cutoff, tuple(sorted({*map(name_of, wanted), *pins})))
        if "setuptools" in lock.packages:
            return lock
        return lock.supplying(supplied_setuptools(resolver.index, python, resolution.cutoff))
    raise failure


def _pythons_to_try(cell: Cell, scenario: Scenario, wanted: Sequence[str], resolver: Resolver) -> list[str]:
    """A look at the index saves a resolution, which takes seconds to fail."""
    if cell.python:
        return [cell.python] if allows_python(scenario.requires_python, cell.python) else []
    pythons = pythons_of_a_day(cell.as_of, scenario.requires_python)
    fitting = [each for each in pythons if not without_a_wheel(wanted, each, resolver.index)]
    return (fitting or pythons[:1])[:_MOST_PYTHONS]
