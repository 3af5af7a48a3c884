"""From a run and a rule to a verdict."""

import re
from collections.abc import Iterator
from dataclasses import replace

from farm.model.run import Outcome, Raised, Run
from farm.model.signature import Signature
from farm.model.text import without_decoration
from farm.model.units import format_size
from farm.model.verdict import Judgement, Pattern, Rule, Verdict
from farm.oracles.matching import same_failure
from farm.oracles.signatures import (
    failures_of,
    members_of,
    normalise,
    signature_for,
    signatures_in,
    signatures_of,
)

# Tracebacks and warnings quote source code, which may well spell out the symptom.
_QUOTED_SOURCE = re.compile(
    r'^(  File "[^"\n]*", line \d+.*)(?:\n    .*)+|^(\S+\.py:\d+: \w*Warning: .*)\n  \S.*', re.MULTILINE
)


def judge(run: Run, rule: Rule) -> Judgement:
    """The symptom shows if any of the run's failures matches it. A pass needs all of them accepted."""
    signatures = signatures_of(run.outcome)
    return replace(_judge(run, rule, signatures), failures=tuple(signatures))


def _judge(run: Run, rule: Rule, signatures: list[Signature]) -> Judgement:
    outcome = run.outcome
    if outcome.error:
        return Judgement("error", outcome.error)
    if reason := outcome.skip or (_hit_own_limit(run) if signatures else None):
        return Judgement("skip", reason)

    if matches := [match for pattern in rule.symptom for match in _matches(pattern, outcome, signatures)]:
        return _failed("fail", run, [signature for signature, _ in matches], matches[0][1])
    if outcome.dropped and any(_may_be_cut(pattern, signatures) for pattern in rule.symptom):
        cut = format_size(outcome.dropped)
        return Judgement("skip", f"the symptom may be in the {cut} of output that was cut: raise --output")
    if not signatures:
        reason = outcome.idle or _test_left_out(rule.learned, outcome)
        return Judgement("skip", reason) if reason else Judgement("pass", "exit 0")
    unaccepted = _not_accepted(rule, outcome, signatures)
    if not unaccepted:
        return Judgement("pass", f"accepted: {signatures[0].text}", signatures[0])
    shown = [each for each in unaccepted if rule.learned is None or same_failure(rule.learned, each)]
    return _failed("fail", run, shown) if shown and not rule.symptom else _failed("other", run, unaccepted)


def did_not_run(test: str) -> str:
    return f"{test}, the test that shows the symptom, did not run"


def _test_left_out(symptom: Signature | None, outcome: Outcome) -> str | None:
    left_out = symptom and symptom.test and symptom.test not in outcome.passed_tests
    return did_not_run(symptom.test) if symptom and left_out else None


def _failed(verdict: Verdict, run: Run, signatures: list[Signature], line: str = "") -> Judgement:
    return Judgement(verdict, _reason(run, signatures[0]), signatures[0], line or None, tuple(signatures))


def _hit_own_limit(run: Run) -> str | None:
    """Out of threads or scratch space, a program fails in ways that look like its own bugs."""
    if run.outcome.limit == "processes":
        return f"hit farm's limit of {run.limits.processes} processes and threads: raise --processes"
    if run.outcome.limit == "scratch":
        return f"filled farm's {format_size(run.limits.scratch)} of scratch space: raise --scratch"
    return None


def _reason(run: Run, signature: Signature) -> str:
    if signature.kind == "timeout":
        return f"still running after {run.limits.timeout:g} s"
    if signature.kind == "oom":
        return f"killed at the memory limit of {format_size(run.limits.memory)}"
    return signature.with_origin


def _may_be_cut(pattern: Pattern, signatures: list[Signature]) -> bool:
    if pattern.any_exit:
        return True
    return bool(pattern.match) and any(each.kind == pattern.kind != "exception" for each in signatures)


