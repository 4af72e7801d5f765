"""What a matrix means: a square one is a graph, and any other the incidences of a hypergraph."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
import torch
from numpy.typing import NDArray

from cocycle.data.attributes import Attributes
from cocycle.data.dataset import Dataset
from cocycle.data.edges import Pairs, graph_of
from cocycle.data.formats.hypergraphs import from_incidences
from cocycle.data.formats.limits import require_few_cells
from cocycle.data.request import Request
from cocycle.data.table.columns import MAX_WEIGHT
from cocycle.errors import InputError
from cocycle.ops import Pattern
from cocycle.ops.pattern import Indices


def require_shape(shape: tuple[int, ...], where: object) -> None:
    if len(shape) != 2 or min(shape) < 1:
        raise InputError(f"{where} has the shape {shape}, but must be a matrix with a row for each node.")
    require_few_cells(max(shape), "rows or columns", where)


def read_matrix(matrix: Any, name: str, request: Request, first: int = 0) -> Dataset:
    """From a SciPy matrix or a dense one. ``first`` is what the source calls its first row."""
    require_shape(matrix.shape, name)
    if matrix.dtype.kind not in "biuf":
        raise InputError(f"{name} holds {matrix.dtype}, but must hold real numbers.")
    listed = scipy.sparse.coo_array(matrix.astype(np.float32) if matrix.dtype == np.float16 else matrix, copy=True)
    if not first:  # to SciPy, the entries at one place add up; in a file, they are repeats
        listed.sum_duplicates()
    places, values = np.stack(listed.coords, axis=1).astype(np.int64), listed.data.astype(np.float64)
    if (wrong := ~(np.abs(values) <= MAX_WEIGHT)).any():
        place = tuple((places[wrong][0] + first).tolist())
        raise InputError(f"{name} has {values[wrong][0]} at {place}, but entries must lie within ±1e30.")
    zeros = {"stored zeros": count} if (count := int((values == 0).sum())) else {}
    (rows, columns), places, values = listed.shape, places[values != 0], values[values != 0]
    if rows == columns:
        data = _graph(places, values, rows, first, request)
    else:
        notes = ["The matrix is not square, so its rows are nodes and its columns are hyperedges."]
        notes += ["Left out the values of the entries."] if (values != 1).any() else []
        K = from_incidences(places[:, 0], places[:, 1], (columns, rows), None)
        data = Dataset(K, notes=tuple(notes), hyperedge_ids=np.arange(columns) + first)
    ids = np.arange(rows) + first if first else None
    return replace(
        data, complex=replace(data.complex, given_ids=ids, dropped={**data.complex.dropped, **zeros}), name=name
    )


def _graph(places: Indices, values: NDArray[np.float64], nodes: int, first: int, request: Request) -> Dataset:
    loops = places[:, 0] == places[:, 1]
    pairs, notes = _with_values(Pairs(places[~loops]), values[~loops], nodes, request)
    data = graph_of(pairs, nodes, request, lambda row: str(tuple((pairs.ends[row] + first).tolist())))
    distinct = Pattern.from_pairs(pairs.ends[:, 0], pairs.ends[:, 1], (nodes, nodes)).entries  # a mirror is no repeat
    dropped = {"loops": int(loops.sum()), "repeats": len(pairs.ends) - distinct}
    K = replace(data.complex, dropped={what: count for what, count in dropped.items() if count})
    # A few self-loops are an accident, but a full diagonal that varies says something of each node.
    if loops.sum() == len(np.unique(places[loops, 0])) == nodes and np.ptp(values[loops]):
        data = data.with_columns({0: Attributes(pd.DataFrame({"diagonal": values[loops][places[loops, 0].argsort()]}))})
        notes.append("The diagonal makes no edges; it is the node column 'diagonal'.")
    return replace(data, complex=K, notes=tuple(notes), flow_names=() if pairs.flows is None else ("value",))


def _with_values(pairs: Pairs, values: NDArray[np.float64], nodes: int, request: Request) -> tuple[Pairs, list[str]]:
    if (values == 1).all() and request.merge != "sum":
        return pairs, []
    if (values > 0).all():
        return replace(pairs, weights=torch.from_numpy(values)), []
    if (values < 0).all():
        note = "Every entry off the diagonal is negative, as in a Laplacian, so the weights are their magnitudes."
        return replace(pairs, weights=torch.from_numpy(-values)), [note]
    matrix = scipy.sparse.csr_array((values, tuple(pairs.ends.T)), (nodes, nodes))
    if (matrix + matrix.T).count_nonzero() == 0:
        note = "The matrix is skew-symmetric, so its entries are the flow 'value', from row to column."
        return replace(pairs, flows=torch.from_numpy(values)[:, None]), [note]
    note = "The entries have both signs, so they are the edge column 'value', and not weights."
    return replace(pairs, columns=Attributes(pd.DataFrame({"value": values}))), [note]
