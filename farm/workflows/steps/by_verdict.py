"""Telling environments apart by their verdicts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from farm.execution.prober import Prober, Request
from farm.model.cell import Lock
from farm.model.errors import SetupError, could_not_run
from farm.model.finding import Finding
from farm.model.scenario import Scenario
from farm.model.signature import Signature
from farm.model.units import count
from farm.model.verdict import Result
from farm.oracles.same_failure import lacks_api, learn_symptom, shows
from farm.search.bisection import Question, Survey, search
from farm.search.conclusion import verdicts_so_far
from farm.search.delta_debugging import Answer
from farm.search.method import Axis, Difference, NoDifference
from farm.search.odds import FAILURES_TO_RATE, FAILURES_TO_TRUST, MOST_RUNS, Odds
from farm.search.probe import Sample
from farm.workflows.steps.context import Context

_RUNS_TO_SHOW = 12  # how often the bad environment must pass before farm accepts that it passes


@dataclass(frozen=True)
class AxisProbe:
    """The probe of a search, which names environments by their version on the axis."""

    prober: Prober
    scenario: Scenario
    axis: Axis

    @property
    def width(self) -> int:
        return self.prober.width

    def __call__(self, wanted: Mapping[str, int]) -> dict[str, list[Sample]]:
        requests = [Request(self.scenario, self.axis.cell(version), runs) for version, runs in wanted.items()]
        return dict(zip(wanted, map(self._samples, self.prober.probe_all(requests)), strict=True))

    def known(self, version: str) -> list[Sample]:
        return self._samples(self.prober.known(self.scenario, self.axis.cell(version)))

    def ready(self, version: str) -> bool:
        return self.prober.ready(self.scenario, self.axis.cell(version))

    def _samples(self, results: Sequence[Result]) -> list[Sample]:
        return [
            Sample(
                result.verdict,
                result.judgement.signature,
                result.judgement.reason,
                result.run.id,
                lacks_api=_lacks_api(result, self.scenario),
                started=result.run.started,
                signatures=result.judgement.signatures,
                passed_tests=result.run.outcome.passed_tests,
                unmet_need=_unmet_need(result, self.scenario),
            )
            for result in results
        ]


def _lacks_api(result: Result, scenario: Scenario) -> bool:
    modules = (content for name, content in scenario.files.items() if name.endswith(".py"))
    code = "\n".join([scenario.code, *(content.decode(errors="replace") for content in modules)])
    failures = result.judgement.signatures
    return bool(failures) and all(lacks_api(each, code) for each in failures)


def _unmet_need(result: Result, scenario: Scenario) -> str | None:
    """None if the user said that this very failure is the symptom, or accepted it."""
    is_named = result.verdict == "fail" and any(pattern.match for pattern in scenario.rule.symptom)
    return None if is_named or result.verdict == "pass" else result.run.outcome.unmet_need


@dataclass(frozen=True)
class ByVerdict:
    context: Context

    def search(self, axis: Axis, survey: Survey | None = None) -> Finding:
        scenario, settings = self.context.scenario, self.context.settings
        rule, prober, progress = scenario.rule, self.context.prober, self.context.control.progress
        repeat = settings.repeat or 1
        question = Question(not rule.symptom, axis.reported, survey, repeat, thrifty=not settings.cluster)
        return search(
            axis.empty_finding(scenario.name, prober.device(scenario), str(rule)),
            axis.lines,
            AxisProbe(prober, scenario, axis),
            question,
            lambda view: progress.searching(axis.named_lines, verdicts_so_far(view)),
        )

    def compare(self, good: Lock, bad: Lock, *, any_failure: bool = False) -> Difference | NoDifference:
        scenario = self.context.scenario
        (first, *_), (second, *_) = self._results([good, bad], 1)
        for result in (first, second):
            if result.verdict == "skip":
                return NoDifference(f"{result.cell.label} cannot be tested: {result.judgement.reason}")
        if (need := _unmet_need(first, scenario)) and _unmet_need(second, scenario):
            raise SetupError.of(need)
        counted = ("fail", "other") if any_failure else ("fail",)
        most = _RUNS_TO_SHOW if first.verdict == "pass" else 1
        bad_runs = self.until(bad, most, lambda result: result.verdict != "pass")
        shown = next((result for result in bad_runs if result.verdict in counted), None)
        if shown is None or shown.judgement.signature is None:
            return _no_symptom(first, bad_runs)
        named = shown.verdict == "fail" and bool(scenario.rule.symptom)
        elsewhere = [] if named else [first.judgement.signatures]
        signature = learn_symptom([shown.judgement.signatures], elsewhere)
        judge = _Judge(self, signature, named)
        judge.rate(bad)
        side = judge.surely_like(good)
        if side == "fail":
            return NoDifference(f"both show it: {shown.judgement.reason}", proven=True)
        if side != "pass":
            return NoDifference(f"the good environment does not pass: {first.judgement.reason}")
        symptom = str(scenario.rule) if named else signature.text
        return Difference(
            symptom, judge.like, judge.surely_like, prepare=lambda locks: self._results(locks, 1)
        )

    def _results(self, locks: Sequence[Lock], runs: int) -> list[list[Result]]:
        context = self.context
        found = context.prober.probe(context.scenario, locks, max(runs, context.settings.repeat or 1))
        for result in (result for results in found for result in results if result.verdict == "error"):
            raise could_not_run(result.cell.label, result.judgement.reason)
        return found

    def until(self, lock: Lock, most: int, enough: Callable[[Result], bool], times: int = 1) -> list[Result]:
        """Run until `enough` is true of `times` results, or until there are `most` runs."""
        (results,) = self._results([lock], 1)
        while len(results) < most and sum(map(enough, results)) < times and results[-1].verdict != "skip":
            (results,) = self._results([lock], min(most, len(results) + self.context.prober.width))
        return results


def _no_symptom(good: Result, bad: Sequence[Result]) -> NoDifference:
    if other := next((result for result in bad if result.verdict != "pass"), None):
        reason = other.judgement.reason
        return NoDifference(f"the bad environment does not show the symptom, but fails with {reason}")
    if good.verdict == "pass":
        return NoDifference(f"both pass, the bad one in {count(len(bad), 'run')}", proven=True)
    return NoDifference("the good environment fails and the bad one passes: swap --good and --bad")


@dataclass
class _Judge:
    method: ByVerdict
    signature: Signature
    named: bool  # the scenario's rule says what the symptom is
    odds: Odds = field(default_factory=Odds)

    def shows(self, result: Result) -> bool:
        return result.verdict == "fail" if self.named else shows(result.judgement.signatures, self.signature)

    def passes(self, result: Result) -> bool:
        """A run that left out the test which shows the symptom proves nothing."""
        ran_it = self.signature.test in ("", *result.run.outcome.passed_tests)
        return result.verdict == "pass" and (ran_it or result.judgement.signature is not None)

    def rate(self, bad: Lock) -> None:
        """Learn how often the bad lock shows the symptom, to know how many passes rule it out."""
        # For a crash or a hang the odds are fixed anyway, and each run of a hang takes long.
        may_be_a_race = Odds.from_counts([], [self.signature]).highest_rate < 1
        runs = 2 if may_be_a_race else FAILURES_TO_TRUST
        results = self.method.until(bad, runs, self.shows, runs)
        if not all(map(self.shows, results)):
            results = self.method.until(bad, MOST_RUNS // 2, self.shows, FAILURES_TO_RATE)
        counts = sum(map(self.shows, results)), sum(result.verdict == "pass" for result in results)
        self.odds = Odds.from_counts([counts], [self.signature])

    def like(self, lock: Lock) -> Answer:
        """Use few runs unless the symptom is flaky. `surely_like` checks the final result with more."""
        if self.odds.flaky:
            return self.surely_like(lock)
        return self._classify(lock, 1 if self.odds.highest_rate == 1 else 4)

    def surely_like(self, lock: Lock) -> Answer:
        return self._classify(lock, self.odds.passes_needed())

    def _classify(self, lock: Lock, passes: int) -> Answer:
        results = self.method.until(lock, passes, lambda result: result.verdict != "pass")
        if any(map(self.shows, results)):
            return "fail"
        if any(result.verdict == "skip" for result in results):
            return "skip"
        return "pass" if all(map(self.passes, results)) else "other"
