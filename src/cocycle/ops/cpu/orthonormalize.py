"""Gram–Schmidt on the rows of many small matrices: ``x = L Q``, with L lower triangular."""

import numpy as np

from cocycle.ops.cpu.memory import empty
from cocycle.ops.cpu.rows import Array, span
from cocycle.ops.cpu.tile import LANES, panel, put_panel
from cocycle.ops.cpu.vectors import ROW, as_rows, dot, fetch, run, scale
from cocycle.ops.jit import compiled, prange, threaded

CANCELLED = 1 / 16  # a row left with less of its squared length is cleared of the others once more


def forward(tolerance: float, x: Array) -> tuple[Array, Array, Array]:
    n, r, d = x.shape
    Q, L = empty(x.shape, x), np.zeros((n, r, r), x.dtype)
    _forward(as_rows(x, d), tolerance, as_rows(Q, d), L)
    return Q, Q, L


def backward(_: float, needs: tuple[bool, ...], x: Array, Q: Array, L: Array, dQ: Array) -> tuple[Array]:
    dx, d = empty(Q.shape, Q), Q.shape[2]
    _backward(as_rows(Q, d), L, as_rows(dQ, d), as_rows(dx, d))
    return (dx,)


@threaded
def _forward(threads: int, x: Array, tolerance: float, Q: Array, L: Array) -> None:
    for thread in prange(threads):
        first, last = span(len(L), thread, threads)
        _factorize(x, tolerance, Q, L, first, last)


@compiled
def _factorize(x: Array, tolerance: float, Q: Array, L: Array, first: int, last: int) -> None:
    r = L.shape[1]
    along = np.empty(r, x.dtype)
    for node in range(first, last):
        base, least, most = node * r, np.inf, 0.0
        for h in range(r):
            row = base + h
            fetch(x, row + r), fetch(Q, row + r)
            scale(Q, row, 1, x, row)
            square = dot(x, row, x, row)
            for _ in range(2):
                for k in range(h):
                    along[k] = dot(Q, row, Q, base + k)
                    L[node, h, k] += along[k]
                for lane in range(0, x.shape[2], LANES):
                    put_panel(Q, row, lane, panel(Q, row, lane, ROW) - run(along, Q, base, h, lane))
                before, square = square, dot(Q, row, Q, row)
                if square >= CANCELLED * before:
                    break
            L[node, h, h] = length = np.sqrt(square)
            scale(Q, row, 1 / length if length else 0, Q, row)
            least, most = np.minimum(least, length), np.maximum(most, length)
        if least <= tolerance * most:
            L[node], Q[base : base + r] = 0, 0
            for h in range(r):
                Q[base + h, 0, h] = 1


@threaded
def _backward(threads: int, Q: Array, L: Array, dQ: Array, dx: Array) -> None:
    for thread in prange(threads):
        first, last = span(len(L), thread, threads)
        _pull_back(Q, L, dQ, dx, first, last)


@compiled
def _pull_back(Q: Array, L: Array, dQ: Array, dx: Array, first: int, last: int) -> None:
    """``dx = L⁻ᵀ (dQ + S Q)``, where S is symmetric and ``S_hk = −dQ_h · Q_k`` for k ≤ h."""
    r = L.shape[1]
    S, below = np.empty((r, r), Q.dtype), np.empty(r, Q.dtype)
    for node in range(first, last):
        base = node * r
        if L[node, 0, 0] == 0:
            dx[base : base + r] = 0
            continue
        for h in range(r):
            fetch(Q, base + r + h), fetch(dQ, base + r + h), fetch(dx, base + h)
            for k in range(h + 1):
                S[h, k] = S[k, h] = -dot(dQ, base + h, Q, base + k)
        for h in range(r - 1, -1, -1):
            row, later = base + h, r - 1 - h
            for k in range(later):
                below[k] = L[node, h + 1 + k, h]
            for lane in range(0, Q.shape[2], LANES):
                rest = panel(dQ, row, lane, ROW) + run(S[h], Q, base, r, lane) - run(below, dx, row + 1, later, lane)
                put_panel(dx, row, lane, (1 / L[node, h, h]) * rest)
