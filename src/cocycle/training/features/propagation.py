"""The steps of label propagation (Zhou et al., 2004; for hypergraphs, 2006), in time linear in the complex."""

from collections.abc import Iterator

import torch
from jaxtyping import Float
from torch import Tensor

from cocycle.topology import Complex
from cocycle.topology.adjacency import NodeAdjacency

DAMPING = 0.9


class Propagation:
    """The matrix ``S = D^-½ A D^-½``, where A is the `NodeAdjacency`."""

    def __init__(self, K: Complex, device: torch.device | str = "cpu") -> None:
        self.adjacency = NodeAdjacency(K, device)
        degrees = self.adjacency.degrees
        self.scale = torch.where(degrees > 0, degrees.rsqrt(), 0)

    def __matmul__(self, x: Float[Tensor, "nodes columns"]) -> Float[Tensor, "nodes columns"]:
        return (self.adjacency @ (self.scale * x)).mul_(self.scale)

    def series(self, x: Float[Tensor, "nodes columns"]) -> Iterator[Float[Tensor, "nodes columns"]]:
        """``Σ_{k ≤ t} (αS)^k x`` for t = 1, 2, ..., which tends to ``(I − αS)⁻¹ x``."""
        total = x
        while True:
            yield (total := (self @ total).mul_(DAMPING).add_(x))
