"""Label propagation (Zhou et al., 2004; for hypergraphs, 2006), in time linear in the complex."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from cocycle.data import Split
from cocycle.ops import Operator
from cocycle.topology import Complex
from cocycle.topology.structure import ORIENTED
from cocycle.training.metrics import Array, Metric
from cocycle.training.task import Classification, Regression

DAMPING = 0.9
STEPS = (1, 2, 4, 8, 16, 32)
PATIENCE = 2  # among those numbers of steps
DOUBTS = (1e-20, 0.03, 0.3)  # the weight of the constant guess, over that of the labels at an average node


class Spreading:
    """The matrix ``S = D^-½ A D^-½`` on the nodes.

    A is the weighted adjacency where there are edges. Otherwise it is ``Σ_r B_r W_r |cell|⁻¹ B_rᵀ``, never formed.
    """

    def __init__(self, K: Complex, device: torch.device | str = "cpu") -> None:
        self.edges, self.cells, weights = None, [], {r: some.cpu().float() for r, some in K.weights.items()}
        if K.domain in ORIENTED:
            self.edges = Operator(K.arcs, K.arcs.from_edges(weights[1]) if 1 in weights else None)
        else:
            for rank, cells in enumerate(K.structure.cells, 1):
                share = weights.get(rank, 1) / torch.tensor(cells.sizes).clamp(min=1)
                self.cells.append((Operator(cells), share[:, None].to(device)))
        degrees = self._adjacency(torch.ones(K.count(0), 1, dtype=torch.float32, device=device))
        self.scale = torch.where(degrees > 0, degrees.rsqrt(), 0)

    def __matmul__(self, x: Float[Tensor, "nodes columns"]) -> Float[Tensor, "nodes columns"]:
        return self._adjacency(self.scale * x).mul_(self.scale)

    def series(self, x: Float[Tensor, "nodes columns"]) -> Iterator[Float[Tensor, "nodes columns"]]:
        """``Σ_{k ≤ t} (αS)^k x`` for t = 1, 2, ..., which tends to ``(I − αS)⁻¹ x``."""
        total = x
        while True:
            yield (total := (self @ total).mul_(DAMPING).add_(x))

    def _adjacency(self, x: Tensor) -> Tensor:
        if self.edges is not None:
            return self.edges @ x
        return sum((members.T @ (share * (members @ x)) for members, share in self.cells), torch.zeros_like(x))


def label_propagation(
    K: Complex, task: Classification | Regression, truth: Array, split: Split, metric: Metric
) -> Array:
    """For each node, the mean of the training labels by the weights with which they reach it.

    Validation chooses the number of steps, and how far a node that little reaches leans to the constant guess.
    """
    known, right = truth[split.train], truth[split.validation]
    task, usual = task.fitted(known), task.constant(known, metric)
    labels = torch.zeros(K.count(0), task.outputs + 1, dtype=torch.float32)
    labels[split.train, -1] = 1
    if isinstance(task, Classification):
        labels[split.train, known] = 1
    else:
        labels[split.train, 0], usual = task.encode(known), np.zeros(1)

    def guess(reached: Tensor, doubt: float) -> Array:
        values = reached.double().numpy()
        mean = (values[:, :-1] + doubt * usual) / (values[:, -1:] + doubt)
        return task.decode(torch.from_numpy(mean).log() if isinstance(task, Classification) else torch.from_numpy(mean))

    best, chosen, stale = -np.inf, (labels, 1.0), 0
    for step, reached in enumerate(islice(Spreading(K).series(labels), STEPS[-1]), 1):
        if step not in STEPS:
            continue
        stale, validating = stale + 1, reached[split.validation]
        for doubt in np.multiply(DOUBTS, reached[:, -1].mean().item()):
            if (merit := metric.merit(metric(guess(validating, doubt), right))) >= best:
                best, chosen, stale = merit, (reached, doubt), 0
        if stale == PATIENCE:
            break
    return guess(*chosen)
