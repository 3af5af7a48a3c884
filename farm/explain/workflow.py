"""The steps of an explanation: confirm the difference, find the code, and name its commit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import quote

from farm.blame.blamer import Blamer
from farm.catalog.wheel_facts import commit_of
from farm.config.settings import Settings
from farm.execution.runner import Runner, open_runner
from farm.explain.changes import SIDES, Change, Side
from farm.explain.history import open_history
from farm.explain.investigation import Investigation
from farm.explain.sources import FOLDERS, open_comparison, repository_of
from farm.model.cell import Lock
from farm.model.errors import Untestable
from farm.model.explanation import Explanation, noted
from farm.model.finding import Blame
from farm.model.gaps import distinct
from farm.model.scenario import Scenario
from farm.model.units import listing
from farm.model.versions import version_key
from farm.preparation.axes import two_cells
from farm.search.judge import Judge, NoDifference
from farm.search.measure import Measure, judge_for
from farm.search.minimise import OutOfTrials
from farm.search.suites.judge import focus_on_one_test
from farm.search.timings.rounds import BudgetSpent
from farm.store.database import Store
from farm.subjects import subject_named
from farm.system.control import Control
from farm.system.git import Clone

_USUAL_RUNS = 20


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
            focus = focus_on_one_test(runner, judge, *locks)
            found = noted(Explainer(focus.runner, focus.judge, clone).between(*locks), *focus.notes)
            found = replace(found, gaps=distinct(found.gaps, focus.gaps, runner.gaps))
    found = noted(replace(found, executed=runner.ledger.executed), *runner.notes_on_hosts())
    store.adopt(scenario)
    store.add_explanation(scenario, found)
    return found


@dataclass(frozen=True)
class Explainer:
    runner: Runner
    judge: Judge
    clone: Clone | None = None
    any_failure: bool = False

    def between(self, good: Lock, bad: Lock, blame: Blame | None = None) -> Explanation:
        """`blame` is that of the same two locks, if it is known."""
        with self.runner.progress.phase("explain", _USUAL_RUNS):
            return self._between(good, bad, blame)

    def _between(self, good: Lock, bad: Lock, blame: Blame | None) -> Explanation:
        runner, before = self.runner, self.runner.ledger.executed
        blank = Explanation(runner.scenario.name, good.cell, bad.cell)
        difference = self.judge.compare(good, bad, any_failure=self.any_failure)
        if isinstance(difference, NoDifference):
            return noted(blank, f"There is nothing to explain: {difference.reason.rstrip('.')}.")
        blank = replace(blank, symptom=difference.symptom, error=difference.error)
        blank = replace(blank, cured=difference.cured, broken=difference.broken)
        locks: dict[Side, Lock] = {"good": good, "bad": bad}
        with open_comparison(runner.environments.catalog, good, bad) as comparison:
            try:
                investigation = Investigation(runner, difference, locks, comparison)
                found, cure = self._cause(blank, investigation, locks, blame)
                found = self._with_history(found, cure, investigation, locks)
            except BudgetSpent:
                found = noted(
                    blank, "The two differ, but finding the cause needs more samples: raise --budget."
                )
            except OutOfTrials:
                found = noted(
                    blank, "A large set of changes cures it together, and farm could not narrow it down."
                )
        return replace(found, executed=runner.ledger.executed - before)

    def _cause(
        self, blank: Explanation, investigation: Investigation, locks: dict[Side, Lock], blame: Blame | None
    ) -> tuple[Explanation, Sequence[Change]]:
        if not blame and (cure := investigation.first_cure()):
            return investigation.verified(blank, cure), cure
        blamer = Blamer(self.judge, self.any_failure, narrows=False)
        blame = blame or blamer.between(locks["good"], locks["bad"])
        culprits = [each.package for each in blame.culprits]
        changed = {*investigation.comparison.trees["bad"].packages.values()}
        if cure := investigation.cure_in(culprits or changed):
            return investigation.verified(blank, cure), cure
        if not culprits:
            return noted(
                blank, "No swap of Python code helped, and blame found no package.", *blame.notes
            ), ()
        swappable = [each.package for each in blame.culprits if each.good and each.package in changed]
        if swappable != culprits:
            note = (
                f"The cause is {listing(culprits)}, but not a change in a package's code that farm can swap."
            )
            return noted(investigation.about(blank, culprits[0]), note, *blame.notes), ()
        return investigation.without_a_cure(blank, culprits), ()

    def _with_history(
        self,
        found: Explanation,
        cure: Sequence[Change],
        investigation: Investigation,
        locks: dict[Side, Lock],
    ) -> Explanation:
        if found.conclusion == "inconclusive" or not (
            found.package and found.good_version and found.bad_version
        ):
            return found
        versions: dict[Side, str] = {"good": found.good_version, "bad": found.bad_version}
        found = _with_links(found, cure, investigation, versions)
        if not self.clone or not found.package:
            return found
        catalog = self.runner.environments.catalog
        is_subject = found.package == catalog.subject.name
        builds = {
            side: commit_of(catalog, locks[side].having("subject")[0]) if is_subject else None
            for side in SIDES
        }
        history = open_history(self.clone, found.package, versions, builds)
        if isinstance(history, str):
            return noted(found, history)
        if found.conclusion == "native":
            return history.of_native_code(found)
        return history.of_changes(found, cure, investigation.comparison, investigation.attempt)


def _with_links(
    found: Explanation, cure: Sequence[Change], investigation: Investigation, versions: dict[Side, str]
) -> Explanation:
    newer = max(SIDES, key=lambda side: version_key(versions[side]))
    subject, tree = subject_named(found.package or ""), investigation.comparison.trees[newer]
    is_release = not (version_key(versions[newer])[0].local or version_key(versions[newer])[0].is_devrelease)
    if not (repository := subject.repository or repository_of(subject.name, tree)):
        return found
    tag = subject.tag.format(versions[newer]) if subject.repository and is_release else "HEAD"

    def link(path: str) -> str:
        top, slash, rest = path.partition("/")
        path = subject.in_repository(dict(FOLDERS).get(top, top) + slash + rest, versions[newer])
        return f"{repository}/commits/{tag}/{quote(path)}"

    if found.conclusion == "native":
        return replace(
            found,
            history=link(found.source)
            if (found.source or "").startswith(f"{subject.modules[0]}/") and found.source
            else None,
        )
    functions = (
        replace(code, history=link(change.path(newer)))
        if code.package == found.package and not subject.is_generated(change.path(newer))
        else code
        for code, change in zip(found.functions, cure, strict=True)
    )
    return replace(found, functions=tuple(functions))
