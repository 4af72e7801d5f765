"""Small charts, drawn straight to SVG. Marks that would coincide are drawn once, so a chart's size is bounded."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cocycle.report.figures import GREY, SLATE, printable

Array = NDArray[Any]

INK, FAINT = "#1d2129", "#e6e8ec"
LETTER = 6.6  # about the width of one, in pixels
LONGEST_LABEL = 24
MOST_VERTICES = 300
MOST_POINTS = 1500  # more are counted in squares
SQUARE = 5


def clipped(text: object, length: int) -> str:
    text = printable(str(text)[: length + 1])
    return text if len(text) <= length else text[: length - 1] + "…"


class Drawing:
    """An SVG element, to stand inside a page. All text in it stays text."""

    def __init__(self, title: str, width: float, height: float) -> None:
        frame = {"viewBox": f"0 0 {width:.0f} {height:.0f}", "width": f"{width:.0f}"}
        self.root = ElementTree.Element("svg", frame | {"role": "img", "aria-label": title})
        self.text(0, 9, title, "start", font_weight=600, font_size=13)

    def add(self, tag: str, tip: str = "", **attributes: object) -> ElementTree.Element:
        """``tip`` is shown under the pointer."""
        shown = {
            name.replace("_", "-"): f"{value:.4g}" if isinstance(value, float) else str(value)
            for name, value in attributes.items()
        }
        element = ElementTree.SubElement(self.root, tag, shown)
        if tip:
            ElementTree.SubElement(element, "title").text = tip
        return element

    def text(self, x: float, y: float, words: str, anchor: str = "middle", turn: int = 0, **style: object) -> None:
        turned = {"transform": f"rotate({turn} {x:.0f} {y:.0f})"} if turn else {}
        self.add("text", "", x=x, y=y, dy=".35em", text_anchor=anchor, **turned, **style).text = words

    def __html__(self) -> str:
        return ElementTree.tostring(self.root, "unicode")


@dataclass(frozen=True)
class Axis:
    """From ``low`` to ``high``. With ``names``, it has a row for each, from the top down."""

    label: str
    low: float
    high: float
    logarithmic: bool = False
    names: Sequence[str] = ()

    @classmethod
    def over(cls, label: str, *values: ArrayLike, may_be_logarithmic: bool = False) -> "Axis":
        """A little wider than the values. It turns logarithmic, if it may, where they span a factor of 100."""
        known = np.concatenate([np.ravel(some) for some in values])
        known = known[np.isfinite(known)]
        low, high = (float(known.min()), float(known.max())) if known.size else (0.0, 1.0)
        if may_be_logarithmic and 0 < 100 * low < high:
            return cls(label, low / 1.3, high * 1.3, logarithmic=True)
        size = max(abs(low), abs(high))
        margin = 0.05 * (high - low if high - low > 1e-9 * size else size or 1.0)
        return cls(label, low - margin, high + margin)

    @classmethod
    def of_rows(cls, names: Sequence[str]) -> "Axis":
        return cls("", len(names) - 0.5, -0.5, names=names)

    def share(self, values: ArrayLike) -> Array:
        """How far along the axis the values lie."""
        warp = np.log if self.logarithmic else np.asarray
        return (warp(values) - warp(self.low)) / (warp(self.high) - warp(self.low))

    def ticks(self) -> dict[float, str]:
        """Round numbers, with their labels.

        >>> list(Axis("", -0.01, 0.52).ticks().values())
        ['0.0', '0.1', '0.2', '0.3', '0.4', '0.5']
        """
        if self.names:
            return {row: clipped(name, LONGEST_LABEL) for row, name in enumerate(self.names)}
        if self.logarithmic:
            powers = np.arange(np.ceil(np.log10(self.low)), np.log10(self.high))
            return {10**power: f"{10**power:g}" for power in powers[:: len(powers) // 6 + 1]}
        size, least = max(abs(self.low), abs(self.high)), (self.high - self.low) / 6
        for crowded in (False, True):
            least *= 1 + crowded
            unit = 10 ** np.floor(np.log10(least))
            step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= least)
            places = -int(np.floor(np.log10(step) + 1e-9))
            usual = 1e-4 < size < 1e7
            style = f",.{max(places, 0)}f" if usual else f".{max(int(np.log10(size)) + places + 1, 1)}g"
            values = step * np.arange(np.ceil(self.low / step), np.floor(self.high / step) + 1) + 0.0
            ticks = {value: f"{value:{style}}".replace("-", "−") for value in values}
            if sum(map(len, ticks.values())) < 44:
                break
        return ticks


class Chart(Drawing):
    """Marks between two axes. At the usual width, two stand side by side on a page."""

    def __init__(self, title: str, x: Axis, y: Axis, legend: Mapping[str, str] | None = None, width: int = 425) -> None:
        self.x, self.y, rows = x, y, y.ticks()
        self.left = 10 + 18 * bool(y.label) + LETTER * max(map(len, rows.values()), default=0)
        self.right, self.top = width - 20, 44 if legend else 26
        self.bottom = self.top + 26 * len(y.names) if y.names else 232
        super().__init__(title, width, self.bottom + 42)
        for value, label in rows.items():
            self.line([x.low, x.high], [value, value], FAINT, 1)
            self.text(self.left - 7, self.at(x.low, value)[1], label, "end")
        for value, label in x.ticks().items():
            self.line([value, value], [y.low, y.high], FAINT, 1)
            self.text(self.at(value, y.low)[0], self.bottom + 13, label)
        self.line([x.low, x.high], [y.low, y.low], GREY, 1)
        self.text((self.left + self.right) / 2, self.bottom + 32, x.label)
        self.text(7, (self.top + self.bottom) / 2, y.label, turn=-90)
        start = self.left
        for name, colour in (legend or {}).items():
            self.add("rect", x=start, y=26, width=10, height=10, rx=2, fill=colour)
            self.text(start + 14, 31, label := clipped(name, LONGEST_LABEL), "start")
            start += 26 + LETTER * len(label)

    def at(self, x: ArrayLike, y: ArrayLike) -> tuple[Any, Any]:
        """In pixels."""
        across, up = self.x.share(x), self.y.share(y)
        return self.left + (self.right - self.left) * across, self.bottom - (self.bottom - self.top) * up

    def line(self, x: ArrayLike, y: ArrayLike, colour: str, width: float = 1.8, **style: object) -> None:
        """A long one keeps its ends, and the highest and lowest point of each stretch."""
        across, down = self.at(x, y)
        kept = np.flatnonzero(np.isfinite(across + down))
        if len(kept) > MOST_VERTICES:
            stretches = np.array_split(kept, MOST_VERTICES // 2)
            extremes = [some[pick(down[some])] for some in stretches for pick in (np.argmin, np.argmax)]
            kept = np.unique([kept[0], *extremes, kept[-1]])
        points = " ".join(f"{across[i]:.1f},{down[i]:.1f}" for i in kept)
        look = {"fill": "none", "stroke": colour, "stroke_width": width, "stroke_linejoin": "round"}
        self.add("polyline", "", points=points, **look | style)

    def guide(self, x: ArrayLike, y: ArrayLike) -> None:
        self.line(x, y, SLATE, 1, stroke_dasharray="4 3")

    def bars(self, edges: Array, heights: Array, colour: str) -> None:
        steps = np.repeat(edges, 2), np.concatenate([[0], np.repeat(heights, 2), [0]])
        self.line(*steps, colour, 1.2, fill=colour, fill_opacity=0.3)

    def points(self, x: ArrayLike, y: ArrayLike, colour: str, size: float = 5, opacity: float = 0.5) -> None:
        """Dots; or if there are many, squares that darken with their count, so that a lone outlier still shows."""
        across, down = self.at(*np.broadcast_arrays(np.atleast_1d(x), y))
        known = np.isfinite(across + down)
        across, down = across[known], down[known]
        if len(across) <= MOST_POINTS:
            for a, d in zip(across, down, strict=True):
                self.add("circle", cx=a, cy=d, r=size / 2, fill=colour, opacity=opacity)
            return
        columns = self.right // SQUARE + 1
        counts = np.bincount((down / SQUARE).astype(int) * columns + (across / SQUARE).astype(int))
        filled = np.flatnonzero(counts)
        shades = np.round(5 * np.log(counts[filled]) / np.log(max(counts.max(), 8)))
        for shade in np.unique(shades):
            corners = zip(*np.divmod(filled[shades == shade], columns), strict=True)
            squares = "".join(f"M{column} {row}h1v1h-1" for row, column in corners)
            self.add("path", d=squares, transform=f"scale({SQUARE})", fill=colour, opacity=0.25 + 0.15 * shade)
