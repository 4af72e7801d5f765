"""Data sets from nodes and edges with attributes, as the graph formats and the graph libraries all hold them."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from cocycle.data.attributes import key
from cocycle.data.dataset import Dataset
from cocycle.data.edges import Pairs, flow_target, graph_of
from cocycle.data.formats.hypergraphs import from_incidences
from cocycle.data.formats.records import Given, Records, pop_targets
from cocycle.data.request import Request
from cocycle.data.schema import Schema
from cocycle.data.target import PAIRS, Target
from cocycle.errors import InputError
from cocycle.ops.pattern import Indices, offsets
from cocycle.topology import Complex

Cells = Sequence[Sequence[Given]]  # the attributes of each rank's cells
_UNREAD = ("name", "node_default", "edge_default")  # of a whole graph


@dataclass(frozen=True)
class Listing:
    """Each node's id and each edge's nodes, with their attributes; ``whole`` has those of the graph itself.

    ``directed`` is what the source says of all the edges, or of each; ``kinds`` is 0 or 1 for each node.
    """

    nodes: Sequence[tuple[Hashable, Given]]
    edges: Sequence[tuple[tuple[Hashable, ...], Given]]
    whole: Given = field(default_factory=dict)
    directed: bool | list[bool] | None = None
    hyperedges: bool = False
    id: str | None = None
    kinds: Any = None

    @classmethod
    def of(cls, G: Any, name: str | None = None) -> Listing:
        """From a graph of NetworkX."""
        edges = [((u, v), given) for u, v, given in G.edges(data=True)]
        return cls(list(G.nodes(data=True)), edges, G.graph, G.is_directed(), id=name)

    def named_by(self, attribute: str, request: Request, optional: bool = False) -> Listing:
        """With an attribute as the nodes' ids, if it tells them apart.

        If that is ``optional``, ``keep=`` declines it, and so do the models that were saved without a schema.
        """
        names = {node: given.get(attribute) for node, given in self.nodes}
        distinct = len({name for name in names.values() if name and isinstance(name, str)}) == len(self.nodes)
        is_old = request.saved is not None and request.saved.merge == "same"
        distinct = distinct and all(end in names for ends, _ in self.edges for end in ends)  # else `numbered` refuses
        if not distinct or (optional and (request.keeps(attribute) or is_old)):
            return self
        gone = {} if request.settles(attribute, 0) else {attribute: None}
        nodes = [(names[node], {**given, **gone}) for node, given in self.nodes]
        return replace(self, nodes=nodes, edges=[(tuple(map(names.get, ends)), given) for ends, given in self.edges])

    def numbered(self, name: str) -> tuple[NDArray[Any], Indices]:
        """The ids of the nodes, and the numbers of the edges' nodes, one edge after another."""
        numbers: dict[Hashable, int] = {}
        for number, (node, _) in enumerate(self.nodes):
            if numbers.setdefault(node, number) != number:
                raise InputError(f"{name} lists the node {node!r} twice. Give each node its own id.")
        try:
            members = [numbers[node] for node in chain.from_iterable(ends for ends, _ in self.edges)]
        except KeyError as error:
            raise InputError(
                f"{name} has an edge at {error.args[0]!r}, but lists no such node. Add it, or remove the edge."
            ) from error
        return np.fromiter(numbers, object), np.array(members, np.int64)


