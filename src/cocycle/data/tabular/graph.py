"""Graphs or hypergraphs from a table of edges or incidences and, optionally, a table of nodes."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from cocycle.data.attributes import key
from cocycle.data.dataset import Dataset
from cocycle.data.request import Request
from cocycle.data.table import Table, TableSource
from cocycle.data.table.columns import find_column, read_attributes
from cocycle.data.table.spellings import category_notes
from cocycle.data.tabular.bare_edges import read_bare_edges
from cocycle.data.tabular.edge_header import WEIGHT, EdgeTable, name_columns
from cocycle.data.tabular.edge_values import read_edge_target, read_flows, read_weights
from cocycle.data.tabular.incidences import read_incidences
from cocycle.data.tabular.node_header import name_node_columns
from cocycle.data.tabular.nodes import with_node_columns
from cocycle.data.tabular.numbering import Graphs, Numbering, number_nodes
from cocycle.data.tabular.wide import read_wide
from cocycle.data.target import Target, require_same_items
from cocycle.errors import InputError
from cocycle.topology.constructors import simple_graph
from cocycle.topology.simplify import Simplified


def read_csv_graph(source: TableSource, request: Request) -> Dataset:
    edges, nodes, roles = _read_tables(source, request)
    pa.default_memory_pool().release_unused()  # the text of the ids, which is most of the memory
    for_edges = request.without_targets(_targets_of_nodes(edges.table, nodes.table, request))
    data = (_read_edges if edges.hyperedge is None else read_incidences)(edges, nodes, for_edges)
    notes = (*edges.table.notes, *nodes.notes, *data.notes)
    data = replace(data, name=edges.table.path.name, notes=notes, roles=roles | {**data.roles})
    if nodes.graphs is not None:
        K = replace(data.complex, structure=data.complex.structure.regrouped(nodes.graphs.sizes))
        data = replace(data, complex=K, names=nodes.graphs.names, keys=(roles["complex"],))
    if nodes.table is not None:
        data = with_node_columns(data, nodes.table, request.without_targets(filter(request.is_flow, for_edges.targets)))
    return data if nodes.graphs is None else _with_target_of_graphs(data, nodes.graphs)


def _read_tables(source: TableSource, request: Request) -> tuple[EdgeTable, Numbering, dict[str, str]]:
    """The edges without their columns of ids, the nodes that those give, and what each such column was."""
    listed = graph = encoded = None
    if bare := read_bare_edges(source, request):
        edges, encoded = bare
    else:
        table = request.table(source)
        if request.nodes is not None:
            of_nodes = request.table(request.nodes[0], "nodes")
            listed = name_node_columns(of_nodes, table.cells.iloc[1:], request)
            graph = listed.graph
        if wide := read_wide(table, request):
            edges, encoded = wide
        else:
            edges = name_columns(table, listed and listed.candidates(), request, graphs_known=graph is not None)
    nodes = number_nodes(edges, listed, encoded)
    if not len(nodes.ids) or (edges.hyperedge is not None and not len(nodes.ends)):
        raise InputError(f"{edges.table.path} is empty below its header, but should have a row for each edge.")
    if edges.guessed and listed is None and not edges.graph and nodes.ends[:, 0].max() < nodes.ends[:, 1].min():
        hint = "No id is in both columns. If one holds groups of nodes, name it with `hyperedge=`."
        edges = edges._replace(table=edges.table.noting(hint))
    counters = [name for name in edges.counters if not request.settles(name, 1)]
    roles = {
        "edge ends" if edges.hyperedge is None else "member": ", ".join(edges.ends),
        "hyperedge": edges.hyperedge,
        "node id": "the row numbers" if nodes.id_column == "" else nodes.id_column,
        "complex": edges.graph or graph,
        "left out": ", ".join(filter(None, counters)),
    }
    rest = edges.table.only(*(name for name in edges.table.cells if name not in (*edges.ends, edges.graph, *counters)))
    return (
        edges._replace(table=replace(rest, whole=rest.cells)),
        nodes,
        {role: column for role, column in roles.items() if column},
    )


def _targets_of_nodes(edges: Table, nodes: Table | None, request: Request) -> list[str]:
    """Of two columns with one name, that of the nodes is meant unless it is a flow."""
    of_nodes = [] if nodes is None else list(nodes.cells)
    both = str(edges.path) if nodes is None else f"{edges.path}, with {nodes.path},"
    for name in request.named_columns:
        find_column(name, [*edges.cells, *of_nodes, *request.joined], both)
    where = both if nodes else f"No node table was given with `nodes=`, and {both}"
    names = [find_column(name, [*edges.cells, *of_nodes], where) for name in request.targets]
    return [name for name in names if key(name) in map(key, of_nodes) and not request.is_flow(name)]


def _read_edges(edges: EdgeTable, nodes: Numbering, request: Request) -> Dataset:
    table = edges.table
    simple = Simplified(nodes.ends, len(nodes.ids), table.where)
    K, target, roles = simple_graph(simple, nodes.ids), None, {}
    flows = list(dict.fromkeys(find_column(name, table.cells, table.path) for name in request.flows))
    if names := [find_column(name, table.cells, table.path) for name in request.targets]:
        target = Target.joint([read_edge_target(table, name, simple, request) for name in names])
        table = table.without(*names)
    table = table.without(*filter(request.ignores, table.cells))
    if flows := [name for name in flows if name in table.cells]:
        K, table = replace(K, flows={1: read_flows(table, flows, simple, request.merge)}), table.without(*flows)
    if weight := table.column_like(WEIGHT):
        K = replace(K, weights={1: simple.merge("weights", read_weights(table, weight), request.merge)})
        table, roles = table.without(weight), {"weight": weight}
    attributes = read_attributes(table, request).on_edges(simple, request.merge)
    notes = tuple(category_notes(table, attributes.categorical))
    return Dataset(K, {1: attributes}, target, notes=notes, flow_names=tuple(flows), roles=roles)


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
