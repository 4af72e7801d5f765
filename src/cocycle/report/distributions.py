"""The distributions of the degrees and of the target."""

from collections.abc import Mapping

import numpy as np

from cocycle.report.charts import Axis, Chart
from cocycle.report.drawing import BLUE, Array

MOST_BARS, BINS = 8, 30


def degrees(of_nodes: Array) -> Chart:
    """Isolated nodes are left out, since the axes may be logarithmic."""
    counts = np.bincount(of_nodes, minlength=2)[1:]
    found = np.flatnonzero(counts)
    x = Axis.over("degree", found + 1, 1, 5, may_be_logarithmic=True)
    chart = Chart("Degree distribution", x, Axis.over("nodes", counts[found], 1, 5, may_be_logarithmic=True))
    chart.points(found + 1, counts[found], BLUE, 6, 0.7)
    return chart


def class_sizes(sizes: Mapping[str, int]) -> Chart:
    names = sorted(sizes, key=lambda name: -sizes[name])[:MOST_BARS]
    title = "Class sizes" if len(names) == len(sizes) else f"The {len(names)} largest of {len(sizes):,} classes"
    chart = Chart(title, Axis("labelled items", 0, 1.05 * max(sizes[names[0]], 5)), Axis.of_rows(names))
    for row, name in enumerate(names):
        chart.line([0, sizes[name]], [row, row], BLUE, 14, opacity=0.75)
    return chart


def values(target: Array, name: str) -> Chart:
    x = Axis.over(name, target)
    counts, edges = np.histogram(target, BINS, (x.low, x.high))
    chart = Chart("Target distribution", x, Axis("labelled items", 0, 1.05 * max(int(counts.max()), 5)))
    chart.histogram(edges, counts, BLUE)
    return chart
