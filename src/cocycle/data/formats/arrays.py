"""Complexes in NumPy archives, under the names that the common collections and libraries give their arrays."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from cocycle.data.dataset import Dataset, Split
from cocycle.data.formats.archives import (
    array_names,
    read_arrays,
    require_indices,
    require_masks,
    splits_of_masks,
    target_of,
)
from cocycle.data.formats.facets import of_triangles
from cocycle.data.formats.hypergraphs import from_incidences
from cocycle.data.formats.limits import require_few_features
from cocycle.data.formats.matrices import read_matrix, require_shape
from cocycle.data.formats.numbered import features_of, graphs_of_arrays
from cocycle.data.request import Request
from cocycle.data.target import Target
from cocycle.errors import InputError

MARKER = "*.npz"
_NAMES = {
    "edges": ("edge_index", "edges", "edge_list"),
    "adjacency": ("adj", "adj_matrix", "adjacency", "A"),
    "features": ("node_features", "x", "X", "features", "node_feat", "feat", "attr_matrix", "attr"),
    "labels": ("node_labels", "y", "labels", "label", "node_label", "target"),
    "weights": ("edge_weight", "edge_weights", "weights"),
    "edge features": ("edge_attr", "edge_feat", "edge_features"),
    "number of nodes": ("num_nodes", "num_nodes_list"),
    "graph of each node": ("batch",),
}
_PARTS = {"train": ("train",), "validation": ("val", "valid"), "test": ("test",)}
_COMPRESSED = ("data", "indices", "indptr", "shape")


def read_npz_graph(path: Path, request: Request) -> Dataset:
    archive = _Archive(path)
    x = None if "triangles" in archive.held else archive.matrix("features")  # positions are their features
    names = list(filter(request.predicts, archive.held))
    if not names or len(names) < len(request.targets):  # the others may be columns of the usual array
        names += [name for name in _NAMES["labels"] if name in archive.held and name not in names][:1]
    labels = dict(zip(names, archive.arrays("labels", *names), strict=True)) if names else {}
    data = _structure(archive, x, next(iter(labels.values()), None), request)
    if x is not None:
        data = data.with_columns({0: features_of(x, data.count(0), "nodes", path)})
    targets = []
    for name, y in labels.items():
        whole = len(data.complex) > 1 and y.shape[:1] == (len(data.complex),)
        targets.append(target_of(y, path, name, None if whole else 0, name if request.predicts(name) else "label"))
    target = Target.joint(targets) if targets else None
    # The heterophilous graphs (Platonov et al., 2023) score two classes by ROC AUC.
    binary = "node_features" in archive.held and target and target.categorical and target.labels.nunique() == 2
    splits = _splits(archive, len(target.labels) if target else data.count(0))
    unread = ", ".join(name for name in archive.held if name not in archive.read)
    return replace(
        data,
        target=target,
        splits=splits,
        name=path.stem,
        metric="roc_auc" if binary else None,
        notes=(*data.notes, *([f"Left out the arrays {unread}."] if unread else [])),
        roles=archive.roles,
    )


class _Archive:
    """Reads only the arrays that it is asked for, so that others may be pickles, and remembers which."""

    def __init__(self, path: Path) -> None:
        self.path, self.held = path, array_names(path)
        self.roles: dict[str, str] = {}
        self.read: list[str] = []

    def arrays(self, role: str, *names: str) -> list[Any]:
        self.roles[role] = ", ".join(names)
        self.read += names
        return read_arrays(self.path, *names)

    def take(self, role: str, *names: str) -> Any:
        name = next((name for name in names or _NAMES[role] if name in self.held), None)
        return None if name is None else self.arrays(role, name)[0]

    def matrix(self, role: str) -> Any:
        """A dense array, or compressed rows in four arrays such as ``adj_data`` or ``adj_matrix.data``."""
        for prefix in (name + mark for name in _NAMES[role] for mark in "_."):
            if f"{prefix}indptr" in self.held:
                return self.sparse(role, "csr", *(prefix + part for part in _COMPRESSED))
        return self.take(role)

    def sparse(self, role: str, layout: str, *names: str) -> Any:
        values, *index, shape = self.arrays(role, *names)
        if shape.ndim != 1 or any(part.dtype.kind not in "iu" for part in (*index, shape)):
            raise InputError(f"{', '.join(names[1:])} in {self.path} must be lists of integers.")
        require_shape(shape := tuple(shape.tolist()), f"{names[-1]} in {self.path}")
        try:
            parts = (values, tuple(np.vstack(index))) if layout == "coo" else (values, *index)
            matrix = getattr(scipy.sparse, f"{layout}_array")(parts, shape=shape)
            if "indptr" in names[-2]:  # SciPy's kernels trust the indices, and its own check skips an empty matrix
                matrix.check_format(full_check=True)
                if (np.diff(matrix.indptr) < 0).any():
                    raise ValueError("indptr must never fall")
            return matrix.tocoo()
        except (ValueError, TypeError, IndexError, OverflowError, ZeroDivisionError) as error:
            raise InputError(f"{', '.join(names)} in {self.path} do not make a sparse matrix: {error}") from error


def _structure(archive: _Archive, x: Any, labels: NDArray[Any] | None, request: Request) -> Dataset:
    if "hyperedge_index" in archive.held:
        return _from_incidences(archive, *archive.arrays("incidences", "hyperedge_index", "x"))
    if "triangles" in archive.held:
        positions, triangles = archive.arrays("triangles", "pos", "triangles")
        return of_triangles(positions, triangles, archive.take("edges", "edges"), archive.path)
    if (edges := archive.take("edges")) is not None:
        return _from_edges(archive, edges, x, labels, request)
    if "format" in archive.held:
        return read_matrix(_saved_by_scipy(archive), archive.path.name, request)
    if (matrix := archive.matrix("adjacency")) is not None:
        return read_matrix(matrix, archive.path.name, request)
    known = ", ".join([*_NAMES["edges"], *_NAMES["adjacency"], "adj_indptr", "hyperedge_index", "triangles"])
    raise InputError(
        f"{archive.path} has none of the arrays {known}, and is not from scipy.sparse.save_npz, so its layout is "
        f"unknown; found {', '.join(archive.held[:20]) or 'none'}."
    )


def _from_incidences(archive: _Archive, index: NDArray[Any], x: NDArray[Any]) -> Dataset:
    """PyG's ``hyperedge_index``, with the nodes in its first row and the hyperedges in its second."""
    path, count = archive.path, len(np.atleast_1d(x))
    if index.ndim != 2 or len(index) != 2:
        raise InputError(f"hyperedge_index in {path} has shape {index.shape}, but needs two rows: nodes, hyperedges.")
    nodes = require_indices(index[0], "The first row of hyperedge_index", path, count)
    names, hyperedges = np.unique(index[1], return_inverse=True)
    return Dataset(from_incidences(nodes, hyperedges, (len(names), count), None), hyperedge_ids=names)


