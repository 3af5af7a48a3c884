"""From the selectors to the lines of versions along which benchmarks are compared."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

from farm.execution.environments import Environments
from farm.model.bench import Variant
from farm.model.cell import BUILT_IN_AXES, Cell
from farm.model.errors import Untestable
from farm.model.versions import in_order, minor_of
from farm.search.axis import Axis

NEWEST_MINORS = 4
_RESOLVERS = 4


def default_versions(environments: Environments) -> tuple[str, ...] | None:
    """If nothing selects a release of the package: the last patch of each of its newest minors."""
    settings, scenario = environments.settings, environments.scenario
    if settings.package in (*settings.select, *settings.file_select, *scenario.select) or settings.here:
        return None
    releases = environments.catalog.releases(settings.package)
    usable = in_order(each.version for each in releases if each.final and each.pythons())
    return tuple({minor_of(version): version for version in usable}.values())[-NEWEST_MINORS:] or None


def with_one_python(axis: Axis, environments: Environments) -> Axis:
    """Python changes timings too. So if farm is to choose it, all versions get the same one, if one fits."""
    cells = {
        version: cell for version, cell in axis.targets.items() if isinstance(cell, Cell) and not cell.here
    }
    if any(cell.python for cell in cells.values()):
        return axis
    offered = {}
    for version, cell in cells.items():
        with suppress(Untestable):
            offered[version] = environments.pythons(cell)
    offered = {version: pythons for version, pythons in offered.items() if pythons}
    preferred = in_order({pythons[0] for pythons in offered.values()})
    for python in preferred if len(preferred) > 1 else ():
        moved = {version: replace(cells[version], python=python) for version in offered}
        if all(python in pythons for pythons in offered.values()):
            with suppress(Untestable), ThreadPoolExecutor(_RESOLVERS) as resolvers:
                list(resolvers.map(environments.lock, moved.values()))
                return replace(axis, targets={**axis.targets, **moved})
    return axis


def lines_of(cells: Sequence[Cell]) -> dict[Variant, Axis]:
    """The package's releases are the axis, unless there is only one and another selector names several."""
    clean = [cell for cell in cells if not cell.here] or cells
    names = [clean[0].package, *(name for name, _ in clean[0].pins), *BUILT_IN_AXES]
    name = next((name for name in names if len({cell.on(name) for cell in clean}) > 1), names[0])
    groups: dict[Cell, dict[str, Cell]] = {}
    for cell in clean:
        groups.setdefault(cell.at(name, ""), {})[str(cell.on(name))] = cell
    existing = [cell for cell in cells if cell not in clean]
    lines: dict[Variant, Axis] = {}
    for fixed, own in groups.items():
        targets = {version: own[version] for version in (sorted(own) if name == "date" else in_order(own))}
        if not lines:
            targets |= {f"here {number}".removesuffix(" 1"): cell for number, cell in enumerate(existing, 1)}
        shown = replace(fixed, pins=tuple(pin for pin in fixed.pins if pin[1]), own_python=not fixed.python)
        label = (shown.variant or "default") if len(groups) > 1 else ""
        if label and fixed.cuda == "none":
            label = label.replace("CUDA none", "no CUDA")
        variant = Variant(label, fixed.python or None, fixed.cuda or None)
        lines[variant] = Axis.between(name, next(iter(own.values())), targets)
    return lines
