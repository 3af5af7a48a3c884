"""farm blame: which package makes the difference between a good version and a bad one."""

from dataclasses import replace

from farm.config.settings import Settings
from farm.execution.opening import open_prober
from farm.model.errors import Untestable
from farm.model.finding import Blame
from farm.model.scenario import Scenario
from farm.search.blame import Blamer, noted
from farm.store.database import Store
from farm.system.control import Control
from farm.workflows.steps.axes import selector_flag, two_cells
from farm.workflows.steps.by_verdict import ByVerdict
from farm.workflows.steps.context import Context
from farm.workflows.steps.method import Measure, method_for
from farm.workflows.steps.printed_values import unless_numbers_differ


def run_blame(
    scenario: Scenario,
    settings: Settings,
    store: Store,
    control: Control,
    *,
    good: str,
    bad: str,
    axis: str | None,
    measure: Measure,
) -> Blame:
    """`good` and `bad` each select one version on the axis. Either may be the newer one."""
    with open_prober(settings, store, control) as (catalog, prober):
        context = Context(scenario, settings, store, control, catalog, prober)
        method = method_for(context, measure)
        axis, good_cell, bad_cell = two_cells(context, axis, good, bad)
        try:
            locks = context.lock(good_cell), context.lock(bad_cell)
        except Untestable as reason:
            notes = (f"Cannot be tested: {reason}.",)
            blame = Blame(scenario.name, good_cell, bad_cell, "inconclusive", notes=notes)
        else:
            blame = Blamer(scenario.name, context, method).between(*locks)
            if isinstance(method, ByVerdict):
                blame = unless_numbers_differ(blame, *locks, context)

    if axis == settings.package and context.subject_unused:
        blame = noted(blame, f"The script never imported {settings.subject.title}.")
    if axis in settings.select:
        flag = selector_flag(axis, settings.subject).rstrip(" =")
        blame = noted(blame, f"{flag} had no effect, because --good and --bad name the versions of {axis}.")
    blame = replace(blame, executed=prober.executed, notes=(*blame.notes, *prober.notes_on_hosts()))
    store.adopt(scenario)
    store.add_blame(scenario, blame)
    return blame
