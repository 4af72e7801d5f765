"""The lifting of any domain to a combinatorial complex."""

import numpy as np
import torch

from cocycle.topology.complex import Complex
from cocycle.topology.lift.data import KINDS, keeping
from cocycle.topology.lift.simplicial import cliques, simplices
from cocycle.topology.limits import MAX_CELLS
from cocycle.topology.rows import node_sets, take
from cocycle.topology.structure import Domain


def combinatorial(K: Complex, max_cells: int = MAX_CELLS) -> Complex:
    """A combinatorial complex of rank 2.

    A graph gives its edges and triangles, and another complex its own cells of ranks 1 and 2. A hypergraph
    gives the pairs within hyperedges, and then the hyperedges of 3 nodes or more, which keep their data.

    >>> from cocycle import hypergraph
    >>> K = combinatorial(hypergraph([(0, 1, 2), (2, 3)]))
    >>> K.cells(1), K.cells(2)
    ([(0, 1), (0, 2), (1, 2), (2, 3)], [(0, 1, 2)])
    """
    if K.domain == Domain.HYPERGRAPH:
        return _of_hypergraph(K, max_cells)
    K = cliques(K, 2, max_cells) if K.domain == Domain.GRAPH else K
    cells = [node_sets(K.structure, rank) for rank in (1, 2)]
    return keeping(K, K.structure.with_cells(Domain.COMBINATORIAL, cells), up_to=2)


def _of_hypergraph(K: Complex, max_cells: int) -> Complex:
    pairs, hyperedges = simplices(K, 1, max_cells).structure.members(1), K.structure.members(1)
    large = np.flatnonzero(hyperedges.sizes >= 3)
    data = {kind: {2: getattr(K, kind)[1][torch.from_numpy(large)]} for kind in KINDS if 1 in getattr(K, kind)}
    return keeping(K, K.structure.with_cells(Domain.COMBINATORIAL, [pairs, take(hyperedges, large)]), 0, **data)
