"""Families of restriction maps: how ``size`` numbers θ become a d × d map."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor

from cocycle import ops
from cocycle.errors import require

Squash = Callable[[Tensor], Tensor]


def unchanged(theta: Tensor) -> Tensor:
    return theta


@dataclass(frozen=True)
class Diagonal:
    """``diag(tanh θ)``."""

    d: int = 3
    squash: Squash = torch.tanh

    def __post_init__(self) -> None:
        require(self.d >= 1, "stalk", self.d, "at least 1")

    @property
    def size(self) -> int:
        return self.d

    def __call__(self, theta: Float[Tensor, "arcs size"]) -> Float[Tensor, "arcs d"]:
        return self.squash(theta)


@dataclass(frozen=True)
class General:
    """``tanh θ``, read as a matrix."""

    d: int = 3
    squash: Squash = torch.tanh

    def __post_init__(self) -> None:
        require(self.d >= 2, "stalk", self.d, "at least 2 for general maps; with 1, use diagonal maps")

    @property
    def size(self) -> int:
        return self.d * self.d

    def __call__(self, theta: Float[Tensor, "arcs size"]) -> Float[Tensor, "arcs d d"]:
        return self.squash(theta).view(-1, self.d, self.d)


@dataclass(frozen=True)
class Orthogonal:
    """A rotation made from the skew matrix of θ; never a reflection.

    θ is not squashed by default: tanh before the Cayley map would stop a plane rotation at 53°.
    """

    d: int = 3
    squash: Squash = unchanged
    rotation: Callable[[Tensor, int], Tensor] = ops.cayley

    def __post_init__(self) -> None:
        require(self.d >= 2, "stalk", self.d, "at least 2 for orthogonal maps")

    @property
    def size(self) -> int:
        return self.d * (self.d - 1) // 2

    def __call__(self, theta: Float[Tensor, "arcs size"]) -> ops.Blocks:
        return self.rotation(self.squash(theta), self.d)


Family = Diagonal | Orthogonal | General
