# mypy: allow-untyped-defs, allow-incomplete-defs
"""Stacks of small matrices in a program's registers, so that a kernel reads like its formula.

A tile is items × D × K, padded with zeros. K is D for full blocks, and 1 for diagonal ones.
"""

from typing import Any

import triton
import triton.language as tl
from torch import Tensor

from cocycle.ops.cuda.launch import NUMBERS, launch, padded


def for_each(function: Any, blocks: Tensor, *others: Tensor | None, **constants: Any) -> None:
    """Launch a kernel whose items are the blocks of its first tensor."""
    d, k = blocks.shape[1], blocks.shape[2] if blocks.ndim == 3 else 1
    items = max(NUMBERS // (padded(d) * padded(k) ** 2), 1)  # a product of two tiles is the largest thing held
    launch(function, len(blocks), blocks, *others, D=d, K=k, ITEMS=items, **constants)


@triton.jit
def _places(item, inside, D: tl.constexpr, K: tl.constexpr):
    i = tl.arange(0, triton.next_power_of_2(D))[None, :, None]
    k = tl.arange(0, triton.next_power_of_2(K))[None, None, :]
    return item[:, None, None] * (D * K) + i * K + k, inside[:, None, None] & (i < D) & (k < K)


@triton.jit
def get(stack, item, inside, D: tl.constexpr, K: tl.constexpr):
    places, mask = _places(item, inside, D, K)
    return tl.load(stack + places, mask, 0)


@triton.jit
def put(stack, item, inside, tile, D: tl.constexpr, K: tl.constexpr):
    places, mask = _places(item, inside, D, K)
    tl.store(stack + places, tile, mask)


@triton.jit
def T(a):
    return a if a.shape[2] == 1 else tl.permute(a, (0, 2, 1))


@triton.jit
def times(a, b):
    """The product of two full tiles, or of two diagonal ones. For a diagonal times a full tile, write ``a * b``."""
    return a * b if a.shape[2] == 1 else tl.sum(a[:, :, :, None] * b[:, None, :, :], 2)


@triton.jit
def across(a):
    """The sum of each row, as a diagonal tile."""
    return tl.sum(a, 2)[:, :, None]
