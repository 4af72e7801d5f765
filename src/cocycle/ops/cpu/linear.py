"""``dropout(f(x)) Wᵀ + b`` for many rows and few columns.

f(x) exists only a batch of rows at a time, and the backward pass reads each row once for all three gradients.
"""

import numpy as np
import torch

from cocycle.ops.cpu.dense import HEIGHT, accumulate, multiply
from cocycle.ops.cpu.dropout import Mask, drop
from cocycle.ops.cpu.gelu import gelu
from cocycle.ops.cpu.layer_norm import pull_through_standardize, standardize
from cocycle.ops.cpu.memory import copy, empty, scratch
from cocycle.ops.cpu.rows import Array, span
from cocycle.ops.jit import compiled, prange, threaded

FUSED = (None, "standardize", "gelu")  # the choices of f
STANDARDIZE, GELU = 1, 2
BATCH = 64  # rows that stay in the first-level cache
_ROOMY = torch.backends.cpu.get_cpu_capability() == "AVX512"  # fewer registers cannot hold a group's sums


def suits(rows: int, inputs: int, outputs: int) -> bool:
    """Whether this is likely to beat BLAS, which is built for larger matrices."""
    return (
        _ROOMY
        and rows >= 4 * BATCH
        and min(inputs, outputs) >= 24
        and inputs * outputs <= 2**14
        and outputs % HEIGHT == 0
    )


Setting = tuple[str | None, Mask]


def forward(setting: Setting, x: Array, weight: Array, bias: Array | None) -> tuple[Array]:
    y = empty((len(x), len(weight)), x)
    _forward(*_plain(setting), x, copy(weight.T), bias, y)
    return (y,)


def backward(
    setting: Setting, needs: tuple[bool, ...], x: Array, weight: Array, bias: Array | None, dy: Array
) -> tuple[Array, ...]:
    dx = empty(x.shape if needs[0] else (0, 0), x)
    dweight, dbias = _backward(*_plain(setting), needs, x, weight, dy, dx)
    return dx, dweight.sum(0).reshape(weight.shape), dbias.sum(0)


def _plain(setting: Setting) -> tuple[int, float, int]:
    first, (rate, seed) = setting
    return FUSED.index(first), float(rate), seed or 0


@compiled
def _batch(rows: int, number: int) -> tuple[int, int]:
    """The last batch takes in the remainder, so that none is shorter than a group."""
    return number * BATCH, rows if number == rows // BATCH - 1 else (number + 1) * BATCH


@compiled
def _multiply(a: Array, b: Array, product: Array, later: Array) -> None:
    whole = len(a) // HEIGHT * HEIGHT
    multiply(a[:whole], b, product[:whole], later)
    if whole < len(a):
        multiply(a[-HEIGHT:], b, product[-HEIGHT:])


@compiled
def _scratch(x: Array) -> tuple[Array, Array]:
    return scratch(2 * BATCH, x.shape[1], x).reshape(2 * BATCH, -1), scratch(2 * BATCH, x.shape[1], x).reshape(-1)


@compiled
def _as_rows(batch: Array) -> Array:
    return batch.reshape(len(batch), 1, batch.shape[1])


@threaded
def _forward(
    threads: int, f: int, rate: float, seed: int, x: Array, flipped: Array, bias: Array | None, y: Array
) -> None:
    for thread in prange(threads):
        ready, spare = _scratch(x)
        first, last = span(len(x) // BATCH, thread, threads)
        for number in range(first, last):
            start, stop = _batch(len(x), number)
            read = x[start:stop]
            if f == STANDARDIZE:
                standardize(_as_rows(read), _as_rows(ready), spare)
            elif f == GELU:
                gelu(read.reshape(-1), spare, None)
                drop(spare[: read.size], ready.reshape(-1), start * x.shape[1], rate, seed)
            _multiply(ready[: len(read)] if f else read, flipped, y[start:stop], x[stop : stop + BATCH])
            if bias is not None:
                _add_to_rows(y[start:stop], bias)


@threaded
def _backward(
    threads: int, f: int, rate: float, seed: int, needs: tuple[bool, ...], x: Array, weight: Array, dy: Array, dx: Array
) -> tuple[Array, Array]:
    dweight, dbias = _partial_sums(weight, threads)
    for_x, for_weight, for_bias = needs
    for thread in prange(threads):
        (ready, slopes), spare = _scratch(x), _scratch(x)[1]
        first, last = span(len(x) // BATCH, thread, threads)
        for number in range(first, last):
            start, stop = _batch(len(x), number)
            read, position = x[start:stop], start * x.shape[1]
            if f == STANDARDIZE:
                standardize(_as_rows(read), _as_rows(ready), slopes)
            elif f == GELU:
                gelu(read.reshape(-1), spare, slopes)
                drop(spare[: read.size], ready.reshape(-1), position, rate, seed)
            if for_weight:
                accumulate(dy[start:stop], ready[: len(read)] if f else read, dweight[thread], x[stop : stop + BATCH])
            if for_bias:
                _add_rows_to(dbias[thread], dy[start:stop])
            if for_x:
                _multiply(dy[start:stop], weight, dx[start:stop], dy[stop : stop + BATCH])
                if f == STANDARDIZE:
                    pull_through_standardize(_as_rows(ready), slopes, _as_rows(dx[start:stop]))
                elif f == GELU:
                    drop(slopes[: read.size], spare, position, rate, seed)
                    _multiply_entries(dx[start:stop].reshape(-1), spare)
    return dweight, dbias


@compiled
def _multiply_entries(x: Array, factors: Array) -> None:
    for i in range(len(x)):
        x[i] *= factors[i]


@compiled
def _partial_sums(weight: Array, threads: int) -> tuple[Array, Array]:
    outputs, inputs = weight.shape
    return np.zeros((threads, outputs // HEIGHT, HEIGHT, inputs), weight.dtype), np.zeros(
        (threads, outputs), weight.dtype
    )


@compiled
def _add_to_rows(rows: Array, vector: Array) -> None:
    for i in range(len(rows)):
        for k in range(len(vector)):
            rows[i, k] += vector[k]


@compiled
def _add_rows_to(vector: Array, rows: Array) -> None:
    for i in range(len(rows)):
        for k in range(len(vector)):
            vector[k] += rows[i, k]
