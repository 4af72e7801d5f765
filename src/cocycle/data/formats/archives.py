"""NumPy archives, read without unpickling."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cocycle.data.dataset import Split
from cocycle.data.formats.limits import require_few_cells
from cocycle.data.target import Target
from cocycle.errors import InputError, TooLarge
from cocycle.ops.pattern import Indices

MAX_UNPACKED = 2**32  # bytes, of the arrays that are read together


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    with path.open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                yield archive
        except TooLarge:
            raise
        except Exception as error:  # zipfile, zlib and NumPy's parser of headers share no narrower base
            raise InputError(f"{path} is not a whole .npz file of plain arrays: {error}") from error


def array_names(path: Path) -> list[str]:
    with _opened(path) as archive:
        return archive.files


def read_arrays(path: Path, *names: str) -> list[Any]:
    with _opened(path) as archive:
        wanted = [name for name in names if name in archive]
        size = sum(part.file_size for part in archive.zip.infolist() if part.filename.removesuffix(".npy") in wanted)
        if size > MAX_UNPACKED:
            raise TooLarge(
                f"{path} unpacks to {size:,} bytes, and the limit is {MAX_UNPACKED:,}. Load its arrays in Python, "
                "and build the complex from them."
            )
        found = {name: _native(np.asarray(archive[name])) for name in wanted}
        held = archive.files
    if missing := [name for name in names if name not in found]:
        raise InputError(f"{path} has no array {missing[0]!r}. Expected {', '.join(names)}; found {', '.join(held)}.")
    for name, array in found.items():
        if array.ndim and not array.nbytes:  # a shape costs nothing if one side is 0
            require_few_cells(max(array.shape), f"rows or columns in {name}", path)
    return [found[name] for name in names]


def _native(array: NDArray[Any]) -> NDArray[Any]:
    """pandas, SciPy and PyTorch know only this machine's order of bytes."""
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def require_indices(values: NDArray[Any], name: str, path: Path, nodes: int) -> Indices:
    if values.dtype.kind not in "iu":
        raise InputError(f"{name} in {path} is {values.dtype}, but must hold integers.")
    if (outside := values[(values < 0) | (values >= nodes)]).size:
        raise InputError(f"{name} in {path} has the node {outside[0]}, but there are {nodes:,}, numbered from 0.")
    return values.astype(np.int64)


def target_of(labels: NDArray[Any], path: Path, array: str, rank: int | None = 0, name: str = "label") -> Target:
    """Integers are classes. Several columns are several targets, which are called after their array."""
    name = array if labels.ndim == 2 and labels.shape[1] > 1 else name
    if labels.dtype.kind not in "biufUS" or labels.ndim == 0:
        raise InputError(f"The labels in {path} are {labels.dtype} {labels.shape}, but must be numbers or text.")
    labels = np.char.decode(labels, errors="replace") if labels.dtype.kind == "S" else labels
    return Target.of(labels, name, rank, True if labels.dtype.kind in "iu" else None)


def require_masks(mask: NDArray[Any], name: str, path: Path, items: int) -> NDArray[np.bool_]:
    """With a row per split. PyG's have a column for each."""
    mask = mask.T if mask.shape[-1:] != (items,) else mask
    if mask.dtype.kind not in "biuf" or mask.ndim > 2 or mask.shape[-1:] != (items,) or not np.isin(mask, (0, 1)).all():
        raise InputError(f"{name} in {path} must hold, for each split, {items:,} booleans: one per label.")
    return mask.astype(bool)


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
