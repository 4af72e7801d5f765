"""``x_i − W_h Σ_j w_ijh x_j − b_h``. Senders are summed before the map, a batch of rows and one head at a time."""

import numpy as np

from cocycle.ops.cpu.dense import HEIGHT, accumulate, multiply
from cocycle.ops.cpu.memory import copy, empty, scratch, zeros
from cocycle.ops.cpu.rows import Array, portion, span
from cocycle.ops.cpu.tile import Size, line, panels_of, put_line, total, zero_panel
from cocycle.ops.cpu.vectors import as_rows, fetch
from cocycle.ops.jit import compiled
from cocycle.ops.pattern import Indices, Pattern
from cocycle.ops.threads import Thread, thread_count, threaded

BATCH = 128
AHEAD = 8  # rows between a prefetch and its use

Inputs = tuple[Indices, Indices, Array, Array, Size]  # the pattern, the weights by head, and x with its panels


def forward(pattern: Pattern, weights: Array, x: Array, maps: Array, bias: Array | None) -> tuple[Array]:
    heads, d, _ = maps.shape
    y, shift = empty((len(x), heads, d), x), np.zeros((heads, d), x.dtype) if bias is None else bias
    _forward(_inputs(pattern, weights, x), copy(maps.mT), shift, as_rows(y, d))
    return (y,)


def backward(
    pattern: Pattern, needs: tuple[bool, ...], weights: Array, x: Array, maps: Array, bias: Array | None, dy: Array
) -> tuple[Array | None, ...]:
    heads, d, _ = maps.shape
    dweights, dbias = np.empty(weights.shape[::-1], x.dtype), np.zeros((heads, d), x.dtype)
    dmaps = zeros((heads, -(-d // HEIGHT), HEIGHT, d), x) if needs[2] else None
    dx = zeros((min(thread_count(), heads), *x.shape), x)
    _backward(_inputs(pattern, weights, x), maps, as_rows(dy, d), dweights, dx, dmaps, dbias)
    return dweights.T, dx.sum(0), None if dmaps is None else dmaps.reshape(heads, -1, d)[:, :d], dbias


def _inputs(pattern: Pattern, weights: Array, x: Array) -> Inputs:
    return pattern.indptr, pattern.columns, copy(weights.T), x, panels_of(x)


@compiled
def _scratch(x: Array) -> Array:
    """A batch, with some rows to spare behind it for `accumulate` to read."""
    return scratch(BATCH + HEIGHT, x.shape[1], x).reshape(-1, x.shape[1])[:BATCH]


@compiled
def _gather(inputs: Inputs, head: int, rows: range, aggregated: Array) -> None:
    indptr, columns, weights, x, panels = inputs
    for row in rows:
        summed = zero_panel(x, panels)
        for entry in range(indptr[row], indptr[row + 1]):
            summed += weights[head, entry] * line(x, columns[entry], panels)
        put_line(aggregated, row - rows.start, summed)


@compiled
def _later(y: Array, rows: range, head: int, heads: int) -> Array:
    """A head's share of fetching the next batch."""
    return y[rows.stop * heads + head * BATCH :][:BATCH]


@threaded
def _forward(thread: Thread, inputs: Inputs, flipped: Array, bias: Array, y: Array) -> None:
    (_, _, _, x, panels), heads = inputs, len(flipped)
    aggregated, mapped = _scratch(x), _scratch(x)
    first, last = span(len(x), thread)
    for start in range(first, last, BATCH):
        rows = range(start, min(start + BATCH, last))
        whole = -(-len(rows) // HEIGHT) * HEIGHT
        for head in range(heads):
            _gather(inputs, head, rows, aggregated)
            multiply(aggregated, flipped[head], mapped[:whole], _later(y, rows, head, heads))
            for row in rows:
                fetch(y, (row + AHEAD) * heads + head)
                predicted = line(mapped, row - start, panels) + line(bias, head, panels)
                put_line(y, row * heads + head, line(x, row, panels) - predicted)


@threaded
def _backward(
    thread: Thread,
    inputs: Inputs,
    maps: Array,
    dy: Array,
    dweights: Array,
    dx: Array,
    dmaps: Array | None,
    dbias: Array,
) -> None:
    """Threads share out the heads, so that only the gradient of x has a copy for each."""
    (indptr, columns, weights, x, panels), heads = inputs, len(maps)
    if thread[0] >= len(dx):
        return
    aggregated, back, daggregated, own = _scratch(x), _scratch(x), _scratch(x), dx[thread[0]]
    for start in range(0, len(x), BATCH):
        rows = range(start, min(start + BATCH, len(x)))
        whole = -(-len(rows) // HEIGHT) * HEIGHT
        for head in portion(heads, (thread[0], len(dx))):
            dshift = line(dbias, head, panels)
            for row in rows:
                fetch(dy, (row + AHEAD) * heads + head)
                given = line(dy, row * heads + head, panels)
                put_line(back, row - start, -given)
                put_line(own, row, line(own, row, panels) + given)
                dshift -= given
            put_line(dbias, head, dshift)
            if dmaps is not None:
                _gather(inputs, head, rows, aggregated)
                accumulate(back[: len(rows)], aggregated[: len(rows)], dmaps[head], _later(dy, rows, head, heads))
            multiply(back, maps[head], daggregated[:whole], maps[(head + 1) % heads])
            for row in rows:
                pulled = line(daggregated, row - start, panels)
                for entry in range(indptr[row], indptr[row + 1]):
                    sender = columns[entry]
                    dweights[head, entry] = total(pulled * line(x, sender, panels))
                    put_line(own, sender, line(own, sender, panels) + weights[head, entry] * pulled)
