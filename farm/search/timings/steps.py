"""The steps of a metric on one line, and which of its versions to sample next.

It surveys the line, compares each tested version with the next, and looks between those that differ.
Both ends of a range can be fast with a slow stretch between, so the ends alone never settle anything.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

from farm.search.axis import Axis
from farm.search.timings.rounds import Compared, Pair, Rounds
from farm.search.timings.statistics import BEYOND_LOAD, FEWEST_ROUNDS, Decision, Ratio

SURVEY_STRIDE = 3
SURVEY_SIZES = (7, 13)  # the fewest and the most versions to test at first


@dataclass(frozen=True)
class Shape:
    """What the samples show of one line."""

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


def _having(answer: Decision, compared: Compared) -> Compared:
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


def _span(stretch: Sequence[str], inner: Sequence[Ratio], limit: float) -> Pair:
    """Where to look for drift in a stretch with no step: at its ends, or at its extremes if it turns back."""
    heights = [0.0, *accumulate(seen.change for seen in inner)]
    first, last = sorted((heights.index(min(heights)), heights.index(max(heights))))
    turns = max(heights) - min(heights) > abs(heights[-1]) + 2 * limit
    if turns and all(seen.answer == "same" for seen in inner):
        return stretch[first], stretch[last]
    return stretch[0], stretch[-1]


def is_answered(lines: Sequence[Shape]) -> bool:
    """Whether a step is located and no change of a similar size is still undecided."""
    located = [abs(seen.change) for shape in lines for seen in shape.located.values()]
    pending = [abs(seen.change) for each in lines for seen in (each.undecided | each.unlocated).values()]
    return bool(located) and max(pending, default=0) < min(BEYOND_LOAD, max(located) / 2)


def spaced(line: Sequence[str]) -> list[str]:
    """The versions that are tested first."""
    fewest, most = SURVEY_SIZES
    size = min(len(line), max(fewest, min(most, math.ceil((len(line) - 1) / SURVEY_STRIDE) + 1)))
    return [line[index * (len(line) - 1) // max(1, size - 1)] for index in range(size)]


def required_versions(axis: Axis) -> set[str]:
    """The versions that are timed whatever the others show, and whatever the budget is."""
    if len(axis.versions) <= SURVEY_SIZES[0] or axis.survey == "all":
        return set(axis.versions)
    return {*axis.starts, *spaced(axis.nightlies)}


def next_round(shape: Shape, rounds: Rounds) -> set[str]:
    """The versions to sample next. The budget may end at any round, so the largest changes go first."""
    if unsure := {v for v in shape.tested if not rounds.values(v) and not rounds.untestable(v)}:
        return unsure
    limit = math.log1p(rounds.threshold)
    work: dict[Pair, tuple[float, list[str]]] = {}
    for pair, comparison in shape.pairs.items():
        inside = _inside(shape, pair) if _promising(comparison, limit) else []
        if inside or comparison.open:
            work[pair] = (abs(comparison.change) if comparison.rounds else math.inf, [*pair, *inside])

    def at_least(size: float) -> set[str]:
        return {version for change, versions in work.values() if change >= size for version in versions}

    largest = max((change for change, _ in work.values()), default=0.0)
    if largest > BEYOND_LOAD:
        return at_least(max(BEYOND_LOAD, largest / 2))
    if edges := _edges(shape):
        return edges
    young = {version for pair in work if shape.pairs[pair].rounds < FEWEST_ROUNDS for version in pair}
    if young and not shape.located:
        return young | at_least(2 * limit)  # their sizes are still mostly noise
    work |= {pair: (abs(seen.change), [*pair]) for pair, seen in shape.spans.items() if seen.open}
    return at_least(max(2 * limit, largest / 2)) or at_least(0)


def _promising(comparison: Ratio, limit: float) -> bool:
    """Whether to look between two versions. This needs less evidence than reporting a step."""
    size = abs(comparison.change)
    if comparison.answer != "unknown":
        return comparison.answer == "different"
    return size > limit and (size > BEYOND_LOAD or size > comparison.margin or not comparison.open)


def _inside(shape: Shape, pair: Pair) -> list[str]:
    untested = [version for version in shape.between(pair) if version not in shape.tested]
    return untested if len(untested) < SURVEY_STRIDE else [untested[len(untested) // 2]]


def _edges(shape: Shape) -> set[str]:
    """Halfway to each untestable neighbour: a step may come just after the script's API was added."""
    gaps = [
        shape.between(pair)
        for pair in pairwise(shape.tested)
        if (pair[0] in shape.usable) != (pair[1] in shape.usable)
    ]
    return {gap[len(gap) // 2] for gap in gaps if gap}
