"""From the rows of an edge list, in any format, to a data set."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from cocycle.data.dataset import Dataset
from cocycle.data.pairs import COUNT, Pairs, along_edges
from cocycle.data.schema import Schema
from cocycle.data.target import Target
from cocycle.errors import InputError
from cocycle.ops.pattern import Indices
from cocycle.topology.constructors import simple_graph
from cocycle.topology.simplify import Simplified

__all__ = ["Colouring", "Pairs", "flow_target", "graph_of", "with_node_kinds"]

MERGED = (
    "Rows that join the same two nodes are one edge, with the sum of their weights and flows, the mean of other "
    "numbers, the latest date and the most frequent category. `merge=` sets another rule."
)
FEWEST_TELLING = 10  # fewer edges may have no node at both ends by chance
FEWEST_CYCLES = 20  # that so many are all even is a chance of one in a million
FIRST_EDGES = 100_000


class Colouring(NamedTuple):
    """Each node's connected component, and its side in it, such that every edge joins the two sides."""

    components: Indices
    sides: NDArray[np.int8]

    @classmethod
    def of(cls, ends: Indices, nodes: int) -> "Colouring | None":
        """None if there is an odd cycle. Only then is a node connected to its copy in the double cover."""
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        if len(ends) > FIRST_EDGES and cls.of(ends[:FIRST_EDGES], nodes) is None:
            return None
        arcs = ends.ravel(), ends[:, ::-1].ravel() + nodes
        cover = coo_array((np.ones(ends.size, bool), arcs), (2 * nodes, 2 * nodes))
        own, copy = connected_components(cover, directed=False)[1].reshape(2, nodes)
        if (own == copy).any():
            return None
        return cls(pd.factorize(np.minimum(own, copy))[0], (own > copy).astype(np.int8))

    def is_telling(self, edges: int) -> bool:
        """Whether a graph of so many distinct edges has too many cycles to have two sides by accident."""
        return bool(edges - len(self.sides) + self.components.max(initial=-1) + 1 >= FEWEST_CYCLES)


def graph_of(
    pairs: Pairs, ids: NDArray[Any] | int, request: Schema, describe: Callable[[int], str], directed: bool | None = None
) -> Dataset:
    """The simple graph of some rows, which it keeps.

    Parameters
    ----------
    ids
        Those of the nodes, or their number.
    describe
        Names a row in a message.
    directed
        What the format says, if anything. The request overrides it.
    """
    nodes, given = (ids, None) if isinstance(ids, int) else (len(ids), ids)
    simple = Simplified(pairs.ends, nodes, describe)
    ignored = list(filter(request.ignores, pairs.columns.names))
    used = replace(pairs, columns=pairs.columns.without(ignored))
    said = directed if request.directed is None else request.directed
    directed = used.is_directed(simple) if said is None else said
    counted = bool(request.kind_of(COUNT) or used.columns.dates)
    K, columns = used.merged(simple_graph(simple, given), simple, request.merge, directed, counted)
    if ignored:  # to be found, and then left out, with those of other ranks
        columns = columns.beside(pairs.columns.only(ignored).take(simple.first))
    has_values = used.columns.names or pairs.weights is not None or pairs.flows is not None
    is_merged = has_values and "repeats" in simple.dropped and (directed or not used.is_mirrored(simple))
    notes = (MERGED,) if is_merged and request.merge is None else ()
    schema = Schema(merge=request.merge, directed=said)
    return Dataset(K, {1: columns}, notes=notes, pairs=pairs, directed=directed, schema=schema)


def flow_target(
    name: str, values: NDArray[Any], ends: Indices, request: Schema, describe: Callable[[int], str]
) -> Target:
    """From a value for each row to one along each edge. Any other target of an edge list has the rank `PAIRS`."""
    simple = Simplified(ends, int(ends.max(initial=0)) + 1, describe)
    along = along_edges(torch.tensor(values)[:, None], simple)
    flow = simple.merge(f"flows {name!r} (which change sign with direction)", along, request.merge)
    return replace(Target.of(flow, name, 1, categorical=False), oriented=True)


def with_node_kinds(data: Dataset, bipartite: bool | None) -> Dataset:
    """One graph has two kinds of node if no source is ever a target. If it is said to, rows may go either way."""
    if bipartite is False or data.node_kinds is not None or data.pairs is None:
        return data
    sources, targets = data.pairs.ends.T
    if not bipartite and (
        len(data) > 1 or data.count(1) < FEWEST_TELLING or np.isin(sources[:10_000], targets[:10_000]).any()
    ):
        return data
    kinds = np.zeros(data.count(0), np.int8)
    kinds[targets] = 1
    if not kinds[sources].any():
        telling = bipartite or (1 < kinds.sum() < data.count(0) - 1 and 2 * data.count(1) > data.count(0))
        return replace(data, node_kinds=kinds) if telling else data
    if not bipartite:
        return data
    colouring, simple = Colouring.of(data.pairs.ends, data.count(0)), Simplified(data.pairs.ends, data.count(0), str)
    if colouring is None or not (colouring.is_telling(data.count(1)) or simple.ways.all()):
        raise InputError(
            f"In {data.name}, the node {data.complex.ids[sources[kinds[sources].argmax()]]} is both a source and a "
            "target. With `bipartite=True`, or for a model that was trained on two kinds of node, each edge must go "
            "from a node of the first kind to one of the second."
        )
    kinds[:] = 0
    kinds[(first := data.pairs.ends[np.unique(data.edge_of_pairs, return_index=True)[1]])[:, 1]] = 1
    if kinds[first[:, 0]].any():  # the order of the rows does not tell, so the kinds must not depend on it
        components, sides = colouring
        last = np.argsort(data.complex.ids.astype(str))[::-1]
        kinds = sides ^ sides[last[np.unique(components[last], return_index=True)[1]]][components]
    return replace(data, node_kinds=kinds)
