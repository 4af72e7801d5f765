"""Liftings: from a complex to a richer one on the same nodes. A batch is lifted in one go."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from cocycle.errors import TooLarge, choose, require
from cocycle.ops import Pattern
from cocycle.ops.jit import compiled
from cocycle.ops.pattern import Indices, frozen
from cocycle.options import assignments, typed
from cocycle.topology.complex import Complex
from cocycle.topology.constructors import MAX_CELLS
from cocycle.topology.structure import Domain, Structure

__all__ = ["LIFTINGS", "by_name", "cliques", "sum_features"]


def cliques(K: Complex, rank: int = 2, max_cells: int = MAX_CELLS) -> Complex:
    """The simplicial complex of a graph's cliques, with up to ``rank + 1`` nodes each.

    >>> from cocycle import graph
    >>> cliques(graph([(0, 1), (0, 2), (1, 2), (2, 3)])).cells(2)
    [(0, 1, 2)]
    """
    require(1 <= rank <= 64, "rank", rank, "from 1 to 64")
    edges, nodes = K.edges, K.count(0)
    later = np.searchsorted(edges[:, 0], np.arange(nodes + 1))
    tables = [edges]
    for r in range(2, rank + 1):
        room = max_cells - sum(map(len, tables[1:]))
        count = _extend(tables[-1], edges, later, np.empty((0, r + 1), np.int64), room)
        if count > room:
            raise TooLarge(
                f"Lifting to rank {r} makes at least {max_cells - room + count:,} cells, and the limit is "
                f"{max_cells:,}. Ask for a lower rank, or raise max_cells."
            )
        table = np.empty((count, r + 1), np.int64)
        _extend(tables[-1], edges, later, table, room)
        tables.append(frozen(table))
    cells = [Pattern.uniform(table, nodes) for table in tables]
    return _keeping(K, K.structure.with_cells(Domain.SIMPLICIAL, cells), up_to=1)


@compiled
def _extend(simplices: Indices, edges: Indices, later: Indices, found: Indices, limit: int) -> int:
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


def sum_features(K: Complex) -> Complex:
    """Give each rank that has no features the sum of its faces' features."""
    features: dict[int, torch.Tensor] = dict(K.features)
    require(0 in features, "The number of node features", 0, "at least 1")
    for rank in range(1, K.rank + 1):
        if rank not in features:
            features[rank] = K.incidence(rank - 1).T @ features[rank - 1]
    return K.with_features(features)


def _keeping(K: Complex, structure: Structure, up_to: int) -> Complex:
    """New cells, with the data of the ranks that they leave as they were."""
    features, flows, weights = (
        {rank: values for rank, values in data.items() if rank <= up_to} for data in (K.features, K.flows, K.weights)
    )
    return replace(K, structure=structure, features=features, flows=flows, weights=weights)


LIFTINGS: dict[str, Callable[..., Complex]] = {"cliques": cliques}


def by_name(text: str) -> Callable[[Complex], Complex]:
    """The lifting that a name such as ``cliques`` or ``cliques:rank=3`` stands for."""
    name, *options = filter(None, re.split("[:,]", text)) if text.strip(":,") else [text]
    lifting = choose("lifting", name.lower(), LIFTINGS)
    return partial(lifting, **typed(assignments(options), lifting)[0])
