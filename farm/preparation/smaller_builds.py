"""Which releases on an axis have a build without the GPU code, which is less than half as large."""

from dataclasses import replace

from farm.execution.environments import Environments
from farm.model.cell import Cell
from farm.model.errors import HostError
from farm.model.versions import version_key
from farm.search.axis import Axis
from farm.search.verdicts.smaller_build import SHORTEST_GAP_TO_TRY_IT


def smaller_builds(environments: Environments, axis: Axis) -> dict[str, Cell]:
    """Empty if the runs have CUDA, or if the line is too short for such a build to save anything."""
    catalog, build = environments.catalog, environments.catalog.subject.cpu_build
    if not (build and axis.is_subject) or len(axis.main) <= SHORTEST_GAP_TO_TRY_IT:
        return {}
    if environments.with_stack(axis.base).cuda or environments.device == "gpu":
        return {}
    name, first = build
    try:
        offered = {each.version for each in catalog.index.releases(name) if each.has_wheel}
    except HostError:  # a private index may refuse the name
        return {}
    cells = {version: axis.cell(version) for version in axis.main}
    own = {version: cell for version, cell in cells.items() if version_key(version) < version_key(first)}
    marked = {v: replace(cells[v].with_pins({name: v}), mixed=True) for v in axis.main if v in offered}
    return marked and marked | own
