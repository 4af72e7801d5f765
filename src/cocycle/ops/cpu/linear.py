"""``x Wᵀ + b`` for many rows and few columns. The backward pass reads each row once for all three gradients."""

import numpy as np
import torch

from cocycle.ops.cpu.dense import HEIGHT, accumulate, multiply
from cocycle.ops.cpu.rows import Array, span
from cocycle.ops.jit import compiled, prange, threaded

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


def forward(_: None, x: Array, weight: Array, bias: Array | None) -> tuple[Array]:
    y = np.empty((len(x), len(weight)), x.dtype)
    _forward(x, np.ascontiguousarray(weight.T), bias, y)
    return (y,)


def backward(
    _: None, needs: tuple[bool, ...], x: Array, weight: Array, bias: Array | None, dy: Array
) -> tuple[Array | None, ...]:
    dx = np.empty_like(x) if needs[0] else None
    dweight, dbias = _backward(x, weight, bias, dy, dx)
    return dx, dweight.sum(0).reshape(weight.shape), dbias.sum(0)


@compiled
def _batch(rows: int, number: int) -> tuple[int, int]:
    """The last batch takes in the remainder, so that none is shorter than a group."""
    return number * BATCH, rows if number == rows // BATCH - 1 else (number + 1) * BATCH


@compiled
def _multiply(a: Array, b: Array, product: Array) -> None:
    whole = len(a) // HEIGHT * HEIGHT
    multiply(a[:whole], b, product[:whole])
    if whole < len(a):
        multiply(a[-HEIGHT:], b, product[-HEIGHT:])


@threaded
def _forward(threads: int, x: Array, flipped: Array, bias: Array | None, y: Array) -> None:
    for thread in prange(threads):
        first, last = span(len(x) // BATCH, thread, threads)
        for number in range(first, last):
            start, stop = _batch(len(x), number)
            _multiply(x[start:stop], flipped, y[start:stop])
            if bias is not None:
                _add_to_rows(y[start:stop], bias)


@threaded
def _backward(
    threads: int, x: Array, weight: Array, bias: Array | None, dy: Array, dx: Array | None
) -> tuple[Array, Array]:
    dweight, dbias = _partial_sums(weight, threads)
    for thread in prange(threads):
        first, last = span(len(x) // BATCH, thread, threads)
        for number in range(first, last):
            start, stop = _batch(len(x), number)
            accumulate(dy[start:stop], x[start:stop], dweight[thread])
            if dx is not None:
                _multiply(dy[start:stop], weight, dx[start:stop])
            if bias is not None:
                _add_rows_to(dbias[thread], dy[start:stop])
    return dweight, dbias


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
