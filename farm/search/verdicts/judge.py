"""Telling environments apart by their verdicts."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from farm.execution.plans import Request
from farm.execution.runner import Runner
from farm.model.cell import Lock
from farm.model.errors import SetupError
from farm.model.finding import Finding
from farm.model.scenario import Scenario
from farm.model.units import count
from farm.model.verdict import Result
from farm.oracles.same_failure import lacks_api, learn_symptom
from farm.search.axis import Axis, Survey
from farm.search.bisection import Standing, search
from farm.search.judge import Difference, NoDifference
from farm.search.probe import Sample
from farm.search.step import Question
from farm.search.verdicts.finding import verdicts_so_far
from farm.search.verdicts.forks import Order
from farm.search.verdicts.symptom import SymptomJudge

_RUNS_TO_SHOW = 12  # how often the bad environment must pass before farm accepts that it passes


@dataclass
class AxisProbe:
    """The probe of a search, which names environments by their version on the axis."""

    runner: Runner
    scenario: Scenario
    axis: Axis
    needed_anyway: Callable[[], list[str]] = list  # see `Standing`

    @property
    def width(self) -> int:
        return self.runner.width

    def __call__(
        self, wanted: Mapping[str, int], forks: Mapping[str, Order] | None = None
    ) -> dict[str, list[Sample]]:
        orders = [*((version, Order(runs, 0)) for version, runs in wanted.items()), *(forks or {}).items()]
        requests = [
            Request(self.scenario, self.axis.cell(version), order.total, most_children=order.most_children)
            for version, order in orders
        ]
        found: dict[str, list[Sample]] = {}
        every = self.runner.run(requests)
        for (version, _), results in zip(orders, every, strict=True):
            found.setdefault(version, []).extend(self._samples(results))
        return found

    def build_ahead(self, versions: Iterable[str]) -> None:
        for version in versions:
            self.runner.prefetch(self.axis.cell(version))

    def known(self, version: str) -> list[Sample]:
        cell = self.axis.cell(version)
        forked = self.runner.known(cell, forked=True) if self.runner.can_fork else []
        return self._samples([*self.runner.known(cell), *forked])

    def ready(self, version: str) -> bool:
        return self.runner.is_built(self.axis.cell(version))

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
                parent=result.run.parent or "",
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
class VerdictJudge:
    runner: Runner

    def search(self, axis: Axis, survey: Survey | None = None) -> Finding:
        scenario, settings = self.runner.scenario, self.runner.environments.settings
        rule, runner, progress = scenario.rule, self.runner, self.runner.progress
        repeat = settings.repeat or 1
        forks = runner.can_fork
        question = Question(not rule.symptom, axis.reported, survey, repeat, not settings.cluster, forks)
        blank = axis.empty_finding(scenario.name, runner.environments.device, str(rule))
        probe = AxisProbe(runner, scenario, axis)

        def watch(standing: Standing) -> None:
            progress.searching(axis.named_lines, verdicts_so_far(standing.view))
            progress.foresee(standing.phase, sum(standing.forecast.values()) if standing.view.seen else None)
            if standing.is_settled:
                progress.settled(standing.so_far)
            sides = (side for step in standing.so_far.transitions for side in (step.before, step.after))
            for version in {*standing.forecast, *sides}:
                runner.spare(axis.cell(version))
            probe.build_ahead(standing.to_build)
            probe.needed_anyway = standing.needed_anyway

        return search(blank, axis.lines, probe, question, watch)

    def compare(self, good: Lock, bad: Lock, *, any_failure: bool = False) -> Difference | NoDifference:
        runner, scenario = self.runner, self.runner.scenario
        (first, *_), (second, *_) = runner.sample([(good, 1), (bad, 1)])
        for result in (first, second):
            if result.verdict == "skip":
                return NoDifference(f"{result.cell.label} cannot be tested: {result.judgement.reason}")
        if (need := _unmet_need(first, scenario)) and _unmet_need(second, scenario):
            raise SetupError.of(need)
        counted = ("fail", "other") if any_failure else ("fail",)
        most = _RUNS_TO_SHOW if first.verdict == "pass" else 1
        bad_runs = runner.until(bad, most, lambda result: result.verdict != "pass")
        shown = next((result for result in bad_runs if result.verdict in counted), None)
        if shown is None or shown.judgement.signature is None:
            return _no_symptom(first, bad_runs)
        named = shown.verdict == "fail" and bool(scenario.rule.symptom)
        elsewhere = [] if named else [first.judgement.signatures]
        signature = learn_symptom([shown.judgement.signatures], elsewhere)
        judge = SymptomJudge(runner, signature, named, bad)
        side = judge.surely_like(good)
        if side == "fail":
            return NoDifference(f"both show it: {shown.judgement.reason}", proven=True)
        if side != "pass":
            return NoDifference(f"the good environment does not pass: {first.judgement.reason}")
        symptom = str(scenario.rule) if named else signature.text
        return Difference(
            symptom,
            judge.like,
            judge.surely_like,
            broken="fails",
            prepare=judge.prepare,
            width=runner.width,
            error=shown.judgement.reason if named else "",
        )


def _no_symptom(good: Result, bad: Sequence[Result]) -> NoDifference:
    if other := next((result for result in bad if result.verdict != "pass"), None):
        reason = other.judgement.reason
        return NoDifference(f"the bad environment does not show the symptom, but fails with {reason}")
    if good.verdict == "pass":
        return NoDifference(f"both pass, the bad one in {count(len(bad), 'run')}", proven=True)
    return NoDifference("the good environment fails and the bad one passes: swap --good and --bad")
