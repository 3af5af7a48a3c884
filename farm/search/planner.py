"""Which runs to ask for next on one line.

Each choice depends on the evidence alone. So a search that was interrupted carries on where it
stopped, and one that has finished asks for nothing when it is repeated.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from farm.search.axis import MOST_LANDMARKS
from farm.search.verdicts.boundaries import Boundary, alike, boundaries, outward
from farm.search.verdicts.evidence import DECISIVE, State, View
from farm.search.verdicts.odds import FAILURES_TO_RATE, FAILURES_TO_TRUST, MOST_RUNS

Wanted = dict[str, int]
Gap = tuple[int, int]  # two tested places with only untested ones between them

_RUNS_TO_RATE = 40
_AIM = 0.6  # a run tells most at a version with this chance of being affected


@dataclass(frozen=True)
class Planner:
    line: Sequence[str]
    view: View
    width: int
    ready: Callable[[str], bool]
    landmarks: frozenset[str]
    thrifty: bool  # see `Question`
    doubt: float  # the chance of a misplaced boundary at which the repeats stop

    # The most important request comes first. Each assumes that those before it were run.

    def narrowing(self) -> Iterator[Wanted]:
        yield dict.fromkeys((self.line[0], self.line[-1]), 1)
        yield self._narrow(boundaries(self.line, self.view))

    def confirming(self) -> Iterator[Wanted]:
        wanted: Counter[str] = Counter()
        for boundary in boundaries(self.line, self.view):
            wanted |= Counter(self._confirm(boundary))  # a version beside two gets the larger number
        yield dict(wanted)

    def looking_further(self) -> Iterator[Wanted]:
        found = boundaries(self.line, self.view)
        if not {"pass", "fail"} <= set(map(self.view.state, self.line)):
            yield self._scan()
        elif self.view.odds.flaky:
            return  # single runs far from a boundary would prove nothing
        elif len(found) > 1:
            yield self._fill(found)
        elif self.landmarks:
            yield self._spot_check()

    def _state(self, place: int) -> State | None:
        return self.view.state(self.line[place])

    def _gaps(self) -> list[Gap]:
        """Widest first."""
        tested = [place for place, version in enumerate(self.line) if version in self.view.seen]
        gaps = [(low, high) for low, high in pairwise(tested) if high - low > 1]
        return sorted(gaps, key=lambda gap: gap[0] - gap[1])

    def _spare_images(self) -> int:
        """How many of the log2(n) + 4 images are left. One is kept for the check on a shared Python."""
        return len(self.line).bit_length() + 2 - sum(version in self.view.seen for version in self.line)

    # Narrowing

    def _narrow(self, found: Sequence[Boundary]) -> Wanted:
        gaps = [gap for gap in self._gaps() if self._may_hold_an_edge(gap, found)]
        if len(gaps) == 1:
            return dict.fromkeys((self.line[place] for place in self._cuts(*gaps[0])), 1)
        return {self.line[self._middle(*gap)]: 1 for gap in gaps[: self.width]}

    def _may_hold_an_edge(self, gap: Gap, found: Sequence[Boundary]) -> bool:
        low, high = gap
        states = set(map(self._state, gap))
        if states == {"pass", "fail"}:
            return not self.view.odds.flaky  # else the repeats choose where to look
        around = next((each for each in found if each.low <= low and high <= each.high), None)
        if alike(self.line[low], self.line[high], self.view):
            # A version is called untestable only after it was tried, unless there are too many.
            return around is not None and high - low > (around.high - around.low) / MOST_LANDMARKS * 2
        if around or "skip" not in states or not states & {*DECISIVE}:
            return True
        decisive = [place for place, version in enumerate(self.line) if self.view.state(version) in DECISIVE]
        return not decisive[0] <= low < high <= decisive[-1]

    def _cuts(self, low: int, high: int) -> list[int]:
        """Where to test in a gap. It is several places if there are enough cores and images."""
        for number in range(min(self.width, high - low - 1), 1, -1):
            worst_case = number + _halvings(math.ceil((high - low) / (number + 1)))
            if not self.thrifty or worst_case <= self._spare_images():
                return [low + (high - low) * part // (number + 1) for part in range(1, number + 1)]
        return [self._middle(low, high)]

    def _middle(self, low: int, high: int) -> int:
        """The middle, or a version near it whose image is already built."""
        middle, reach = (low + high) // 2, min((high - low) // 4, 8)
        allowed = max(self._spare_images(), _halvings(high - low))
        for place in sorted(range(middle - reach, middle + reach + 1), key=lambda place: abs(place - middle)):
            if _halvings(max(place - low, high - place)) < allowed and self.ready(self.line[place]):
                return place
        return middle

    # Repeating

    def _confirm(self, boundary: Boundary) -> Wanted:
        sides = [self.line[boundary.low], self.line[boundary.high]]
        if boundary.change == "changed":
            return dict.fromkeys(sides, 2)
        failing, passing = sides if boundary.change == "fixed" else sides[::-1]
        odds, runs = self.view.odds, self.view.runs
        if odds.flaky:
            if odds.all_failures < FAILURES_TO_RATE and runs(failing) < _RUNS_TO_RATE:
                return {failing: min(runs(failing) + self.width, _RUNS_TO_RATE)}
            return self._confirm_flaky(boundary)
        # For a crash or a hang the passing side decides, and each failing run may cost the timeout.
        short = FAILURES_TO_TRUST - odds.failures if odds.highest_rate == 1 else 0
        if short > 0 or runs(failing) < 2:
            return {failing: min(runs(failing) + max(short, 1), MOST_RUNS), passing: 2}
        doubt = outward(self.line, boundary, self.view)[passing]
        return {passing: self._more(passing, doubt) if doubt > self.doubt else 2}

    def _confirm_flaky(self, boundary: Boundary) -> Wanted:
        """Run where the outcome is least certain, until the nearest passing version is certain."""
        chances = outward(self.line, boundary, self.view)
        nearest = next(iter(chances))
        settled = chances[nearest] <= self.doubt or self.view.runs(nearest) >= MOST_RUNS
        if nearest in self.view.seen and settled:
            return {nearest: 2}
        # A version that was tested has its image built, so it wins a near tie.
        seen = self.view.seen
        version = min(chances, key=lambda each: abs(chances[each] - _AIM) + (0 if each in seen else 0.15))
        if chances[nearest] < _AIM or self.view.runs(version) >= MOST_RUNS:
            version = nearest
        return {version: self._more(version, chances[version])}

    def _more(self, version: str, doubt: float) -> int:
        """Adds as many runs as can go at once, or fewer if they should remove the doubt."""
        runs, miss, more = self.view.runs(version), self.view.odds.miss, 1
        while more < self.width and doubt * miss(runs + more) > self.doubt * miss(runs):
            more += 1
        return min(runs + more, MOST_RUNS)

    # Looking between versions that agree

    def _untested_landmarks(self, gap: Gap) -> list[str]:
        return [version for version in self.line[gap[0] + 1 : gap[1]] if version in self.landmarks]

    def _scan(self) -> Wanted:
        """The next untested landmarks: those with built images, then the middles of the widest gaps."""
        stretches = sorted(filter(None, map(self._untested_landmarks, self._gaps())), key=len, reverse=True)
        built = [version for stretch in stretches for version in stretch if self.ready(version)]
        chosen: list[str] = []
        while stretches and len(chosen) < self.width:
            widest = stretches.pop(0)
            half = len(widest) // 2
            chosen.append(widest[half])
            stretches += filter(None, (widest[:half], widest[half + 1 :]))
            stretches.sort(key=len, reverse=True)
        built.sort(key=lambda version: version not in chosen)
        return dict.fromkeys([*built, *chosen][: self.width], 1)

    def _fill(self, found: Sequence[Boundary]) -> Wanted:
        """Looks for more changes, at every landmark between the known ones and every second one outside."""
        wanted = []
        for gap in self._gaps():
            if found[0].low <= gap[0] and gap[1] <= found[-1].high:
                wanted += self._untested_landmarks(gap)
            elif any(self._state(end) in DECISIVE for end in gap):
                wanted += self._untested_landmarks(gap)[1::2]
        return dict.fromkeys(wanted, 1)

    def _spot_check(self) -> Wanted:
        """Uses the images that are left to test the middles of the widest gaps."""
        gaps = [gap for gap in self._gaps() if self._state(gap[0]) in DECISIVE]
        number = max(0, min(self.width, self._spare_images()))
        return {self.line[self._middle(*gap)]: 1 for gap in gaps[:number]}


def _halvings(distance: int) -> int:
    """The most probes that plain bisection needs between two places this far apart."""
    return (distance - 1).bit_length()
