"""Angles on the nodes whose differences fit angles on the arcs."""

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from cocycle.ops import Arcs

Angles = NDArray[np.float64]

ROUNDS = 20


def potentials(arcs: Arcs, angles: Angles) -> Angles:
    """φ that makes ``Σ (angle_vu − φ_v + φ_u)²`` least, where each term is taken modulo a whole turn.

    Whole turns give it local minima, so each component keeps the better of two descents: from
    φ = 0, the plain least-squares fit, and from a spanning tree, which is exact if there is no holonomy.
    """
    nodes, v, u = arcs.shape[0], arcs.rows, arcs.columns
    if arcs.entries == 0:
        return np.zeros(nodes)
    adjacency = scipy.sparse.csr_array(
        (np.ones(arcs.entries), u.astype(np.int32), arcs.indptr.astype(np.int32)), arcs.shape
    )
    degree = np.maximum(arcs.sizes, 1.0)
    laplacian, jacobi = scipy.sparse.diags_array(degree) - adjacency, scipy.sparse.diags_array(1 / degree)
    _, component = scipy.sparse.csgraph.connected_components(adjacency, directed=False)

    def residual(phi: Angles) -> Angles:
        left = angles - phi[v] + phi[u]
        return left - 2 * np.pi * np.round(left / (2 * np.pi))

    def descend(phi: Angles) -> Angles:
        for _ in range(ROUNDS):
            left = residual(phi)
            pull = np.bincount(v, left - left[arcs.reverse], nodes) / 2  # odd even where an angle is ±π
            if abs(pull).max() < 1e-7:
                break
            phi = phi + scipy.sparse.linalg.cg(laplacian, pull, rtol=1e-10, atol=1e-9, M=jacobi)[0]
        return phi

    roots = np.unique(component, return_index=True)[1]
    _, parents, _ = scipy.sparse.csgraph.dijkstra(
        adjacency, indices=roots, unweighted=True, min_only=True, return_predecessors=True
    )
    parents[roots] = roots
    along_tree = np.zeros(nodes)
    along_tree[v[u == parents[v]]] = angles[u == parents[v]]
    while (parents != parents[parents]).any():  # each pass doubles the stretch of the path that is summed
        along_tree, parents = along_tree + along_tree[parents], parents[parents]

    fits = descend(np.zeros(nodes)), descend(along_tree)
    plain, tree = (np.bincount(component[v], residual(phi) ** 2, len(roots)) for phi in fits)
    return np.where((plain <= tree + 1e-9)[component], *fits)
