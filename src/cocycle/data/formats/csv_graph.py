"""A graph from a table of edges and, optionally, a table of nodes."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from cocycle.data.attributes import key
from cocycle.data.columns import MAX_WEIGHT, NUMBER, find_column, read_attributes, read_complete_numbers, read_target
from cocycle.data.dataset import Dataset
from cocycle.data.edge_values import read_edge_target, read_flows
from cocycle.data.request import Request
from cocycle.data.table import Table, read_table
from cocycle.errors import InputError
from cocycle.ops.pattern import Indices
from cocycle.topology.constructors import simple_graph
from cocycle.topology.simplify import Simplified

_NODE = "(?:node|vertex|id|node ?id|name)"
_SOURCE = re.compile(rf"(?:source|src|from|start) ?{_NODE}?|{_NODE} ?[1a]|u")
_TARGET = re.compile(rf"(?:target|dst|dest|destination|to|end) ?{_NODE}?|{_NODE} ?[2b]|v")
_ID = re.compile(_NODE)
_WEIGHT = re.compile("(?:edge ?)?weights?")
TITLE_ROWS = 10


def read_csv_graph(path: Path, request: Request) -> Dataset:
    edges = read_table(path, request.encoding)
    nodes, ids = (None, None) if request.nodes is None else _read_nodes(request.nodes, request.encoding)
    edges, ends, notes = _name_columns(edges, ids, request.header)
    pairs, ids = _number(edges, ends, ids, request.nodes)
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
    tables[1] = tables[1].without(*flows)
    ignored = set(map(key, request.ignore))
    tables = {r: table.without(*(name for name in table.cells if key(name) in ignored)) for r, table in tables.items()}

    K = simple_graph(simple, ids)
    if flows:
        K = replace(K, flows={1: read_flows(edges, flows, simple, request.merge)})
    if weight := next((name for name in tables[1].cells if _WEIGHT.fullmatch(key(name))), None):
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


def _read_nodes(path: Path, encoding: str | None) -> tuple[Table, pd.Index]:
    table = read_table(path, encoding)
    if _is_number(table.first_row[0]):
        raise InputError(f"{table.where(0)} starts with a number, but a node table needs a header. Name its columns.")
    table = table.with_header()
    if table.has_row_numbers() and any(_ID.fullmatch(key(name)) for name in table.cells.columns[1:2]):
        table = table.without("")
    ids = table.cells.iloc[:, 0]
    _require_ids(table, ids)
    if (again := ids.duplicated().to_numpy()).any():
        row = again.argmax()
        raise InputError(
            f"{table.where(row)} is a second row for the node {ids.iloc[row]!r}. The first column must hold "
            "ids, and each node may have only one row."
        )
    return table.without(ids.name), pd.Index(ids)


def _name_columns(table: Table, ids: pd.Index | None, header: bool | None) -> tuple[Table, list[str], list[str]]:
    """The table with named columns, the two of them that hold the ends, and what was assumed."""
    width = table.cells.shape[1]
    if width < 2:
        raise InputError(
            f"{table.path} has one column, but an edge list needs two, with a comma, semicolon or tab between."
        )
    if header is not False and (found := _find_known_header(table)):
        row, ends = found
        table = table.with_header(row)
        return table.without("") if table.has_row_numbers() else table, ends, []
    if not (_has_header(table, ids) if header is None else header):
        if width > 3:
            raise InputError(f"{table.path} has {width} columns and no header. Name them: source, target, weight, ...")
        table = replace(table, cells=table.cells.set_axis(["source", "target", "weight"][:width], axis=1))
        return (table, ["source", "target"], ["With no header, the third column is read as the weight."] * (width == 3))
    table = table.with_header()
    table = table.without("") if width > 2 and table.has_row_numbers() else table
    ends = list(table.cells.columns[:2])
    others = [name for name in table.cells.columns[2:] if not _WEIGHT.fullmatch(key(name))]
    if others and (
        key(ends[0]) in ("id", "edge id", "edge") or not table.cells[ends[0]].isin(table.cells[ends[1]]).any()
    ):
        raise InputError(
            f"Cannot tell which columns of {table.path} hold the ends of an edge. Name them source and target."
        )
    return table, ends, [f"Edges join the columns {ends[0]!r} and {ends[1]!r}."]


def _find_known_header(table: Table) -> tuple[int, list[str]] | None:
    for row, names in enumerate(table.cells.head(TITLE_ROWS).to_numpy().tolist()):
        columns = [
            next((i for i, name in enumerate(names) if end.fullmatch(key(name))), -1) for end in (_SOURCE, _TARGET)
        ]
        if min(columns) < 0:
            continue
        ends, is_data = [names[i] for i in columns], max(len(names[i]) for i in columns) == 1 and row > 0
        again = table.cells.iloc[row + 1 :, columns].isin(ends).to_numpy()
        if again.all(axis=1).any() and min(map(len, ends)) > 1:
            raise InputError(f"{table.where(row + 1 + again.all(axis=1).argmax())} repeats the header. Remove it.")
        if not is_data and not again.any():
            return row, ends
    return None


def _has_header(table: Table, ids: pd.Index | None) -> bool:
    first, below = table.first_row, table.cells.iloc[1:]
    if first[0] == "":
        return True
    if ids is not None and any(name in ids for name in first[:2]):
        return False
    if any(map(_is_number, first[:2])) or below.iloc[:, :2].isin(first[:2]).to_numpy().any():
        return False
    numeric = [i for i in range(len(first)) if len(below) and below.iloc[:, i].head(1000).map(_is_number).all()]
    if ids is not None or numeric:
        return not any(_is_number(first[i]) for i in numeric)
    raise InputError(
        f"{table.where(0)} ({', '.join(first[:3])}) may be a header or an edge. Pass --header or --no-header, "
        "or name the columns source and target."
    )


def _is_number(text: str) -> bool:
    return re.fullmatch(NUMBER, text.replace(",", ".")) is not None


def _require_ids(table: Table, ids: pd.Series) -> None:
    if (wrong := ((ids == "") | ids.str.contains("\n", regex=False)).to_numpy()).any():
        row = wrong.argmax()
        raise InputError(
            f"{table.where(row)}, column {ids.name!r} is {ids.iloc[row][:60]!r}, but must be a node's id. "
            "Complete or remove the row."
        )


def _number(edges: Table, ends: list[str], ids: pd.Index | None, nodes: Path | None) -> tuple[Indices, NDArray[Any]]:
    for end in ends:
        _require_ids(edges, edges.cells[end])
    codes, named = pd.factorize(pd.concat([edges.cells[end] for end in ends], ignore_index=True))
    pairs = codes.reshape(2, -1).T
    if ids is None:
        return pairs, named.to_numpy(object)
    numbers = ids.get_indexer(named)[pairs]
    if (numbers < 0).any():
        row, end = np.argwhere(numbers < 0)[0]
        raise InputError(
            f"{edges.where(row)} has the node {named[pairs[row, end]]!r}, which is not in the first column of "
            f"{nodes}. Add a row for it, below a header, or remove the edge."
        )
    return numbers, ids.to_numpy(object)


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
