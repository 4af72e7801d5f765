"""Features and labels of nodes, from a table with a row for each."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from cocycle.data.attributes import Attributes, key
from cocycle.data.dataset import Dataset
from cocycle.data.request import Request
from cocycle.data.selection import has_heading, with_table_targets
from cocycle.data.table import Table
from cocycle.data.table.columns import read_attributes
from cocycle.data.table.spellings import category_notes
from cocycle.data.tabular.node_header import name_node_columns, split_ids
from cocycle.data.tabular.numbering import require_one_row_each
from cocycle.errors import InputError
from cocycle.ops.pattern import Indices


def with_node_tables(read: Callable[[Request], Dataset], request: Request) -> Dataset:
    """Join the request's tables to what a reader gives. What the request names is looked for in them first."""
    tables = [request.table(source, "nodes") for source in request.nodes or ()]
    named = (*request.targets, *request.ignore, *request.categorical)
    held = [
        name for name in named if key(name) in map(key, request.node_names) or any(has_heading(t, name) for t in tables)
    ]
    data = read(replace(request.without_targets(held), nodes=None, graph_id=None, joined=[*request.joined, *held]))
    for table in tables:
        data = with_nodes(data, table, request)
    return data


def with_nodes(data: Dataset, table: Table, request: Request) -> Dataset:
    """Join a table by id to nodes that exist already. The request's targets are read if they are among its columns."""
    known = pd.Series(data.complex.ids).astype(str)
    listed = name_node_columns(table, known.to_frame(), request)
    table, ids = split_ids(listed, pd.Index(known.unique()))
    require_one_row_each(table, ids, pd.factorize(table.cells[listed.graph])[0] if listed.graph else None)
    rows = np.full(data.count(0), -1)
    rows[find_nodes(data, table, ids, listed.graph)] = np.arange(len(ids))
    table = table.without(*filter(None, [listed.graph]))
    data = replace(data, roles={**data.roles, "node id": ids.name or "the row numbers"})
    return with_node_columns(data, table, request, rows)


def with_node_columns(data: Dataset, table: Table, request: Request, rows: Indices | None = None) -> Dataset:
    """``rows`` has the row of each node, or −1; by default they are in order."""
    targets = list(filter(request.predicts, table.cells))
    data, table = with_table_targets(data, table, request, 0, rows)
    table = table.without(*filter(request.ignores, table.cells))
    if rows is not None and table.cells.shape[1] and (rows < 0).any():
        raise InputError(
            f"{table.path} has no row for the node {data.complex.ids[rows.argmin()]}, but the feature "
            f"{table.cells.columns[0]!r} needs one for each. Add the rows, or pass `ignore=` with the column's name."
        )
    added = read_attributes(table if rows is None else table.take(rows), request)
    known, given = data.attributes.get(0, Attributes()), set(map(key, [*table.cells, *targets]))
    replaced = [name for name in known.numeric + known.categorical if key(name) in given]
    notes = [f"The column {name!r} of {table.path.name} replaces that of {data.name}." for name in replaced]
    notes += category_notes(table, added.categorical)
    attributes = {**data.attributes, 0: known.without(replaced).beside(added)}
    return replace(data, attributes=attributes, notes=(*data.notes, *table.notes, *notes))


def find_nodes(data: Dataset, table: Table, ids: pd.Series, graph: str | None) -> Indices:
    """The node of each row, given its id and the table's column of graphs, if it has one."""
    known, wanted = [pd.Series(data.complex.ids).astype(str)], [ids]
    if graph is not None and len(data.complex) > 1:
        known.append(pd.Series(data.identify(0)["complex"]).astype(str))
        wanted.append(table.cells[graph])
    nodes = pd.MultiIndex.from_arrays(known)
    if not nodes.is_unique:
        raise InputError(f"The graphs of {data.name} share ids of nodes, so {table.path} needs a column graph_id too.")
    found = nodes.get_indexer(pd.MultiIndex.from_arrays(wanted))
    if (found < 0).any():
        row = found.argmin()
        raise InputError(
            f"{table.where(row)} has the node {' of the graph '.join(repr(some.iloc[row]) for some in wanted)}, which "
            f"is not in {data.name}. Remove the row; or, beside a table of edges, list the node with `nodes=`."
        )
    return found
