"""DataFrames and Parquet files. Numbers and dates stay as they are, and other values become text."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cocycle.data.attributes import key
from cocycle.data.table.grid import Table, as_text, require_size
from cocycle.data.table.strings import TEXT
from cocycle.data.table.text import require_file
from cocycle.data.target import Target
from cocycle.errors import InputError, TooLarge

MAX_UNPACKED = 2**31
_BYTES = (pa.string(), TEXT, pa.binary(), pa.large_binary())
_NAMES = {"features": ["node", "feature", "value"], "edges": ["source", "target", "weight"]}


def read_frame(frame: pd.DataFrame, path: Path, role: str, targets: Sequence[str] = ()) -> Table:
    """The index comes first, as in ``to_csv``. Unnamed row numbers can only be the ids of nodes."""
    require_size(path, *frame.shape)
    index, width = frame.index, frame.shape[1]
    numbered = index.names == [None] and pd.api.types.is_integer_dtype(index)
    if numbered and role in _NAMES and width <= 3 and frame.columns.equals(pd.RangeIndex(width)):
        frame = frame.set_axis(_NAMES[role][:width], axis=1)
    levels = [i for i in range(0 if numbered and role != "nodes" else index.nlevels) if index.names[i] not in frame]
    cells = frame.reset_index(drop=True)
    for level in reversed(levels):
        cells.insert(0, index.names[level] or "", index.get_level_values(level), allow_duplicates=True)
    names = ["" if name is None else str(name).strip() for name in cells.columns.tolist()]
    cells.columns = pd.Index(names, dtype=object)  # quicker than Arrow's strings, for wide tables
    if not (len(names) and len(cells)) and role != "edges":
        raise InputError(f"{path} is empty, but should have a row for each edge or node.")
    parts, types, start = [], dict[str, pa.DataType](), 0
    for place, kind in enumerate(cells.dtypes.tolist()):
        if not (isinstance(kind, np.dtype) and kind.kind in "iuf") and kind.kind != "M":
            converted = dict(_converted(path, names[place], cells.iloc[:, place], targets))
            parts += [cells.iloc[:, start:place], pd.DataFrame({name: x for name, (x, _) in converted.items()})]
            types, start = types | {name: kind for name, (_, kind) in converted.items()}, place + 1
    cells = pd.concat([*parts, cells.iloc[:, start:]], axis=1) if parts else cells
    require_size(path, *cells.shape)
    if role != "columns" and names and cells.dtypes.iloc[-1].kind not in "iu" and _gaps(cells.iloc[:, -1]).any():
        cells = cells[~_gaps(cells).all(axis=1)]
    return Table(path, cells, cells, types=types)


def _gaps(cells: Any) -> Any:
    return cells.isna() | (cells == "")


def _converted(path: Path, name: str, values: pd.Series, targets: Sequence[str]) -> Iterator[tuple[str, Any]]:
    """Columns with the type that they had. Lists of one length, such as embeddings, give one for each position."""
    is_target = key(name) in map(key, targets)
    if values.dtype.kind == "m":
        values = values.dt.total_seconds()
    elif isinstance(values.dtype, pd.CategoricalDtype) and isinstance(values.cat.categories, pd.IntervalIndex):
        values = values.cat.rename_categories(str)
    try:
        column = pa.array(_as_lists(values) if is_target else values, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError, ValueError):  # mixed types, or objects of any kind
        column = pa.array(["" if pd.isna(value) is True else str(value) for value in values], TEXT)
    parts = {name: column}
    if is_list(column.type) and is_target:
        lists = ["" if one is None else json.dumps(one, default=str) for one in column.to_pylist()]
        yield name, (pd.Series(lists, dtype=str), column.type)
        return
    if is_list(column.type) and len(lengths := pc.list_value_length(column).unique().drop_null().to_pylist()) == 1:
        require_size(path, len(column), lengths[0])
        parts = {f"{name}_{i}": pc.list_element(column, i) for i in range(lengths[0])} or parts
    for title, part in parts.items():
        is_exact = pa.types.is_floating(part.type) or (pa.types.is_integer(part.type) and not part.null_count)
        yield title, (pd.Series(part.to_numpy(zero_copy_only=False)) if is_exact else as_text(part), part.type)


def _as_lists(values: pd.Series) -> Any:
    """Arrow has no sets, and no lists of mixed types. Both hold labels, which lists of text do too."""
    kinds = set(map(type, values)) if values.dtype == object else set()
    if not any(issubclass(kind, list | tuple | set | frozenset | np.ndarray) for kind in kinds):
        return values
    target = Target.of(values, str(values.name), 0)
    return values if target.separator is None else target.labels


def is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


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
        grid = grid.cast(
            pa.schema([f.with_type(TEXT) if f.type == pa.string() else f for f in schema], schema.metadata)
        )
        frame = grid.to_pandas(types_mapper=lambda kind: None if pa.types.is_floating(kind) else pd.ArrowDtype(kind))
    except (InputError, MemoryError):
        raise
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError, OverflowError) as error:
        raise InputError(f"{path} is not a whole Parquet file ({error}). Copy or write it again.") from error
    return read_frame(frame, path, role, targets)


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
