"""Degrees, components and homophily, each in time linear in the size of a complex."""

from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from cocycle.ops import Pattern
from cocycle.ops.pattern import Indices
from cocycle.topology import Complex
from cocycle.topology.structure import ORIENTED


def spread(values: NDArray[Any]) -> dict[str, float] | None:
    if not len(values):
        return None
    least, most = values.min().item(), values.max().item()
    return {"min": least, "median": float(np.median(values)), "mean": float(values.mean()), "max": most}


def degrees(K: Complex) -> Indices:
    """The number of edges, or hyperedges, at each node."""
    return np.bincount(K.structure.members(1).columns, minlength=K.count(0))


def component_sizes(K: Complex) -> Indices:
    """Nodes are connected through the cells of any rank."""
    from scipy.sparse.csgraph import connected_components

    nodes, ranks = K.count(0), K.structure.cells[: 1 if K.domain in ORIENTED else None]  # there, edges bound all
    members = np.concatenate([cells.columns for cells in ranks])
    firsts = np.concatenate([cells.columns[cells.indptr[cells.rows]] for cells in ranks])
    stars = scipy.sparse.csr_array((np.ones(len(members), bool), (firsts, members)), (nodes, nodes))
    return np.bincount(connected_components(stars, directed=False)[1])


def homophily(edges: Pattern, classes: Indices) -> dict[str, float | None] | None:
    """How often neighbours share a class, given each node's class or −1.

    ``edge`` is the chance that a member of an edge, or hyperedge, has the class of another member drawn at random.
    ``adjusted`` is 0 where that is as by chance, and 1 at most (Platonov et al., 2023). Only labelled members count.
    """
    known = classes[edges.columns] >= 0
    rows, members = edges.rows[known], classes[edges.columns[known]]
    sizes = np.bincount(rows, minlength=edges.shape[0])
    rows, members = rows[sizes[rows] > 1], members[sizes[rows] > 1]
    if not len(rows):
        return None
    alike = scipy.sparse.csr_array((np.ones(len(rows)), (rows, members))).tocoo()
    same = float((alike.data * (alike.data - 1) / (sizes[alike.row] - 1)).sum() / len(rows))
    chance = float(np.square(np.bincount(members) / len(rows)).sum())
    return {"edge": same, "adjusted": (same - chance) / (1 - chance) if chance < 1 else None}
