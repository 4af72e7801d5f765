"""``left @ dropout(x) @ right`` for many small matrices x.

Matrices go through in batches that stay in the first-level cache, so x is read only once.
"""

import numpy as np

from cocycle.ops.cpu.dense import HEIGHT, accumulate, multiply
from cocycle.ops.cpu.dropout import Mask, drop
from cocycle.ops.cpu.rows import Array, span
from cocycle.ops.cpu.tile import LANES, Size, block, dots, panel, put_block, put_panel, size, zero_block
from cocycle.ops.jit import compiled, prange, threaded

WIDEST = 128  # past this many channels, BLAS is faster
BATCH = 32


def forward(mask: Mask, x: Array, left: Array, right: Array) -> tuple[Array]:
    y = np.empty_like(x)
    _forward(x, left[None], right, float(mask[0]), mask[1] or 0, y, size(len(left)))
    return (y,)


def backward(
    mask: Mask, needs: tuple[bool, ...], x: Array, left: Array, right: Array, dy: Array
) -> tuple[Array, Array, Array]:
    dx, f = np.empty_like(x), len(right)
    flipped = np.ascontiguousarray(right.T)
    dleft, dright = _backward(x, left[None], flipped, float(mask[0]), mask[1] or 0, dy, dx, size(len(left)))
    return dx, dleft.sum(0), dright.sum(0).reshape(-1, f)[:f]


@threaded
def _forward(threads: int, x: Array, left: Array, right: Array, rate: float, seed: int, y: Array, d: Size) -> None:
    for thread in prange(threads):
        kept, turned = _scratch(x), _scratch(x)
        first, last = span(len(x), thread, threads)
        for start in range(first, last, BATCH):
            count = min(BATCH, last - start)
            drop(x[start : start + count].reshape(-1), kept.reshape(-1), start * x[0].size, rate, seed)
            multiply(_rows(kept, BATCH), right, _rows(turned, BATCH))
            for i in range(count):
                for lane in range(0, x.shape[2], LANES):
                    put_panel(y, start + i, lane, block(left, 0, d) @ panel(turned, i, lane, d))


@threaded
def _backward(
    threads: int, x: Array, left: Array, flipped: Array, rate: float, seed: int, dy: Array, dx: Array, d: Size
) -> tuple[Array, Array]:
    f = x.shape[2]
    dleft, dright = _partial_sums(x, threads)
    for thread in prange(threads):
        kept, back, turned = _scratch(x), _scratch(x), _scratch(x)
        first, last = span(len(x), thread, threads)
        for start in range(first, last, BATCH):
            count, position = min(BATCH, last - start), start * x[0].size
            drop(x[start : start + count].reshape(-1), kept.reshape(-1), position, rate, seed)
            drop(dy[start : start + count].reshape(-1), back.reshape(-1), 0, 0.0, 0)
            multiply(_rows(back, BATCH), flipped, _rows(turned, BATCH))
            W, dW = block(left, 0, d), zero_block(left, d)
            for i in range(count):
                for lane in range(0, f, LANES):
                    through_right = panel(turned, i, lane, d)
                    dW += dots(through_right, panel(kept, i, lane, d), left)
                    put_panel(turned, i, lane, W.T @ through_right)
                    put_panel(back, i, lane, W.T @ panel(back, i, lane, d))
            put_block(dleft, thread, block(dleft, thread, d) + dW)
            accumulate(_rows(kept, count), _rows(back, count), dright[thread])
            drop(turned[:count].reshape(-1), dx[start : start + count].reshape(-1), position, rate, seed)
    return dleft, dright


@compiled
def _scratch(x: Array) -> Array:
    """Room for one batch, and some to spare for `accumulate` to read past its end."""
    return np.zeros((BATCH + HEIGHT, x.shape[1], x.shape[2]), x.dtype)


@compiled
def _partial_sums(x: Array, threads: int) -> tuple[Array, Array]:
    _, d, f = x.shape
    return np.zeros((threads, d, d), x.dtype), np.zeros((threads, -(-f // HEIGHT), HEIGHT, f), x.dtype)


@compiled
def _rows(batch: Array, count: int) -> Array:
    return batch[:count].reshape(-1, batch.shape[2])
