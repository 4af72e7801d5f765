"""Where the header of a node table is, which column holds the ids, and which rows are nodes."""

import re

import numpy as np
import pandas as pd

from cocycle.data.attributes import key
from cocycle.data.columns import MISSING, is_number, read_numbers
from cocycle.data.formats.csv_header import NODE
from cocycle.data.table import Table
from cocycle.errors import InputError

_ID = re.compile(rf"{NODE}|.+ id|(?:user|paper|item|account)id")
_TOTAL = re.compile(r"(?:grand )?totals?:?|sum:?")


def name_node_columns(table: Table, edges: Table, target: str | None) -> Table:
    row = _header_row(table, edges, target)
    if is_number(table.cells.iloc[row, 0]):
        raise InputError(f"{table.where(row)} starts with a number, but a node table needs a header. Name its columns.")
    return table.with_header(row)


def _header_row(table: Table, edges: Table, target: str | None) -> int:
    """The first row, unless it is a title and a row above all the nodes is plainly the header."""
    for row, names in enumerate(table.top):
        if row and edges.cells.iloc[1:].isin(names[:1]).to_numpy().any():
            break
        if not names[0] or _ID.fullmatch(key(names[0])) or (target and key(target) in map(key, names)):
            return row
        if row == 1 and _heads_numbers(table):
            return row
    return 0


def _heads_numbers(table: Table) -> bool:
    """Whether the first row is like "People, 2024", and the second has a word above a column of numbers."""
    words, below = table.cells.iloc[1].tolist(), table.cells.iloc[2:1000]
    if below.empty or not any(map(is_number, table.first_row)) or any(map(is_number, words)):
        return False
    return all(word.lower() not in MISSING for word in words) and bool(below.map(is_number).all().any())


def id_columns(table: Table) -> list[str]:
    """The columns that may hold the ids: the first, and the next after each that may only count rows."""
    return list(table.cells.columns[: len(table.counters()) + 1])


def split_ids(table: Table, used: pd.Index) -> tuple[Table, pd.Index]:
    """The nodes' other columns, and their ids. ``used`` are the ids that the edges name."""
    name, candidates = _id_column(table, used), id_columns(table)
    table = _without_total(table, name, used)
    ids = table.cells[name]
    require_ids(table, ids)
    if (again := ids.duplicated().to_numpy()).any():
        row = again.argmax()
        raise InputError(
            f"{table.where(row)} is a second row for the node {ids.iloc[row]!r}. The first column must hold "
            "ids, and each node may have only one row."
        )
    return table.without(*{name, *candidates[:-1]}), pd.Index(ids)


def _id_column(table: Table, used: pd.Index) -> str:
    *counters, last = id_columns(table)
    if not counters:
        return last
    cells, found = table.cells, used.isin(table.cells[last])
    fitting = [name for name in (last, *counters) if cells[name].is_unique and used.isin(cells[name]).all()]
    if not fitting:
        return last if found.any() or _ID.fullmatch(key(last)) else counters[0]
    if _ID.fullmatch(key(last)) and found.any() and (cells[last].is_unique or re.fullmatch(NODE, key(last))):
        return last
    if not len(used):
        return last if _ID.fullmatch(key(last)) and cells[last].is_unique else counters[0]
    if cells[last].is_unique and found.mean() > 0.5 and last not in fitting:  # perhaps the ids, short of some rows
        fitting.insert(0, last)
    if rivals := [name for name in fitting if not cells[name].equals(cells[fitting[0]])]:
        raise InputError(
            f"{table.where(0)} and the rows below fit the edges both by the column {fitting[0]!r} and by the row "
            f"numbers in column {list(cells).index(rivals[0]) + 1}. Name the column that holds the nodes' ids 'id'."
        )
    return fitting[0]


def _without_total(table: Table, name: str, used: pd.Index) -> Table:
    if len(table.cells) < 2 or (last := table.cells[name].iloc[-1]) in used or not _TOTAL.fullmatch(key(last)):
        return table
    columns = (read_numbers(table, other) for other in table.cells if other != name)
    if not any(np.isclose(np.nansum(some.values[:-1]), some.values[-1], rtol=1e-3) for some in columns if some):
        raise InputError(
            f"{table.where(-1)} ({last}) may be a row of totals. Remove it, or move it up if it is a node."
        )
    note = f"Left out the last row of {table.path.name}, {last!r}, which holds the sums of the others."
    return table.take(slice(-1)).noting(note)


def require_ids(table: Table, ids: pd.Series, whose: str = "a node's") -> None:
    if (wrong := ((ids == "") | ids.str.contains("\n", regex=False)).to_numpy()).any():
        row = wrong.argmax()
        raise InputError(
            f"{table.where(row)}, column {ids.name!r} is {ids.iloc[row][:60]!r}, but must be {whose} id. "
            "Complete or remove the row."
        )
