"""Graphs whose nodes are numbered in one run, one graph after another, as arrays and benchmarks hold them."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse
import torch
from numpy.typing import NDArray

from cocycle.data.attributes import Attributes, SparseColumns
from cocycle.data.dataset import Dataset
from cocycle.data.edges import Pairs, graph_of
from cocycle.data.formats.limits import MAX_NUMBERS, require_few_cells, require_few_features
from cocycle.data.request import Request
from cocycle.data.table.columns import MAX_WEIGHT
from cocycle.errors import InputError


def numbered_graphs(pairs: Pairs, sizes: Any, request: Request, where: object, first: int = 0) -> Dataset:
    """``sizes`` counts the nodes of each graph, and ``first`` is what the source calls node 0."""

    def describe(row: int) -> str:
        return f"{where}, row {row + 1}"

    nodes, ends = int(np.sum(sizes)), pairs.ends
    wrong = ((ends < 0) | (ends >= nodes)).any(axis=1)
    if len(sizes) > 1 and not wrong.any():
        wrong = np.diff(np.repeat(np.arange(len(sizes)), sizes)[ends])[:, 0] != 0
    if wrong.any():
        raise InputError(
            f"{describe(int(wrong.argmax()))} is {(ends[wrong.argmax()] + first).tolist()}, but an edge must join two "
            f"nodes of one graph, numbered from {first} to {nodes - 1 + first}."
        )
    data = graph_of(pairs, np.arange(nodes) + first if first else nodes, request, describe)
    return replace(data, complex=replace(data.complex, structure=data.complex.structure.regrouped(np.asarray(sizes))))


def graphs_of_arrays(
    index: Any, nodes: int, owner: Any, weights: Any, features: Any, request: Request, where: object, graphs: int = 0
) -> Dataset:
    """From PyG's edge_index, batch, edge_weight and edge_attr. The last of the ``graphs`` may have no nodes."""
    if index.shape[:-1] != (2,) or index.dtype.kind not in "iu":
        raise InputError(f"The edges of {where} are {index.dtype} {index.shape}, but must be two rows of integers.")
    require_few_cells(max(nodes, 0 if owner is None else int(owner.max(initial=0))), "nodes or graphs", where)
    if owner is not None and (owner.shape != (nodes,) or (np.diff(owner, prepend=0) < 0).any()):
        raise InputError(f"batch must give each of the {nodes} nodes its graph's number, in ascending order.")
    pairs, edges = Pairs(np.ascontiguousarray(index.T, np.int64)), index.shape[1]
    if weights is not None:
        weights = rows_of(weights, edges, "edges", f"The weights of {where}")
        if weights.shape[1] != 1 or not ((weights >= 0) & (weights <= np.float64(MAX_WEIGHT))).all():
            raise InputError(
                f"The weights of {where} must each be one number from 0 to 1e30. Give others as edge_attr."
            )
        pairs = replace(pairs, weights=torch.tensor(weights[:, 0].astype(np.float64)))
    if features is not None:
        pairs = replace(pairs, columns=features_of(features, edges, "edges", where))
    return numbered_graphs(pairs, [nodes] if owner is None else np.bincount(owner, minlength=graphs), request, where)


def features_of(x: Any, count: int, kind: str, where: object) -> Attributes:
    """The columns x0, x1, ... A sparse matrix stays sparse only if it is too large to be dense."""
    if scipy.sparse.issparse(x) and x.dtype.kind in "biuf":
        if x.shape[0] == count and count * x.shape[1] > MAX_NUMBERS and kind == "nodes" and np.isfinite(x.data).all():
            require_few_features(1, x.shape[1], where)
            names = [f"x{column}" for column in range(x.shape[1])]
            return Attributes(sparse=SparseColumns(names, scipy.sparse.csr_array(x, dtype=np.float32)))
        require_few_features(x.shape[0], x.shape[1], where)
        x = x.astype(np.float32).toarray()
    return Attributes.of(rows_of(x, count, kind, f"The features of {where}"), str(where))


def rows_of(values: NDArray[Any], count: int, kind: str, what: str) -> NDArray[Any]:
    if values.dtype.kind not in "biuf" or values.ndim not in (1, 2) or len(values) != count:
        raise InputError(f"{what} are {values.dtype} {values.shape}, but must be numbers for each of {count:,} {kind}.")
    values = values[:, None] if values.ndim == 1 else values
    require_few_features(count, values.shape[1], what)
    return values
