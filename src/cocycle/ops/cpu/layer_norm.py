"""LayerNorm after dropout. Nothing is kept for the backward pass, which recomputes a batch of rows at a time."""

import numpy as np

from cocycle.ops.cpu.dropout import Mask, drop
from cocycle.ops.cpu.memory import empty, scratch
from cocycle.ops.cpu.rows import Array, span
from cocycle.ops.cpu.tile import LANES, panel, put_panel
from cocycle.ops.cpu.vectors import ROW, as_rows, dot, fetch, scale
from cocycle.ops.jit import compiled, prange, threaded

EPSILON = 1e-5
BATCH = 16


def forward(mask: Mask, x: Array, weight: Array, bias: Array) -> tuple[Array]:
    y = empty(x.shape, x)
    _forward(float(mask[0]), mask[1] or 0, *(as_rows(array, len(weight)) for array in (x, weight, bias, y)))
    return (y,)


def backward(mask: Mask, needs: tuple[bool, ...], x: Array, weight: Array, bias: Array, dy: Array) -> tuple[Array, ...]:
    dx = empty(x.shape, x)
    sums = _backward(float(mask[0]), mask[1] or 0, *(as_rows(array, len(weight)) for array in (x, weight, dy, dx)))
    return dx, *sums.sum(0)[:, 0]


@compiled
def standardize(x: Array, y: Array, scales: Array) -> None:
    """Write to y each row of x with mean 0 and variance 1, and to scales the factor that it took."""
    d = x.shape[2]
    ones = np.ones((1, 1, d), x.dtype)
    for i in range(len(x)):
        mean = dot(x, i, ones, 0) / d
        for lane in range(0, d, LANES):
            put_panel(y, i, lane, panel(x, i, lane, ROW) - mean * panel(ones, 0, lane, ROW))
    for i in range(len(x)):
        scales[i] = 1 / np.sqrt(dot(y, i, y, i) / d + EPSILON)
    for i in range(len(x)):
        scale(y, i, scales[i], y, i)


@compiled
def pull_through_standardize(y: Array, scales: Array, gradient: Array) -> None:
    """Turn the gradient of y into that of x, in place."""
    d = y.shape[2]
    ones = np.ones((1, 1, d), y.dtype)
    for i in range(len(gradient)):
        mean, along = dot(gradient, i, ones, 0) / d, dot(gradient, i, y, i) / d
        for lane in range(0, d, LANES):
            rest = panel(gradient, i, lane, ROW) - mean * panel(ones, 0, lane, ROW) - along * panel(y, i, lane, ROW)
            put_panel(gradient, i, lane, scales[i] * rest)


@compiled
def _scratch(x: Array) -> tuple[Array, Array]:
    return scratch(BATCH, x.shape[2], x), np.empty(BATCH, x.dtype)


@threaded
def _forward(threads: int, rate: float, seed: int, x: Array, weight: Array, bias: Array, y: Array) -> None:
    d = x.shape[2]
    for thread in prange(threads):
        plain, scales = _scratch(x)
        first, last = span(len(x), thread, threads)
        for start in range(first, last, BATCH):
            count = min(BATCH, last - start)
            drop(x[start : start + count].reshape(-1), plain.reshape(-1), start * d, rate, seed)
            standardize(plain[:count], plain, scales)
            for i in range(count):
                fetch(x, start + i + BATCH), fetch(y, start + i + BATCH)
                for lane in range(0, d, LANES):
                    scaled = panel(plain, i, lane, ROW) * panel(weight, 0, lane, ROW)
                    put_panel(y, start + i, lane, scaled + panel(bias, 0, lane, ROW))


@threaded
def _backward(threads: int, rate: float, seed: int, x: Array, weight: Array, dy: Array, dx: Array) -> Array:
    d, all_sums = x.shape[2], _partial_sums(x, threads)
    for thread in prange(threads):
        (plain, scales), back, sums = _scratch(x), _scratch(x)[0], all_sums[thread]
        first, last = span(len(x), thread, threads)
        for start in range(first, last, BATCH):
            count = min(BATCH, last - start)
            drop(x[start : start + count].reshape(-1), plain.reshape(-1), start * d, rate, seed)
            standardize(plain[:count], plain, scales)
            for i in range(start + BATCH, start + 2 * BATCH):
                fetch(x, i), fetch(dy, i), fetch(dx, i)
            for lane in range(0, d, LANES):
                dweight, dbias = panel(sums, 0, lane, ROW), panel(sums, 1, lane, ROW)
                for i in range(count):
                    given = panel(dy, start + i, lane, ROW)
                    dweight, dbias = dweight + given * panel(plain, i, lane, ROW), dbias + given
                    put_panel(back, i, lane, given * panel(weight, 0, lane, ROW))
                put_panel(sums, 0, lane, dweight)
                put_panel(sums, 1, lane, dbias)
            pull_through_standardize(plain, scales, back[:count])
            drop(back[:count].reshape(-1), dx[start : start + count].reshape(-1), start * d, rate, seed)
    return all_sums


@compiled
def _partial_sums(x: Array, threads: int) -> Array:
    return np.zeros((threads, 2, 1, x.shape[2]), x.dtype)
