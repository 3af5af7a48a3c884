"""The judge that tells environments apart by what the script prints, logs and writes."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from farm.execution.plans import Request
from farm.model.cell import Cell, Lock
from farm.model.finding import Finding, Transition
from farm.model.units import listing
from farm.model.values import Tolerance, ValueHistory, VersionValues
from farm.model.versions import minor_of
from farm.oracles.values.history import NO_VALUES, Observed, apart, history_of
from farm.search.axis import Axis
from farm.search.evidence import Line, Need
from farm.search.judge import NoDifference
from farm.search.readings import RUNS_BESIDE_A_CHANGE, Reading, ReadingEvidence, ReadingJudge
from farm.search.values.runs import comparable_results, observed_in
from farm.subjects import SUBJECTS

_SEED_CALLS = (
    *(call for subject in SUBJECTS.values() for call in subject.seed_calls),
    (r"(?m)^\s*(?:import|from) random\b", "random.seed(0)"),
)


@dataclass(frozen=True)
class ValueJudge(ReadingJudge):
    """It reads all the runs of an environment together, because what differs between them is noise."""

    tolerance: Tolerance

    @property
    def symptom(self) -> str:
        return f"a change of the values ({self.tolerance})"

    def read(self, wanted: Mapping[str, tuple[Cell | Lock, int]]) -> dict[str, Reading]:
        runner, scenario = self.runner, self.runner.scenario
        requests = [Request(scenario, target, max(runs, runner.repeat)) for target, runs in wanted.values()]
        readings = {}
        for name, results in zip(wanted, comparable_results(runner, requests), strict=True):
            last = results[-1]
            last.raise_if_error()
            observed = observed_in(runner, name, results, scenario.code, self.tolerance)
            need = last.run.outcome.unmet_need if last.verdict != "pass" else None
            readings[name] = Reading(observed.summary, observed, need)
        return readings

    def agree(self, one: Observed, other: Observed) -> bool:
        assert one.values and other.values
        return not apart(one.values, other.values, self.tolerance)

    def evidence(self, axis: Axis) -> "ValueEvidence":
        return ValueEvidence(self, axis)

    def with_history(self, finding: Finding, axis: Axis, runs: Mapping[str, int]) -> Finding:
        """Adds the values of these versions to a finding that has none of its own."""
        evidence = self.evidence(replace(axis, versions=finding.versions))
        evidence.gather(Need("further", dict(runs)))
        return replace(
            finding, values=evidence.history((step.before, step.after) for step in finding.transitions)
        )

    def complete(self, finding: Finding, axis: Axis) -> Finding:
        """A finding about commits is joined from several searches, each of which had its own groups."""
        if not finding.commits:
            return finding
        return self.with_history(finding, axis, {point.version: len(point.runs) for point in finding.points})

    def no_difference(self, good: Reading, bad: Reading) -> NoDifference | None:
        sides: list[Observed] = [good.value, bad.value]
        if all(side.values and side.values.is_empty for side in sides):
            return NoDifference(NO_VALUES)
        found = super().no_difference(good, bad)
        if not (found and found.proven):
            return found
        both = history_of(ValueHistory(self.runner.scenario.name, self.tolerance, ()), sides)
        where = ", where they could be compared" if both.gaps else ""
        reason = f"both give the same values ({self.tolerance}){where}"
        return NoDifference(reason, proven=not both.gaps, gaps=both.gaps, notes=both.notes)


class ValueEvidence(ReadingEvidence):
    judge: ValueJudge

    def history(self, pairs: Iterable[tuple[str, str]] | None = None) -> ValueHistory:
        """Its changes are between `pairs`, or else between neighbours."""
        scenario, axis = self.runner.scenario, self.axis
        blank = ValueHistory(scenario.name, self.judge.tolerance, (), package=axis.base.package)
        observed = [self.readings[each].value for each in axis.versions if each in self.readings]
        return history_of(replace(blank, axis=axis.name or None, seed=scenario.seed), observed, pairs)

    def grouped(self) -> Sequence[VersionValues]:
        summaries = self.history().versions
        self.is_hopeless = any(each.has_nothing for each in summaries)
        return summaries

    def described(self, step: Transition) -> Transition:
        """The history has the distances, and the version that they are measured from."""
        return step

    def notes(self) -> Iterator[str]:
        """The history has them."""
        yield from ()

    def last_needs(self) -> Iterator[Need]:
        """A value can also change in the nightlies, and change back before the release."""
        yield from super().last_needs()
        if not self.boundaries(self.axis.main):
            for _, nightlies in groupby(self.axis.nightlies, minor_of):
                first, *others = nightlies
                yield Need("further", dict.fromkeys((first, *others[-1:]), 1))

    def finding(self, lines: Sequence[Line]) -> Finding:
        finding = super().finding(lines)
        history = self.history((step.before, step.after) for step in finding.transitions)
        history = replace(history, notes=(*history.notes, *self.advice()))
        if history.gaps and not finding.transitions:
            finding = replace(finding, conclusion="inconclusive")
        notes = [*history.notes, *finding.notes]
        untested = [each for each in self.axis.nightlies if not self.runs(each)]
        if untested and finding.conclusion == "never":
            notes.append(
                f"{len(untested)} of the {len(self.axis.nightlies)} nightlies were not run, and a value can"
                " change and change back between those that were."
            )
        return replace(finding, values=history, notes=tuple(notes), gaps=history.gaps)

    def advice(self) -> Iterator[str]:
        """How to make an unstable script steady. A seed is advised only after it was seen to help."""
        unstable = [each.version for each in self.summaries.values() if each.state == "unstable"]
        if not unstable:
            return
        scenario, newest = self.runner.scenario, unstable[-1]
        if scenario.seed is None:
            seeded = replace(self.judge, runner=self.runner.of(replace(scenario, seed=0)))
            tried = seeded.read({newest: (self.axis.target(newest), RUNS_BESIDE_A_CHANGE)})
            if tried[newest].summary.state == "steady":
                calls = [f"`{call}`" for use, call in _SEED_CALLS if re.search(use, scenario.code)]
                in_script = f", or make the script call {listing(calls)} first" if calls else ""
                yield f"With `--seed 0`, {newest} is the same in every run. Add that flag{in_script}."
                return
        yield (
            f"{newest} is unstable even with `--seed {scenario.seed or 0}`. Look for threads, or for"
            " a source of chance that takes no seed. If only the last digits differ, raise --rtol."
        )
