"""Graphs or hypergraphs from a table of edges or incidences and, optionally, tables of nodes."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import torch

from cocycle.data.attributes import find_column, key
from cocycle.data.dataset import Dataset
from cocycle.data.edges import flow_target, graph_of
from cocycle.data.molecules.tables import read_molecules, smiles_header, with_smiles
from cocycle.data.pairs import Pairs
from cocycle.data.request import Request
from cocycle.data.schema import Schema
from cocycle.data.table import Table, TableSource
from cocycle.data.table.columns import read_attributes, read_quantity, read_target, read_weights
from cocycle.data.table.spellings import category_notes
from cocycle.data.tabular.edge_header import KONECT, WEIGHT, EdgeTable, name_columns
from cocycle.data.tabular.ends import is_called_after
from cocycle.data.tabular.exports import as_edges_and_nodes
from cocycle.data.tabular.incidences import read_incidences
from cocycle.data.tabular.node_header import NodeTable, name_node_columns
from cocycle.data.tabular.nodes import with_node_columns, with_nodes
from cocycle.data.tabular.numbering import Graphs, Numbering, number_nodes
from cocycle.data.tabular.wide import read_wide
from cocycle.data.target import PAIRS, Target, require_same_items
from cocycle.errors import InputError


def read_csv_graph(source: TableSource, request: Request) -> Dataset:
    table = request.table(with_smiles(source, request) if isinstance(source, pd.DataFrame) else source)
    if request.smiles or smiles_header(table, request) is not None:
        is_frame = isinstance(source, pd.DataFrame)
        return read_molecules(replace(table, path=Path("the DataFrame of molecules")) if is_frame else table, request)
    table, own_nodes = as_edges_and_nodes(table)
    if konect := next(filter(None, map(KONECT.fullmatch, table.titles)), None):
        said = Schema(directed=konect[1] == "asym", bipartite=konect[1] == "bip").overlaid(request)
        request = replace(request, directed=said.directed, bipartite=said.bipartite)
    tables = [*filter(None, [own_nodes]), *(request.table(one, "nodes") for one in request.nodes or ())]
    listed = list(name_node_columns(tables, table.cells.iloc[1:], request))
    edges, nodes, later = _numbered(table, listed, request)
    del table, tables
    pa.default_memory_pool().release_unused()  # the text of the ids, which is most of the memory
    of_nodes = [name for one in listed for name in one.table.cells.columns.tolist()]
    request, for_edges = _by_table(edges.table, listed, of_nodes, request)
    data = (_read_edges if edges.hyperedge is None else read_incidences)(edges, nodes, for_edges)
    graph = edges.graph or next((one.graph for one in listed if one.graph), None)
    roles = {
        "edge ends" if edges.hyperedge is None else "member": ", ".join(edges.ends),
        "hyperedge": edges.hyperedge,
        "node id": "the row numbers" if nodes.id_column == "" else nodes.id_column,
        "complex": graph,
        "left out": ", ".join(filter(None, edges.counters)),
    }
    ends = () if edges.hyperedge else tuple(edges.ends)
    found = Schema(
        ends=ends,
        names=edges.names,
        node_id=(nodes.id_column or None) if len(listed) == 1 else None,
        graph_id=graph,
        hyperedge=edges.hyperedge,
    )
    data = replace(
        data,
        name=edges.table.path.name,
        notes=(*edges.table.notes, *nodes.notes, *data.notes),
        roles={role: column for role, column in roles.items() if column} | dict(data.roles),
        schema=data.schema.overlaid(found),
        node_kinds=nodes.kinds,
    )
    if nodes.graphs is not None:
        K = replace(data.complex, structure=data.complex.structure.regrouped(nodes.graphs.sizes))
        data = replace(data, complex=K, names=nodes.graphs.names, keys=(str(graph),))
    for_nodes = request.without_targets(filter(request.is_flow, for_edges.targets))
    if nodes.table is not None:
        data = with_node_columns(data, nodes.table, for_nodes)
    data = with_nodes(data, later, for_nodes) if later else data
    return data if nodes.graphs is None else _with_target_of_graphs(data, nodes.graphs)


def _numbered(table: Table, listed: list[NodeTable], request: Request) -> tuple[EdgeTable, Numbering, list[NodeTable]]:
    """The edges without their columns of ids, the nodes that those give, and the tables that are yet to be joined."""
    listed, encoded = sorted(listed, key=lambda one: one.graph is None), None
    if wide := read_wide(table, request):
        edges, encoded = wide
    else:
        is_plain = table.types is not None and table.cells.shape[1] == 2
        ids = pd.Index([], dtype=str).append([one.candidates() for one in listed]) if listed and not is_plain else None
        edges = name_columns(table, ids, request, graphs_known=any(one.graph for one in listed))
    count = 1 if edges.graph or any(one.graph for one in listed) else len(listed)
    nodes = number_nodes(edges, listed[:count], request, encoded)
    if not len(nodes.ids) or (edges.hyperedge is not None and not len(nodes.ends)):
        raise InputError(f"{edges.table.path} is empty below its header, but should have a row for each edge.")
    counters = [name for name in edges.counters + _other_ids(edges) if not request.settles(name, 1)]
    rest = edges.table.only(*(name for name in edges.table.cells if name not in (*edges.ends, edges.graph, *counters)))
    return edges._replace(table=replace(rest, whole=rest.cells), counters=counters), nodes, listed[count:]


def _other_ids(edges: EdgeTable) -> list[str]:
    """Columns such as node1_string_id beside node1, which only give an end a second name."""

    def renames(name: str, end: str) -> bool:
        if name in edges.ends or not (key(name).startswith(key(end).lstrip("#")) or is_called_after(name, end)):
            return False
        both = edges.table.cells[[name, end]].drop_duplicates()
        return both[name].is_unique and both[end].is_unique and key(name).endswith(("id", "name", "label"))

    return [name for name in edges.table.cells if any(renames(name, end) for end in edges.ends)]


def _by_table(edges: Table, nodes: list[NodeTable], of_nodes: list[str], request: Request) -> tuple[Request, Request]:
    """The request without the saved targets that are not there; and also without those of the nodes.

    Of two columns with one name, that of the nodes is meant unless it is a flow.
    """
    both = str(edges.path) + "".join(f", with {one.table.path}," for one in nodes)
    for name in request.named_columns:
        find_column(name, [*edges.cells, *of_nodes, *request.joined], both)
    held = set(map(key, [*edges.cells, *of_nodes]))
    if saved := request.saved:
        request = request.without_targets(name for name in saved.targets if key(name) not in held)
        request = replace(request, flows=tuple(n for n in request.flows if key(n) in held or not saved.predicts(n)))
    where = both if nodes else f"No node table was given with `nodes=`, and {both}"
    names = [find_column(name, [*edges.cells, *of_nodes], where) for name in request.targets]
    return request, request.without_targets(n for n in names if key(n) in map(key, of_nodes) and not request.is_flow(n))


def _read_edges(edges: EdgeTable, nodes: Numbering, request: Request) -> Dataset:
    table = edges.table
    stated, types = (
        None,
        set(table.sample("Type")) if "Type" in table.cells and not request.settles("Type", 1) else None,
    )
    if types in ({"Directed"}, {"Undirected"}):  # as Gephi writes it
        stated, table = types == {"Directed"}, table.without("Type")
    flows = list(dict.fromkeys(find_column(name, table.cells, table.path) for name in request.flows))
    names = [find_column(name, table.cells, table.path) for name in request.targets]
    targets = [
        flow_target(name, read_quantity(table, name, gaps=True), nodes.ends, request, table.where)
        if name in flows
        else replace(read_target(table, name, request), rank=PAIRS)
        for name in names
    ]
    table = table.without(*{*names, *filter(request.ignores, table.cells)})
    flows = [name for name in flows if name in table.cells]
    values = torch.tensor(np.stack([read_quantity(table, name) for name in flows], axis=1)) if flows else None
    weight = next(
        (n for n in table.cells if WEIGHT.fullmatch(key(n)) and n not in flows and not request.settles(n, 1)), None
    )
    weights, rest = weight and read_weights(table, weight), table.without(*flows, *filter(None, [weight]))
    pairs = Pairs(nodes.ends, read_attributes(rest, request.at(1)), weights, values)
    data = graph_of(pairs, nodes.ids, request, table.where, stated)
    if request.directed is None and any(title.lower().startswith("# directed") for title in table.titles):
        is_mirrored = data.complex.dropped.get("repeats", 0) >= data.count(1)  # SNAP calls such lists directed too
        directed = data.directed or not is_mirrored
        data = replace(data, directed=directed, schema=replace(data.schema, directed=directed))
    return replace(
        data,
        target=Target.joint(targets) if targets else None,
        notes=(*data.notes, *category_notes(rest, pairs.columns.categorical)),
        flow_names=tuple(flows),
        roles={"weight": weight} if weight else {},
    )


def _with_target_of_graphs(data: Dataset, graphs: Graphs) -> Dataset:
    """A column that repeats one value throughout each graph is a label of whole graphs."""
    target = data.target
    if target is None or target.oriented or len(graphs.names) < 2:
        return data
    owners, rows = data.owners(target.rank), np.full(len(graphs.names), -1)
    rows[owners] = np.arange(len(owners))

    def varies(one: Target) -> bool:
        labels = pd.factorize(one.labels)[0]
        return bool((labels != labels[rows[owners]]).any())

    if varying := list(filter(varies, data.targets)):
        for one in data.targets:
            if one not in varying and one.labels.nunique() > 1:
                require_same_items(one.on(None, rows), varying[0])
        return data
    note = "{!r} has one value throughout each graph, so it is predicted for whole graphs."
    notes = [note.format(one.name) for one in data.targets]
    return replace(data, target=target.on(None, rows), notes=(*data.notes, *notes))
