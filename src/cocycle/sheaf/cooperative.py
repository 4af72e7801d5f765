"""Cooperative sheaf networks: each node learns one map for what it sends, and another for what it receives."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import log
from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn.functional import gelu

from cocycle import ops
from cocycle.nn import Dense
from cocycle.sheaf.base import Mixing, StalkNetwork
from cocycle.sheaf.maps import Orthogonal
from cocycle.sheaf.neighbours import Neighbours, NodeLearner
from cocycle.topology import Complex, Features

LARGEST_SCALE = 10
_ROTATIONS = Orthogonal()


class Conformal(NamedTuple):
    """On each node, a positive scale times a rotation."""

    scale: Float[Tensor, "nodes 1 1"]
    rotation: Float[Tensor, "nodes d d"]

    @property
    def maps(self) -> Float[Tensor, "nodes d d"]:
        return self.scale * self.rotation


@dataclass(frozen=True, eq=False)
class CooperativeSheaf:
    """The source map ``S_i = s_i Q_i`` and the target map ``T_i = t_i R_i`` of each node."""

    neighbours: Neighbours
    source: Conformal
    target: Conformal

    def diffuse(self, z: Float[Tensor, "nodes d f"]) -> Float[Tensor, "nodes d f"]:
        """Apply both Laplacians, each as one plain sparse product.

        The first is ``Σ_j w_ij (a_i² t_i² Z_i − a_i a_j T_iᵀ S_j Z_j)``, with ``a_i = (deg_i t_i² + 1)^-½``.
        The second has s in place of t.
        """
        A, degree, identity = self.neighbours
        S, T = self.source.maps, self.target.maps
        for scale in (self.target.scale, self.source.scale):
            own = degree[..., None] * scale.square()
            a = (own + 1).rsqrt()
            send, receive = ops.Operator(identity, a * S), ops.Operator(identity, (a * T).mT)
            z = own / (own + 1) * z - receive @ (A @ (send @ z))
        return z

    def transports(self) -> ops.Blocks:
        """On the arc in row i and column j, ``T_iᵀ S_j``. The way back is not its transpose."""
        arcs, S, T = self.neighbours.adjacency.pattern, self.source.maps, self.target.maps
        return T[arcs.index("rows", T.device)].mT @ S[arcs.index("columns", S.device)]


class CooperativeNetwork(StalkNetwork[CooperativeSheaf]):
    """``X ← (1 + tanh ε) X − GELU(dropout(V))``, where V is ``(I ⊗ W₁) X W₂`` under a `CooperativeSheaf`'s Laplacians.

    This is the Cooperative Sheaf Neural Network (Ribeiro et al., 2025), on undirected graphs. It reads node features
    and the weights of K's edges.

    Parameters
    ----------
    maps
        The family of the rotations Q and R.
    learner_width, learner_hops
        The hidden width of the two learners, and their number of GraphSAGE layers. With none, each is an MLP.
    left_weights
        Learn W₁, which is otherwise I.
    layer_norm
        Normalise the state that each layer reads.
    """

    def __init__(
        self,
        in_channels: int,
        width: int = 64,
        depth: int = 2,
        *,
        maps: Orthogonal = _ROTATIONS,
        channels: int | None = None,
        learner_width: int = 32,
        learner_hops: int = 0,
        left_weights: bool = True,
        layer_norm: bool = False,
        dropout: float = 0.0,
        input_dropout: float = 0.0,
    ) -> None:
        super().__init__(in_channels, width, depth, maps.d, channels, dropout, input_dropout)
        self.maps, (d, f) = maps, self.shape
        self.norms = nn.ModuleList(nn.LayerNorm(d * f) if layer_norm else nn.Identity() for _ in range(depth))
        self.sources, self.targets = (
            nn.ModuleList(NodeLearner(d * f, 1 + maps.size, learner_width, learner_hops) for _ in range(depth))
            for _ in range(2)
        )
        self.mixings = nn.ModuleList(Mixing(d, f, True, 0.0, left_weights) for _ in range(depth))
        self.epsilon = nn.Parameter(torch.zeros(depth, d, 1))
        self.decode = Dense(d * f, width)

    def _propagate(self, K: Complex, h: Features | None, x: Tensor) -> Iterator[tuple[Tensor, CooperativeSheaf]]:
        neighbours = Neighbours.of(K, x)
        for t, mix in enumerate(self.mixings):
            inputs = self.norms[t](x.flatten(1))
            source, target = (self._conformal(each[t](neighbours, inputs)) for each in (self.sources, self.targets))
            sheaf = self._intervened(CooperativeSheaf(neighbours, source, target))
            x = (1 + self.epsilon[t].tanh()) * x - gelu(self.drop(sheaf.diffuse(mix(inputs.view_as(x)))))
            yield x, sheaf

    def _conformal(self, theta: Float[Tensor, "nodes size"]) -> Conformal:
        return Conformal(theta[:, :1, None].clamp(max=log(LARGEST_SCALE)).exp(), self.maps(theta[:, 1:]))
