"""The largest of each row's entries."""

import torch
from torch import Tensor

from cocycle.ops.cuda.rows import row_maxima, row_sums
from cocycle.ops.pattern import Pattern


def forward(pattern: Pattern, values: Tensor) -> tuple[Tensor, Tensor]:
    largest = row_maxima(pattern, values)
    return largest, largest


def backward(
    pattern: Pattern, needs: tuple[bool, ...], values: Tensor, largest: Tensor, dlargest: Tensor
) -> tuple[Tensor]:
    """Ties share the gradient, so that it does not depend on the order of the entries."""
    rows = pattern.index("rows", values.device)
    wins = values == largest.index_select(0, rows)
    shares = dlargest / row_sums(pattern, wins.to(values.dtype))
    return (torch.where(wins, shares.index_select(0, rows), 0),)
