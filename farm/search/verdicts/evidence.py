"""A search by verdicts: how many runs it takes to be sure, when the symptom may not show every time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from farm.execution.runner import Runner
from farm.model.finding import Change, Finding, Point
from farm.model.verdict import Result
from farm.oracles.same_failure import same_failure
from farm.search.axis import Axis
from farm.search.bisecting import Bisecting
from farm.search.evidence import DECISIVE, VERDICT_OF, Boundary, Line, Need, State, Wanted
from farm.search.verdicts.absence import second_look
from farm.search.verdicts.finding import concluded, why_absent
from farm.search.verdicts.flakiness import may_be_flaky
from farm.search.verdicts.odds import (
    DOUBT,
    DOUBT_WITHOUT_A_REPORT,
    FAILURES_TO_RATE,
    FAILURES_TO_TRUST,
    MOST_RUNS,
    RUNS_TO_RULE_OUT,
    RUNS_TO_SHOW,
)
from farm.search.verdicts.states import States

_AIM = 0.6  # a run tells most at a version with this chance of being affected
_CHANGES: dict[tuple[State | None, State | None], Change] = {
    ("pass", "fail"): "introduced",
    ("fail", "pass"): "fixed",
}


class VerdictEvidence(Bisecting):
    def __init__(self, runner: Runner, axis: Axis, results: dict[str, list[Result]] | None = None) -> None:
        """It starts with `results`, or else with the stored ones."""
        super().__init__(runner, axis, str(runner.scenario.rule))
        self.results = results or {version: runner.known(axis.target(version)) for version in axis.versions}
        self._may_be_flaky = may_be_flaky(runner.scenario)
        self.update()

    def gather(self, need: Need) -> None:
        found = self.runner.sample((self.axis.target(version), runs) for version, runs in need.runs.items())
        self.results.update(zip(need.runs, found, strict=True))
        self.update()

    def update(self) -> None:
        self.states = States(self.results, self.axis, self.runner.scenario)
        self._odds = self.states.odds
        self.is_flaky = self._odds.flaky

    def runs(self, version: str) -> int:
        return len(self.results[version])

    def state(self, version: str) -> State | None:
        return self.states.of[version].state if self.results[version] else None

    def alike(self, one: str, other: str) -> bool:
        first, second = self.states.of[one], self.states.of[other]
        if first.state == second.state and first.state in ("other", "variant"):
            return same_failure(first.shown.signature, second.shown.signature)
        return first.state == second.state

    def change(self, before: str, after: str) -> Change | None:
        return _CHANGES.get((self.state(before), self.state(after))) or super().change(before, after)

    def first_needs(self) -> Iterator[Need]:
        yield from super().first_needs()
        yield Need(
            "narrowing", dict.fromkeys(self.having(*DECISIVE, "other"), 1)
        )  # --repeat, for stored runs
        # The report is the best evidence of the symptom, so its version is repeated before any other.
        if self.states.learned:
            yield Need("narrowing", self._reported_again(RUNS_TO_RULE_OUT))
        elif not self._odds.failures:
            yield Need("narrowing", self._reported_again(RUNS_TO_SHOW))

    def last_needs(self) -> Iterator[Need]:
        if self._odds.failures:
            return
        if wanted := self._reported_again(RUNS_TO_RULE_OUT):
            yield Need("further", wanted)
            return
        # No report says where to look, so a flaky failure could be anywhere.
        targets = second_look(self.having("pass"), may_be_flaky=self._may_be_flaky)
        lacking = [version for version in targets if self.runs(version) < targets[version]]
        # One version is finished before the next begins, so a small cache builds no image more than twice.
        lacking.sort(key=lambda version: not self.runner.is_built(self.axis.target(version)))
        wanted, room = {}, self.runner.width
        for version in lacking:
            wanted[version] = min(targets[version], self.runs(version) + room)
            room -= wanted[version] - self.runs(version)
            if not room:
                yield Need("further", wanted)
                wanted, room = {}, self.runner.width
        yield Need("further", wanted)

    def _reported_again(self, most: int) -> Wanted:
        reported = self.axis.reported
        if not reported or self.state(reported) != "pass":
            return {}
        return {reported: min(self.runs(reported) + self.runner.width, most)}

    def repeats(self, line: Sequence[str], boundary: Boundary) -> Wanted:
        sides, odds = [line[boundary.low], line[boundary.high]], self._odds
        if boundary.change == "changed":
            return dict.fromkeys(sides, 2)
        failing, passing = sides if boundary.change == "fixed" else sides[::-1]
        runs = self.runs(failing)
        if odds.flaky and odds.failures < FAILURES_TO_RATE and runs < MOST_RUNS // 2:
            return {failing: min(runs + self.runner.width, MOST_RUNS // 2)}
        if odds.flaky:
            return self._repeats_if_flaky(self._chances(line, boundary))
        # For a crash or a hang the passing side decides, and each failing run may cost the timeout.
        short = FAILURES_TO_TRUST - odds.failures if odds.highest_rate == 1 else 0
        if short > 0 or runs < 2:
            return {failing: min(runs + max(short, 1), MOST_RUNS), passing: 2}
        chance = self._chances(line, boundary)[passing]
        return {passing: self._more(passing, chance) if chance > self._doubt else 2}

    @property
    def _doubt(self) -> float:
        return DOUBT_WITHOUT_A_REPORT if self.is_flaky and not self.axis.reported else DOUBT

    def _repeats_if_flaky(self, chances: dict[str, float]) -> Wanted:
        """Run where the outcome is least certain, until the nearest passing version is certain."""
        nearest = next(iter(chances))
        if self.runs(nearest) and (chances[nearest] <= self._doubt or self.runs(nearest) >= MOST_RUNS):
            return {nearest: 2}
        # A version that was tested has its image built, so it wins a near tie.
        version = min(chances, key=lambda each: abs(chances[each] - _AIM) + (0 if self.runs(each) else 0.15))
        if chances[nearest] < _AIM or self.runs(version) >= MOST_RUNS:
            version = nearest
        return {version: self._more(version, chances[version])}

    def _more(self, version: str, chance: float) -> int:
        """Adds as many runs as can go at once, or fewer if they should remove the doubt."""
        runs, miss, more = self.runs(version), self._odds.miss, 1
        while more < self.runner.width and chance * miss(runs + more) > self._doubt * miss(runs):
            more += 1
        return min(runs + more, MOST_RUNS)

    def _chances(self, line: Sequence[str], boundary: Boundary) -> dict[str, float]:
        """The chance that each version on the passing side is affected after all, nearest first."""
        side = line[boundary.low + 1 :] if boundary.change == "fixed" else line[: boundary.high][::-1]
        stretch, enclosed = [], False
        for version in side:
            state = self.state(version)
            if state in ("fail", "variant"):
                enclosed = state == "fail"
                break
            if state in ("pass", None):
                stretch.append(version)
        while not self.runs(stretch[-1]):
            stretch.pop()
        passes = [len(self.states.of[version].passes) if self.runs(version) else 0 for version in stretch]
        return dict(zip(stretch, self._odds.affected(passes, enclosed=enclosed), strict=True))

    def confidence(self, line: Sequence[str], boundary: Boundary) -> float | None:
        if boundary.change == "changed":
            return None
        passing = line[boundary.high if boundary.change == "fixed" else boundary.low]
        return 1 - self._chances(line, boundary)[passing]

    def point(self, version: str) -> Point:
        seen, reason = self.states.of[version], self.states.of[version].shown.reason
        if seen.state == "absent":
            reason = f"{why_absent(version, self.states)}: {reason}"
        point = Point(version, VERDICT_OF[seen.state], reason=reason, signature=seen.shown.signature)
        return replace(point, runs=seen.runs, failures=seen.failures)

    @property
    def order(self) -> list[str]:
        """By the times of the runs, so that a repeat of the search gives the same order."""
        return sorted(
            self.tested, key=lambda each: (each != self.axis.reported, self.results[each][0].run.started)
        )

    def finding(self, lines: Sequence[Line]) -> Finding:
        return concluded(super().finding(lines), self.states, self.axis.reported)

    def early_finding(self, main: Line) -> Finding | None:
        """A seeming fix may still turn out to be a test that stopped running, or another wrong value."""
        scenario, finding = self.runner.scenario, self.finding([main])
        may_change = scenario.project or scenario.rule.wrong_values
        return finding if finding.conclusion == "changes" and not may_change else None
