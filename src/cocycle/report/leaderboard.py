"""Figures of scores over the settings of a benchmark."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import NamedTuple

import numpy as np
import pandas as pd

from cocycle.report.charts import Axis, Chart
from cocycle.report.drawing import COLOURS, GREY, Drawing, clipped, panels, viridis

MARKERS = dict(zip(COLOURS, (4, 0, 3, 5, 6, 0), strict=True))


class HeatMap(NamedTuple):
    """``logarithmic`` is for errors: it also makes the lowest the brightest."""

    title: str
    scores: pd.DataFrame
    logarithmic: bool = False


class TaskScores(NamedTuple):
    """``published`` has a row for each entry and a column for each setting. ``own`` has each model's, by setting."""

    title: str
    published: pd.DataFrame
    own: Mapping[str, pd.Series]
    logarithmic: bool = False


def heat_maps(maps: Sequence[HeatMap], title: str, height: float) -> Drawing:
    """One above the other, each ``height`` inches high, with every score written in its cell."""
    return panels(*([_heat_map(*each, height=96 * height)] for each in maps), title=title)


def strip_plot(tasks: Sequence[TaskScores]) -> Drawing:
    """A row for each setting, with a grey dot for each published entry and a marker for each of our own models."""
    colours = dict(zip(dict.fromkeys(name for task in tasks for name in task.own), cycle(COLOURS)))
    charts: list[Chart] = []
    for title, published, own, logarithmic in tasks:
        x = Axis.over("", published, *own.values(), may_be_logarithmic=logarithmic)
        names = _spaced(published.columns)
        y, width = (Axis.of_rows([""] * len(names)), 370) if charts else (Axis.of_rows(names), 480)
        chart, rows = Chart(title, x, y, width=width), np.arange(len(names))
        chart.points(published, rows, GREY, 5, 0.4)
        for name, scores in own.items():
            chart.points(scores.reindex(published.columns), rows, colours[name], 8, 1, MARKERS[colours[name]])
        charts.append(chart)
    legend, entries = Drawing("", 480, 10), {f"the {len(tasks[0].published)} entries": GREY}
    legend.legend(0, 0, entries | {clipped(name, 50): colour for name, colour in colours.items()}, MARKERS)
    return panels(charts, [legend])


def _heat_map(title: str, scores: pd.DataFrame, logarithmic: bool, height: float) -> Chart:
    x = Axis.of_columns(_spaced(scores.columns), str(scores.columns.name))
    y = Axis.of_rows(_spaced(scores.index), str(scores.index.name))
    chart, values = Chart(title, x, y, width=800, height=height - 80), scores.to_numpy(float)
    shown = values[np.isfinite(values) & ((values > 0) | (not logarithmic))]
    low, high = (shown.min(), shown.max()) if shown.size else (1.0, 1.0)
    scale = Axis("", 0.99 * low, 1.01 * high or 1.0, logarithmic)
    size, digits = (10, 2) if scores.shape[1] > 6 else (12, 3)
    for row, column in np.argwhere(np.isfinite(values)):
        value = values[row, column]
        fraction = scale.fraction(max(value, low))
        brightness, text = (1 - fraction, f"{value:.{digits}g}") if logarithmic else (fraction, f"{value:.3f}")
        corners = chart.at(column + np.array([-0.5, 0.5, 0.5, -0.5]), row + np.array([-0.5, -0.5, 0.5, 0.5]))
        chart.polygon(np.transpose(corners), viridis(brightness), stroke="white")
        chart.text(*chart.at(column, row), text, fill="black" if brightness > 0.53 else "white", font_size=size)
    return chart


def _spaced(names: pd.Index) -> list[str]:
    return [str(name).replace("__", " ") for name in names]
