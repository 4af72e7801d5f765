"""Searching and numbering columns of ids."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cocycle.ops.cpu.strings import EXACT_BYTES, Numbers, StringTable
from cocycle.ops.pattern import Indices

TEXT = pa.large_string()
# From so many ids on, our kernel numbers them. With Arrow's own hashing, 10 million edges take twice as long to load.
MANY = 2**21
PIECE = 2**15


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
    parts = [pa.chunked_array(pa.array(column)) for column in columns]
    numbers, distinct = np.empty((len(columns), len(columns[0])), np.int32), None
    if numbers.size >= MANY and parts[0].type == TEXT:
        distinct = _factorize_many(parts, numbers)
    if distinct is None and numbers.size:
        coded = pa.chunked_array([chunk for part in parts for chunk in part.chunks]).dictionary_encode().chunks
        np.concatenate([chunk.indices for chunk in coded], out=numbers.ravel())
        distinct = coded[-1].dictionary.cast(TEXT)
    return numbers, pd.Index([] if distinct is None else distinct.to_pandas(), dtype=str)


def _factorize_many(columns: Sequence[pa.ChunkedArray], numbers: Numbers) -> pa.Array | None:
    """Each column in a thread and a table of its own, then merged into the first. None if long strings collide."""
    apart = pa.cpu_count() > 1
    tables = [StringTable() for _ in columns] if apart else [StringTable()] * len(columns)
    with ThreadPoolExecutor(len(columns) if apart else 1) as threads:
        new = list(threads.map(_add, tables, columns, numbers))
    for i in range(1, len(columns) if apart else 0):
        merged = np.empty(len(new[i]), np.int32)
        new[i] = _add(tables[0], new[i], merged)
        for piece in np.split(numbers[i], range(PIECE, len(numbers[i]), PIECE)):
            piece[:] = merged.take(piece)
    distinct = pa.concat_arrays([chunk for some in new for chunk in some.chunks])
    if not all(_agrees(column, distinct, own) for column, own in zip(columns, numbers, strict=True)):
        return None
    return distinct


def _add(table: StringTable, column: pa.ChunkedArray, numbers: Numbers) -> pa.ChunkedArray:
    """The strings that are new to the table."""
    new, done = [], 0
    for chunk in column.chunks:
        offsets, text = _buffers(chunk)
        for start in range(0, len(chunk), PIECE):
            piece = offsets[start : start + PIECE + 1]
            if len(first := table.add(piece, text, numbers[done + start :][: len(piece) - 1])):
                new.append(chunk.take(start + first))
        done += len(chunk)
    return pa.chunked_array(new, TEXT)


def _agrees(column: pa.ChunkedArray, distinct: pa.Array, numbers: Numbers) -> bool:
    if np.diff(_buffers(distinct)[0]).max() <= EXACT_BYTES:
        return True
    for chunk in column.chunks:
        own, numbers = np.split(numbers, [len(chunk)])
        if not distinct.take(own).equals(chunk):
            return False
    return True


def _buffers(chunk: pa.Array) -> tuple[Indices, NDArray[np.uint8]]:
    _, offsets, text = chunk.buffers()
    if not len(chunk):
        return np.zeros(1, np.int64), np.empty(0, np.uint8)
    return np.frombuffer(offsets, np.int64, len(chunk) + 1, 8 * chunk.offset), np.frombuffer(text or b"", np.uint8)
