"""What the charts share: style, the version axis, linked marks, and the two formats."""

import io
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from html import escape
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import offset_copy
from PIL import Image

from farm.model.digest import digest
from farm.model.finding import Transition
from farm.model.units import count, factor
from farm.report.charts.label import Label
from farm.report.suite import tests_of
from farm.report.text import one_line

# Each colour becomes the page's CSS variable of the same name, so one SVG serves light and dark.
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
    **dict(zip("abcdef", ("#1f63c6", "#c2570c", "#0f8b8d", "#a03ab4", "#7a7310", "#c43a79"), strict=True)),
}
MARKERS = {"pass": "o", "fail": "X", "other": "D", "skip": "s", "error": "^"}
WIDE, NARROW = 1000, 490  # in points, which the page shows as pixels
TEXT = 12
_CHARACTER = 0.62 * TEXT  # an estimate of its width, because measuring text is slow
_CHANGE_COLOURS = {"introduced": "fail", "slower": "fail", "fixed": "pass", "faster": "pass"}
_STYLE: Any = {
    "font.size": TEXT,
    "font.family": "DejaVu Sans",
    "text.parse_math": False,
    "text.color": COLOURS["ink"],
    "svg.fonttype": "none",
    "svg.hashsalt": "farm",
    "axes.unicode_minus": False,
}
_PNG_SCALE = 1.5


