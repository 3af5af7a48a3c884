"""farm bisect: where along an axis a scenario changes."""

from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from farm.bisect.bisection import BisectOptions, bisect_in
from farm.bisect.commits import CommitSearch
from farm.commands.since import run_since
from farm.config.settings import Settings
from farm.execution.runner import open_runner
from farm.model.errors import InputError
from farm.model.finding import Blame, Finding
from farm.model.scenario import Scenario
from farm.preparation.axes import without_a_cap
from farm.store.database import Store
from farm.subjects.dependencies import ALL_DEPENDENCIES
from farm.system.control import Control
from farm.system.git import Clone


def run_bisect(
    scenario: Scenario, settings: Settings, store: Store, control: Control, **own: Any
) -> Finding | Blame:
    since = own.pop("since", None)
    if settings.subject is ALL_DEPENDENCIES:
        return run_since(scenario, settings, store, control, since, own["measure"])
    options, package = BisectOptions(**own), settings.package
    if options.repo and not (options.explain or options.commits):
        raise InputError("--repo has no effect alone", "add --explain, or --commits A..B")
    if options.commits is not None:
        if not options.repo or options.axis or options.nightlies:
            raise InputError("--commits needs --repo PATH, and cannot be used with --axis or --nightlies")
        # A header's limit on the releases says nothing about commits.
        scenario = replace(
            scenario, applies={a: limit for a, limit in scenario.applies.items() if a != package}
        )
    elif settings.named_release and options.axis in (None, package):
        # One release is no range, so it is where the search starts.
        scenario = replace(scenario, reported={**scenario.reported, package: settings.named_release})
        settings = replace(
            settings, select={a: terms for a, terms in settings.select.items() if a != package}
        )
    scenario = without_a_cap(scenario, settings, options.axis)
    with open_runner(scenario, settings, store, control) as runner, ExitStack() as builds:
        commits = None
        if options.commits and options.repo:
            commits = CommitSearch(runner.environments, Clone(options.repo), options.commits, builds)
        return bisect_in(runner, options, commits)
