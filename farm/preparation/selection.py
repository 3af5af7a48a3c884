"""From the settings to the scenarios and the environments that they select."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import product

from farm.catalog.catalog import Catalog
from farm.config.settings import Selection, Settings
from farm.model.cell import Cell
from farm.model.errors import InputError
from farm.model.scenario import Scenario
from farm.preparation.projects import describe_project
from farm.preparation.suites import suite_at
from farm.scenario.files import find_scenario, inline_scenario, named_scenarios


def chosen_scenarios(settings: Settings, code: str | None = None) -> list[Scenario]:
    """The scenarios that the settings name (all, if they name none), with --match and --seed applied."""
    _check_project_flags(settings, code)
    if settings.project:
        scenarios = [describe_project(settings)]
    elif code is not None:
        scenarios = [inline_scenario(code)]
    else:
        names = dict.fromkeys(settings.scenarios or named_scenarios())
        scenarios = [find_scenario(name, settings.package) for name in names]
    return [with_match(settings, scenario) for scenario in scenarios]


def one_scenario(settings: Settings, code: str | None, named: Sequence[object]) -> Scenario:
    """`named` has the scenarios that the user named. Those in farm.toml do not count."""
    _check_project_flags(settings, code)
    if len(named) + (code is not None) + bool(settings.project) != 1:
        remedy = (
            "a script's own arguments go after --" if len(named) > 1 else "`farm scenarios` lists the names"
        )
        raise InputError("give one script, or -c CODE, or --project DIR", remedy)
    return chosen_scenarios(settings, code)[0]


def chosen_suite(settings: Settings, named: Sequence[object]) -> tuple[list[Scenario], Settings]:
    """For `farm bench`. The settings that it returns name the folder that comes into the sandbox."""
    if len(named) != 1:
        raise InputError("give one file or folder of benchmarks", "as in `farm bench benchmarks`")
    scenario, settings = suite_at(str(named[0]), settings)
    return [replace(scenario, seed=settings.seed)], settings


def _check_project_flags(settings: Settings, code: str | None) -> None:
    if settings.project:
        if code is not None or settings.scenarios:
            raise InputError("--project takes the place of a script", "give only one of them")
        return
    if settings.pytest_args and code is None and not settings.scenarios:
        raise InputError(
            f"unexpected extra argument {settings.pytest_args[0]!r}",
            "what follows -- is for a script or for pytest, so put the script or --project DIR before it",
        )
    for name in ("test", "command", "extra", "requirements", "lift_pins"):
        if getattr(settings, name):
            raise InputError(f"--{name.replace('_', '-')} is for a project", "add --project DIR")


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
