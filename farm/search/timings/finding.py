"""Writes the finding of a timing search."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import median
from typing import Literal

from farm.model.finding import Conclusion, Finding, Point, Transition
from farm.model.units import count, factor
from farm.oracles.timing import Metric
from farm.search.timings.rounds import Compared, Pair, Rounds
from farm.search.timings.statistics import CONFIDENCE, Ratio, summarize
from farm.search.timings.steps import Shape

_NAMED = 3


def fill(blank: Finding, metric: Metric, rounds: Rounds, lines: Sequence[tuple[str, Shape]]) -> Finding:
    """`blank` says what was searched, and the result adds what was found."""
    points: dict[str, Point] = {}
    for name, shape in lines:
        points = _points(name, shape, rounds) | points  # a branch starts at a point of the main line
    transitions = tuple(
        Transition(
            name,
            *pair,
            direction(seen, metric),
            untestable=shape.between(pair),
            ratio=seen.ratio,
            interval=seen.interval,
            confidence=CONFIDENCE,
        )
        for name, shape in lines
        for pair, seen in shape.located.items()
    )
    ordered = tuple(points[version] for version in blank.versions if version in points)
    shapes = [shape for _, shape in lines]
    conclusion = _conclusion(shapes, ordered)
    obstacle = replace(blank, points=ordered).obstacle
    notes = [
        *([f"Nothing could be tested: {obstacle}."] if obstacle else []),
        *_unfinished(shapes, metric, rounds.threshold),
        *_missing(ordered),
        *_limits(shapes, conclusion, rounds.threshold),
    ]
    return replace(
        blank,
        conclusion=conclusion,
        points=ordered,
        transitions=transitions,
        metric=metric.name,
        unit=metric.unit,
        higher_is_better=metric.higher_is_better,
        notes=(*blank.notes, *notes),
    )


def direction(seen: Ratio, metric: Metric) -> Literal["slower", "faster"]:
    return "slower" if (seen.change > 0) != metric.higher_is_better else "faster"


def in_words(seen: Ratio, metric: Metric) -> str:
    """Such as "1.42 times slower"."""
    up, down = ("slower", "faster") if metric.unit == "s" else ("higher", "lower")
    return f"{factor(math.exp(abs(seen.change)))} times {up if seen.change > 0 else down}"


def with_interval(seen: Ratio, metric: Metric) -> str:
    low, high = (factor(math.exp(abs(seen.change) + side * seen.margin)) for side in (-1, 1))
    return f"{in_words(seen, metric)} (interval {low} to {high})"


def _points(line: str, shape: Shape, rounds: Rounds) -> dict[str, Point]:
    order = list(rounds.samples)
    points = {}
    for version in shape.tested:
        runs = tuple(sample.run for sample in rounds.samples[version].values())
        point = Point(version, "pass", line, order.index(version) + 1, runs=runs)
        failures, values = rounds.failures(version), tuple(rounds.values(version))
        lacking = f"no value from {len(failures)} of {count(len(runs), 'run')}: "
        if version in shape.usable:
            estimate, interval = summarize(values)
            reason = lacking + failures[-1].reason if failures else ""
            point = replace(point, reason=reason, values=values, estimate=estimate, interval=interval)
        else:
            last = failures[-1]
            point = replace(
                point,
                verdict=last.verdict if last.verdict in ("skip", "error") else "other",
                reason=(lacking if values else "") + last.reason,
                signature=last.signature,
                runs=tuple(dict.fromkeys((last.run, *runs))),
            )
        points[version] = point
    for plateau in shape.plateaus:
        drifting = any(v in plateau for span in shape.drifts for v in (*span, *shape.between(span)))
        level = median(points[version].estimate or 0.0 for version in plateau)
        for version in plateau:
            points[version] = replace(points[version], level=points[version].estimate if drifting else level)
    return points


def _conclusion(lines: Sequence[Shape], points: Sequence[Point]) -> Conclusion:
    if any(shape.steps or shape.drifts for shape in lines):
        return "changes"
    # A version that runs out of time or memory may itself be the regression.
    cut_short = any(point.signature and point.signature.kind in ("timeout", "oom") for point in points)
    if cut_short or any(shape.undecided for shape in lines) or not any(shape.pairs for shape in lines):
        return "inconclusive"
    return "never"


def _unfinished(lines: Sequence[Shape], metric: Metric, threshold: float) -> Iterator[str]:
    undecided: Compared = {}
    for shape in lines:
        undecided |= shape.undecided
        for span, seen in (shape.drifts | shape.unlocated).items():
            change = f"{span[1]} is {with_interval(seen, metric)} than {span[0]}"
            if span in shape.drifts and shape.gradual(span):
                yield f"Drift: {change}, and no single step over {threshold * 100:g}% was found between them."
            else:
                yield f"{change}, but the budget ended before the step was found: raise --budget."
    if undecided:
        largest = sorted(undecided, key=lambda pair: -abs(undecided[pair].change))
        named = [_so_far(pair, undecided[pair], metric) for pair in largest[:_NAMED]]
        rest = f", and {len(largest) - _NAMED} smaller" if len(largest) > _NAMED else ""
        yield f"Needs more samples: {', '.join(named)}{rest}. Raise --budget, or narrow the range."


def _so_far(pair: Pair, seen: Ratio, metric: Metric) -> str:
    evidence = f"{in_words(seen, metric)} in {count(seen.rounds, 'round')}" if seen.rounds else "not compared"
    return f"{pair[0]} to {pair[1]} ({evidence})"


def _missing(points: Sequence[Point]) -> Iterator[str]:
    groups: dict[tuple[bool, str], list[str]] = {}
    for point in points:
        if point.reason:
            groups.setdefault((bool(point.values), point.reason), []).append(point.version)
    for (has_values, reason), versions in groups.items():
        where = ", ".join(versions)
        yield f"On {where}, {reason}" if has_values else f"No value on {where}: {reason}"


def _limits(lines: Sequence[Shape], conclusion: Conclusion, threshold: float) -> Iterator[str]:
    if conclusion == "never":
        within, beyond = threshold * 100, ((1 + threshold) ** 2 - 1) * 100
        yield f"Each tested version is within {within:g}% of the next. A step of {beyond:.3g}% is unlikely."
    # A version that gave no value does not shorten the stretch in which a change can go unseen.
    gaps = [each.between(pair) for each in lines for pair in pairwise(each.usable)]
    tested = {version for each in lines for version in each.tested}
    if gap := max((len(versions) for versions in gaps if not tested.issuperset(versions)), default=0):
        yield f"A change undone within {count(gap, 'untested version')} would be missed: see --survey."
