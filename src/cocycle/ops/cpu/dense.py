"""Products of a tall matrix with a small one, a few rows at a time in vector registers.

Memory is idle meanwhile, so each can fetch the rows that its caller will need ``later``.
"""

from cocycle.ops.cpu.rows import Array
from cocycle.ops.cpu.tile import LANES, column, panel, prefetch, put_panel, size, zero_panel
from cocycle.ops.jit import compiled, inlined

HEIGHT = 4  # rows multiplied at once, which hides the latency of each sum
ROW, ROWS = size(1), size(HEIGHT)


@compiled
def multiply(a: Array, b: Array, product: Array, later: Array | None = None) -> None:
    """``product = a @ b``, for a multiple of HEIGHT rows."""
    inner, width = b.shape
    rows, groups = b.reshape(inner, 1, width), product.reshape(-1, HEIGHT, width)
    for group in range(len(groups)):
        if later is not None:
            _fetch_share(later, group, len(groups))
            prefetch(groups, group + 1)
        for lane in range(0, width, LANES):
            total = zero_panel(a, ROWS)
            for k in range(inner):
                total += column(a, group * HEIGHT * inner + k, inner, ROWS) @ panel(rows, k, lane, ROW)
            put_panel(groups, group, lane, total)


@compiled
def accumulate(a: Array, b: Array, sums: Array, later: Array | None = None) -> None:
    """``sums += aᵀ @ b``. The rows of sums come in groups of HEIGHT; spare ones read past the end of a."""
    count, width = b.shape
    rows = b.reshape(count, 1, width)
    for group in range(len(sums)):
        if later is not None:
            _fetch_share(later, group, len(sums))
        for lane in range(0, width, LANES):
            total = zero_panel(a, ROWS)
            for row in range(count):
                total += column(a, row * a.shape[1] + group * HEIGHT, 1, ROWS) @ panel(rows, row, lane, ROW)
            put_panel(sums, group, lane, panel(sums, group, lane, ROWS) + total)


@inlined
def _fetch_share(rows: Array, part: int, parts: int) -> None:
    for row in range(len(rows) * part // parts, len(rows) * (part + 1) // parts):
        prefetch(rows, row)
