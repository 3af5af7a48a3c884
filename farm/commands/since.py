"""farm blame --since, and blame and bisect with no package: which releases broke what worked earlier."""

from dataclasses import replace

from farm.catalog.selectors import select_dates, today
from farm.config.option import flag_of
from farm.config.settings import Settings
from farm.config.values import named
from farm.execution.runner import Runner, open_runner
from farm.model.errors import InputError
from farm.model.finding import Blame
from farm.model.gaps import INTERRUPTION, Gap
from farm.model.scenario import Scenario
from farm.model.versions import NEWEST, OLDEST
from farm.preparation.axes import fixed_cell
from farm.search.measure import Measure
from farm.since.days import days_to_try
from farm.since.question import SinceQuestion
from farm.store.database import Store
from farm.system.control import Control

_INTERRUPTED = Gap(
    INTERRUPTION, "The search was interrupted. There may be more breaks, and no remedy was tried."
)


def run_since(
    scenario: Scenario,
    settings: Settings,
    store: Store,
    control: Control,
    since: str | None,
    measure: Measure,
) -> Blame:
    """With no day, it tries that of the last commit, and then earlier ones."""
    unusable = {**vars(measure), "match": settings.match, "as_of": settings.select.get("date")}
    for name in filter(unusable.get, unusable):
        cause = f"{flag_of(name)} does not go with a search of all the dependencies"
        raise InputError(cause, "drop it, or name one with --package and give no --since")
    if OLDEST in settings.select.get(settings.package, ()):
        raise InputError("this search compares the newest dependencies of two days", "drop --versions")
    if not scenario.project and not scenario.dependencies:
        raise InputError(
            f"{scenario.name} has no dependencies in its header, so no release can have broken it",
            "list them there, or search one package's dependencies with farm bisect --axis date",
        )
    days = days_to_try(settings.project) if since is None else [named("--since", _earlier_day, since)]
    with open_runner(scenario, settings, store, control) as runner:
        base = replace(fixed_cell(runner.environments, "date"), version=NEWEST)
        question = SinceQuestion(runner, base, days)
        try:
            blame = question.answer()
        except KeyboardInterrupt:
            if question.so_far:
                control.progress.interrupted(_stored(question.so_far, runner, _INTERRUPTED))
            raise
        return _stored(blame, runner)


def _earlier_day(text: str) -> str:
    day, *others = select_dates([text])
    if others or day >= str(today()):
        raise InputError(f"{text} is not one day before today", "give a day on which it passed")
    return day


def _stored(blame: Blame, runner: Runner, *gaps: Gap) -> Blame:
    blame = replace(blame, executed=runner.ledger.executed, notes=(*blame.notes, *runner.notes_on_hosts()))
    blame = blame.with_gaps([*gaps, *runner.gaps])
    runner.store.adopt(runner.scenario)
    runner.store.add_blame(runner.scenario, blame)
    return blame
