"""The samples that a search has, and what they say of each version."""

from collections.abc import Collection, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Literal

from farm.model.errors import SetupError, could_not_run
from farm.model.signature import Signature
from farm.oracles.judge import did_not_run
from farm.oracles.same_failure import (
    learn_symptom,
    same_but_for_its_message,
    same_failure,
    same_statement,
    shows,
)
from farm.search.axis import Lines
from farm.search.probe import Probe, Sample
from farm.search.verdicts.forks import Fork, Forks, Order, Tally
from farm.search.verdicts.odds import NO_FORKS, Forked, Odds

# variant: another failure, and the symptom's statement fails differently or the symptom's test passes.
# other: an unrelated failure, which may hide the symptom. absent: too old for the script.
State = Literal["fail", "pass", "variant", "other", "absent", "skip"]
DECISIVE: tuple[State, ...] = ("fail", "pass", "variant")
_PRECEDENCE: tuple[State, ...] = (*DECISIVE, "other", "absent", "skip")
_Read = tuple[State, Sample]


@dataclass(frozen=True)
class Seen:
    state: State
    shown: Sample  # one that is in that state
    samples: Sequence[Sample]  # the fresh ones, and then the forked ones if they count
    failures: int
    tally: Tally


@dataclass(frozen=True)
class View:
    """What the samples show so far. A later sample can change the symptom, and with it every state."""

    seen: dict[str, Seen]
    forks: Forks
    learned: Signature | None
    learned_at: str | None
    reported: str | None

    @property
    def odds(self) -> Odds:
        return self.forks.odds

    def passes(self, version: str) -> tuple[int, Forked]:
        """The fresh ones, and the forked ones that count."""
        tally = self.seen[version].tally if version in self.seen else Tally()
        return tally.passes, tally.forked_passes if self.forks.counts(tally) else NO_FORKS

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
        self.samples: dict[str, Sequence[Sample]] = {}  # the fresh ones
        self._forks: dict[str, Sequence[Sample]] = {}
        for version in self._versions:
            self._add(version, probe.known(version))

    def _add(self, version: str, samples: Sequence[Sample]) -> None:
        if fresh := [each for each in samples if not each.parent]:
            self.samples[version] = fresh
        if forked := [each for each in samples if each.parent]:
            self._forks[version] = forked

    def with_stored(self, versions: Collection[str]) -> "Evidence":
        """A copy that has what is stored of these versions by now."""
        newer = copy(self)
        newer.samples, newer._forks = dict(self.samples), dict(self._forks)
        newer._asked = {version: runs for version, runs in self._asked.items() if version not in versions}
        for version in versions:
            newer._add(version, self._probe.known(version))
        return newer

    @property
    def order(self) -> list[str]:
        """The versions as they were first looked at, which a repeat of the search must not change."""
        return sorted(self.samples, key=lambda each: (each != self._reported, self.samples[each][0].started))

    def lacking(self, wanted: Mapping[str, int]) -> dict[str, int]:
        """The part of a request for fresh runs that would bring something new. Nothing is asked for twice."""
        return {
            version: number
            for version, number in wanted.items()
            if number > max(self._asked.get(version, 0), len(self.samples.get(version, ())))
        }

    def gather(self, wanted: Mapping[str, int], forks: Mapping[str, Order] | None = None) -> None:
        self._asked.update(wanted)
        found = self._probe(wanted, forks)
        for version in {**wanted, **(forks or {})}:
            for sample in found[version]:
                if sample.verdict == "error" and not sample.parent:
                    raise could_not_run(version, sample.reason)
            self._add(version, found[version])

    def view(self) -> View:
        tested = {version: self.samples[version] for version in self._versions if self.samples.get(version)}
        self._refuse_unmet_need(tested)
        too_old = self._too_old(tested)
        learned_at, learned = self._symptom(tested, too_old) if self._learn else (None, None)

        # A message that changes from run to run of one version holds something random, such as a name.
        message_varies = learned is not None and any(
            same_but_for_its_message(learned, each) and not shows(sample.failures, learned)
            for sample in tested[str(learned_at)]
            for each in sample.failures
        )
        is_same = same_but_for_its_message if message_varies else same_failure

        def symptoms_in(version: str, sample: Sample) -> list[Signature]:
            if sample.verdict != "fail" or (self._learn and version in too_old):
                return []
            failures = sample.failures
            return [each for each in failures if not self._learn or (learned and is_same(learned, each))]

        shown = {version: [symptoms_in(version, each) for each in tested[version]] for version in tested}
        every = (signature for samples in shown.values() for found in samples for signature in found)
        symptoms = list({(each, each.where, each.path): each for each in every}.values())

        def read(version: str, samples: Sequence[Sample], found: Sequence[list[Signature]]) -> list[_Read]:
            pairs = zip(samples, found, strict=True)
            return [_read(sample, own, symptoms, too_old=version in too_old) for sample, own in pairs]

        fresh = {version: read(version, samples, shown[version]) for version, samples in tested.items()}
        forked = {
            version: read(version, samples, [symptoms_in(version, each) for each in samples])
            for version, samples in self._forks.items()
        }
        tallies = {version: _tally(fresh[version], forked.get(version, ())) for version in tested}
        # Dates that resolve to one lock share their runs, which count once.
        fullest_last = sorted(tested, key=lambda each: (len(tallies[each].forks), len(tested[each])))
        distinct = {tested[version][0].run or version: tallies[version] for version in fullest_last}
        forks = Forks(list(distinct.values()), symptoms)
        seen = {
            version: _seen(
                [*fresh[version], *(forked.get(version, ()) if forks.counts(tally) else ())], tally
            )
            for version, tally in tallies.items()
        }
        return View(seen, forks, learned, learned_at, self._reported)

    def _refuse_unmet_need(self, tested: Mapping[str, Sequence[Sample]]) -> None:
        """Stop if the script lacks a module, file or input, unless a version passes or is only too old."""
        if not self._lines.main or self._lines.main[-1] not in tested:
            return
        ran = [version for version, samples in tested.items() if samples[0].verdict != "skip"]
        if any(sample.verdict == "pass" for version in ran for sample in tested[version]):
            return
        for version in reversed(ran):
            first = tested[version][0]
            may_be_too_old = first.lacks_api and version not in (ran[-1], self._reported)
            if all(sample.unmet_need for sample in tested[version]) and not may_be_too_old:
                raise SetupError.of(first.unmet_need)

    def _too_old(self, tested: Mapping[str, Sequence[Sample]]) -> set[str]:
        """The versions before the first pass that lack the API. After a pass, a missing API is a bug."""
        lacking = set()
        for version, samples in tested.items():
            if any(sample.verdict == "pass" for sample in samples):
                break
            if all(sample.lacks_api for sample in samples):
                lacking.add(version)
        if self._learn and self._reported in lacking:  # the report is about that very name
            reported = tested[self._reported][0].signature
            return {each for each in lacking if not same_failure(reported, tested[each][0].signature)}
        return lacking

    def _symptom(
        self, tested: Mapping[str, Sequence[Sample]], too_old: set[str]
    ) -> tuple[str | None, Signature | None]:
        """The reported version's failure, else the newest release's, else the newest nightly's."""
        nightlies = set(self._lines.nightlies)
        ranked = sorted(tested, key=lambda each: (each == self._reported, each not in nightlies))
        for version in reversed(ranked):
            failing = [sample for sample in tested[version] if sample.verdict == "fail" and sample.failures]
            if failing and version not in too_old:
                firsts = (samples[0] for samples in tested.values())
                ran = (each for each in firsts if each.verdict != "skip" and not each.lacks_api)
                elsewhere = [each.failures for each in ran]
                return version, learn_symptom([sample.failures for sample in failing], elsewhere)
        return None, None


