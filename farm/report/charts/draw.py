"""The bisection chart and the chart of a metric over versions."""

import math
from collections.abc import Callable
from itertools import cycle

from matplotlib.ticker import MaxNLocator

from farm.model.verdict import VERDICTS
from farm.oracles.timing import format_value
from farm.report.charts.canvas import COLOURS, MARKERS, NARROW, TEXT, WIDE, Canvas, style
from farm.report.charts.differences import Differences
from farm.report.charts.draw_differences import differences_canvas
from farm.report.charts.plots import Bisection, Measured, Plot, Trend

LOG_FROM = 8  # the ratio of largest to smallest value
_SERIES_MARKERS = "osvP*h"


def draw(plot: Plot, href: Callable[[str], str | None]) -> tuple[str, bytes]:
    """The chart as SVG and as PNG. `href` gives the address of a run's page."""
    with style():
        if isinstance(plot, Differences):
            canvas = differences_canvas(plot)
        else:
            canvas = _bisection(plot) if isinstance(plot, Bisection) else _trend(plot)
        return canvas.svg(href), canvas.png()


def _bisection(plot: Bisection) -> Canvas:
    """The verdicts in a row, and above it each tested version on a line of its own, the first at the top."""
    canvas = Canvas(plot.title, plot.axis, [mark.version for mark in plot.marks], WIDE)
    axes, x = canvas.axes, canvas.x
    probes = sorted(plot.order, key=plot.order.__getitem__)
    gap = min(15.0, 220 / max(len(probes), 1))
    height = 44 + gap * len(probes)
    y = {version: height - 4 - gap * (place + 0.5) for place, version in enumerate(probes)}
    band, size = 14, max(4.0, min(14.0, canvas.pitch - 2))
    axes.set_ylim(0, height)
    axes.axhspan(1, 2 * band - 1, color=COLOURS["line"], alpha=0.4, linewidth=0, zorder=0)
    axes.vlines([x[v] for v in probes], 2 * band, list(y.values()), color=COLOURS["line"], linewidth=1)
    edge = axes.get_yaxis_transform()
    canvas.text(0, band, "Verdict", (-10, -4), on=edge, ha="right")
    if probes:
        canvas.text(0, (height + 2 * band) / 2, "Order", (-10, -4), on=edge, ha="right")
    for version in probes if gap >= 8 else ():
        number = str(plot.order[version])
        canvas.text(x[version], y[version], number, (-7, -4), ha="right", size=TEXT - 2)
    for verdict in VERDICTS:
        colour, marker = COLOURS[verdict], MARKERS[verdict]
        marks = [mark for mark in plot.marks if mark.verdict == verdict]
        tested = [(x[m.version], band, m.run, f"{m.version}: {m.text}") for m in marks if m.run]
        inferred = [(x[m.version], band, "", f"{m.version}: {m.text}") for m in marks if not m.run]
        probed = [(at, y[v], run, tip) for at, _, run, tip in tested if (v := canvas.versions[at]) in y]
        canvas.marks(tested, size, marker=marker, color=colour, linewidths=0)
        canvas.marks(probed, 9, marker=marker, color=colour, linewidths=0)
        hollow = {"facecolors": COLOURS["card"], "edgecolors": colour, "linewidths": 1}
        canvas.marks(inferred, size * 0.75, marker=marker, **hollow)
        if tested:
            canvas.key(verdict, marker=marker, color=colour, markeredgewidth=0, markersize=10)
        if inferred:
            canvas.key(f"{verdict}, inferred", marker=marker, color=colour, markerfacecolor=COLOURS["card"])
    if unknown := [(x[m.version], band, "", f"{m.version}: {m.text}") for m in plot.marks if not m.verdict]:
        canvas.marks(unknown, 3, color=COLOURS["skip"], linewidths=0)
        canvas.key("not tested", marker=".", color=COLOURS["skip"], markersize=4)
    canvas.finish(height, plot.steps, probes)
    return canvas


