"""Constructors for the five domains. They check their input once, so that nothing later has to.

All of them take ``nodes``, a count or the ids in order, and ``x``, a row of features per node.
With ``x`` alone, nodes are numbered from 0. With neither, they are the ids that occur in the cells.
"""

from collections.abc import Mapping
from dataclasses import replace
from itertools import chain
from math import comb
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from cocycle.errors import InputError, require
from cocycle.ops import Pattern
from cocycle.ops.pattern import Indices, ranges
from cocycle.topology.complex import Complex
from cocycle.topology.limits import MAX_CELLS, MAX_RANK, require_at_most
from cocycle.topology.neighbourhoods import containment, steps
from cocycle.topology.numbering import Cells, Nodes, Numbered, number
from cocycle.topology.rows import as_sets, distinct_rows, take
from cocycle.topology.simplify import Simplified
from cocycle.topology.structure import Domain, Structure

Values = Tensor | ArrayLike | None


def graph(
    edges: Cells,
    *,
    nodes: Nodes = None,
    x: Values = None,
    edge_features: Values = None,
    weights: Values = None,
    flows: Values = None,
    merge: str | None = None,
) -> Complex:
    """A simple undirected graph, from pairs of ids.

    Self-loops are dropped, and a pair given again, in either direction, is the same edge. Its
    features, weights and flows must then agree, unless ``merge`` is one of first, sum, mean,
    max or min. A flow is measured along the pair as it was given.

    >>> K = graph([("b", "a"), ("a", "c"), ("c", "a")], weights=[2, 5, 5])
    >>> K.cells(1), K.weights[1].tolist(), K.dropped
    ([('b', 'a'), ('a', 'c')], [2.0, 5.0], {'repeats': 1})
    """
    given = _number(edges, nodes, x)
    simple = _simplify(given)
    features, oriented, weighted = _node_features(x), {}, {}
    if edge_features is not None:
        features[1] = simple.merge("edge features", _rows(edge_features), merge)
    if weights is not None:
        weighted[1] = simple.merge("weights", _weights(weights), merge)
    if flows is not None:
        along = _rows(flows)
        require(len(along) == len(simple.backward), "The number of flows", len(along), "that of the pairs")
        backward = torch.from_numpy(simple.backward).to(along.device)[:, None]
        oriented[1] = simple.merge("flows", torch.where(backward, -along, along), merge)
    return replace(simple_graph(simple, given.ids), features=features, flows=oriented, weights=weighted)


def simple_graph(simple: Simplified, ids: NDArray[Any] | None = None) -> Complex:
    """The bare graph of pairs that are already numbered and checked."""
    structure = Structure.single(Domain.GRAPH, simple.nodes, [Pattern.uniform(simple.edges, simple.nodes)])
    return Complex(structure, given_ids=ids, dropped=simple.dropped)


def hypergraph(
    hyperedges: Cells, *, nodes: Nodes = None, x: Values = None, edge_features: Values = None, weights: Values = None
) -> Complex:
    """A hypergraph. Hyperedges keep their order, equal ones stay apart, and a node counts once in each."""
    given = _number(hyperedges, nodes, x)
    features = _node_features(x) | ({} if edge_features is None else {1: _rows(edge_features)})
    structure = Structure.single(Domain.HYPERGRAPH, given.cells.shape[1], [as_sets(given.cells)])
    return Complex(structure, features, {}, {} if weights is None else {1: _weights(weights)}, given.ids)


def simplicial_complex(
    simplices: Cells, *, nodes: Nodes = None, x: Values = None, rank: int | None = None, max_cells: int = MAX_CELLS
) -> Complex:
    """The given simplices and all of their faces, up to ``rank`` (by default the highest given)."""
    given = _number(simplices, nodes, x)
    _require_distinct_nodes(given, "simplex")
    tables = by_size(as_sets(given.cells))
    top = max([1, *(size - 1 for size in tables)]) if rank is None else rank
    require(top >= 1, "rank", top, "at least 1")
    return Complex(closure(tables, given.cells.shape[1], top, max_cells), _node_features(x), given_ids=given.ids)


def by_size(cells: Pattern) -> dict[int, Indices]:
    """A table of nodes for the cells of each size."""
    return {
        size: cells.columns[cells.indptr[:-1][cells.sizes == size, None] + np.arange(size)]
        for size in np.unique(cells.sizes).tolist()
    }


def closure(tables: Mapping[int, Indices], nodes: int, top: int, max_cells: int) -> Structure:
    """All faces, up to a rank, of the sorted sets of nodes in the tables."""
    # The count stops at a rank that is past any limit, since beyond it even the number is too long to print.
    most = min(top, MAX_RANK) + 1
    faces = sum(len(table) * comb(size, k) for size, table in tables.items() for k in range(2, min(most, size) + 1))
    remedy = "Ask for a lower rank" if top > 1 else "Keep them as hyperedges"
    require_at_most(faces, max_cells, "max_cells", "These sets have {} faces, counting repeats", remedy)
    cells = []
    for k in range(2, top + 2):
        parts = [table[:, _subsets(size, k)].reshape(-1, k) for size, table in tables.items() if size >= k]
        cells.append(distinct_rows(np.concatenate([np.empty((0, k), np.int64), *parts]), nodes))
    return Structure.single(Domain.SIMPLICIAL, nodes, cells)


