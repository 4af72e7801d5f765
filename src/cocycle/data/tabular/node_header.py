"""Where the header of a node table is, which column holds the ids, and which rows are nodes."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from cocycle.data.attributes import key
from cocycle.data.request import Request
from cocycle.data.table import Table
from cocycle.data.table.columns import MISSING, is_number, read_numbers
from cocycle.data.table.strings import holds, positions
from cocycle.data.tabular.edge_header import given_column, given_names, graph_column
from cocycle.data.tabular.ends import ID_SPACE, NODE
from cocycle.errors import InputError
from cocycle.options import keyword

_PLAIN_ID = re.compile(rf"node|vertex|id|(?:node|vertex) ?id|.*:id{ID_SPACE}")
_ID = re.compile(rf"{NODE}|.+ id|(?:user|paper|item|account|movie|film|tx)id|{_PLAIN_ID.pattern}")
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
        return pd.Index(pd.concat([self.table.text(name) for name in _id_columns(self)]))


def name_node_columns(tables: Sequence[Table], mentions: pd.DataFrame, request: Request) -> Iterator[NodeTable]:
    """``mentions`` holds ids of nodes, among other things."""
    starts = [i for i, name in enumerate(request.node_names) if name == request.node_names[0]]
    groups = [request.node_names[i:j] for i, j in zip(starts, [*starts[1:], None], strict=False)]
    if request.saved and len(groups) > len(tables):  # new data may lack the table of labels
        groups = [names for names in groups if not all(map(request.saved.predicts, names[1:]))]
    for table in tables:
        row = 0 if table.types is not None else _header_row(table, mentions, request)
        first = table.top[row][0]
        is_node = is_number(first) or (
            not _ID.fullmatch(key(first)) and _is_mentioned(mentions, [first] if first else [])
        )
        is_named = groups and len(tables) == 1 and not {*map(key, table.top[row])} & {*map(key, request.node_names)}
        if table.types is not None or not (is_node or (is_named and not _ID.fullmatch(key(first)))):
            table = table.with_header(row)
        elif groups:
            names, width = groups.pop(0) if len(groups) > 1 else groups[0], table.cells.shape[1]
            if request.saved and len(names) > width:  # new data may lack the target
                names = tuple(name for name in names if not request.saved.predicts(name))
            is_for_another = (
                len(starts) == 1 and len(names) != width and len(names) in [t.cells.shape[1] for t in tables]
            )
            stem = "column" if table is tables[0] else f"table{tables.index(table) + 1}_column"
            table = given_names(table, names[:1] if is_for_another else names, "`node_names=`", stem)
        elif table.comment and _ID.fullmatch(key(table.comment[0])):
            table = table.named(table.comment)
        else:
            raise InputError(
                f"{table.where(row)} starts with {first!r}, which looks like a node, so the table has no header. Name "
                f'its columns, like `node_names="id,label"`. {table.first_rows()}'
            )
        yield NodeTable(
            table, graph_column(table.cells.columns.tolist(), request) if table.cells.shape[1] > 1 else None, request
        )


def _is_mentioned(mentions: pd.DataFrame, cells: list[str]) -> bool:
    return bool(cells) and any(holds(column, cells) for _, column in mentions.items())


def _header_row(table: Table, mentions: pd.DataFrame, request: Request) -> int:
    """The first row, unless it is a title and a row above all the nodes is plainly the header."""
    for row, names in enumerate(top := table.top):
        if row == 0 and len(top) > 1 and _is_title(names) and _PLAIN_ID.fullmatch(key(top[1][0])):
            continue
        gap = not names[0] and not _is_title(top[0])  # perhaps in a node's row, whose id is further on
        telling = list(filter(None, names if gap else names[:1]))
        if row and _is_mentioned(mentions, telling):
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


def _id_columns(nodes: NodeTable) -> list[str]:
    """Those that may hold the ids: the first after any that count rows, those called ids, and distinct words."""
    table = nodes.ungrouped
    names = table.cells.columns.tolist()
    numeric = set(table.numeric)

    def is_naming(name: str) -> bool:
        top = table.cells[name].head(100)
        return pd.api.types.is_string_dtype(top) and not any(map(is_number, top.head(3))) and top[top != ""].is_unique

    later = [name for name in names if _ID.fullmatch(key(name)) or (name not in numeric and is_naming(name))]
    *counters, front = names[: len(table.counters()) + 1]
    is_measured = later and table.cells[front].dtype.kind == "f" and (table.cells[front].head(100) % 1 > 0).any()
    given = _given_id(nodes)
    return list(
        dict.fromkeys([*counters, *([] if is_measured else [front]), *later, *([] if given is None else [given])])
    )


def _given_id(nodes: NodeTable) -> str | None:
    """One of several tables may lack that column, and so may a new table for a saved model."""
    request, table = nodes.request, nodes.ungrouped
    is_saved, several = request.saved and request.node_id == request.saved.node_id, len(request.nodes or ()) > 1
    if request.node_id is None or ((is_saved or several) and key(request.node_id) not in map(key, table.cells)):
        return None
    return given_column(table, request.node_id)


def split_ids(nodes: NodeTable, used: pd.Index) -> tuple[Table, pd.Series]:
    """The nodes' other columns, and their ids. ``used`` are the ids that the edges name."""
    table, counters = nodes.table, nodes.ungrouped.counters()
    columns = {name: table.text(name) for name in _id_columns(nodes)}
    name = _id_column(nodes, columns, counters, used)
    if name not in nodes.ungrouped.cells.columns[: len(counters) + 1]:
        table = table.noting(f"The ids of {table.path.name} are in its column {name!r}.")
    table = _without_total(table, columns[name], used)
    ids = columns[name].iloc[: len(table.cells)]
    require_ids(table, ids)
    others = [
        other
        for other in columns
        if other != name and re.fullmatch(r"(.+ )?id", key(other)) and columns[other].is_unique
    ]
    others = [other for other in (*others, "SUID") if other in table.cells and other not in (name, *counters)]
    if others := [other for other in others if not nodes.request.settles(other, 0)]:
        table = table.noting(
            f"Left out {', '.join(map(repr, others))}, with another id for each node; `keep=` keeps it."
        )
    return table.without(*{name, *counters, *others}), ids


