"""``dropout(f(x)) Wᵀ + b`` for many rows and few columns.

f(x) exists only a batch of rows at a time, and the backward pass reads each row once for all three gradients.
"""

import numpy as np
import torch

from cocycle.ops.cpu.dense import HEIGHT, ROW, accumulate, multiply
from cocycle.ops.cpu.dropout import MaskState
from cocycle.ops.cpu.gelu import gelu
from cocycle.ops.cpu.layer_norm import standardized, unstandardized
from cocycle.ops.cpu.memory import copy, copy_into, empty, scratch
from cocycle.ops.cpu.rows import Array, portion
from cocycle.ops.cpu.tile import LANES, Size, line, panel, panels_of, put_line, put_panel
from cocycle.ops.jit import compiled
from cocycle.ops.threads import Thread, per_thread, threaded

FUSED = (None, "standardize", "gelu")  # the choices of f
BATCH = 64  # rows that stay in the first-level cache
_ROOMY = torch.backends.cpu.get_cpu_capability() == "AVX512"  # fewer registers cannot hold a group's sums


def suits(rows: int, inputs: int, outputs: int) -> bool:
    """Whether this is likely to beat BLAS, which is built for larger matrices."""
    return _ROOMY and rows >= 4 * BATCH and min(inputs, outputs) >= 16 and inputs * outputs <= 2**18


Setting = tuple[str | None, MaskState]
Draw = tuple[float, int]


def forward(setting: Setting, x: Array, weight: Array, bias: Array | None) -> tuple[Array]:
    y = empty((len(x), len(weight)), x)
    _forward(*_choice(setting, x), x, copy(weight.T), bias, y)
    return (y,)


def backward(
    setting: Setting, needs: tuple[bool, ...], x: Array, weight: Array, bias: Array | None, dy: Array
) -> tuple[Array, ...]:
    dx = empty(x.shape if needs[0] else (0, 0), x)
    dweight, dbias = per_thread(x, -(-len(weight) // HEIGHT), HEIGHT, x.shape[1]), per_thread(x, len(weight))
    _backward(*_choice(setting, x), needs, x, weight, dy, dx, dweight, dbias)
    return dx, dweight.sum(0).reshape(-1, x.shape[1])[: len(weight)], dbias.sum(0)


def _choice(setting: Setting, x: Array) -> tuple[Size | None, Draw | None]:
    """What standardising needs, and what GELU does. Whichever is None is not even compiled."""
    first, (p_drop, seed) = setting
    return panels_of(x) if first == "standardize" else None, (float(p_drop), seed or 0) if first == "gelu" else None


@compiled
def _batch(rows: int, number: int) -> tuple[int, int]:
    """The last batch takes in the remainder, so that none is shorter than a group."""
    return number * BATCH, rows if number == rows // BATCH - 1 else (number + 1) * BATCH


@compiled
def _multiply(a: Array, b: Array, product: Array, later: Array) -> None:
    multiply(a, b, product, later)
    if len(a) % HEIGHT:
        multiply(a[-HEIGHT:], b, product[-HEIGHT:], later[:0])


@compiled
def _scratch(x: Array, needed: bool) -> Array:
    return scratch(2 * BATCH * needed, x.shape[1], x).reshape(2 * BATCH * needed, x.shape[1])


@threaded
def _forward(
    thread: Thread, panels: Size | None, draw: Draw | None, x: Array, flipped: Array, bias: Array | None, y: Array
) -> None:
    ready, factors = _scratch(x, panels is not None or draw is not None), np.empty(2 * BATCH, x.dtype)
    for number in portion(len(x) // BATCH, thread):
        start, stop = _batch(len(x), number)
        read = x[start:stop]
        if panels is not None:
            read = _standardize(read, ready, factors, panels)
        if draw is not None:
            gelu(read.reshape(-1), ready.reshape(-1), None, start * x.shape[1], *draw)
            read = ready[: len(read)]
        _multiply(read, flipped, y[start:stop], x[stop : stop + BATCH])
        if bias is not None:
            _add_to_rows(y[start:stop], bias)


@threaded
def _backward(
    thread: Thread,
    panels: Size | None,
    draw: Draw | None,
    needs: tuple[bool, ...],
    x: Array,
    weight: Array,
    dy: Array,
    dx: Array,
    dweight: Array,
    dbias: Array,
) -> None:
    for_x, for_weight, for_bias = needs
    fused, padded = panels is not None or draw is not None, _scratch(dy, True)
    ready, slopes = _scratch(x, fused), _scratch(x, fused).ravel()
    for number in portion(len(x) // BATCH, thread):
        start, stop = _batch(len(x), number)
        read = x[start:stop]
        if panels is not None:
            read = _standardize(read, ready, slopes, panels)
        if draw is not None:
            gelu(read.reshape(-1), ready.reshape(-1), slopes, start * x.shape[1], *draw)
            read = ready[: len(read)]
        if for_weight:
            given = dy[start:stop]
            if stop == len(dy):  # the product may read a little past its end
                given = padded[: stop - start]
                copy_into(dy[start:stop].ravel(), given.ravel())
            accumulate(given, read, dweight[thread[0]], x[stop : stop + BATCH])
        if for_bias:
            _add_rows_to(dbias[thread[0]], dy[start:stop])
        if for_x:
            back = dx[start:stop]
            _multiply(dy[start:stop], weight, back, dy[stop : stop + BATCH])
            if panels is not None:
                for i in range(len(back)):
                    put_line(
                        back, i, unstandardized(line(read, i, panels), slopes[i], line(back, i, panels), x, panels)
                    )
            if draw is not None:
                _multiply_entries(back.reshape(-1), slopes)


@compiled
def _standardize(x: Array, plain: Array, factors: Array, panels: Size) -> Array:
    for i in range(len(x)):
        row, factors[i] = standardized(x, i, panels)
        put_line(plain, i, row)
    return plain[: len(x)]


@compiled
def _multiply_entries(x: Array, factors: Array) -> None:
    for i in range(len(x)):
        x[i] *= factors[i]


@compiled
def _add_to_rows(rows: Array, vector: Array) -> None:
    for i in range(len(rows)):
        for lane in range(0, rows.shape[1], LANES):
            put_panel(rows, i, lane, panel(rows, i, lane, ROW) + panel(vector, 0, lane, ROW))


@compiled
def _add_rows_to(vector: Array, rows: Array) -> None:
    for lane in range(0, rows.shape[1], LANES):
        sums = panel(vector, 0, lane, ROW)
        for i in range(len(rows)):
            sums += panel(rows, i, lane, ROW)
        put_panel(vector, 0, lane, sums)
