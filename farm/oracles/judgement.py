"""From a run and a rule to a verdict."""

from dataclasses import replace

from farm.model.gaps import Gap
from farm.model.run import Run
from farm.model.signature import Signature
from farm.model.uncalled import uncalled_gaps
from farm.model.units import format_size
from farm.model.verdict import Judgement, Pattern, Rule, Verdict
from farm.oracles import ORACLES
from farm.oracles.growth import without_growth
from farm.oracles.oracle import Oracle
from farm.oracles.same_failure import same_failure
from farm.oracles.signatures import signatures_of
from farm.oracles.values.reported import without_the_wrong_value


def judgement_of(run: Run, rule: Rule) -> Judgement:
    """The symptom shows if any of the run's failures matches it. A pass needs all of them accepted."""
    signatures = signatures_of(run.outcome)
    judgement = _judge(run, rule, signatures)
    gaps = (*uncalled_gaps(run.outcome.uncalled), *(Gap("notebook", text) for text in run.outcome.not_run))
    return replace(judgement, failures=tuple(signatures), gaps=gaps)


def _judge(run: Run, rule: Rule, signatures: list[Signature]) -> Judgement:
    outcome = run.outcome
    if outcome.error:
        return Judgement("error", outcome.error)
    if reason := outcome.skip or (_hit_own_limit(run) if signatures else None):
        return Judgement("skip", reason)

    matches = [match for each in rule.symptom for match in _oracle(each).find(each, outcome, signatures)]
    if matches:
        return _failed("fail", run, [match.signature for match in matches], matches[0].line)
    if outcome.dropped and any(_oracle(each).needs_whole_output(each, signatures) for each in rule.symptom):
        cut = format_size(outcome.dropped)
        return Judgement("skip", f"the symptom may be in the {cut} of output that was cut: raise --output")
    if not signatures:
        test = rule.learned.test if rule.learned else ""
        reason = outcome.idle or (did_not_run(test) if test and test not in outcome.passed_tests else None)
        if reason:
            return Judgement("skip", reason)
        if rule.seeks_growth or (outcome.growth and outcome.growth.was_stopped):
            return without_growth(rule, outcome)
        return without_the_wrong_value(rule, outcome) if rule.wrong_values else Judgement("pass", "exit 0")

    accepted = [found for each in rule.accept for found in _oracle(each).accepted(each, outcome, signatures)]
    unaccepted = [each for each in signatures if each not in accepted]
    if not unaccepted:
        return Judgement("pass", f"accepted: {signatures[0].text}", signatures[0])
    shown = [each for each in unaccepted if rule.learned is None or same_failure(rule.learned, each)]
    return _failed("fail", run, shown) if shown and not rule.symptom else _failed("other", run, unaccepted)


def _oracle(pattern: Pattern) -> Oracle:
    return ORACLES[pattern.kind or "output"]


def did_not_run(test: str) -> str:
    return f"{test}, the test that shows the symptom, did not run"


def _failed(verdict: Verdict, run: Run, signatures: list[Signature], line: str = "") -> Judgement:
    return Judgement(verdict, _reason(run, signatures[0]), signatures[0], line or None, tuple(signatures))


def _hit_own_limit(run: Run) -> str | None:
    """A program that runs out of threads or scratch space fails in ways that look like its own bugs."""
    if run.outcome.limit == "processes":
        return f"hit farm's limit of {run.limits.processes} processes and threads: raise --processes"
    if run.outcome.limit == "scratch":
        return f"filled farm's {format_size(run.limits.scratch)} of scratch space: raise --scratch"
    return None


def _reason(run: Run, signature: Signature) -> str:
    test = f" (in {signature.test})" if signature.test else ""
    if signature.kind == "timeout":
        # A benchmark can have a limit of its own.
        own = (
            each.problem for each in run.outcome.benchmarks if (each.name or each.module) == signature.test
        )
        return next(own, f"still running after {run.limits.timeout:g} s") + test
    if signature.kind == "oom":
        return f"killed at the memory limit of {format_size(run.limits.memory)}{test}"
    if signature.kind == "growth":
        return f"memory grows by {run.outcome.growth}"
    return signature.with_origin
