"""LayerNorm after dropout. Nothing is kept for the backward pass, which recomputes a batch of rows at a time."""

from typing import Any

import numpy as np

from cocycle.ops.cpu.dropout import MaskState, drop
from cocycle.ops.cpu.memory import empty_like, scratch
from cocycle.ops.cpu.rows import Array, span
from cocycle.ops.cpu.tile import Size, line, ones_line, panels_of, put_line, total
from cocycle.ops.cpu.vectors import as_rows, fetch
from cocycle.ops.jit import inlined
from cocycle.ops.threads import Thread, per_thread, threaded

EPSILON = 1e-5
BATCH = 8


def forward(mask: MaskState, x: Array, weight: Array, bias: Array) -> tuple[Array]:
    y = empty_like(x)
    rows = (as_rows(array, len(weight)) for array in (x, weight, bias, y))
    _forward(float(mask[0]), mask[1] or 0, *rows, panels_of(x))
    return (y,)


def backward(
    mask: MaskState, needs: tuple[bool, ...], x: Array, weight: Array, bias: Array, dy: Array
) -> tuple[Array, ...]:
    dx, sums = empty_like(x), per_thread(x, 2, 1, len(weight))
    rows = (as_rows(array, len(weight)) for array in (x, weight, dy, dx))
    _backward(float(mask[0]), mask[1] or 0, *rows, sums, panels_of(x))
    return dx, *sums.sum(0)[:, 0]


@inlined
def standardized(x: Array, i: int, panels: Size) -> tuple[Any, float]:
    """A row with mean 0 and variance 1, and the factor that it took."""
    real, row = x.dtype.type, line(x, i, panels)
    each = real(1 / x.shape[-1])
    centred = row - each * total(row) * ones_line(x, panels)
    factor = real(1) / np.sqrt(each * total(centred * centred) + real(EPSILON))
    return factor * centred, factor


@inlined
def unstandardized(plain: Any, factor: float, dplain: Any, x: Array, panels: Size) -> Any:
    """The gradient of a row of x, from that of its standardised form."""
    each = x.dtype.type(1 / x.shape[-1])
    return factor * (dplain - each * total(dplain) * ones_line(x, panels) - each * total(dplain * plain) * plain)


@threaded
def _forward(
    thread: Thread, p_drop: float, seed: int, x: Array, weight: Array, bias: Array, y: Array, panels: Size
) -> None:
    d, kept = x.shape[2], scratch(BATCH, x.shape[2], x)
    first, last = span(len(x), thread)
    for start in range(first, last, BATCH):
        stop = min(start + BATCH, last)
        drop(x[start:stop].reshape(-1), kept.reshape(-1), start * d, p_drop, seed)
        for i in range(start, stop):
            fetch(x, i + 2 * BATCH), fetch(y, i + 2 * BATCH)
            plain, _ = standardized(kept, i - start, panels)
            put_line(y, i, plain * line(weight, 0, panels) + line(bias, 0, panels))


@threaded
def _backward(
    thread: Thread, p_drop: float, seed: int, x: Array, weight: Array, dy: Array, dx: Array, totals: Array, panels: Size
) -> None:
    d, kept, sums = x.shape[2], scratch(BATCH, x.shape[2], x), scratch(2, x.shape[2], x)
    first, last = span(len(x), thread)
    for start in range(first, last, BATCH):
        stop = min(start + BATCH, last)
        drop(x[start:stop].reshape(-1), kept.reshape(-1), start * d, p_drop, seed)
        for i in range(start, stop):
            fetch(x, i + 2 * BATCH), fetch(dy, i + 2 * BATCH), fetch(dx, i + 2 * BATCH)
            (plain, factor), given = standardized(kept, i - start, panels), line(dy, i, panels)
            put_line(sums, 0, line(sums, 0, panels) + given * plain)
            put_line(sums, 1, line(sums, 1, panels) + given)
            put_line(kept, i - start, unstandardized(plain, factor, given * line(weight, 0, panels), x, panels))
        drop(kept[: stop - start].reshape(-1), dx[start:stop].reshape(-1), start * d, p_drop, seed)
    for i in range(2):
        put_line(totals[thread[0]], i, line(sums, i, panels))
