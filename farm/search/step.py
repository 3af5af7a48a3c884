"""What a search needs next: on the main line, then in patches, then in nightlies."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum, auto
from itertools import chain

from farm.model.versions import in_order, minor_of, version_key
from farm.search.axis import Lines, Survey
from farm.search.planner import Planner, Wanted
from farm.search.probe import Probe
from farm.search.verdicts.absence import second_look
from farm.search.verdicts.boundaries import boundaries
from farm.search.verdicts.evidence import DECISIVE, Evidence
from farm.search.verdicts.odds import DOUBT, DOUBT_WITHOUT_A_REPORT, RUNS_TO_RULE_OUT

_FIRST_REPEATS = 12  # runs of a reported version that passes, before the search looks elsewhere


@dataclass(frozen=True)
class Question:
    learn: bool = True  # no symptom was named
    reported: str | None = None
    survey: Survey | None = None
    repeat: int = 1  # the fewest runs at each version tested
    thrifty: bool = True  # build at most log2(n) + 4 images, even if cores are idle
    forks: bool = False  # whether the probe can fork runs


class Stage(IntEnum):
    NARROWING = auto()
    CONFIRMING = auto()
    FURTHER = auto()  # looking for more changes on the main line
    PATCHES = auto()
    NIGHTLIES = auto()
    RULING_OUT = auto()


@dataclass(frozen=True)
class Need:
    stage: Stage
    more: Wanted  # how many runs to add to each version
    must_be_fresh: bool = False


class Step:
    """Chooses the lines to search and the next runs, from the results so far."""

    def __init__(self, lines: Lines, probe: Probe, question: Question, evidence: Evidence) -> None:
        self.lines, self.probe, self.question, self._evidence = lines, probe, question, evidence
        self.view = evidence.view()
        self.main = self._main_line()
        self.changes = boundaries(self.main, self.view)
        self.need = next((need for need in self._needs() if need.more), None)

    def _needs(self) -> Iterator[Need]:
        view, reported, unmet = self.view, self.view.reported, self._first_unmet
        yield Need(Stage.NARROWING, unmet([dict.fromkeys(self._starts(), 1)]))
        # Stored versions need `repeat` runs too.
        yield Need(Stage.NARROWING, unmet([dict.fromkeys(view.having(*DECISIVE, "other"), 1)]))
        passes = reported is not None and view.state(reported) == "pass"
        if reported and passes and (view.learned or not view.odds.failures):
            most = RUNS_TO_RULE_OUT if view.learned else _FIRST_REPEATS
            yield Need(Stage.NARROWING, unmet([self._again(reported, most)]))
        if self.main:
            planner = self._planner(self.main, self.lines.landmarks)
            yield Need(Stage.NARROWING, unmet(planner.narrowing()))
            yield Need(Stage.CONFIRMING, unmet(planner.confirming()))
            yield Need(Stage.CONFIRMING, self._proofs(self.main), must_be_fresh=True)
            yield Need(Stage.FURTHER, unmet(planner.looking_further()))
        # No minor's patches depend on another's, so they are probed side by side.
        patches = [self.lines.patches[minor] for minor in self._patched()]
        each = (unmet(self._plan(line, () if self.changes else line)) for line in patches)
        yield Need(Stage.PATCHES, {version: runs for wanted in each for version, runs in wanted.items()})
        for line in patches:
            yield Need(Stage.PATCHES, self._proofs(line), must_be_fresh=True)
        for window in self._nightly_lines():
            yield Need(Stage.NIGHTLIES, unmet(self._plan(window, ())))
            yield Need(Stage.NIGHTLIES, self._proofs(window), must_be_fresh=True)
        if not view.odds.failures:
            if reported and passes:
                yield Need(Stage.RULING_OUT, unmet([self._again(reported, RUNS_TO_RULE_OUT)]))
            else:  # no report says where to look, so a flaky failure could be anywhere
                yield Need(Stage.RULING_OUT, unmet(second_look(view, self.probe.width, self.probe.ready)))

    def _first_unmet(self, requests: Iterable[Wanted]) -> Wanted:
        """The runs to add for the first request that is not met."""
        for asked in requests:
            totals = {
                each: max(runs - self._forked(each), self.question.repeat) for each, runs in asked.items()
            }
            if lacking := self._evidence.lacking(totals):
                return {version: total - self.fresh(version) for version, total in lacking.items()}
        return {}

    def fresh(self, version: str) -> int:
        return len(self._evidence.samples.get(version, ()))

    def _forked(self, version: str) -> int:
        return self.view.runs(version) - self.fresh(version)

    def _proofs(self, line: Sequence[str]) -> Wanted:
        """Fresh runs where only forked ones have failed, unless the versions on both sides fail anyway."""
        view = self.view
        tested = [version for version in line if view.state(version) in DECISIVE]
        fails = [False, *(view.state(version) == "fail" for version in tested), False]
        for place, version in enumerate(tested):
            room = view.forks.runs_to_prove(view.seen[version].tally) - self.fresh(version)
            if room > 0 and not all(fails[place : place + 3]):
                return {version: min(room, self.probe.width)}
        return {}

    def _planner(self, line: Sequence[str], landmarks: Iterable[str]) -> Planner:
        probe, view, question = self.probe, self.view, self.question
        doubt = DOUBT_WITHOUT_A_REPORT if view.odds.flaky and not view.reported else DOUBT
        return Planner(line, view, probe.width, probe.ready, frozenset(landmarks), question.thrifty, doubt)

    def _plan(self, line: Sequence[str], landmarks: Iterable[str]) -> Iterator[Wanted]:
        planner = self._planner(line, landmarks)
        return chain(planner.narrowing(), planner.confirming(), planner.looking_further())

    def _again(self, version: str, most: int) -> Wanted:
        return {version: min(self.view.runs(version) + self.probe.width, most)}

    def _starts(self) -> list[str]:
        lines, reported = self.lines, self.view.reported
        starts = [reported, *lines.patches.get(lines.line_of(reported), ())[:1]] if reported else []
        surveyed = {None: (), "minors": lines.landmarks, "all": lines.releases}[self.question.survey]
        return [*starts, *lines.main[-1:], *lines.main[:1], *surveyed]

    def _main_line(self) -> Sequence[str]:
        """If the first release of a minor gives no answer, its first patch that gives one is added."""
        stand_ins = [
            next((patch for patch in line if self.view.state(patch) in DECISIVE), line[0])
            for line in self.lines.patches.values()
            if self.view.state(line[0]) not in (None, *DECISIVE)
        ]
        return in_order([*self.lines.main, *stand_ins]) if stand_ins else self.lines.main

    def searched(self) -> Iterator[tuple[str, Sequence[str]]]:
        if self.main:
            yield "main", self.main
        yield from ((minor, self.lines.patches[minor]) for minor in self._patched())
        yield from (("nightly", line) for line in self._nightly_lines())

    def _patched(self) -> list[str]:
        """The minors around each change, the newest, and those whose patches have a result already."""
        patches, main = self.lines.patches, self.lines.main
        if not patches:
            return []
        minors = [minor_of(version) for version in main]
        wanted = {minors[-1], *(minor for minor, line in patches.items() if self._tested_patch(line))}
        for change in self.changes:
            wanted |= {minor_of(version) for version in self.main[change.low : change.high + 1]}
            # A fix that was backported to one minor may have gone further back.
            place = minors.index(minor_of(self.main[change.low]))
            while place and boundaries(patches.get(minors[place], ()), self.view):
                place -= 1
                wanted.add(minors[place])
        return [minor for minor in patches if minor in wanted]

    def _tested_patch(self, line: Sequence[str]) -> bool:
        """Whether a patch has a result that the main line does not already imply."""
        state = self.view.state
        for patch in line[1:]:
            if state(patch) in DECISIVE:
                older = [state(each) for each in self.main if version_key(each) < version_key(patch)]
                known = [each for each in older if each in DECISIVE]
                if patch == self.view.reported or known[-1:] != [state(patch)]:
                    return True
        return False

    def _nightly_lines(self) -> list[Sequence[str]]:
        """The nightlies before each change, and those after the newest release."""
        nightlies = self.lines.nightlies
        if not nightlies or not self.main:
            return [nightlies] if nightlies else []
        windows: list[Sequence[str]] = []
        for change in self.changes:
            before, after = (version_key(self.main[place]) for place in (change.low, change.high))
            places = [place for place, each in enumerate(nightlies) if before < version_key(each) < after]
            if places:  # from the last one before the older release's branch was cut
                windows.append(nightlies[max(places[0] - 1, 0) : places[-1] + 1])
        later = [each for each in nightlies if version_key(each) > version_key(self.lines.releases[-1])]
        return [*windows, [self.main[-1], *later]] if later else windows
