"""The shape of a metric along one line, as far as the samples show it: steps, plateaus and drift."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

from farm.search.statistics import Comparison
from farm.search.timing_rounds import Pair, Rounds


@dataclass(frozen=True)
class Staircase:
    line: tuple[str, ...]
    tested: tuple[str, ...]
    usable: tuple[str, ...]  # the tested versions that give values
    pairs: dict[Pair, Comparison]  # each usable version against the next
    spans: dict[Pair, Comparison]  # across stretches whose small changes seem to add up

    def between(self, pair: Pair) -> tuple[str, ...]:
        return self.line[self.line.index(pair[0]) + 1 : self.line.index(pair[1])]

    @property
    def steps(self) -> dict[Pair, Comparison]:
        return {pair: seen for pair, seen in self.pairs.items() if seen.answer == "different"}

    @property
    def located(self) -> dict[Pair, Comparison]:
        """The steps with no untested version inside. A change across more might yet be drift."""
        return {
            pair: seen for pair, seen in self.steps.items() if set(self.between(pair)) <= set(self.tested)
        }

    @property
    def unlocated(self) -> dict[Pair, Comparison]:
        located = self.located
        return {pair: seen for pair, seen in self.steps.items() if pair not in located}

    @property
    def drifts(self) -> dict[Pair, Comparison]:
        return {pair: seen for pair, seen in self.spans.items() if seen.answer == "different"}

    @property
    def undecided(self) -> dict[Pair, Comparison]:
        return {pair: seen for pair, seen in (self.pairs | self.spans).items() if seen.answer == "unknown"}

    @property
    def plateaus(self) -> list[list[str]]:
        """The usable versions, split wherever two neighbours are not known to be the same."""
        plateaus = [[version] for version in self.usable[:1]]
        for (_, after), seen in self.pairs.items():
            if seen.answer != "same":
                plateaus.append([])
            plateaus[-1].append(after)
        return plateaus


def staircase(line: Sequence[str], rounds: Rounds) -> Staircase:
    tested = tuple(version for version in line if version in rounds.samples)
    usable = tuple(version for version in tested if rounds.values(version) and not rounds.untestable(version))
    stairs = Staircase(tuple(line), tested, usable, rounds.compare(pairwise(usable)), {})
    limit = math.log1p(rounds.threshold)
    spans = [span for plateau in stairs.plateaus if (span := _widest(plateau, stairs.pairs, limit))]
    if not spans:
        return stairs
    compared = rounds.compare([*stairs.pairs, *spans])
    return replace(stairs, spans={span: compared[span] for span in spans})


def _widest(plateau: Sequence[str], pairs: dict[Pair, Comparison], limit: float) -> Pair | None:
    """The two versions between which a plateau may drift: its ends, or its extremes if it turns back."""
    heights = [0.0, *accumulate(pairs[pair].change for pair in pairwise(plateau))]
    low, high = heights.index(min(heights)), heights.index(max(heights))
    if heights[high] - heights[low] > abs(heights[-1]) + 2 * limit:
        return plateau[min(low, high)], plateau[max(low, high)]
    return (plateau[0], plateau[-1]) if abs(heights[-1]) > limit else None
