"""Self-attention on a pattern, blended with the input. A sender is weighed and added while it is in the cache."""

import numpy as np

from cocycle.ops.cpu.rows import Array, share
from cocycle.ops.cpu.vectors import add, as_rows, dot, scale
from cocycle.ops.jit import prange, threaded
from cocycle.ops.pattern import Indices, Pattern

Setting = tuple[Pattern, float, float]


def forward(setting: Setting, x: Array) -> tuple[Array, Array]:
    (pattern, part, temperature), length = setting, x.shape[1] * x.shape[2]
    y, weights = np.empty_like(x), np.empty(pattern.entries, x.dtype)
    _forward(pattern.indptr, pattern.columns, part, temperature, as_rows(x, length), weights, as_rows(y, length))
    return y, weights


def backward(setting: Setting, needs: tuple[bool, ...], x: Array, gate: Array, dy: Array) -> tuple[Array]:
    (pattern, part, temperature), length = setting, x.shape[1] * x.shape[2]
    (transposed, order), dx, ddots = pattern.transposition, np.empty_like(x), np.empty_like(gate)
    arrays = as_rows(x, length), gate, as_rows(dy, length), ddots, as_rows(dx, length)
    _as_receivers(pattern.indptr, pattern.columns, part, temperature, *arrays)
    _as_senders(transposed.indptr, transposed.columns, order, part, *arrays)
    return (dx,)


@threaded
def _forward(
    threads: int, indptr: Indices, columns: Indices, part: float, temperature: float, x: Array, gate: Array, y: Array
) -> None:
    for thread in prange(threads):
        for row in share(indptr, thread, threads):
            entries, largest, norm = range(indptr[row], indptr[row + 1]), -np.inf, 0.0
            for entry in entries:
                gate[entry] = dot(x, row, x, columns[entry])
                largest = max(largest, gate[entry])
            for entry in entries:
                gate[entry] = np.exp((gate[entry] - largest) / temperature)
                norm += gate[entry]
            scale(y, row, 1 - part, x, row)
            for entry in entries:
                gate[entry] /= norm
                add(y, row, part * gate[entry], x, columns[entry])


@threaded
def _as_receivers(
    threads: int,
    indptr: Indices,
    columns: Indices,
    part: float,
    temperature: float,
    x: Array,
    gate: Array,
    dy: Array,
    ddots: Array,
    dx: Array,
) -> None:
    for thread in prange(threads):
        for row in share(indptr, thread, threads):
            entries, mean = range(indptr[row], indptr[row + 1]), 0.0
            for entry in entries:
                ddots[entry] = dot(dy, row, x, columns[entry])
                mean += gate[entry] * ddots[entry]
            scale(dx, row, 1 - part, dy, row)
            for entry in entries:
                ddots[entry] = part / temperature * gate[entry] * (ddots[entry] - mean)
                add(dx, row, ddots[entry], x, columns[entry])


@threaded
def _as_senders(
    threads: int,
    indptr: Indices,
    receivers: Indices,
    order: Indices,
    part: float,
    x: Array,
    gate: Array,
    dy: Array,
    ddots: Array,
    dx: Array,
) -> None:
    for thread in prange(threads):
        for sender in share(indptr, thread, threads):
            for slot in range(indptr[sender], indptr[sender + 1]):
                add(dx, sender, part * gate[order[slot]], dy, receivers[slot])
                add(dx, sender, ddots[order[slot]], x, receivers[slot])