def _saved_by_scipy(archive: _Archive) -> Any:
    layout = archive.take("layout", "format").tolist()
    layout = layout.decode(errors="replace") if isinstance(layout, bytes) else str(layout)
    coordinates = ("coords",) if "coords" in archive.held else ("row", "col")
    index = dict.fromkeys(("csr", "csc", "bsr"), ("indices", "indptr")) | {"coo": coordinates, "dia": ("offsets",)}
    if layout not in index:
        raise InputError(f"{archive.path} has the format {layout[:20]!r}; expected one of {', '.join(index)}.")
    archive.read.append("_is_array")
    return archive.sparse("adjacency", layout, "data", *index[layout], "shape")


def _from_edges(
    archive: _Archive, edges: NDArray[Any], x: Any, labels: NDArray[Any] | None, request: Request
) -> Dataset:
    path, name = archive.path, archive.roles["edges"]
    if edges.ndim != 2 or 2 not in edges.shape:
        raise InputError(f"{name} in {path} has shape {edges.shape}, but needs two rows, or two columns, of nodes.")
    index = edges if len(edges) == 2 and (name == "edge_index" or edges.shape[1] != 2) else edges.T
    stated, owner = _integers(archive, "number of nodes"), _integers(archive, "graph of each node")
    if stated is not None and len(stated) != 1:
        raise InputError(f"{path} counts the nodes of {len(stated)} graphs. Number all in one run, and add `batch`.")
    counts = [array.shape[0] for array in (x, owner, labels) if array is not None and array.ndim]
    highest = int(index.max()) if index.size and index.dtype.kind in "iu" else -1
    nodes = int(stated[0]) if stated is not None else counts[0] if counts else highest + 1
    if nodes < 1:
        raise InputError(f"{path} has no nodes. Check that it was saved whole.")
    return graphs_of_arrays(index, nodes, owner, archive.take("weights"), archive.take("edge features"), request, path)


def _integers(archive: _Archive, role: str) -> NDArray[np.int64] | None:
    if (values := archive.take(role)) is not None and values.dtype.kind not in "iu":
        raise InputError(f"{archive.roles[role]} in {archive.path} is {values.dtype}, but must hold integers.")
    return None if values is None else values.astype(np.int64).ravel()


def _splits(archive: _Archive, items: int) -> tuple[Split, ...]:
    masks = []
    for part, words in _PARTS.items():
        mask = archive.take(part, *(f"{word}_mask{s}" for word in words for s in ("s", "")))
        if mask is not None:
            mask = require_masks(mask, archive.roles[part], archive.path, items)
        elif (given := archive.take(part, *(n for word in words for n in (f"idx_{word}", f"{word}_idx")))) is not None:
            positions = np.atleast_2d(require_indices(given, archive.roles[part], archive.path, items))
            require_few_features(items, len(positions), archive.path)
            mask = np.array([np.isin(np.arange(items), row) for row in positions]).reshape(-1, items)
        masks.append(mask)
    return splits_of_masks(*masks, items=items)
