"""Invariant structures: the connected pieces of a graph on which neighbours' coordinates agree best."""

from typing import NamedTuple

import numpy as np
import scipy.sparse
from jaxtyping import Float
from torch import Tensor

from cocycle.errors import require
from cocycle.ops.pattern import Indices
from cocycle.topology import Complex


class Invariant(NamedTuple):
    """``graph`` is a position in the batch, and ``nodes`` are positions among all its nodes.

    The subgraph carries the user's ids and data, and ``error`` is the mean over its nodes.
    """

    graph: int
    nodes: Indices
    subgraph: Complex
    error: float


def invariant_structures(
    K: Complex, errors: Float[Tensor, " nodes"], keep: int = 10, smallest: int = 3
) -> list[Invariant]:
    """The components, of ``smallest`` nodes or more, that each graph's ``keep`` nodes of least error induce.

    They come in order of error, and may be none. Ties go to the earlier node, and an error of NaN is never kept.

    >>> import torch, cocycle
    >>> path = cocycle.graph(list(zip("abcde", "bcdef")))
    >>> (found,) = invariant_structures(path, torch.tensor([0.0, 9, 1, 2, 3, 9]), keep=4)
    >>> found.subgraph.cells(1), found.error
    ([('c', 'd'), ('d', 'e')], 2.0)
    """
    require_sizes(keep, smallest)
    require(errors.shape == (K.count(0),), "The shape of the errors", tuple(errors.shape), f"({K.count(0)},)")
    values = errors.cpu().double().numpy(force=True)
    starts, graphs = K.structure.starts(0), K.membership().pattern.rows
    order = np.lexsort((values, graphs))
    kept = np.zeros(len(values), bool)
    kept[order] = (np.arange(len(values)) - starts[graphs] < keep) & ~np.isnan(values[order])

    nodes, edges = np.flatnonzero(kept), np.flatnonzero(kept[K.edges].all(1))
    ends = np.searchsorted(nodes, K.edges[edges])
    links = scipy.sparse.coo_array((np.ones(len(ends)), tuple(ends.T)), (len(nodes), len(nodes)))
    count, piece = scipy.sparse.csgraph.connected_components(links, directed=False)
    found = []
    for members, inner in zip(_groups(nodes, piece, count), _groups(edges, piece[ends[:, 0]], count), strict=True):
        if len(members) >= smallest:
            graph, shift = int(graphs[members[0]]), K.structure.starts(1)
            subgraph = K[graph].subgraph(inner - shift[graph], members - starts[graph])
            found.append(Invariant(graph, members, subgraph, float(values[members].mean())))
    return sorted(found, key=lambda structure: structure.error)


def require_sizes(keep: int, smallest: int) -> None:
    require(smallest >= 1, "smallest", smallest, "at least 1")
    require(keep >= smallest, "keep", keep, f"no less than smallest, the fewest nodes of a structure ({smallest})")


def _groups(items: Indices, labels: Indices, count: int) -> list[Indices]:
    order = np.argsort(labels, kind="stable")
    return np.split(items[order], np.searchsorted(labels[order], np.arange(1, count)))
