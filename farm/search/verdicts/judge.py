"""The judge that tells environments apart by their verdicts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from farm.execution.runner import Runner
from farm.model.cell import Lock
from farm.model.errors import SetupError
from farm.model.finding import Finding
from farm.model.signature import Signature
from farm.model.units import count
from farm.model.verdict import Likeness, Result
from farm.oracles.same_failure import learn_symptom, same_failure, shows
from farm.search.axis import Axis
from farm.search.evidence import Evidence
from farm.search.judge import Difference, Judge, NoDifference
from farm.search.values.printed import with_printed_values
from farm.search.verdicts.evidence import VerdictEvidence
from farm.search.verdicts.odds import FAILURES_TO_RATE, FAILURES_TO_TRUST, MOST_RUNS, RUNS_TO_SHOW, Odds
from farm.search.verdicts.smaller_build import EvidenceWithEstimates
from farm.search.verdicts.states import unmet_need


@dataclass(frozen=True)
class VerdictJudge(Judge):
    steady: tuple[Signature, ...] = ()  # one for each run of a search in which a steady symptom showed

    def evidence(self, axis: Axis) -> Evidence:
        kind = EvidenceWithEstimates if axis.smaller_builds and not axis.survey else VerdictEvidence
        return kind(self.runner, axis)

    def complete(self, finding: Finding, axis: Axis) -> Finding:
        return with_printed_values(finding, axis, self.runner)

    def compare(self, good: Lock, bad: Lock, *, any_failure: bool = False) -> Difference | NoDifference:
        runner, scenario = self.runner, self.runner.scenario
        (first, *_), (second, *_) = runner.sample([(good, 1), (bad, 1)])
        for result in (first, second):
            if result.verdict == "skip":
                return NoDifference(f"{result.cell.label} cannot be tested: {result.judgement.reason}")
        if (need := unmet_need(first, scenario)) and unmet_need(second, scenario):
            raise SetupError.of(need)
        counted = ("fail", "other") if any_failure else ("fail",)
        bad_runs = runner.until(bad, RUNS_TO_SHOW if first.verdict == "pass" else 1, _does_not_pass)
        shown = next((result for result in bad_runs if result.verdict in counted), None)
        if shown is None or shown.judgement.signature is None:
            return _no_symptom(first, bad_runs)
        is_named = shown.verdict == "fail" and bool(scenario.rule.symptom)
        elsewhere = [] if is_named else [first.judgement.signatures]
        signature = learn_symptom([shown.judgement.signatures], elsewhere)
        seen = sum(same_failure(signature, each) for each in self.steady)
        symptom = KnownSymptom(runner, signature, bad, is_named=is_named, failures_so_far=seen)
        side = symptom.surely_like(good)
        if side == "fail":
            return NoDifference(f"both show it: {shown.judgement.reason}", proven=True)
        if side != "pass":
            return NoDifference(f"the good environment does not pass: {first.judgement.reason}")
        return Difference(
            str(scenario.rule) if is_named else signature.text,
            symptom.like,
            symptom.surely_like,
            broken="fails",
            prepare=symptom.prepare,
            width=runner.width,
            error=shown.judgement.reason if is_named else "",
        )

    def after(self, finding: Finding) -> Judge:
        failing = [point for point in finding.points if point.verdict == "fail"]
        if finding.suite or any(point.failures < len(point.runs) for point in failing):
            return self
        return replace(self, steady=tuple(p.signature for p in failing for _ in p.runs if p.signature))

    def likeness_after(self, finding: Finding) -> Callable[[Lock], Likeness] | None:
        """None if the symptom needs a closer look: it is flaky, a race, a test or a value."""
        failing = [point for point in finding.points if point.verdict == "fail"]
        signatures = [point.signature for point in failing if point.signature]
        counts = [(point.failures, len(point.runs) - point.failures) for point in failing]
        odds = Odds.from_counts(counts, signatures)
        if not failing or finding.values or odds.flaky or odds.highest_rate < 1:
            return None
        if any(each.test for each in signatures):
            return None

        def like(lock: Lock) -> Likeness:
            verdicts = {
                each.verdict for each in self.runner.until(lock, odds.passes_needed(), _does_not_pass)
            }
            worst_first: tuple[Likeness, ...] = ("fail", "other", "skip")
            return next((each for each in worst_first if each in verdicts), "pass")

        return like


def _does_not_pass(result: Result) -> bool:
    return result.verdict != "pass"


def _no_symptom(good: Result, bad: Sequence[Result]) -> NoDifference:
    if other := next(filter(_does_not_pass, bad), None):
        reason = other.judgement.reason
        return NoDifference(f"the bad environment does not show the symptom, but fails with {reason}")
    if good.verdict == "pass":
        return NoDifference(f"both pass, the bad one in {count(len(bad), 'run')}", proven=True)
    return NoDifference("the good environment fails and the bad one passes: swap --good and --bad")


class KnownSymptom:
    """Says whether an environment shows a symptom, with as many runs as its failure rate needs."""

    def __init__(
        self, runner: Runner, signature: Signature, bad: Lock, *, is_named: bool, failures_so_far: int = 0
    ) -> None:
        """It learns how often `bad` shows it. With `is_named`, the scenario says what the symptom is.

        `failures_so_far` are those of a search in which it showed in every run of the versions that have it.
        """
        self._runner, self._signature, self._is_named = runner, signature, is_named
        # For a crash or a hang the odds are fixed anyway, and each run of a hang takes long.
        is_known = Odds.from_counts([], [signature]).highest_rate < 1 or failures_so_far >= FAILURES_TO_TRUST
        runs = 2 if is_known else FAILURES_TO_TRUST
        results = runner.until(bad, runs, self._shows, runs)
        if not all(map(self._shows, results)):
            results, failures_so_far = runner.until(bad, MOST_RUNS // 2, self._shows, FAILURES_TO_RATE), 0
        failures = max(failures_so_far, sum(map(self._shows, results)))
        self._odds = Odds.from_counts(
            [(failures, sum(each.verdict == "pass" for each in results))], [signature]
        )

    def _shows(self, result: Result) -> bool:
        if self._is_named:
            return result.verdict == "fail"
        return shows(result.judgement.signatures, self._signature)

    def _passes(self, result: Result) -> bool:
        """A run that left out the test which shows the symptom proves nothing."""
        ran_it = self._signature.test in ("", *result.run.outcome.passed_tests)
        return result.verdict == "pass" and (ran_it or result.judgement.signature is not None)

    def prepare(self, first: Sequence[Lock], surely: Sequence[Lock]) -> None:
        """A long series is left to `surely_like`, which can stop early."""
        passes = self._odds.passes_needed()
        runs = passes if passes <= FAILURES_TO_TRUST else 1
        self._runner.sample([*((lock, 1) for lock in first), *((lock, runs) for lock in surely)])

    def like(self, lock: Lock) -> Likeness:
        """Uses few runs unless the symptom is flaky. `surely_like` checks the final result with more."""
        if self._odds.flaky:
            return self.surely_like(lock)
        return self._classify(lock, 1 if self._odds.highest_rate == 1 else 4)

    def surely_like(self, lock: Lock) -> Likeness:
        return self._classify(lock, self._odds.passes_needed())

    def _classify(self, lock: Lock, passes: int) -> Likeness:
        results = self._runner.until(lock, passes, _does_not_pass)
        if any(map(self._shows, results)):
            return "fail"
        if any(result.verdict == "skip" for result in results):
            return "skip"
        return "pass" if all(map(self._passes, results)) else "other"
