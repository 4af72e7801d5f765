"""An order of a graph's nodes that follows from its edges, for methods that have to take nodes in turn."""

import numpy as np
import scipy.sparse

from cocycle.ops import Arcs
from cocycle.ops.pattern import Indices

ROUNDS = 16


def colour_order(arcs: Arcs, seed: int = 0) -> Indices:
    """The nodes, by a seeded hash of their Weisfeiler–Leman colours. Numbering orders only those of one colour."""
    A = scipy.sparse.csr_array((np.ones(arcs.entries, np.uint64), arcs.columns, arcs.indptr), arcs.shape)
    colours = np.full(arcs.shape[0], seed + 1, np.uint64)
    for _ in range(ROUNDS):
        colours = colours * 0x9E3779B97F4A7C15 + A @ colours
        for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):  # SplitMix64's multipliers
            colours ^= colours >> 31
            colours *= factor
    return np.argsort(colours, kind="stable")
