"""From the settings to the scenarios and the environments that they select."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import product
from pathlib import Path

from farm.catalog.catalog import Catalog
from farm.config.settings import Selection, Settings, data_folder
from farm.model.cell import Cell
from farm.model.errors import InputError
from farm.model.scenario import Scenario
from farm.scenario.files import find_scenario, inline_scenario, named_scenarios
from farm.store.database import Store
from farm.store.names import name_for
from farm.system.control import Progress


def chosen_scenarios(settings: Settings, code: str | None = None) -> list[Scenario]:
    """The scenarios that the settings name (all, if they name none), with --match and --seed applied."""
    if code is not None:
        scenarios = [inline_scenario(code)]
    else:
        scenarios = [
            find_scenario(name, settings.package)
            for name in dict.fromkeys(settings.scenarios or named_scenarios())
        ]
    return [with_match(settings, scenario) for scenario in scenarios]


def one_scenario(settings: Settings, code: str | None, named: Sequence[object]) -> Scenario:
    """`named` has the scenarios that the user named. Those in farm.toml do not count."""
    if len(named) + (code is not None) != 1:
        raise InputError("give one --scenario, or -c CODE", "`farm scenarios` lists the names")
    return chosen_scenarios(settings, code)[0]


def with_match(settings: Settings, scenario: Scenario) -> Scenario:
    scenario = replace(scenario, seed=settings.seed)
    if settings.match is None or scenario.rule.symptom == (settings.match,):
        return scenario
    rule = replace(scenario.rule, symptom=(settings.match,))
    return replace(scenario, rule=rule, match=settings.match.match)


def one_version(catalog: Catalog, axis: str, flag: str, selector: str) -> str:
    chosen = catalog.select(axis, [selector])
    if len(chosen) != 1:
        raise InputError(f"{flag} {selector} names {len(chosen)} versions", "give one")
    return chosen[0]


def cells_of(selection: Selection, settings: Settings, catalog: Catalog) -> list[Cell]:
    """The product of the selectors, which must include the subject's."""
    cells = []
    axes = {axis: catalog.select(axis, terms) for axis, terms in selection.items()}
    if (size := math.prod(map(len, axes.values()))) > 1_000_000:
        raise InputError(f"the selectors make {size:,} environments", "narrow them")
    for kind, *values in product(settings.gpu_type or [None], *axes.values()):
        cell = Cell("", settings.package, gpu_type=kind)
        for axis, value in zip(axes, values, strict=True):
            cell = cell.at(axis, str(value))
        cells.append(cell)
    return cells


@contextmanager
def open_store_for(
    scenarios: Sequence[Scenario], settings: Settings, progress: Progress, metric: str | None = None
) -> Iterator[tuple[Store, list[Scenario]]]:
    """Open the store, and give each scenario its name there. `metric` is the one that a flag asks for."""
    shipped = data_folder("scenarios")
    named: dict[str, Scenario] = {}
    with Store(settings.results) as store:
        for scenario in scenarios:
            file = Path(scenario.path) if scenario.path else shipped / f"{scenario.name}.py"
            is_inline = not scenario.path and not file.exists()
            if not is_inline and (name := name_for(store, scenario, file, shipped)) != scenario.name:
                progress.say(f"The results of {scenario.path or scenario.name} are stored as {name}.")
                scenario = replace(scenario, name=name, path=scenario.path or str(file))
            named.setdefault(scenario.name, replace(scenario, asked_metric=metric))
            if (apart := store.name_of(scenario)) != scenario.name:
                progress.say(
                    f"{scenario.name} has results for another symptom, "
                    f"so those of this --match are stored as {apart}."
                )
        yield store, list(named.values())
