"""Betti numbers, by sparse elimination."""

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from cocycle.ops.jit import compiled
from cocycle.ops.pattern import Indices
from cocycle.topology.complex import Complex

PRIME = 2**31 - 1


def betti(K: Complex) -> tuple[int, ...]:
    """The Betti number of each rank, summed over a batch.

    The arithmetic is exact, modulo the prime 2³¹ − 1. That gives the rational Betti numbers
    unless the homology has torsion of that very order.

    >>> from cocycle import simplicial_complex
    >>> betti(simplicial_complex([(0, 1, 2), (0, 1, 3), (0, 2, 3), (1, 2, 3)]))
    (1, 0, 1)
    """
    pivots = _spanning_forest(K)
    ranks = [0, int(pivots.sum())]
    for rank in range(2, K.rank + 1):
        B = K.boundary(rank)
        signs = B.values.numpy().astype(np.int64) % PRIME
        pivots = _eliminate(B.pattern.indptr, B.pattern.columns, signs, pivots, B.shape[1])
        ranks.append(int(pivots.sum()))
    ranks.append(0)
    return tuple(count - ranks[r] - ranks[r + 1] for r, count in enumerate(K.counts))


def _spanning_forest(K: Complex) -> NDArray[np.bool_]:
    nodes, edges = K.counts[:2]
    numbered = scipy.sparse.csr_array((np.arange(1.0, edges + 1), K.edges.T.astype(np.int32)), (nodes, nodes))
    chosen = np.zeros(edges, bool)
    chosen[scipy.sparse.csgraph.minimum_spanning_tree(numbered).data.astype(np.int64) - 1] = True
    return chosen


@compiled
def _eliminate(
    indptr: Indices, columns: Indices, values: Indices, redundant: NDArray[np.bool_], width: int
) -> NDArray[np.bool_]:
    """The pivot columns of a boundary matrix.

    Rows that were pivots one rank below depend on the others, and are skipped. Taking the rest
    from the last, most find their first column free, and need no arithmetic.
    """
    owner = np.full(width, -1)
    reduced = [np.empty((2, 0), np.int64)]
    for r in range(len(indptr) - 2, -1, -1):
        if redundant[r]:
            continue
        row = np.empty((2, indptr[r + 1] - indptr[r]), np.int64)
        for k in range(row.shape[1]):
            row[0, k], row[1, k] = columns[indptr[r] + k], values[indptr[r] + k]
        while row.shape[1] and owner[row[0, 0]] >= 0:
            row = _cancel(row, reduced[owner[row[0, 0]]])
        if row.shape[1]:
            owner[row[0, 0]] = len(reduced)
            reduced.append(row)
    return owner >= 0


@compiled
def _cancel(a: Indices, b: Indices) -> Indices:
    """The combination of two sparse rows (columns over values) without their shared first column."""
    result = np.empty((2, a.shape[1] + b.shape[1]), np.int64)
    i, j, count = 1, 1, 0
    while i < a.shape[1] or j < b.shape[1]:
        in_a = j == b.shape[1] or (i < a.shape[1] and a[0, i] <= b[0, j])
        in_b = i == a.shape[1] or (j < b.shape[1] and b[0, j] <= a[0, i])
        value = ((b[1, 0] * a[1, i] if in_a else 0) - (a[1, 0] * b[1, j] if in_b else 0)) % PRIME
        result[0, count], result[1, count] = a[0, i] if in_a else b[0, j], value
        i, j, count = i + in_a, j + in_b, count + (value != 0)
    return result[:, :count].copy()
