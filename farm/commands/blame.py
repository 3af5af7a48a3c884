"""farm blame: which package makes the difference between a good environment and a bad one."""

from dataclasses import replace

from farm.blame.blamer import Blamer, noted
from farm.blame.listed_environments import install_lists
from farm.blame.listed_gaps import with_what_was_left_out
from farm.blame.listed_packages import Listed, with_a_listed_subject
from farm.config.settings import Settings
from farm.execution.opening import open_prober
from farm.model.cell import Cell, Lock
from farm.model.errors import InputError, Untestable
from farm.model.finding import Blame
from farm.model.scenario import Scenario
from farm.preparation.axes import selector_flag, two_cells
from farm.remedy.choice import blame_with_remedy
from farm.search.by_tests import focus_on_one_test
from farm.search.by_verdict import ByVerdict
from farm.search.context import Context
from farm.search.gaps import blame_with_gaps
from farm.search.measure import Measure, method_for
from farm.search.method import Method
from farm.search.printed_values import unless_numbers_differ
from farm.store.database import Store
from farm.system.control import Control


def run_blame(
    scenario: Scenario,
    settings: Settings,
    store: Store,
    control: Control,
    *,
    good: str | None,
    bad: str | None,
    axis: str | None,
    measure: Measure,
) -> Blame:
    """`good` and `bad` each select one version on the axis. Either may be the newer one."""
    lists, good_env, bad_env = None, settings.good_env, settings.bad_env
    if good_env and bad_env and good is None and bad is None:
        if axis or settings.package in settings.select:
            raise InputError(
                "--good-env and --bad-env name every version", "drop --axis, --tf and --versions"
            )
        lists = Listed.read(good_env), Listed.read(bad_env)
        settings = with_a_listed_subject(settings, scenario, *lists)
    elif good is None or bad is None or good_env or bad_env:
        raise InputError("give both --good and --bad, or both --good-env and --bad-env")
    with open_prober(settings, store, control) as (catalog, prober):
        context = Context(scenario, settings, store, control, catalog, prober)
        method = method_for(context, measure)
        blame = (
            _between_lists(context, method, *lists)
            if lists
            else _between_versions(context, method, axis, str(good), str(bad))
        )
    blame = replace(blame, executed=prober.executed, notes=(*blame.notes, *prober.notes_on_hosts()))
    store.adopt(scenario)
    store.add_blame(scenario, blame)
    return blame


def _between_versions(context: Context, method: Method, asked: str | None, good: str, bad: str) -> Blame:
    settings = context.settings
    axis, good_cell, bad_cell = two_cells(context, asked, good, bad)
    try:
        locks = context.lock(good_cell), context.lock(bad_cell)
    except Untestable as reason:
        blame = Blame(
            context.scenario.name,
            good_cell,
            bad_cell,
            "inconclusive",
            notes=(f"Cannot be tested: {reason}.",),
        )
    else:
        blame = _between_locks(context, method, *locks)
    if axis == settings.package and context.subject_unused:
        blame = noted(blame, f"The script never imported {settings.subject.title}.")
    if axis in settings.select:
        flag = selector_flag(axis, settings.subject).rstrip(" =")
        blame = noted(blame, f"{flag} had no effect, because --good and --bad name the versions of {axis}.")
    return blame


def _between_lists(context: Context, method: Method, good: Listed, bad: Listed) -> Blame:
    if good.file == bad.file:
        good, bad = replace(good, file=f"the good {good.file}"), replace(bad, file=f"the bad {bad.file}")
    files = good.file, bad.file
    try:
        first, second = install_lists(context, good, bad)
    except Untestable as reason:
        cell = Cell("", context.settings.package)
        return Blame(
            context.scenario.name,
            cell,
            cell,
            "inconclusive",
            notes=(f"Cannot be tested: {reason}.",),
            files=files,
        )
    blame = _between_locks(context, method, first.lock, second.lock)
    return replace(with_what_was_left_out(context, blame, first, second), files=files)


def _between_locks(context: Context, method: Method, good: Lock, bad: Lock) -> Blame:
    focus = focus_on_one_test(context, method, good, bad)
    blame = Blamer(context.scenario.name, focus.context, focus.method).between(good, bad)
    if isinstance(method, ByVerdict) and not context.scenario.project:
        blame = unless_numbers_differ(blame, good, bad, context)
    blame = replace(blame, notes=(*blame.notes, *focus.notes), gaps=(*blame.gaps, *focus.gaps))
    blame = blame_with_gaps(blame, context)
    return blame_with_remedy(blame, good, bad, method, context)
