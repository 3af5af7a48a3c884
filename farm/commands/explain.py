"""farm explain: the function and the commit behind the difference between two versions."""

from dataclasses import replace
from pathlib import Path

from farm.config.settings import Settings
from farm.execution.runner import open_runner
from farm.explain.explainer import Explainer
from farm.model.errors import Untestable
from farm.model.explanation import Explanation, noted
from farm.model.gaps import distinct
from farm.model.scenario import Scenario
from farm.preparation.axes import two_cells
from farm.search.measure import Measure, judge_for
from farm.search.suites.judge import focus_on_one_test
from farm.store.database import Store
from farm.system.control import Control
from farm.system.git import Clone


def run_explain(
    scenario: Scenario,
    settings: Settings,
    store: Store,
    control: Control,
    *,
    good: str,
    bad: str,
    axis: str | None,
    measure: Measure,
    repo: Path | None,
) -> Explanation:
    """`good` and `bad` each select one version on the axis. Either may be the newer one."""
    clone = Clone(repo) if repo else None
    with open_runner(scenario, settings, store, control) as runner:
        judge = judge_for(runner, measure)
        _, good_cell, bad_cell = two_cells(runner.environments, axis, good, bad)
        try:
            locks = runner.environments.lock(good_cell), runner.environments.lock(bad_cell)
        except Untestable as reason:
            found = Explanation(scenario.name, good_cell, bad_cell, notes=(f"Cannot be tested: {reason}.",))
        else:
            focus = focus_on_one_test(judge, *locks)
            found = noted(Explainer(focus.judge, clone).between(*locks), *focus.notes)
            found = replace(found, gaps=distinct(found.gaps, focus.gaps, runner.gaps))
    found = noted(replace(found, executed=runner.ledger.executed), *runner.notes_on_hosts())
    store.adopt(scenario)
    store.add_explanation(scenario, found)
    return found
