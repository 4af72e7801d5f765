"""``left @ dropout(x) @ right`` for many small matrices x.

Matrices go through in batches that stay in the first-level cache, so x is read only once.
"""

import numpy as np

from cocycle.ops.cpu.dense import HEIGHT, accumulate, multiply
from cocycle.ops.cpu.dropout import MaskState, drop
from cocycle.ops.cpu.memory import empty_like
from cocycle.ops.cpu.rows import Array, span
from cocycle.ops.cpu.tile import LANES, Size, block, dots, panel, put_block, put_panel, size, zero_block
from cocycle.ops.jit import compiled
from cocycle.ops.threads import Thread, per_thread, threaded

WIDEST = 128  # past this many channels, BLAS is faster
BATCH = 32


def forward(mask: MaskState, x: Array, left: Array, right: Array) -> tuple[Array]:
    y = empty_like(x)
    _forward(x, left[None], right, float(mask[0]), mask[1] or 0, y, size(len(left)))
    return (y,)


def backward(
    mask: MaskState, needs: tuple[bool, ...], x: Array, left: Array, right: Array, dy: Array
) -> tuple[Array, Array, Array]:
    dx, f = empty_like(x), len(right)
    flipped = np.ascontiguousarray(right.T)
    dleft, dright = per_thread(x, *left.shape), per_thread(x, -(-f // HEIGHT), HEIGHT, f)
    _backward(x, left[None], flipped, float(mask[0]), mask[1] or 0, dy, (dx, dleft, dright), size(len(left)))
    return dx, dleft.sum(0), dright.sum(0).reshape(-1, f)[:f]


@threaded
def _forward(thread: Thread, x: Array, left: Array, right: Array, p_drop: float, seed: int, y: Array, d: Size) -> None:
    kept, turned = _scratch(x), _scratch(x)
    first, last = span(len(x), thread)
    for start in range(first, last, BATCH):
        count = min(BATCH, last - start)
        drop(x[start : start + count].reshape(-1), kept.reshape(-1), start * x[0].size, p_drop, seed)
        multiply(_rows(kept, BATCH), right, _rows(turned, BATCH))
        for i in range(count):
            for lane in range(0, x.shape[2], LANES):
                put_panel(y, start + i, lane, block(left, 0, d) @ panel(turned, i, lane, d))


@threaded
def _backward(
    thread: Thread,
    x: Array,
    left: Array,
    flipped: Array,
    p_drop: float,
    seed: int,
    dy: Array,
    made: tuple[Array, ...],
    d: Size,
) -> None:
    f, (dx, dleft, dright) = x.shape[2], made
    kept, back, turned = _scratch(x), _scratch(x), _scratch(x)
    first, last = span(len(x), thread)
    for start in range(first, last, BATCH):
        count, position = min(BATCH, last - start), start * x[0].size
        drop(x[start : start + count].reshape(-1), kept.reshape(-1), position, p_drop, seed)
        drop(dy[start : start + count].reshape(-1), back.reshape(-1), 0, 0.0, 0)
        multiply(_rows(back, BATCH), flipped, _rows(turned, BATCH))
        W, dW = block(left, 0, d), zero_block(left, d)
        for i in range(count):
            for lane in range(0, f, LANES):
                through_right = panel(turned, i, lane, d)
                dW += dots(through_right, panel(kept, i, lane, d), left)
                put_panel(turned, i, lane, W.T @ through_right)
                put_panel(back, i, lane, W.T @ panel(back, i, lane, d))
        put_block(dleft, thread[0], block(dleft, thread[0], d) + dW)
        accumulate(_rows(kept, count), _rows(back, count), dright[thread[0]])
        drop(turned[:count].reshape(-1), dx[start : start + count].reshape(-1), position, p_drop, seed)


@compiled
def _scratch(x: Array) -> Array:
    """Room for one batch, and some to spare for `accumulate` to read past its end."""
    return np.zeros((BATCH + HEIGHT, x.shape[1], x.shape[2]), x.dtype)


@compiled
def _rows(batch: Array, count: int) -> Array:
    return batch[:count].reshape(-1, batch.shape[2])
