"""How bisect and blame tell cells apart. By verdict here, and by a metric in `timing`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from farm.execution.probe import Request
from farm.model.cell import Lock
from farm.model.errors import HostError, SetupError
from farm.model.finding import Finding
from farm.model.scenario import Scenario
from farm.model.signature import Signature
from farm.model.units import count
from farm.model.verdict import Result, Verdict
from farm.oracles.matching import lacks_api, same_failure
from farm.search.bisection import Question, Survey, search
from farm.search.blame import Answer
from farm.search.conclusion import verdicts_so_far
from farm.search.odds import FAILURES_TO_RATE, FAILURES_TO_TRUST, MOST_RUNS, Odds
from farm.search.probe import Sample
from farm.workflows.session import Session
from farm.workflows.steps.axes import Axis

Watch = Callable[[Axis, Mapping[str, Verdict]], None]  # told of the verdicts so far, as a search goes

_RUNS_TO_SHOW = 12  # of a bad cell that passes, before it is believed


@dataclass(frozen=True)
class Comparison:
    """A good and a bad lock that were found to differ, and a way to place a third."""

    symptom: str
    like: Callable[[Lock], Answer]
    surely_like: Callable[[Lock], Answer]  # may take more runs, to rule out a lucky pass
    notes: tuple[str, ...] = ()
    graded: bool = False  # `other` is part of the way between the two, and no failure of another kind


@dataclass(frozen=True)
class NoComparison:
    reason: str
    alike: bool = False  # they behave the same. Otherwise it is not known


class Method(Protocol):
    def search(self, axis: Axis, survey: Survey | None = None) -> Finding:
        """A finding with its points and bare transitions."""

    def compare(self, good: Lock, bad: Lock, *, any_failure: bool = False) -> Comparison | NoComparison:
        """With `any_failure`, the bad lock may fail in another way than the symptom."""


def blank_finding(session: Session, scenario: Scenario, axis: Axis, symptom: str) -> Finding:
    device, fixed = session.prober.device(scenario), None if axis.is_subject else axis.base
    return Finding(
        scenario.name,
        axis.name,
        device,
        symptom,
        "inconclusive",
        (),
        (),
        package=axis.base.package,
        cell=fixed,
    )


@dataclass(frozen=True)
class AxisProbe:
    """The search's probe, over the one that all use cases share."""

    session: Session
    scenario: Scenario
    axis: Axis

    @property
    def width(self) -> int:
        return self.session.pool.width

    def __call__(self, wanted: Mapping[str, int]) -> dict[str, list[Sample]]:
        requests = [Request(self.scenario, self.axis.cell(version), runs) for version, runs in wanted.items()]
        return dict(zip(wanted, map(self._samples, self.session.prober.probe_all(requests)), strict=True))

    def known(self, version: str) -> list[Sample]:
        return self._samples(self.session.prober.known(self.scenario, self.axis.cell(version)))

    def ready(self, version: str) -> bool:
        return self.session.prober.ready(self.scenario, self.axis.cell(version))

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
class Verdicts:
    session: Session
    scenario: Scenario
    watch: Watch | None = None

    def search(self, axis: Axis, survey: Survey | None = None) -> Finding:
        rule, watch = self.scenario.rule, self.watch
        race = any(pattern.kind in ("crash", "timeout") for pattern in rule.symptom)
        settings = self.session.settings
        question = Question(
            not rule.symptom, axis.reported, survey, settings.repeat or 1, race, not settings.cluster
        )
        return search(
            blank_finding(self.session, self.scenario, axis, str(rule)),
            axis.lines,
            AxisProbe(self.session, self.scenario, axis),
            question,
            (lambda view: watch(axis, verdicts_so_far(view))) if watch else None,
        )

    def compare(self, good: Lock, bad: Lock, *, any_failure: bool = False) -> Comparison | NoComparison:
        (first, *_), (second, *_) = self._results([good, bad], 1)
        for result in (first, second):
            if result.verdict == "skip":
                return NoComparison(f"{result.cell.label} cannot be tested: {result.judgement.reason}")
        if (need := _unmet_need(first, self.scenario)) and _unmet_need(second, self.scenario):
            raise SetupError.of(need)
        counted = ("fail", "other") if any_failure else ("fail",)
        bad_runs = self.until(
            bad, _RUNS_TO_SHOW if first.verdict == "pass" else 1, lambda r: r.verdict != "pass"
        )
        shown = next((result for result in bad_runs if result.verdict in counted), None)
        if shown is None or shown.judgement.signature is None:
            return _no_symptom(first, bad_runs)
        named = shown.verdict == "fail" and bool(self.scenario.rule.symptom)
        # Of several failures, one that the good side has too explains no difference.
        own = (each for each in shown.judgement.signatures if named or not _fails_with(first, each))
        signature = next(own, shown.judgement.signature)
        judge = _Judge(self, signature, named)
        judge.rate(bad)
        side = judge.surely_like(good)
        if side == "fail":
            return NoComparison(f"both show it: {shown.judgement.reason}", alike=True)
        if side != "pass":
            return NoComparison(f"the good cell does not pass: {first.judgement.reason}")
        symptom = str(self.scenario.rule) if named else signature.text
        return Comparison(symptom, judge.like, judge.surely_like)

    def _results(self, locks: Sequence[Lock], runs: int) -> list[list[Result]]:
        found = self.session.prober.probe(self.scenario, locks, max(runs, self.session.settings.repeat or 1))
        for result in (result for results in found for result in results if result.verdict == "error"):
            raise HostError(
                f"could not run {result.cell.label}, so there is no answer yet: {result.judgement.reason}"
            )
        return found

    def until(self, lock: Lock, most: int, enough: Callable[[Result], bool], times: int = 1) -> list[Result]:
        """Run until so many results are `enough`, but no more than `most` runs."""
        (results,) = self._results([lock], 1)
        while len(results) < most and sum(map(enough, results)) < times and results[-1].verdict != "skip":
            (results,) = self._results([lock], min(most, len(results) + self.session.pool.width))
        return results


