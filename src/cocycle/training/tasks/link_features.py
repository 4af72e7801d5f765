"""What the graph alone says of a pair of nodes: the short paths between them, and their degrees.

Message passing embeds each node by itself, so it cannot count the neighbours that two nodes share (Zhang et al., 2021).
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import scipy.sparse

from cocycle.data import Dataset
from cocycle.ops.jit import compiled
from cocycle.ops.pattern import Indices
from cocycle.training.metrics import Array

HUB = 1000  # paths of three steps through a node of higher degree are left out: they say little, and are very many
SCALES = np.array([1.0, 10.0])  # of the two counts of paths, so that their logarithms bend among typical values
MOST_FITTED = 100_000
PAIRS_AT_A_TIME = 2**20


class PairFeatures:
    """The features of a pair never count its own edge, so a training edge looks as a held-out one does.

    They are, for the Adamic–Adar index and for the paths of three steps, whether it is positive and its logarithm;
    then the same for the out-degree and the in-degree of the source, and of the target; and a constant.
    """

    def __init__(self, data: Dataset) -> None:
        self.arcs, nodes = data.complex.arcs, data.count(0)
        sources, targets = data.arcs().T
        self.directed = scipy.sparse.csr_array((np.ones(len(sources)), (sources, targets)), (nodes, nodes))
        self.degrees = np.stack([np.bincount(ends, minlength=nodes) for ends in (sources, targets)], axis=1)
        sizes = self.arcs.sizes
        self.rarity = 1 / np.log(np.maximum(sizes, 2))
        self.share = np.where(sizes <= HUB, 1 / np.sqrt(np.maximum(sizes, 1)), 0)

    def __call__(self, pairs: Indices) -> Array:
        source, target = pairs.T
        own = np.stack([self.directed[source, target], self.directed[target, source]], axis=1)
        counts = self.paths(pairs) * SCALES, self.degrees[source] - own, self.degrees[target] - own[:, ::-1]
        return np.hstack([*map(_bent, counts), np.ones((len(pairs), 1))])

    def paths(self, pairs: Indices) -> Array:
        """Two columns, for the paths of two and of three steps between each pair.

        The first is ``Σ 1 / log degree`` over the common neighbours (Adamic and Adar, 2003). The second sums, over
        the paths, ``1 / √degree`` of one inner node times that of the other (Kovács et al., 2019); only it reaches
        from one kind of node to another.
        """
        sizes = self.arcs.sizes[pairs]
        near, far = np.where((sizes[:, 0] < sizes[:, 1])[:, None], pairs[:, ::-1], pairs).T.copy()
        return _paths(self.arcs.indptr, self.arcs.columns, self.rarity, self.share, near, far, np.argsort(near))

    def logits(self, weights: Sequence[float], pairs: Indices) -> Array:
        chunks = np.split(pairs, range(PAIRS_AT_A_TIME, len(pairs), PAIRS_AT_A_TIME))
        return np.concatenate([self(some) @ weights for some in chunks])

    def all_logits(self, weights: Sequence[float], sources: Indices, targets: Indices) -> Array:
        """The same as `logits`, for each source with each target that it is not joined to."""
        of_paths, of_source, of_target = np.reshape(weights[:-1], (3, 4))
        found = np.add.outer(
            (_bent(self.degrees[sources]) @ of_source + weights[-1]).astype(np.float32),
            (_bent(self.degrees[targets]) @ of_target).astype(np.float32),
        )
        A, by_rarity, by_share = self._steps
        last = A[targets].T
        for kind, paths in enumerate([by_rarity[sources] @ last, by_share[sources] @ by_share @ last]):
            paths = paths.tocoo()
            found[paths.row, paths.col] += _bent(SCALES[kind] * paths.data[:, None]) @ of_paths[kind::2]
        return found

    def fit(self, pairs: Indices, linked: Array, ordered: bool, rng: np.random.Generator) -> tuple[float, ...]:
        """The weights of a logistic regression with a unit ridge penalty, by Newton's method."""
        some = rng.permutation(len(pairs))[:MOST_FITTED]
        pairs, linked = pairs[some], linked[some]
        if not ordered:  # so that both ends get the same weights
            pairs, linked = np.concatenate([pairs, pairs[:, ::-1]]), np.tile(linked, 2)
        x = self(pairs)
        weights = np.zeros(x.shape[1])
        for _ in range(15):
            p = scipy.special.expit(x @ weights)
            weights -= np.linalg.solve(x.T * (p * (1 - p)) @ x + np.eye(len(weights)), x.T @ (p - linked) + weights)
        return tuple(weights.tolist())

    @cached_property
    def _steps(self) -> list[scipy.sparse.csr_array]:
        """The adjacency matrix, plain and with each kind of weight on the node that a step arrives at."""
        indptr, columns, shape = self.arcs.indptr, self.arcs.columns, self.directed.shape
        values = np.ones(len(columns)), self.rarity[columns], self.share[columns]
        return [scipy.sparse.csr_array((each, columns, indptr), shape) for each in values]


def _bent(counts: Array) -> Array:
    return np.hstack([counts > 0, np.log1p(counts)])


@compiled
def _paths(
    indptr: Indices, columns: Indices, rarity: Array, share: Array, near: Indices, far: Indices, order: Indices
) -> Array:
    """In the ``order`` of the near ends, so that the walks of two steps from each are listed once."""
    found, nodes = np.zeros((len(near), 2)), len(rarity)
    beside, reached_from, reach = np.full(nodes, -1), np.full(nodes, -1), np.zeros(nodes)
    u = -1
    for pair in order:
        if near[pair] != u:
            u = near[pair]
            for a in columns[indptr[u] : indptr[u + 1]]:
                beside[a] = u
                if share[a] > 0:
                    for b in columns[indptr[a] : indptr[a + 1]]:
                        reach[b] = share[a] + (reach[b] if reached_from[b] == u else 0.0)
                        reached_from[b] = u
        v = far[pair]
        through_v = share[v] if beside[v] == u else 0.0
        for b in columns[indptr[v] : indptr[v + 1]]:
            if beside[b] == u:
                found[pair, 0] += rarity[b]
            if b != u and reached_from[b] == u:
                found[pair, 1] += share[b] * (reach[b] - through_v)
    return found
