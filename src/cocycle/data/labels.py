"""Labels of whole complexes, from a file of their own."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cocycle.data.attributes import key
from cocycle.data.columns import find_column, read_target
from cocycle.data.dataset import Dataset
from cocycle.data.request import Request
from cocycle.data.table import Table
from cocycle.errors import InputError
from cocycle.ops.pattern import Indices


def with_labels(data: Dataset, table: Table, request: Request) -> Dataset:
    """``table`` has a header if the request names a target. Its other columns never become features."""
    if request.target is not None:
        table = table.with_header()
        name = find_column(request.target, table.cells, f"{table.path}, whose first line is the header for --target,")
    elif table.cells.shape[1] == 1:
        name, table = "label", replace(table, cells=table.cells.set_axis(["label"], axis=1))
    else:
        raise InputError(
            f"{table.path} has the columns {', '.join(table.first_row[:20])}. Name the one to predict with --target."
        )
    columns = {key(column): column for column in table.cells if column != name}
    keys = next((keys for keys in (data.keys, ("id",)) if keys and all(key(k) in columns for k in keys)), ())
    rows = _by_key(data, table, keys, [columns[key(k)] for k in keys]) if keys else _by_position(data, table)
    target = read_target(table, name, key(name) in map(key, request.categorical)).on(None, rows)
    how = f"on {', '.join(keys)}" if keys else "by position"
    note = f"Joined {table.path.name} {how}: {(rows >= 0).sum():,} of the {len(rows):,} complexes have a row."
    return replace(data.with_target(target), notes=(*data.notes, *table.notes, note))


def _by_position(data: Dataset, table: Table) -> Indices:
    if len(table.cells) != len(data.complex):
        raise InputError(
            f"{table.path} has {len(table.cells):,} labels, but {data.name} has {len(data.complex):,} complexes. "
            f"Give one each, in order, or name the complexes under the header {','.join(data.keys) or 'id'}. "
            "A file with a header needs --target."
        )
    return np.arange(len(table.cells))


def _by_key(data: Dataset, table: Table, keys: tuple[str, ...], columns: list[str]) -> Indices:
    """The row of each complex, or −1."""
    parts = [table.cells[column].str.replace(r"\.0+$", "", regex=True).tolist() for column in columns]  # 4.0 is 4
    given = pd.Index(list(map(",".join, zip(*parts, strict=True))), dtype=object)
    names = pd.Index(list(map(str, data.identify(None)["id"])), dtype=object)
    if (again := given.duplicated()).any():
        raise InputError(f"{table.where(again.argmax())} is a second row for {given[again][0]!r}. Keep one of them.")
    # Keys are the same in every file of a collection; a stray id more likely means counting from another start.
    if keys != data.keys and (stray := ~given.isin(names)).any():
        raise InputError(
            f"{table.where(stray.argmax())} has the id {given[stray][0]!r}, but the complexes of {data.name} run "
            f"from {names[0]} to {names[-1]}. Use those ids, or remove the column to join by position."
        )
    rows = given.get_indexer(names)
    if (rows < 0).all():
        raise InputError(
            f"No row of {table.path} has the {', '.join(keys)} of a complex of {data.name}, like {names[0]}."
        )
    return rows