def _no_symptom(good: Result, bad: Sequence[Result]) -> NoComparison:
    if other := next((result for result in bad if result.verdict != "pass"), None):
        return NoComparison(
            f"the bad cell does not show the symptom, but fails with {other.judgement.reason}"
        )
    if good.verdict == "pass":
        return NoComparison(f"both pass, the bad one in {count(len(bad), 'run')}", alike=True)
    return NoComparison("the good cell fails and the bad one passes: swap --good and --bad")


def _fails_with(result: Result, symptom: Signature) -> bool:
    return any(same_failure(symptom, each) for each in result.judgement.signatures)


@dataclass
class _Judge:
    verdicts: Verdicts
    signature: Signature
    named: bool  # the scenario's rule says what the symptom is
    odds: Odds = field(default_factory=Odds)

    def shows(self, result: Result) -> bool:
        return result.verdict == "fail" if self.named else _fails_with(result, self.signature)

    def passes(self, result: Result) -> bool:
        """A run that left out the test which shows the symptom proves nothing."""
        ran_it = self.signature.test in ("", *result.run.outcome.passed_tests)
        return result.verdict == "pass" and (ran_it or result.judgement.signature is not None)

    def rate(self, bad: Lock) -> None:
        """Learn how often the bad lock shows the symptom, which says how many passes prove anything."""
        racy = (
            Odds.from_counts([], [self.signature]).highest_rate < 1
        )  # the odds are fixed, and a hang is slow
        runs = 2 if racy else FAILURES_TO_TRUST
        results = self.verdicts.until(bad, runs, self.shows, runs)
        if not all(map(self.shows, results)):
            results = self.verdicts.until(bad, MOST_RUNS // 2, self.shows, FAILURES_TO_RATE)
        counts = sum(map(self.shows, results)), sum(result.verdict == "pass" for result in results)
        self.odds = Odds.from_counts([counts], [self.signature])

    def like(self, lock: Lock) -> Answer:
        """Few runs, unless the symptom is flaky: the result is verified with more."""
        return (
            self.surely_like(lock)
            if self.odds.flaky
            else self._place(lock, 1 if self.odds.highest_rate == 1 else 4)
        )

    def surely_like(self, lock: Lock) -> Answer:
        return self._place(lock, self.odds.passes_needed())

    def _place(self, lock: Lock, passes: int) -> Answer:
        results = self.verdicts.until(lock, passes, lambda result: result.verdict != "pass")
        if any(map(self.shows, results)):
            return "fail"
        if any(result.verdict == "skip" for result in results):
            return "skip"
        return "pass" if all(map(self.passes, results)) else "other"
