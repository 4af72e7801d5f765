"""Node features for what a simple graph leaves out of an edge list: direction, kinds of node, repeats and columns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cocycle.data import Dataset
from cocycle.data.attributes import find_column
from cocycle.data.pairs import COUNT, Pairs
from cocycle.errors import InputError
from cocycle.training.metrics import Array

MOST_COLUMNS = 16


@dataclass(frozen=True)
class EdgeSummary:
    """Each node's in- and out-degree, its kind, the number of its rows, and their mean weight and mean ``means``.

    In a directed graph, the rows into a node and those out of it are summarised apart.
    """

    directed: bool = False
    kinds: bool = False
    counts: bool = False
    weights: bool = False
    means: Sequence[str] = ()

    @classmethod
    def of(cls, data: Dataset) -> EdgeSummary:
        """The values of the edges are summarised for a single graph, whatever else a model does with them."""
        kinds, pairs = data.node_kinds is not None, data.pairs
        if pairs is None or len(data) > 1:
            return cls(data.directed, kinds)
        columns, counts = pairs.columns, COUNT in data.columns_of(1).numbers
        means = [name for name in columns.numeric if name not in columns.dates and name not in columns.faults]
        weights = pairs.weights is not None and (counts or data.directed)
        return cls(data.directed, kinds, counts, weights, means if len(means) <= MOST_COLUMNS else [])

    def columns(self, data: Dataset) -> pd.DataFrame:
        made, nodes = dict[str, Array](), data.count(0)
        if self.directed:
            if not data.directed and data.pairs is None and data.count(1):
                raise InputError(
                    f"The model reads in- and out-degrees, but {data.name} keeps no direction. Give its edges as a "
                    "table, or as a directed graph."
                )
            for name, ends in zip(("out", "in"), data.arcs().T, strict=True):
                made[f"log {name}-degree"] = np.log1p(np.bincount(ends, minlength=nodes))
        if self.kinds:
            if data.node_kinds is None:
                raise InputError(f"The model reads two kinds of node, but {data.name} has one. Set `bipartite=True`.")
            made["node kind"] = data.node_kinds
        if self.counts or self.weights or self.means:
            made |= self._of_rows(data, data.pairs or Pairs(data.complex.edges, data.columns_of(1)))
        return pd.DataFrame({f"({name})": x.astype(np.float32) for name, x in made.items()})

    def _of_rows(self, data: Dataset, pairs: Pairs) -> dict[str, Array]:
        made, nodes, where = {}, data.count(0), f"the edge table of {data.name}"
        found = {n: find_column(n, pairs.columns.numeric, f"The model reads {n!r}, but {where}") for n in self.means}
        pairs.columns.require_sound(found.values())
        values = {name: pairs.columns.numbers[own].to_numpy(np.float64) for name, own in found.items()}
        if self.weights:
            if pairs.weights is None:
                raise InputError(f"The model was trained on weighted edges, but {data.name} has no weight column.")
            values["weight"] = pairs.weights.numpy(force=True)
        sides = {" out": pairs.ends[:, :1], " in": pairs.ends[:, 1:]} if self.directed else {"": pairs.ends}
        for side, ends in sides.items():
            if self.counts:
                made[f"log count{side}"] = np.log1p(np.bincount(ends.ravel(), minlength=nodes))
            for name, x in values.items():
                own = ends[known := np.isfinite(x)].ravel()
                total, count = np.bincount(own, x[known].repeat(ends.shape[1]), nodes), np.bincount(own, None, nodes)
                made[f"mean {name}{side}"] = total / np.where(count, count, np.nan)
        return made

    def __str__(self) -> str:
        means = ["weight"] * self.weights + list(map(repr, self.means))
        parts = {"in- and out-degree": self.directed, "kind": self.kinds, "number of rows": self.counts}
        parts[f"mean {', '.join(means)}"] = bool(means)
        return "; ".join(name for name, wanted in parts.items() if wanted)