class Canvas:
    """One pair of axes over versions. Labels are plain text, which is several times quicker than ticks."""

    def __init__(self, title: str, axis: str, versions: Sequence[str], width: int, left: int = 76) -> None:
        self.width, self.left, self.right = width, left, 16
        self.figure = Figure(dpi=72 * _PNG_SCALE, facecolor=COLOURS["card"])
        self.axes: Axes = self.figure.add_axes((0, 0, 1, 1))
        self.axes.set_axis_off()
        self.axes.set_xlim(-0.5, len(versions) - 0.5)
        self.versions = versions
        self.x = {version: place for place, version in enumerate(versions)}
        self.pitch = (width - self.left - self.right) / len(versions)
        self.top, self.bottom = 38.0, 0.0
        self._title, self._axis = one_line(title, int(width / _CHARACTER / 1.15) - 4), axis
        self._links: list[tuple[str, str]] = []
        self._keys: list[tuple[str, dict[str, Any]]] = []

    def text(
        self, x: float, y: float, text: str, shift: tuple[float, float], on: Any = None, **style: Any
    ) -> None:
        """`shift` is in points, to the baseline, from (x, y) in the data or in the coordinates `on`."""
        moved = offset_copy(on or self.axes.transData, self.figure, *shift, units="points")
        style = {"color": COLOURS["muted"], "rotation_mode": "anchor", "zorder": 6, **style}
        self.figure.add_artist(Label(x, y, text, transform=moved, **style))

    def marks(self, points: Sequence[tuple[float, float, str, str]], size: float, **style: Any) -> None:
        """Each point is (x, y, run, tooltip), and links to its run."""
        if points:
            drawn = self.axes.scatter(
                [p[0] for p in points], [p[1] for p in points], size**2, clip_on=False, zorder=5, **style
            )
            drawn.set_urls([f"link:{len(self._links) + place}" for place in range(len(points))] * 2)
            self._links += [(run, tooltip) for _, _, run, tooltip in points]

    def key(self, label: str, **style: Any) -> None:
        self._keys.append((one_line(label, 48), {"linestyle": "none", "markersize": 8, **style}))

    def _steps(self, steps: Sequence[Transition]) -> None:
        """Shades the versions inside each transition, and labels it on the first row that has room."""
        above = self.axes.get_xaxis_transform()
        span = self.pitch * len(self.versions)
        middles = {step: (self.x[step.before] + self.x[step.after]) / 2 for step in steps}
        ordered = sorted(middles, key=middles.__getitem__)
        stems = [(middles[step] + 0.5) * self.pitch for step in ordered]
        ends: list[float] = []  # of the last label in each row
        for place, (step, at) in enumerate(zip(ordered, stems, strict=True)):
            colour = COLOURS[_CHANGE_COLOURS.get(step.change, "other")]
            self.axes.axvspan(
                self.x[step.before] + 0.5, self.x[step.after] - 0.5, color=colour, alpha=0.1, linewidth=0
            )
            label = _step_label(step)
            width = len(label) * _CHARACTER * 1.08 + 10
            crowded = any(at + width > stem for stem in stems[place + 1 :])
            leftward = at + width > span + self.right or (
                crowded and at - width > max(ends, default=-self.left)
            )
            start = at - width if leftward else at
            row = next((row for row, end in enumerate(ends) if end <= start), len(ends))
            ends[row : row + 1] = [start + width]
            lift = 8 + 18 * row
            line: Any = {"color": colour, "linewidth": 1, "transform": above, "zorder": 1, "clip_on": False}
            self.axes.plot([middles[step]] * 2, [0, 1], marker=2, markersize=lift + 12, markevery=[1], **line)
            look = {"color": colour, "weight": "bold", "ha": "right" if leftward else "left"}
            self.text(middles[step], 1, label, (-5 if leftward else 5, lift), on=above, **look)
        self.top += 18 * len(ends) + 4 * bool(ends)

    def _label_versions(self, first: Sequence[str]) -> None:
        """As many as fit, starting with `first` and the ends. They are rotated when there are many."""
        names = {version: _short(version) for version in self.versions}
        longest = max(map(len, names.values())) * _CHARACTER * 0.9
        upright = self.pitch < longest + 6
        taken: list[int] = []
        ends = (self.versions[-1], self.versions[0])
        rest = (*(version for version in self.versions if version.endswith(".0")), *self.versions)
        # The important labels may be close together. The others only show the scale.
        spacing = TEXT + 2 if self.pitch > TEXT + 2 else 44
        for versions, room in (((*first, *ends), TEXT - 1), (rest, spacing)):
            for version in versions:
                if all(abs(self.x[version] - place) * self.pitch >= room for place in taken):
                    taken.append(self.x[version])
        below = self.axes.get_xaxis_transform()
        look: dict[str, Any] = {"rotation": 90, "ha": "right"} if upright else {"ha": "center"}
        shift = (4, -7) if upright else (0, -17)
        for place in sorted(taken):
            version = self.versions[place]
            colour = COLOURS["ink" if version in first else "muted"]
            self.text(place, 0, names[version], shift, on=below, color=colour, size=TEXT - 1, **look)
        self.bottom = 10 + (longest if upright else TEXT)

    def finish(self, height: float, steps: Sequence[Transition], tested: Sequence[str]) -> None:
        """Sizes the figure around axes of this height, and adds the labels, the title and the key."""
        self._steps(steps)
        self._label_versions([*(s.after for s in steps), *(s.before for s in steps), *tested])
        places, x, row = [], 14.0, 0
        for label, _ in self._keys:
            width = len(label) * _CHARACTER * 0.92 + 34
            if x + width > self.width and x > 14:
                x, row = 14.0, row + 1
            places.append((x, row))
            x += width
        keys = 20 * (row + 1) if self._keys else 0
        bottom = self.bottom + 22 + keys
        total = round(self.top + height + bottom)
        self.figure.set_size_inches(self.width / 72, total / 72)
        span = self.width - self.left - self.right
        self.axes.set_position((self.left / self.width, bottom / total, span / self.width, height / total))
        corner = self.figure.transFigure
        self.text(0, 1, self._title, (12, -22), on=corner, color=COLOURS["ink"], size=TEXT + 2, weight="bold")
        self.text(0, 0, self._axis, (self.left + span / 2, keys + 10), on=corner, ha="center")
        for (label, style), (x, line) in zip(self._keys, places, strict=True):
            y = keys - 20 * line - 8
            self.figure.add_artist(Line2D([(x + 6) / self.width], [y / total], **style))
            self.text(0, 0, label, (x + 17, y - 4), on=corner, size=TEXT - 1)

    def png(self) -> bytes:
        canvas = FigureCanvasAgg(self.figure)
        canvas.draw()  # type: ignore[no-untyped-call]
        out = io.BytesIO()
        pixels = Image.frombuffer("RGBA", canvas.get_width_height(), canvas.buffer_rgba())  # type: ignore[no-untyped-call]
        pixels.convert("RGB").save(out, "png", compress_level=3)
        return out.getvalue()

    def svg(self, href: Callable[[str], str | None]) -> str:
        out = io.StringIO()
        self.figure.savefig(out, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
        text = out.getvalue()
        box = re.findall(r'viewBox="[^"]*"', text)[0]
        body = text[text.index("<g ") :]  # past the prologue, and a style rule that would leak into the page
        prefix = "c" + digest(body)[:6]  # ids are shared by all the charts in a page

        # The text of the labels is split off, so that only markup is rewritten.
        parts = re.split(r"(?<=>)([^<>]*)(?=</text>)", body)
        markup = " ".join("\0".join(parts[::2]).split()).replace("> <", "><").replace("xlink:", "")
        markup = re.sub(r'<g id="[^"]*">', "<g>", markup)
        for start in ('id="', 'href="#', "url(#"):
            markup = markup.replace(start, start + prefix)
        for name, colour in COLOURS.items():
            markup = markup.replace(colour, f"var(--{name}, {colour})")
        markup = markup.replace("'DejaVu Sans'", "system-ui, sans-serif")

        def link(found: re.Match[str]) -> str:
            run, tooltip = self._links[int(found[1])]
            target = href(run)
            attribute = f' href="{escape(target)}" tabindex="-1"' if target else ""
            return f"<a{attribute}><title>{escape(tooltip)}</title>"

        parts[::2] = [re.sub(r'<a href="link:(\d+)"[^>]*>', link, part) for part in markup.split("\0")]
        body = "".join(parts)
        label = escape(f"{self._title}, by {self._axis}")
        return f'<svg xmlns="http://www.w3.org/2000/svg" {box} role="group" aria-label="{label}">{body}'


def _short(version: str) -> str:
    """A nightly is named by its date."""
    return version.partition(".dev")[2] or version


def _step_label(step: Transition) -> str:
    size = f"{factor(max(step.ratio, 1 / step.ratio))}× " if step.ratio else ""  # noqa: RUF001
    change = (
        f"{count(tests_of(step.reasons), 'test')} {'broken' if step.change == 'introduced' else step.change}"
        if step.reasons
        else step.change
    )
    return f"{size}{change} {'by' if step.untestable else 'in'} {_short(step.after)}"


@contextmanager
def style() -> Iterator[None]:
    """The same look whatever the user's matplotlibrc says, and no warning for a glyph that the font lacks."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcParams.update({k: v for k, v in matplotlib.rcParamsDefault.items() if k != "backend"})
        matplotlib.rcParams.update(_STYLE)
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield
