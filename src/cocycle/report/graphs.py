"""Node-link drawings of small graphs, and the colour bar that goes beside them."""

from collections.abc import Iterable, Sequence

import numpy as np

from cocycle.report.charts import Axis
from cocycle.report.drawing import LETTER_WIDTH, Array, Drawing, clipped, viridis


class GraphDrawing(Drawing):
    """The nodes' ``positions`` are stretched to fill it, and kept in pixels."""

    def __init__(self, title: str, positions: Array, width: float, height: float) -> None:
        super().__init__(title, width, height)
        span = np.maximum(np.ptp(positions, axis=0), 1e-9)
        centred = (positions - positions.min(0) - span / 2) / span
        self.positions = [width / 2, height / 2 + 8] + centred * [width - 24, 44 - height]

    def edges(self, pairs: Iterable[Sequence[int]], colour: str, width: float) -> None:
        points = [f"{x:.1f} {y:.1f}" for x, y in self.positions]
        self.add("path", d="".join(f"M{points[u]}L{points[v]}" for u, v in pairs), stroke=colour, stroke_width=width)

    def label(self, node: int, name: object) -> None:
        (x, y), text = self.positions[node], clipped(name, 20)
        shift, anchor = (5, "start") if x + LETTER_WIDTH * len(text) < self.width else (-5, "end")
        halo = {"stroke": "white", "stroke_width": 2.5, "stroke_linejoin": "round", "paint_order": "stroke"}
        self.text(x + shift, y - 8, text, anchor, 0, font_size=10.5, **halo)


def colour_bar(scale: Axis, height: int = 240) -> Drawing:
    drawing, bottom = Drawing("", 90, height + 40), height + 30
    for y in range(0, height, 3):
        drawing.add("rect", x=18, y=30, width=14, height=height - y, fill=viridis(y / height))
    for value, label in scale.ticks().items():
        drawing.text(34, bottom - height * float(scale.fraction(value)), f"– {label}", "start")
    drawing.text(7, bottom - height / 2, scale.label, angle=-90)
    return drawing
