"""Views of the nodes: vectors in which nodes of one class may lie close together. They use no labels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse
import torch
from torch import Tensor
from torch.nn.functional import normalize

from cocycle.incontext.neighbours import Neighbours, Rows, scrambled
from cocycle.ops import Operator

COMPONENTS, LEADING = 256, 96  # principal components of the features, and those of them that are smoothed
FEW_COLUMNS = 80  # up to this many are read one by one, and not as words or by their principal components
POSITIONS, RANDOM_FEATURES, STATISTICS = 48, 384, 11
FLAG = 0.4  # the least deviation that a column of two values counts as having, as a share of its range
SMOOTHED = ("own", "near", "middle", "far", "neighbours", "position")
CLUSTERED = ("own", "near", "far", "position", "white own", "white near")


@dataclass(frozen=True, eq=False)
class Views:
    """All that depends on the graph and its features alone.

    Attributes
    ----------
    cosine
        By name, views that are centred and have rows of length 1.
    linear, nonlinear
        The columns of two wide regressions: on the features of a node and its neighbours, and on random functions.
    statistics
        A few bounded numbers that describe the graph and its features.
    """

    neighbours: Neighbours
    cosine: dict[str, Rows]
    linear: Rows
    nonlinear: Rows
    statistics: Tensor

    @cached_property
    def clustered(self) -> list[tuple[Rows, Rows]]:
        """The views in which self-training looks for clusters, each with the square lengths of its rows."""
        return [(self.cosine[name], self.cosine[name].square().sum(1, keepdim=True)) for name in CLUSTERED]

    @classmethod
    def of(cls, neighbours: Neighbours, x: Rows, sparse: Operator | None = None) -> "Views":
        N, (components, columns) = neighbours, _features(x, sparse)
        own, degree = components[:, :LEADING], _standardised(N.degrees.log1p())
        own = _unit(own) if own.shape[1] > FEW_COLUMNS else _scaled(own)
        near, around, position = N.smooth(own), N.mean(own), _positions(N)
        middle, far = N.smooth(near), N.pagerank(own, steps=10, restart=0.1)
        cosine = dict(zip(SMOOTHED, map(_unit, (own, near, middle, far, around, position)), strict=True))
        cosine |= {f"white {name}": _unit(_whitened(cosine[name], 0.2)) for name in ("own", "near")}

        columns = torch.cat([columns, degree], dim=1)
        local = [columns, N.mean(columns), N.largest(columns), -N.largest(-columns)]
        sides = [direction @ own for direction in N.directions]
        linear = [components, around, N.mean(around), cosine["far"], *sides, torch.cat(local[2:], dim=1), degree]
        mixed = torch.cat([2 * _scaled(local[0]), _scaled(local[1]), *(_scaled(part) / 2 for part in local[2:])], dim=1)
        weights, biases = _gaussian(mixed.shape[1], RANDOM_FEATURES), _gaussian(1, RANDOM_FEATURES) / 2
        random = (_scaled(mixed) @ weights + biases).relu()

        statistics = [
            (cosine["own"] * cosine["neighbours"]).sum(1).mean(),
            *(_concentration(cosine[name]) for name in ("own", "near", "far", "position")),
            (cosine["position"] * N.mean(cosine["position"])).sum(1).mean(),
            (N.degrees.mean().log1p() / 2 - 1).clamp(max=1),
            N.degrees.log1p().std(correction=0).clamp(max=1.5),
            (N.strengths == 0).float().mean(),
            np.log1p(own.shape[1]) / 2 - 1,
            float(bool(N.directions)),
        ]
        summary = torch.tensor(list(map(float, statistics)))
        return cls(N, cosine, torch.cat(list(map(_scaled, linear)), dim=1), 2 * _scaled(random), summary)


def _features(x: Rows, sparse: Operator | None) -> tuple[Rows, Rows]:
    """The principal components, partly whitened; and a few columns for nonlinear functions to read.

    Among many columns, those that are mostly at their minimum are taken for counts of words, and get TF-IDF weights.
    """
    x = x[:, x.amax(0) > x.amin(0)]
    if sparse is None and x.shape[1] <= FEW_COLUMNS:
        x = _standardised(x)
        return _components(x) if x.shape[1] else x, x
    above = x - x.amin(0)
    counts = (above > 0).sum(0)
    worded = (counts <= len(x) / 2) | ((x == x.amax(0)).sum(0) == counts)
    words = _tf_idf(above[:, worded] / above.amax(0)[worded], sparse)
    numbers = _standardised(x[:, ~worded])
    numbers = numbers / max(numbers.shape[1], 8 * bool(words.shape[1]), 1) ** 0.5
    components = _components(numbers, words)
    single = numbers if numbers.shape[1] <= FEW_COLUMNS else numbers[:, :0]
    return components, _standardised(torch.cat([single, components[:, :16]], dim=1))


def _tf_idf(dense: Rows, sparse: Operator | None) -> Operator:
    parts = [scipy.sparse.csr_array(dense.numpy()), *([sparse.to_scipy()] if sparse else [])]
    counts = scipy.sparse.hstack(parts, "csr")
    nodes, width = counts.shape
    counts.data *= np.log((nodes + 1) / np.bincount(counts.indices, minlength=width).clip(1))[counts.indices]
    lengths = np.sqrt(counts.multiply(counts).sum(1))
    counts.data /= lengths.clip(1e-12).repeat(np.diff(counts.indptr))
    return Operator.of(counts)


def _components(numbers: Rows, words: Operator | None = None) -> Rows:
    """By subspace iteration on the side of the columns, so that the order of the nodes plays no part."""
    width = numbers.shape[1]

    def times(basis: Tensor) -> Rows:
        product = numbers @ basis[:width]
        product = product if words is None or not words.shape[1] else product + words @ basis[width:]
        return product - product.mean(0)

    columns = width + (words.shape[1] if words else 0)
    basis = torch.eye(columns) if columns <= COMPONENTS else _gaussian(columns, COMPONENTS)
    for _ in range(0 if columns <= COMPONENTS else 3):
        rows = times(basis)
        basis = _whitened(torch.cat([numbers.T @ rows, *([words.T @ rows] if columns > width else [])]), 1e-9)
    rows = times(basis)
    variances, axes = torch.linalg.eigh((rows.T @ rows).double())
    kept = torch.nonzero(variances > 1e-5 * variances[-1])[:, 0].flip(0)
    signs = (_gaussian(1, columns) @ basis @ axes[:, kept].float()).sign()
    return rows @ (axes[:, kept] * variances[kept] ** -0.25).float() * signs


def _positions(neighbours: Neighbours) -> Rows:
    """Roughly the leading eigenvectors of the graph, from random signs that follow the nodes' colours."""
    colours = neighbours.colours(np.zeros(neighbours.nodes, np.int64))
    bits = scrambled(colours)[:, None] >> np.arange(POSITIONS, dtype=np.uint64) & np.uint64(1)
    x = torch.from_numpy(bits.astype(np.float32) - 0.5) * (neighbours.strengths > 0)
    for step in range(12):
        x = neighbours.regularised(_whitened(x, 1e-3) if step % 3 == 0 else x)
    return x * (x.square().sum(1, keepdim=True) + 1e-4 * x.square().sum(1).mean()).clamp(min=1e-30).rsqrt()


