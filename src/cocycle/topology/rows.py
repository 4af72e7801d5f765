"""Sorting and choosing among cells, which are rows of nodes."""

import numpy as np
from numpy.typing import NDArray

from cocycle.ops import Pattern
from cocycle.ops.jit import compiled, inlined
from cocycle.ops.pattern import Indices, offsets
from cocycle.topology.structure import Domain, Structure


def as_sets(cells: Pattern) -> Pattern:
    """Each row in ascending order, without repeats."""
    return Pattern.from_pairs(cells.rows, cells.columns, cells.shape)


def node_sets(S: Structure, rank: int) -> Pattern:
    """The nodes of each cell of a rank in ascending order, as all but polygons are stored."""
    return as_sets(S.members(rank)) if (S.domain, rank) == (Domain.CELL, 2) else S.members(rank)


def take(cells: Pattern, rows: Indices) -> Pattern:
    return cells.take(rows, np.zeros_like(rows), cells.shape[1])[0]


def stack(parts: list[Pattern]) -> Pattern:
    """The rows of several patterns on the same nodes, one pattern after another."""
    sizes, columns = np.concatenate([p.sizes for p in parts]), np.concatenate([p.columns for p in parts])
    return Pattern(offsets(sizes), columns, parts[0].shape[1])


def distinct(cells: Pattern) -> Pattern:
    """The distinct rows in lexicographic order, which in a batch is also complex by complex."""
    order = _merge_sort(cells.indptr, cells.columns)
    return take(cells, order[_is_new(cells.indptr, cells.columns, order)])


def distinct_rows(table: Indices, nodes: int) -> Pattern:
    """The same for rows of one length. Where a row fits in one number, NumPy sorts those several times as fast."""
    bits = int(nodes).bit_length()
    if bits * table.shape[1] > 63:
        return distinct(Pattern.uniform(table, nodes))
    shifts = bits * np.arange(table.shape[1])[::-1]
    keys = np.sort(table @ (1 << shifts))
    return Pattern.uniform((keys[np.diff(keys, prepend=-1) > 0, None] >> shifts) & ((1 << bits) - 1), nodes)


@inlined
def _precedes(indptr: Indices, nodes: Indices, a: int, b: int) -> bool:
    i, j = indptr[a], indptr[b]
    while i < indptr[a + 1] and j < indptr[b + 1]:
        if nodes[i] != nodes[j]:
            return nodes[i] < nodes[j]
        i, j = i + 1, j + 1
    return j < indptr[b + 1]


@compiled
def _merge_sort(indptr: Indices, nodes: Indices) -> Indices:
    """Rows differ in length, so NumPy could sort them only padded to the longest."""
    count, run = len(indptr) - 1, 1
    order, merged = np.arange(count), np.arange(count)
    while run < count:
        for start in range(0, count, 2 * run):
            middle, stop = min(start + run, count), min(start + 2 * run, count)
            i, j = start, middle
            for slot in range(start, stop):
                if i == middle or (j < stop and _precedes(indptr, nodes, order[j], order[i])):
                    merged[slot], j = order[j], j + 1
                else:
                    merged[slot], i = order[i], i + 1
        order, merged, run = merged, order, 2 * run
    return order


@compiled
def _is_new(indptr: Indices, nodes: Indices, order: Indices) -> NDArray[np.bool_]:
    new = np.ones(len(order), np.bool_)
    for i in range(1, len(order)):
        new[i] = _precedes(indptr, nodes, order[i - 1], order[i])
    return new
