"""From a list of node pairs to a simple undirected graph, and what becomes of data on the pairs."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from cocycle.errors import InputError, choose
from cocycle.ops.pattern import Indices

MERGES = {"first": None, "sum": "sum", "mean": "mean", "max": "amax", "min": "amin", "same": None}
BLOCK = 2**14  # pairs at a time, so that temporary arrays stay in the processor's cache


class Simplified:
    """The distinct edges among some pairs, without self-loops, in lexicographic order.

    ``describe`` names a pair, given its position, in the message about a conflict.
    """

    def __init__(self, pairs: Indices, nodes: int, describe: Callable[[int], str]) -> None:
        self.pairs, self.nodes, self.describe, self._shift = pairs, nodes, describe, int(nodes).bit_length()
        keys = self._keys()
        keys.sort()
        self._sorted = keys
        self_loops = int(np.searchsorted(keys, 0))
        edges, count = np.empty((len(keys) - self_loops, 2), np.int64), 0
        for start in range(self_loops, len(keys), BLOCK):
            block = keys[start : start + BLOCK] >> 1
            block = block[np.diff(block, prepend=keys[start - 1] >> 1 if start else -1) > 0]
            rows, count = edges[count : count + len(block)], count + len(block)
            rows[:, 0], rows[:, 1] = block >> self._shift, block & ((1 << self._shift) - 1)
        self.edges = edges[:count] if count > 0.9 * len(edges) else edges[:count].copy()
        counts = {"loops": self_loops, "repeats": len(edges) - count}
        self.dropped = {what: count for what, count in counts.items() if count}

    def _keys(self) -> Indices:
        """For each pair, a number that orders the edges, and is odd if the pair runs backward; −1 for a self-loop."""
        keys = np.empty(len(self.pairs), np.int64)
        for start in range(0, len(keys), BLOCK):
            u, v = self.pairs[start : start + BLOCK].T
            block = np.minimum(u, v, out=keys[start : start + BLOCK])
            block <<= self._shift
            block |= np.maximum(u, v)
            block <<= 1
            block |= u > v
            block[u == v] = -1
        return keys

    @cached_property
    def ways(self) -> NDArray[np.int32]:
        """For each edge, how many pairs run along it, and how many against it."""
        keys, ways, done = self._sorted, np.zeros((len(self.edges), 2), np.int32), -1
        for start in range(self.dropped.get("loops", 0), len(keys), BLOCK):
            block = keys[start : start + BLOCK]
            edges = np.cumsum(np.diff(block >> 1, prepend=keys[start - 1] >> 1 if start else -1) > 0)
            counts = np.bincount(2 * (edges - edges[0]) + (block & 1))
            ways.ravel()[2 * (done + edges[0]) :][: len(counts)] += counts
            done += edges[-1]
        return ways

    @cached_property
    def both_ways(self) -> NDArray[np.bool_]:
        """Which edges are listed in each direction."""
        return np.logical_and(*self.ways.T)

    @cached_property
    def backward(self) -> NDArray[np.bool_]:
        """Which pairs run against their edge."""
        return self.pairs[:, 0] > self.pairs[:, 1]

    @cached_property
    def kept(self) -> Indices:
        """The pairs that are not self-loops."""
        return np.flatnonzero(self.pairs[:, 0] != self.pairs[:, 1])

    @cached_property
    def edge(self) -> Indices:
        """The edge of each kept pair."""
        return np.unique(self._keys()[self.kept] >> 1, return_inverse=True)[1]

    @cached_property
    def first(self) -> Indices:
        """The first pair that gives each edge."""
        first = np.full(len(self.edges), len(self.pairs))
        np.minimum.at(first, self.edge, self.kept)
        return first

    def merge(self, what: str, values: Tensor, how: str | None) -> Tensor:
        """One row per edge from one per pair. Repeats must agree, unless ``how`` merges them."""

        def index(array: Indices) -> Tensor:
            return torch.from_numpy(array).to(values.device)

        if len(values) != len(self.pairs):
            raise InputError(f"There are {len(values)} {what} for {len(self.pairs)} listed edges; give one each.")
        reduction = None if how is None else choose("merge", how, MERGES)
        merged = values[index(self.first)]
        if "repeats" not in self.dropped or how == "first":
            return merged
        if reduction:  # NaN ties with nothing, so it takes no share of a maximum's gradient
            given, edge = values[index(self.kept)], index(self.edge)
            rows = edge.view(-1, *[1] * (given.ndim - 1)).expand_as(given)
            return torch.full_like(merged, torch.nan).scatter_reduce(0, rows, given, reduction, include_self=False)
        self._require_agreement(what, self.agreement(values), "one of first, sum, mean, max, min")
        return merged

    def agreement(self, values: Tensor) -> NDArray[np.bool_]:
        """Which of the kept pairs have the values of the first pair of their edge."""
        rows = values.cpu().double().numpy(force=True).reshape(len(values), -1)
        tolerance = 1e-6 * values.is_floating_point()
        return np.isclose(rows[self.kept], rows[self.first[self.edge]], tolerance, 0, equal_nan=True).all(1)

    def require_same(self, what: str, codes: Indices) -> None:
        """Refuse repeats that differ in something that has no sum or mean."""
        self._require_agreement(what, codes[self.kept] == codes[self.first][self.edge], "first")

    def _require_agreement(self, what: str, agree: NDArray[np.bool_], remedies: str) -> None:
        if not agree.all():
            clash = agree.argmin()
            raise InputError(
                f"The same edge has different {what} at {self.describe(self.first[self.edge[clash]])} and at "
                f"{self.describe(self.kept[clash])}. Say how to merge repeats: "
                f"set `merge=` to {remedies}."
            )
