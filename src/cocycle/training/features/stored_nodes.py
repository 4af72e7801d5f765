"""What models of formats 1 to 3 keep of their training graph: plain tables, keyed by node id."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch

from cocycle.errors import InputError
from cocycle.ops.pattern import Indices
from cocycle.topology import Complex
from cocycle.training.features.propagation import Propagation
from cocycle.training.metrics import Array

PLACING_STEPS = 16


def rows_of(ids: list[str], K: Complex) -> Indices:
    """The node of each stored id, or −1."""
    own = pd.Index(list(map(str, K.ids.tolist())), dtype=object)
    if own.tolist() == ids:
        return np.arange(len(ids))
    rows = own.get_indexer(ids) if own.is_unique else np.full(len(ids), -1)
    if 2 * (found := int((rows >= 0).sum())) < min(len(ids), len(own)):
        raise InputError(
            f"This model is from cocycle 0.3.0 or earlier, and keeps the labels or positions of {len(ids):,} nodes by "
            f"id, such as {ids[0]!r}. This data has {found:,} of those ids once each, so it is another graph. Give the "
            "training graph, or train again for a model that carries over to others."
        )
    return rows


@dataclass(frozen=True, eq=False)
class StoredPositions:
    """Each node's Laplacian ``eigenvectors`` and, from format 3, its ``structural`` encodings."""

    ids: list[str]
    eigenvectors: Array
    structural: Array | None

    def placed(self, K: Complex, G: Complex, nodes: Indices) -> Array:
        """A low eigenvector has ``Sv ≈ v``, which places new nodes among the old. K's nodes are ``nodes`` in G."""
        rows = rows_of(self.ids, K)
        S, old, known = Propagation(G), nodes[rows[rows >= 0]], torch.from_numpy(self.eigenvectors[rows >= 0]).float()
        vectors = known.new_zeros(G.count(0), known.shape[1])
        vectors[old] = known
        for _ in range(PLACING_STEPS if len(old) < len(nodes) else 0):
            vectors = S @ vectors
            vectors[old] = known
        return vectors.numpy()[nodes]

    def rescaled(self, K: Complex, columns: pd.DataFrame) -> pd.DataFrame:
        """With the old nodes' old mean and spread. A model of links stored those of its training edges alone."""
        if self.structural is None:
            return columns
        rows, columns = rows_of(self.ids, K), columns.copy()
        for name, then in zip(columns, self.structural[rows >= 0].T.astype(np.float64), strict=True):
            x = columns[name].to_numpy()
            if not np.array_equal(now := x[rows[rows >= 0]].astype(np.float64), then):
                factor = then.std() / now.std() if np.ptp(now) and np.ptp(then) else 1
                columns[name] = ((x - now.mean()) * factor + then.mean()).astype(x.dtype)
        return columns
