"""From a run and a rule to a verdict."""

import re
from dataclasses import dataclass, field
from typing import Any, Literal

import regex

from farm.model.cell import Cell
from farm.model.errors import InputError
from farm.model.run import Outcome, Run, mixed_installations
from farm.model.signature import Kind, Signature, exception_of, normalise, same_failure, signature_of
from farm.model.units import format_size

Verdict = Literal["error", "skip", "fail", "pass", "other"]
VERDICTS: tuple[Verdict, ...] = ("pass", "fail", "other", "skip", "error")
MATCH_SECONDS = 5

# A traceback quotes the script, and the script may well spell out the symptom.
_QUOTED_SOURCE = re.compile(r'^(  File "[^"\n]*", line \d+.*)(?:\n    .*)+', re.MULTILINE)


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
    outcome = run.outcome
    if outcome.error:
        return Judgement("error", outcome.error)
    if reason := outcome.skip or _hit_own_limit(run):
        return Judgement("skip", reason)

    signature = signature_of(outcome)
    for pattern in rule.symptom:
        if (line := _find(pattern, outcome, signature)) is not None:
            shown = signature or Signature("output", normalise(line))
            return Judgement("fail", _reason(run, shown), shown, line or None)
    if outcome.dropped and any(_may_be_cut(pattern, signature) for pattern in rule.symptom):
        cut = format_size(outcome.dropped)
        return Judgement("skip", f"the symptom may be in the {cut} of output that was cut: raise --output")
    if signature is None:
        return Judgement("skip", outcome.idle) if outcome.idle else Judgement("pass", "exit 0")
    if any(_find(pattern, outcome, signature) is not None for pattern in rule.accept):
        return Judgement("pass", f"accepted: {signature.text}", signature)
    if not rule.symptom and (rule.learned is None or same_failure(rule.learned, signature)):
        return Judgement("fail", _reason(run, signature), signature)
    return Judgement("other", _reason(run, signature), signature)


def _hit_own_limit(run: Run) -> str | None:
    """Out of threads or scratch space, a program fails in ways that look like its own bugs."""
    if run.outcome.exit_code == 0:
        return None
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
    return signature.text


def _may_be_cut(pattern: Pattern, signature: Signature | None) -> bool:
    if pattern.any_exit:
        return True
    return bool(pattern.match and signature and signature.kind == pattern.kind != "exception")


def _find(pattern: Pattern, outcome: Outcome, signature: Signature | None) -> str | None:
    """The matching line ("" for a match by kind alone), or None."""
    if not pattern.any_exit and (signature is None or signature.kind != pattern.kind):
        return None
    if not pattern.match:
        return ""
    if pattern.kind == "exception" and (raised := exception_of(outcome)):
        texts = [f"{raised.type}: {raised.message}"]  # not a warning, or an error that the script caught
    else:
        texts = [_QUOTED_SOURCE.sub(r"\1", outcome.stderr), outcome.stdout]
    if signature:
        texts.append(signature.text)
    return next((line for line in map(pattern.line_in, texts) if line is not None), None)