def _matches(pattern: Pattern, outcome: Outcome, signatures: list[Signature]) -> list[tuple[Signature, str]]:
    """The failures that match, each with the line that does ("" for a match by kind alone)."""
    if pattern.kind == "exception":  # not a warning, or an error that the script caught
        return _matching_exceptions(pattern, outcome)
    if pattern.any_exit:
        exceptions = _matching_exceptions(pattern, outcome)
        texts = (_matchable_text(pattern, each) for each in signatures)
        line = _line_in(pattern, outcome, outcome.stderr, outcome.stdout, *texts)
        if line is None or exceptions:
            return [(signature, line or own_line) for signature, own_line in exceptions]
        return [(signatures[0] if signatures else Signature("output", normalise(line)), line)]
    endings = [each for f in outcome.failures if f.origin == "main" for each in signatures_in(f, outcome)]
    lines = (
        (each, _line_in(pattern, outcome, outcome.stderr, outcome.stdout, each.text))
        for each in (*signatures, *endings)
        if each.kind == pattern.kind
    )
    return [(signature, line) for signature, line in lines if line is not None]


def _matching_exceptions(pattern: Pattern, outcome: Outcome) -> list[tuple[Signature, str]]:
    """A pattern that names an exception finds it anywhere: as a cause, in a group, in a library's thread."""
    found = []
    for failure in failures_of(outcome):
        is_meant = failure.counts or (pattern.match and failure.origin != "cleanup")
        for raised in _with_related(failure.raised) if failure.raised and is_meant else ():
            signature = signature_for(members_of(raised)[0], failure)
            line = _exception_line(pattern, outcome, raised, signature)
            found += [] if line is None else [(signature, line)]
    return found


def _exception_line(pattern: Pattern, outcome: Outcome, raised: Raised, signature: Signature) -> str | None:
    if signature.kind != "exception":
        return None
    return _line_in(pattern, outcome, f"{raised.type}: {raised.message}", _matchable_text(pattern, signature))


def _matchable_text(pattern: Pattern, signature: Signature) -> str:
    """The text of an exception with no message quotes the script. A match within the quote is none."""
    quotes_a_match = signature.text.endswith(f"`{signature.where}`") and pattern.line_in(signature.where)
    return "" if quotes_a_match else signature.text


def _with_related(raised: Raised) -> Iterator[Raised]:
    yield raised
    for related in filter(None, (*raised.members, raised.cause)):
        yield from _with_related(related)


def _not_accepted(rule: Rule, outcome: Outcome, signatures: list[Signature]) -> list[Signature]:
    """Only a failure itself can be accepted, and not its cause."""
    accepted: list[Signature] = []
    for pattern in rule.accept:
        if pattern.kind != "exception":
            found = [signature for signature, _ in _matches(pattern, outcome, signatures)]
            by_output = pattern.any_exit and found and not _matching_exceptions(pattern, outcome)
            accepted += signatures if by_output else found
            continue
        for failure in failures_of(outcome):
            for raised in members_of(failure.raised) if failure.raised else ():
                signature = signature_for(raised, failure)
                accepted += (
                    [] if _exception_line(pattern, outcome, raised, signature) is None else [signature]
                )
    return [each for each in signatures if each not in accepted]


def _line_in(pattern: Pattern, outcome: Outcome, *texts: str) -> str | None:
    """The first line that matches in the texts as farm shows them, less the source code that they quote."""
    if not pattern.match:
        return ""
    quoted = set(outcome.quoted_lines)
    for text in texts:
        # A pattern may also spell out the escape codes, so the raw text gets a second look.
        for form in dict.fromkeys((without_decoration(text), text)):
            lines = _QUOTED_SOURCE.sub(r"\1\2", form).split("\n")
            kept = (line for line in lines if not (quoted and _quotes(line, quoted)))
            if (line := pattern.line_in("\n".join(kept))) is not None:
                return line
    return None


def _quotes(line: str, source: set[str]) -> bool:
    return quotable(without_decoration(line)) in source


def quotable(line: str) -> str:
    """What this line of output quotes if it quotes the script, else "". Quoted source is always indented."""
    return line.lstrip(" \t>|").strip() if line.startswith((" ", "\t", ">")) else ""
