"""DataFrames and Parquet files. Their values become text that loses nothing, so that one set of rules reads all."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cocycle.data.attributes import key
from cocycle.data.table.grid import Table, require_size
from cocycle.data.table.strings import TEXT
from cocycle.data.table.text import require_file
from cocycle.data.target import Target
from cocycle.errors import InputError, TooLarge

MAX_UNPACKED = 2**31
_BYTES = (pa.string(), TEXT, pa.binary(), pa.large_binary())
_NAMES = {"edges": ["source", "target", "weight"], "features": ["node", "feature", "value"]}

Columns = list[tuple[str, pa.ChunkedArray]]


def read_frame(frame: pd.DataFrame, path: Path, role: str, targets: Sequence[str] = ()) -> Table:
    """The index comes first, as in ``to_csv``. Unnamed row numbers can only be the ids of nodes."""
    require_size(path, *frame.shape)
    index = frame.index
    numbered = index.names == [None] and pd.api.types.is_integer_dtype(index)
    if numbered and role in _NAMES and frame.columns.equals(pd.RangeIndex(width := frame.shape[1])):
        if width <= 3:
            frame = frame.set_axis(_NAMES[role][:width], axis=1)
        elif role != "edges" or not _is_matrix(frame):
            raise InputError(f"{path} has {width:,} columns and no names. Name them: {', '.join(_NAMES[role])}, ...")
    levels = range(0 if numbered and role != "nodes" else index.nlevels)
    named = [(index.names[level], index.get_level_values(level)) for level in levels]
    named = [(name, values) for name, values in named if name not in frame.columns] + list(frame.items())
    named = [("" if name is None else str(name).strip(), values) for name, values in named]
    wanted = set(map(key, targets))
    return _table(path, [(n, _arrow(_as_lists(v) if key(n) in wanted else v)) for n, v in named], targets)


def _as_lists(values: pd.Series | pd.Index) -> Any:
    """Arrow has no sets, and no lists of mixed types. Both hold labels, which lists of text do too."""
    kinds = set(map(type, values)) if values.dtype == object else set()
    if not any(issubclass(kind, list | tuple | set | frozenset | np.ndarray) for kind in kinds):
        return values
    target = Target.of(values, str(values.name), 0)
    return values if target.separator is None else target.labels


def _is_matrix(frame: pd.DataFrame) -> bool:
    values = frame.to_numpy()
    if len(values) < 3 or values.dtype.kind not in "biuf" or not values.any():
        return False
    return bool(np.isin(values, (0, 1)).all() or (len(values) == values.shape[1] and np.allclose(values, values.T)))


def read_parquet(path: Path, role: str, targets: Sequence[str] = ()) -> Table:
    import pyarrow.parquet

    require_file(path)
    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            about, schema = file.metadata, file.schema_arrow
        _require_small(path, about)
        text = [field.name for field in schema if field.type in _BYTES]
        with pyarrow.parquet.ParquetFile(path, read_dictionary=text) as file:  # one long value may fill every row
            grid = file.read()
        grid.validate(full=True)
        _require_unpacked(path, sum(_text_size(column) for column in grid.columns))
        index = (schema.pandas_metadata or {}).get("index_columns", [])
        columns = [
            (
                field.name,
                column.cast(TEXT if field.type == pa.string() else field.type) if field.name in text else column,
            )
            for field, column in zip(schema, grid.columns, strict=True)
        ]
        return _table(path, _index_first(columns, index, role), targets)
    except (InputError, MemoryError):
        raise
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError, OverflowError) as error:
        raise InputError(f"{path} is not a whole Parquet file ({error}). Copy or write it again.") from error


def _require_small(path: Path, about: Any) -> None:
    groups = [about.row_group(group) for group in range(about.num_row_groups)]
    rows = max(about.num_rows, sum(group.num_rows for group in groups))
    require_size(path, rows, about.num_columns)
    chunks = [group.column(column) for group in groups for column in range(about.num_columns)]
    require_size(path, rows, sum(chunk.num_values for chunk in chunks) // max(rows, 1))  # lists count in full
    _require_unpacked(path, sum(chunk.total_uncompressed_size for chunk in chunks))


def _require_unpacked(path: Path, size: int) -> None:
    if size > MAX_UNPACKED:
        raise TooLarge(f"{path} unpacks to {size:,} bytes, and the limit is {MAX_UNPACKED:,}. Keep fewer columns.")


def _text_size(column: pa.ChunkedArray) -> int:
    if not pa.types.is_dictionary(column.type) or column.type.value_type not in _BYTES:
        return 0
    return sum(pc.sum(pc.binary_length(part.dictionary).take(part.indices)).as_py() or 0 for part in column.chunks)


def _index_first(columns: Columns, index: list[Any], role: str) -> Columns:
    """pandas stores its index after the columns, or only describes it if it is a range."""
    first = []
    for level in index:
        if isinstance(level, str):
            name, values = "" if level.startswith("__index_level_") else level, dict(columns)[level]
        else:
            steps = level["start"] + level["step"] * np.arange(len(columns[0][1]) if columns else 0)
            name, values = str(level["name"] or ""), pa.chunked_array([steps])
        if name or role == "nodes" or not pa.types.is_integer(values.type):
            first.append((name, values))
    rest = [(name, values) for name, values in columns if name not in index]
    return [(name, values) for name, values in first if name not in dict(rest)] + rest


def _arrow(values: pd.Series | pd.Index) -> pa.ChunkedArray:
    try:
        column = pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError, ValueError):  # mixed types, or objects of any kind
        column = pa.array(["" if pd.isna(value) is True else str(value) for value in values], TEXT)
    return column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column])


def _table(path: Path, columns: Columns, targets: Sequence[str]) -> Table:
    """A target's lists stay in one column, as JSON."""
    lists = {name for name, column in columns if is_list(column.type) and key(name) in map(key, targets)}
    columns = [part for one in columns for part in ([one] if one[0] in lists else _spread(path, *one))]
    rows = len(columns[0][1]) if columns else 0
    require_size(path, rows, len(columns))
    texts = [(name, _json(column) if name in lists else _text(column)) for name, column in columns]
    headed = [pa.chunked_array([pa.array([name], TEXT), *text.chunks]) for name, text in texts]
    return Table.of(path, headed, pd.RangeIndex(-1, rows), types={name: column.type for name, column in columns})


def is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def _json(lists: pa.ChunkedArray) -> pa.ChunkedArray:
    return pa.chunked_array([["" if one is None else json.dumps(one, default=str) for one in lists.to_pylist()]], TEXT)


def _spread(path: Path, name: str, column: pa.ChunkedArray) -> Iterator[tuple[str, pa.ChunkedArray]]:
    """A column of lists of one length, such as embeddings, as a column for each position."""
    lengths = pc.list_value_length(column).unique().to_pylist() if is_list(column.type) else []
    if len(lengths) == 1 and lengths[0]:
        require_size(path, len(column), lengths[0])
        yield from ((f"{name}_{i}", pc.list_element(column, i)) for i in range(lengths[0]))
    else:
        yield name, column


def _text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_boolean(column.type):
        column = pc.if_else(column, "True", "False")
    if pa.types.is_floating(column.type):
        column = column.cast(pa.float64())
        column = pc.if_else(pc.is_nan(column), None, column)
        if pc.all(pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 2.0**53))).as_py():
            column = column.cast(pa.int64())  # ids that once had a gap
    try:
        return column.cast(TEXT).fill_null("")
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
        return pa.chunked_array([["" if value is None else str(value) for value in column.to_pylist()]], TEXT)
