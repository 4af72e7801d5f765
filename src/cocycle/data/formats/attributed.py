"""Data sets from nodes and edges with attributes, as GraphML, GML and the graph libraries all hold them."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import torch

from cocycle.data.attributes import Attributes, key
from cocycle.data.dataset import Dataset
from cocycle.data.formats.hypergraphs import from_incidences
from cocycle.data.formats.records import Records, few, pop_targets
from cocycle.data.request import Request
from cocycle.data.table.columns import find_column
from cocycle.data.target import Target
from cocycle.errors import InputError
from cocycle.ops.pattern import Indices
from cocycle.topology import Complex
from cocycle.topology.constructors import simple_graph
from cocycle.topology.simplify import Simplified

Given = Mapping[Any, Any]
UNDIRECTED = "Read the directed edges as undirected."


@dataclass(frozen=True)
class Listing:
    """Each node's id and each edge's nodes, with their attributes; ``whole`` has those of the graph itself."""

    name: str
    nodes: Sequence[tuple[Hashable, Given]]
    edges: Sequence[tuple[tuple[Hashable, ...], Given]]
    whole: Given = field(default_factory=dict)
    notes: Sequence[str] = ()

    def numbered(self) -> tuple[Any, Indices]:
        """The ids of the nodes, and the numbers of the edges' nodes, one edge after another."""
        numbers: dict[Hashable, int] = {}
        for number, (name, _) in enumerate(self.nodes):
            if numbers.setdefault(name, number) != number:
                raise InputError(f"{self.name} lists the node {name!r} twice. Give each node its own id.")
        try:
            members = [numbers[name] for name in chain.from_iterable(ends for ends, _ in self.edges)]
        except KeyError as error:
            raise InputError(
                f"{self.name} has an edge at {error.args[0]!r}, but lists no such node. Add it, or remove the edge."
            ) from error
        return np.fromiter(numbers, object), np.array(members, np.int64)

    def records(self, edge: str) -> dict[int | None, Records]:
        return {
            0: records_of("node", self.name, self.nodes),
            1: records_of(edge, self.name, self.edges),
            None: records_of("graph", self.name, [(self.name, self.whole)]),
        }


def records_of(kind: str, where: str, cells: Sequence[tuple[Any, Given]]) -> Records:
    return Records(kind, where, [name for name, _ in cells], enumerate(given for _, given in cells))


def attributed_graph(listing: Listing, request: Request) -> Dataset:
    """Self-loops are dropped, and the repeats of an edge must agree or be merged, as in a table of edges."""
    ids, members = listing.numbered()
    simple = Simplified(members.reshape(-1, 2), len(ids), lambda row: f"edge {row + 1} {listing.edges[row][0]}")
    records, K, merge = listing.records("edge"), simple_graph(simple, ids), request.merge
    flows = {name: _pop_flow(records[1], name, simple, request) for name in request.flows}
    oriented = list(filter(request.predicts, flows))
    targets = [replace(Target.of(flows.pop(name), name, 1, categorical=False), oriented=True) for name in oriented]
    for target in pop_targets(records, request.without_targets(oriented), listing.name):
        if target.rank == 1 and merge != "first":
            simple.require_same(f"values of {target.name!r}", pd.factorize(target.labels)[0])
        targets.append(target.on(1, simple.first) if target.rank == 1 else target)
    weights, roles = _pop_weights(records[1], request)
    K = replace(
        K,
        weights={} if weights is None else {1: simple.merge("weights", weights, merge)},
        flows={1: torch.stack(list(flows.values()), dim=1).float()} if flows else {},
    )
    numbered = [note for rank in (0, 1) for note in _pop_ids(records[rank], rank, request)]
    attributes = {0: records[0].attributes(), 1: _on_edges(records[1].attributes(), simple, request)}
    notes = (*listing.notes, *numbered, *_notes(records))
    joint = Target.joint(targets) if targets else None
    return Dataset(K, attributes, joint, name=listing.name, notes=notes, flow_names=tuple(flows), roles=roles)


def attributed_hypergraph(listing: Listing, request: Request) -> Dataset:
    ids, members = listing.numbered()
    count = len(listing.edges)
    hyperedges = np.repeat(np.arange(count), [len(nodes) for nodes, _ in listing.edges])
    K = from_incidences(members, hyperedges, (count, len(ids)), ids)
    return attributed_complex(K, listing.records("hyperedge"), request, listing.name, listing.notes)


def attributed_complex(
    K: Complex, records: Mapping[int | None, Records], request: Request, name: str, notes: Sequence[str] = ()
) -> Dataset:
    """A complex with records in the order of its cells. Those of the rank None are of the whole."""
    if request.flows:
        raise InputError(f"`flows=` goes with the edges of a graph, but {name} is of the {K.domain} domain.")
    targets = pop_targets(records, request, name)
    target = Target.joint(targets) if targets else None
    weights, roles = _pop_weights(records[1], request)
    K = replace(K, weights={} if weights is None else {1: weights})
    attributes = {rank: some.attributes() for rank, some in records.items() if rank is not None}
    return Dataset(K, attributes, target, name=name, notes=(*notes, *_notes(records)), roles=roles)


def _on_edges(listed: Attributes, simple: Simplified, request: Request) -> Attributes:
    """The repeats of an edge may differ in the columns that are to be left out."""
    used = listed.without(filter(request.ignores, listed.numeric + listed.categorical))
    ignored = listed.without(used.numeric + used.categorical)
    return used.on_edges(simple, request.merge).beside(ignored.take(simple.first))


def _pop_ids(cells: Records, rank: int, request: Request) -> list[str]:
    """An attribute that only numbers the cells, as igraph, Gephi and Cytoscape write, is no feature."""
    names = [name for name in cells.columns if key(name) in ("id", "suid") and not request.settles(name, rank)]
    names = [name for name in names if len(set(cells.columns[name].values())) == len(cells.ids)]
    for name in names:
        del cells.columns[name]
    return [f"Left out the attribute {name!r}, which only tells the {cells.kind}s apart." for name in names]


def _pop_weights(edges: Records, request: Request) -> tuple[torch.Tensor | None, dict[str, str]]:
    name = next((name for name in edges.columns if key(name) == "weight" and not request.settles(name)), None)
    weights = None if name is None else edges.pop_weights(name)
    return weights, {} if name is None or weights is None else {"weight": name}


def _pop_flow(edges: Records, wanted: str, simple: Simplified, request: Request) -> torch.Tensor:
    """From along source → target to along the stored edge. Only a target may have gaps."""
    name = find_column(wanted, edges.columns, f"The edge list of {edges.where}")
    values = edges.values(name).to_numpy()
    if values.dtype != float or not (request.predicts(name) or np.isfinite(values).all()):
        raise InputError(f"A flow is a number on every edge, but {name!r} in {edges.where} is not. Leave out `flows=`.")
    del edges.columns[name]
    along = torch.from_numpy(np.where(simple.backward, 0 - values, values))
    return simple.merge(f"flows {name!r} (which change sign with direction)", along, request.merge)


def _notes(records: Mapping[int | None, Records]) -> list[str]:
    """The attributes of the whole are never features."""
    notes = [note for rank, some in records.items() if rank is not None for note in some.notes()]
    whole = [name for name in records[None].columns if name != "name"]
    return notes + [f"Left out the attributes of the whole, which only `target=` reads: {few(whole)}."] * bool(whole)
