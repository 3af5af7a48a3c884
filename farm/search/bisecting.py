"""How to find the changes on one line by halving its gaps, for judges that can read each version alone."""

import math
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from farm.model.finding import Finding, Point, Transition
from farm.model.units import count
from farm.model.verdict import Verdict
from farm.model.versions import minor_of
from farm.search.axis import MOST_LANDMARKS
from farm.search.evidence import DECISIVE, VERDICT_OF, Boundary, Evidence, Line, Need, State, Wanted

_Stretch = tuple[int, int]  # two tested positions with only untested ones between them


class Bisecting(Evidence):
    @abstractmethod
    def repeats(self, line: Sequence[str], boundary: Boundary) -> Wanted:
        """The next runs that are needed to be sure of a boundary."""

    @abstractmethod
    def point(self, version: str) -> Point: ...

    @property
    @abstractmethod
    def order(self) -> list[str]:
        """The tested versions, in the order in which they first ran."""

    def confidence(self, line: Sequence[str], boundary: Boundary) -> float | None:
        """The chance that luck has not misplaced a boundary, if that can be said."""
        return None

    def needs(self, line: Line) -> Iterator[Need]:
        versions, gaps = line.versions, _Gaps(line, self)
        yield Need("narrowing", dict.fromkeys((versions[0], versions[-1]), 1))
        yield Need("narrowing", dict.fromkeys(gaps.to_narrow(), 1))
        repeats = Counter[str]()
        for boundary in gaps.boundaries:
            repeats |= Counter(
                self.repeats(versions, boundary)
            )  # a version beside two gets the larger number
        yield Need("confirming", dict(repeats))
        yield Need("further", dict.fromkeys(gaps.to_look_further(), 1))

    def finding(self, lines: Sequence[Line]) -> Finding:
        """The points and the transitions. A subclass adds the conclusion and the notes."""
        steps = [step for line in lines for step in self._transitions(line)]
        walked = {*self.axis.releases, *self.tested, *(each for line in lines for each in line.versions)}
        inferred: dict[str, Verdict] = {}
        for line in (*(each.versions for each in lines), *self.axis.patches.values()):
            inferred |= self._inferred(line)
        turns = {version: turn for turn, version in enumerate(self.order, 1)}
        points = (replace(self.point(v), line=self.axis.line_of(v), order=turns[v]) for v in self.tested)
        return replace(
            self.blank,
            versions=tuple(version for version in self.axis.versions if version in walked),
            points=tuple(points),
            transitions=tuple(self._beside_nightlies(step, steps) for step in steps),
            inferred=inferred,
        )

    def _transitions(self, line: Line) -> Iterator[Transition]:
        versions = line.versions
        for boundary in self.boundaries(versions):
            between = versions[boundary.low + 1 : boundary.high]
            untried = tuple(version for version in between if not self.runs(version))
            some = count(len(untried), "version")
            note = f"the change may also be in {some} between them that farm did not try"
            yield Transition(
                line.name,
                versions[boundary.low],
                versions[boundary.high],
                boundary.change,
                untestable=tuple(version for version in between if self.runs(version)),
                untried=untried,
                notes=(note,) if untried else (),
                confidence=self.confidence(versions, boundary),
            )

    def _inferred(self, line: Sequence[str]) -> dict[str, Verdict]:
        """The untested versions whose nearest tested neighbours agree. A skip says nothing of others."""
        tested = [(place, state) for place, version in enumerate(line) if (state := self.state(version))]
        return {
            version: VERDICT_OF[state]
            for (low, state), (high, _) in pairwise(tested)
            if VERDICT_OF[state] != "skip" and self.alike(line[low], line[high])
            for version in line[low + 1 : high]
        }

    def _beside_nightlies(self, step: Transition, every: Sequence[Transition]) -> Transition:
        """Says why a change on the main line was not narrowed to a day."""
        if step.line != "main" or not self.axis.nightlies:
            return step
        within = self.axis.nightlies_between(step.before, step.after)
        if any(
            each.line == "nightly" and each.change == step.change and each.after in within for each in every
        ):
            return step
        if not within:
            note = f"no nightly lies between these two: the oldest on the index is {self.axis.nightlies[0]}"
        elif len(within) == 1 and self.state(within[0]) in (None, "pass", "fail"):
            note = f"the change was not narrowed to a day, because only one nightly lies between: {within[0]}"
        elif {self.state(within[0]), self.state(within[-1])} <= {"skip", "absent", "other"}:
            note = f"neither the first nor the last nightly of {minor_of(step.after)} gave an answer"
        else:
            note = (
                f"the nightlies from {within[0]} to {within[-1]} do not show this change: "
                "it was made on another day, or on the release branch"
            )
        return replace(step, notes=(*step.notes, note))


