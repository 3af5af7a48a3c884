"""The state of each version, from the results of all. A later run can change the symptom, and every state."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from farm.model.errors import SetupError
from farm.model.scenario import Scenario
from farm.model.signature import Signature
from farm.model.verdict import Judgement, Result
from farm.oracles.judgement import did_not_run
from farm.oracles.same_failure import (
    lacks_api,
    learn_symptom,
    same_but_for_its_message,
    same_failure,
    same_statement,
    shows,
)
from farm.search.axis import Axis
from farm.search.evidence import State
from farm.search.verdicts.odds import Odds

_PRECEDENCE: tuple[State, ...] = ("fail", "pass", "variant", "other", "absent", "skip")


@dataclass(frozen=True)
class VersionState:
    state: State
    shown: Judgement  # of a run that is in this state, as the answer should describe it
    runs: tuple[str, ...]  # ids, with that run first
    failures: int
    passes: tuple[str, ...]  # the ids of the runs that passed


def unmet_need(result: Result, scenario: Scenario) -> str | None:
    """What the script lacked. None if the user said that this very failure is the symptom, or accepted it."""
    is_named = result.verdict == "fail" and any(pattern.match for pattern in scenario.rule.symptom)
    return None if is_named or result.verdict == "pass" else result.run.outcome.unmet_need


class States:
    """If the scenario names no symptom, any failure arrives as `fail`, and one is taken as the symptom."""

    def __init__(self, results: Mapping[str, Sequence[Result]], axis: Axis, scenario: Scenario) -> None:
        self._results = {version: results[version] for version in axis.versions if results.get(version)}
        self._axis, self._scenario, self._learns = axis, scenario, not scenario.rule.symptom
        modules = (content for name, content in scenario.files.items() if name.endswith(".py"))
        self._code = "\n".join([scenario.code, *(content.decode(errors="replace") for content in modules)])
        self._refuse_unmet_need()
        self._too_old = self._versions_too_old()
        self.learned_at, self.learned = self._symptom() if self._learns else (None, None)
        found = self._symptoms_of_each_run()
        every = (signature for runs in found.values() for own in runs for signature in own)
        self._symptoms = list({(each, each.where, each.path): each for each in every}.values())
        self.of = {version: self._state(version, found[version]) for version in self._results}
        # Dates that resolve to one lock share their runs, which count once.
        fullest_last = sorted(self._results, key=lambda version: len(self._results[version]))
        distinct = {self._results[version][0].run.id: self.of[version] for version in fullest_last}
        counts = ((each.failures, len(each.passes)) for each in distinct.values() if each.failures)
        self.odds = Odds.from_counts(counts, self._symptoms)

    def _lacks_api(self, result: Result) -> bool:
        failures = result.judgement.signatures
        return bool(failures) and all(lacks_api(each, self._code) for each in failures)

    def _refuse_unmet_need(self) -> None:
        """Stop if the script lacks a module, file or input, unless a version passes or is only too old."""
        if not self._axis.main or self._axis.main[-1] not in self._results:
            return
        ran = [version for version, results in self._results.items() if results[0].verdict != "skip"]
        if any(result.verdict == "pass" for version in ran for result in self._results[version]):
            return
        for version in reversed(ran):
            results = self._results[version]
            needs = [unmet_need(each, self._scenario) for each in results]
            may_be_too_old = version not in (ran[-1], self._axis.reported) and self._lacks_api(results[0])
            if all(needs) and not may_be_too_old:
                raise SetupError.of(needs[0])

    def _versions_too_old(self) -> set[str]:
        """The versions before the first pass that lack the API. After a pass, a missing API is a bug."""
        lacking = {}
        for version, results in self._results.items():
            if any(result.verdict == "pass" for result in results):
                break
            if all(map(self._lacks_api, results)):
                lacking[version] = results[0].judgement.signature
        if self._learns and self._axis.reported in lacking:  # the report is about that very name
            return {each for each in lacking if not same_failure(lacking[self._axis.reported], lacking[each])}
        return set(lacking)

    def _symptom(self) -> tuple[str | None, Signature | None]:
        """The reported version's failure, else the newest release's, else the newest nightly's."""
        axis = self._axis
        ranked = sorted(self._results, key=lambda each: (each == axis.reported, each not in axis.nightlies))
        for version in reversed(ranked):
            failing = [_failures(each) for each in self._results[version] if each.verdict == "fail"]
            if any(failing) and version not in self._too_old:
                firsts = (results[0] for results in self._results.values())
                ran = (each for each in firsts if each.verdict != "skip" and not self._lacks_api(each))
                return version, learn_symptom(list(filter(None, failing)), [_failures(each) for each in ran])
        return None, None

    def _symptoms_of_each_run(self) -> dict[str, list[list[Signature]]]:
        learned = self.learned
        is_same: Callable[[Signature, Signature], bool] = same_failure
        # A message that changes from run to run of one version holds something random, such as a name.
        for failures in map(_failures, self._results.get(self.learned_at or "", ())):
            if (
                learned
                and not shows(failures, learned)
                and any(same_but_for_its_message(learned, f) for f in failures)
            ):
                is_same = same_but_for_its_message

        def symptoms(version: str, result: Result) -> list[Signature]:
            if result.verdict != "fail":
                return []
            if not self._learns:
                return list(_failures(result))
            if not learned or version in self._too_old:
                return []
            return [each for each in _failures(result) if is_same(learned, each)]

        return {version: [symptoms(version, each) for each in own] for version, own in self._results.items()}

    def _state(self, version: str, found: Sequence[list[Signature]]) -> VersionState:
        results = self._results[version]
        read = [self._read(result, own, version) for result, own in zip(results, found, strict=True)]
        states = [state for state, _ in read]
        place = states.index(min(states, key=_PRECEDENCE.index))
        ids = [result.run.id for result in results]
        passes = tuple(each for each, state in zip(ids, states, strict=True) if state == "pass")
        ids.insert(0, ids.pop(place))
        return VersionState(*read[place], tuple(ids), states.count("fail"), passes)

    def _read(self, result: Result, found: Sequence[Signature], version: str) -> tuple[State, Judgement]:
        """The state of one run. `found` has the symptom, if the run shows it."""
        judgement, failures = result.judgement, _failures(result)
        if found and found[0] is not failures[0]:
            return "fail", replace(judgement, signature=found[0], reason=found[0].with_origin)
        if found:
            return "fail", judgement
        if result.verdict == "skip":
            return "skip", judgement
        tests = {symptom.test for symptom in self._symptoms}
        left_out = sorted(tests - {"", *result.run.outcome.passed_tests})
        if result.verdict == "pass":
            if (
                left_out and not judgement.signature
            ):  # with a signature, the test ran and its failure was accepted
                return "skip", replace(judgement, reason=did_not_run(left_out[0]))
            return "pass", judgement
        if version in self._too_old:
            return "absent", judgement
        its_tests_passed = bool(tests) and "" not in tests and not left_out
        in_its_place = any(same_statement(each, symptom) for each in failures for symptom in self._symptoms)
        return "variant" if its_tests_passed or in_its_place else "other", judgement


def _failures(result: Result) -> tuple[Signature, ...]:
    """Every failure behind the verdict."""
    judgement = result.judgement
    return judgement.signatures or tuple(filter(None, [judgement.signature]))