def read_listings(listings: Sequence[Listing], name: str, request: Request) -> Dataset:
    """Many graphs are read in one pass, so that each column has one kind in them all."""
    numbered = [listing.numbered(name if len(listings) == 1 else f"{listing.id} in {name}") for listing in listings]
    sizes = np.array([[len(listing.nodes), len(listing.edges)] for listing in listings])
    ids = np.concatenate([own for own, _ in numbered])
    members = np.concatenate([some + start for (_, some), start in zip(numbered, offsets(sizes[:, 0]), strict=False)])
    cells = [[given for listing in listings for _, given in getattr(listing, part)] for part in ("nodes", "edges")]
    owners = [np.repeat(np.arange(len(listings)), counts) for counts in sizes.T]
    wholes = [listing.whole for listing in listings]
    if any(listing.hyperedges for listing in listings):
        widths = [len(nodes) for listing in listings for nodes, _ in listing.edges]
        K = from_incidences(members, np.repeat(np.arange(len(widths)), widths), (len(widths), len(ids)), ids)
        K = replace(K, structure=replace(K.structure, counts=sizes))
        return attributed_complex(K, cells, wholes, name, request)
    ends, said = members.reshape(-1, 2), [listing.directed for listing in listings]
    directed = any(map(np.any, said)) if any(each is not None for each in said) else None
    if (
        directed and request.directed is not False and not request.flows
    ):  # among arcs, an undirected edge goes both ways
        arcs = [np.full(count, each is None or each, bool) for each, count in zip(said, sizes[:, 1], strict=True)]
        back = np.flatnonzero(~np.concatenate(arcs) & (ends[:, 0] != ends[:, 1]))
        ends, owners[1] = np.concatenate([ends, ends[back, ::-1]]), np.append(owners[1], owners[1][back])
        cells[1] += [cells[1][row] for row in back]
    records = _records(cells, owners, wholes, ("node", "edge"), name, request)
    data, targets = _graph(ends, ids, directed, records, name, request)
    K = replace(data.complex, structure=data.complex.structure.regrouped(sizes[:, 0]))
    data = _finished(replace(data, complex=K), records, targets)
    kinds = listings[0].kinds if len(listings) == 1 else None
    kinds = data.columns_of(0).numbers.get("bipartite") if kinds is None else kinds  # as NetworkX marks them
    if kinds is None or request.bipartite is False or not np.isin(kinds, (0, 1)).all():
        return data
    kinds = np.asarray(kinds, np.int8)
    return replace(data, node_kinds=kinds) if len(ends) and np.diff(kinds[ends]).all() else data


def attributed_complex(
    K: Complex, cells: Cells, wholes: Sequence[Given], name: str, request: Request, weight: str = "weight"
) -> Dataset:
    """Complexes with the attributes of each rank, in the order of their cells."""
    if request.flows:
        raise InputError(f"`flows=` goes with the edges of a graph, but {name} is of the {K.domain} domain.")
    data, ranks = Dataset(K, name=name), range(len(cells))
    records = _records(cells, list(map(data.owners, ranks)), wholes, list(map(data.level, ranks)), name, request)
    targets = pop_targets(records, request.targets, name)
    weights, roles = records[1].pop_weights(weight) if 1 in records else (None, {})
    K = replace(K, weights={} if weights is None else {1: weights.float()})
    return _finished(replace(data, complex=K, roles=roles), records, targets)


def _records(
    cells: Cells, owners: Sequence[Indices], wholes: Sequence[Given], kinds: Sequence[str], name: str, request: Request
) -> dict[int | None, Records]:
    wholes = [{k: v for k, v in whole.items() if k not in _UNREAD or request.settles(k, None)} for whole in wholes]
    ranks = [*zip(cells, owners, kinds, range(len(cells)), strict=True), (wholes, range(len(wholes)), "graph", None)]
    return {rank: Records(some, owner, kind, rank, name, request) for some, owner, kind, rank in ranks}


def _graph(
    ends: Indices, ids: Any, directed: bool | None, records: dict[int | None, Records], name: str, request: Request
) -> tuple[Dataset, list[Target]]:
    """The records of the edges are taken out, and become the columns of the rows."""

    def describe(row: int) -> str:
        return f"edge {row + 1} {tuple(ids[ends[row]])}"

    edges, saved = records[1], request.saved or Schema()
    wanted = [flow for flow in request.flows if key(flow) in map(key, edges.columns) or not saved.predicts(flow)]
    flows = {flow: edges.pop_flow(flow) for flow in wanted}
    oriented = [flow for flow in flows if request.predicts(flow) or saved.predicts(flow)]
    targets = [flow_target(flow, flows.pop(flow), ends, request, describe) for flow in oriented]
    for target in pop_targets(records, request.without_targets(oriented).targets, name):
        targets.append(target.on(PAIRS, np.arange(len(ends))) if target.rank == 1 else target)
    weights, roles = records.pop(1).pop_weights()
    stacked = torch.tensor(np.stack(list(flows.values()), axis=1)) if flows else None
    data = graph_of(Pairs(ends, edges.attributes(), weights, stacked), ids, request, describe, directed)
    return replace(data, name=name, roles=roles, flow_names=tuple(flows), notes=tuple(edges.notes)), targets


def _finished(data: Dataset, records: Mapping[int | None, Records], targets: Sequence[Target]) -> Dataset:
    data = data.with_columns({rank: some.attributes() for rank, some in records.items()})
    notes = [note for rank, some in records.items() if rank is not None for note in some.notes]
    return replace(data, target=Target.joint(targets) if targets else None, notes=(*data.notes, *notes))
