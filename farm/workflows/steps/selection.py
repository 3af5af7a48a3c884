"""From selectors to cells."""

import math
from dataclasses import replace
from itertools import product
from pathlib import Path

from farm.config.settings import Selection, Settings, data_folder
from farm.model.cell import Cell
from farm.model.errors import InputError
from farm.model.scenario import Scenario
from farm.scenario.files import find_scenario, inline_scenario, named_scenarios
from farm.store.names import name_for
from farm.workflows.session import Session


def chosen_scenarios(settings: Settings, code: str | None = None) -> list[Scenario]:
    """The scenarios that the settings name (all, if they name none), with --match as their symptom."""
    if code is not None:
        scenarios = [inline_scenario(code)]
    else:
        scenarios = [
            find_scenario(name, settings.package)
            for name in dict.fromkeys(settings.scenarios or named_scenarios())
        ]
    return [with_match(settings, scenario) for scenario in scenarios]


def scenarios_to_run(session: Session, code: str | None = None, metric: str | None = None) -> list[Scenario]:
    """The chosen scenarios, each once and under its stored name. `metric` is `Scenario.asked_metric`."""
    named: dict[str, Scenario] = {}
    for chosen in chosen_scenarios(session.settings, code):
        scenario = replace(
            chosen if code is not None else _with_stored_name(session, chosen), asked_metric=metric
        )
        named.setdefault(scenario.name, scenario)
        if (apart := session.store.name_of(scenario)) != scenario.name:
            session.progress.say(
                f"{scenario.name} has results for another symptom, "
                f"so those of this --match are stored as {apart}."
            )
    return list(named.values())


def _with_stored_name(session: Session, scenario: Scenario) -> Scenario:
    shipped = data_folder("scenarios")
    file = Path(scenario.path) if scenario.path else shipped / f"{scenario.name}.py"
    name = name_for(session.store, scenario, file, shipped)
    if name == scenario.name:
        return scenario
    session.progress.say(f"The results of {scenario.path or scenario.name} are stored as {name}.")
    return replace(scenario, name=name, path=scenario.path or str(file))


def with_match(settings: Settings, scenario: Scenario) -> Scenario:
    if settings.match is None or scenario.rule.symptom == (settings.match,):
        return scenario
    rule = replace(scenario.rule, symptom=(settings.match,))
    return replace(scenario, rule=rule, match=settings.match.match)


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
