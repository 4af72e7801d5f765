"""Where the entries of a sparse matrix lie."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
import torch
from numpy.typing import ArrayLike, NDArray

from cocycle.errors import InputError
from cocycle.ops.cpu.tile import prefetch
from cocycle.ops.devices import upload
from cocycle.ops.jit import compiled, untraced

Indices = NDArray[np.int64]

LONGEST_PIECE = 32


def frozen(values: ArrayLike) -> Indices:
    """Indices that cannot be written to, so that they can be shared and trusted."""
    view = np.ascontiguousarray(values, dtype=np.int64).view()
    view.flags.writeable = False
    return view


def offsets(sizes: ArrayLike) -> Indices:
    """Where each of several consecutive runs starts, and where the last one ends."""
    sizes = np.asarray(sizes, np.int64)
    bounds = np.zeros(sizes.size + 1, np.int64)
    sizes.cumsum(out=bounds[1:])
    return bounds


def ranges(starts: Indices, sizes: Indices) -> Indices:
    """The runs ``start, start + 1, ...`` of the given sizes, one after another."""
    if len(sizes) == 1:
        return np.arange(starts[0], starts[0] + sizes[0])
    bounds = offsets(sizes)
    return np.arange(bounds[-1]) + (starts - bounds[:-1]).repeat(sizes)


class Transposition(NamedTuple):
    """A transposed pattern, and for each of its entries the entry of the original."""

    pattern: Pattern
    order: Indices


class Pattern:
    """The entries of a sparse matrix, in compressed rows. Rows receive, columns send.

    The kernels do not check indices, and neither does the constructor: it is for arrays
    made from other patterns. Build from outside data with `from_pairs`, which checks.
    """

    def __init__(self, indptr: ArrayLike, columns: ArrayLike, width: int) -> None:
        self.indptr = frozen(indptr)
        self.columns = frozen(columns)
        self.shape = (len(self.indptr) - 1, int(width))
        self._tensors: dict[tuple[str, torch.device], torch.Tensor] = {}

    @classmethod
    def from_pairs(cls, rows: ArrayLike, columns: ArrayLike, shape: tuple[int, int]) -> Pattern:
        """The pattern of the distinct pairs, sorted by row and then by column."""
        rows, columns = np.asarray(rows, dtype=np.int64), np.asarray(columns, dtype=np.int64)
        for axis, index, size in (("row", rows, shape[0]), ("column", columns, shape[1])):
            if (outside := index[(index < 0) | (index >= size)]).size:
                raise InputError(f"The {axis} {outside[0]} lies outside a pattern of shape {shape}.")
        return cls.of(scipy.sparse.csr_array((np.ones(len(rows), bool), (rows, columns)), shape))

    @classmethod
    def of(cls, matrix: Any) -> Pattern:
        """The pattern of a SciPy matrix in compressed rows."""
        return cls(matrix.indptr, matrix.indices, matrix.shape[1])

    @classmethod
    def uniform(cls, table: Indices, width: int) -> Pattern:
        """Rows of equal length, one for each row of a table of columns."""
        return cls(np.arange(len(table) + 1) * table.shape[1], table.ravel(), width)

    @classmethod
    def block_diagonal(cls, blocks: Sequence[Pattern]) -> Pattern:
        (heights, widths), entries = zip(*(b.shape for b in blocks), strict=True), [len(b.columns) for b in blocks]
        ends = np.concatenate([b.indptr[1:] for b in blocks]) + np.repeat(offsets(entries)[:-1], heights)
        columns = np.concatenate([b.columns for b in blocks]) + np.repeat(offsets(widths)[:-1], entries)
        return cls(np.append(0, ends), columns, sum(widths))

    def take(self, rows: Indices, shifts: Indices, width: int) -> tuple[Pattern, Indices]:
        """Some rows, the columns of each moved by its shift; and the entries they came from."""
        sizes = self.sizes[rows]
        entries = ranges(self.indptr[rows], sizes)
        return Pattern(offsets(sizes), self.columns[entries] + np.repeat(shifts, sizes), width), entries

    @property
    def entries(self) -> int:
        return len(self.columns)

    @cached_property
    def sizes(self) -> Indices:
        """The number of entries in each row."""
        return frozen(np.diff(self.indptr))

    @cached_property
    def rows(self) -> Indices:
        """The row of each entry."""
        return frozen(np.repeat(np.arange(self.shape[0]), self.sizes))

    @cached_property
    def transposition(self) -> Transposition:
        indptr, columns, order = _transpose(self.indptr, self.columns, self.shape[1])
        return Transposition(Pattern(indptr, columns, self.shape[0]), frozen(order))

    @cached_property
    @untraced
    def symmetric(self) -> bool:
        other = self.transposition.pattern
        return np.array_equal(other.indptr, self.indptr) and np.array_equal(other.columns, self.columns)

    @cached_property
    def runs(self) -> Pattern:
        """The pattern, rows by entries, whose product sums values given per entry."""
        return Pattern(self.indptr, np.arange(self.entries), self.entries)

    @cached_property
    def pieces(self) -> tuple[Pattern, Pattern] | None:
        """The long rows cut into short ones, and the pattern, rows by pieces, that joins them. None if none is long."""
        if self.sizes.max(initial=0) <= LONGEST_PIECE:
            return None
        counts = -(-self.sizes // LONGEST_PIECE)
        starts = np.repeat(self.indptr[:-1], counts) + LONGEST_PIECE * ranges(np.zeros_like(counts), counts)
        cut = Pattern(np.append(starts, self.entries), self.columns, self.shape[1])
        return cut, Pattern(offsets(counts), np.arange(len(starts)), len(starts))

    @untraced
    def index(self, name: str, device: torch.device) -> torch.Tensor:
        """One of the index arrays, such as ``"rows"`` or ``"transposition.order"``, kept on the device."""
        if (name, device) not in self._tensors:
            with torch.inference_mode(False):  # the tensor outlives the call, and may meet autograd
                self._tensors[name, device] = upload(attrgetter(name)(self), device)
        return self._tensors[name, device]

    def __repr__(self) -> str:
        return f"{type(self).__name__}(shape={self.shape}, entries={self.entries})"


class Arcs(Pattern):
    """Both directions of each edge of a simple graph: a symmetric pattern with no diagonal.

    The arc in row v and column u is the end of the edge {u, v} at v. `edge` gives the edge
    of each arc, and `reverse` the arc at its other end. Like `Pattern`, it trusts its input.
    """

    def __init__(self, edges: Indices, nodes: int) -> None:
        columns, edge, reverse = np.empty((3, edges.size), np.int64)
        super().__init__(_both_ways(frozen(edges), nodes, columns, edge, reverse), columns, nodes)
        self.edge, self.reverse = frozen(edge), frozen(reverse)

    @property
    def transposition(self) -> Transposition:
        return Transposition(self, self.reverse)

    def from_edges(self, values: torch.Tensor) -> torch.Tensor:
        """Give both arcs of each edge the edge's value."""
        return values.index_select(0, self.index("edge", values.device))

    def mirror(self, values: torch.Tensor) -> torch.Tensor:
        """Give each arc the value of its reverse."""
        return values.index_select(0, self.index("reverse", values.device))


