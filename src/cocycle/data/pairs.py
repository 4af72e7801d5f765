"""The rows of an edge list, and the rule that makes one edge of those that join the same two nodes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from cocycle.data.attributes import Attributes
from cocycle.ops.pattern import Indices
from cocycle.topology import Complex
from cocycle.topology.simplify import Simplified

COUNT = "(count)"


@dataclass(frozen=True, eq=False)
class Pairs:
    """The rows as they were given, with their repeats and self-loops.

    Attributes
    ----------
    ends
        The numbers of each row's source and target.
    flows
        A column for each, measured from source to target.
    """

    ends: Indices
    columns: Attributes = field(default_factory=Attributes)
    weights: Tensor | None = None
    flows: Tensor | None = None

    def take(self, rows: NDArray[Any]) -> Pairs:
        weights, flows = (x if x is None else x[torch.tensor(rows)] for x in (self.weights, self.flows))
        return Pairs(self.ends[rows], self.columns.take(rows), weights, flows)

    def is_mirrored(self, simple: Simplified) -> bool:
        """Whether every edge is listed both ways with the same values, as undirected graphs often are."""
        return "repeats" in simple.dropped and bool(simple.both_ways.all() and self._mirrored(simple).all())

    def is_directed(self, simple: Simplified) -> bool:
        """A list that gives each pair one way is not: its order may only be that of sorted ids."""
        return "repeats" in simple.dropped and bool(simple.both_ways.any()) and not self.is_mirrored(simple)

    def merged(
        self, K: Complex, simple: Simplified, how: str | None, directed: bool, counted: bool
    ) -> tuple[Complex, Attributes]:
        """The graph K of these rows with its weights and flows, and the columns of its edges.

        Unless the user says ``how``, weights and flows add up, and the rows are counted if ``counted`` or if they
        repeat more than a direction. The two ways of an undirected list count as one.
        """
        is_plain = how is not None or directed or "repeats" not in simple.dropped
        copies = np.ones(1, np.float32) if is_plain else 1 + self._mirrored(simple).astype(np.float32)

        def total(what: str, values: Tensor) -> dict[int, Tensor]:
            summed = simple.merge(what, values, how or "sum")
            return {1: (summed / torch.from_numpy(copies).view(-1, *[1] * (values.ndim - 1))).float()}

        if self.weights is not None:
            K = replace(K, weights={**K.weights, **total("weights", self.weights)})
        if self.flows is not None:
            K = replace(K, flows=total("flows (which change sign with direction)", along_edges(self.flows, simple)))
        columns = _merged_columns(self.columns, simple, how)
        if how is None and (counted or ("repeats" in simple.dropped and simple.ways.max() > 1)):
            counts = np.add(*simple.ways.T, dtype=np.float32) / copies
            columns = columns.beside(Attributes(pd.DataFrame({COUNT: counts}, copy=False)))
        return K, columns

    def _mirrored(self, simple: Simplified) -> NDArray[np.bool_]:
        """Which edges are listed both ways, with the same values throughout."""
        found = simple.both_ways.copy()
        for values in self._values(simple) if found.any() else ():
            found[simple.edge[~simple.agreement(values)]] = False
        return found

    def _values(self, simple: Simplified) -> Iterator[Tensor]:
        if self.weights is not None:
            yield self.weights
        if self.flows is not None:
            yield along_edges(self.flows, simple)
        yield from (torch.tensor(column.to_numpy(np.float64)) for _, column in self.columns.numbers.items())
        yield from (torch.tensor(pd.factorize(column)[0]) for _, column in self.columns.text.items())


def along_edges(flows: Tensor, simple: Simplified) -> Tensor:
    """From along source → target to along the stored edge."""
    return torch.where(torch.from_numpy(simple.backward)[:, None], 0 - flows, flows)  # unlike −x, 0 − x is never −0


def _merged_columns(columns: Attributes, simple: Simplified, how: str | None) -> Attributes:
    """By default the mean of numbers, the latest of dates and the most frequent of the rest, all without the gaps."""
    if not columns.names:
        return columns
    if how == "same":
        for name, column in columns.numbers.items():
            simple.merge(f"values of {name!r}", torch.tensor(column.to_numpy(np.float64)), how)
        for name, column in columns.text.items():
            simple.require_same(f"values of {name!r}", pd.factorize(column)[0])
    if how in ("first", "same") or "repeats" not in simple.dropped:
        return columns.take(simple.first)

    def number(name: str) -> NDArray[Any]:
        groups = columns.numbers[name].iloc[simple.kept].astype(np.float64).groupby(simple.edge)
        rule = "max" if name in columns.dates and how in (None, "sum") else how or "mean"
        return (groups.sum(min_count=1) if rule == "sum" else groups.agg(rule)).to_numpy()

    numbers = pd.DataFrame({name: number(name) for name in columns.numeric})
    text = pd.DataFrame({name: _most_frequent(column, simple) for name, column in columns.text.items()})
    return replace(columns, numbers=numbers, text=text)


def _most_frequent(column: pd.Series, simple: Simplified) -> Any:
    """Ties go to the first in alphabetical order, so the order of the rows does not matter."""
    codes, values = pd.factorize(column.iloc[simple.kept], sort=True)
    found, counts = np.unique(simple.edge * len(values) + codes, return_counts=True)
    edges, codes = np.divmod(found, len(values))
    order = np.lexsort((-counts * np.asarray(values != "")[codes], edges))
    return values.array.take(codes[order[np.diff(edges, prepend=-1) > 0]])
