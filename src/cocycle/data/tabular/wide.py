"""Adjacency and incidence matrices that were saved as tables, turned into a row for each entry."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cocycle.data.request import Request
from cocycle.data.table import Table
from cocycle.data.table.columns import is_number
from cocycle.data.table.strings import TEXT
from cocycle.data.tabular.edge_header import EdgeTable, names_roles
from cocycle.data.tabular.numbering import Encoded
from cocycle.errors import InputError

MIN_COLUMNS = 4  # a narrower table is a list of edges, unless its rows are named as its columns are
_ZERO = r"(?i:|0(?:[.,]0*)?(?:e\+0+)?|false)"
_ONE = r"(?i:1(?:[.,]0*)?(?:e\+0+)?|true)"


def read_wide(table: Table, request: Request) -> tuple[EdgeTable, Encoded] | None:
    """The entries and their nodes; or None if the table is no matrix, with or without names of rows and columns."""
    (rows, width), said = table.cells.shape, request.graph_id or request.hyperedge or request.ends or request.names
    if width < 3 or not rows or (said and not request.saved) or any(map(names_roles, table.top)):
        return None
    last = map(str, table.cells.iloc[-1, 1:].tolist())
    if abs(rows - width) > 1 + (table.types is not None) and not all(
        re.fullmatch(f"{_ZERO}|{_ONE}", cell) for cell in last
    ):
        return None
    header = table.types is not None or request.header
    if table.types is not None:
        text = pd.DataFrame({place: table.text(name) for place, name in enumerate(table.cells)})
        table = replace(table, cells=pd.concat([pd.DataFrame(table.top, [-1]), text]), types=None)
    for top, left in ((1, 1), (1, 0), (0, 0), (0, 1)):
        if header in (None, bool(top)) and (found := _read(table, top, left)):
            return found
    return None


def _read(table: Table, top: int, left: int) -> tuple[EdgeTable, Encoded] | None:
    """With that many rows of names above the entries, and columns of names beside them."""
    body, first = table.cells.iloc[top:, left:], table.first_row
    counted = [pd.RangeIndex(size).astype(str) for size in body.shape]
    columns = pd.Index(first[left:], dtype=str) if top else counted[1]
    square = body.shape[0] == body.shape[1]
    nodes = pd.Index(table.cells.iloc[top:, 0]).rename(None) if left else columns if square else counted[0]
    if not (columns.is_unique and nodes.is_unique):
        return None
    if "" in nodes or "" in columns:
        if top and left and square and columns.equals(nodes):
            raise InputError(
                f"{table.path} is a matrix in which the name of node {nodes.get_loc('') + 1} is empty. Give it one, in "
                "its row and its column."
            )
        return None
    if top and is_number(first[0]) and (left or not columns.equals(counted[1])):
        return None
    alike = square and top and left and (columns.isin(nodes).all() or columns.str.lstrip("VX").equals(nodes))
    if not alike and (len(first) < MIN_COLUMNS or len(body) < 3):
        return None
    entries = _entries(body)
    binary = entries["value"].str.fullmatch(_ONE).all()
    if entries.empty or not (binary or (square and all(map(is_number, entries["value"].unique())))):
        return None
    if not (alike or binary or _is_symmetric(entries)):
        return None
    row, column = entries["row"].to_numpy(), entries["column"].to_numpy()
    if not square or (top and left and not alike and not _is_symmetric(entries)):
        note = "The table is a matrix of 0 and 1, so its rows are nodes and its columns are hyperedges."
        cells = pd.DataFrame({"node": nodes[row], "hyperedge": columns[column]}).set_axis(body.index[row])
        listed = _listed(table, cells, note)
        return EdgeTable(listed, ["node"], [], hyperedge="hyperedge"), (row[:, None], nodes)
    if columns.isin(nodes).all() and top:
        column = nodes.get_indexer(columns)[column]
    cells = pd.DataFrame({"row": nodes[row], "column": nodes[column]})
    if not binary:
        cells["value" if entries["value"].str.startswith("-").any() else "weight"] = entries["value"]
    note = "The table is a square matrix, so each entry that is not 0 is an edge."
    listed = _listed(table, cells.set_axis(body.index[row]), note)
    return EdgeTable(listed, ["row", "column"], []), (np.stack([row, column], axis=1), nodes)


def _entries(body: pd.DataFrame) -> pd.DataFrame:
    """The row, column and text of each cell that is not 0."""
    text = pa.chunked_array(
        [chunk for _, column in body.items() for chunk in pa.chunked_array(pa.array(column, TEXT)).chunks]
    )
    distinct = text.unique()
    given = pc.invert(pc.is_in(text, distinct.filter(pc.match_substring_regex(distinct, f"^{_ZERO}$"))))
    column, row = np.divmod(np.flatnonzero(given), len(body))
    return pd.DataFrame({"row": row, "column": column, "value": text.filter(given).to_pandas()})


def _is_symmetric(entries: pd.DataFrame) -> bool:
    """To rounding, as a matrix of correlations is."""
    pairs = entries.merge(entries, left_on=["row", "column"], right_on=["column", "row"])
    values = pairs[["value_x", "value_y"]].replace({"(?i)^true$": "1", ",": "."}, regex=True).to_numpy(np.float64)
    return len(pairs) == len(entries) and np.allclose(*values.T)


def _listed(table: Table, cells: pd.DataFrame, note: str) -> Table:
    return replace(table, cells=cells, types=None).noting(note)
