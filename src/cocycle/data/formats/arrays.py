"""NumPy archives, read without unpickling."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cocycle.data.attributes import Attributes
from cocycle.data.dataset import Dataset, Split, Target
from cocycle.data.request import Request
from cocycle.errors import InputError
from cocycle.ops.pattern import Indices
from cocycle.topology import graph

MARKER = "*.npz"


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    with path.open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                yield archive
        except Exception as error:  # zipfile, zlib and NumPy's parser of headers share no narrower base
            raise InputError(f"{path} is not a whole .npz file of plain arrays: {error}") from error


def array_names(path: Path) -> list[str]:
    with _opened(path) as archive:
        return archive.files


def read_arrays(path: Path, *names: str, optional: tuple[str, ...] = ()) -> list[Any]:
    with _opened(path) as archive:
        found = {name: np.asarray(archive[name]) for name in (*names, *optional) if name in archive}
        held = archive.files
    if missing := [name for name in names if name not in found]:
        raise InputError(f"{path} has no array {missing[0]!r}. Expected {', '.join(names)}; found {', '.join(held)}.")
    return [found.get(name) for name in (*names, *optional)]


def unread(path: Path, *read: str) -> tuple[str, ...]:
    """A note on the arrays that a reader has no use for."""
    others = [name for name in array_names(path) if name not in read]
    return (f"Left out the arrays {', '.join(others)}.",) if others else ()


def require_rows(x: NDArray[Any], name: str, path: Path) -> None:
    if x.ndim != 2 or x.dtype.kind not in "biuf":
        raise InputError(f"{name} in {path} is {x.dtype} {x.shape}, but must be a row of numbers per node.")


def require_indices(values: NDArray[Any], name: str, path: Path, nodes: int) -> Indices:
    if values.dtype.kind not in "iu":
        raise InputError(f"{name} in {path} is {values.dtype}, but must hold integers.")
    if (outside := values[(values < 0) | (values >= nodes)]).size:
        raise InputError(f"{name} in {path} has the node {outside[0]}, but there are {nodes:,}, numbered from 0.")
    return values.astype(np.int64)


def node_target(labels: NDArray[Any] | None) -> Target | None:
    return None if labels is None else Target.of(labels, "label", 0, True if labels.dtype.kind in "iu" else None)


def read_npz_graph(path: Path, request: Request) -> Dataset:
    """The layout of the heterophilous graphs (Platonov et al., 2023), which score two classes by ROC AUC."""
    optional = ("node_labels", "train_masks", "val_masks", "test_masks")
    x, edges, labels, *masks = read_arrays(path, "node_features", "edges", optional=optional)
    require_rows(x, "node_features", path)
    target = node_target(labels)
    metric = "roc_auc" if target and target.categorical and target.labels.nunique() == 2 else None
    attributes = {0: Attributes.of(x, str(path))}
    splits = splits_of_masks(*masks, items=len(x))
    return Dataset(graph(edges, nodes=len(x)), attributes, target, splits, path.stem, metric=metric)


def splits_of_masks(*masks: NDArray[Any] | None, items: int) -> tuple[Split, ...]:
    """From train, validation and test masks with a row per split. The validation masks may be missing."""
    train, validation, test = (None if mask is None else np.atleast_2d(mask).astype(bool) for mask in masks)
    if all(mask is None for mask in masks):
        return ()
    if train is None or test is None:
        raise InputError(f"There are masks, but no {'train' if train is None else 'test'} mask. Add it, or remove all.")
    validation = np.zeros_like(train) if validation is None else validation
    if len(test) == 1:  # one test set may serve all the splits
        test = np.broadcast_to(test, (len(train), test.shape[1]))
    if not train.shape == validation.shape == test.shape:
        raise InputError(
            f"The masks have the shapes {train.shape}, {validation.shape} and {test.shape}, but must agree."
        )
    return tuple(Split.of(*parts, items=items) for parts in zip(train, validation, test, strict=True))
