"""A batch of graphs, cut into chunks of nodes whose numbers stay in the first-level cache.

The loops over a chunk work on one short row of classes at a time. They know its number of panels when they are
compiled, and give every array the same length of row, so that one mask of lanes serves them all.
"""

from typing import NamedTuple

import numpy as np

from cocycle.ops.cpu import memory
from cocycle.ops.cpu.dense import HEIGHT, multiply
from cocycle.ops.cpu.rows import Array
from cocycle.ops.cpu.tile import LANES, Size
from cocycle.ops.jit import compiled, inlined
from cocycle.ops.pattern import Arcs, Indices, frozen
from cocycle.ops.threads import per_thread

LENGTH = 128  # nodes and arcs together

Arrays = tuple[Array, ...]
Layout = tuple[Indices, ...]


class NodeChunks(NamedTuple):
    """Chunk s holds the nodes from ``cuts[s]`` to ``cuts[s + 1]``, all of the graph ``owners[s]``."""

    arcs: Arcs
    starts: Indices
    cuts: Indices
    owners: Indices

    @classmethod
    def of(cls, arcs: Arcs, starts: Indices) -> "NodeChunks":
        """``starts`` says where each graph's nodes begin, and where the last one's end."""
        work = arcs.indptr + np.arange(len(arcs.indptr))
        cuts = np.union1d(starts, np.searchsorted(work, np.arange(0, work[-1], LENGTH)))
        return cls(arcs, starts, frozen(cuts), frozen(np.searchsorted(starts, cuts[:-1], side="right") - 1))

    @property
    def layout(self) -> Layout:
        return self.cuts, self.owners, self.arcs.indptr, self.arcs.columns, self.arcs.reverse


@inlined
def lanes(panels: Size) -> range:
    return range(0, len(panels) * LANES, LANES)


@inlined
def rows(x: Array, classes: int) -> Array:
    return x.reshape(x.size // classes, 1, classes)


@compiled
def scratch(bounds: Indices, like: Array) -> Array:
    """Room for the longest of some runs of rows, and some to spare for the dense products."""
    longest = np.diff(bounds).max() if len(bounds) > 1 else 0
    return memory.scratch(longest + 2 * HEIGHT, like.shape[-1], like).reshape(-1, like.shape[-1])


@inlined
def flat(x: Array, start: int, stop: int) -> Array:
    return x[start:stop].reshape(-1)


@compiled
def times(a: Array, count: int, b: Array, product: Array) -> None:
    """``product = a @ b`` for the first rows of two scratches, and a square b."""
    whole = -(-count // HEIGHT) * HEIGHT
    multiply(a[:whole].reshape(whole, len(b)), b, product[:whole].reshape(whole, len(b)))


def partial_products(graphs: int, like: Array) -> Array:
    """A square of classes for each thread and graph, as `accumulate` fills it."""
    classes = like.shape[-1]
    return per_thread(like, graphs, -(-classes // HEIGHT), HEIGHT, classes)


def added(partial: Array) -> Array:
    _, graphs, groups, _, classes = partial.shape
    return partial.reshape(len(partial), graphs, groups * HEIGHT, classes)[:, :, :classes].sum(0)
