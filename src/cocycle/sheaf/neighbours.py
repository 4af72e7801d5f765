"""The plain graph, and learning from it, for the networks whose maps lie on nodes."""

from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn.functional import gelu

from cocycle import ops
from cocycle.errors import require
from cocycle.nn import MLP, Dense
from cocycle.topology import Complex


class Neighbours(NamedTuple):
    """The weighted adjacency matrix A of a graph, its row sums D, and the pattern of the identity matrix."""

    adjacency: ops.Operator
    degree: Float[Tensor, "nodes 1"]
    identity: ops.Pattern

    @classmethod
    def of(cls, K: Complex, like: Tensor) -> Self:
        arcs, n = K.arcs, K.count(0)
        weights = arcs.from_edges(K.weights[1].to(like)) if 1 in K.weights else like.new_ones(arcs.entries)
        A = ops.Operator(arcs, weights)
        identity = K.structure.remember("identity", lambda: ops.Pattern(np.arange(n + 1), np.arange(n), n))
        return cls(A, A @ like.new_ones(n, 1), identity)

    def mean(self, x: Float[Tensor, "nodes k"]) -> Float[Tensor, "nodes k"]:
        """``D⁻¹ A x``, which is 0 on an isolated node."""
        return (self.adjacency @ x) / torch.where(self.degree > 0, self.degree, 1)

    def laplacian(self, x: Float[Tensor, "nodes k"]) -> Float[Tensor, "nodes k"]:
        """The random-walk Laplacian ``(I − D⁻¹ A) x``, which is 0 on an isolated node."""
        return (self.degree > 0) * x - self.mean(x)


class NodeLearner(nn.Module):
    """Gives each node ``size`` numbers: ``hops`` GraphSAGE layers ``GELU(Linear([x ‖ mean x]))``, and then an MLP."""

    def __init__(self, in_channels: int, size: int, width: int, hops: int) -> None:
        super().__init__()
        require(width >= 1, "learner_width", width, "at least 1")
        require(hops >= 0, "learner_hops", hops, "at least 0")
        widths = [in_channels, *[width] * hops]
        self.layers = nn.ModuleList(Dense(2 * before, after) for before, after in pairwise(widths))
        self.mlp = MLP(widths[-1], width, size)

    def forward(self, neighbours: Neighbours, x: Float[Tensor, "nodes in_channels"]) -> Float[Tensor, "nodes size"]:
        for layer in self.layers:
            x = gelu(layer(torch.cat([x, neighbours.mean(x)], dim=1)))
        return self.mlp(x)
