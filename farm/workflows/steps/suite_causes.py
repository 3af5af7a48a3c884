"""The cause of each reason for which tests break: Python itself, a package, or a function."""

from dataclasses import dataclass, replace

from farm.model.cell import Lock
from farm.model.finding import FailingTests, Finding, Transition
from farm.search.blame import Blamer
from farm.search.method import Axis
from farm.search.mixes import on_one_python
from farm.search.suite.table import SuiteRun
from farm.system.git import Clone
from farm.workflows.explain.workflow import Explainer
from farm.workflows.steps.by_tests import with_only
from farm.workflows.steps.by_verdict import ByVerdict
from farm.workflows.steps.context import Context

MOST_CAUSES = 8  # of one transition


@dataclass(frozen=True)
class SuiteCauses:
    """A reason is followed through one of its tests."""

    finding: Finding
    axis: Axis
    context: Context
    blame: bool
    explain: bool
    clone: Clone | None

    def add_to(self, step: Transition) -> Transition:
        assert self.finding.suite
        versions = (step.before, step.after) if step.change == "introduced" else (step.after, step.before)
        good, bad = (self.context.lock(self.axis.cell(version)) for version in versions)
        dependent = self.finding.suite.dependent
        tests = [next((test for test in each.tests if test not in dependent), None) for each in step.reasons]
        followed = list(filter(None, tests))[:MOST_CAUSES]
        blamed = followed if self.blame else []
        if "python" in step.confounders and followed and not self.blame:
            step, blamed = self._check_on_one_python(step, followed, good, bad)
        reasons = tuple(
            self._followed(reason, test, good, bad, blame=test in blamed)
            if test and test in followed
            else reason
            for reason, test in zip(step.reasons, tests, strict=True)
        )
        only = reasons[0] if len(reasons) == 1 else FailingTests("", ())
        return replace(step, reasons=reasons, blame=only.blame, explain=only.explain)

    def _check_on_one_python(
        self, step: Transition, tests: list[str], good: Lock, bad: Lock
    ) -> tuple[Transition, list[str]]:
        """Also returns the tests that do not change when both sides use one Python."""
        if not (shared := on_one_python(self.context, good, bad)):
            note = "Python changes here too, and no Python version can install both releases"
            return replace(step, notes=(*step.notes, note)), []
        narrow = with_only(self.context, *tests)
        first, second = (SuiteRun.of(results[-1]) for results in narrow.prober.probe(narrow.scenario, shared))
        steady = [test for test in tests if first.failure(test) or not second.failure(test) or first.obstacle]
        if steady or len(tests) < len(step.reasons):
            return step, steady
        python = shared[0].cell.python
        note = f"Python changes here too, but is ruled out: the change also shows on {python} alone"
        confounders = tuple(name for name in step.confounders if name != "python")
        return replace(step, confounders=confounders, notes=(*step.notes, note)), []

    def _followed(
        self, reason: FailingTests, test: str, good: Lock, bad: Lock, *, blame: bool
    ) -> FailingTests:
        context = with_only(self.context, test)
        method = ByVerdict(context)
        found = Blamer(self.finding.scenario, context, method).between(good, bad) if blame else None
        cause = Explainer(context, method, self.clone).between(good, bad, found) if self.explain else None
        return replace(reason, blame=found, explain=cause)
