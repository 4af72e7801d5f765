"""Bundle networks: heat diffusion between frames that each node learns."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import exp, lgamma, log

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn.functional import gelu

from cocycle.errors import require
from cocycle.nn import Dense
from cocycle.sheaf.base import StalkNetwork
from cocycle.sheaf.neighbours import Neighbours, NodeLearner
from cocycle.topology import Complex, Features

LARGEST_ERROR = 0.1
LONGEST_TIME = 5.0  # beyond it, the terms of the series are so large that their sum is lost to rounding in float32


@dataclass(frozen=True)
class HeatKernel:
    """``exp(−time L)`` for the random-walk Laplacian L, by its Taylor series up to ``L^order``.

    L has its spectrum in [0, 2], so the error on an eigenvector is at most ``(2 time)^(order + 1) / (order + 1)!``.
    A time is refused if that passes 0.1.
    """

    time: float = 1.0
    order: int = 8

    def __post_init__(self) -> None:
        require(self.order >= 1, "order", self.order, "at least 1")
        longest = min(exp((log(LARGEST_ERROR) + lgamma(self.order + 2)) / (self.order + 1)) / 2, LONGEST_TIME)
        expected = f"above 0 and at most {longest:.3g}, for a Taylor series with order={self.order} to be accurate"
        require(0 < self.time <= longest, "time", self.time, expected)

    def __call__(self, neighbours: Neighbours, x: Float[Tensor, "nodes k"]) -> Float[Tensor, "nodes k"]:
        total = x
        for k in range(self.order, 0, -1):  # Horner's rule
            total = x.sub(neighbours.laplacian(total), alpha=self.time / k)
        return total


class BundleNetwork(StalkNetwork[Tensor]):
    """``x ← x + dropout(GELU(Oᵀ exp(−tL) (W O x + b)))``, where O turns each pair of a node's channels by an angle.

    This is the Bundle Neural Network (Bamberger et al., 2024). It reads node features and the weights of K's edges.
    The state is 2 × f, with a column for each pair, and the sheaves of a `trace` are the angles, nodes × f.
    The transports ``O_iᵀ O_j`` cancel around every cycle, so the holonomy is trivial.

    Parameters
    ----------
    time, order
        Those of the `HeatKernel`.
    learner_width, learner_hops
        The hidden width of the angles' learner, and its number of GraphSAGE layers. With none, it is an MLP.
    """

    def __init__(
        self,
        in_channels: int,
        width: int = 64,
        depth: int = 2,
        *,
        time: float = 1.0,
        order: int = 8,
        learner_width: int = 32,
        learner_hops: int = 0,
        dropout: float = 0.0,
        input_dropout: float = 0.0,
    ) -> None:
        super().__init__(in_channels, width, depth, 2, None, dropout, input_dropout)
        self.kernel, (d, f) = HeatKernel(time, order), self.shape
        self.learners = nn.ModuleList(NodeLearner(d * f, f, learner_width, learner_hops) for _ in range(depth))
        self.linears = nn.ModuleList(Dense(d * f, d * f) for _ in range(depth))
        self.decode = Dense(d * f, width)

    def _propagate(self, K: Complex, h: Features | None, x: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        neighbours = Neighbours.of(K, x)
        for learner, linear in zip(self.learners, self.linears, strict=True):
            angles = self._intervened(learner(neighbours, x.flatten(1)))
            cos, sin = angles.cos(), angles.sin()
            z = self.kernel(neighbours, linear(_turned(x, cos, sin).flatten(1)))
            x = x + self.drop(gelu(_turned(z.view_as(x), cos, -sin)))
            yield x, angles


def _turned(x: Float[Tensor, "nodes 2 f"], cos: Tensor, sin: Tensor) -> Float[Tensor, "nodes 2 f"]:
    first, second = x.unbind(1)
    return torch.stack([cos * first - sin * second, sin * first + cos * second], dim=1)
