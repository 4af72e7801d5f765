"""Data sets from PyTorch Geometric objects."""

from dataclasses import replace
from typing import Any

from cocycle.data.dataset import Dataset
from cocycle.data.formats.arrays import splits_of_masks
from cocycle.errors import InputError
from cocycle.topology import from_pyg


def read_pyg(source: Any, merge: str | None = None) -> Dataset:
    """From a ``Data``, a ``Batch``, or a list or data set of ``Data``. Integer labels are classes."""
    from torch_geometric.data import Batch, Data

    graphs = [source] if isinstance(source, Data) or not hasattr(source, "__len__") else list(source)
    if not graphs or not all(isinstance(graph, Data) for graph in graphs):
        raise InputError(
            f"Cannot read a {type(source).__name__} as data. Give a path, a name such as 'tu:MUTAG', "
            "a Dataset, complexes, or PyG graphs."
        )
    data = graphs[0] if len(graphs) == 1 else Batch.from_data_list(graphs)
    dataset = Dataset.of(from_pyg(data, merge), data.y)
    if dataset.target is None:
        return dataset
    target = dataset.target
    if not data.y.is_floating_point() and target.labels.nunique() > 2:  # −1 marks a node with no label
        target = replace(target, labels=target.labels.where(target.labels != -1))
    masks = [
        data[name].numpy(force=True).T if name in data else None for name in ("train_mask", "val_mask", "test_mask")
    ]
    return replace(
        dataset,
        target=replace(target, categorical=not data.y.is_floating_point() or None),
        splits=splits_of_masks(*masks),
    )
