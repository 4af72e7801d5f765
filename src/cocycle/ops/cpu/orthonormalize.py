"""Gram–Schmidt on the rows of many small matrices: ``x = L Q``, with L lower triangular."""

import numpy as np

from cocycle.ops.cpu.memory import empty, empty_like, scratch
from cocycle.ops.cpu.rows import Array, portion
from cocycle.ops.cpu.tile import Size, line, panels_of, put_line, total
from cocycle.ops.cpu.vectors import as_rows, fetch
from cocycle.ops.jit import compiled
from cocycle.ops.threads import Thread, threaded

CANCELLED = 1 / 16  # a row left with less of its squared length is cleared of the others once more


def forward(tolerance: float, x: Array) -> tuple[Array, Array, Array]:
    n, r, d = x.shape
    Q, L = empty_like(x), empty((n, r, r), x)
    _forward(as_rows(x, d), tolerance, as_rows(Q, d), L, panels_of(x))
    return Q, Q, L


def backward(_: float, needs: tuple[bool, ...], x: Array, Q: Array, L: Array, dQ: Array) -> tuple[Array]:
    dx, d = empty_like(Q), Q.shape[2]
    _backward(as_rows(Q, d), L, as_rows(dQ, d), as_rows(dx, d), panels_of(Q))
    return (dx,)


@threaded
def _forward(thread: Thread, x: Array, tolerance: float, Q: Array, L: Array, panels: Size) -> None:
    for node in portion(len(L), thread):
        factorize(x, tolerance, Q, L, node, x, panels)


@threaded
def _backward(thread: Thread, Q: Array, L: Array, dQ: Array, dx: Array, panels: Size) -> None:
    S = scratch(L.shape[1], L.shape[1], Q)
    for node in portion(len(L), thread):
        pull_back(Q, L, dQ, dx, node, S, panels)


@compiled
def factorize(x: Array, tolerance: float, Q: Array, L: Array, node: int, later: Array, panels: Size) -> None:
    """Of one node; x may be Q itself. Meanwhile it fetches the next node's rows of ``later``."""
    r, real = L.shape[1], x.dtype.type
    base, least, most = node * r, np.inf, 0.0
    for h in range(r):
        fetch(later, base + r + h), fetch(Q, base + r + h)
        rest = line(x, base + h, panels)
        square = total(rest * rest)
        for again in range(2):
            given, before = rest, square
            for k in range(h):
                q = line(Q, base + k, panels)
                along = total(given * q)
                rest -= along * q
                L[node, h, k] = L[node, h, k] + along if again else along
            square = total(rest * rest)
            if square >= real(CANCELLED) * before:
                break
        L[node, h, h] = length = np.sqrt(square)
        put_line(Q, base + h, (real(1) / length if length else real(0)) * rest)
        least, most = np.minimum(least, length), np.maximum(most, length)
    if least <= tolerance * most:
        L[node, 0, 0] = 0
        for h in range(r):
            for k in range(Q.shape[2]):
                Q[base + h, 0, k] = h == k


@compiled
def pull_back(Q: Array, L: Array, dQ: Array, dx: Array, node: int, S: Array, panels: Size) -> None:
    """``dx = L⁻ᵀ (dQ − S Q)`` for one node, where S is symmetric and ``S_hk = dQ_h · Q_k`` for k ≤ h."""
    r = L.shape[1]
    base = node * r
    if L[node, 0, 0] == 0:
        dx[base : base + r] = 0
        return
    for h in range(r):
        fetch(dx, base + r + h)
        given = line(dQ, base + h, panels)
        for k in range(h + 1):
            S[h, 0, k] = S[k, 0, h] = total(given * line(Q, base + k, panels))
    for h in range(r - 1, -1, -1):
        fetch(Q, base + 2 * r - 1 - h), fetch(dQ, base + 2 * r - 1 - h)
        rest = line(dQ, base + h, panels)
        for k in range(r):
            rest -= S[h, 0, k] * line(Q, base + k, panels)
        for k in range(h + 1, r):
            rest -= L[node, k, h] * line(dx, base + k, panels)
        put_line(dx, base + h, (Q.dtype.type(1) / L[node, h, h]) * rest)
