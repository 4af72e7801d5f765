"""A short cut for the usual huge edge list: two columns of bare ids, whose text need never be held.

The header is found in the file's first lines, by the usual rules. Whatever those would treat specially further down
shows among the distinct ids, and then the whole file is left to them.
"""

import codecs
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from cocycle.data.request import Request
from cocycle.data.table import Table, TableSource, is_table
from cocycle.data.table.delimited import parse_delimited
from cocycle.data.table.grid import require_size
from cocycle.data.table.strings import TEXT, factorize_many, holds, trimmed
from cocycle.data.table.text import MAX_BYTES, Bytes, Text, mapped
from cocycle.data.tabular.edge_header import FIRST_ROWS, EdgeTable, name_columns
from cocycle.data.tabular.numbering import Encoded
from cocycle.errors import InputError
from cocycle.ops.cpu.fields import cut

MIN_BYTES = 2**25  # below this, loading the kernels takes longer than they save
PIECE = 2**18


def read_bare_edges(source: TableSource, request: Request) -> tuple[EdgeTable, Encoded] | None:
    """A table with a row for each edge but no text, and its ids as numbers; or None if the file is not so plain."""
    if is_table(source) or request.for_edge_tables() or request.encoding or not (path := Path(source)).is_file():
        return None
    if not MIN_BYTES <= path.stat().st_size <= MAX_BYTES:
        return None
    text = mapped(path)
    start = len(codecs.BOM_UTF8) * (text[:3] == codecs.BOM_UTF8)
    top = text[start : text.rfind(b"\n", 0, PIECE) + 1].replace(b"\r\n", b"\n")
    try:
        if b"\r" in top or any(mark in top.decode() for mark in '\0"'):
            return None
        head = parse_delimited(path, Text.of(top))
        edges = name_columns(head, None, request)
        if head.cells.shape[1] != 2 or edges.hyperedge is not None or len(head.cells) < FIRST_ROWS:
            return None
        first = int(edges.table.cells.index[0])
        for _ in range(first - 1):
            start = text.find(b"\n", start) + 1
        body = _Body.of(text, start, ord(head.separator))
        require_size(path, first - 1 + body.rows, 2)
        columns = [_Column(body, list(edges.table.cells).index(end)) for end in edges.ends]
        numbers = np.empty((2, body.rows), np.int32)
        distinct = factorize_many(columns, numbers)
        if distinct is None or not _are_plain(distinct, head, first):
            return None
    except (InputError, UnicodeError, pa.ArrowInvalid, _Ragged):
        return None
    cells = pd.DataFrame(index=pd.RangeIndex(first, first + body.rows))
    ids = pd.Index(distinct.to_pandas(), dtype=str)
    return edges._replace(table=replace(edges.table, cells=cells)), (numbers.T, ids)


def _are_plain(ids: pa.Array, head: Table, first: int) -> bool:
    """Whether none is empty, padded, quoted, a comment or a word of the header."""
    ids.validate(full=True)
    written, above = bytes(ids.buffers()[2]), head.cells[head.cells.index < first].to_numpy().ravel().tolist()
    if any(mark[:1] in written and mark in written for mark in (b"\0", b"\r", b'"', b"# ", b"% ", codecs.BOM_UTF8)):
        return False
    return not holds(ids, ["", "#", "%", *above]) and trimmed(whole := pa.chunked_array([ids])).equals(whole)


class _Ragged(Exception):
    """A line does not have two cells."""


@dataclass(frozen=True)
class _Body:
    """The lines below the header, up to the last that holds anything, in pieces that stay in the cache."""

    text: Bytes
    bounds: list[int]
    separator: int
    rows: int

    @classmethod
    def of(cls, text: Bytes, start: int, separator: int) -> "_Body":
        tail = text[max(start, len(text) - PIECE) :]
        stop, bounds, rows = len(text) - len(tail) + len(tail.rstrip(b"\r\n")), [start], 1
        while bounds[-1] < stop:
            bounds.append(text.find(b"\n", bounds[-1] + PIECE, stop) + 1 or stop)
            if bounds[-1] - bounds[-2] > PIECE + 2**20:
                raise _Ragged
            rows += int(np.count_nonzero(np.frombuffer(text, np.uint8)[bounds[-2] : bounds[-1]] == ord("\n")))
        return cls(text, bounds, separator, rows)


@dataclass(frozen=True)
class _Column:
    """Like an Arrow column, but each chunk is made when it is needed."""

    body: _Body
    place: int

    @property
    def chunks(self) -> Iterator[pa.Array]:
        text, bounds = np.frombuffer(self.body.text, np.uint8), self.body.bounds
        for start, stop in pairwise(bounds):
            lines = text[start:stop] if stop < bounds[-1] else np.append(text[start:stop], np.uint8(ord("\n")))
            if (cells := cut(lines, self.body.separator, self.place)) is None:
                raise _Ragged
            yield pa.Array.from_buffers(TEXT, len(cells[0]) - 1, [None, *map(pa.py_buffer, cells)])
