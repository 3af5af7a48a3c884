"""farm blame: which package makes the difference between a good environment and a bad one."""

from dataclasses import replace

from farm.blame.blamer import Blamer, noted
from farm.blame.listed_environments import install_lists
from farm.blame.listed_gaps import with_what_was_left_out
from farm.blame.listed_packages import SavedList, read_lists
from farm.commands.since import run_since
from farm.config.settings import Settings
from farm.execution.runner import open_runner
from farm.model.cell import Cell, Lock
from farm.model.errors import InputError, Untestable
from farm.model.finding import Blame
from farm.model.scenario import Scenario
from farm.preparation.axes import selector_flag, two_cells
from farm.remedy.choice import blame_with_remedy
from farm.search.judge import Judge
from farm.search.measure import Measure, judge_for
from farm.search.suites.judge import focus_on_one_test
from farm.search.values.printed import unless_numbers_differ
from farm.search.verdicts.judge import VerdictJudge
from farm.store.database import Store
from farm.subjects.dependencies import ALL_DEPENDENCIES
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
    since: str | None = None,
) -> Blame:
    """`good` and `bad` each select one version on the axis. Either may be the newer one."""
    if settings.subject is ALL_DEPENDENCIES:
        return run_since(scenario, settings, store, control, since, measure)
    lists, good_env, bad_env = None, settings.good_env, settings.bad_env
    if good_env and bad_env and good is None and bad is None:
        if axis or settings.package in settings.select:
            raise InputError(
                "--good-env and --bad-env name every version", "drop --axis, --tf and --versions"
            )
        lists = read_lists(settings, scenario, good_env, bad_env)
        settings = replace(settings, package=lists[0].subject.name)
    elif good is None or bad is None or good_env or bad_env:
        raise InputError("give both --good and --bad, or both --good-env and --bad-env")
    with open_runner(scenario, settings, store, control) as runner:
        judge = judge_for(runner, measure)
        if lists:
            blame = _between_lists(judge, *lists)
        else:
            blame = _between_versions(judge, axis, str(good), str(bad))
    blame = replace(blame, executed=runner.ledger.executed, notes=(*blame.notes, *runner.notes_on_hosts()))
    store.adopt(scenario)
    store.add_blame(scenario, blame)
    return blame


def _between_versions(judge: Judge, asked: str | None, good: str, bad: str) -> Blame:
    runner, settings = judge.runner, judge.runner.environments.settings
    axis, good_cell, bad_cell = two_cells(runner.environments, asked, good, bad)
    try:
        locks = runner.environments.lock(good_cell), runner.environments.lock(bad_cell)
    except Untestable as reason:
        blame = _untestable(runner.scenario, good_cell, bad_cell, reason)
    else:
        blame = _between_locks(judge, *locks)
    if axis == settings.package and runner.subject_unused:
        blame = noted(blame, f"The script never imported {settings.subject.title}.")
    if axis in settings.select:
        flag = selector_flag(axis, settings.subject).rstrip(" =")
        blame = noted(blame, f"{flag} had no effect, because --good and --bad name the versions of {axis}.")
    return blame


def _between_lists(judge: Judge, good: SavedList, bad: SavedList) -> Blame:
    runner, files = judge.runner, (good.file, bad.file)
    try:
        first, second = install_lists(runner.environments, good, bad)
    except Untestable as reason:
        cell = Cell("", runner.environments.settings.package)
        return replace(_untestable(runner.scenario, cell, cell, reason), files=files)
    blame = _between_locks(judge, first.lock, second.lock)
    return replace(with_what_was_left_out(runner, blame, first, second), files=files)


def _untestable(scenario: Scenario, good: Cell, bad: Cell, reason: Untestable) -> Blame:
    return Blame(scenario.name, good, bad, "inconclusive", notes=(f"Cannot be tested: {reason}.",))


def _between_locks(judge: Judge, good: Lock, bad: Lock) -> Blame:
    runner, focus = judge.runner, focus_on_one_test(judge, good, bad)
    blame = Blamer(focus.judge).between(good, bad)
    if isinstance(judge, VerdictJudge) and not runner.scenario.project:
        blame = unless_numbers_differ(blame, good, bad, runner)
    blame = blame_with_remedy(replace(blame, notes=(*blame.notes, *focus.notes)), good, bad, judge)
    return blame.with_gaps([*focus.gaps, *runner.gaps])
