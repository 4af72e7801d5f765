"""Liftings to combinatorial complexes that give ranks to the cells of another domain."""

import numpy as np
import torch

from cocycle.errors import InputError, TooLarge
from cocycle.ops import Pattern
from cocycle.ops.jit import compiled
from cocycle.ops.pattern import Indices
from cocycle.topology.complex import Complex
from cocycle.topology.lift.data import KINDS, keeping, require_hypergraph, require_rank
from cocycle.topology.lift.simplicial import cliques, simplices
from cocycle.topology.limits import MAX_CELLS, MAX_ENTRIES, MAX_RANK, MAX_WORK, require_at_most
from cocycle.topology.neighbourhoods import holds, rarest
from cocycle.topology.rows import distinct, node_sets, take
from cocycle.topology.structure import Domain


def combinatorial(K: Complex, max_cells: int = MAX_CELLS) -> Complex:
    """A combinatorial complex of rank 2.

    A graph gives its edges and triangles, and another complex its own cells of ranks 1 and 2. A hypergraph
    gives the pairs within hyperedges, and then the hyperedges of 3 nodes or more, which keep their data.

    >>> from cocycle import hypergraph
    >>> K = combinatorial(hypergraph([(0, 1, 2), (2, 3)]))
    >>> K.cells(1), K.cells(2)
    ([(0, 1), (0, 2), (1, 2), (2, 3)], [(0, 1, 2)])
    """
    if K.domain == Domain.HYPERGRAPH:
        return _of_hypergraph(K, max_cells)
    K = cliques(K, 2, max_cells) if K.domain == Domain.GRAPH else K
    cells = [node_sets(K.structure, rank) for rank in (1, 2)]
    return keeping(K, K.structure.with_cells(Domain.COMBINATORIAL, cells), up_to=2)


def _of_hypergraph(K: Complex, max_cells: int) -> Complex:
    pairs, hyperedges = simplices(K, 1, max_cells).structure.members(1), K.structure.members(1)
    large = np.flatnonzero(hyperedges.sizes >= 3)
    return _with_hyperedges(K, [pairs, take(hyperedges, large)], {2: large})


def _with_hyperedges(K: Complex, cells: list[Pattern], moved: dict[int, Indices]) -> Complex:
    """A combinatorial complex in which some ranks are hyperedges of K, and have their data."""
    data = {
        kind: {rank: getattr(K, kind)[1][torch.from_numpy(rows)] for rank, rows in moved.items()}
        for kind in KINDS
        if 1 in getattr(K, kind)
    }
    return keeping(K, K.structure.with_cells(Domain.COMBINATORIAL, cells), 0, **data)


def cofaces(K: Complex, max_cells: int = MAX_CELLS, max_entries: int = MAX_ENTRIES) -> Complex:
    """The edges and triangles of a simplicial complex or graph, and at rank 3 each triangle with those on its edges.

    Triangles that give the same set of nodes give one cell.

    >>> from cocycle import simplicial_complex
    >>> cofaces(simplicial_complex([(0, 1, 2), (1, 2, 3), (2, 3, 4)])).cells(3)
    [(0, 1, 2, 3), (0, 1, 2, 3, 4), (1, 2, 3, 4)]
    """
    if K.domain not in (Domain.GRAPH, Domain.SIMPLICIAL):
        raise InputError(
            f"The lifting cofaces takes a graph or a simplicial complex, but got a complex of the {K.domain} domain. "
            "Lift it first, with cliques or simplices."
        )
    K = cliques(K, 2, max_cells) if K.domain == Domain.GRAPH else K
    sides = K.incidence(1).to_scipy()
    shared = np.diff(sides.indptr).astype(np.int64)
    finding = "The cells of rank 3 have {} entries, counting repeats"
    require_at_most(int(shared @ shared), max_entries, "max_entries", finding, "Lift by combinatorial")
    unions = sides.T.tocsr() @ (sides @ K.incidence(0, 2).to_scipy().T)
    cells = [K.structure.members(1), K.structure.members(2), distinct(Pattern.of(unions.sorted_indices()))]
    return keeping(K, K.structure.with_cells(Domain.COMBINATORIAL, cells), up_to=2)


def inclusion(K: Complex, rank: int | None = None, max_work: int = MAX_WORK) -> Complex:
    """A hypergraph's hyperedges as a combinatorial complex: each is one rank above the highest cell strictly inside it.

    The nodes are the cells of rank 0, so hyperedges of fewer than two are left out. The others keep their data. With
    ``rank``, that is the top rank, and takes the hyperedges that would be higher. Otherwise the top rank is at least 2.

    >>> from cocycle import hypergraph
    >>> K = inclusion(hypergraph([(0, 1), (0, 1, 2), (2, 3, 4)]))
    >>> K.cells(1), K.cells(2)
    ([(0, 1), (2, 3, 4)], [(0, 1, 2)])
    """
    require_hypergraph(K, "inclusion")
    if rank is not None:
        require_rank(rank)
    hyperedges = K.structure.members(1)
    order = np.argsort(hyperedges.sizes, kind="stable")
    growing, ranks = take(hyperedges, order), np.empty_like(order)
    holders = growing.transposition.pattern
    search = growing.indptr, growing.columns, holders.indptr, holders.columns
    ranks[order], work = _heights(*search, rank or MAX_RANK + 1, float(max_work))
    require_at_most(work, max_work, "max_work", "Comparing the hyperedges takes at least {} steps", "Use fewer")
    if (top := rank or ranks.max(initial=2)) > MAX_RANK:
        raise TooLarge(f"The hyperedges nest more than {MAX_RANK} deep, which is the highest rank. Give a top rank.")
    moved = {r: np.flatnonzero(ranks == r) for r in range(1, top + 1)}
    return _with_hyperedges(K, [take(hyperedges, rows) for rows in moved.values()], moved)


@compiled
def _heights(
    indptr: Indices, nodes: Indices, starts: Indices, holders: Indices, top: int, max_work: float
) -> tuple[Indices, int]:
    """Each cell, from the smallest, raises those that hold it. Gives the ranks, and the work until that is too much."""
    ranks, work = np.zeros(len(indptr) - 1, np.int64), 0
    for cell in range(len(ranks)):
        members = nodes[indptr[cell] : indptr[cell + 1]]
        if len(members) < 2 or work > max_work:
            continue
        ranks[cell], node = max(ranks[cell], 1), rarest(members, starts)
        above = min(ranks[cell] + 1, top)
        for other in holders[starts[node] : starts[node + 1]][::-1]:
            if indptr[other + 1] - indptr[other] <= len(members):
                break
            work += 1
            if ranks[other] < above:
                work += len(members)
                if holds(other, members, starts, holders):
                    ranks[other] = above
    return ranks, work
