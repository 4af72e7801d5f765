"""From a list of node pairs to a simple undirected graph, and what becomes of data on the pairs."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from cocycle.errors import InputError, choose
from cocycle.ops.pattern import Indices

MERGES = {"first": None, "sum": "sum", "mean": "mean", "max": "amax", "min": "amin"}


class Simplified:
    """The distinct edges among some pairs, without loops, in lexicographic order.

    ``describe`` names a pair, given its position, in the message about a conflict.
    """

    def __init__(self, pairs: Indices, nodes: int, describe: Callable[[int], str]) -> None:
        u, v = pairs[:, 0], pairs[:, 1]
        self.nodes, self.describe, self.backward = nodes, describe, u > v
        self.kept = np.flatnonzero(u != v)
        self._keys = (np.minimum(u, v) * nodes + np.maximum(u, v))[self.kept]
        ordered = np.sort(self._keys)
        self._distinct = ordered[np.diff(ordered, prepend=-1) > 0]
        self.edges = np.stack(np.divmod(self._distinct, max(nodes, 1)), axis=1)
        counts = {"loops": len(pairs) - len(self.kept), "repeats": len(self.kept) - len(self.edges)}
        self.dropped = {what: count for what, count in counts.items() if count}

    @cached_property
    def edge(self) -> Indices:
        """The edge of each kept pair."""
        return np.unique(self._keys, return_inverse=True)[1]

    @cached_property
    def first(self) -> Indices:
        """The first pair that gives each edge."""
        first = np.full(len(self.edges), len(self.backward))
        np.minimum.at(first, self.edge, self.kept)
        return first

    def merge(self, what: str, values: Tensor, how: str | None) -> Tensor:
        """One row per edge from one per pair. Repeats must agree, unless ``how`` merges them."""

        def index(array: Indices) -> Tensor:
            return torch.from_numpy(array).to(values.device)

        if len(values) != len(self.backward):
            raise InputError(f"There are {len(values)} {what} for {len(self.backward)} listed edges; give one each.")
        reduction = None if how is None else choose("merge", how, MERGES)
        merged = values[index(self.first)]
        if "repeats" not in self.dropped or how == "first":
            return merged
        given, edge = values[index(self.kept)], index(self.edge)
        if reduction:  # NaN ties with nothing, so it takes no share of a maximum's gradient
            rows = edge.view(-1, *[1] * (given.ndim - 1)).expand_as(given)
            return torch.full_like(merged, torch.nan).scatter_reduce(0, rows, given, reduction, include_self=False)
        agree = torch.isclose(given, merged[edge], rtol=1e-6, atol=0, equal_nan=True).reshape(len(given), -1).all(1)
        self._require_agreement(what, agree.numpy(force=True), f"one of {', '.join(MERGES)}")
        return merged

    def require_same(self, what: str, codes: Indices) -> None:
        """Refuse repeats that differ in something that has no sum or mean."""
        self._require_agreement(what, codes[self.kept] == codes[self.first][self.edge], "first")

    def _require_agreement(self, what: str, agree: NDArray[np.bool_], remedies: str) -> None:
        if not agree.all():
            clash = agree.argmin()
            raise InputError(
                f"The same edge has different {what} at {self.describe(self.first[self.edge[clash]])} and at "
                f"{self.describe(self.kept[clash])}. Edges are undirected, so say how to merge repeats: "
                f"set merge (--merge) to {remedies}."
            )
