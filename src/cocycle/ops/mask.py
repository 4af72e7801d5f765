"""One draw of dropout."""

from __future__ import annotations

from typing import Any, NamedTuple

import torch
from torch import Tensor

from cocycle.errors import require_rate
from cocycle.ops.cpu import dropout
from cocycle.ops.dispatch import as_array, kernels_accept


class Mask(NamedTuple):
    """With a seed, the kernels recompute the mask wherever they need it. Without, PyTorch draws it."""

    probability: float
    seed: int | None

    @classmethod
    def draw(cls, probability: float, x: Tensor) -> Mask:
        require_rate("dropout", probability)
        return cls(probability, int(torch.randint(2**62, ())) if probability and kernels_accept(x) else None)

    def __call__(self, x: Tensor) -> Tensor:
        if self.probability == 0:
            return x
        return torch.nn.functional.dropout(x, self.probability) if self.seed is None else _Masked.apply(x, self)


class _Masked(torch.autograd.Function):
    """A fixed mask is its own derivative."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, mask: Mask) -> Tensor:
        ctx.mask = mask
        return torch.from_numpy(dropout.apply(as_array(x), *mask))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return _Masked.apply(gradient, ctx.mask), None
