"""A digest of data and settings that is the same in every process, and changes with any value."""

import hashlib
import pickle
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor

from cocycle.ops import Pattern
from cocycle.topology.structure import Structure


def fingerprint(*values: Any) -> str:
    """
    >>> fingerprint({"x": np.arange(3)}) == fingerprint({"x": np.arange(3)}) != fingerprint({"x": np.arange(4)})
    True
    """
    digest = hashlib.sha256()
    for part in _parts(values):
        digest.update(part)
    return digest.hexdigest()[:32]


def _parts(value: Any) -> Iterator[Any]:
    """Pickle alone will not do: its bytes depend on addresses, and on which equal values are one object."""
    if isinstance(value, Structure):
        value = value.domain, value.counts, value.cells, value.signs
    if isinstance(value, Pattern):
        value = value.shape, value.indptr, value.columns
    if is_dataclass(value) and not isinstance(value, type):
        value = {field.name: getattr(value, field.name) for field in fields(value) if field.init}
    if isinstance(value, Mapping):
        value = sorted(value.items(), key=lambda item: str(item[0]))
    if isinstance(value, pd.DataFrame):
        plain = all(isinstance(kind, np.dtype) and kind.kind != "O" for kind in set(value.dtypes))
        value = value.columns.to_numpy(), value.to_numpy() if plain else [column for _, column in value.items()]
    if isinstance(value, Tensor):
        value = value.numpy(force=True)
    if isinstance(value, pd.Series | np.ndarray) and value.dtype == object:
        text = pd.api.types.infer_dtype(value) == "string"
        value = pd.Series(value if text else list(map(repr, value)), dtype=object)
    if isinstance(value, pd.Series):
        value = pd.util.hash_pandas_object(value, index=False, categorize=False).to_numpy()
    if isinstance(value, list | tuple):
        yield f"[{len(value)}".encode()
        for item in value:
            yield from _parts(item)
    elif isinstance(value, np.ndarray):
        yield f"{value.dtype}{value.shape}".encode()
        yield value.ravel().view(np.uint8)
    else:
        yield pickle.dumps(value)
