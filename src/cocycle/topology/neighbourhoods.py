"""The matrices that say which cells are neighbours. `Complex` caches them."""

from typing import Any

import numpy as np
import scipy.sparse
import torch

from cocycle.errors import InputError, TooLarge
from cocycle.ops import Operator, Pattern
from cocycle.ops.jit import compiled, inlined
from cocycle.ops.pattern import Indices
from cocycle.topology.structure import ORIENTED, Structure

MAX_PAIRS = 200_000_000


def edges(S: Structure) -> Indices:
    require_oriented(S, "edges between pairs of nodes")
    return S.members(1).columns.reshape(-1, 2)


def require_oriented(S: Structure, wanted: str) -> None:
    if S.domain not in ORIENTED:
        raise InputError(
            f"A complex of the {S.domain} domain has no {wanted}; they need a graph, a simplicial complex "
            "or a cell complex. Lift it first."
        )


def boundary(S: Structure, faces: int, rank: int) -> Operator:
    require_oriented(S, "signed boundaries")
    cells = S.members(rank)
    if rank == 0 or cells.entries == 0:
        return Operator(Pattern.from_pairs([], [], (S.count(faces), S.count(rank))))
    if rank == 2:  # a polygon, triangles included, is bounded by the steps of a walk around it
        found, signs = walk(cells, S.members(1))
    else:
        table = cells.columns.reshape(-1, rank + 1)
        found = np.stack([find(np.delete(table, k, axis=1), S.members(faces)) for k in range(rank + 1)], 1)
        signs = np.tile((-1.0) ** np.arange(rank + 1), len(table))
    return Operator.of(scipy.sparse.csc_array((signs, found.ravel(), cells.indptr), (S.count(faces), len(cells.sizes))))


def steps(polygons: Pattern) -> Indices:
    """Each polygon's pairs of consecutive nodes."""
    following = np.arange(1, polygons.entries + 1)
    following[polygons.indptr[1:] - 1] = polygons.indptr[:-1]
    return np.stack([polygons.columns, polygons.columns[following]], axis=1)


def walk(polygons: Pattern, edges: Pattern) -> tuple[Indices, Any]:
    """The edge under each step around the polygons, and whether the step follows it."""
    tail, head = steps(polygons).T
    return find(np.stack([np.minimum(tail, head), np.maximum(tail, head)], axis=1), edges), 2.0 * (tail < head) - 1


def find(wanted: Indices, simplices: Pattern) -> Indices:
    """The position of each wanted row among simplices stored in lexicographic order."""
    table = simplices.columns.reshape(-1, wanted.shape[1])
    starts = np.searchsorted(table[:, 0], np.arange(simplices.shape[1] + 1))
    return _search(np.ascontiguousarray(wanted), table, starts)


@compiled
def _search(wanted: Indices, table: Indices, starts: Indices) -> Indices:
    found = np.empty(len(wanted), np.int64)
    for i in range(len(wanted)):
        low, high = starts[wanted[i, 0]], starts[wanted[i, 0] + 1]
        while low < high:
            middle, k = (low + high) // 2, 0
            while k < table.shape[1] - 1 and table[middle, k] == wanted[i, k]:
                k += 1
            if table[middle, k] < wanted[i, k]:
                low = middle + 1
            else:
                high = middle
        found[i] = low
    return found


def oriented_boundary(S: Structure, faces: int, rank: int) -> Operator:
    B = S.operator(boundary, faces, rank)
    for signs, cells in ((S.signs.get(faces), "rows"), (S.signs.get(rank), "columns")):
        if signs is not None:
            B = B.with_values(B.values * torch.from_numpy(signs[getattr(B.pattern, cells)]))
    return B


def incidence(S: Structure, lower: int, higher: int) -> Operator:
    if lower == 0:
        return Operator(S.members(higher).transposition.pattern)
    if S.domain in ORIENTED:
        chain = abs(S.operator(boundary, lower, lower + 1)).to_scipy()
        for rank in range(lower + 1, higher):
            chain = chain @ abs(S.operator(boundary, rank, rank + 1)).to_scipy()
        return Operator.of(chain != 0)
    contained = containment(S.members(lower), S.members(higher))
    return Operator(Pattern.from_pairs(*contained, (S.count(lower), S.count(higher))))


def containment(small: Pattern, large: Pattern) -> tuple[Indices, Indices]:
    """The pairs of a row of one pattern and a row of the other that holds all of its columns."""
    holders = large.transposition.pattern
    return _contained(small.indptr, small.columns, holders.indptr, holders.columns)


@compiled
def _contained(indptr: Indices, nodes: Indices, starts: Indices, holders: Indices) -> tuple[Indices, Indices]:
    """Tries only the holders of each cell's rarest node, so that hubs cost nothing."""
    inner, outer = [], []
    for cell in range(len(indptr) - 1):
        members = nodes[indptr[cell] : indptr[cell + 1]]
        node = rarest(members, starts)
        for candidate in holders[starts[node] : starts[node + 1]]:
            if holds(candidate, members, starts, holders):
                inner.append(cell)
                outer.append(candidate)
    return np.array(inner, np.int64), np.array(outer, np.int64)


@inlined
def rarest(members: Indices, starts: Indices) -> int:
    """The member whose row is the shortest."""
    found = members[0]
    for node in members:
        if starts[node + 1] - starts[node] < starts[found + 1] - starts[found]:
            found = node
    return found


@inlined
def holds(cell: int, members: Indices, starts: Indices, holders: Indices) -> bool:
    """Whether a cell is among the sorted holders of every member."""
    for node in members:
        held = holders[starts[node] : starts[node + 1]]
        at = np.searchsorted(held, cell)
        if at == len(held) or held[at] != cell:
            return False
    return True


def bridges(S: Structure, rank: int, via: int) -> Operator:
    """Which cells of rank ``via`` each cell of a rank lies in, or holds."""
    return S.operator(incidence, rank, via) if rank < via else S.operator(incidence, via, rank).T


def require_few_pairs(bridge: Pattern, rank: int, via: int, limit: int) -> None:
    degrees = np.bincount(bridge.columns).astype(np.float64)
    if (pairs := int(degrees @ (degrees - 1))) > limit:
        raise TooLarge(
            f"The cells of rank {rank} meet through rank {via} in {pairs:,} pairs, and the limit is {limit:,}. "
            "Raise max_pairs, or go through the incidence matrix, which costs only linear time."
        )


def adjacency(S: Structure, rank: int, _: int, via: int, limit: int) -> Operator:
    bridge = bridges(S, rank, via)
    require_few_pairs(bridge.pattern, rank, via, limit)
    matrix = bridge.to_scipy()
    shared = matrix @ matrix.T
    return Operator.of((shared - scipy.sparse.diags_array(shared.diagonal())) != 0)


def mean_over(S: Structure, rank: int, other: int) -> Operator:
    """Gives each cell of a rank the mean over its incident cells of another, and 0 if it has none."""
    return S.operator(_mean, rank, other)


def _mean(S: Structure, rank: int, other: int) -> Operator:
    pattern = bridges(S, rank, other).pattern
    return Operator.of(
        scipy.sparse.csr_array((1 / pattern.sizes[pattern.rows], pattern.columns, pattern.indptr), pattern.shape)
    )
