"""``x_i − W_h Σ_j w_ijh x_j − b_h``. Senders are summed before the map, a batch of rows and one head at a time."""

import numpy as np

from cocycle.ops.cpu.dense import HEIGHT, accumulate, multiply
from cocycle.ops.cpu.rows import Array, span
from cocycle.ops.cpu.vectors import add, as_rows, dot, scale
from cocycle.ops.jit import compiled, prange, threaded
from cocycle.ops.pattern import Indices, Pattern

BATCH = 64


def forward(pattern: Pattern, weights: Array, x: Array, maps: Array, bias: Array | None) -> tuple[Array]:
    heads, d, _ = maps.shape
    y, shift = np.empty((len(x), heads, d), x.dtype), np.zeros((heads, d), x.dtype) if bias is None else bias
    flipped = np.ascontiguousarray(maps.mT)
    _forward(pattern.indptr, pattern.columns, weights, as_rows(x, d), flipped, as_rows(shift, d), as_rows(y, d))
    return (y,)


def backward(
    pattern: Pattern, needs: tuple[bool, ...], weights: Array, x: Array, maps: Array, bias: Array | None, dy: Array
) -> tuple[Array | None, ...]:
    heads, d, _ = maps.shape
    dweights, dbias = np.empty(weights.shape[::-1], x.dtype), np.zeros((heads, d), x.dtype)
    dmaps = np.zeros((heads, -(-d // HEIGHT), HEIGHT, d), x.dtype) if needs[2] else None
    inputs = pattern.indptr, pattern.columns, weights, as_rows(x, d), maps
    dx = _backward(*inputs, as_rows(dy, d), dweights, dmaps, as_rows(dbias, d))
    return dweights.T, dx.sum(0)[:, 0], None if dmaps is None else dmaps.reshape(heads, -1, d)[:, :d], dbias


@compiled
def _scratch(x: Array) -> tuple[Array, Array]:
    """A batch as rows and as a matrix, with some to spare for `accumulate` to read past its end."""
    rows = np.zeros((BATCH + HEIGHT, 1, x.shape[2]), x.dtype)
    return rows, rows[:BATCH].reshape(BATCH, x.shape[2])


@compiled
def _gather(indptr: Indices, columns: Indices, weights: Array, head: int, x: Array, rows: range, heard: Array) -> None:
    heard[:] = 0
    for row in rows:
        for entry in range(indptr[row], indptr[row + 1]):
            add(heard, row - rows.start, weights[entry, head], x, columns[entry])


@threaded
def _forward(
    threads: int, indptr: Indices, columns: Indices, weights: Array, x: Array, flipped: Array, bias: Array, y: Array
) -> None:
    heads = len(flipped)
    for thread in prange(threads):
        (heard, heard_matrix), (mapped, mapped_matrix) = _scratch(x), _scratch(x)
        first, last = span(len(x), thread, threads)
        for start in range(first, last, BATCH):
            rows = range(start, min(start + BATCH, last))
            for head in range(heads):
                _gather(indptr, columns, weights, head, x, rows, heard)
                multiply(heard_matrix, flipped[head], mapped_matrix)
                for row in rows:
                    scale(y, row * heads + head, 1, x, row)
                    add(y, row * heads + head, -1, mapped, row - start)
                    add(y, row * heads + head, -1, bias, head)


@threaded
def _backward(
    threads: int,
    indptr: Indices,
    columns: Indices,
    weights: Array,
    x: Array,
    maps: Array,
    dy: Array,
    dweights: Array,
    dmaps: Array | None,
    dbias: Array,
) -> Array:
    """Threads share out the heads, so that only the gradient of x has a copy for each."""
    heads = len(maps)
    workers = min(threads, heads)
    dx = _copies(x, workers)
    for thread in prange(workers):
        (heard, heard_matrix), (back, back_matrix), (dheard, dheard_matrix) = _scratch(x), _scratch(x), _scratch(x)
        first, last = span(heads, thread, workers)
        own = dx[thread]
        for start in range(0, len(x), BATCH):
            rows = range(start, min(start + BATCH, len(x)))
            for head in range(first, last):
                for row in rows:
                    scale(back, row - start, -1, dy, row * heads + head)
                    add(dbias, head, 1, back, row - start)
                    add(own, row, -1, back, row - start)
                if dmaps is not None:
                    _gather(indptr, columns, weights, head, x, rows, heard)
                    accumulate(back_matrix[: len(rows)], heard_matrix[: len(rows)], dmaps[head])
                multiply(back_matrix, maps[head], dheard_matrix)
                for row in rows:
                    for entry in range(indptr[row], indptr[row + 1]):
                        dweights[head, entry] = dot(dheard, row - start, x, columns[entry])
                        add(own, columns[entry], weights[entry, head], dheard, row - start)
    return dx


@compiled
def _copies(x: Array, count: int) -> Array:
    return np.zeros((count, len(x), 1, x.shape[2]), x.dtype)
