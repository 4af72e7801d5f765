# mypy: allow-untyped-defs, allow-incomplete-defs
"""The softmax within each row of a pattern."""

import torch
import triton.language as tl
from torch import Tensor

from cocycle.ops.cuda.launch import NUMBERS, items, kernel, launch
from cocycle.ops.cuda.rows import inner_sums, row_maxima, row_sums
from cocycle.ops.pattern import Pattern


def forward(pattern: Pattern, scores: Tensor) -> tuple[Tensor, Tensor]:
    raised = _with_rows("exponentiate", pattern, scores, row_maxima(pattern, scores))
    weights = _with_rows("divide", pattern, raised, row_sums(pattern, raised))
    return weights, weights


def backward(pattern: Pattern, needs: tuple[bool, ...], _: Tensor, weights: Tensor, dweights: Tensor) -> tuple[Tensor]:
    return (_with_rows("subtract", pattern, dweights, inner_sums(pattern, weights, dweights)).mul_(weights),)


def _with_rows(how: str, pattern: Pattern, values: Tensor, per_row: Tensor) -> Tensor:
    """Combine each value with that of its row."""
    result, rows = torch.empty_like(values), pattern.index("rows", values.device)
    launch(_combine, values.numel(), rows, values, per_row, result, HOW=how, HEADS=values.shape[1], ITEMS=NUMBERS)
    return result


@kernel
def _combine(count, rows, values, per_row, result, HOW: tl.constexpr, HEADS: tl.constexpr, ITEMS: tl.constexpr):
    item = items(ITEMS)
    inside = item < count
    value = tl.load(values + item, inside, 0)
    other = tl.load(per_row + tl.load(rows + item // HEADS, inside, 0) * HEADS + item % HEADS, inside, 1)
    value = value / other if HOW == "divide" else value - other
    tl.store(result + item, tl.exp(value) if HOW == "exponentiate" else value, inside)
