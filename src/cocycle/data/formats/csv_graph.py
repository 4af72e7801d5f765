"""A graph from a table of edges and, optionally, a table of nodes."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from cocycle.data.attributes import key
from cocycle.data.columns import MAX_WEIGHT, find_column, read_attributes, read_complete_numbers, read_target
from cocycle.data.dataset import Dataset
from cocycle.data.edge_values import read_edge_target, read_flows
from cocycle.data.formats.csv_header import WEIGHT, name_columns
from cocycle.data.formats.csv_nodes import id_columns, name_node_columns, require_ids, split_ids
from cocycle.data.request import Request
from cocycle.data.table import Table, TableSource, read_table
from cocycle.errors import InputError
from cocycle.ops.pattern import Indices
from cocycle.topology.constructors import simple_graph
from cocycle.topology.simplify import Simplified


def read_csv_graph(source: TableSource, request: Request) -> Dataset:
    edges = read_table(source, request.encoding)
    path = edges.path
    nodes, listed = None, None
    if request.nodes is not None:
        nodes = name_node_columns(read_table(request.nodes, request.encoding, "nodes"), edges, request.target)
        listed = pd.Index(pd.concat([nodes.cells[name] for name in id_columns(nodes)]).unique())
    edges, ends, counters, notes = name_columns(edges, listed, request.header)
    pairs, ids = _number(edges, ends)
    if nodes is None:
        _require_one_spelling(edges, pairs, ids)
    else:
        used, (nodes, ids) = ids, split_ids(nodes, ids)
        pairs = _renumber(edges, pairs, used, ids, nodes.path)
    if not len(ids):
        raise InputError(f"{path} is empty below its header, but should have a row for each edge.")
    simple = Simplified(pairs, len(ids), edges.where)

    tables = {1: edges.without(*ends)} | ({} if nodes is None else {0: nodes})
    columns = [name for table in tables.values() for name in table.cells] + list(request.joined)
    for name in (*request.ignore, *request.categorical):
        find_column(name, columns, path if nodes is None else f"{path}, with {nodes.path},")
    flows = list(dict.fromkeys(find_column(name, tables[1].cells, path) for name in request.flows))
    target = None
    if request.target is not None:
        rank, name = _find_target(tables, request.target, flows)
        if rank == 0:
            target = read_target(tables[0], name, key(name) in map(key, request.categorical))
        else:
            target = read_edge_target(edges, name, simple, request)
        tables[rank] = tables[rank].without(name)
    flows = [name for name in flows if name in tables[1].cells and key(name) not in map(key, request.ignore)]
    tables[1] = tables[1].without(*flows, *(name for name in counters if name in tables[1].cells))
    ignored = set(map(key, request.ignore))
    tables = {r: table.without(*(name for name in table.cells if key(name) in ignored)) for r, table in tables.items()}

    K = simple_graph(simple, ids.to_numpy(object))
    if flows:
        K = replace(K, flows={1: read_flows(edges, flows, simple, request.merge)})
    if weight := next((name for name in tables[1].cells if WEIGHT.fullmatch(key(name))), None):
        K = replace(K, weights={1: simple.merge("weights", _read_weights(edges, weight), request.merge)})
        tables[1] = tables[1].without(weight)
    attributes = {rank: read_attributes(table, request.categorical) for rank, table in tables.items()}
    attributes[1] = attributes[1].on_edges(simple, request.merge)
    notes += [note for table in tables.values() for note in table.notes]
    return Dataset(K, attributes, target, name=path.name, notes=tuple(notes), flow_names=tuple(flows))


def _find_target(tables: dict[int, Table], wanted: str, flows: list[str]) -> tuple[int, str]:
    """Its rank and column. Of two columns with one name, that of the nodes is meant unless it is a flow."""
    ranks = {name: rank for rank in (1, 0) if rank in tables for name in tables[rank].cells} | dict.fromkeys(flows, 1)
    if 0 in tables:
        name = find_column(wanted, ranks, f"{tables[1].path}, with {tables[0].path},")
    else:
        name = find_column(wanted, ranks, f"No node table was given with --nodes, and {tables[1].path}")
    return ranks[name], name


def _number(edges: Table, ends: list[str]) -> tuple[Indices, pd.Index]:
    for end in ends:
        require_ids(edges, edges.cells[end])
    codes, ids = pd.factorize(pd.concat([edges.cells[end] for end in ends], ignore_index=True))
    return codes.reshape(2, -1).T, ids


def _require_one_spelling(edges: Table, pairs: Indices, ids: pd.Index) -> None:
    """pandas writes a column of whole numbers that once had a gap as 1.0, 2.0, ..."""
    dotted = ids[ids.str.fullmatch(r"-?\d+\.0")]
    if len(twins := dotted[dotted.str.removesuffix(".0").isin(ids)]):
        row = (pairs == ids.get_loc(twins[0])).any(axis=1).argmax()
        raise InputError(
            f"{edges.where(row)} has the node {twins[0]!r}, and {twins[0][:-2]!r} is a node too. Ids are text: "
            "write them one way, or list both in a table given with --nodes if they are different nodes."
        )


def _renumber(edges: Table, pairs: Indices, used: pd.Index, ids: pd.Index, nodes: Path) -> Indices:
    numbers = ids.get_indexer(used)[pairs]
    if (numbers < 0).any():
        row, end = np.argwhere(numbers < 0)[0]
        raise InputError(
            f"{edges.where(row)} has the node {used[pairs[row, end]]!r}, which is not in the column {ids.name!r} of "
            f"{nodes}. Add a row for it, below a header, or remove the edge."
        )
    return numbers


def _read_weights(edges: Table, name: str) -> torch.Tensor:
    if edges.cells.empty:
        return torch.empty(0)
    numbers = read_complete_numbers(edges, name)
    if numbers and numbers.fault:
        raise InputError(numbers.fault)
    if numbers is None or (wrong := (numbers.values < 0) | (numbers.values > MAX_WEIGHT)).any():
        row = 0 if numbers is None else wrong.argmax()
        raise InputError(
            f"{edges.where(row)} has the weight {edges.cells[name].iloc[row]!r}, but weights are numbers from 0 to "
            "1e30. To use signs or categories as an edge feature, give the column another name in a header."
        )
    return torch.tensor(numbers.values, dtype=torch.float32)
