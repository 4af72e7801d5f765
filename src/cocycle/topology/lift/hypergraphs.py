"""Liftings to hypergraphs."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from cocycle.errors import require
from cocycle.ops import Pattern, upload
from cocycle.ops.jit import compiled
from cocycle.ops.pattern import Indices, frozen
from cocycle.topology.complex import KINDS, Complex, blank
from cocycle.topology.farthest import Centres
from cocycle.topology.lift.data import as_hypergraph, keeping, points, require_hypergraph
from cocycle.topology.limits import MAX_ENTRIES, MAX_WORK, require_at_most
from cocycle.topology.proximity import MAX_COMPARISONS, Metric, nearest
from cocycle.topology.rows import node_sets, stack, take
from cocycle.topology.structure import Domain, Structure


def khop(K: Complex, k: int = 1, max_entries: int = MAX_ENTRIES, max_work: int = MAX_WORK) -> Complex:
    """A hyperedge for each node, in the nodes' order: the node and all within k hops of it.

    >>> from cocycle import graph
    >>> khop(graph([(0, 1), (1, 2)])).cells(1)
    [(0, 1), (0, 1, 2), (1, 2)]
    """
    return as_hypergraph(K, within_hops(K, k, max_entries, max_work))


def within_hops(K: Complex, k: int, max_entries: int, max_work: int) -> Pattern:
    require(k >= 1, "k", k, "at least 1")
    nodes = K.count(0)
    search = K.arcs.indptr, K.arcs.columns, min(k, nodes), float(max_entries), float(max_work)
    indptr, work = _balls(*search, np.empty(0, np.int64))
    require_at_most(indptr.max(), max_entries, "max_entries", "The neighbourhoods have at least {} entries", "Lower k")
    require_at_most(work, max_work, "max_work", "Finding the neighbourhoods visits at least {} arcs", "Lower k")
    members = np.empty(indptr[-1], np.int64)
    _balls(*search, members)
    # Distance is symmetric, so the transpose has the same rows, now sorted.
    return Pattern(indptr, members, nodes).transposition.pattern


@compiled
def _balls(
    starts: Indices, neighbours: Indices, k: int, max_entries: float, max_work: float, members: Indices
) -> tuple[Indices, int]:
    """Where each node's ball begins, and the work done. Writes the balls if ``members`` has room."""
    nodes, work = len(starts) - 1, 0
    indptr, seen_from, ball = np.zeros(nodes + 1, np.int64), np.full(nodes, -1), np.empty(nodes, np.int64)
    for centre in range(nodes):
        ball[0], seen_from[centre], done, size, hops = centre, centre, 0, 1, 0
        while hops < k and done < size:
            rim, done, hops = ball[done:size], size, hops + 1
            for u in rim:
                work += starts[u + 1] - starts[u]
                for v in neighbours[starts[u] : starts[u + 1]]:
                    if seen_from[v] != centre:
                        seen_from[v], ball[size] = centre, v
                        size += 1
        indptr[centre + 1] = indptr[centre] + size
        if indptr[centre + 1] > max_entries or work > max_work:
            break
        for i in range(size if len(members) else 0):
            members[indptr[centre] + i] = ball[i]
    return indptr, work


def knn(
    K: Complex,
    k: int = 5,
    metric: Metric = "euclidean",
    max_entries: int = MAX_ENTRIES,
    max_comparisons: int = MAX_COMPARISONS,
) -> Complex:
    """A hyperedge for each node, in the nodes' order: the node and the k others nearest in features."""
    return as_hypergraph(K, nearest(K, points(K, "knn"), k, metric, max_entries, max_comparisons))


def voronoi(
    K: Complex, ratio: float = 0.1, centres: int | None = None, max_comparisons: int = MAX_COMPARISONS
) -> Complex:
    """A hyperedge for each centre, in the order of their choice: the nodes whose features are nearest to its own.

    The centres come from farthest-point sampling, which starts at the point farthest from the mean. Each complex has
    the share ``ratio`` of its nodes as centres, rounded up; or the number ``centres``, if that is given.

    >>> from cocycle import graph
    >>> voronoi(graph([], x=[0, 1, 2, 8, 10]), centres=2).cells(1)
    [(3, 4), (0, 1, 2)]
    """
    return as_hypergraph(K, _centres(K, points(K, "voronoi"), ratio, centres, max_comparisons).regions())