class _Gaps:
    """Chooses the next versions to test among those of a line that have not run."""

    def __init__(self, line: Line, evidence: Evidence) -> None:
        self._line, self._landmarks, self._evidence = line.versions, line.landmarks, evidence
        self._width = evidence.runner.width
        self._states: list[State | None] = [evidence.state(version) for version in line.versions]
        self.boundaries = evidence.boundaries(line.versions)
        tested = [place for place, state in enumerate(self._states) if state]
        gaps = [(low, high) for low, high in pairwise(tested) if high - low > 1]
        self._gaps = sorted(gaps, key=lambda gap: gap[0] - gap[1])  # widest first
        # A search builds about log2(n) + 4 images. One of them is kept for the check on a shared Python.
        self._spare_images = len(line.versions).bit_length() + 2 - len(tested)

    def to_narrow(self) -> list[str]:
        gaps = [gap for gap in self._gaps if self._may_hold_a_change(*gap)]
        wanted = (
            self._cuts(*gaps[0]) if len(gaps) == 1 else [self._middle(*gap) for gap in gaps[: self._width]]
        )
        if wanted and len(self._landmarks) <= 2 * (self._width - len(wanted)):
            # With so many idle cores, the landmarks whose images are built cost no time.
            built = [each for each in self._line if each in self._landmarks and self._is_built(each)]
            if 2 * len(built) >= len(self._landmarks):  # a few would only take the place of better checks
                wanted += built
        return wanted

    def to_look_further(self) -> list[str]:
        """Versions between others that agree, since a change can be undone."""
        states, found = self._states, self.boundaries
        has_two_values = any(states[each.low] == states[each.high] for each in found)
        if not has_two_values and not {"pass", "fail"} <= set(states):
            return self._scan()
        # That two versions cannot be tested says nothing of those between them, and to find out takes no run.
        between_skips = (gap for gap in self._gaps if states[gap[0]] == states[gap[1]] == "skip")
        if untested := [version for gap in between_skips for version in self._untested_landmarks(gap)]:
            return untested
        if self._evidence.is_flaky:
            return []  # single runs far from a boundary would prove nothing
        if len(found) > 1:
            return self._fill()
        if not self._landmarks:
            return []
        gaps = [gap for gap in self._gaps if states[gap[0]] in DECISIVE]
        return [self._middle(*gap) for gap in gaps[: max(0, min(self._width, self._spare_images))]]

    def _is_built(self, version: str) -> bool:
        return self._evidence.runner.is_built(self._evidence.axis.target(version))

    def _may_hold_a_change(self, low: int, high: int) -> bool:
        states = {self._states[low], self._states[high]}
        if states == {"pass", "fail"}:
            return not self._evidence.is_flaky  # otherwise the repeats choose where to look
        around = next((each for each in self.boundaries if each.low <= low and high <= each.high), None)
        if self._evidence.alike(self._line[low], self._line[high]):
            # A version is called untestable only after it was tried, unless there are too many.
            return around is not None and high - low > (around.high - around.low) / MOST_LANDMARKS * 2
        if around or "skip" not in states or not states & {*DECISIVE}:
            return True
        decisive = [place for place, state in enumerate(self._states) if state in DECISIVE]
        return not decisive[0] <= low < high <= decisive[-1]

    def _cuts(self, low: int, high: int) -> list[str]:
        """Several versions, if there are enough cores and images. A cluster has room for any number."""
        on_a_cluster = self._evidence.runner.environments.settings.cluster
        for number in range(min(self._width, high - low - 1), 1, -1):
            worst_case = number + _halvings(math.ceil((high - low) / (number + 1)))
            cuts = [self._line[low + (high - low) * part // (number + 1)] for part in range(1, number + 1)]
            # Where downloads are so large that a smaller build is worth it, halving needs the fewest.
            is_costly = self._evidence.axis.smaller_builds and not all(map(self._is_built, cuts))
            if on_a_cluster or (worst_case <= self._spare_images and not is_costly):
                return cuts
        return [self._middle(low, high)]

    def _middle(self, low: int, high: int) -> str:
        """The middle, or a version near it whose image is already built."""
        middle, reach = (low + high) // 2, min((high - low) // 4, 8)
        allowed = max(self._spare_images, _halvings(high - low))
        for place in sorted(range(middle - reach, middle + reach + 1), key=lambda place: abs(place - middle)):
            if _halvings(max(place - low, high - place)) < allowed and self._is_built(self._line[place]):
                return self._line[place]
        return self._line[middle]

    def _untested_landmarks(self, gap: _Stretch) -> list[str]:
        return [version for version in self._line[gap[0] + 1 : gap[1]] if version in self._landmarks]

    def _scan(self) -> list[str]:
        """The next untested landmarks: those with built images, then the middles of the widest gaps."""
        stretches = sorted(filter(None, map(self._untested_landmarks, self._gaps)), key=len, reverse=True)
        built = [version for stretch in stretches for version in stretch if self._is_built(version)]
        chosen: list[str] = []
        while stretches and len(chosen) < self._width:
            widest = stretches.pop(0)
            half = len(widest) // 2
            chosen.append(widest[half])
            stretches += filter(None, (widest[:half], widest[half + 1 :]))
            stretches.sort(key=len, reverse=True)
        built.sort(key=lambda version: version not in chosen)
        return [*built, *chosen][: self._width]

    def _fill(self) -> list[str]:
        """Every landmark between the known changes, and every second one outside them."""
        wanted = []
        for low, high in self._gaps:
            if self.boundaries[0].low <= low and high <= self.boundaries[-1].high:
                wanted += self._untested_landmarks((low, high))
            elif self._states[low] in DECISIVE or self._states[high] in DECISIVE:
                wanted += self._untested_landmarks((low, high))[1::2]
        return wanted


def _halvings(distance: int) -> int:
    """The most versions that plain bisection tests between two positions this far apart."""
    return (distance - 1).bit_length()