def _id_column(nodes: NodeTable, columns: dict[str, pd.Series], counters: list[str], used: pd.Index) -> str:
    """The one that holds the edges' nodes. A name like id counts for more than row numbers that happen to."""
    if (given := _given_id(nodes)) is not None or len(columns) == 1:
        return next(iter(columns)) if given is None else given
    front = next(name for name in columns if name not in counters)
    if (
        _PLAIN_ID.fullmatch(key(front))
        and len(columns) == len(counters) + 1
        and holds(columns[front], used[:1].tolist())
    ):
        return front
    distinct = [name for name, ids in columns.items() if nodes.graph or ids[ids != ""].is_unique]
    found = {name: int((positions(used, ids) >= 0).sum()) for name, ids in columns.items()}
    if not len(used):
        return front if not counters or (_ID.fullmatch(key(front)) and front in distinct) else counters[0]
    called = [name for name in columns if found[name] and _ID.fullmatch(key(name))]
    called = [name for name in called if name in distinct or re.fullmatch(NODE, key(name))]
    rivals = (
        called or [name for name in distinct if found[name]] or [max(columns, key=lambda n: (found[n], n == front))]
    )
    most = max(found[name] for name in rivals)
    if front in distinct and not called and 2 * found[front] > most:  # perhaps the ids, short of some rows
        fitting = [front] + [name for name in counters if found[name] == most]
    else:
        fitting = [name for name in rivals if found[name] == most]
    if called and front in distinct and found[front] > most:
        fitting = [front]
    if not all(columns[name].equals(columns[fitting[0]]) for name in fitting):
        places = [name or str(nodes.table.cells.columns.get_loc(name) + 1) for name in fitting[:3]]
        raise InputError(
            f"{nodes.table.path} fits the edges both by the column {fitting[0]!r} and by "
            f"{f'{fitting[1]!r}' if fitting[1] else 'its row numbers'}. Say which holds the nodes' ids: "
            f"{' or '.join(keyword('node_id', place) for place in places)}. {nodes.table.first_rows()}"
        )
    return fitting[0]


def _without_total(table: Table, ids: pd.Series, used: pd.Index) -> Table:
    if len(table.cells) < 2 or not _TOTAL.fullmatch(key(last := ids.iloc[-1])) or last in used:
        return table
    columns = (read_numbers(table, other) for other in table.cells if other != ids.name)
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
