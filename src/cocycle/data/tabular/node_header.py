"""Where the header of a node table is, which column holds the ids, and which rows are nodes."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cocycle.data.attributes import key
from cocycle.data.request import Request
from cocycle.data.table import Table
from cocycle.data.table.columns import MISSING, is_number, read_numbers
from cocycle.data.table.strings import holds, positions
from cocycle.data.tabular.edge_header import ID_SPACE, NODE, graph_column
from cocycle.errors import InputError

_PLAIN_ID = re.compile(rf"node|vertex|id|(?:node|vertex) ?id|.*:id{ID_SPACE}")
_ID = re.compile(rf"{NODE}|.+ id|(?:user|paper|item|account)id|{_PLAIN_ID.pattern}")
_TOTAL = re.compile(r"(?:grand )?totals?:?|sum:?")


class NodeTable(NamedTuple):
    """A table below its header, and its column of graphs."""

    table: Table
    graph: str | None
    request: Request

    @property
    def ungrouped(self) -> Table:
        return self.table.without(*filter(None, [self.graph]))

    def candidates(self) -> pd.Index:
        """Whatever may turn out to be an id."""
        table = self.ungrouped
        names = [*_id_columns(table), *filter(None, [table.column_like(_PLAIN_ID)]), *_naming_columns(table)]
        return pd.Index(pd.concat([table.cells[name] for name in dict.fromkeys(names)]))


def name_node_columns(table: Table, mentions: pd.DataFrame, request: Request) -> NodeTable:
    """``mentions`` holds ids of nodes, among other things."""
    row = 0 if table.types is not None else _header_row(table, mentions, request)
    if table.types is None and is_number(table.cells.iloc[row, 0]):
        if not table.comment or not _ID.fullmatch(key(table.comment[0])):
            raise InputError(
                f"{table.where(row)} starts with a number, but a node table needs a header. Name its columns."
            )
        table = table.named(table.comment)
    else:
        table = table.with_header(row)
    return NodeTable(table, graph_column(table.cells, request) if table.cells.shape[1] > 1 else None, request)


def _header_row(table: Table, mentions: pd.DataFrame, request: Request) -> int:
    """The first row, unless it is a title and a row above all the nodes is plainly the header."""
    for row, names in enumerate(top := table.top):
        if row == 0 and len(top) > 1 and _is_title(names) and _PLAIN_ID.fullmatch(key(top[1][0])):
            continue
        gap = not names[0] and not _is_title(top[0])  # perhaps in a node's row, whose id is further on
        telling = list(filter(None, names if gap else names[:1]))
        if row and telling and any(holds(column, telling) for _, column in mentions.items()):
            break
        if not names[0] or _ID.fullmatch(key(names[0])) or any(map(request.predicts, names)):
            return row
        if row and any(map(_PLAIN_ID.fullmatch, map(key, names))) and not any(map(is_number, names)):
            return row
        if row and all(map(_is_title, top[:row])) and not _is_title(names) and _may_head(table, row):
            if table.cells.iloc[row + 1 : 1000].map(is_number).all().any():
                return row
            raise InputError(
                f"{table.where(row)} ({', '.join(names[:3])}) may be a node without edges, or the header below a "
                "title. Remove the title, or call the column of ids 'id'."
            )
    return 0


def _is_title(cells: list[str]) -> bool:
    """Like "People, 2024", or a sentence with commas in it."""
    return any(is_number(cell) or not cell or re.search(r"\S+ \S+ \S|:|\d{4}", cell) for cell in cells)


def _may_head(table: Table, row: int) -> bool:
    """Whether it is all words, none of which recurs in its column."""
    words, below = table.cells.iloc[row], table.cells.iloc[row + 1 : 1000]
    if below.empty or any(is_number(word) or word.lower() in MISSING for word in words):
        return False
    return not any((below[name] == word).any() for name, word in words.items())


def _id_columns(table: Table) -> list[str]:
    """The columns that may hold the ids: the first, and the next after each that may only count rows."""
    return list(table.cells.columns[: len(table.counters()) + 1])


def _naming_columns(table: Table) -> list[str]:
    """Those that could hold ids in any place: they start with distinct values, and are words or are called ids."""
    top = table.cells.head(100)
    return [
        name
        for name, column in top.items()
        if (_ID.fullmatch(key(name)) or not any(map(is_number, column.head(3)))) and column.is_unique
    ]


def _better_column(table: Table, name: str, used: pd.Index) -> str:
    """The column that holds the nodes, if the one at the front does not."""
    called_id = bool(_ID.fullmatch(key(name)))
    if not len(used) or not (others := [other for other in _naming_columns(table) if other != name]):
        return name
    cells, found = table.cells, _among(used, table.cells[name])
    if found.any() and called_id:
        return name
    counts = {other: _among(used, cells[other]).sum() for other in others if cells[other].is_unique}
    most = min(len(used), len(cells))
    fitting = [other for other, count in counts.items() if count == most]
    if cells[name].is_unique and 2 * found.sum() > most:  # only a column that is called an id can rival it
        fitting = [name] * int(found.sum() == most) + [other for other in fitting if _ID.fullmatch(key(other))]
    if rivals := [other for other in fitting if not cells[other].equals(cells[fitting[0]])]:
        first = f"the column {fitting[0]!r}" if fitting[0] else "its row numbers"
        raise InputError(
            f"{table.path} fits the nodes both by {first} and by {rivals[0]!r}. Name the column "
            "that holds the nodes' ids 'id'."
        )
    return fitting[0] if fitting else name


def split_ids(nodes: NodeTable, used: pd.Index) -> tuple[Table, pd.Series]:
    """The nodes' other columns, and their ids. ``used`` are the ids that the edges name."""
    table, rest = nodes.table, nodes.ungrouped
    *counters, first = _id_columns(rest)
    name = first if nodes.graph and _among(used, rest.cells[first]).any() else _id_column(rest, used)
    plain, front = rest.column_like(_PLAIN_ID), name
    if plain and plain not in (name, first) and len(used) and _among(used, rest.cells[plain]).all():
        column = rest.cells[name]
        if not (_ID.fullmatch(key(name)) and _among(used, column).all() and (nodes.graph or column.is_unique)):
            name = plain
    if name == front and not nodes.graph:
        name = _better_column(rest, name, used)
    if name != front:
        table = table.noting(f"The ids of {table.path.name} are in its column {name!r}.")
    table = _without_total(table, name, used)
    require_ids(table, table.cells[name])
    if "SUID" in table.cells and not nodes.request.settles("SUID", 0):  # Cytoscape's
        counters.append("SUID")
    return table.without(*{name, *counters}), table.cells[name]


def _among(ids: pd.Index, column: pd.Series) -> NDArray[np.bool_]:
    return positions(ids, column) >= 0


def _id_column(table: Table, used: pd.Index) -> str:
    *counters, last = _id_columns(table)
    if not counters:
        return last
    cells, found = table.cells, _among(used, table.cells[last])
    fitting = [name for name in (last, *counters) if cells[name].is_unique and _among(used, cells[name]).all()]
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
    if len(table.cells) < 2 or not _TOTAL.fullmatch(key(last := table.cells[name].iloc[-1])) or last in used:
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
