"""Figures of scores over the settings of a benchmark."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure

from cocycle.report.figures import GREY, panels, plain_numbers, styled

MARKERS = "Dos^vP"


class HeatMap(NamedTuple):
    """``logarithmic`` is for errors: it also makes the lowest the brightest."""

    title: str
    scores: pd.DataFrame
    logarithmic: bool = False


class Field(NamedTuple):
    """A row of scores for each rival, with a column for each setting; and our own models' scores, by setting."""

    title: str
    rivals: pd.DataFrame
    own: Mapping[str, pd.Series]
    logarithmic: bool = False


@styled
def heat_maps(maps: Sequence[HeatMap], title: str, height: float) -> Figure:
    """One above the other, each ``height`` inches high, with every score written in its cell."""
    figure, axes = panels(rows=len(maps), height=height * len(maps) + 0.3)
    figure.suptitle(title, wrap=True)
    for ax, (name, scores, logarithmic) in zip(axes, maps, strict=True):
        values, crowded = scores.to_numpy(float), scores.shape[1] > 6
        shown = values[np.isfinite(values) & ((values > 0) | (not logarithmic))]
        low, high = (shown.min(), shown.max()) if shown.size else (1.0, 1.0)
        scale = (LogNorm if logarithmic else Normalize)(0.99 * low, 1.01 * high or 1.0, clip=True)
        image = ax.imshow(values.clip(low), "viridis_r" if logarithmic else "viridis", scale, aspect="auto")
        for (row, column), value in np.ndenumerate(values):
            if np.isfinite(value):
                ink = "black" if image.to_rgba(max(value, low))[1] > 0.6 else "white"
                text = f"{value:.{2 if crowded else 3}g}" if logarithmic else f"{value:.3f}"
                ax.text(column, row, text, ha="center", va="center", color=ink, size=6.5 if crowded else 9)
        slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
        ax.set_xticks(range(scores.shape[1]), _spaced(scores.columns), **slant)
        ax.set_yticks(range(len(scores)), _spaced(scores.index))
        ax.set(title=name, xlabel=scores.columns.name, ylabel=scores.index.name)
    return figure


@styled
def among(fields: Sequence[Field]) -> Figure:
    """A row for each setting, with a grey dot for each rival and a marker for each of our own."""
    figure, axes = panels(len(fields), height=4.6, sharey=True)
    legend = {}
    names = list(dict.fromkeys(name for field in fields for name in field.own))
    for ax, (title, rivals, own, logarithmic) in zip(axes, fields, strict=True):
        rows = np.broadcast_to(np.arange(rivals.shape[1]), rivals.shape)
        legend[f"the {len(rivals)} entries"] = ax.scatter(rivals.to_numpy(), rows, 14, GREY, alpha=0.4, linewidths=0)
        for name, scores in own.items():
            look = {"color": f"C{names.index(name)}", "marker": MARKERS[names.index(name) % len(MARKERS)]}
            legend[name] = ax.scatter(scores.reindex(rivals.columns), rows[0], 28, edgecolors="white", lw=0.5, **look)
        ax.set(title=title, xscale="log" if logarithmic else "linear", ylim=(rivals.shape[1] - 0.5, -0.5))
        ax.set_yticks(rows[0], _spaced(rivals.columns))
        ax.grid(axis="y", color="#eeeeee")
        ax.set_axisbelow(True)
        if logarithmic:
            plain_numbers(ax.xaxis)
    figure.legend(legend.values(), legend, loc="outside lower center", ncols=min(len(legend), 4))
    return figure


def _spaced(names: pd.Index) -> list[str]:
    return [str(name).replace("__", " ") for name in names]
