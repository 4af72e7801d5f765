"""Data sets from PyTorch Geometric objects."""

from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse
import torch
from numpy.typing import NDArray

from cocycle.data.dataset import Dataset
from cocycle.data.formats.archives import splits_of_masks
from cocycle.data.formats.numbered import features_of, graphs_of_arrays
from cocycle.data.request import Request
from cocycle.data.target import IGNORE_INDEX, Target
from cocycle.errors import InputError, choose
from cocycle.topology.convert import pyg_arcs
from cocycle.topology.simplify import MERGES

_MASKS = ("train_mask", "val_mask", "test_mask")


def read_pyg(source: Any, merge: str | None = None, *, labelled: bool = True) -> Dataset:
    """From a ``Data``, a ``Batch``, or a list or data set of ``Data``. Integer labels are classes.

    A ``y`` with several columns gives the targets y0, y1, ..., with NaN in their gaps.

    Parameters
    ----------
    merge
        How to merge repeats of an edge that disagree: first, sum, mean, max or min.
    labelled
        Whether to read ``y`` and the masks.
    """
    if merge is not None:
        choose("merge", merge, MERGES)
    return pyg_dataset(source, Request(merge=merge), labelled)


def pyg_dataset(source: Any, request: Request, labelled: bool) -> Dataset:
    data = _batched(_graphs(source), () if labelled else ("y", *_MASKS))
    index, weights, features = (x if x is None else _array(x, "The edges' data") for x in pyg_arcs(data))
    owner, count = None if data.batch is None else _array(data.batch, "batch"), getattr(data, "num_graphs", 0)
    dataset = graphs_of_arrays(
        index, data.num_nodes or 0, owner, weights, _floats(features), request, "the PyG data", count
    )
    if data.x is not None:
        dataset = dataset.with_columns({0: features_of(_floats(data.x), dataset.count(0), "nodes", "the PyG data")})
    if data.y is None:
        return dataset
    y = _array(data.y, "y")
    if y.ndim == 1 and len(dataset) > 1 and _has_rows(data, len(y), dataset):
        y = y.reshape(len(dataset), -1)
    dataset = replace(dataset, target=Dataset.of(dataset.complex, y).target)
    targets = [replace(target, categorical=y.dtype.kind != "f" or None) for target in dataset.targets]
    masks = {name: _mask(data[name], name, len(y)) for name in _MASKS if name in data}
    target = Target.joint([_without_placeholders(target, masks) for target in targets])
    masks, notes = _with_test_mask(masks, target.known)
    splits = splits_of_masks(*map(masks.get, _MASKS), items=len(y))
    return replace(dataset, target=target, splits=splits, notes=(*target.notes, *notes))


def _has_rows(data: Any, labels: int, dataset: Dataset) -> bool:
    """Whether each graph has equally many labels, which are not one for each of its nodes."""
    sizes = np.diff(getattr(data, "_slice_dict", {}).get("y", [0, labels]))
    if isinstance(data.y, list):
        sizes = np.array([np.size(y) for y in data.y])
    return len(sizes) == len(dataset) and not np.ptp(sizes) and (sizes != dataset.complex.structure.counts[:, 0]).any()


def _floats(x: Any) -> Any:
    if isinstance(x, torch.Tensor) and x.layout != torch.strided and x.ndim == 2:
        x = x.detach().cpu().to_sparse_coo().coalesce()
        if x.sparse_dim() == 2:
            return scipy.sparse.coo_array((x.values().float().numpy(), tuple(x.indices().numpy())), tuple(x.shape))
    x = x if x is None else _array(x, "x")
    return (
        x.astype(np.float32) if x is not None and x.dtype.kind in "biuf" and x.dtype.str[1:] not in ("f4", "f8") else x
    )


