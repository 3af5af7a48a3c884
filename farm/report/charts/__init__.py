"""What a chart shows, as plain values. Their digest tells whether it needs drawing again.

Only `draw` imports matplotlib, which is slow.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from farm.model.finding import Transition

SERIES_COLOURS = "abcdef"  # names in `draw.COLOURS`
LOG_FROM = 8  # a scale is logarithmic from this ratio of the largest value to the smallest
MARKERS = {"pass": "o", "fail": "X", "other": "D", "skip": "s", "error": "^"}


class Look(NamedTuple):
    label: str  # in the legend, or "" for no entry
    colour: str
    marker: str = "o"
    is_hollow: bool = False


@dataclass(frozen=True)
class Dot:
    version: str
    y: float | None  # None: on the floor of the chart
    look: Look
    text: str  # of its tooltip
    run: str | None = None
    order: int = 0  # its place in the search
    interval: tuple[float, float] | None = None
    samples: tuple[float, ...] = ()


class Curve(NamedTuple):
    colour: str
    points: list[tuple[str, float]]  # each is a version and a height


@dataclass(frozen=True)
class Scale:
    """A vertical axis that has labels of its own, in place of a unit."""

    limits: tuple[float, float]
    labels: list[tuple[float, str]]
    bands: list[tuple[float, float, str]]  # each is shaded in a colour, between two heights
    tolerance: str = ""  # the label of a dashed line at height 0


@dataclass
class Plot:
    title: str
    axis: str
    versions: list[str]
    caption: str = ""
    dots: list[Dot] = field(default_factory=list)
    curves: list[Curve] = field(default_factory=list)
    steps: list[Transition] = field(default_factory=list)
    scale: Scale | None = None
    unit: str = ""  # if there is no scale
    height: float = 230  # of the axes, in points
    wide: bool = True
    alone: bool = True  # whether its runs had the machine to themselves
