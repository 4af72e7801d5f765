"""SVG shapes and text, from which every figure is made.

They are written directly because that is fast: 8 charts take 0.01 s, and 0.74 s with matplotlib and its import.
"""

from collections.abc import Mapping, Sequence
from textwrap import wrap
from typing import Any
from xml.etree import ElementTree

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")  # Okabe and Ito's colour-blind-safe set
BLUE, RED, GREEN, PINK, ORANGE, SKY = COLOURS
FAINT, GREY, SLATE, INK = "#e6e8ec", "#8a8f98", "#565c66", "#1d2129"
VIRIDIS = ("440154", "472d7b", "3b528b", "2c728e", "21918c", "28ae80", "5ec962", "addc30", "fde725")
FONT_SIZE, LINE_HEIGHT, LETTER_WIDTH = 12, 14, 6.6  # in pixels, as all lengths are
LONGEST_LABEL = 24


def clipped(text: object, length: int) -> str:
    """A user's text as a label: short, and without the control characters that would break an SVG."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(text)[: length + 1])
    return text if len(text) <= length else text[: length - 1] + "…"


def viridis(fraction: float | Array) -> str:
    """The colour map, from dark at 0 to bright at 1. NaN is grey."""
    if np.isnan(fraction):
        return GREY
    channels = zip(*map(bytes.fromhex, VIRIDIS), strict=True)
    return "#" + bytes(int(np.interp(fraction, np.linspace(0, 1, len(VIRIDIS)), stops)) for stops in channels).hex()


class Drawing:
    """An SVG element, whose origin is at the top left. All text in it is escaped."""

    def __init__(self, title: str, width: float, height: float) -> None:
        self.width, self.height = width, height
        frame = {"viewBox": f"0 0 {width:.0f} {height:.0f}", "width": f"{width:.0f}"}
        self.root = ElementTree.Element("svg", frame | {"role": "img", "aria-label": title})
        self.text(0, 9, title, "start", font_weight=600, font_size=13)

    def add(self, tag: str, tooltip: str = "", **attributes: object) -> ElementTree.Element:
        shown = {
            name.replace("_", "-"): f"{value:.4g}" if isinstance(value, float) else str(value)
            for name, value in attributes.items()
        }
        element = ElementTree.SubElement(self.root, tag, shown)
        if tooltip:
            ElementTree.SubElement(element, "title").text = tooltip
        return element

    def text(self, x: float, y: float, words: str, anchor: str = "middle", angle: int = 0, **style: object) -> None:
        if angle:
            style["transform"] = f"rotate({angle} {x:.0f} {y:.0f})"
        self.add("text", "", x=x, y=y, dy=".35em", text_anchor=anchor, **style).text = words

    def polyline(self, points: ArrayLike, colour: str, width: float, **style: object) -> None:
        look = {"fill": "none", "stroke": colour, "stroke_width": width, "stroke_linejoin": "round"}
        self.add("polyline", "", points=_listed(points), **look | style)

    def polygon(self, points: ArrayLike, colour: str, **style: object) -> None:
        self.add("polygon", "", points=_listed(points), fill=colour, **style)

    def marker(self, x: float, y: float, colour: str, size: float, sides: int = 0, **style: object) -> None:
        """A circle, or a regular polygon with that many ``sides``."""
        if sides:
            angles = 2 * np.pi * np.arange(sides) / sides
            self.polygon([x, y] - 0.65 * size * np.c_[np.sin(angles), np.cos(angles)], colour, **style)
        else:
            self.add("circle", "", cx=x, cy=y, r=size / 2, fill=colour, **style)

    def legend(self, x: float, y: float, colours: Mapping[str, str], sides: Mapping[str, int] | None = None) -> None:
        """``sides`` gives the marker of each colour that is not drawn with circles."""
        for name, colour in colours.items():
            self.marker(x + 5, y, colour, 9, (sides or {}).get(colour, 0))
            self.text(x + 14, y, name, "start")
            x += 26 + LETTER_WIDTH * len(name)

    def __html__(self) -> str:
        return ElementTree.tostring(self.root, "unicode")


def panels(*rows: Sequence[Drawing], title: str = "") -> Drawing:
    """Rows of drawings as one figure."""
    gap = 12
    width = gap + max(sum(part.width + gap for part in row) for row in rows)
    lines = wrap(clipped(title, 1000), int(width / 8))
    heights = [gap + max(part.height for part in row) for row in rows]
    top: float = gap + 20 * len(lines)
    figure = Drawing("", width, top + sum(heights))
    for number, line in enumerate(lines):
        figure.text(width / 2, gap + 20 * number, line, font_size=14)
    for row, height in zip(rows, heights, strict=True):
        left: float = gap
        for part in row:
            figure.add("g", transform=f"translate({left:.0f} {top:.0f})").extend(part.root)
            left += part.width + gap
        top += height
    return figure


def _listed(points: ArrayLike) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in np.reshape(points, (-1, 2)).tolist())
