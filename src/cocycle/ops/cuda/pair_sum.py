# mypy: allow-untyped-defs, allow-incomplete-defs
"""The sum of a receiver's and a sender's numbers, for each entry of a pattern."""

import triton.language as tl
from torch import Tensor

from cocycle.ops.cuda.launch import NUMBERS, items, kernel, launch
from cocycle.ops.cuda.rows import column_sums, row_sums
from cocycle.ops.pattern import Pattern


def forward(pattern: Pattern, receivers: Tensor, senders: Tensor) -> tuple[Tensor]:
    sums = receivers.new_empty(pattern.entries, receivers.shape[1])
    ends = (pattern.index(name, sums.device) for name in ("rows", "columns"))
    launch(_add, sums.numel(), *ends, receivers, senders, sums, K=sums.shape[1], ITEMS=NUMBERS)
    return (sums,)


def backward(
    pattern: Pattern, needs: tuple[bool, ...], receivers: Tensor, senders: Tensor, dsums: Tensor
) -> tuple[Tensor, Tensor]:
    return row_sums(pattern, dsums), column_sums(pattern, dsums)


@kernel
def _add(count, rows, columns, receivers, senders, sums, K: tl.constexpr, ITEMS: tl.constexpr):
    item = items(ITEMS)
    entry, k, inside = item // K, item % K, item < count
    own = tl.load(receivers + tl.load(rows + entry, inside, 0) * K + k, inside)
    sent = tl.load(senders + tl.load(columns + entry, inside, 0) * K + k, inside)
    tl.store(sums + item, own + sent, inside)
