"""What counts as the symptom, and the verdict on a run."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

import regex

from farm.model.answers import FailureJson, RunJson, TestJson, json_of
from farm.model.cell import Cell
from farm.model.errors import InputError, Reason, could_not_run
from farm.model.gaps import Gap
from farm.model.run import Run, mixed_installations
from farm.model.signature import FailureKind, Signature
from farm.model.units import parse_size

Verdict = Literal["error", "skip", "fail", "pass", "other"]
VERDICTS: tuple[Verdict, ...] = ("pass", "fail", "other", "skip", "error")
# An environment behaves like the good one, like the bad one or like neither, or it could not be tested.
Likeness = Literal["pass", "fail", "other", "skip"]
MATCH_SECONDS = 5


def compiled(expression: str, label: str = "") -> regex.Pattern[str]:
    """A regular expression that the user wrote. `label` starts the message if it is wrong."""
    try:
        return regex.compile(expression, regex.MULTILINE)
    except regex.error as error:
        cause = f"{label}{expression!r} is not a regular expression ({error})"
        raise InputError(cause, "put \\ before ( [ * + ? meant as text") from None


def matches_of(expression: str, text: str) -> Iterator[regex.Match[str]]:
    try:
        yield from compiled(expression).finditer(text, timeout=MATCH_SECONDS)
    except TimeoutError:
        raise InputError(f"{expression!r} took over {MATCH_SECONDS} s to match", "simplify it") from None


@dataclass(frozen=True)
class Pattern:
    """A kind of failure, a regular expression, or both. Without a kind, the run may end in any way.

    For the kind "value", `match` is no regular expression: it is the text that the script prints.
    For "growth", it is the least slope, such as "30 MiB/s".
    """

    kind: FailureKind | None = None
    match: str | None = None

    def __post_init__(self) -> None:
        if self.kind not in ("value", "growth"):
            compiled(self.match or "")

    def least_slope(self) -> int:
        """The slowest growth of memory that counts, in bytes for each second."""
        if self.match and not self.match.endswith("/s"):
            raise InputError(
                f"{self.match!r} is not a slope of memory", 'write it like "30 MiB/s", or remove `match`'
            )
        return parse_size(self.match.removesuffix("/s")) if self.match else 0

    @property
    def any_exit(self) -> bool:
        return self.kind in (None, "output")

    def __str__(self) -> str:
        if self.any_exit:
            return f'"{self.match}" in the output'
        if self.kind == "growth":
            return f"memory that grows by {self.match} or more" if self.match else "memory that grows"
        if self.kind == "value":
            return f"prints {' / '.join((self.match or '').splitlines())}"
        return f'{self.kind} matching "{self.match}"' if self.match else str(self.kind)

    def line_in(self, text: str) -> str | None:
        """The line of `text` on which the first match starts."""
        found = next(matches_of(self.match or "", text), None)
        return text[text.rfind("\n", 0, found.start()) + 1 :].partition("\n")[0] if found else None


@dataclass(frozen=True)
class Rule:
    """What counts as the symptom. With neither `symptom` nor `learned`, any failure does."""

    symptom: tuple[Pattern, ...] = ()
    accept: tuple[Pattern, ...] = ()
    learned: Signature | None = None  # the failure that a search took as its symptom
    expected: str | None = None  # what the script should print in place of a wrong value

    @property
    def wrong_values(self) -> list[str]:
        return [each.match for each in self.symptom if each.kind == "value" and each.match]

    @property
    def seeks_growth(self) -> bool:
        return any(each.kind == "growth" for each in self.symptom)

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
    failures: tuple[Signature, ...] = field(default=(), compare=False)  # all that the run had
    gaps: tuple[Gap, ...] = field(default=(), compare=False)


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

    def raise_if_error(self) -> None:
        """A failure of farm or of the host says nothing about the script, so no answer may rest on it."""
        if self.verdict == "error":
            raise could_not_run(self.cell.label, self.judgement.reason)

    @property
    def reason_code(self) -> Reason | None:
        return self.run.outcome.skip_reason if self.verdict == "skip" else None

    @property
    def detail(self) -> str:
        """The reason in words, or "" if it adds nothing to the verdict."""
        clean_exit = self.verdict == "pass" and not self.judgement.signature
        return "" if clean_exit else self.judgement.reason

    @property
    def notes(self) -> list[str]:
        return [*mixed_installations(self.run.outcome.libraries), *self.run.outcome.notes]

    def to_json(self) -> RunJson:
        run, outcome, judgement = self.run, self.run.outcome, self.judgement
        subject, gpu = outcome.subject, outcome.gpu
        reasons = {each.test: each.text for each in reversed(judgement.failures)}
        return json_of(
            outcome,
            RunJson,
            id=run.id,
            scenario=self.scenario,
            lock=run.lock,
            device=run.device,
            verdict=self.verdict,
            reason=judgement.reason,
            cell=self.cell,
            signature=judgement.signature,
            failures=[json_of(each, FailureJson, test=each.test or None) for each in judgement.failures],
            imported=subject and {"module": subject.module, "version": subject.version},
            metrics=outcome.all_metrics,
            reused=self.reused,
            forked=run.parent is not None,
            runtime=run.place.runtime,
            uncontained=run.place.uncontained,
            gpu=gpu and {"name": gpu.name, "driver": gpu.driver},
            notes=self.notes,
            tests=[json_of(test, TestJson, reason=reasons.get(test.id)) for test in outcome.tests],
            gaps=judgement.gaps,
        )
