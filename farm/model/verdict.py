"""From a run and a rule to a verdict."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

import regex

from farm.model.cell import Cell
from farm.model.errors import InputError
from farm.model.matching import same_failure
from farm.model.run import Outcome, Raised, Run, mixed_installations
from farm.model.signature import (
    Kind,
    Signature,
    failures_of,
    members_of,
    normalise,
    signature_for,
    signatures_in,
    signatures_of,
)
from farm.model.text import without_decoration
from farm.model.units import format_size

Verdict = Literal["error", "skip", "fail", "pass", "other"]
VERDICTS: tuple[Verdict, ...] = ("pass", "fail", "other", "skip", "error")
MATCH_SECONDS = 5

# Tracebacks and warnings quote source code, which may well spell out the symptom.
_QUOTED_SOURCE = re.compile(
    r'^(  File "[^"\n]*", line \d+.*)(?:\n    .*)+|^(\S+\.py:\d+: \w*Warning: .*)\n  \S.*', re.MULTILINE
)


@dataclass(frozen=True)
class Pattern:
    """A kind of failure, a regular expression, or both. Without a kind, any exit can match."""

    kind: Kind | None = None
    match: str | None = None

    def __post_init__(self) -> None:
        try:
            regex.compile(self.match or "")
        except regex.error as error:
            raise InputError(
                f"{self.match!r} is not a regular expression ({error}): put \\ before ( [ * + ? meant as text"
            ) from None

    @property
    def any_exit(self) -> bool:
        return self.kind in (None, "output")

    def __str__(self) -> str:
        if self.any_exit:
            return f'"{self.match}" in the output'
        return f'{self.kind} matching "{self.match}"' if self.match else str(self.kind)

    def line_in(self, text: str) -> str | None:
        """The line of `text` on which the first match starts."""
        try:
            found = regex.search(self.match or "", text, regex.MULTILINE, timeout=MATCH_SECONDS)
        except TimeoutError:
            raise InputError(f"{self.match!r} took over {MATCH_SECONDS} s to match: simplify it") from None
        return text[text.rfind("\n", 0, found.start()) + 1 :].partition("\n")[0] if found else None


@dataclass(frozen=True)
class Rule:
    """What counts as the symptom. With neither `symptom` nor `learned`, any failure does."""

    symptom: tuple[Pattern, ...] = ()
    accept: tuple[Pattern, ...] = ()
    learned: Signature | None = None  # the failure that a search took as its symptom

    def __str__(self) -> str:
        if self.symptom:
            return " or ".join(map(str, self.symptom))
        return self.learned.text if self.learned else "any failure"


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    reason: str
    signature: Signature | None = None
    line: str | None = None  # the line of output that showed the symptom
    # For `fail`, each failure that is the symptom. For `other`, each that is not accepted. Not stored.
    signatures: tuple[Signature, ...] = field(default=(), compare=False)


@dataclass(frozen=True)
class Result:
    """A run, as the answer for one scenario and cell. Cells with the same lock share runs."""

    scenario: str
    cell: Cell
    run: Run
    judgement: Judgement
    reused: bool = field(default=False, compare=False)

    @property
    def verdict(self) -> Verdict:
        return self.judgement.verdict

    @property
    def notes(self) -> list[str]:
        return [*mixed_installations(self.run.outcome.libraries), *self.run.outcome.notes]

    def to_json(self) -> dict[str, Any]:
        outcome, signature = self.run.outcome, self.judgement.signature
        return {
            "id": self.run.id,
            "scenario": self.scenario,
            "lock": self.run.lock,
            "device": self.run.device,
            "verdict": self.verdict,
            "reason": self.judgement.reason,
            "cell": self.cell.to_json(),
            "signature": signature and {"kind": signature.kind, "text": signature.text},
            "failures": [
                {"kind": each.kind, "text": each.text, "origin": each.origin, "test": each.test or None}
                for each in signatures_of(outcome)
            ],
            "imported": outcome.subject
            and {"module": outcome.subject.module, "version": outcome.subject.version},
            "subject_unused": outcome.subject_unused,
            "exit_code": outcome.exit_code,
            "signal": outcome.signal,
            "wall_s": outcome.wall_s,
            "cpu_s": outcome.cpu_s,
            "peak_rss_bytes": outcome.peak_rss_bytes,
            "metrics": outcome.all_metrics,
            "reused": self.reused,
            "runtime": self.run.place.runtime,
            "uncontained": list(self.run.place.uncontained),
            "gpu": outcome.gpu and {"name": outcome.gpu.name, "driver": outcome.gpu.driver},
            "peak_gpu_bytes": outcome.peak_gpu_bytes,
            "libraries": [vars(library) for library in outcome.libraries],
            "notes": self.notes,
        }


def judge(run: Run, rule: Rule) -> Judgement:
    """The symptom shows if any of the run's failures matches it. A pass needs all of them accepted."""
    outcome = run.outcome
    if outcome.error:
        return Judgement("error", outcome.error)
    signatures = signatures_of(outcome)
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
