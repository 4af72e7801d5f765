"""The values of the columns that a model or a lifting reads, found by their names."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
from numpy.typing import NDArray

from cocycle.data.attributes import SPARSE, Attributes, find_column, key
from cocycle.errors import InputError, TooLarge
from cocycle.ops.pattern import Indices

MAX_DENSIFIED = 2**29  # rows × sparse features, where those must be made dense


def text(attributes: Attributes, name: str, where: str) -> pd.Series:
    """A column as text, even if it was read as numbers."""
    found = _find(attributes, [name], where)
    return attributes.only(found).as_categories(found).text[found[0]]


def numbers(attributes: Attributes, names: Sequence[str], cells: int, where: str) -> NDArray[Any]:
    """Some numeric columns, dense or sparse, as one dense matrix with NaN in its gaps."""
    if not names:
        return np.empty((cells, 0))
    listed = np.array([bool(attributes.sparse) and n.startswith(SPARSE) and n not in attributes.numbers for n in names])
    found = _find(attributes, np.array(names, object)[~listed].tolist(), where)
    attributes.require_sound(found)
    for name in found:
        if name not in attributes.numbers and (attributes.text[name] != "").any():
            raise InputError(f"The model reads {name!r} as numbers, but in {where} it holds text.")
    dense = attributes.numbers.reindex(index=range(cells) if attributes.numbers.empty else None, columns=found)
    if not listed.any():
        return dense.to_numpy(np.result_type(np.uint8, *set(dense.dtypes)))  # pandas makes objects of mixed booleans
    if cells * listed.sum() > MAX_DENSIFIED:
        raise TooLarge(
            f"The sparse features of {where} must be dense here, but {cells:,} × {listed.sum():,} numbers are over the "
            f"limit of {MAX_DENSIFIED:,}. Leave out the rarest features."
        )
    block = sparse(attributes, np.array(names, object)[listed].tolist(), where).tocoo()
    x = np.zeros((cells, len(names)), np.float64 if found else np.float32)
    x[:, ~listed], x[block.row, np.flatnonzero(listed)[block.col]] = dense.to_numpy(), block.data
    return x


def sparse(attributes: Attributes, names: Sequence[str], where: str) -> Any:
    """Some sparse features, as a SciPy array. One that is not listed is 0 throughout, but some must be."""
    given, matrix = attributes.sparse or ([], None)
    if (columns := pd.Index(given).get_indexer(names)).max() < 0:
        found = f"only others, such as {given[0].removeprefix(SPARSE)!r}" if given else "none"
        raise InputError(
            f"The model reads sparse features such as {names[0].removeprefix(SPARSE)!r}, but {where} has {found}. "
            "Give them with `features=`, named as in training."
        )
    return selected(matrix, columns)


def selected(matrix: Any, columns: Indices) -> Any:
    """Some columns of a sparse matrix, with zeros for each −1."""
    found = np.flatnonzero(columns >= 0)
    shape = matrix.shape[1], len(columns)
    return matrix @ scipy.sparse.csr_array((np.ones(len(found)), (columns[found], found)), shape)


def _find(attributes: Attributes, names: Sequence[str], where: str) -> list[str]:
    named = {key(name): name for name in attributes.names}
    given = [name for name in attributes.names if not (name.startswith("(") and name.endswith(")"))]  # not encodings
    return [
        named.get(key(name)) or find_column(name, given, f"The model reads {name!r}, but {where}") for name in names
    ]
