"""``x Qᵀ Q`` for many vectors x and small matrices Q."""

import numpy as np

from cocycle.ops.cpu.rows import Array, span
from cocycle.ops.cpu.vectors import add, as_rows, dot, scale
from cocycle.ops.jit import prange, threaded


def forward(_: None, Q: Array, x: Array) -> tuple[Array]:
    y = np.zeros_like(x)
    _forward(Q.shape[1], *(as_rows(array, Q.shape[2]) for array in (Q, x, y)))
    return (y,)


def backward(_: None, needs: tuple[bool, ...], Q: Array, x: Array, dy: Array) -> tuple[Array, Array]:
    dQ, dx = np.empty_like(Q), np.zeros_like(x)
    _backward(Q.shape[1], *(as_rows(array, Q.shape[2]) for array in (Q, x, dy, dQ, dx)))
    return dQ, dx


@threaded
def _forward(threads: int, r: int, Q: Array, x: Array, y: Array) -> None:
    for thread in prange(threads):
        first, last = span(len(x), thread, threads)
        for node in range(first, last):
            for row in range(node * r, (node + 1) * r):
                add(y, node, dot(x, node, Q, row), Q, row)


@threaded
def _backward(threads: int, r: int, Q: Array, x: Array, dy: Array, dQ: Array, dx: Array) -> None:
    for thread in prange(threads):
        first, last = span(len(x), thread, threads)
        for node in range(first, last):
            for row in range(node * r, (node + 1) * r):
                back = dot(dy, node, Q, row)
                add(dx, node, back, Q, row)
                scale(dQ, row, back, x, node)
                add(dQ, row, dot(x, node, Q, row), dy, node)
