"""The steps of an explanation: confirm the difference, find the code, and name its commit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from farm.blame.blamer import Blamer
from farm.catalog.wheel_facts import commit_of
from farm.explain.changes import Delta, Side
from farm.explain.history import open_history, with_links
from farm.explain.investigation import Investigation
from farm.explain.profiles import Profiled, can_be_profiled, compare_profiles
from farm.explain.sources import open_comparison
from farm.model.cell import Lock
from farm.model.explanation import Explanation, noted
from farm.model.finding import Blame
from farm.model.units import listing
from farm.search.judge import Judge, NoDifference
from farm.search.minimise import OutOfTrials
from farm.search.timings.rounds import BudgetSpent
from farm.system.git import Clone

_USUAL_RUNS = 20


@dataclass(frozen=True)
class Explainer:
    judge: Judge
    clone: Clone | None = None
    any_failure: bool = False

    def between(
        self, good: Lock, bad: Lock, blame: Blame | None = None, profiled: Profiled | None = None
    ) -> Explanation:
        """`blame` and `profiled` are those of the same two locks, if they are known."""
        runner = self.judge.runner
        before = runner.ledger.executed
        blank = Explanation(runner.scenario.name, good.cell, bad.cell)
        blank = replace(blank, profile=profiled.profile) if profiled else blank
        with runner.progress.phase("explain", _USUAL_RUNS):
            found = self._between(blank, good, bad, blame, profiled)
        return replace(found, executed=runner.ledger.executed - before)

    def _between(
        self, blank: Explanation, good: Lock, bad: Lock, blame: Blame | None, profiled: Profiled | None
    ) -> Explanation:
        difference = self.judge.compare(good, bad, any_failure=self.any_failure)
        if isinstance(difference, NoDifference):
            opening = "No swap was tried" if blame or profiled else "There is nothing to explain"
            return noted(blank, f"{opening}: {difference.reason.rstrip('.')}.")
        blank = replace(blank, symptom=difference.symptom, error=difference.error)
        blank = replace(blank, cured=difference.cured, broken=difference.broken)
        runner, timed = self.judge.runner, difference.timed
        if timed:
            runner = timed.runner
            if not profiled and can_be_profiled(runner, timed.metric) and timed.ratios[0] > 1:
                profiled = compare_profiles(runner, timed.metric, good, bad, timed.ratios)
                blank = replace(blank, profile=profiled.profile)
        with open_comparison(runner.environments.catalog, good, bad) as comparison:
            try:
                hot = profiled.suspects if profiled else {}
                runs = Investigation(runner, difference, {"good": good, "bad": bad}, comparison, hot)
                return self._cause(blank, runs, blame)
            except BudgetSpent:
                note = "The two differ, but finding the cause needs more samples: raise --budget."
            except OutOfTrials:
                note = "A large set of changes cures it together, and farm could not narrow it down."
        return noted(blank, note)

    def _cause(self, blank: Explanation, runs: Investigation, blame: Blame | None) -> Explanation:
        if not blame and (cure := runs.first_cure()):
            return self._with_history(runs.verified(blank, cure), cure, runs)
        blamer = Blamer(self.judge, self.any_failure, narrows=False)
        blame = blame or blamer.between(runs.locks["good"], runs.locks["bad"])
        culprits = [each.package for each in blame.culprits]
        if cure := runs.cure_in(culprits or runs.packages):
            return self._with_history(runs.verified(blank, cure), cure, runs)
        if not culprits:
            return noted(blank, "No swap of Python code helped, and blame found no package.", *blame.notes)
        if not all(each.good and each.package in runs.packages for each in blame.culprits):
            note = (
                f"The cause is {listing(culprits)}, but not a change in a package's code that farm can swap."
            )
            return noted(runs.about(blank, culprits[0]), note, *blame.notes)
        return self._with_history(runs.without_a_cure(blank, culprits), (), runs)

    def _with_history(self, found: Explanation, cure: Sequence[Delta], runs: Investigation) -> Explanation:
        package = found.package
        if found.conclusion == "inconclusive" or not (package and found.good_version and found.bad_version):
            return found
        versions: dict[Side, str] = {"good": found.good_version, "bad": found.bad_version}
        found = with_links(found, cure, runs.comparison, versions)
        if not self.clone:
            return found
        catalog = self.judge.runner.environments.catalog
        builds = {
            side: commit_of(catalog, lock.having("subject")[0]) if package == catalog.subject.name else None
            for side, lock in runs.locks.items()
        }
        history = open_history(self.clone, package, versions, builds)
        if isinstance(history, str):
            return noted(found, history)
        if found.conclusion == "native":
            return history.of_native_code(found)
        return history.of_changes(found, cure, runs.comparison, runs.attempt)
