"""From the ids in a table to the numbers of nodes, graph by graph."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from cocycle.data.request import Request
from cocycle.data.table import Table
from cocycle.data.table.spellings import check_ids, composed
from cocycle.data.table.strings import factorize, positions
from cocycle.data.tabular.bipartite import has_two_kinds, number_apart
from cocycle.data.tabular.edge_header import EdgeTable
from cocycle.data.tabular.joining import joined
from cocycle.data.tabular.node_header import NodeTable, require_ids, split_ids
from cocycle.errors import InputError
from cocycle.ops.pattern import Indices

type Encoded = tuple[NDArray[Any], pd.Index]
"""For each row the numbers of its ids, and the distinct ids."""


class Graphs(NamedTuple):
    """The id of each graph, and the graph of each node, ascending."""

    names: NDArray[Any]
    of_nodes: Indices

    @property
    def sizes(self) -> Indices:
        return np.bincount(self.of_nodes, minlength=len(self.names))


class Numbering(NamedTuple):
    """``ends`` has the nodes of each row, and ``table`` the other columns of the node table, with a row per node."""

    ends: NDArray[Any]
    ids: NDArray[Any]
    table: Table | None = None
    id_column: str | None = None
    graphs: Graphs | None = None
    notes: tuple[str, ...] = ()
    kinds: NDArray[np.int8] | None = None


def number_nodes(
    edges: EdgeTable, tables: Sequence[NodeTable], request: Request, encoded: Encoded | None = None
) -> Numbering:
    """Nodes come in the order of their tables, or else as they first occur; but those of one graph together."""
    ends, used = encoded or encode(edges.table, *edges.ends)
    parts = [split_ids(nodes, used) for nodes in tables]
    for part in () if edges.graph and tables and tables[0].graph else parts:
        require_one_row_each(*part)
    if encoded is None and not (tables and tables[0].graph) and has_two_kinds(edges, ends, used, parts, request):
        ends, names, kinds, columns = number_apart(edges, ends, used, parts)
        note = f"{' and '.join(map(repr, edges.ends))} are two kinds of node; `hyperedge=` would read one as groups."
        return Numbering(ends, as_given(names, edges.table, *edges.ends), columns, notes=(note,), kinds=kinds)
    if not tables:
        return _of_edges(edges, ends, used)._replace(notes=tuple(check_ids(edges.table, ends, used)))
    (table, ids), graph = parts[0], tables[0].graph
    if edges.graph and graph:
        return _by_graph_and_id(edges, ends, used, graph, table, ids, as_given(ids, tables[0].table, ids.name))
    if len(parts) > 1:
        ids = pd.concat([own for _, own in parts]).drop_duplicates().rename(ids.name)
        table = joined([(part, positions(own, ids)) for part, own in parts], len(ids))
    rows = positions(used, ids)
    only_labels = table.cells.shape[1] and all(map(request.predicts, table.cells)) and not edges.graph
    if only_labels and (rows < 0).any() and 2 * (rows >= 0).sum() > len(ids):
        listed, ids = np.arange(len(ids)), pd.concat([ids, used[rows < 0].to_series(name=ids.name)])
        notes = check_ids(edges.table, positions(used, ids)[ends], pd.Index(ids))
        note = f"{len(ids) - len(listed):,} nodes have no row in {table.path.name}, and so no label."
        table, rows = joined([(table, listed)], len(ids)).noting(note, *notes), positions(used, ids)
    if (rows < 0).any():
        _require_listed(edges, rows[ends], table, ids)
    if edges.graph:  # the graphs share the rows
        found = _of_edges(edges, ends, used)
        rows = positions(found.ids, ids)
        if idle := len(ids) - len(used):
            table = table.noting(f"Left out {idle:,} rows of {table.path.name}, whose nodes are in no graph.")
        return found._replace(table=table.take(rows), id_column=ids.name)
    whole = Numbering(rows.astype(np.int32)[ends], as_given(ids, tables[0].table, ids.name), table, ids.name)
    if graph is None:
        return whole
    owners, names = encode(table, graph, whose="a graph's")
    if (across := np.ptp(owners[whole.ends, 0], axis=1) > 0).any():
        raise InputError(
            f"{edges.table.where(across.argmax())} joins nodes that differ in the column {graph!r} of "
            f"{table.path}. Remove the edge; or, if that column is no graph's id, pass `categorical=` or `ignore=`."
        )
    return _grouped(whole._replace(table=table.without(graph)), owners[:, 0], as_given(names, table, graph))


def encode(table: Table, *columns: str, whose: str = "a node's") -> Encoded:
    are_integers = len({table.cells[name].dtype for name in columns}) == 1 and table.holds_integers(columns[0])
    numbers, ids = factorize([table.cells[name] if are_integers else table.text(name) for name in columns])
    if not are_integers and ((ids == "").any() or ids.str.contains("\n", regex=False).any()):
        for name in columns:
            require_ids(table, table.text(name), whose)
    return numbers.T, ids


def as_given(ids: Any, table: Table, *columns: str) -> NDArray[Any]:
    """Ids are text, unless their source held them as integers."""
    if all(name in table.cells and table.holds_integers(name) for name in columns):
        with suppress(pa.ArrowInvalid):  # another table may have added words
            return np.asarray(pa.array(ids).cast(pa.int64()))
    return ids.to_numpy(object)


def require_one_row_each(table: Table, ids: pd.Series, owners: Indices | None = None) -> None:
    again = ids.duplicated() if owners is None else pd.DataFrame({"id": ids, "graph": owners}).duplicated()
    if again.any():
        raise InputError(
            f"{table.where(again.argmax())} is a second row for the node {ids[again].iloc[0]!r}. The first column, "
            "or one called id, must hold ids, and each node may have only one row. For many graphs, give both tables "
            "a column graph_id."
        )


def _of_edges(edges: EdgeTable, ends: Indices, used: pd.Index) -> Numbering:
    ids = as_given(used, edges.table, *edges.ends)
    if edges.graph is None:
        return Numbering(ends, ids)
    owners, names = encode(edges.table, edges.graph, whose="a graph's")
    numbers, nodes = pd.factorize((owners.astype(np.int64) * len(used) + ends).ravel())
    found = Numbering(numbers.reshape(ends.shape), ids[nodes % len(used)])
    return _grouped(found, nodes // len(used), as_given(names, edges.table, edges.graph))


def _by_graph_and_id(
    edges: EdgeTable, ends: Indices, used: pd.Index, graph: str, table: Table, ids: pd.Series, given: NDArray[Any]
) -> Numbering:
    assert edges.graph is not None
    (owners, names), (numbers, distinct) = encode(table, graph, whose="a graph's"), pd.factorize(ids)
    require_one_row_each(table, ids, owners[:, 0])
    within, wanted = positions(edges.table.text(edges.graph), names)[:, None], positions(used, distinct)[ends]
    keys = np.where((within < 0) | (wanted < 0), -1, within * len(distinct) + wanted)
    rows = (
        pd.Index(owners[:, 0].astype(np.int64) * len(distinct) + numbers).get_indexer(keys.ravel()).reshape(ends.shape)
    )
    _require_listed(edges, rows, table, ids)
    found = Numbering(rows, given, table.without(graph), ids.name)
    return _grouped(found, owners[:, 0], as_given(names, table, graph))


def _grouped(found: Numbering, owners: Indices, names: NDArray[Any]) -> Numbering:
    order = np.argsort(owners, kind="stable")
    table = found.table and found.table.take(order)
    graphs = Graphs(names, owners[order])
    return found._replace(ends=np.argsort(order)[found.ends], ids=found.ids[order], table=table, graphs=graphs)


def _require_listed(edges: EdgeTable, rows: Indices, nodes: Table, ids: pd.Series) -> None:
    if (rows < 0).any():
        row, end = np.argwhere(rows < 0)[0]
        cells = {name: edges.table.take(slice(row, row + 1)).text(name).iloc[0] for name in edges.table.cells}
        within = f" of the graph {cells[edges.graph]!r}" if edges.graph else ""
        name, remedy = cells[edges.ends[end]], "Add a row for it, or name the right column with `node_id=`"
        if name == ids.name:
            remedy = 'If that table has no header, name its columns, like `node_names="id,label"`'
        if len(twins := ids[(composed(ids) == normalize("NFC", name)) & (ids != name)]):
            remedy = f"Its accents are coded as {name!a} here and as {twins.iloc[0]!a} there; write them one way"
        raise InputError(
            f"{edges.table.where(row)} has the node {name!r}{within}, which is not in the column {ids.name!r} of "
            f"{nodes.path}. {remedy}."
        )
