"""From selectors to cells."""

import math
from dataclasses import replace
from itertools import product

from farm.jobs.session import Session
from farm.model.cell import Cell
from farm.model.errors import InputError
from farm.model.scenario import Scenario
from farm.scenario.files import find_scenario, inline_scenario, named_scenarios
from farm.settings import Selection, Settings


def chosen_scenarios(settings: Settings, code: str | None = None) -> list[Scenario]:
    """The scenarios that the settings name (all, if they name none), with --match as their symptom."""
    if code is not None:
        scenarios = [inline_scenario(code)]
    else:
        scenarios = [find_scenario(name) for name in dict.fromkeys(settings.scenarios or named_scenarios())]
    scripts: dict[str, str] = {}
    for scenario in scenarios:
        if scripts.setdefault(scenario.name, scenario.digest) != scenario.digest:
            raise InputError(f"two scenarios are named {scenario.name}: rename one of the files")
    return [with_match(settings, scenario) for scenario in {s.name: s for s in scenarios}.values()]


def with_match(settings: Settings, scenario: Scenario) -> Scenario:
    if settings.match is None:
        return scenario
    return replace(scenario, rule=replace(scenario.rule, symptom=(settings.match,)))


def cells_of(session: Session, selection: Selection) -> list[Cell]:
    """The product of the selectors, which must include the subject's."""
    settings, cells = session.settings, []
    axes = {axis: session.catalog.select(axis, terms) for axis, terms in selection.items()}
    if (size := math.prod(map(len, axes.values()))) > 1_000_000:
        raise InputError(f"the selectors make {size:,} cells: narrow them")
    for kind, *values in product(settings.gpu_type or [None], *axes.values()):
        cell = Cell("", settings.package, gpu_type=kind)
        for axis, value in zip(axes, values, strict=True):
            cell = cell.at(axis, str(value))
        cells.append(cell)
    return cells
