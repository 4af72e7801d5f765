"""What must be quick on tens of millions of Arrow strings: searching, trimming and numbering them."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cocycle.ops.cpu.strings import EXACT_BYTES, Numbers, StringTable
from cocycle.ops.pattern import Indices

TEXT = pa.large_string()
MANY = 2**21  # below this, loading the kernel takes longer than Arrow's own hashing
PIECE = 2**15


class Chunked(Protocol):
    @property
    def chunks(self) -> Iterable[pa.Array]: ...


def holds(column: pd.Series | pd.Index | pa.Array, values: list[str]) -> bool:
    text = column if isinstance(column, pa.Array) else pa.array(column, TEXT)
    return any(pc.any(pc.equal(text, pa.scalar(value, TEXT))).as_py() for value in values)


def positions(wanted: Any, among: Any) -> Indices:
    """The first place of each string, or −1."""
    wanted, among = (pa.array(text).cast(TEXT) for text in (wanted, among))
    return np.asarray(pc.index_in(wanted, among).fill_null(-1), np.int64)


def trimmed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Without white space around the cells. Chunks that plainly have none are not copied."""

    def may_be_padded(chunk: pa.Array) -> bool:
        offsets, text = _buffers(chunk)
        signed = text.view(np.int8)[: offsets[-1]]  # all but ASCII is negative
        if signed.min(initial=127) > ord(" "):
            return False
        return any(signed.take(ends, mode="clip").min() <= ord(" ") for ends in (offsets[:-1], offsets[1:] - 1))

    return pa.chunked_array([pc.utf8_trim_whitespace(c) if may_be_padded(c) else c for c in column.chunks], TEXT)


def factorize(columns: list[pa.ChunkedArray]) -> tuple[Numbers, pa.Array]:
    """A row of numbers for each column, and the distinct strings in the order in which they first come."""
    whole = pa.chunked_array([chunk for column in columns for chunk in column.chunks], TEXT)
    numbers = np.empty((len(columns), len(columns[0])), np.int32)
    if len(whole) >= MANY and (distinct := factorize_many(columns, numbers)) is not None:
        return numbers, distinct
    if not len(whole):
        return numbers, pa.array([], TEXT)
    coded = whole.dictionary_encode().chunks
    np.concatenate([chunk.indices for chunk in coded], out=numbers.ravel())
    return numbers, coded[-1].dictionary


def factorize_many(columns: Sequence[Chunked], numbers: Numbers) -> pa.Array | None:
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


def _add(table: StringTable, column: Chunked, numbers: Numbers) -> pa.ChunkedArray:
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


def _agrees(column: Chunked, distinct: pa.Array, numbers: Numbers) -> bool:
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
