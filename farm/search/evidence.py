"""The samples that a search has, and what they say of each version."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from farm.model.errors import HostError
from farm.model.signature import Signature, same_failure, same_statement
from farm.search.lines import Lines
from farm.search.odds import Odds
from farm.search.probe import Probe, Sample

# variant: the symptom's own statement fails another way. other: an unrelated failure, which may hide it.
# absent: too old for the script.
State = Literal["fail", "pass", "variant", "other", "absent", "skip"]
DECISIVE: tuple[State, ...] = ("fail", "pass", "variant")
_PRECEDENCE: tuple[State, ...] = ("fail", "pass", "variant", "other", "absent", "skip")


@dataclass(frozen=True)
class Seen:
    state: State
    shown: Sample  # one that is in that state
    samples: Sequence[Sample]
    failures: int
    passes: int


@dataclass(frozen=True)
class View:
    """The evidence as it reads now. A later sample can change the symptom, and with it every state."""

    seen: dict[str, Seen]
    odds: Odds
    learned: Signature | None
    learned_at: str | None

    def state(self, version: str) -> State | None:
        return self.seen[version].state if version in self.seen else None

    def runs(self, version: str) -> int:
        return len(self.seen[version].samples) if version in self.seen else 0

    def having(self, *states: State) -> list[str]:
        return [version for version, seen in self.seen.items() if seen.state in states]


class Evidence:
    """With `learn`, samples arrive with any failure as `fail`, and one failure is taken as the symptom."""

    def __init__(self, probe: Probe, lines: Lines, *, learn: bool, reported: str | None) -> None:
        self._probe, self._lines, self._learn, self._reported = probe, lines, learn, reported
        self._versions = lines.versions
        self._asked: dict[str, int] = {}
        self.samples = {version: known for version in self._versions if (known := probe.known(version))}

    @property
    def order(self) -> list[str]:
        """The versions as they were first looked at, which a repeat of the search must not change."""
        return sorted(self.samples, key=lambda each: (each != self._reported, self.samples[each][0].started))

    def lacking(self, wanted: Mapping[str, int]) -> dict[str, int]:
        """The part of a request that would bring something new. Nothing is asked for twice."""
        return {
            version: number
            for version, number in wanted.items()
            if number > max(self._asked.get(version, 0), len(self.samples.get(version, ())))
        }

    def gather(self, wanted: Mapping[str, int]) -> None:
        self._asked.update(wanted)
        found = self._probe(wanted)
        for version in wanted:
            for sample in found[version]:
                if sample.verdict == "error":
                    raise HostError(f"could not run {version}, so there is no answer yet: {sample.reason}")
            self.samples[version] = found[version]

    def view(self) -> View:
        tested = {version: self.samples[version] for version in self._versions if self.samples.get(version)}
        too_old = self._too_old(tested)
        learned_at, learned = self._symptom(tested, too_old) if self._learn else (None, None)
        shows = {
            version: [
                sample.verdict == "fail"
                and (not self._learn or (version not in too_old and _same(learned, sample.signature)))
                for sample in samples
            ]
            for version, samples in tested.items()
        }
        signatures = {
            (sample.signature, sample.signature.where): sample.signature
            for version, samples in tested.items()
            for sample, showing in zip(samples, shows[version], strict=True)
            if showing and sample.signature
        }.values()
        seen = {}
        for version, samples in tested.items():
            states: list[State] = [
                "fail" if showing else _state(sample, version in too_old, list(signatures))
                for sample, showing in zip(samples, shows[version], strict=True)
            ]
            state = next(state for state in _PRECEDENCE if state in states)
            seen[version] = Seen(
                state, samples[states.index(state)], samples, states.count("fail"), states.count("pass")
            )
        # Dates that resolve to one lock share their runs, which count once.
        distinct = {each.shown.run or version: each for version, each in seen.items() if each.failures}
        counts = ((each.failures, each.passes) for each in distinct.values())
        return View(seen, Odds.from_counts(counts, signatures), learned, learned_at)

    def _too_old(self, tested: Mapping[str, Sequence[Sample]]) -> set[str]:
        """The versions before the first pass that lack the API. After a pass, that is a bug."""
        lacking = set()
        for version, samples in tested.items():
            if any(sample.verdict == "pass" for sample in samples):
                break
            if all(sample.lacks_api for sample in samples):
                lacking.add(version)
        if self._learn and self._reported in lacking:  # the report is about that very name
            reported = tested[self._reported][0].signature
            return {version for version in lacking if not _same(reported, tested[version][0].signature)}
        return lacking

    def _symptom(
        self, tested: Mapping[str, Sequence[Sample]], too_old: set[str]
    ) -> tuple[str | None, Signature | None]:
        """The reported version's failure, else the newest release's, else the newest nightly's."""
        nightlies = set(self._lines.nightlies)
        ranked = sorted(tested, key=lambda each: (each == self._reported, each not in nightlies))
        for version in reversed(ranked):
            failures = [
                each.signature for each in tested[version] if each.verdict == "fail" and each.signature
            ]
            if failures and version not in too_old:
                forms = dict.fromkeys(failures)
                return version, max(
                    forms, key=lambda form: sum(same_failure(form, each) for each in failures)
                )
        return None, None


def _same(one: Signature | None, other: Signature | None) -> bool:
    return bool(one and other and same_failure(one, other))


def _state(sample: Sample, too_old: bool, symptoms: Sequence[Signature]) -> State:
    """Of a sample that does not show the symptom."""
    if sample.verdict in ("pass", "skip"):
        return "pass" if sample.verdict == "pass" else "skip"
    if too_old:
        return "absent"
    related = sample.signature and any(same_statement(sample.signature, symptom) for symptom in symptoms)
    return "variant" if related else "other"
