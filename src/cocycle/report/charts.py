"""Axes, and charts between two of them. Marks that would coincide are drawn once, so a chart's size is bounded."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from textwrap import wrap
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cocycle.report.drawing import FAINT, GREY, LETTER_WIDTH, LINE_HEIGHT, LONGEST_LABEL, SLATE, Array, Drawing, clipped

MOST_VERTICES = 300
MOST_POINTS = 1500  # more are binned into squares
SQUARE = 5


@dataclass(frozen=True)
class Axis:
    """From ``low`` to ``high``. Its ticks are round numbers, unless ``fixed_ticks`` labels other values."""

    label: str
    low: float
    high: float
    logarithmic: bool = False
    fixed_ticks: Mapping[float, str] | None = None
    longest_label: int = LONGEST_LABEL

    @classmethod
    def over(cls, label: str, *values: ArrayLike, may_be_logarithmic: bool = False) -> "Axis":
        """A little wider than the values. It turns logarithmic, if it may, where they span a factor of 100."""
        known = np.concatenate([np.ravel(some) for some in values]).astype(float)
        known = known[np.isfinite(known)]
        low, high = (float(known.min()), float(known.max())) if known.size else (0.0, 1.0)
        if may_be_logarithmic and 0 < 100 * low < high:
            return cls(label, low / 1.3, high * 1.3, logarithmic=True)
        size = max(abs(low), abs(high))
        margin = 0.05 * (high - low if high - low > 1e-9 * size else size or 1.0)
        return cls(label, low - margin, high + margin)

    @classmethod
    def of_rows(cls, names: Sequence[str], label: str = "") -> "Axis":
        """Categories at 0, 1, ..., from the top down."""
        return cls(label, len(names) - 0.5, -0.5, fixed_ticks=dict(enumerate(names)))

    @classmethod
    def of_columns(cls, names: Sequence[str], label: str = "") -> "Axis":
        return cls(label, -0.5, len(names) - 0.5, fixed_ticks=dict(enumerate(names)))

    def fraction(self, values: ArrayLike) -> Array:
        """How far along the axis the values lie."""
        warp = np.log if self.logarithmic else np.asarray
        return (warp(np.asarray(values, float)) - warp(self.low)) / (warp(self.high) - warp(self.low))

    def ticks(self) -> dict[float, str]:
        """Values, with their labels.

        >>> list(Axis("", -0.01, 0.52).ticks().values())
        ['0.0', '0.1', '0.2', '0.3', '0.4', '0.5']
        """
        if self.fixed_ticks is not None:
            return {value: clipped(name, self.longest_label) for value, name in self.fixed_ticks.items()}
        if self.logarithmic:
            powers = 10 ** np.arange(np.floor(np.log10(self.low)), np.log10(self.high))
            values = np.outer(powers, [1, 2, 5] if self.high < 100 * self.low else [1]).ravel()
            values = values[(self.low <= values) & (values <= self.high)]
            return {value: f"{value:g}" for value in values[:: len(values) // 7 + 1]}
        size, least = max(abs(self.low), abs(self.high)), (self.high - self.low) / 6
        for spacing in (least, 2 * least):  # the second if the labels would be crowded
            unit = 10 ** np.floor(np.log10(spacing))
            step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= spacing)
            places = -int(np.floor(np.log10(step) + 1e-9))
            usual = 1e-4 < size < 1e7
            style = f",.{max(places, 0)}f" if usual else f".{max(int(np.log10(size)) + places + 1, 1)}g"
            values = step * np.arange(np.ceil(self.low / step), np.floor(self.high / step) + 1) + 0.0
            ticks = {value: f"{value:{style}}".replace("-", "−") for value in values}
            if sum(map(len, ticks.values())) < 44:
                break
        return ticks


class Chart(Drawing):
    """Marks between two axes. At the default width, two fit side by side. ``height`` is that of the plotting area."""

    def __init__(
        self,
        title: str,
        x: Axis,
        y: Axis,
        legend: Mapping[str, str] | None = None,
        width: int = 425,
        height: float | None = None,
        sides: Mapping[str, int] | None = None,
    ) -> None:
        self.x, self.y, columns, rows = x, y, x.ticks(), y.ticks()
        self.left = (28 if y.label else 10) + LETTER_WIDTH * max(map(len, rows.values()), default=0)
        self.right, self.top = width - 20, 44 if legend else 26
        self.bottom = self.top + (height or (26 * len(rows) if y.fixed_ticks else 232 - self.top))
        letters = int((self.right - self.left) / max(len(columns), 1) / LETTER_WIDTH)
        labels = {value: wrap(label, max(letters, 1), break_long_words=False) for value, label in columns.items()}
        below = self.bottom + LINE_HEIGHT * max(map(len, labels.values()), default=0)
        super().__init__(title, width, below + (28 if x.label else 8))
        for value, label in rows.items():
            self.line([x.low, x.high], [value, value], FAINT, 1)
            self.text(self.left - 7, self.at(x.low, value)[1], label, "end")
        for value, lines in labels.items():
            if x.logarithmic or not x.fixed_ticks:
                self.line([value, value], [y.low, y.high], FAINT, 1)
            for number, line in enumerate(lines):
                self.text(self.at(value, y.low)[0], self.bottom + 13 + LINE_HEIGHT * number, line)
        self.line([x.low, x.high], [y.low, y.low], GREY, 1)
        self.text((self.left + self.right) / 2, below + 18, x.label)
        self.text(7, (self.top + self.bottom) / 2, y.label, angle=-90)
        entries = {clipped(name, LONGEST_LABEL): colour for name, colour in (legend or {}).items()}
        self.legend(self.left, 31, entries, sides)

    def at(self, x: ArrayLike, y: ArrayLike) -> tuple[Any, Any]:
        """In pixels."""
        across, up = self.x.fraction(x), self.y.fraction(y)
        return self.left + (self.right - self.left) * across, self.bottom - (self.bottom - self.top) * up

    def line(self, x: ArrayLike, y: ArrayLike, colour: str, width: float = 1.8, **style: object) -> None:
        """A long one keeps its ends, and the highest and lowest point of each stretch."""
        across, down = self.at(x, y)
        kept = np.flatnonzero(np.isfinite(across + down))
        if len(kept) > MOST_VERTICES:
            stretches = np.array_split(kept, MOST_VERTICES // 2)
            extremes = [some[pick(down[some])] for some in stretches for pick in (np.argmin, np.argmax)]
            kept = np.unique([kept[0], *extremes, kept[-1]])
        self.polyline(np.c_[across[kept], down[kept]], colour, width, **style)

    def guide(self, x: ArrayLike, y: ArrayLike) -> None:
        self.line(x, y, SLATE, 1, stroke_dasharray="4 3")

    def histogram(self, edges: Array, heights: Array, colour: str) -> None:
        steps = np.repeat(edges, 2), np.concatenate([[0], np.repeat(heights, 2), [0]])
        self.line(*steps, colour, 1.2, fill=colour, fill_opacity=0.3)

    def points(
        self, x: ArrayLike, y: ArrayLike, colour: str, size: float = 5, opacity: float = 0.5, sides: int = 0
    ) -> None:
        """Markers; or if there are many, squares that darken with their count, so that a lone outlier still shows."""
        across, down = self.at(*np.broadcast_arrays(np.atleast_1d(x), y))
        known = np.isfinite(across + down)
        across, down = across[known], down[known]
        if len(across) <= MOST_POINTS:
            for a, d in zip(across, down, strict=True):
                self.marker(a, d, colour, size, sides, opacity=opacity)
            return
        columns = self.right // SQUARE + 1
        counts = np.bincount((down / SQUARE).astype(int) * columns + (across / SQUARE).astype(int))
        filled = np.flatnonzero(counts)
        shades = np.round(5 * np.log(counts[filled]) / np.log(max(int(counts.max()), 8)))
        for shade in np.unique(shades):
            corners = zip(*np.divmod(filled[shades == shade], columns), strict=True)
            squares = "".join(f"M{column} {row}h1v1h-1" for row, column in corners)
            self.add("path", d=squares, transform=f"scale({SQUARE})", fill=colour, opacity=0.25 + 0.15 * shade)