@compiled
def _starts(keys: Indices, count: int) -> Indices:
    starts = np.zeros(count + 1, np.int64)
    for key in keys:
        starts[key + 1] += 1
    for key in range(count):
        starts[key + 1] += starts[key]
    return starts


@compiled
def _transpose(indptr: Indices, columns: Indices, width: int) -> tuple[Indices, Indices, Indices]:
    starts = _starts(columns, width)
    free = starts.copy()
    rows, order = np.empty(len(columns), np.int64), np.empty(len(columns), np.int64)
    for row in range(len(indptr) - 1):
        for entry in range(indptr[row], indptr[row + 1]):
            slot = free[columns[entry]]
            free[columns[entry]] += 1
            rows[slot], order[slot] = row, entry
    return starts, rows, order


@compiled
def _both_ways(edges: Indices, nodes: int, columns: Indices, edge: Indices, reverse: Indices) -> Indices:
    """Edges in lexicographic order leave each row's columns sorted."""
    starts = _starts(edges.reshape(-1), nodes)
    free = starts.copy()
    for e in range(len(edges)):
        later = free[edges[min(e + 16, len(edges) - 1), 1]]
        prefetch(columns, later), prefetch(edge, later), prefetch(reverse, later)
        u, v = edges[e, 0], edges[e, 1]
        at_u, at_v = free[u], free[v]
        free[u] += 1
        free[v] += 1
        columns[at_u], edge[at_u], reverse[at_u] = v, e, at_v
        columns[at_v], edge[at_v], reverse[at_v] = u, e, at_u
    return starts
