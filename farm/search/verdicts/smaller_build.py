"""A search in which a smaller build of the subject, such as `tensorflow-cpu`, finds where to look.

One run of that build gives an estimate for a version. A second run of a version is always of the real
release, and takes the place of the estimate. Both sides of a change are repeated, so both are real.
The finding is made from the real runs alone.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from farm.execution.plans import Request
from farm.execution.runner import Runner
from farm.model.cell import Cell, Lock
from farm.model.finding import Finding
from farm.model.units import listing
from farm.model.verdict import Result
from farm.oracles.same_failure import same_failure
from farm.search.axis import Axis
from farm.search.evidence import Boundary, Line, Need, State, Wanted
from farm.search.verdicts.evidence import VerdictEvidence
from farm.search.verdicts.states import States

_CLEAR: tuple[State | None, ...] = ("pass", "fail")
# The lengths of gaps, in steps on the main line. In a shorter gap around a change, a version is likely to be
# one of its sides, which need the real release anyway.
_SHORTEST_GAP = 4
# In a shorter one, the build saves less than it costs to see whether it has the symptom.
SHORTEST_GAP_TO_TRY_IT = 9


class EvidenceWithEstimates(VerdictEvidence):
    def __init__(self, runner: Runner, axis: Axis) -> None:
        self._real = VerdictEvidence(runner, axis)
        super().__init__(runner, axis, self._real.results)
        others = (version for version in axis.smaller_builds if not self._is_that_build(version))
        stored = {version: runner.known(axis.smaller_builds[version]) for version in others}
        self._estimates = {version: results[:1] for version, results in stored.items() if results}
        self._combine()

    def gather(self, need: Need) -> None:
        first_runs = [version for version, runs in need.runs.items() if runs == 1]
        gaps = {version: self._gap_to_estimate(version) for version in first_runs}
        if not self._estimates and max(gaps.values(), default=0) >= SHORTEST_GAP_TO_TRY_IT:
            self._try_the_build()
        estimated = [version for version, gap in gaps.items() if gap and self._is_trusted()]
        if self._starts_with_the_build(first_runs):
            estimated = [self.axis.main[-1]]
        self._run(
            estimated, {version: runs for version, runs in need.runs.items() if version not in estimated}
        )
        while doubtful := list(self._doubtful()):
            self._run((), dict.fromkeys(doubtful, 1))

    def needs(self, line: Line) -> Iterator[Need]:
        """The newest release goes side by side with its last patch, if it has one."""
        if line.name != "main" and line.versions[0] == self.axis.main[-1]:
            yield Need("further", {line.versions[-1]: 1, **self._real_run_of_the_newest()})
        yield from super().needs(line)

    def last_needs(self) -> Iterator[Need]:
        yield Need("further", self._real_run_of_the_newest())
        yield from super().last_needs()

    def _real_run_of_the_newest(self) -> Wanted:
        """Without it, nothing could be inferred about the releases after the last change."""
        newest = self.axis.main[-1]
        return {} if self._real.runs(newest) else {newest: 2}

    def _starts_with_the_build(self, first_runs: Sequence[str]) -> bool:
        """The oldest release has no GPU code either. If it has the symptom, the newest needs no trial."""
        oldest, newest = self.axis.main[0], self.axis.main[-1]
        if set(first_runs) != {oldest, newest} or self.axis.reported or self.tested or self._estimates:
            return False
        is_offered = newest in self.axis.smaller_builds and not self.runner.is_built(self.axis.target(newest))
        return is_offered and self._is_that_build(oldest)

    def first_target(self, version: str) -> Cell | Lock:
        is_estimated = self._gap_to_estimate(version) and self._is_trusted()
        return self.axis.smaller_builds[version] if is_estimated else super().first_target(version)

    def _gap_to_estimate(self, version: str) -> int:
        """The length of the gap that the version is in, or 0 if the real release should run."""
        axis = self.axis
        if version not in axis.smaller_builds or self._is_that_build(version) or version in self._estimates:
            return 0
        place = axis.main.index(version)
        tested = [each for each in range(len(axis.main)) if self.runs(axis.main[each])]
        low = max((each for each in tested if each < place), default=None)
        high = min((each for each in tested if each > place), default=None)
        if low is None or high is None or self.runner.is_built(axis.target(version)):
            return 0
        before, after = self.state(axis.main[low]), self.state(axis.main[high])
        is_clear = before in _CLEAR and after in _CLEAR
        return high - low if is_clear and (before == after or high - low >= _SHORTEST_GAP) else 0

    def _is_that_build(self, version: str) -> bool:
        return self.axis.smaller_builds.get(version) == self.axis.target(version)

    def _try_the_build(self) -> None:
        """On the oldest release that has the symptom, since older ones are smaller."""
        failing = [version for version in self._real.having("fail") if version in self.axis.smaller_builds]
        if self._could_help() and not self._is_trusted():
            self._run(failing[:1], {})

    def _run(self, estimated: Sequence[str], real: Wanted) -> None:
        """All go side by side. An error of the host is raised only for a real release."""
        scenario, axis = self.runner.scenario, self.axis
        requests = [Request(scenario, axis.smaller_builds[version]) for version in estimated]
        requests += (Request(scenario, axis.target(version), runs) for version, runs in real.items())
        found = self.runner.run(requests) if estimated else []
        self._estimates |= {version: own[:1] for version, own in zip(estimated, found, strict=False)}
        if real:
            self._real.gather(Need("further", real))  # it finds the runs that were just made
        self._combine()

    def _could_help(self) -> bool:
        """The answers `always` and `never` need real releases, and so does a symptom that a run may miss."""
        real, odds = self._real, self._real.states.odds
        has_a_pass = real.having("pass") or any(own[0].verdict == "pass" for own in self._estimates.values())
        return bool(has_a_pass and real.having("fail")) and not odds.flaky and odds.highest_rate == 1

    def _is_trusted(self) -> bool:
        """Both builds have shown the symptom, and they have agreed wherever both have run."""
        real = self._real
        if not self._could_help():
            return False
        compared = {version: self._estimates[version] for version in real.tested if self._has_run(version)}
        in_their_place = States(real.results | compared, self.axis, self.runner.scenario)
        ours, theirs = real.states.learned, in_their_place.learned
        if ours and not (theirs and same_failure(ours, theirs)):
            return False
        if any(in_their_place.of[version].state != real.state(version) for version in compared):
            return False
        return any(version in compared or self._is_that_build(version) for version in real.having("fail"))

    def _has_run(self, version: str) -> bool:
        return any(each.verdict not in ("skip", "error") for each in self._estimates.get(version, ()))

    def _combine(self) -> None:
        usable = filter(self._has_run, self._estimates) if self._is_trusted() else ()
        estimates: dict[str, list[Result]] = {version: self._estimates[version] for version in usable}
        self.results = {
            version: own or estimates.get(version, []) for version, own in self._real.results.items()
        }
        self.update()

    def _only_estimated(self) -> list[str]:
        return [each for each in self.axis.main if each in self._estimates and not self._real.runs(each)]

    def _doubtful(self) -> Iterable[str]:
        return (version for version in self._only_estimated() if self.state(version) not in _CLEAR)

    def repeats(self, line: Sequence[str], boundary: Boundary) -> Wanted:
        sides = (line[boundary.low], line[boundary.high])
        return (
            self._real.repeats(line, boundary)
            if all(map(self._real.runs, sides))
            else dict.fromkeys(sides, 2)
        )

    def finding(self, lines: Sequence[Line]) -> Finding:
        finding = self._real.finding(lines)
        if not (versions := list(filter(self.runs, self._only_estimated()))):
            return finding
        ((build, _),) = set(self.axis.smaller_builds[versions[0]].pins) - set(self.axis.base.pins)
        note = (
            f"To download less, farm ran {build} in place of {listing(versions)}. Those runs only showed "
            "where to look, so these releases do not count as tested."
        )
        return replace(finding, notes=(*finding.notes, note))

    def so_far(self) -> Finding:
        return self._real.so_far()
