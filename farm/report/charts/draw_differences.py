"""Draws the chart of values: a logarithmic scale, with rows above and below it."""

import math
from typing import Any

from farm.report.charts.canvas import COLOURS, NARROW, TEXT, WIDE, Canvas
from farm.report.charts.differences import ROWS, Differences, Gap, Row

_ROW, _SCALE = 24, 150  # heights, in points
_MOST_TICKS = 6
_GROUP_COLOURS = "abcdef"
_WITHOUT_GROUP: dict[str, tuple[str, dict[str, Any]]] = {
    "unstable": ("unstable", {"marker": "D", "color": COLOURS["other"]}),
    "fails": ("the script fails", {"marker": "X", "color": COLOURS["fail"]}),
    "too old": ("not compared", {"marker": "s", "color": COLOURS["skip"]}),
    "skip": ("not compared", {"marker": "s", "color": COLOURS["skip"]}),
}


def differences_canvas(plot: Differences) -> Canvas:
    canvas = Canvas(plot.title, plot.axis, plot.versions, WIDE if plot.wide else NARROW, left=88)
    used = [row for row in ROWS if row == "equal" or any(row in gap.rows for gap in plot.gaps)]
    bottom = _ROW * (used.index("equal") + 1)
    rows = {row: _ROW * (n + 0.5) + _SCALE * (n > used.index("equal")) for n, row in enumerate(used)}
    height = _ROW * len(used) + _SCALE
    canvas.axes.set_ylim(0, height)
    _draw_rows(canvas, rows)
    low, high = _powers(plot)

    def place(power: float) -> float:
        return bottom + 12 + (power - low) / (high - low) * (_SCALE - 24)

    every = math.ceil((high - low + 1) / _MOST_TICKS)
    for power in (power for power in range(low, high + 1) if power % every == 0):
        _level(canvas, place(power), _tick(power, plot))
    if plot.tolerance:
        _draw_tolerance(canvas, plot.tolerance, rows["equal"] - _ROW / 2, place(0))

    def heights(gap: Gap) -> list[float]:
        return [*([place(math.log10(gap.size))] if gap.size else []), *(rows[row] for row in gap.rows)]

    # The line stops at a version that was not compared with the reference.
    line = [heights(gap)[0] if gap.state == "steady" else math.nan for gap in plot.gaps]
    across = [canvas.x[gap.version] for gap in plot.gaps]
    canvas.axes.plot(across, line, color=COLOURS["muted"], alpha=0.45, linewidth=1.3)
    keys = {}
    for gap in sorted(plot.gaps, key=lambda gap: (gap.group is None, gap.group)):
        label, look = _look(gap, plot)
        points = [(canvas.x[gap.version], y, gap.run, f"{gap.version}: {gap.text}") for y in heights(gap)]
        canvas.marks(points, max(6, min(10, canvas.pitch - 2)), linewidths=0, **look)
        if (gap.group or 0) < len(_GROUP_COLOURS):
            keys[label] = look
    for label, look in keys.items():
        canvas.key(label, markeredgewidth=0, **look)
    canvas.finish(height, plot.steps, [gap.version for gap in plot.gaps])
    return canvas


def _powers(plot: Differences) -> tuple[int, int]:
    """The powers of ten at the ends of the scale. The tolerance, which is at 0, has room on both sides."""
    powers = [math.log10(gap.size) for gap in plot.gaps if gap.size]
    powers += [-1, 1] if plot.tolerance or not powers else []
    low = math.floor(min(powers))
    return low, max(math.ceil(max(powers)), low + 1)


def _tick(power: int, plot: Differences) -> str:
    if plot.tolerance and power == 0:
        return ""
    number = f"{10.0**power:,g}" if -3 <= power <= 3 else f"1e{power}"
    return f"{number}×" if plot.tolerance else number  # noqa: RUF001


def _level(canvas: Canvas, y: float, label: str, colour: str = "muted") -> None:
    canvas.axes.axhline(y, color=COLOURS["line"], linewidth=1, zorder=0)
    edge = canvas.axes.get_yaxis_transform()
    canvas.text(0, y, label, (-8, -4), on=edge, ha="right", color=COLOURS[colour])


def _draw_rows(canvas: Canvas, rows: dict[Row, float]) -> None:
    for row, y in rows.items():
        if row != "equal":
            ends = (y - _ROW / 2 + 1, y + _ROW / 2 - 1)
            canvas.axes.axhspan(*ends, color=COLOURS["line"], alpha=0.4, linewidth=0, zorder=0)
            canvas.text(0, y, row, (-8, -4), on=canvas.axes.get_yaxis_transform(), ha="right")
    _level(canvas, rows["equal"], "equal")


def _draw_tolerance(canvas: Canvas, tolerance: str, bottom: float, top: float) -> None:
    green, edge = COLOURS["pass"], canvas.axes.get_yaxis_transform()
    canvas.axes.axhspan(bottom, top, color=green, alpha=0.09, linewidth=0, zorder=0)
    canvas.axes.axhline(top, color=green, linewidth=1.3, linestyle=(0, (4, 3)), zorder=1)
    canvas.text(0, top, "tolerance", (-8, -4), on=edge, ha="right", color=green, weight="bold", size=TEXT)
    canvas.key(tolerance, marker="_", color=green, markersize=12, markeredgewidth=1.5)


def _look(gap: Gap, plot: Differences) -> tuple[str, dict[str, Any]]:
    """Its label in the key, and its marker."""
    if gap.group is None:
        return _WITHOUT_GROUP[gap.state]
    label = f"group {gap.group + 1}" if any(each.group for each in plot.gaps) else "the same values"
    return label, {"marker": "o", "color": COLOURS[_GROUP_COLOURS[gap.group % len(_GROUP_COLOURS)]]}