def _tally(fresh: Sequence[_Read], forked: Sequence[_Read]) -> Tally:
    states = [state for state, _ in fresh]
    forks = (Fork(sample.parent, {"fail": True, "pass": False}.get(state)) for state, sample in forked)
    return Tally(states.count("fail"), states.count("pass"), tuple(forks))


def _seen(read: Sequence[_Read], tally: Tally) -> Seen:
    states, samples = zip(*read, strict=True)
    state = next(state for state in _PRECEDENCE if state in states)
    return Seen(state, samples[states.index(state)], samples, states.count("fail"), tally)


def _read(
    sample: Sample, found: Sequence[Signature], symptoms: Sequence[Signature], *, too_old: bool
) -> _Read:
    """The state of one run, and the run as the answer should describe it. `found` is the symptom in it."""
    if found:
        if found[0] is not sample.failures[0]:
            sample = replace(sample, signature=found[0], reason=found[0].with_origin)
        return "fail", sample
    if sample.verdict == "skip":
        return "skip", sample
    tests = {symptom.test for symptom in symptoms}
    left_out = sorted(tests - {"", *sample.passed_tests})
    if sample.verdict == "pass":
        if left_out and not sample.signature:  # with a signature, the test ran and its failure was accepted
            return "skip", replace(sample, verdict="skip", reason=did_not_run(left_out[0]))
        return "pass", sample
    if too_old:
        return "absent", sample
    its_tests_passed = bool(tests) and "" not in tests and not left_out
    in_its_place = any(same_statement(each, symptom) for each in sample.failures for symptom in symptoms)
    return "variant" if its_tests_passed or in_its_place else "other", sample
