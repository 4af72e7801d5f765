"""What a matrix means: a square one is a graph, and any other the incidences of a hypergraph."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse
import torch
from numpy.typing import NDArray

from cocycle.data.attributes import Attributes
from cocycle.data.dataset import Dataset
from cocycle.data.formats.attributed import UNDIRECTED
from cocycle.data.formats.hypergraphs import from_incidences
from cocycle.data.formats.limits import require_few_cells
from cocycle.data.request import Request
from cocycle.data.table.columns import MAX_WEIGHT
from cocycle.errors import InputError
from cocycle.ops import Pattern
from cocycle.ops.pattern import Indices
from cocycle.topology.constructors import simple_graph
from cocycle.topology.simplify import Simplified


class Entries(NamedTuple):
    """Positions count from 0; ``first`` is what the source calls its first row."""

    rows: Indices
    columns: Indices
    values: NDArray[np.float64]
    shape: tuple[int, int]
    first: int = 0

    def place(self, entry: int) -> str:
        return f"({self.rows[entry] + self.first}, {self.columns[entry] + self.first})"

    def where(self, chosen: NDArray[np.bool_]) -> "Entries":
        return self._replace(rows=self.rows[chosen], columns=self.columns[chosen], values=self.values[chosen])


def require_shape(shape: tuple[int, ...], where: object) -> None:
    if len(shape) != 2 or min(shape) < 1:
        raise InputError(f"{where} has the shape {shape}, but must be a matrix with a row for each node.")
    require_few_cells(max(shape), "rows or columns", where)


def read_matrix(matrix: Any, name: str, request: Request) -> Dataset:
    """From a SciPy matrix or a dense one. As in SciPy, the entries at one place add up."""
    require_shape(matrix.shape, name)
    if matrix.dtype.kind not in "biuf":
        raise InputError(f"{name} holds {matrix.dtype}, but must hold real numbers.")
    listed = scipy.sparse.coo_array(matrix.astype(np.float32) if matrix.dtype == np.float16 else matrix, copy=True)
    listed.sum_duplicates()
    rows, columns = (index.astype(np.int64) for index in listed.coords)
    return from_entries(Entries(rows, columns, listed.data.astype(np.float64), listed.shape), name, request)


def from_entries(entries: Entries, name: str, request: Request) -> Dataset:
    if (wrong := ~(np.abs(entries.values) <= MAX_WEIGHT)).any():
        entry = int(wrong.argmax())
        raise InputError(
            f"{name} has {entries.values[entry]} at {entries.place(entry)}, but entries must lie within ±1e30."
        )
    zeros = {"stored zeros": count} if (count := int((entries.values == 0).sum())) else {}
    read = _graph if entries.shape[0] == entries.shape[1] else _hypergraph
    data = read(entries.where(entries.values != 0), request)
    ids = np.arange(entries.shape[0]) + entries.first if entries.first else None
    K = replace(data.complex, given_ids=ids, dropped={**data.complex.dropped, **zeros})
    return replace(data, complex=K, name=name)


def _hypergraph(entries: Entries, request: Request) -> Dataset:
    nodes, hyperedges = entries.shape
    notes = ["The matrix is not square, so its rows are nodes and its columns are hyperedges."]
    if (entries.values != 1).any():
        notes.append("Left out the values of the entries.")
    K = from_incidences(entries.rows, entries.columns, (hyperedges, nodes), None)
    return Dataset(K, notes=tuple(notes), hyperedge_ids=np.arange(hyperedges) + entries.first)


def _graph(entries: Entries, request: Request) -> Dataset:
    self_loops = entries.rows == entries.columns
    diagonal, arcs = entries.where(self_loops), entries.where(~self_loops)
    simple = Simplified(np.stack([arcs.rows, arcs.columns], axis=1), entries.shape[0], arcs.place)
    distinct = Pattern.from_pairs(arcs.rows, arcs.columns, entries.shape).entries  # a mirror image is no repeat
    dropped = {"loops": len(diagonal.values), "repeats": len(arcs.values) - distinct}
    K = replace(simple_graph(simple), dropped={what: count for what, count in dropped.items() if count})
    data = Dataset(K, notes=(UNDIRECTED,) * (distinct < 2 * K.count(1)))
    return _with_diagonal(_with_values(data, arcs, simple, request.merge), diagonal)


def _with_values(data: Dataset, arcs: Entries, simple: Simplified, merge: str | None) -> Dataset:
    K, values = data.complex, torch.from_numpy(arcs.values)
    if (arcs.values == 1).all() and merge != "sum":
        return data
    if (arcs.values > 0).all():
        return replace(data, complex=replace(K, weights={1: simple.merge("entries", values, merge).float()}))
    if (arcs.values < 0).all():
        K = replace(K, weights={1: simple.merge("entries", -values, merge).float()})
        note = "Every entry off the diagonal is negative, as in a Laplacian, so the weights are their magnitudes."
        return replace(data, complex=K, notes=(*data.notes, note))
    matrix = scipy.sparse.csr_array((arcs.values, (arcs.rows, arcs.columns)), arcs.shape)
    if (matrix + matrix.T).count_nonzero() == 0:
        along = torch.from_numpy(np.where(simple.backward, -arcs.values, arcs.values))
        K = replace(K, flows={1: simple.merge("entries", along, merge).float()[:, None]})
        note = "The matrix is skew-symmetric, so its entries are the flow 'value', from row to column."
        return replace(data, complex=K, flow_names=("value",), notes=(*data.notes, note))
    column = Attributes(pd.DataFrame({"value": simple.merge("entries", values, merge).numpy()}))
    note = "The entries have both signs, so they are the edge column 'value', and not weights."
    return replace(data, attributes={1: column}, notes=(*data.notes, note))


def _with_diagonal(data: Dataset, diagonal: Entries) -> Dataset:
    """A few self-loops are an accident, but a full diagonal that varies says something of each node."""
    nodes = data.count(0)
    if not (len(diagonal.rows) == len(np.unique(diagonal.rows)) == nodes and np.ptp(diagonal.values)):
        return data
    column = Attributes(pd.DataFrame({"diagonal": diagonal.values[np.argsort(diagonal.rows)]}))
    note = "The diagonal makes no edges; it is the node column 'diagonal'."
    return replace(data, attributes={**data.attributes, 0: column}, notes=(*data.notes, note))