def balls(
    K: Complex,
    radius: float | None = None,
    ratio: float = 0.1,
    centres: int | None = None,
    max_entries: int = MAX_ENTRIES,
    max_comparisons: int = MAX_COMPARISONS,
) -> Complex:
    """A hyperedge for each centre of `voronoi`: the nodes whose features are at most ``radius`` from its own.

    Without a radius, each complex gets the least one that leaves out none of its nodes.

    >>> from cocycle import graph
    >>> balls(graph([], x=[0, 1, 2, 8, 10]), radius=8, centres=2).cells(1)
    [(2, 3, 4), (0, 1, 2, 3)]
    """
    require(radius is None or radius >= 0, "radius", radius, "at least 0")
    return as_hypergraph(K, _centres(K, points(K, "balls"), ratio, centres, max_comparisons).balls(radius, max_entries))


def _centres(K: Complex, x: Tensor, ratio: float, centres: int | None, max_comparisons: int) -> Centres:
    require(0 < ratio <= 1, "ratio", ratio, "above 0 and at most 1")
    require(centres is None or centres >= 1, "centres", centres, "at least 1")
    sizes = K.structure.sizes(0)
    # The factor keeps 0.07 × 100, which is 7.000000000000001, from being rounded up to 8.
    wanted = np.ceil(ratio * sizes * (1 - 1e-12)) if centres is None else np.minimum(sizes, min(centres, K.count(0)))
    return Centres(K, x, wanted.astype(np.int64), max_comparisons)


def hyperedges(K: Complex) -> Complex:
    """The hypergraph of the cells of rank 1 and above, rank by rank within each complex.

    Each keeps its data. Where a rank has none or narrower, features and flows are 0 and weights are 1.
    """
    return K if K.domain == Domain.HYPERGRAPH else _as_hyperedges(K, range(1, K.rank + 1))


def singletons(K: Complex) -> Complex:
    """The hypergraph with a hyperedge {v} for each node v, after the hyperedges of its own complex.

    The new ones have features 0 and weight 1. The cells are cached on K, so a second call only moves data.
    """
    require_hypergraph(K, "singletons")
    return _as_hyperedges(K, (1, 0))


def _as_hyperedges(K: Complex, ranks: Sequence[int]) -> Complex:
    structure, order = K.structure.remember((_merged, *ranks), lambda: _merged(K.structure, ranks))
    data = {}
    for kind in KINDS:
        if given := {rank: values for rank, values in getattr(K, kind).items() if rank in ranks and rank > 0}:
            widest = max(given.values(), key=lambda values: values.shape[1:])
            merged = torch.cat([_filled(kind, given.get(rank), K.count(rank), widest) for rank in ranks])
            data[kind] = {1: merged[upload(order, merged.device)]}
    return keeping(K, structure, 0, **data)


def _merged(S: Structure, ranks: Sequence[int]) -> tuple[Structure, Indices]:
    """The cells of some ranks as hyperedges, and where each lies when the ranks are set end to end."""
    owners = np.concatenate([np.repeat(np.arange(len(S.counts)), S.sizes(rank)) for rank in ranks])
    order = np.argsort(owners, kind="stable")
    # Counted, not regrouped: an empty hyperedge has no node to tell its complex by.
    counts = np.stack([S.sizes(0), np.bincount(owners, minlength=len(S.counts))], axis=1)
    cells = take(stack([node_sets(S, rank) for rank in ranks]), order)
    return Structure(Domain.HYPERGRAPH, frozen(counts), (cells,)), order


def _filled(kind: str, values: Tensor | None, count: int, like: Tensor) -> Tensor:
    if values is None:
        return blank(kind, count, like)
    return values if like.ndim == 1 else torch.nn.functional.pad(values, (0, like.shape[1] - values.shape[1]))
