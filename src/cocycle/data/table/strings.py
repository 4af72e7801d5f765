"""Searching and numbering columns of ids, on Arrow."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cocycle.ops.pattern import Indices

TEXT = pa.large_string()


def holds(column: pd.Series | pd.Index, values: list[str]) -> bool:
    if not pd.api.types.is_string_dtype(column):
        return bool(column.isin(pd.to_numeric([v for v in values if v.isdecimal()])).any())
    text = pa.array(column, TEXT)
    return any(pc.any(pc.equal(text, pa.scalar(value, TEXT))).as_py() for value in values)


def positions(wanted: Any, among: Any) -> Indices:
    """The first place of each string, or −1."""
    wanted, among = (pa.array(text).cast(TEXT) for text in (wanted, among))
    return np.asarray(pc.index_in(wanted, among).fill_null(-1), np.int64)


def factorize(columns: Sequence[pd.Series]) -> tuple[NDArray[Any], pd.Index]:
    """A row of numbers for each column of text or of integers, and the distinct ids, as they first come."""
    whole = pa.chunked_array([chunk for column in columns for chunk in pa.chunked_array(pa.array(column)).chunks])
    if not len(whole):
        return np.empty((len(columns), 0), np.int32), pd.Index([], dtype=str)
    coded = (whole if pa.types.is_integer(whole.type) else _as_integers(whole)).dictionary_encode().chunks
    numbers = np.concatenate([chunk.indices for chunk in coded]).reshape(len(columns), -1)
    return numbers, pd.Index(coded[-1].dictionary.cast(TEXT).to_pandas(), dtype=str)


def _as_integers(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Those are hashed several times as fast. Text stays text unless every integer would be written back the same."""
    with suppress(pa.ArrowInvalid):
        text[:100].cast(pa.uint32())
        numbers = text.cast(pa.uint32())
        if not pc.any(pc.greater(pc.binary_length(text.filter(pc.starts_with(text, "0"))), 1)).as_py():
            return numbers
    return text
