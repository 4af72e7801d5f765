"""``x Qᵀ`` for many small pairs of matrices."""

import numpy as np

from cocycle.ops.cpu.memory import empty_like
from cocycle.ops.cpu.rows import Array, portion
from cocycle.ops.cpu.vectors import add, as_rows, dot, scale
from cocycle.ops.threads import Thread, threaded


def forward(_: None, Q: Array, x: Array) -> tuple[Array]:
    n, r, d = Q.shape
    y = np.empty((n, x.shape[1], r), x.dtype)
    _forward(as_rows(Q, d), as_rows(x, d), y)
    return (y,)


def backward(_: None, needs: tuple[bool, ...], Q: Array, x: Array, dy: Array) -> tuple[Array, Array]:
    dQ, dx = empty_like(Q), np.zeros_like(x)
    _backward(*(as_rows(array, Q.shape[2]) for array in (Q, x, dQ, dx)), dy)
    return dQ, dx


@threaded
def _forward(thread: Thread, Q: Array, x: Array, y: Array) -> None:
    n, count, r = y.shape
    for node in portion(n, thread):
        for k in range(count):
            for h in range(r):
                y[node, k, h] = dot(x, node * count + k, Q, node * r + h)


@threaded
def _backward(thread: Thread, Q: Array, x: Array, dQ: Array, dx: Array, dy: Array) -> None:
    n, count, r = dy.shape
    for node in portion(n, thread):
        for h in range(r):
            scale(dQ, node * r + h, 0, Q, node * r + h)
            for k in range(count):
                add(dQ, node * r + h, dy[node, k, h], x, node * count + k)
                add(dx, node * count + k, dy[node, k, h], Q, node * r + h)
