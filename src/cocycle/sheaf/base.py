"""What the sheaf networks share: a d × f state on each node, its encoder and decoder, and the weights that mix it."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from math import ceil
from typing import NamedTuple, Self

import torch
from jaxtyping import Float
from torch import Tensor, nn

from cocycle import ops
from cocycle.errors import require
from cocycle.nn import Dense, Dropout, Model
from cocycle.topology import Complex, Features


class SheafTrace[S](NamedTuple):
    """The state before each layer and after the last, and the sheaf of each layer."""

    states: list[Float[Tensor, "nodes d f"]]
    sheaves: list[S]


class Mixing(nn.Module):
    """``(I ⊗ W₁) drop(X) W₂``. W₁ starts as I, and W₂ as I or as a random orthogonal matrix."""

    left: Tensor

    def __init__(self, d: int, f: int, orthogonal: bool, dropout: float, learn_left: bool = True) -> None:
        super().__init__()
        self.dropout = dropout
        if learn_left:
            self.left = nn.Parameter(torch.eye(d))
        else:
            self.register_buffer("left", torch.eye(d), persistent=False)
        self.right = nn.Parameter(nn.init.orthogonal_(torch.empty(f, f)) if orthogonal else torch.eye(f))

    def forward(self, x: Float[Tensor, "nodes d f"]) -> Float[Tensor, "nodes d f"]:
        return ops.mix(x, self.left, self.right, self.dropout if self.training else 0.0)


class StalkNetwork[S](Model):
    """Encodes each node as a d × f matrix, moves it through layers that each learn a sheaf of type S, and decodes it.

    f is ``channels``, or by default ``⌈width / d⌉``. A subclass adds its layers, and then ``decode``.
    """

    decode: Dense

    def __init__(
        self,
        in_channels: int,
        width: int,
        depth: int,
        d: int,
        channels: int | None,
        dropout: float,
        input_dropout: float,
    ) -> None:
        super().__init__()
        f = ceil(width / d) if channels is None else channels
        for name, value in (("width", width), ("depth", depth), ("channels", f)):
            require(value >= 1, name, value, "at least 1")
        self.in_channels, self.width, self.shape, self.drop = in_channels, width, (d, f), Dropout(dropout)
        self.intervention: Callable[[S], S] | None = None
        self.encode = nn.Sequential(Dropout(input_dropout), Dense(in_channels, d * f), nn.ELU(True), self.drop)

    def input_weights(self) -> list[Tensor]:
        return [self.encode.get_parameter("1.weight")]

    def embed(self, K: Complex, h: Features) -> Features:
        x = self._encoded(K, h)
        for x, _ in self._propagate(K, h, x):  # noqa: B007, B020
            pass
        return self.embeddings(x)

    def embeddings(self, state: Float[Tensor, "nodes d f"]) -> Features:
        return {0: self.decode(state.flatten(1))}

    def under(self, intervention: Callable[[S], S]) -> Self:
        """A copy whose layers use ``intervention(sheaf)`` in place of each sheaf that they learn."""
        changed = deepcopy(self)
        changed.intervention = intervention
        return changed

    def trace(self, K: Complex, h: Features | None = None) -> SheafTrace[S]:
        """Run the layers, and return their intermediate values."""
        first = self._encoded(K, h)
        states, sheaves = zip(*self._propagate(K, h, first), strict=True)
        return SheafTrace([first, *states], list(sheaves))

    def _encoded(self, K: Complex, h: Features | None) -> Tensor:
        return self.encode(self.read(K, h, 0, self.in_channels)).view(-1, *self.shape)

    def _intervened(self, sheaf: S) -> S:
        return sheaf if self.intervention is None else self.intervention(sheaf)

    def _propagate(self, K: Complex, h: Features | None, x: Tensor) -> Iterator[tuple[Tensor, S]]:
        """The state after each layer, and that layer's sheaf."""
        raise NotImplementedError
