"""The shortcut: a ridge regression that is told the degrees, and nothing else."""

import numpy as np

from cocycle.topology import Complex
from cocycle.training.metrics import Array

PENALTY = 1.0
SHARPNESS = 20.0
DEGREE_BINS = (2, 4, 6, 8, 12)

_STATS = ("nodes", "edges", "mean", "variance", "maximum")
FEATURE_SETS = {
    "constant": (),
    "nodes": ("nodes",),
    "size": ("nodes", "edges"),
    "stats": _STATS,
    "moments": (*_STATS, "third", "fourth"),
    "histogram": (*_STATS, *(f"bin{k}" for k in range(len(DEGREE_BINS) + 1))),
}


def degree_features(K: Complex, rank: int | None = None, chosen: str = "moments") -> Array:
    """A row per complex: one of the `FEATURE_SETS`, which describe its degrees.

    A node gets those of its complex, its own degree, and the mean, spread and maximum of its
    neighbours'. A higher cell gets the least, mean and greatest of its nodes' rows.
    """
    degree, nodes, owner = K.arcs.sizes.astype(float), K.structure.sizes(0), K.membership().pattern.rows

    def mean(values: Array, groups: Array = owner, sizes: Array = nodes) -> Array:
        return np.bincount(groups, values, len(sizes)) / np.maximum(sizes, 1)

    def maximum(values: Array, groups: Array, count: int) -> Array:
        found = np.zeros(count)
        np.maximum.at(found, groups, values)
        return found

    centred, bins = degree - mean(degree)[owner], np.digitize(degree, DEGREE_BINS)
    columns = {
        "nodes": nodes,
        "edges": K.structure.sizes(1),
        "mean": mean(degree),
        "variance": mean(centred**2, sizes=nodes - 1),
        "maximum": maximum(degree, owner, len(K)),
        "third": mean(centred**3),
        "fourth": mean(centred**4),
    } | {f"bin{k}": mean(bins == k) for k in range(len(DEGREE_BINS) + 1)}
    x = np.column_stack([np.empty((len(K), 0)), *(columns[name] for name in FEATURE_SETS[chosen])])
    if rank is None:
        return x
    near, rows = np.log1p(degree)[K.arcs.columns], K.arcs.rows
    usual = mean(near, rows, degree)
    spread = np.sqrt(mean((near - usual[rows]) ** 2, rows, degree))
    x = np.column_stack([x[owner], degree, np.log1p(degree), usual, spread, maximum(near, rows, len(degree))])
    if rank == 0:
        return x
    cells = K.structure.members(rank)
    low, total, high = (f.reduceat(x[cells.columns], cells.indptr[:-1]) for f in (np.minimum, np.add, np.maximum))
    return np.column_stack([low, total / cells.sizes[:, None], high])


def ridge(seen: Array, answers: Array, asked: Array, classes: int | None = None) -> Array:
    """Fit on standardised features, with a free intercept, and predict values or the probabilities of ``classes``."""
    mean, spread = seen.mean(0), seen.std(0) + 1e-9
    x = (seen - mean) / spread
    usual: float | Array
    if classes is None:
        usual, moments = answers.mean(), x.T @ (answers - answers.mean())
    else:  # a regression on each class's indicator, never written out
        usual, moments = np.bincount(answers, minlength=classes) / len(x), np.zeros((classes, x.shape[1]))
        np.add.at(moments, answers, x)
        moments = moments.T
    weights = np.linalg.solve(x.T @ x + PENALTY * np.eye(x.shape[1]), moments)
    predicted = usual + (asked - mean) / spread * (spread > 2e-9) @ weights
    if classes is None:
        return predicted
    positive = np.logaddexp(0, SHARPNESS * predicted) + 1e-300  # unlike clipping, it makes no ties
    return positive / positive.sum(1, keepdims=True)
