"""Walks around 2-cells, and the product of transports along them.

*Transports* are one block per arc: on the arc in row v and column u, the map from u to v.
"""

from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from cocycle.errors import InputError
from cocycle.ops import Arcs, Blocks, Pattern, upload
from cocycle.ops.devices import in_chunks
from cocycle.ops.jit import compiled
from cocycle.ops.pattern import Indices
from cocycle.topology.complex import Complex
from cocycle.topology.lift import cliques
from cocycle.topology.neighbourhoods import require_oriented

NUMBERS_PER_CHUNK = 2**19  # few enough to stay in the processor's cache


class Walks(NamedTuple):
    """Some polygons of one length: their positions, their nodes, and the arc that leaves each node for the next."""

    cells: Indices
    nodes: Indices
    arcs: Indices

    def steps(self, transports: Tensor) -> list[Tensor]:
        """The transport of every polygon's first step, of its second, and so on."""
        return [transports.index_select(0, step) for step in upload(self.arcs.T, transports.device)]


def polygons(K: Complex) -> Pattern:
    """The nodes around each 2-cell of K or, if K stops at its edges, around each triangle."""
    require_oriented(K.structure, "boundaries to walk round")
    if K.rank >= 2:
        return K.structure.members(2)
    return K.structure.remember("triangles", lambda: cliques(K).structure.members(2))


def walks(arcs: Arcs, cells: Pattern, steps_per_chunk: int) -> Iterator[Walks]:
    for length in np.flatnonzero(np.bincount(cells.sizes)).tolist():
        alike, count = np.flatnonzero(cells.sizes == length), max(steps_per_chunk // length, 1)
        for start in range(0, len(alike), count):
            chosen = alike[start : start + count]
            nodes, taken = np.empty((2, length, len(chosen)), np.int64)
            _follow(arcs.indptr, arcs.columns, cells.indptr, cells.columns, chosen, nodes, taken)
            yield Walks(chosen, nodes.T, taken.T)


@compiled
def _follow(
    starts: Indices, senders: Indices, indptr: Indices, members: Indices, cells: Indices, nodes: Indices, arcs: Indices
) -> None:
    length = len(nodes)
    for i, cell in enumerate(cells):
        for k in range(length):
            tail, head = members[indptr[cell] + k], members[indptr[cell] + (k + 1 if k + 1 < length else 0)]
            low, size = starts[head], starts[head + 1] - starts[head]
            while size > 1:  # a binary search with no branch to mispredict
                half = size // 2
                low += half * (senders[low + half] <= tail)
                size -= half
            nodes[k, i], arcs[k, i] = tail, low


def compose(steps: list[Tensor]) -> Tensor:
    """The last step times ... times the first. Diagonal blocks are given by their diagonals."""
    return reduce(lambda H, T: T * H if T.ndim == 2 else T @ H, steps)


def determinant(H: Float[Tensor, "cells d d"]) -> Float[Tensor, " cells"]:
    if H.shape[1] == 2:
        return H[:, 0, 0] * H[:, 1, 1] - H[:, 0, 1] * H[:, 1, 0]
    if H.shape[1] == 3:
        return (H[:, 0] * torch.linalg.cross(H[:, 1], H[:, 2])).sum(1)
    return in_chunks(torch.linalg.det, H)


def walks_for(K: Complex, transports: Blocks, cells: Pattern) -> Iterator[Walks]:
    """The walks around some polygons of K, in chunks that suit the size of these transports."""
    arcs, (*_, d) = K.arcs.entries, transports.shape
    if d == 0 or tuple(transports.shape) not in ((arcs, d), (arcs, d, d)):
        raise InputError(
            f"The transports have shape {tuple(transports.shape)}, but must be a d × d block, or its diagonal, "
            f"for each of the {arcs:,} arcs of this complex."
        )
    return walks(K.arcs, cells, NUMBERS_PER_CHUNK // transports.shape[1:].numel())


def holonomy(K: Complex, transports: Blocks) -> Blocks:
    """What a vector undergoes around each of K's `polygons`, from its first node back to it. Differentiable.

    For the triangle u < v < w it is ``H = T_uw T_wv T_vu``.

    >>> from cocycle import graph
    >>> K = graph([(0, 1), (0, 2), (1, 2)])
    >>> holonomy(K, K.arcs.from_edges(torch.tensor([[2.0], [-1.0], [3.0]])))
    tensor([[-6.]])
    """
    chunks = list(walks_for(K, transports, polygons(K)))
    H = torch.cat([transports[:0], *(compose(some.steps(transports)) for some in chunks)])
    order = np.argsort(np.concatenate([np.arange(0), *(some.cells for some in chunks)]), kind="stable")
    return H[upload(order, H.device)]