def _whitened(x: Rows, ridge: float) -> Rows:
    """With uncorrelated columns, but for directions that have less than ``ridge`` of the mean variance."""
    gram = x.double().T @ x.double()
    gram += torch.eye(len(gram)) * (ridge * gram.diagonal().mean() + 1e-30)
    return torch.linalg.solve_triangular(torch.linalg.cholesky(gram).T, x.double(), upper=True, left=False).float()


def _gaussian(rows: int, columns: int) -> Tensor:
    """From NumPy's legacy generator, whose stream never changes, so that saved models predict the same."""
    return torch.from_numpy(np.random.RandomState(rows).standard_normal((rows, columns))).float()


def _standardised(x: Rows) -> Rows:
    """But a rare flag, such as one of many categories, is not blown up to the variance of a number."""
    low, high, centred = x.amin(0), x.amax(0), x - x.mean(0)
    least = torch.where(((x == low) | (x == high)).all(0), FLAG, 1e-3) * (high - low) + 1e-4
    return (centred / centred.square().mean(0).sqrt().maximum(least)).clamp(-5, 5)


def _scaled(x: Rows) -> Rows:
    """Centred, with rows of mean square length 1. What is constant but for rounding stays near 0."""
    centred = x - x.mean(0)
    return centred / (centred.square().sum(1).mean() + 1e-6 * x.square().sum(1).mean() + 1e-20).sqrt()


def _unit(x: Rows) -> Rows:
    return normalize(_scaled(x), eps=0.05)


def _concentration(view: Rows) -> float:
    """The root mean square cosine of two nodes, which is high if the view has few clusters."""
    return float((view.T @ view).norm() / len(view))
