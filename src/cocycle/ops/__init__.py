"""Sparse patterns and the few differentiable primitives, with their kernels."""

from cocycle.ops.dispatch import plain_torch
from cocycle.ops.operator import Operator
from cocycle.ops.pattern import Arcs, Pattern
from cocycle.ops.primitives import Blocks, dropout, laplacian_blocks, maximum, pair_sum, product, whiten

__all__ = [
    "Arcs",
    "Blocks",
    "Operator",
    "Pattern",
    "dropout",
    "laplacian_blocks",
    "maximum",
    "pair_sum",
    "plain_torch",
    "product",
    "whiten",
]
