"""The search for steps in a metric: which versions to sample next, and when to stop.

It surveys the line, compares each tested version with the next, and looks between those that differ.
Both ends of a range can be fast with a slow stretch between, so the ends alone never settle anything.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise

from farm.search.statistics import BEYOND_LOAD, FEWEST_ROUNDS, Comparison
from farm.search.steps import Staircase, staircase
from farm.search.timing_rounds import Budget, Pair, Rounds, Take

SURVEY_STRIDE = 3
SURVEY_SIZES = (7, 13)  # the fewest and the most versions of a first survey


def search_steps(
    lines: Mapping[str, Sequence[str]],
    take: Take,
    spent: Callable[[], float],
    threshold: float,
    budget: Budget,
    *,
    everything: bool = False,
    hints: Sequence[str] = (),
) -> tuple[Rounds, dict[str, Staircase]]:
    """Search the first of `lines`, and then the others: those that branch from it only beside a step.

    `hints` join the survey, and `everything` tests all of every line. `spent` gives the seconds of runs.
    """
    (name, trunk), *others = lines.items()
    versions = {version for line in lines.values() for version in line}
    everything = everything or len(versions) <= SURVEY_SIZES[0]
    rounds = Rounds(take, threshold, len(versions) - 1)
    found: dict[str, Staircase] = {}

    def more(current: Staircase, samples: int) -> bool:
        seconds = spent() * (1 + samples / rounds.total)  # a round can take a minute, so count it in advance
        return budget.allows(seconds, rounds.total, answered=_answered([current, *found.values()]))

    def survey(line: Sequence[str]) -> Sequence[str]:
        return line if everything else [*_spaced(line), *hints]

    found[name] = _climb(trunk, survey(trunk), rounds, more)
    beside = {version for pair in found[name].steps for version in pair}
    for other, line in others:
        if everything or len(trunk) == 1 or line[0] not in trunk or set(hints) & set(line[1:]):
            found[other] = _climb(line, survey(line), rounds, more)
        elif line[0] in beside and more(found[name], 2):
            found[other] = _climb(line, (line[0], line[-1]), rounds, more)
    return rounds, found


def _answered(lines: Sequence[Staircase]) -> bool:
    """Whether a step is located and nothing of its order is pending, such as its recovery."""
    located = [abs(seen.change) for stairs in lines for seen in stairs.located.values()]
    pending = [
        abs(seen.change) for stairs in lines for seen in (stairs.undecided | stairs.unlocated).values()
    ]
    return bool(located) and max(pending, default=0) < min(BEYOND_LOAD, max(located) / 2)


def _spaced(line: Sequence[str]) -> list[str]:
    fewest, most = SURVEY_SIZES
    size = min(len(line), max(fewest, min(most, math.ceil((len(line) - 1) / SURVEY_STRIDE) + 1)))
    return [line[index * (len(line) - 1) // max(1, size - 1)] for index in range(size)]


def _climb(
    line: Sequence[str], start: Sequence[str], rounds: Rounds, more: Callable[[Staircase, int], bool]
) -> Staircase:
    wanted = set(start)
    while True:
        rounds.play([version for version in line if version in wanted])
        stairs = staircase(line, rounds)
        wanted = _next_round(stairs, rounds)
        if not wanted or not more(stairs, len(wanted)):
            return stairs


def _next_round(stairs: Staircase, rounds: Rounds) -> set[str]:
    """The most pressing versions. The budget may end at any round, so the largest changes go first."""
    if unsure := {v for v in stairs.tested if not rounds.values(v) and not rounds.untestable(v)}:
        return unsure
    limit = math.log1p(rounds.threshold)
    work: dict[Pair, tuple[float, list[str]]] = {}
    for pair, comparison in stairs.pairs.items():
        inside = _inside(stairs, pair) if _promising(comparison, limit) else []
        if inside or comparison.open:
            work[pair] = (abs(comparison.change) if comparison.rounds else math.inf, [*pair, *inside])

    def at_least(size: float) -> set[str]:
        return {version for change, versions in work.values() if change >= size for version in versions}

    largest = max((change for change, _ in work.values()), default=0.0)
    if largest > BEYOND_LOAD:
        return at_least(max(BEYOND_LOAD, largest / 2))
    if edges := _edges(stairs):
        return edges
    young = {version for pair in work if stairs.pairs[pair].rounds < FEWEST_ROUNDS for version in pair}
    if young and not stairs.located:
        return young | at_least(2 * limit)  # their sizes are still mostly noise
    work |= {pair: (abs(seen.change), [*pair]) for pair, seen in stairs.spans.items() if seen.open}
    return at_least(max(2 * limit, largest / 2)) or at_least(0)


def _promising(comparison: Comparison, limit: float) -> bool:
    """Whether to look between two versions. That claims nothing, so it needs less than proof."""
    size = abs(comparison.change)
    if comparison.answer != "unknown":
        return comparison.answer == "different"
    return size > limit and (size > BEYOND_LOAD or size > comparison.margin or not comparison.open)


def _inside(stairs: Staircase, pair: Pair) -> list[str]:
    untested = [version for version in stairs.between(pair) if version not in stairs.tested]
    return untested if len(untested) < SURVEY_STRIDE else [untested[len(untested) // 2]]


def _edges(stairs: Staircase) -> set[str]:
    """Halfway to each untestable neighbour: a step may lie just after an API arrived."""
    gaps = [
        stairs.between(pair)
        for pair in pairwise(stairs.tested)
        if (pair[0] in stairs.usable) != (pair[1] in stairs.usable)
    ]
    return {gap[len(gap) // 2] for gap in gaps if gap}
