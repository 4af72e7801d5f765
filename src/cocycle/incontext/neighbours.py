"""All that the in-context model knows of a complex: a few ways to average over neighbours."""

from collections.abc import Callable, Sequence

import numpy as np
import scipy.sparse
import torch
from jaxtyping import Float
from numpy.typing import NDArray
from torch import Tensor

from cocycle.ops import Operator, Pattern, maximum
from cocycle.ops.pattern import Indices
from cocycle.topology import Complex
from cocycle.topology.adjacency import NodeAdjacency
from cocycle.topology.structure import ORIENTED

Rows = Float[Tensor, "nodes columns"]
Hashes = NDArray[np.uint64]
MOST_GATHERED = 2**24  # numbers that are copied to the arcs at a time


class Neighbours:
    """The neighbours of each node of K. ``arcs`` are the sources and targets, if the graph is directed.

    Weights are divided by their mean, so that their unit does not matter.
    """

    def __init__(self, K: Complex, arcs: Indices | None = None) -> None:
        self.nodes, self.adjacency = K.count(0), NodeAdjacency(K)
        self.loops = self.adjacency.diagonal() if self.adjacency.cells else None
        self.hops = [[K.arcs]] if K.domain in ORIENTED else [[c, c.transposition.pattern] for c in K.structure.cells]
        strengths = self._sum(torch.ones(self.nodes, 1))
        self.degrees = torch.zeros(self.nodes, 1)  # the number of edges, or of cells
        for hop in self.hops:
            self.degrees += torch.tensor(hop[-1].sizes)[:, None]
        joined = strengths > 1e-5 * self.adjacency.degrees  # a cell of one node leaves only rounding
        self.unit = float(strengths.sum() / self.degrees.sum()) if joined.any() else 1.0
        self.strengths = torch.where(joined, strengths / self.unit, 0)
        self._share = torch.where(joined, 1 / strengths, 0)
        self._scale = (self.strengths + 1).rsqrt()
        self.directions = [] if arcs is None else [_mean_over(ends, self.nodes) for ends in (arcs, arcs[:, ::-1])]

    def mean(self, x: Rows) -> Rows:
        """``D⁻¹ A x``, which leaves out the node itself."""
        return self._share * self._sum(x)

    def smooth(self, x: Rows) -> Rows:
        """``S x``, with the normalised adjacency of a GCN, which has self-loops."""
        return self._with_self_loops(x, self._scale)

    def regularised(self, x: Rows) -> Rows:
        """The same with the mean degree added to each, so that small components do not lead the spectrum."""
        return self._with_self_loops(x, (self.strengths + self.strengths.mean() + 1).rsqrt())

    def pagerank(self, x: Rows, steps: int, restart: float) -> Rows:
        reached = x
        for _ in range(steps):
            reached = self.smooth(reached).lerp(x, restart)
        return reached

    def largest(self, x: Rows) -> Rows:
        """The maximum of each column over the neighbours, or over the members of the node's cells."""

        def over(pattern: Pattern, x: Rows) -> Rows:
            senders = pattern.index("columns", x.device)
            parts = x.split(max(MOST_GATHERED // max(pattern.entries, 1), 1), dim=1)
            return torch.cat([maximum(pattern, part.index_select(0, senders)) for part in parts], dim=1)

        return sum((_along(hop, over, x) for hop in self.hops), torch.zeros_like(x))

    def colours(self, start: NDArray[np.integer], rounds: int = 4) -> Hashes:
        """Weisfeiler–Leman colours, as hashes. They serve as random numbers that no renumbering of nodes changes."""

        def total(pattern: Pattern, hashes: Hashes) -> Hashes:
            sums = np.append(np.uint64(0), np.cumsum(scrambled(hashes)[pattern.columns]))
            return np.diff(sums[pattern.indptr])

        hashes = start.astype(np.uint64)
        for _ in range(rounds):
            hashes = scrambled(sum((_along(hop, total, hashes) for hop in self.hops), hashes))
        return hashes

    def _with_self_loops(self, x: Rows, scale: Rows) -> Rows:
        scaled = scale * x
        return scale * scaled.add(self._sum(scaled), alpha=1 / self.unit)

    def _sum(self, x: Rows) -> Rows:
        return self.adjacency @ x if self.loops is None else (self.adjacency @ x) - self.loops * x


def scrambled(hashes: Hashes) -> Hashes:
    """A step of SplitMix64."""
    hashes = hashes + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        hashes = (hashes ^ (hashes >> np.uint64(shift))) * np.uint64(factor)
    return hashes ^ (hashes >> np.uint64(31))


def _along[T](patterns: Sequence[Pattern], step: Callable[[Pattern, T], T], x: T) -> T:
    for pattern in patterns:
        x = step(pattern, x)
    return x


def _mean_over(arcs: Indices, nodes: int) -> Operator:
    shares = 1 / np.bincount(arcs[:, 0], minlength=nodes)[arcs[:, 0]]
    return Operator.of(scipy.sparse.coo_array((shares, tuple(arcs.T)), (nodes, nodes)))
