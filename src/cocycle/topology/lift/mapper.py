"""Clusters of nodes for pooling, by Mapper (Singh, Mémoli and Carlsson, 2007) on PageRank."""

import numpy as np
import scipy.sparse

from cocycle.errors import require
from cocycle.ops import Pattern
from cocycle.ops.pattern import Indices
from cocycle.topology.complex import Complex
from cocycle.topology.lift.data import keeping
from cocycle.topology.lift.partitions import components
from cocycle.topology.neighbourhoods import containment
from cocycle.topology.rows import distinct, stack, take
from cocycle.topology.structure import Domain

UNIT = 2**28  # a node's first mass
DAMPING_PERCENT = 85
ROUNDS = 40


def clusters(K: Complex, intervals: int = 4, merge: int = 2) -> Complex:
    """A combinatorial complex of a graph's edges, clusters of nodes at rank 2, and coarser ones at rank 3.

    The edges of each complex are ordered by the PageRank of their ends, and covered by ``intervals``
    equal windows that overlap by half. Each connected piece of a window is a cluster; ``merge``
    windows at a time make the coarser ones. Windows hold edges, not nodes as is usual, so that no
    cluster lies inside an edge. Every edge lies in a cluster, and every cluster in a coarser one.
    """
    require(1 <= intervals <= 100, "intervals", intervals, "from 1 to 100")
    require(merge >= 1, "merge", merge, "at least 1")
    level = _quantiles(K, _pagerank(K)[K.edges].sum(axis=1), intervals + 1)
    fine, coarse = (_cover(K, level, intervals, width) for width in (1, min(merge, intervals)))
    # Rank may not fall as cells grow. The nodes of a dropped cell stay in the coarse cell around its holder.
    inner, outer = containment(coarse, fine)
    valid = np.setdiff1d(np.arange(coarse.shape[0]), inner[coarse.sizes[inner] < fine.sizes[outer]])
    cells = [K.structure.members(1), fine, take(coarse, valid)]
    return keeping(K, K.structure.with_cells(Domain.COMBINATORIAL, cells), up_to=1)


def _pagerank(K: Complex) -> Indices:
    """In whole numbers, whose sums do not depend on order: nodes that are alike tie exactly."""
    arcs = K.arcs
    A = scipy.sparse.csr_array((np.ones(arcs.entries, np.int64), arcs.columns, arcs.indptr), arcs.shape)
    mass, degree = np.full(K.count(0), UNIT), np.maximum(arcs.sizes, 1)
    for _ in range(ROUNDS):
        mass = ((100 - DAMPING_PERCENT) * UNIT + DAMPING_PERCENT * (A @ (mass // degree))) // 100
    return mass


def _quantiles(K: Complex, values: Indices, levels: int) -> Indices:
    """Each edge's level, by the share of the edges of its complex that have a lower value."""
    sizes = K.structure.sizes(1)
    owner = np.repeat(np.arange(len(K)), sizes)
    keys = owner * len(values) + np.unique(values, return_inverse=True)[1]
    lower = np.searchsorted(np.sort(keys), keys) - K.structure.starts(1)[owner]
    return lower * levels // sizes[owner]


def _cover(K: Complex, level: Indices, intervals: int, width: int) -> Pattern:
    windows = ((low <= level) & (level <= low + width) for low in range(0, intervals, width))
    return distinct(stack([components(K.edges[window], K.count(0), least=2) for window in windows]))