def _trend(plot: Trend) -> Canvas:
    points = [point for series in plot.series.values() for point in series]
    values = [v for p in points for v in (p.value, *p.samples, *(p.interval or ())) if 0 < v < math.inf]
    estimates = [point.value for point in points]
    log = max(estimates) / min(estimates) >= LOG_FROM
    title = plot.title + (", log scale" if log else "")
    canvas = Canvas(title, plot.axis, plot.versions, WIDE if plot.wide else NARROW)
    place = _value_axis(canvas, min(values), max(values), plot.unit, log)
    styles = zip(cycle("abcdef"), cycle(_SERIES_MARKERS))
    for (label, series), (colour, marker) in zip(plot.series.items(), styles, strict=False):
        _series(canvas, plot, series, place, COLOURS[colour], marker)
        if label:
            canvas.key(label, marker=marker, color=COLOURS[colour])
    fitted = sorted((canvas.x[p.version], place(p.level)) for p in points if p.level)
    if fitted:
        # A step lies somewhere between two tested versions, so the line slopes between them.
        canvas.axes.plot(*zip(*fitted, strict=True), color=COLOURS["muted"], linewidth=1.5, zorder=2)
    for verdict in ("fail", "other"):
        if any(point.verdict == verdict for point in points):
            colour, marker = COLOURS[verdict], MARKERS[verdict]
            canvas.key(f"verdict: {verdict}", marker=marker, color=colour, markeredgewidth=0)
    if plot.missing:
        floor = canvas.axes.get_ylim()[0]
        missing = [
            (canvas.x[m.version], floor, m.run or "", f"{m.version}: no value ({m.text})")
            for m in plot.missing
        ]
        canvas.marks(missing, 7, marker="s", color=COLOURS["skip"], linewidths=0)
        canvas.key("no value", marker="s", color=COLOURS["skip"], markersize=6)
    canvas.finish(230 if plot.wide else 150, plot.steps, [point.version for point in points if point.order])
    return canvas


def _series(
    canvas: Canvas,
    plot: Trend,
    series: list[Measured],
    place: Callable[[float], float],
    colour: str,
    marker: str,
) -> None:
    axes, x = canvas.axes, canvas.x
    if not any(point.level for point in series):
        line = [(x[point.version], place(point.value)) for point in series]
        axes.plot(*zip(*line, strict=True), color=colour, alpha=0.45, linewidth=1.3)
    if spans := [(x[p.version], place(p.interval[0]), place(p.interval[1])) for p in series if p.interval]:
        axes.vlines(*zip(*spans, strict=True), color=colour, linewidth=1.5, zorder=3)
    aside = min(7 / canvas.pitch, 0.4)
    if dots := [(x[p.version] + aside, place(value)) for p in series for value in p.samples]:
        axes.plot(*zip(*dots, strict=True), ".", color=colour, alpha=0.4, markersize=5, markeredgewidth=0)
    for verdict in ("pass", "fail", "other"):
        points = [point for point in series if point.verdict == verdict]
        marks = [(x[p.version], place(p.value), p.run, _tooltip(p, plot.unit)) for p in points]
        shape, fill = (marker, colour) if verdict == "pass" else (MARKERS[verdict], COLOURS[verdict])
        canvas.marks(marks, max(6, min(10, canvas.pitch - 2)), linewidths=0, marker=shape, color=fill)
    for point in series:
        if point.order:
            top = place(max(point.value, *(point.interval or (0,))))
            canvas.text(x[point.version], top, str(point.order), (0, 8), ha="center", size=TEXT - 2)


def _tooltip(point: Measured, unit: str) -> str:
    text = f"{point.version}: {format_value(point.value, unit)}"
    if point.interval:
        text += f" ({' to '.join(format_value(end, unit) for end in point.interval)})"
    return text if point.verdict == "pass" else f"{text}, {point.verdict}"


def _value_axis(canvas: Canvas, low: float, high: float, unit: str, log: bool) -> Callable[[float], float]:
    """Draws the grid, and returns where a value lies. A linear axis starts at zero, so noise looks small."""
    scale = 1024 ** min(int(math.log(max(high, 1), 1024)), 3) if unit == "B" else 1
    if log:
        pad = math.log10(high / low) * 0.1
        bottom, top = math.log10(low) - pad, math.log10(high) + pad * 1.4
        ticks = _log_ticks(10**bottom, 10**top, unit)
    else:
        bottom, top = 0, high * 1.18
        values = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(0, high / scale * 1.1)
        ticks = [float(value) * scale for value in values if 0 <= value * scale <= top]

    def place(value: float) -> float:
        return min(max(math.log10(max(value, 1e-300)) if log else value, bottom), top)

    canvas.axes.set_ylim(bottom, top)
    edge = canvas.axes.get_yaxis_transform()
    lines = list(dict.fromkeys([bottom, *map(place, ticks)]))
    canvas.axes.hlines(
        lines, *canvas.axes.get_xlim(), color=COLOURS["line"], linewidth=1, zorder=0, clip_on=False
    )
    for tick in ticks:
        label = format_value(tick, unit) if tick else "0"
        canvas.text(0, place(tick), label, (-8, -4), on=edge, ha="right")
    return place


def _log_ticks(low: float, high: float, unit: str) -> list[float]:
    base, multiples = (2.0, (1,)) if unit == "B" else (10.0, (1, 2, 5) if high / low < 150 else (1,))
    powers = range(math.floor(math.log(low, base)), math.ceil(math.log(high, base)) + 1)
    ticks = [tick for power in powers for m in multiples if low <= (tick := m * base**power) <= high]
    return ticks[:: math.ceil(len(ticks) / 7) or 1]
