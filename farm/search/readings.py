"""The base of any judge that reads one value from each run, and asks whether the values agree.

A subclass needs only `symptom` and `value_of`. It then works on every axis, and in blame and explain.
"""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

from farm.execution.runner import Runner
from farm.model.cell import Cell, Lock
from farm.model.errors import SetupError
from farm.model.finding import Finding, Point, Transition
from farm.model.units import listing
from farm.model.values import VersionValues
from farm.model.verdict import Likeness, Result
from farm.oracles.same_failure import lacks_api
from farm.search.axis import Axis
from farm.search.bisecting import Bisecting
from farm.search.evidence import VERDICT_OF, Boundary, Evidence, Line, Need, State, Wanted
from farm.search.judge import Difference, Judge, NoDifference

RUNS = 2  # of each version, so that it can be compared with itself
RUNS_BESIDE_A_CHANGE = 4
_RUNS_AGAINST_CHANCE = 16  # beside a change, if the runs of an unstable version were seen to agree by chance
_MOST_RUNS = 4 * _RUNS_AGAINST_CHANCE  # the clocks of a cluster's hosts may not agree
_MOST_SCANNED = 64  # if no change is found in a range of up to so many versions, all of them are run


@dataclass(frozen=True)
class Reading:
    """What the runs of one environment gave."""

    summary: VersionValues  # its state is steady, unstable, fails, too old or skip
    value: Any = None  # of the first run
    unmet_need: str | None = None  # what the script lacked, such as a module, and how to add it


def _refuse_unmet_need(readings: Iterable[Reading]) -> None:
    """If the script lacks something in every environment so far, it is the script's fault."""
    needs = [each.unmet_need for each in readings]
    if len(needs) > 1 and all(needs):
        raise SetupError(needs[-1])


def keeping_values(runner: Runner) -> Runner:
    """Its runs keep the small files that the script writes, in `outcome.saved`."""
    return runner.of(replace(runner.scenario, keeps_values=True))


