"""From the rows of an edge list, in any format, to a data set."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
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

__all__ = ["Pairs", "flow_target", "graph_of", "with_node_kinds"]

MERGED = (
    "Rows that join the same two nodes are one edge, with the sum of their weights and flows, the mean of other "
    "numbers, the latest date and the most frequent category. `merge=` sets another rule."
)
FEWEST_TELLING = 10  # fewer edges may have no node at both ends by chance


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
    directed = directed if request.directed is None else request.directed
    directed = used.is_directed(simple) if directed is None else directed
    counted = bool(request.kind_of(COUNT) or used.columns.dates)
    K, columns = used.merged(simple_graph(simple, given), simple, request.merge, directed, counted)
    if ignored:  # to be found, and then left out, with those of other ranks
        columns = columns.beside(pairs.columns.only(ignored).take(simple.first))
    has_values = used.columns.names or pairs.weights is not None or pairs.flows is not None
    is_merged = has_values and "repeats" in simple.dropped and (directed or not used.is_mirrored(simple))
    notes = (MERGED,) if is_merged and request.merge is None else ()
    return Dataset(K, {1: columns}, notes=notes, pairs=pairs, directed=directed, schema=Schema(merge=request.merge))


def flow_target(
    name: str, values: NDArray[Any], ends: Indices, request: Schema, describe: Callable[[int], str]
) -> Target:
    """From a value for each row to one along each edge. Any other target of an edge list has the rank `PAIRS`."""
    simple = Simplified(ends, int(ends.max(initial=0)) + 1, describe)
    along = along_edges(torch.tensor(values)[:, None], simple)
    flow = simple.merge(f"flows {name!r} (which change sign with direction)", along, request.merge)
    return replace(Target.of(flow, name, 1, categorical=False), oriented=True)


def with_node_kinds(data: Dataset, bipartite: bool | None) -> Dataset:
    """One graph has two kinds of node if no source is ever a target."""
    if bipartite is False or data.node_kinds is not None or data.pairs is None:
        return data
    sources, targets = data.pairs.ends.T
    if not bipartite and (
        len(data) > 1 or data.count(1) < FEWEST_TELLING or np.isin(sources[:999], targets[:999]).any()
    ):
        return data
    kinds = np.zeros(data.count(0), np.int8)
    kinds[targets] = 1
    if not kinds[sources].any():
        telling = bipartite or (1 < kinds.sum() < data.count(0) - 1 and 2 * data.count(1) > data.count(0))
        return replace(data, node_kinds=kinds) if telling else data
    if bipartite:
        raise InputError(
            f"In {data.name}, the node {data.complex.ids[sources[kinds[sources].argmax()]]} is both a source and a "
            "target. With `bipartite=True`, or for a model that was trained on two kinds of node, each edge must go "
            "from a node of the first kind to one of the second."
        )
    return data
