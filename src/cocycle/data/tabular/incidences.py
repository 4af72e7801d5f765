"""Hypergraphs from a table with a row for each node of each hyperedge."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cocycle.data.attributes import find_column, key
from cocycle.data.dataset import Dataset
from cocycle.data.formats.hypergraphs import from_incidences
from cocycle.data.request import Request
from cocycle.data.table import Table
from cocycle.data.table.columns import read_attributes, read_target, read_weights
from cocycle.data.tabular.edge_header import WEIGHT, EdgeTable
from cocycle.data.tabular.numbering import Numbering, as_given, encode
from cocycle.data.target import Target
from cocycle.errors import InputError
from cocycle.ops.pattern import Indices


def read_incidences(edges: EdgeTable, nodes: Numbering, request: Request) -> Dataset:
    """Another column belongs to the nodes or to the hyperedges, whichever it has one value for."""
    if request.flows:
        raise InputError(f"{edges.table.path} holds hyperedges, which have no direction. Leave out `flows=`.")
    assert edges.hyperedge is not None
    table, members = edges.table, nodes.ends[:, 0]
    numbers, names = encode(table, edges.hyperedge, whose="a hyperedge's")
    hyperedges, ids = numbers[:, 0], as_given(names, table, edges.hyperedge)
    if nodes.graphs is not None:
        if edges.graph is None:
            _require_one_graph(table, hyperedges, nodes.graphs.of_nodes[members])
        keys, hyperedges = np.unique(
            nodes.graphs.of_nodes[members].astype(np.int64) * len(ids) + hyperedges, return_inverse=True
        )
        ids = ids[keys % len(ids)]
    K = from_incidences(members, hyperedges, (len(ids), len(nodes.ids)), nodes.ids)

    wanted = [find_column(name, table.cells, table.path) for name in request.targets]
    table = table.without(edges.hyperedge)
    table = table.without(*(name for name in table.cells if request.ignores(name) and name not in wanted))
    items = members, hyperedges
    rows = [_first_rows(item, K.count(rank)) for rank, item in enumerate(items)]
    columns = [[name for name in table.cells if _is_constant(table, name, rows[r][items[r]])] for r in (0, 1)]
    targets, roles = [], {}
    for name in wanted:
        if (rank := next((r for r in (0, 1) if name in columns[r]), None)) is None:
            raise InputError(
                f"The column {name!r} of {table.path} has neither one value per node nor one per hyperedge. Give "
                "the labels of nodes in a table of `nodes=`."
            )
        targets.append(read_target(table, name, request).on(rank, rows[rank]))
    if (weight := table.column_like(WEIGHT)) in columns[1] and weight and weight not in wanted:
        K, roles = replace(K, weights={1: read_weights(table.take(rows[1]), weight)}), {"weight": weight}
    listed = [] if nodes.table is None else list(map(key, nodes.table.cells))
    columns[0] = [name for name in columns[0] if key(name) not in listed and (rows[0] >= 0).all()]
    columns = [[name for name in names if name not in (*wanted, *roles.values())] for names in columns]
    attributes = {r: read_attributes(table.only(*columns[r]).take(rows[r]), request.at(r)) for r in (0, 1)}
    unread = [name for name in table.cells if name not in (*columns[0], *columns[1], *wanted, *roles.values())]
    notes = tuple(f"Left out {name!r}: it is no feature of whole nodes or whole hyperedges." for name in unread)
    target = Target.joint(targets) if targets else None
    return Dataset(K, attributes, target, notes=notes, hyperedge_ids=ids, roles=roles)


def _first_rows(items: Indices, count: int) -> Indices:
    """The first row of each item, or −1."""
    rows = np.full(count, -1)
    found, first = np.unique(items, return_index=True)
    rows[found] = first
    return rows


def _is_constant(table: Table, name: str, first: Indices) -> bool:
    values = pd.factorize(table.cells[name])[0]
    return bool((values == values[first]).all())


def _require_one_graph(table: Table, hyperedges: Indices, owners: Indices) -> None:
    if (across := owners != owners[_first_rows(hyperedges, int(hyperedges.max(initial=-1)) + 1)[hyperedges]]).any():
        raise InputError(
            f"{table.where(across.argmax())} adds a node of another graph to its hyperedge. If the graphs share ids "
            "of hyperedges, give this table the column of graphs too."
        )
