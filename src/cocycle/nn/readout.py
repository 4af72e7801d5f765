"""From embeddings to predictions."""

from collections.abc import Callable

from jaxtyping import Float
from torch import Tensor, nn

from cocycle import ops
from cocycle.errors import choose
from cocycle.topology import Complex, Features


def _mean(members: ops.Operator, x: Tensor) -> Tensor:
    return members @ x / members.pattern.index("sizes", x.device).clamp(min=1)[:, None]


POOLS: dict[str, Callable[[ops.Operator, Tensor], Tensor]] = {
    "sum": lambda members, x: members @ x,
    "mean": _mean,
    "max": lambda members, x: ops.maximum(members.pattern, x),
}


def pool(K: Complex, x: Float[Tensor, "cells k"], how: str = "sum", rank: int = 0) -> Float[Tensor, "complexes k"]:
    """The sum, mean or max over each complex's cells of a rank; 0 where it has none."""
    return choose("pooling", how, POOLS)(K.membership(rank), x)


class Readout(nn.Module):
    """Applies a head to each node or, after pooling, to each complex."""

    def __init__(self, head: nn.Module, pooling: str | None = None) -> None:
        super().__init__()
        self.head, self.pooling = head, pooling

    def forward(self, K: Complex, h: Features) -> Tensor:
        return self.head(h[0] if self.pooling is None else pool(K, h[0], self.pooling))
