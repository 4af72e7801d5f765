"""Liftings that cut a graph into connected parts, and make each a cell."""

from typing import Any, Literal

import numpy as np
import scipy.sparse

from cocycle.errors import choose, require, require_seed
from cocycle.ops import Pattern
from cocycle.ops.jit import compiled
from cocycle.ops.pattern import Indices
from cocycle.topology.colours import colour_order
from cocycle.topology.complex import Complex
from cocycle.topology.lift.data import as_hypergraph, keeping
from cocycle.topology.proximity import Floats
from cocycle.topology.rows import take
from cocycle.topology.structure import Domain

SWEEPS = 32  # over the nodes of one level; later ones would move very few

PartsAs = Literal["hypergraph", "combinatorial"]


def curvature(
    K: Complex,
    quantile: float = 0.5,
    threshold: float | None = None,
    drop: Literal["below", "above"] = "below",
    domain: PartsAs = "hypergraph",
) -> Complex:
    """The connected components that are left when edges are dropped by their Forman curvature, 4 − deg u − deg v.

    The edges strictly below the ``threshold`` are dropped, or those strictly above. Without a threshold, each complex
    gets the one that drops the most edges but no more than the share ``quantile``. ``domain`` is as in `communities`.

    >>> from cocycle import graph
    >>> curvature(graph([(0, 1), (0, 2), (0, 3), (3, 4), (3, 5)])).cells(1)
    [(0, 1, 2), (3, 4, 5)]
    """
    require(0 <= quantile < 1, "quantile", quantile, "at least 0 and below 1")
    require(threshold is None or not np.isnan(threshold), "threshold", threshold, "a number")
    sign = choose("drop", drop, {"below": 1, "above": -1})
    values = sign * (4 - K.arcs.sizes[K.edges].sum(axis=1))
    if threshold is not None:
        return _of_parts(K, K.edges[values >= sign * threshold], domain)
    owner = K.membership(1).pattern.rows
    cuts = K.structure.starts(1)[:-1] + (quantile * K.structure.sizes(1) * (1 + 1e-12)).astype(np.int64)
    cuts = np.minimum(cuts, K.structure.starts(1)[1:] - 1)
    return _of_parts(K, K.edges[values >= values[np.lexsort((values, owner))[cuts[owner]]]], domain)


def communities(K: Complex, resolution: float = 1.0, seed: int = 0, domain: PartsAs = "hypergraph") -> Complex:
    """Connected communities of high modularity, by the Louvain method. A higher ``resolution`` makes smaller ones.

    In a hypergraph, each is a hyperedge. A combinatorial complex has the graph's edges, and at rank 2 the
    communities of two nodes or more.

    >>> from cocycle import graph
    >>> communities(graph([(0, 1), (0, 2), (1, 2), (2, 3), (3, 4), (3, 5), (4, 5)])).cells(1)
    [(0, 1, 2), (3, 4, 5)]
    """
    require(0 <= resolution < np.inf, "resolution", resolution, "finite and at least 0")
    require_seed(seed)
    order = colour_order(K.arcs, seed)
    community = np.argsort(order)
    arc_counts = np.repeat(2.0 * K.structure.sizes(1), K.structure.sizes(0))[order]
    A = scipy.sparse.csr_array((np.ones(K.arcs.entries), K.arcs.columns, K.arcs.indptr), K.arcs.shape)
    A = _contracted(A, community, len(order))
    while True:
        moved = _move_nodes(A.indptr, A.indices, A.data, A.sum(axis=1), arc_counts, float(resolution))
        labels, moved = np.unique(moved, return_inverse=True)
        if len(labels) == len(moved):
            return _of_parts(K, K.edges[community[K.edges[:, 0]] == community[K.edges[:, 1]]], domain)
        A, community, arc_counts = _contracted(A, moved, len(labels)), moved[community], arc_counts[labels]


def _contracted(A: Any, groups: Indices, count: int) -> Any:
    """The weighted graph of groups of nodes."""
    arcs = A.tocoo()
    return scipy.sparse.csr_array((arcs.data, (groups[arcs.row], groups[arcs.col])), (count, count))


@compiled
def _move_nodes(
    starts: Indices, neighbours: Indices, weights: Floats, degrees: Floats, arc_counts: Floats, resolution: float
) -> Indices:
    """Each node in turn joins the community that raises modularity most, and is asked again if a neighbour moves."""
    nodes = len(degrees)
    community, volume, waiting = np.arange(nodes), degrees.copy(), np.ones(nodes, np.bool_)
    links = np.zeros(nodes)
    for _ in range(SWEEPS):
        for u in range(nodes):
            if not waiting[u]:
                continue
            own = best = community[u]
            volume[own] -= degrees[u]
            for arc in range(starts[u], starts[u + 1]):
                if neighbours[arc] != u:
                    links[community[neighbours[arc]]] += weights[arc]
            most = links[own] * arc_counts[u] - resolution * degrees[u] * volume[own]
            for v in neighbours[starts[u] : starts[u + 1]]:
                other = community[v]
                if links[other] > 0:
                    gain = links[other] * arc_counts[u] - resolution * degrees[u] * volume[other]
                    if gain > most:
                        best, most = other, gain
                    links[other] = 0.0
            community[u], volume[best], waiting[u] = best, volume[best] + degrees[u], False
            if best != own:
                for v in neighbours[starts[u] : starts[u + 1]]:
                    waiting[v] |= community[v] != best
    return community


def components(edges: Indices, nodes: int, least: int = 1) -> Pattern:
    """The nodes of each connected component that has at least so many, in lexicographic order."""
    A = scipy.sparse.csr_array((np.ones(len(edges), bool), edges.T), (nodes, nodes))
    count, labels = scipy.sparse.csgraph.connected_components(A, directed=False)
    parts = Pattern.from_pairs(labels, np.arange(nodes), (count, nodes))
    return take(parts, np.flatnonzero(parts.sizes >= least))


def _of_parts(K: Complex, inner_edges: Indices, domain: PartsAs) -> Complex:
    if choose("domain", domain, {"hypergraph": True, "combinatorial": False}):
        return as_hypergraph(K, components(inner_edges, K.count(0)))
    cells = [K.structure.members(1), components(inner_edges, K.count(0), least=2)]  # a lone node lies inside its edges
    return keeping(K, K.structure.with_cells(Domain.COMBINATORIAL, cells), up_to=1)