def cell_complex(polygons: Cells, *, edges: Cells = (), nodes: Nodes = None, x: Values = None) -> Complex:
    """Polygons, each given and oriented by a walk around it, with their sides and any other edges."""
    polygons = list(polygons)
    given = _number([*polygons, *edges], nodes, x)
    count, faces = given.cells.shape[1], take(given.cells, np.arange(len(polygons)))
    _require_distinct_nodes(given._replace(cells=faces), "polygon")
    if (short := np.flatnonzero(faces.sizes < 3)).size:
        raise InputError(f"The polygon {given.name(short[0])} needs at least 3 nodes; give an edge in `edges`.")
    loose = _simplify(given._replace(cells=take(given.cells, np.arange(len(polygons), given.cells.shape[0]))))
    sides = Simplified(np.concatenate([steps(faces), loose.edges]), count, str).edges
    structure = Structure.single(Domain.CELL, count, [Pattern.uniform(sides, count), faces])
    return Complex(structure, _node_features(x), given_ids=given.ids, dropped=loose.dropped)


def combinatorial_complex(cells: Mapping[int, Cells], *, nodes: Nodes = None, x: Values = None) -> Complex:
    """Sets of nodes, listed by rank from 1. No cell may lie inside a larger one of lower rank."""
    require(min(cells, default=1) >= 1, "The lowest rank", min(cells, default=1), "1 or more; rank 0 is `nodes`")
    listed: list[list[Any]] = [list(cells.get(rank, ())) for rank in range(1, max(cells, default=1) + 1)]
    given = _number(list(chain.from_iterable(listed)), nodes, x)
    sets = as_sets(given.cells)
    require(bool(sets.sizes.all()), "A cell", (), "a set of at least one node")
    ranks = np.repeat(np.arange(1, len(listed) + 1), [len(rank) for rank in listed])
    inner, outer = containment(sets, sets)
    if (wrong := np.flatnonzero((ranks[inner] > ranks[outer]) & (sets.sizes[inner] < sets.sizes[outer]))).size:
        a, b = inner[wrong[0]], outer[wrong[0]]
        raise InputError(
            f"The cell {given.name(a)} of rank {ranks[a]} lies inside {given.name(b)} of rank {ranks[b]}. "
            "Rank may not fall as cells grow: change one of the two ranks."
        )
    patterns = [take(sets, np.flatnonzero(ranks == rank)) for rank in range(1, len(listed) + 1)]
    return Complex(
        Structure.single(Domain.COMBINATORIAL, sets.shape[1], patterns), _node_features(x), given_ids=given.ids
    )


def _number(cells: Cells, nodes: Nodes, x: Values) -> Numbered:
    return number(cells, len(_rows(x)) if nodes is None and x is not None else nodes)


def _simplify(given: Numbered) -> Simplified:
    if (odd := np.flatnonzero(given.cells.sizes != 2)).size:
        raise InputError(
            f"An edge is a pair of nodes, but row {odd[0]} has {given.cells.sizes[odd[0]]}. "
            "Give one row per edge (transpose an edge_index), or build a hypergraph."
        )
    pairs = given.cells.columns.reshape(-1, 2)
    return Simplified(pairs, given.cells.shape[1], lambda row: f"position {row} {given.name(row)}")


def _require_distinct_nodes(given: Numbered, kind: str) -> None:
    if (repeating := np.flatnonzero(as_sets(given.cells).sizes < given.cells.sizes)).size:
        raise InputError(f"The {kind} {given.name(repeating[0])} repeats a node; list each of its nodes once.")


def _subsets(size: int, k: int) -> Indices:
    """Grown a column at a time, each leaving room for those still to come."""
    table = np.arange(size - k + 1)[:, None]
    for column in range(1, k):
        choices = size - k + column - table[:, -1]
        table = np.column_stack([np.repeat(table, choices, axis=0), ranges(table[:, -1] + 1, choices)])
    return table


def _floats(values: Values) -> Tensor:
    if isinstance(values, Tensor):
        return values if values.is_floating_point() else values.to(torch.get_default_dtype())
    try:
        return torch.tensor(np.ascontiguousarray(values), dtype=torch.get_default_dtype())
    except (TypeError, ValueError) as error:
        raise InputError(f"Features, weights and flows must be numbers, in rows of one length: {error}") from error


def _rows(values: Values) -> Tensor:
    tensor = _floats(values)
    return tensor[:, None] if tensor.ndim == 1 else tensor


def _node_features(x: Values) -> dict[int, Tensor]:
    return {} if x is None else {0: _rows(x)}


def _weights(values: Values) -> Tensor:
    weights = _floats(values)
    weights = weights.squeeze(1) if weights.ndim == 2 else weights
    if (wrong := weights[~((weights >= 0) & weights.isfinite())]).numel():
        raise InputError(f"A weight is {wrong[0]:g}, but must be finite and at least 0. Give signs as edge features.")
    return weights
