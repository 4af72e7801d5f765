"""Features and labels of nodes, from tables with a row for each."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from cocycle.data.attributes import key
from cocycle.data.dataset import Dataset
from cocycle.data.request import Request
from cocycle.data.selection import has_heading, with_table_targets
from cocycle.data.table import Table
from cocycle.data.table.columns import read_attributes
from cocycle.data.table.spellings import category_notes
from cocycle.data.tabular.joining import joined
from cocycle.data.tabular.node_header import NodeTable, name_node_columns, split_ids
from cocycle.data.tabular.numbering import require_one_row_each
from cocycle.errors import InputError
from cocycle.ops.pattern import Indices


def with_node_tables(read: Callable[[Request], Dataset], request: Request) -> Dataset:
    """Join the request's tables to what a reader gives. What the request names is looked for in them first."""
    tables = [request.table(source, "nodes") for source in request.nodes or ()]
    named = (*request.targets, *request.ignore, *request.categorical)
    held = [n for n in named if key(n) in map(key, request.node_names) or any(has_heading(t, n) for t in tables)]
    data = read(replace(request.without_targets(held), nodes=None, graph_id=None, joined=[*request.joined, *held]))
    known = pd.Series(data.complex.ids).astype(str)
    return with_nodes(data, list(name_node_columns(tables, known.to_frame(), request)), request)


def with_nodes(data: Dataset, tables: Sequence[NodeTable], request: Request) -> Dataset:
    """Join tables by id to nodes that exist already."""
    used, parts = pd.Index(pd.Series(data.complex.ids).astype(str).unique()), []
    for listed in tables:
        table, ids = split_ids(listed, used)
        require_one_row_each(table, ids, pd.factorize(table.cells[listed.graph])[0] if listed.graph else None)
        parts.append((table.without(*filter(None, [listed.graph])), find_nodes(data, table, ids, listed.graph)))
        data = replace(data, roles={"node id": ids.name or "the row numbers", **data.roles})
    return with_node_columns(data, joined(parts, data.count(0)), request)


def with_node_columns(data: Dataset, table: Table, request: Request) -> Dataset:
    """From a table with the nodes in order. The request's targets are read if they are among its columns."""
    names = table.cells.columns.tolist()
    data, table = with_table_targets(data, table, request, 0, None)
    added = read_attributes(table.without(*filter(request.ignores, table.cells.columns.tolist())), request.at(0))
    known, given = data.columns_of(0), set(map(key, names))
    replaced = [name for name in known.names if key(name) in given]
    notes = [f"The column {name!r} of {table.path.name} replaces that of {data.name}." for name in replaced]
    notes += category_notes(table, added.categorical)
    attributes = {**data.attributes, 0: known.without(replaced).beside(added)}
    return replace(data, attributes=attributes, notes=(*data.notes, *table.notes, *notes))


def find_nodes(data: Dataset, table: Table, ids: pd.Series, graph: str | None) -> Indices:
    """The node of each row, given its id and the table's column of graphs, if it has one."""
    known, wanted = [pd.Series(data.complex.ids).astype(str)], [ids]
    if graph is not None and len(data.complex) > 1:
        known.append(pd.Series(data.identify(0)["complex"]).astype(str))
        wanted.append(table.text(graph))
    elif data.node_kinds is not None and known[0].duplicated().any():
        if key(ids.name) not in (ends := list(map(key, data.schema.ends))):
            raise InputError(
                f"The two kinds of node share ids, so the ids in {table.path} must be called {' or '.join(ends)}."
            )
        known.append(pd.Series(data.node_kinds))
        wanted.append(pd.Series(np.full(len(ids), ends.index(key(ids.name)), np.int8)))
    nodes = pd.MultiIndex.from_arrays(known)
    if not nodes.is_unique:
        raise InputError(f"The graphs of {data.name} share ids of nodes, so {table.path} needs a column graph_id too.")
    found = nodes.get_indexer(pd.MultiIndex.from_arrays(wanted))
    if (found < 0).any():
        row = found.argmin()
        within = f" of the graph {wanted[1].iloc[row]!r}" if graph and len(wanted) > 1 else ""
        raise InputError(
            f"{table.where(row)} has the node {ids.iloc[row]!r}{within}, which is not in {data.name}. Remove the row; "
            "or, beside a table of edges, list the node with `nodes=`."
        )
    return found
