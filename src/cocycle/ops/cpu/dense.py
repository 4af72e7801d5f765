"""Products of a tall matrix with a small one, a few rows at a time in vector registers.

Memory is idle meanwhile, so each fetches, a little at every turn, the array that its caller will need ``later``.
"""

from typing import Any

from cocycle.ops.cpu.rows import Array
from cocycle.ops.cpu.tile import CACHE_LINE, LANES, column, panel, put_panel, size, touch, zero_panel
from cocycle.ops.jit import compiled, inlined

HEIGHT = 4  # rows multiplied at once; with two panels of each, their sums hide each other's latency
ROW, ROWS = size(1), size(HEIGHT)


@compiled
def multiply(a: Array, b: Array, product: Array, later: Array | None = None) -> None:
    """``product = a @ b``, for a multiple of HEIGHT rows."""
    inner, width = b.shape
    groups, lanes = len(product) // HEIGHT, range(0, width, _stride(b))
    fetch_stride, fetched = 0 if later is None else _fetch_stride(later, groups * len(lanes) * inner), 0
    for group in range(groups):
        for lane in lanes:
            if later is not None:
                _fetch_below(product, group, lane)
            left, right = _sums(a, (group * HEIGHT * inner, 1, inner), b, lane, later, fetched, fetch_stride)
            put_panel(product, group, lane, left)
            if _has_second(b, lane):
                put_panel(product, group, lane + LANES, right)
            fetched += fetch_stride * inner


@compiled
def accumulate(a: Array, b: Array, sums: Array, later: Array | None = None) -> None:
    """``sums += aᵀ @ b``. The rows of sums come in groups of HEIGHT; spare ones read past the end of a."""
    count, width = b.shape
    lanes = range(0, width, _stride(b))
    fetch_stride, fetched = 0 if later is None else _fetch_stride(later, len(sums) * len(lanes) * count), 0
    for lane in lanes:
        for group in range(len(sums)):
            left, right = _sums(a, (group * HEIGHT, a.shape[1], 1), b, lane, later, fetched, fetch_stride)
            put_panel(sums, group, lane, panel(sums, group, lane, ROWS) + left)
            if _has_second(b, lane):
                put_panel(sums, group, lane + LANES, panel(sums, group, lane + LANES, ROWS) + right)
            fetched += fetch_stride * count


@inlined
def _stride(x: Array) -> int:
    """The lanes of one pass. In float64, one panel's sums fill the registers."""
    return 2 * LANES if x.itemsize == 4 else LANES


@inlined
def _has_second(b: Array, lane: int) -> bool:
    return _stride(b) > LANES and lane + LANES < b.shape[1]


@inlined
def _fetch_below(product: Array, group: int, lane: int) -> None:
    """Where the next group's two panels will be written."""
    for row in range((group + 1) * HEIGHT, (group + 2) * HEIGHT):
        for offset in range(0, _stride(product), CACHE_LINE // product.itemsize):
            touch(product, row * product.shape[1] + lane + offset)


@inlined
def _fetch_stride(later: Array, turns: int) -> int:
    return -(-later.size // max(turns, 1))


@inlined
def _sums(
    a: Array, walk: tuple[int, int, int], b: Array, lane: int, later: Array | None, fetched: int, fetch_stride: int
) -> tuple[Any, Any]:
    """Two panels of ``Σ_k a_k b[k]``. The walk says where the column a_0 starts, where a_1, and how it steps down."""
    (first, onward, down), left, right = walk, zero_panel(a, ROWS), zero_panel(a, ROWS)
    both = _has_second(b, lane)
    for k in range(len(b)):
        if later is not None:
            touch(later, fetched + k * fetch_stride)
        factors = column(a, first + k * onward, down, ROWS)
        left += factors @ panel(b, k, lane, ROW)
        if both:
            right += factors @ panel(b, k, lane + LANES, ROW)
    return left, right
