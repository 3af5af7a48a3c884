"""farm compare: which versions give which values."""

from collections.abc import Sequence
from dataclasses import replace

from farm.bisect.reproduce import farm_command
from farm.commands.matrix import confirm_size, selected_cells
from farm.config.settings import Settings
from farm.execution.runner import open_runner
from farm.model.cell import BUILT_IN_AXES, Cell
from farm.model.errors import InputError
from farm.model.gaps import distinct
from farm.model.scenario import Scenario
from farm.model.values import ValueHistory
from farm.model.versions import in_order, version_key
from farm.preparation.axes import check_syntax, selector_flag
from farm.search.axis import Axis
from farm.search.locate import search
from farm.search.measure import Measure
from farm.search.values.judge import ValueJudge
from farm.store.database import Store
from farm.system.control import Control


def run_compare(
    scenario: Scenario, settings: Settings, store: Store, control: Control, *, measure: Measure
) -> ValueHistory:
    tolerance = measure.tolerance
    with open_runner(replace(scenario, keeps_values=True), settings, store, control) as runner:
        cells = list(dict.fromkeys(selected_cells(runner)))
        if len(cells) < 2:
            flag = selector_flag(settings.package, settings.subject)
            raise InputError(
                "there is only one environment to compare", f"give more, as in {flag}FIRST..LAST"
            )
        confirm_size(len(cells), settings, control.progress)
        check_syntax(runner.environments, [cell for cell in cells if not cell.here])
        axis, named = named_cells(cells)
        evidence = ValueJudge(runner, tolerance).evidence(
            Axis.between(axis or "", Cell("", settings.package), named)
        )
        search(evidence)
        history = evidence.history()
        notes = [*history.notes, *evidence.advice(), *runner.notes_on_hosts()]
    if axis == settings.package and runner.subject_unused:
        title = settings.subject.title
        notes.insert(0, f"The script never imported {title}: name its package with --package.")
    command = farm_command(settings, scenario, measure.flags, "compare")
    gaps, executed = distinct(history.gaps, runner.gaps), runner.ledger.executed
    history = replace(history, executed=executed, notes=tuple(notes), command=command, gaps=gaps)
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
