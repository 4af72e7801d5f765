"""Self-attention on a symmetric pattern, blended with the input."""

import numpy as np

from cocycle.ops.cpu.memory import empty
from cocycle.ops.cpu.rows import Array, share
from cocycle.ops.cpu.tile import LANES, panel, put_panel
from cocycle.ops.cpu.vectors import ROW, as_rows, dot, gathered, scale
from cocycle.ops.jit import prange, threaded
from cocycle.ops.pattern import Indices, Pattern

Setting = tuple[Pattern, float, float]


def forward(setting: Setting, x: Array) -> tuple[Array, Array]:
    (pattern, part, temperature), length = setting, x.shape[1] * x.shape[2]
    y, weights = empty(x.shape, x), np.empty(pattern.entries, x.dtype)
    _forward(pattern.indptr, pattern.columns, part, temperature, as_rows(x, length), weights, as_rows(y, length))
    return y, weights


def backward(setting: Setting, needs: tuple[bool, ...], x: Array, gate: Array, dy: Array) -> tuple[Array]:
    (pattern, part, temperature), length = setting, x.shape[1] * x.shape[2]
    dx, ddots, mirror = empty(x.shape, x), np.empty_like(gate), pattern.transposition.order
    layout, rows, drows = (pattern.indptr, pattern.columns), as_rows(x, length), as_rows(dy, length)
    _through_gate(*layout, part / temperature, rows, gate, drows, ddots)
    _backward(*layout, 1 - part, part * gate[mirror], ddots + ddots[mirror], rows, drows, as_rows(dx, length))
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
            for entry in entries:
                gate[entry] /= norm
            for lane in range(0, x.shape[2], LANES):
                heard = gathered(gate, x, columns, entries, lane)
                put_panel(y, row, lane, (1 - part) * panel(x, row, lane, ROW) + part * heard)


@threaded
def _through_gate(
    threads: int, indptr: Indices, columns: Indices, factor: float, x: Array, gate: Array, dy: Array, ddots: Array
) -> None:
    for thread in prange(threads):
        for row in share(indptr, thread, threads):
            entries, mean = range(indptr[row], indptr[row + 1]), 0.0
            for entry in entries:
                ddots[entry] = dot(dy, row, x, columns[entry])
                mean += gate[entry] * ddots[entry]
            for entry in entries:
                ddots[entry] = factor * gate[entry] * (ddots[entry] - mean)


@threaded
def _backward(
    threads: int,
    indptr: Indices,
    columns: Indices,
    kept: float,
    sent: Array,
    ddots: Array,
    x: Array,
    dy: Array,
    dx: Array,
) -> None:
    for thread in prange(threads):
        for row in share(indptr, thread, threads):
            scale(dx, row, kept, dy, row)
            for entry in range(indptr[row], indptr[row + 1]):
                j, a, b = columns[entry], sent[entry], ddots[entry]
                for lane in range(0, x.shape[2], LANES):
                    both = a * panel(dy, j, lane, ROW) + b * panel(x, j, lane, ROW)
                    put_panel(dx, row, lane, panel(dx, row, lane, ROW) + both)
