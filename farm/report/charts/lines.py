"""A small chart of lines, written directly as SVG.

matplotlib needs about 75 ms for a chart, and a suite of benchmarks has hundreds of them.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from html import escape
from itertools import groupby
from typing import NamedTuple

from farm.oracles.timing import format_value
from farm.report.charts import LOG_FROM

SHAPES = "●■▲◆"
_PATHS = (  # of these shapes, with the radius r and the width w
    "m-{r} 0a{r} {r} 0 1 0 {w} 0a{r} {r} 0 1 0-{w} 0",
    "m-{r}-{r}h{w}v{w}h-{w}z",
    "m0-{r}l{r} {w}h-{w}z",
    "m0-{r}l{r} {r}l-{r} {r}l-{r}-{r}z",
)
_CROWDED = 30  # with more points in a series, all points are small
_CROSS, _DASH = "m-3.5-3.5l7 7m0-7l-7 7", "m-3.5 0h7"
# Sizes are in pixels at the usual width of a chart.
_WIDTH, _LEFT, _RIGHT, _TOP, _HEIGHT = 480, 68, 14, 24, 180
_LANE, _CHARACTER = 10, 7.2


class ChartPoint(NamedTuple):
    x: float  # from 0 to 1, as every x here
    value: float | None
    interval: tuple[float, float] | None
    tip: str
    fails: bool = False  # if there is no value: whether it failed, or only was not run


class ChartSeries(NamedTuple):
    """Its neighbouring values are joined."""

    colour: int
    points: Sequence[ChartPoint]
    shape: int = 0


class ChartStep(NamedTuple):
    """A change of one series, from its point at `start` to that at `end`."""

    start: ChartPoint
    end: ChartPoint
    tone: str  # a class of the style sheet
    label: str


@dataclass
class LineChart:
    title: str
    ticks: list[tuple[float, str]]  # the first ones get a label if not all fit
    unit: str
    series: list[ChartSeries] = field(default_factory=list)
    steps: list[ChartStep] = field(default_factory=list)  # the first ones get a label if not all fit
    dividers: list[tuple[float, str]] = field(default_factory=list)


def as_svg(chart: LineChart) -> str:
    points = [each for series in chart.series for each in series.points]
    levels, y_of, is_log = _scale(points, chart.unit == "B")
    unit = chart.unit if chart.unit in ("s", "B") else ""  # a unit of the user's own may not fit
    # Below the values, each colour that lacks one somewhere has a row for its marks.
    lanes = sorted({each.colour for each in chart.series if any(r.value is None for r in each.points)})
    floor = _TOP + _HEIGHT + (_LANE * len(lanes) + 8 if lanes else 0)
    parts = []
    for level in levels:
        y = y_of(level)
        parts.append(f'<path class="rule" d="M{_LEFT} {y:.1f}H{_WIDTH - _RIGHT}"/>')
        parts.append(_text(_LEFT - 6, y + 4, format_value(level, unit) if level else "0", "end"))
    if lanes:
        parts.append(_text(_LEFT - 6, floor - _LANE * len(lanes) / 2 + 6, "no value", "end"))
    if is_log:
        parts.append(_text(_LEFT - 6, 12, "log scale", "end"))
    parts += _changes(chart, y_of, floor)
    radius = 2 if any(len(each.points) > _CROWDED for each in chart.series) else 3.5
    for series in chart.series:
        lane = lanes.index(series.colour) if series.colour in lanes else 0
        parts += _series(series, y_of, _TOP + _HEIGHT + 14 + _LANE * lane, radius)
    parts += _labels([(x, text, "") for x, text in chart.ticks], floor + 18, 0)
    size, title = f"0 0 {_WIDTH} {floor + 26}", escape(chart.title)
    return f'<svg class="lines" viewBox="{size}" role="img" aria-label="{title}">{"".join(parts)}</svg>'


def _x(share: float) -> float:
    return _LEFT + share * (_WIDTH - _LEFT - _RIGHT)


def _text(x: float, y: float, text: str, anchor: str = "middle", tone: str = "") -> str:
    look = f' class="{tone}"' if tone else ""
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}"{look}>{escape(text)}</text>'


def _labels(labels: list[tuple[float, str, str]], y: float, leftmost: float) -> Iterator[str]:
    """Each has a place, a text and a tone. One that would touch an earlier one is left out."""
    taken: list[tuple[float, float]] = []
    for share, text, tone in labels:
        half = len(text) * _CHARACTER / 2
        x = min(max(_x(share), leftmost + half), _WIDTH - half)
        if all(abs(x - other) >= half + room + 6 for other, room in taken):
            taken.append((x, half))
            yield _text(x, y, text, tone=tone)


def _scale(points: list[ChartPoint], is_bytes: bool) -> tuple[list[float], Callable[[float], float], bool]:
    """The levels to label, the height of a value, and whether the scale is logarithmic.

    A linear scale includes zero, so that noise looks small.
    """
    values = [each.value for each in points if each.value is not None]
    if not values:
        return [], lambda _: _TOP, False
    low, high = min(values), max(values)
    is_log = low > 0 and high / low >= LOG_FROM
    if is_log:
        levels = _log_levels(low / 1.4, high * 1.4, is_bytes)
        bottom, top = math.log(low / 1.4), math.log(high * 1.4)
    else:
        # One very wide interval must not flatten the lines, so it is cut at the edge.
        ends = [min(end, 1.5 * high) for each in points for end in each.interval or ()]
        bottom, top = min(low * 1.08, 0), max(max([high, *ends]) * 1.08, 0)
        if top == bottom:
            top = 1
        levels = _linear_levels(bottom, top, is_bytes)

    def y_of(value: float) -> float:
        if is_log:
            value = math.log(value) if value > 0 else bottom
        return _TOP + _HEIGHT * min(max((top - value) / (top - bottom), 0), 1)

    return levels, y_of, is_log


def _linear_levels(low: float, high: float, is_bytes: bool) -> list[float]:
    unit = 1024 ** min(int(math.log(max(high, 1), 1024)), 3) if is_bytes else 1
    least = (high - low) / unit / 5
    power = 10 ** math.floor(math.log10(least))
    step = unit * next(power * each for each in (1, 2, 5, 10, 20) if power * each >= least)
    return [step * number for number in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _log_levels(low: float, high: float, is_bytes: bool) -> list[float]:
    base = 2.0 if is_bytes else 10.0
    multiples = (1, 2, 5) if high / low < 150 and not is_bytes else (1,)
    powers = range(math.floor(math.log(low, base)), math.ceil(math.log(high, base)))
    levels = [each * base**power for power in powers for each in multiples]
    levels = [level for level in levels if low <= level <= high]
    return levels[:: math.ceil(len(levels) / 7)]


def _changes(chart: LineChart, y_of: Callable[[float], float], floor: float) -> Iterator[str]:
    for x, _ in chart.dividers:
        yield f'<path class="divider" d="M{_x(x):.1f} {_TOP - 6}V{floor}"/>'
    for start, end, tone, _ in chart.steps:
        if start.value is not None and end.value is not None:
            line = f"M{_x(start.x):.1f} {y_of(start.value):.1f}L{_x(end.x):.1f} {y_of(end.value):.1f}"
            yield f'<path class="step {tone}" d="{line}"/>'
    labels = [((step.start.x + step.end.x) / 2, step.label, step.tone) for step in chart.steps]
    yield from _labels([*labels, *((x, text, "") for x, text in chart.dividers)], 12, _LEFT)


def _series(series: ChartSeries, y_of: Callable[[float], float], lane: float, radius: float) -> Iterator[str]:
    line, bars, marks = [], [], []
    shape = _PATHS[series.shape % len(_PATHS)].format(r=radius, w=2 * radius)
    cap = f"m-{radius} 0h{2 * radius}"
    for _, stretch in groupby(series.points, lambda each: each.value is None):
        move = "M"
        for share, value, interval, tip, fails in stretch:
            x = f"{_x(share):.1f}"
            if value is None:
                mark = f'class="none" d="M{x} {lane}{_CROSS if fails else _DASH}"'
            else:
                at = f"{x} {y_of(value):.1f}"
                line.append(move + at)
                move, mark = "L", f'd="M{at}{shape}"'
                if interval:
                    bars.append(f"M{x} {y_of(interval[0]):.1f}{cap}m-{radius} 0V{y_of(interval[1]):.1f}{cap}")
            marks.append(f"<path {mark}><title>{escape(tip)}</title></path>")
    yield f'<g class="series group-{series.colour}">'
    yield f'<path class="line" d="{"".join(line)}"/><path class="bars" d="{"".join(bars)}"/>'
    yield from marks
    yield "</g>"
