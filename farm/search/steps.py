"""The shape of a metric along one line, as far as the samples show it: steps, plateaus and drift."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

from farm.search.statistics import Answer, Comparison
from farm.search.timing_rounds import Compared, Pair, Rounds


@dataclass(frozen=True)
class Shape:
    line: tuple[str, ...]
    tested: tuple[str, ...]
    usable: tuple[str, ...]  # the tested versions that give values
    pairs: Compared  # each usable version against the next
    spans: Compared  # across each plateau, where small changes may add up

    def between(self, pair: Pair) -> tuple[str, ...]:
        return self.line[self.line.index(pair[0]) + 1 : self.line.index(pair[1])]

    @property
    def steps(self) -> Compared:
        return _having("different", self.pairs)

    @property
    def located(self) -> Compared:
        """The steps with no untested version inside. Any other step may still be a drift."""
        tested = set(self.tested)
        return {pair: seen for pair, seen in self.steps.items() if tested.issuperset(self.between(pair))}

    @property
    def unlocated(self) -> Compared:
        located = self.located
        return {pair: seen for pair, seen in self.steps.items() if pair not in located}

    @property
    def drifts(self) -> Compared:
        return _having("different", self.spans)

    def gradual(self, span: Pair) -> bool:
        """Whether no undecided pair inside a span could hold as much as half of its change."""
        inside = {span[0], *self.between(span)}
        return all(
            seen.answer == "same" or abs(seen.change) < abs(self.spans[span].change) / 2
            for (before, _), seen in self.pairs.items()
            if before in inside
        )

    @property
    def undecided(self) -> Compared:
        return _having("unknown", self.pairs | self.spans)

    @property
    def plateaus(self) -> list[list[str]]:
        """The usable versions, split at each step."""
        stretches = [[version] for version in self.usable[:1]]
        for (_, after), seen in self.pairs.items():
            if seen.answer == "different":
                stretches.append([])
            stretches[-1].append(after)
        return stretches


def _having(answer: Answer, compared: Compared) -> Compared:
    return {pair: seen for pair, seen in compared.items() if seen.answer == answer}


def shape_of(line: Sequence[str], rounds: Rounds) -> Shape:
    tested = tuple(version for version in line if version in rounds.samples)
    usable = tuple(version for version in tested if rounds.values(version) and not rounds.untestable(version))
    shape = Shape(tuple(line), tested, usable, rounds.compare(pairwise(usable)), {})
    limit = math.log1p(rounds.threshold)
    spans = {}
    for stretch in shape.plateaus:
        if len(stretch) > 2:
            inner = [shape.pairs[pair] for pair in pairwise(stretch)]
            span = _span(stretch, inner, limit)
            seen = rounds.compare([*shape.pairs, span])[span]
            suspect = max((abs(each.change) for each in inner if each.answer == "unknown"), default=0)
            # A span gets no samples of its own while a single step may still explain its change.
            if seen.answer == "different" or not suspect or abs(seen.change) > 2 * (suspect + limit):
                spans[span] = seen
    return replace(shape, spans=spans)


def _span(stretch: Sequence[str], inner: Sequence[Comparison], limit: float) -> Pair:
    """Where to look for drift in a stretch with no step: at its ends, or at its extremes if it turns back."""
    heights = [0.0, *accumulate(seen.change for seen in inner)]
    first, last = sorted((heights.index(min(heights)), heights.index(max(heights))))
    turns = max(heights) - min(heights) > abs(heights[-1]) + 2 * limit
    if turns and all(seen.answer == "same" for seen in inner):
        return stretch[first], stretch[last]
    return stretch[0], stretch[-1]
