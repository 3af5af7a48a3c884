"""Finds where a symptom appears or disappears: on the main line, then in patches, then in nightlies."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from farm.model.finding import Finding
from farm.model.versions import in_order, minor_of, version_key
from farm.search.absence import second_look
from farm.search.boundaries import boundaries
from farm.search.conclusion import conclude
from farm.search.evidence import DECISIVE, Evidence, View
from farm.search.lines import Lines
from farm.search.odds import DOUBT, DOUBT_WITHOUT_A_REPORT, RUNS_TO_RULE_OUT
from farm.search.planner import Planner, Wanted
from farm.search.probe import Probe

Survey = Literal["minors", "all"]

_FIRST_REPEATS = 12  # runs of a reported version that passes, before the search looks elsewhere


@dataclass(frozen=True)
class Question:
    learn: bool = True  # no symptom was named
    reported: str | None = None
    survey: Survey | None = None
    repeat: int = 1  # the fewest runs at each version tested
    thrifty: bool = True  # build at most log2(n) + 4 images, even if cores are idle


def search(
    blank: Finding,
    lines: Lines,
    probe: Probe,
    question: Question,
    watch: Callable[[View], None] | None = None,
) -> Finding:
    """Fills in `blank`, which names the scenario, the axis and the device."""
    reported = question.reported if question.reported in lines.versions else None
    evidence = Evidence(probe, lines, learn=question.learn, reported=reported)

    def first_unmet(requests: Iterable[Wanted]) -> Wanted:
        for asked in requests:
            if lacking := evidence.lacking({each: max(n, question.repeat) for each, n in asked.items()}):
                return lacking
        return {}

    while True:
        view = evidence.view()
        if watch:
            watch(view)
        step = _Step(lines, probe, question, view)
        wanted = first_unmet(step.requests(first_unmet))
        if not wanted:
            return conclude(blank, lines, list(step.searched()), view, evidence.order)
        evidence.gather(wanted)


class _Step:
    """Chooses the lines to search and the next runs, from the results so far."""

    def __init__(self, lines: Lines, probe: Probe, question: Question, view: View) -> None:
        self.lines, self.probe, self.question, self.view = lines, probe, question, view
        self.main = self._main_line()
        self.changes = boundaries(self.main, view)

    def requests(self, first_unmet: Callable[[Iterable[Wanted]], Wanted]) -> Iterator[Wanted]:
        view, reported = self.view, self.view.reported
        yield dict.fromkeys(self._starts(), 1)
        yield dict.fromkeys(view.having(*DECISIVE, "other"), 1)  # stored versions need `repeat` runs too
        passes = reported is not None and view.state(reported) == "pass"
        if reported and passes and (view.learned or not view.odds.failures):
            yield self._again(reported, RUNS_TO_RULE_OUT if view.learned else _FIRST_REPEATS)
        if self.main:
            yield from self._plan(self.main, self.lines.landmarks)
        # No minor's patches depend on another's, so they are probed side by side.
        patches = [self.lines.patches[minor] for minor in self._patched()]
        each = (first_unmet(self._plan(line, () if self.changes else line)) for line in patches)
        yield {version: runs for wanted in each for version, runs in wanted.items()}
        for line in self._nightly_lines():
            yield from self._plan(line, ())
        if not view.odds.failures:
            if reported and passes:
                yield self._again(reported, RUNS_TO_RULE_OUT)
            else:  # no report says where to look, so a flaky failure could be anywhere
                yield from second_look(view, self.probe.width, self.probe.ready)

    def _plan(self, line: Sequence[str], landmarks: Iterable[str]) -> Iterator[Wanted]:
        probe, view, question = self.probe, self.view, self.question
        doubt = DOUBT_WITHOUT_A_REPORT if view.odds.flaky and not view.reported else DOUBT
        planner = Planner(line, view, probe.width, probe.ready, frozenset(landmarks), question.thrifty, doubt)
        return planner.requests()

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
