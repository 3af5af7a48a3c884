"""One line of text in a chart.

Laying out text is the slowest part of drawing a chart. Charts repeat the same few words, so their outlines
are cached for PNG. For SVG, the browser lays out the text.
"""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.colors import to_rgba
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.textpath import TextPath
from matplotlib.transforms import Affine2D


class Label(Text):
    """Its position is on its baseline, whatever its vertical alignment says."""

    def draw(self, renderer: Any) -> None:
        text, angle = self.get_text(), self.get_rotation()
        if not text.strip():
            return
        x, y = self.get_transform().transform(self.get_position())
        context, colour = renderer.new_gc(), to_rgba(self.get_color())
        if not issubclass(type(renderer), RendererAgg):  # SVG
            context.set_foreground(colour)
            top = renderer.get_canvas_width_height()[1]
            renderer.draw_text(context, x, top - y, text, self.get_fontproperties(), angle, mtext=self)
        else:
            outline, width = _outline(text, float(self.get_fontsize()), str(self.get_fontweight()))
            back = {"left": 0, "center": 0.5, "right": 1}[self.get_horizontalalignment()] * width
            scale = renderer.points_to_pixels(1)
            placed = Affine2D().translate(-back, 0).scale(scale).rotate(math.radians(angle)).translate(x, y)
            context.set_linewidth(0)
            context.set_snap(False)
            renderer.draw_path(context, outline, placed, colour)
        context.restore()


@lru_cache(maxsize=4096)
def _outline(text: str, size: float, weight: str) -> tuple[Path, float]:
    drawn = TextPath((0, 0), text, size, FontProperties(family=["DejaVu Sans"], weight=weight))
    return Path(drawn.vertices, drawn.codes), float(np.asarray(drawn.vertices)[:, 0].max(initial=0))