class ReadingJudge(Judge):
    no_value = "no value"  # how an answer describes a run for which `value_of` gives None

    @property
    @abstractmethod
    def symptom(self) -> str:
        """What the search looks for, such as "a change of the size of model.bin"."""

    def value_of(self, result: Result) -> Any:
        """The value of a run that passed. None means that it has none, which differs from every value."""
        raise NotImplementedError

    def agree(self, one: Any, other: Any) -> bool:
        """Whether two values count as the same."""
        return bool(one == other)

    def read(self, wanted: Mapping[str, tuple[Cell | Lock, int]]) -> dict[str, Reading]:
        """`wanted` gives each environment a name, with its number of runs."""
        found = self.runner.sample(wanted.values())
        return {name: self._reading(name, results) for name, results in zip(wanted, found, strict=True)}

    def _reading(self, name: str, results: Sequence[Result]) -> Reading:
        blank = VersionValues(name, "skip", tuple(result.run.id for result in results))
        if failed := next((result for result in results if result.verdict != "pass"), None):
            judgement = failed.judgement
            if failed.verdict != "skip":
                lacking = [lacks_api(each, self.runner.scenario.code) for each in judgement.failures]
                is_too_old = bool(lacking) and all(lacking)
                blank = replace(blank, state="too old" if is_too_old else "fails")
            return Reading(replace(blank, reason=judgement.reason), unmet_need=failed.run.outcome.unmet_need)
        values = [
            self.value_of(replace(each, run=self.runner.store.with_output(each.run))) for each in results
        ]
        agreeing = [self._agree(*pair) for pair in combinations(values, 2)]
        if all(agreeing):
            reason = self.no_value if values[0] is None else str(values[0])
            return Reading(replace(blank, state="steady", reason=reason), values[0])
        reason = "the value differs from run to run"
        return Reading(replace(blank, state="unstable", reason=reason, is_chance=any(agreeing)), values[0])

    def _agree(self, one: Any, other: Any) -> bool:
        if one is None or other is None:
            return one is other
        return self.agree(one, other)

    def alike(self, one: Reading, other: Reading) -> bool:
        if one.summary.state == other.summary.state == "steady":
            return self._agree(one.value, other.value)
        return one.summary.state == other.summary.state

    def evidence(self, axis: Axis) -> Evidence:
        return ReadingEvidence(self, axis)

    def compare(self, good: Lock, bad: Lock, *, any_failure: bool = False) -> Difference | NoDifference:
        def read_both(runs: int) -> list[Reading]:
            return list(self.read({"the good side": (good, runs), "the bad side": (bad, runs)}).values())

        first, second = read_both(RUNS_BESIDE_A_CHANGE)
        _refuse_unmet_need([first, second])
        quick, usual, sure = RUNS, RUNS, RUNS_BESIDE_A_CHANGE
        if first.summary.is_chance or second.summary.is_chance:
            first, second = read_both(_RUNS_AGAINST_CHANCE)
            quick = usual = sure = _RUNS_AGAINST_CHANCE
        elif first.summary.state == second.summary.state == "steady":
            quick = 1
        if reason := self.no_difference(first, second):
            return reason

        def like(lock: Lock, runs: int) -> Likeness:
            """Any values other than the good ones are bad, because several packages may each change them."""
            seen = self.read({"the mix": (lock, runs)})["the mix"]
            if self.alike(first, seen):
                return "pass"
            if runs < usual and not self.alike(second, seen):  # fewer runs do only if they match a side
                return like(lock, usual)
            if seen.summary.state == second.summary.state:
                return "fail"
            return "skip" if seen.summary.state == "skip" else "other"

        def prepare(once: Sequence[Lock], surely: Sequence[Lock]) -> None:
            self.runner.sample([*((lock, quick) for lock in once), *((lock, sure) for lock in surely)])

        return Difference(
            self.symptom,
            lambda lock: like(lock, usual),
            lambda lock: like(lock, sure),
            cured="gives the values of the good one",
            prepare=prepare,
            width=self.runner.width,
            quickly_like=lambda lock: like(lock, quick),
        )

    def no_difference(self, good: Reading, bad: Reading) -> NoDifference | None:
        for side, seen in (("good", good.summary), ("bad", bad.summary)):
            if seen.state == "skip":
                return NoDifference(f"the {side} environment cannot be tested: {seen.reason}")
        if {good.summary.state, bad.summary.state} <= {"fails", "too old"}:
            return NoDifference(f"the script fails in both, so it gives no values: {bad.summary.reason}")
        if not self.alike(good, bad):
            return None
        if good.summary.state == "unstable":
            return NoDifference("in both, the values differ from run to run: add --seed 0")
        if good.value is None:
            return NoDifference(f"both give {self.no_value}")
        shown = listing(list(dict.fromkeys([good.summary.reason, bad.summary.reason])))
        return NoDifference(f"the two agree: {shown}", proven=True)


class ReadingEvidence(Bisecting):
    def __init__(self, judge: ReadingJudge, axis: Axis) -> None:
        super().__init__(judge.runner, axis, judge.symptom)
        self.judge, self.fewest_runs = judge, max(RUNS, judge.runner.repeat)
        self.readings: dict[str, Reading] = {}  # in the order in which they first ran
        self.summaries: dict[str, VersionValues] = {}  # in the order of the axis

    def gather(self, need: Need) -> None:
        self.readings |= self.judge.read({v: (self.axis.target(v), runs) for v, runs in need.runs.items()})
        _refuse_unmet_need(self.readings.values())
        self.summaries = {each.version: each for each in self.grouped()}

    def grouped(self) -> Sequence[VersionValues]:
        """A version joins a group if it agrees with all its versions, so that a slow drift shows."""
        groups, summaries = list[list[Reading]](), []
        for reading in (self.readings[each] for each in self.axis.versions if each in self.readings):
            if reading.summary.state != "steady":
                summaries.append(reading.summary)
                continue
            agreeing = (group for group in groups if all(self.judge.alike(each, reading) for each in group))
            if not (group := next(agreeing, [])):
                groups.append(group)
            group.append(reading)
            summaries.append(replace(reading.summary, group=groups.index(group)))
        return summaries

    @property
    def order(self) -> list[str]:
        return list(self.readings)

    def runs(self, version: str) -> int:
        return len(self.summaries[version].runs) if version in self.summaries else 0

    def state(self, version: str) -> State | None:
        if version not in self.summaries:
            return None
        state = self.summaries[version].state
        if state == "too old":
            # If an older release has the name that this one lacks, the name was removed.
            older = (
                each
                for each in self.summaries.values()
                if self.axis.place[each.version] < self.axis.place[version]
            )
            return "absent" if all(each.state in ("too old", "skip") for each in older) else "fail"
        if state == "fails":
            return "fail"
        return "skip" if state == "skip" else "pass"

    def alike(self, one: str, other: str) -> bool:
        return self.summaries[one].behaves_like(self.summaries[other])

    def repeats(self, line: Sequence[str], boundary: Boundary) -> Wanted:
        """A script with few possible results can give the same one twice, and another one twice elsewhere."""
        by_chance = any(each.is_chance for each in self.summaries.values())
        enough = _RUNS_AGAINST_CHANCE if by_chance else RUNS_BESIDE_A_CHANGE
        before, after = self.summaries[line[boundary.low]], self.summaries[line[boundary.high]]
        wanted = {}
        for side, other in ((before, after), (after, before)):
            if side.state == "unstable":
                wanted[side.version] = RUNS_BESIDE_A_CHANGE
            elif side.state == "steady" and len(side.runs) < enough:
                wanted[side.version] = enough
            elif side.state == "steady" and side.ran_between[1] < other.ran_between[0]:
                # All its runs came before those of the other side, so the clock may be what changed.
                wanted[side.version] = min(len(side.runs) + 1, _MOST_RUNS)
        return wanted

    def last_needs(self) -> Iterator[Need]:
        """A value can change in one patch and change back in the next."""
        lines = (self.axis.main, *self.axis.patches.values())
        if len(self.axis.releases) <= _MOST_SCANNED and not any(map(self.boundaries, lines)):
            untested = [version for version in self.axis.releases if not self.runs(version)]
            yield Need("further", dict.fromkeys(untested[-2 * self.runner.width :], 1))

    def point(self, version: str) -> Point:
        summary, verdict = self.summaries[version], VERDICT_OF[self.state(version) or "skip"]
        failures = len(summary.runs) if verdict == "fail" else 0
        return Point(
            version, verdict, reason=summary.reason, runs=summary.runs, failures=failures, group=summary.group
        )

    def finding(self, lines: Sequence[Line]) -> Finding:
        finding = super().finding(lines)
        finding = replace(
            finding, transitions=tuple(map(self.described, finding.transitions)), notes=tuple(self.notes())
        )
        if finding.transitions:
            return replace(finding, conclusion="changes")
        given = [each for each in self.summaries.values() if each.state not in ("skip", "too old")]
        if len(given) < 2 or any(
            each.group != 0 or self.readings[each.version].value is None for each in given
        ):
            return finding
        if untested := {*self.axis.releases} - {*self.summaries}:
            note = (
                f"{len(untested)} of the {len(self.axis.releases)} versions were not run, and a value can"
                " change and change back between those that were. Add --survey all to run them all."
            )
            finding = replace(finding, notes=(*finding.notes, note))
        return replace(finding, conclusion="never")

    def described(self, step: Transition) -> Transition:
        """If the two sides agree with each other, the change is a drift from an older version."""
        after, group = self.readings[step.after], self.summaries[step.before].group
        if not self.judge.alike(self.readings[step.before], after):
            return step
        older = (self.readings[each.version] for each in self.summaries.values() if each.group == group)
        start = next((each.summary for each in older if not self.judge.alike(each, after)), None)
        if start is None:
            return step
        return replace(
            step, notes=(*step.notes, f"small changes add up from {start.version}: {start.reason}")
        )

    def notes(self) -> Iterator[str]:
        """Why versions have no steady value."""
        by_reason: dict[str, list[str]] = {}
        for version, summary in self.summaries.items():
            if summary.state in ("skip", "unstable") or summary.reason == self.judge.no_value:
                by_reason.setdefault(summary.reason, []).append(version)
        for reason, versions in by_reason.items():
            yield f"On {listing(versions, 3)}: {reason}."
