"""Liftings to simplicial complexes."""

from math import comb

import numpy as np

from cocycle.errors import require
from cocycle.ops import Pattern
from cocycle.ops.jit import compiled
from cocycle.ops.pattern import Indices, frozen
from cocycle.topology.complex import Complex
from cocycle.topology.constructors import by_size, closure
from cocycle.topology.lift.data import keeping, points, require_hypergraph, require_rank
from cocycle.topology.lift.hypergraphs import within_hops
from cocycle.topology.limits import MAX_CELLS, MAX_ENTRIES, MAX_WORK, require_at_most
from cocycle.topology.proximity import MAX_COMPARISONS, close_pairs
from cocycle.topology.rows import distinct
from cocycle.topology.structure import Domain
from cocycle.topology.triangulation import delaunay_simplices


def cliques(K: Complex, rank: int = 2, max_cells: int = MAX_CELLS) -> Complex:
    """The simplicial complex of a graph's cliques, with up to ``rank + 1`` nodes each.

    >>> from cocycle import graph
    >>> cliques(graph([(0, 1), (0, 2), (1, 2), (2, 3)])).cells(2)
    [(0, 1, 2)]
    """
    require_rank(rank)
    edges, nodes = K.edges, K.count(0)
    later = np.searchsorted(edges[:, 0], np.arange(nodes + 1))
    tables = [edges]
    for r in range(2, rank + 1):
        made = sum(map(len, tables[1:]))
        room = float(max_cells - made)
        count = _extend(tables[-1], edges, later, np.empty((0, r + 1), np.int64), room)
        finding = f"Lifting to rank {r} makes at least {{}} cells"
        require_at_most(made + count, max_cells, "max_cells", finding, "Ask for a lower rank")
        table = np.empty((count, r + 1), np.int64)
        _extend(tables[-1], edges, later, table, room)
        tables.append(frozen(table))
    cells = [Pattern.uniform(table, nodes) for table in tables]
    return keeping(K, K.structure.with_cells(Domain.SIMPLICIAL, cells), up_to=1)


@compiled
def _extend(simplices: Indices, edges: Indices, later: Indices, found: Indices, limit: float) -> int:
    """Count the cliques one node larger, writing them in order if ``found`` has room.

    A clique joins two *siblings*, simplices that differ only in their last nodes, when those
    nodes are adjacent. Each step walks the shorter of the two lists, so hubs cost nothing.
    """
    last, count, start = simplices.shape[1] - 1, 0, 0
    family = np.full(len(later), -1)
    while start < len(simplices) and count <= limit:
        stop = start
        while stop < len(simplices) and _are_siblings(simplices, start, stop):
            family[simplices[stop, last]] = start
            stop += 1
        for s in range(start, stop - 1):
            low, high = later[simplices[s, last]], later[simplices[s, last] + 1]
            scan = high - low <= 16 * (stop - s)
            for i in range(low, high) if scan else range(s + 1, stop):
                if scan:
                    node = edges[i, 1]
                    joins = family[node] == start
                else:
                    node = simplices[i, last]
                    at = low + np.searchsorted(edges[low:high, 1], node)
                    joins = at < high and edges[at, 1] == node
                if count < len(found):  # written whether it joins or not, to spare a branch
                    for k in range(last + 1):
                        found[count, k] = simplices[s, k]
                    found[count, last + 1] = node
                count += joins
        start = stop
    return count


@compiled
def _are_siblings(simplices: Indices, a: int, b: int) -> bool:
    same = True
    for k in range(simplices.shape[1] - 1):
        same &= simplices[a, k] == simplices[b, k]
    return same


def rips(
    K: Complex, radius: float, rank: int = 2, max_cells: int = MAX_CELLS, max_comparisons: int = MAX_COMPARISONS
) -> Complex:
    """The Vietoris–Rips complex of the node features: sets of nodes no two of which are over ``radius`` apart.

    >>> from cocycle import graph
    >>> rips(graph([], x=[0, 1, 2, 9]), radius=2).counts
    (4, 3, 1)
    """
    require_rank(rank)
    return _flag(K, close_pairs(K, points(K, "rips"), radius, max_cells, max_comparisons), rank, max_cells)


def hop_rips(
    K: Complex,
    k: int = 2,
    rank: int = 2,
    max_cells: int = MAX_CELLS,
    max_entries: int = MAX_ENTRIES,
    max_work: int = MAX_WORK,
) -> Complex:
    """The Vietoris–Rips complex of a graph's distances: sets of nodes no two of which are over k hops apart.

    >>> from cocycle import graph
    >>> hop_rips(graph([(0, 1), (1, 2), (2, 3)])).cells(2)
    [(0, 1, 2), (1, 2, 3)]
    """
    require_rank(rank)
    if k >= 2 and rank >= 2:  # a hub and its neighbours make one clique, which can be refused without a search
        least = comb(int(K.arcs.sizes.max(initial=0)) + 1, 3)
        require_at_most(least, max_cells, "max_cells", "One node's neighbours make {} triangles", "Lower k or rank")
    near = within_hops(K, k, max_entries, max_work)
    later = near.rows < near.columns
    return _flag(K, np.stack([near.rows[later], near.columns[later]], axis=1), rank, max_cells)


def _flag(K: Complex, edges: Indices, rank: int, max_cells: int) -> Complex:
    joined = K.structure.with_cells(Domain.GRAPH, [Pattern.uniform(edges, K.count(0))])
    return cliques(keeping(K, joined, up_to=0), rank, max_cells)


def delaunay(K: Complex, alpha: float | None = None, rank: int = 2, max_cells: int = MAX_CELLS) -> Complex:
    """The Delaunay triangulation of the node features, up to a rank.

    With ``alpha``, it is the alpha complex: the simplices on a sphere of at most that radius with no point inside.

    >>> from cocycle import graph
    >>> kite = graph([], x=[[0, 0], [1, 1], [1, -1], [9, 0]])
    >>> delaunay(kite).cells(2), delaunay(kite, alpha=2).cells(2)
    ([(0, 1, 2), (1, 2, 3)], [(0, 1, 2)])
    """
    require_rank(rank)
    require(alpha is None or alpha >= 0, "alpha", alpha, "at least 0")
    return _faces(K, delaunay_simplices(K, points(K, "delaunay"), alpha, rank, max_cells), rank, max_cells)


def neighbourhoods(K: Complex, rank: int = 2, max_cells: int = MAX_CELLS) -> Complex:
    """A graph's neighbourhood complex: the sets of nodes with a common neighbour. No node is its own neighbour.

    >>> from cocycle import graph
    >>> neighbourhoods(graph([(0, 1), (1, 2), (2, 3)])).cells(1)
    [(0, 2), (1, 3)]
    """
    require_rank(rank)
    return _faces(K, by_size(distinct(K.arcs)), rank, max_cells)


def simplices(K: Complex, rank: int = 2, max_cells: int = MAX_CELLS) -> Complex:
    """The simplicial complex of the subsets of hyperedges, up to a rank. Rank 1 is the clique expansion."""
    require_hypergraph(K, "simplices")
    require_rank(rank)
    return _faces(K, by_size(distinct(K.structure.members(1))), rank, max_cells)


def _faces(K: Complex, tables: dict[int, Indices], rank: int, max_cells: int) -> Complex:
    faces = closure(tables, K.count(0), rank, max_cells)
    return keeping(K, K.structure.with_cells(Domain.SIMPLICIAL, faces.cells), up_to=0)
