"""Gram–Schmidt on the rows of many small matrices: ``x = L Q``, with L lower triangular."""

import numpy as np

from cocycle.ops.cpu.rows import Array, span
from cocycle.ops.cpu.vectors import add_run, as_rows, dot, scale
from cocycle.ops.jit import compiled, prange, threaded

CANCELLED = 1 / 16  # a row left with less of its squared length is cleared of the others once more


def forward(tolerance: float, x: Array) -> tuple[Array, Array, Array]:
    n, r, d = x.shape
    Q, L = np.empty_like(x), np.zeros((n, r, r), x.dtype)
    _forward(as_rows(x, d), tolerance, as_rows(Q, d), L)
    return Q, Q, L


def backward(_: float, needs: tuple[bool, ...], x: Array, Q: Array, L: Array, dQ: Array) -> tuple[Array]:
    dx, d = np.empty_like(Q), Q.shape[2]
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
            scale(Q, row, 1, x, row)
            square = dot(x, row, x, row)
            for _ in range(2):
                for k in range(h):
                    along[k] = -dot(Q, row, Q, base + k)
                    L[node, h, k] -= along[k]
                add_run(Q, row, along, Q, base, h)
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
    S, factors = np.empty((r, r), Q.dtype), np.empty(r, Q.dtype)
    for node in range(first, last):
        base = node * r
        if L[node, 0, 0] == 0:
            dx[base : base + r] = 0
            continue
        for h in range(r):
            for k in range(h + 1):
                S[h, k] = S[k, h] = -dot(dQ, base + h, Q, base + k)
        for h in range(r - 1, -1, -1):
            row, later = base + h, r - 1 - h
            scale(dx, row, 1, dQ, row)
            for k in range(r):
                factors[k] = S[h, k]
            add_run(dx, row, factors, Q, base, r)
            for k in range(later):
                factors[k] = -L[node, h + 1 + k, h]
            add_run(dx, row, factors, dx, row + 1, later)
            scale(dx, row, 1 / L[node, h, h], dx, row)
