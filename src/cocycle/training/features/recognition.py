"""Whether a complex is the one that a model was trained on, though it may have grown, shrunk or been reordered."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
from torch import Tensor

from cocycle.ops import Operator
from cocycle.ops.pattern import Indices
from cocycle.topology import Complex
from cocycle.topology.structure import ORIENTED
from cocycle.training.metrics import Array

PROBES, FEWEST_FOUND = 1000, 20
SAME_GRAPH = 0.75  # the share of the probes that must be found unchanged


def written_ids(K: Complex) -> pd.Index:
    """The nodes' ids as a saved model keeps them. Two may be alike, as 1 and "1" are."""
    return pd.Index(list(map(str, K.ids.tolist())), dtype=object)


@dataclass(frozen=True)
class Probes:
    """Some nodes by id. Ids alone do not tell graphs apart, so each has a neighbour's and a checksum of its features.

    A node with no neighbour has its own id.
    """

    ids: list[str]
    neighbours: list[str]
    sums: list[float]

    @classmethod
    def of(cls, K: Complex, ids: pd.Index, nodes: Indices, x: Tensor | None = None) -> Probes:
        probes = np.random.default_rng(0).permutation(nodes)[:PROBES]
        members = _members(K)
        cells, sizes, neighbours = members[:, probes].tocsc(), np.diff(members.indptr), probes.copy()
        for number, probe in enumerate(probes):
            own = cells.indices[cells.indptr[number] : cells.indptr[number + 1]]
            if len(own := own[sizes[own] > 1]):  # the smallest cell is the least likely to be shared by chance
                first, second = members.indices[members.indptr[own[sizes[own].argmin()]] :][:2]
                neighbours[number] = second if first == probe else first
        return cls(ids[probes].tolist(), ids[neighbours].tolist(), _sums(x, probes).tolist())

    def recognise(self, K: Complex, ids: pd.Index, x: Tensor | None = None) -> bool:
        if len(K) > 1 or ids.has_duplicates:
            return False
        probes, neighbours = ids.get_indexer(self.ids), ids.get_indexer(self.neighbours)
        found = (probes >= 0) & (neighbours >= 0)
        probes, neighbours, members = probes[found], neighbours[found], _members(K)
        joined = (members[:, probes].multiply(members[:, neighbours]).sum(axis=0) > 0) | (probes == neighbours)
        unchanged = joined & np.isclose(_sums(x, probes), np.array(self.sums)[found], rtol=1e-4, atol=1e-4)
        return bool(found.sum() >= min(FEWEST_FOUND, len(found) / 2) and unchanged.mean() >= SAME_GRAPH)


def _members(K: Complex) -> Any:
    """A row of nodes for each edge or, where there are no edges, for each cell."""
    ranks = [1] if K.domain in ORIENTED else range(1, K.rank + 1)
    return scipy.sparse.vstack([Operator(K.structure.members(rank)).to_scipy() for rank in ranks], format="csr")


def _sums(x: Tensor | None, rows: Indices) -> Array:
    return np.zeros(len(rows)) if x is None else x.numpy(force=True)[rows] @ np.cos(np.arange(x.shape[1]))
