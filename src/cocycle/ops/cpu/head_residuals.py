"""``x_i − W_h Σ_j w_ijh x_j − b_h``. Senders are summed before the map, a batch of rows and one head at a time."""

import numpy as np

from cocycle.ops.cpu.dense import HEIGHT, accumulate, multiply
from cocycle.ops.cpu.memory import copy, empty, scratch
from cocycle.ops.cpu.rows import Array, span
from cocycle.ops.cpu.tile import LANES, panel, put_panel
from cocycle.ops.cpu.vectors import ROW, add, as_rows, dot, fetch, gathered, scale
from cocycle.ops.jit import compiled, prange, threaded
from cocycle.ops.pattern import Indices, Pattern

BATCH = 64


def forward(pattern: Pattern, weights: Array, x: Array, maps: Array, bias: Array | None) -> tuple[Array]:
    heads, d, _ = maps.shape
    y, shift = empty((len(x), heads, d), x), np.zeros((heads, d), x.dtype) if bias is None else bias
    flipped = copy(maps.mT)
    _forward(pattern.indptr, pattern.columns, copy(weights.T), as_rows(x, d), flipped, as_rows(shift, d), as_rows(y, d))
    return (y,)


def backward(
    pattern: Pattern, needs: tuple[bool, ...], weights: Array, x: Array, maps: Array, bias: Array | None, dy: Array
) -> tuple[Array | None, ...]:
    heads, d, _ = maps.shape
    dweights, dbias = np.empty(weights.shape[::-1], x.dtype), np.zeros((heads, d), x.dtype)
    dmaps = np.zeros((heads, -(-d // HEIGHT), HEIGHT, d), x.dtype) if needs[2] else None
    inputs = pattern.indptr, pattern.columns, copy(weights.T), as_rows(x, d), maps
    dx = _backward(*inputs, as_rows(dy, d), dweights, dmaps, as_rows(dbias, d))
    return dweights.T, dx.sum(0)[:, 0], None if dmaps is None else dmaps.reshape(heads, -1, d)[:, :d], dbias


@compiled
def _scratch(x: Array) -> tuple[Array, Array]:
    """A batch as rows and as a matrix, with some to spare for `accumulate` to read past its end."""
    rows = scratch(BATCH + HEIGHT, x.shape[2], x)
    return rows, rows[:BATCH].reshape(BATCH, x.shape[2])


@compiled
def _gather(indptr: Indices, columns: Indices, weights: Array, x: Array, rows: range, heard: Array) -> None:
    for row in rows:
        entries = range(indptr[row], indptr[row + 1])
        for lane in range(0, x.shape[2], LANES):
            put_panel(heard, row - rows.start, lane, gathered(weights, x, columns, entries, lane))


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
                _gather(indptr, columns, weights[head], x, rows, heard)
                multiply(heard_matrix, flipped[head], mapped_matrix)
                for row in rows:
                    fetch(y, row * heads + head + 1)
                    for lane in range(0, x.shape[2], LANES):
                        predicted = panel(mapped, row - start, lane, ROW) + panel(bias, head, lane, ROW)
                        put_panel(y, row * heads + head, lane, panel(x, row, lane, ROW) - predicted)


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
                    fetch(dy, row * heads + head + 1)
                    scale(back, row - start, -1, dy, row * heads + head)
                    add(dbias, head, 1, back, row - start)
                    add(own, row, -1, back, row - start)
                if dmaps is not None:
                    _gather(indptr, columns, weights[head], x, rows, heard)
                    accumulate(back_matrix[: len(rows)], heard_matrix[: len(rows)], dmaps[head])
                multiply(back_matrix, maps[head], dheard_matrix)
                for row in rows:
                    for entry in range(indptr[row], indptr[row + 1]):
                        dweights[head, entry] = dot(dheard, row - start, x, columns[entry])
                        add(own, columns[entry], weights[head, entry], dheard, row - start)
    return dx


@compiled
def _copies(x: Array, count: int) -> Array:
    return scratch(count * len(x), x.shape[2], x).reshape(count, len(x), 1, x.shape[2])