def _graphs(source: Any) -> list[Any]:
    from torch_geometric.data import Data, HeteroData

    single = isinstance(source, Data | HeteroData) or not hasattr(source, "__len__")
    graphs = [source] if single else list(source)
    for graph in graphs or [None]:
        if isinstance(graph, HeteroData):
            raise InputError("A HeteroData has several kinds of node or edge. Convert it with data.to_homogeneous().")
        if not isinstance(graph, Data):
            raise InputError(
                f"Cannot read a {type(source).__name__} as data. Give a path, a name such as 'tu:MUTAG', "
                "a DataFrame, a Dataset, complexes, a list of molecules, a SciPy matrix, or objects of NetworkX, PyG, "
                "XGI or TopoNetX."
            )
    return graphs


def _batched(graphs: list[Any], unread: tuple[str, ...]) -> Any:
    from torch_geometric.data import Batch

    graphs = list(map(copy, graphs))
    for number, graph in enumerate(graphs):
        for name in unread:
            graph[name] = None
        if differing := [name for name in ("x", "y", *_MASKS) if (name in graph) != (name in graphs[0])]:
            raise InputError(f"Only one of the graphs 0 and {number} has {differing[0]}. Give it to all or to none.")
    try:
        return graphs[0] if len(graphs) == 1 else Batch.from_data_list(graphs)
    except (RuntimeError, TypeError, KeyError, AttributeError) as error:
        raise InputError(f"The graphs' attributes must agree in type and width, but do not: {error}") from error


def _array(values: Any, name: str) -> NDArray[Any]:
    """PyG batches what is not a tensor as a list, with an entry per graph."""
    if isinstance(values, torch.Tensor):
        values = values.to_dense()
        values = (values.float() if values.dtype == torch.bfloat16 else values).numpy(force=True)
    if not isinstance(values, list) or not any(np.ndim(value) for value in values):
        return np.atleast_1d(values)
    try:
        return np.concatenate([_array(value, name) for value in values])
    except ValueError as error:
        raise InputError(f"{name} must have the same width in every graph: {error}") from error


def _mask(values: Any, name: str, items: int) -> NDArray[np.bool_]:
    """With a row per split."""
    mask = _array(values, name)
    if len(mask) != items or mask.ndim > 2 or not np.isin(mask, (0, 1)).all():
        raise InputError(f"{name} is {mask.dtype} {mask.shape}, but must be true or false for each of {items} labels.")
    return np.atleast_2d(mask.T).astype(bool)


def _without_placeholders(target: Target, masks: dict[str, NDArray[np.bool_]]) -> Target:
    """Negative labels are classes like any other, unless they are −100 or the masks avoid them all."""
    if target.numbers is None:
        return target
    unknown = (target.numbers == IGNORE_INDEX) & bool(target.categorical)
    negative, whole = (target.numbers < 0) & ~unknown, not (target.numbers % 1 > 0).any()
    if target.rank == 0 and whole and masks and not any(mask[:, negative].any() for mask in masks.values()):
        unknown |= negative
    if not unknown.any():
        return target
    values = ", ".join(f"{value:g}" for value in np.unique(target.numbers[unknown])[:5])
    note = f"Read as unlabelled: {unknown.sum():,} with {target.name} = {values}."
    return replace(target.on(target.rank, np.where(unknown, -1, np.arange(len(unknown)))), notes=(note,))


def _with_test_mask(masks: dict[str, Any], known: NDArray[np.bool_]) -> tuple[dict[str, Any], list[str]]:
    if "test_mask" in masks or "train_mask" not in masks:
        return masks, []
    rest = known & ~np.concatenate(list(masks.values())).any(axis=0)
    if rest.any():
        return masks | {"test_mask": rest}, [f"With no test_mask, the {rest.sum():,} labels in no mask are the test."]
    if "val_mask" in masks:
        note = "With no test_mask, val_mask is the test, and part of train_mask validates."
        return {"train_mask": masks["train_mask"], "test_mask": masks["val_mask"]}, [note]
    return {}, ["train_mask leaves nothing to test on, so it is not used."]
