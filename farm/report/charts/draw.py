"""Draws a plot with matplotlib, as a PNG and as an SVG that can stand inside a page."""

import io
import math
import warnings
from collections.abc import Mapping
from typing import Any
from xml.etree import ElementTree

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from farm.model.digest import digest
from farm.model.finding import Transition
from farm.model.units import count, factor
from farm.oracles.timing import format_value
from farm.report.charts import LOG_FROM, SERIES_COLOURS, Plot, Scale
from farm.report.suite import tests_of
from farm.report.text import one_line

# In the SVG each colour becomes the page's CSS variable of the same name, so one file serves light and dark.
COLOURS = {
    "ink": "#1c2128",
    "muted": "#59636e",
    "line": "#dfe3e8",
    "card": "#ffffff",
    "pass": "#17803d",
    "fail": "#cf222e",
    "other": "#a15c00",
    "skip": "#6e7781",
    "error": "#8250df",
}
COLOURS |= zip(
    SERIES_COLOURS, ("#1f63c6", "#c2570c", "#0f8b8d", "#a03ab4", "#7a7310", "#c43a79"), strict=True
)
_CHANGE_COLOURS = {"introduced": "fail", "slower": "fail", "fixed": "pass", "faster": "pass"}
_STYLE = {
    "font.size": 11,
    "text.parse_math": False,
    "text.hinting": "no_hinting",
    "svg.fonttype": "none",
    "figure.titlesize": 14,
    "figure.titleweight": "bold",
    "axes.titley": 1,
    "xtick.bottom": False,
    "ytick.left": False,
    "legend.frameon": False,
    "grid.color": COLOURS["line"],
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.color", "ytick.color"), COLOURS["muted"]),
}
# Sizes are in points, which the page shows as pixels. They are fixed, since measuring text is slow.
_WIDE, _NARROW, _LEFT, _RIGHT = 1000, 490, 88, 16
_ROW, _CHARACTER = 18, 6.8
_STEP_ROWS = 4


def draw(plot: Plot, pages: Mapping[str, str]) -> tuple[str, bytes]:
    """`pages` has the address of each run's page."""
    # The look is the same whatever the user's matplotlibrc says.
    style: Any = {**matplotlib.rcParamsDefault, **_STYLE, "svg.hashsalt": digest(plot)}
    with matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure, svg, png = _figure(plot), io.StringIO(), io.BytesIO()
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
        figure.savefig(png, format="png", dpi=108, pil_kwargs={"compress_level": 3})
    return _for_a_page(svg.getvalue(), plot, pages), png.getvalue()


