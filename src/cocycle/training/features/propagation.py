"""The steps of label propagation (Zhou et al., 2004; for hypergraphs, 2006), in time linear in the complex."""

from collections.abc import Iterator

import torch
from jaxtyping import Float
from torch import Tensor

from cocycle.ops import Operator
from cocycle.topology import Complex
from cocycle.topology.structure import ORIENTED

DAMPING = 0.9


class Propagation:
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
