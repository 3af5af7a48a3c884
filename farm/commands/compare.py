"""farm compare: which versions give which values."""

from collections.abc import Sequence
from dataclasses import replace

from farm.bisect.reproduce import farm_command
from farm.commands.matrix import confirm_size, selected_cells
from farm.config.settings import Settings
from farm.execution.opening import open_prober
from farm.model.cell import BUILT_IN_AXES, Cell
from farm.model.errors import InputError
from farm.model.gaps import distinct
from farm.model.scenario import Scenario
from farm.model.values import ValueHistory
from farm.model.versions import in_order, version_key
from farm.preparation.axes import check_syntax, selector_flag
from farm.search.by_values import keeping_arrays
from farm.search.context import Context
from farm.search.measure import Measure
from farm.search.observer import Observer
from farm.search.values import compare_all
from farm.store.database import Store
from farm.system.control import Control


def run_compare(
    scenario: Scenario, measure: Measure, settings: Settings, store: Store, control: Control
) -> ValueHistory:
    tolerance = measure.tolerance
    with open_prober(settings, store, control) as (catalog, prober):
        context = keeping_arrays(Context(scenario, settings, store, control, catalog, prober))
        cells = list(dict.fromkeys(selected_cells(context)))
        if len(cells) < 2:
            flag = selector_flag(settings.package, settings.subject)
            raise InputError(
                "there is only one environment to compare", f"give more, as in {flag}FIRST..LAST"
            )
        confirm_size(len(cells), settings, control.progress)
        check_syntax(context, [cell for cell in cells if not cell.here])
        axis, named = named_cells(cells)
        observer = Observer(context, tolerance, list(named), named.__getitem__, axis)
        history = compare_all(list(named), observer)
        notes = [*history.notes, *observer.advice(history), *prober.notes_on_hosts()]
        if axis == settings.package and context.subject_unused:
            notes.insert(
                0, f"The script never imported {settings.subject.title}: name its package with --package."
            )
    command = farm_command(settings, scenario, measure.flags, "compare")
    gaps = distinct(history.gaps, prober.gaps(scenario))
    history = replace(history, executed=prober.executed, notes=tuple(notes), command=command, gaps=gaps)
    store.adopt(scenario)
    store.add_values(scenario, history)
    return history


def named_cells(cells: Sequence[Cell]) -> tuple[str | None, dict[str, Cell]]:
    """If the environments differ on one axis only, each is named by its version there. Oldest first."""
    first = cells[0]
    for axis in (first.package, *BUILT_IN_AXES, *dict(first.pins)):
        by_version = {cell.on(axis) or "": cell for cell in cells}
        if len(by_version) == len(cells) and len({cell.at(axis, "") for cell in cells}) == 1:
            return axis, {version: by_version[version] for version in in_order(by_version)}
    named: dict[str, Cell] = {}
    for cell in sorted(cells, key=lambda cell: version_key(cell.version)):
        label = replace(cell, own_python=cell.python is None).label
        named[f"{label} #{len(named) + 1}" if label in named else label] = cell
    return None, named