def _figure(plot: Plot) -> Figure:
    width = _WIDE if plot.wide else _NARROW
    pitch = (width - _LEFT - _RIGHT) / len(plot.versions)
    figure = Figure()
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-0.5, len(plot.versions) - 0.5), frameon=False, axisbelow=True)
    axes.yaxis.set_label_coords(0, 0)  # or matplotlib measures every tick to place the empty label
    if plot.scale:
        _own_scale(axes, plot.scale)
    else:
        _value_scale(axes, plot)
    _draw_values(axes, plot, pitch)
    _draw_dots(axes, plot, pitch)
    _draw_steps(axes, plot, pitch)
    bottom = _label_versions(axes, plot, pitch) + 2 * _ROW
    handles, labels = axes.get_legend_handles_labels()
    if labels:
        columns = max(1, int(width / (max(map(len, labels)) * _CHARACTER + 40)))
        figure.legend(handles, labels, loc="lower left", ncols=columns, handletextpad=0.2, columnspacing=1)
        bottom += _ROW * math.ceil(len(labels) / columns) + 8
    height = round(bottom + plot.height + _ROW * min(len(plot.steps), _STEP_ROWS) + 42)
    figure.set_size_inches(width / 72, height / 72)
    axes.set_position((_LEFT / width, bottom / height, 1 - (_LEFT + _RIGHT) / width, plot.height / height))
    title = one_line(plot.title + (", log scale" if axes.get_yscale() == "log" else ""), width // 9)
    figure.suptitle(title, x=12 / width, y=1 - 10 / height, ha="left", color=COLOURS["ink"])
    return figure


def _own_scale(axes: Axes, scale: Scale) -> None:
    axes.set_yticks(*zip(*scale.labels, strict=True))
    axes.set_ylim(scale.limits)
    axes.yaxis.grid(len(scale.labels) > 2)
    for low, high, colour in scale.bands:
        axes.axhspan(low, high, color=COLOURS[colour], alpha=0.09, linewidth=0, zorder=0)
    if scale.tolerance:
        axes.axhline(0, color=COLOURS["pass"], linewidth=1.3, linestyle="--")
        _write(axes, scale.tolerance, (axes.get_xlim()[1], 0), (-4, 4), ha="right")


def _value_scale(axes: Axes, plot: Plot) -> None:
    """A linear axis starts at zero, so that noise looks small."""
    estimates = [dot.y for dot in plot.dots if dot.y]
    spread = (value for dot in plot.dots for value in (*dot.samples, *(dot.interval or ())))
    values = estimates + [value for value in spread if 0 < value < math.inf]
    low, high = min(values), max(values)
    if max(estimates) / min(estimates) >= LOG_FROM:
        margin = (high / low) ** 0.12
        axes.set(yscale="log", ylim=(low / margin, high * margin))
        steps = (1, 2, 5) if high / low < 150 else (1,)
        axes.yaxis.set_major_locator(LogLocator(2, numticks=8) if plot.unit == "B" else LogLocator(10, steps))
        axes.yaxis.set_minor_locator(NullLocator())
    else:
        unit = 1024 ** min(int(math.log(max(high, 1), 1024)), 3) if plot.unit == "B" else 1
        axes.set_yticks([tick * unit for tick in MaxNLocator(5, steps=[1, 2, 5]).tick_values(0, high / unit)])
        axes.set_ylim(-high / 100, high * 1.18)
    axes.yaxis.set_major_formatter(lambda value, _: format_value(value, plot.unit) if value else "0")
    axes.yaxis.grid(True)


def _draw_values(axes: Axes, plot: Plot, pitch: float) -> None:
    """The curves, and each dot's interval, samples and place in the search."""
    for curve in plot.curves:
        across = [plot.versions.index(version) for version, _ in curve.points]
        axes.plot(across, [y for _, y in curve.points], color=COLOURS[curve.colour], alpha=0.5, linewidth=1.3)
    for look in dict.fromkeys(dot.look for dot in plot.dots if dot.samples):
        dots = [(plot.versions.index(dot.version), dot) for dot in plot.dots if dot.look == look]
        if spans := [(x, *dot.interval) for x, dot in dots if dot.interval]:
            axes.vlines(*zip(*spans, strict=True), color=COLOURS[look.colour])
        beside = [(x + min(7 / pitch, 0.4), value) for x, dot in dots for value in dot.samples]
        axes.plot(*zip(*beside, strict=True), ".", color=COLOURS[look.colour], alpha=0.4, markeredgewidth=0)
    for dot in plot.dots:
        if dot.order and dot.y:
            at = (plot.versions.index(dot.version), dot.y)
            _write(axes, str(dot.order), at, (-7, -3 if plot.scale else 6), ha="right", size=10)


def _write(axes: Axes, text: str, at: tuple[float, float], shift: tuple[float, float], **look: Any) -> None:
    axes.annotate(text, at, shift, textcoords="offset points", annotation_clip=False, **look)


def _draw_dots(axes: Axes, plot: Plot, pitch: float) -> None:
    """Each links to its own number, which `_for_a_page` replaces."""
    size = max(5, min(11, pitch - 2))
    for look in dict.fromkeys(dot.look for dot in plot.dots):
        dots = {str(number): dot for number, dot in enumerate(plot.dots) if dot.look == look}
        axes.scatter(
            [plot.versions.index(dot.version) for dot in dots.values()],
            [axes.get_ylim()[0] if dot.y is None else dot.y for dot in dots.values()],
            (size * 0.75 if look.is_hollow else size) ** 2,
            marker=look.marker,
            facecolors=COLOURS["card" if look.is_hollow else look.colour],
            edgecolors=COLOURS[look.colour],
            linewidths=int(look.is_hollow),
            label=one_line(look.label, 48),
            urls=[*dots, *dots],  # matplotlib ignores a list that has only one address
            clip_on=False,
            zorder=5,
        )


def _draw_steps(axes: Axes, plot: Plot, pitch: float) -> None:
    """Shades the versions inside each transition, and labels it above the axes."""
    above = axes.get_xaxis_transform()
    for number, step in enumerate(reversed(plot.steps)):
        before, after = plot.versions.index(step.before), plot.versions.index(step.after)
        colour, middle = COLOURS[_CHANGE_COLOURS.get(step.change, "other")], (before + after) / 2
        top = 1 + _ROW * (number % _STEP_ROWS + 1) / plot.height
        axes.axvspan(before + 0.5, after - 0.5, color=colour, alpha=0.1, linewidth=0)
        axes.plot([middle, middle], [0, top], color=colour, linewidth=1, transform=above, clip_on=False)
        label = _step_label(step)
        has_room = (len(plot.versions) - middle) * pitch > len(label) * _CHARACTER * 1.2
        side, shift = ("left", 5) if has_room else ("right", -5)
        look = {"ha": side, "va": "top", "color": colour, "weight": "bold", "size": 12}
        _write(axes, label, (middle, top), (shift, 0), xycoords=above, **look)


def _step_label(step: Transition) -> str:
    change: str = step.change
    if step.reasons:
        change = f"{count(tests_of(step.reasons), 'test')} {'broken' if change == 'introduced' else change}"
    size = f"{factor(max(step.ratio, 1 / step.ratio))}× " if step.ratio else ""  # noqa: RUF001
    return f"{size}{change} {'by' if step.untestable or step.untried else 'in'} {_short(step.after)}"


def _short(version: str) -> str:
    """A nightly is named by its date."""
    return version.partition(".dev")[2] or version


def _label_versions(axes: Axes, plot: Plot, pitch: float) -> float:
    """As many as fit, the most telling first. Returns the height that they take."""
    versions = plot.versions
    telling = [step.after for step in plot.steps] + [step.before for step in plot.steps]
    telling += [*(dot.version for dot in plot.dots if dot.order), versions[-1], versions[0]]
    others = sorted(versions, key=lambda version: not version.endswith(".0"))
    taken: list[int] = []
    # The telling labels may be close together. The others only show the scale.
    for group, room in ((telling, 11), (others, 14 if pitch > 14 else 44)):
        for x in map(versions.index, group):
            if all(abs(x - other) * pitch >= room for other in taken):
                taken.append(x)
    longest = max(len(_short(version)) for version in versions) * _CHARACTER
    is_upright = pitch < longest + 6
    axes.set_xticks(taken, [_short(versions[x]) for x in taken], rotation=90 * is_upright)
    height = longest if is_upright else 12
    axes.set_xlabel(plot.axis, size=12)
    axes.xaxis.set_label_coords(0.5, -(height + 14) / plot.height)
    return height


def _for_a_page(svg: str, plot: Plot, pages: Mapping[str, str]) -> str:
    """Adds what matplotlib cannot write: the page's colours and font, and tooltips."""
    drawn = ElementTree.fromstring(svg)
    for element in drawn.iter():
        element.tag = element.tag.rpartition("}")[2]  # HTML has no namespaces
        element.attrib = {name.rpartition("}")[2]: value for name, value in element.attrib.items()}
        if style := element.get("style"):
            for name, colour in COLOURS.items():
                style = style.replace(colour, f"var(--{name}, {colour})")
            font = "; font-family: system-ui, sans-serif" if element.tag == "text" else ""
            element.set("style", style + font)
        if element.tag == "g":
            element.attrib.pop("id", None)  # every chart has the same ones
    for link in drawn.findall(".//a"):
        dot = plot.dots[int(link.attrib["href"])]
        target = pages.get(dot.run or "")
        link.attrib = {"href": target, "tabindex": "-1"} if target else {}
        ElementTree.SubElement(link, "title").text = f"{dot.version}: {dot.text}"
    # Only the figure is kept. The style rule before it would apply to the whole page.
    drawn.remove(drawn[0])
    drawn.attrib = {
        "xmlns": "http://www.w3.org/2000/svg",
        "viewBox": drawn.attrib["viewBox"],
        "role": "group",
    }
    drawn.set("aria-label", f"{plot.title}, by {plot.axis}")
    return ElementTree.tostring(drawn, encoding="unicode")
