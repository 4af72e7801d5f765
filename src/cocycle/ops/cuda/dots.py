# mypy: allow-untyped-defs, allow-incomplete-defs
"""Dot products between the two ends of each entry. The work is shared out by entries, so hubs do not matter."""

from collections.abc import Sequence
from math import prod

import triton.language as tl
from torch import Tensor

from cocycle.ops.cuda.launch import items, kernel, launch, tile_for
from cocycle.ops.pattern import Pattern


def dots(pattern: Pattern | None, left: Tensor, right: Tensor, block: Sequence[int]) -> Tensor:
    """``left_i right_jᵀ`` for each entry (i, j), or only its diagonal, as the shape of a block says.

    With no pattern, the entries are (i, i).
    """
    ends = [None if pattern is None else pattern.index(name, left.device) for name in ("rows", "columns")]
    found = left.new_empty(len(left) if pattern is None else pattern.entries, *block)
    f = prod(left.shape[1:]) // max(block[0], 1)
    shape = {"D": block[0], "K": block[1] if len(block) == 2 else 0, "F": f}
    launch(_dots, found.numel(), *ends, left, right, found, **shape, **tile_for(f))
    return found


@kernel
def _dots(
    count, rows, columns, left, right, found,
    D: tl.constexpr, K: tl.constexpr, F: tl.constexpr, ITEMS: tl.constexpr, LANES: tl.constexpr,
):  # fmt: skip
    item = items(ITEMS)
    line = item if K == 0 else item // K  # among the rows of all the blocks
    entry, i, inside = line // D, line % D, item < count
    row = entry if rows is None else tl.load(rows + entry, inside, 0)
    column = entry if columns is None else tl.load(columns + entry, inside, 0)
    near, far = row * D + i, column * D + i if K == 0 else column * K + item % K
    total = tl.full((ITEMS, LANES), 0, found.dtype.element_ty)
    for first in range(0, F, LANES):
        lane = first + tl.arange(0, LANES)[None, :]
        mask = inside[:, None] & (lane < F)
        total += tl.load(left + near[:, None] * F + lane, mask, 0) * tl.load(right + far[:, None] * F + lane, mask, 0)
    tl.store(found + item, tl.sum(total, 1), inside)
