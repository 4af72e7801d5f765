"""Scale the blocks of each row by the inverse root of their Gram matrix."""

import math

import numpy as np

from cocycle.ops.cpu.memory import empty_like
from cocycle.ops.cpu.rows import Array, share
from cocycle.ops.cpu.tile import Size, block, dots, put_block, size, zero_block
from cocycle.ops.jit import compiled
from cocycle.ops.pattern import Indices, Pattern
from cocycle.ops.threads import Thread, threaded

MAX_SWEEPS = 30  # Jacobi converges quadratically; only a NaN gets this far

Setting = tuple[Pattern, float, float]


def forward(setting: Setting, blocks: Array, weights: Array | None) -> tuple[Array, Array, Array]:
    pattern, shift, tolerance = setting
    rows, d = pattern.shape[0], blocks.shape[1]
    white = empty_like(blocks)
    bases, roots = np.empty((rows, *blocks.shape[1:]), blocks.dtype), np.empty((rows, d), blocks.dtype)
    _forward(pattern.indptr, blocks, weights, shift, tolerance, white, bases, roots, size(d))
    return white, bases, roots


def backward(
    setting: Setting,
    needs: tuple[bool, ...],
    blocks: Array,
    weights: Array | None,
    bases: Array,
    roots: Array,
    dwhite: Array,
) -> tuple[Array, Array | None]:
    dblocks, dweights = empty_like(blocks), None if weights is None else empty_like(weights)
    arrays = blocks, weights, bases, roots, empty_like(bases), dwhite, dblocks, dweights
    _backward(setting[0].indptr, *arrays, size(blocks.shape[1]))
    return dblocks, dweights


@threaded
def _forward(
    thread: Thread,
    indptr: Indices,
    blocks: Array,
    weights: Array | None,
    shift: float,
    tolerance: float,
    white: Array,
    bases: Array,
    roots: Array,
    d: Size,
) -> None:
    rows = share(indptr, thread)
    for row in rows:
        gram = zero_block(blocks, d)
        for entry in range(indptr[row], indptr[row + 1]):
            F = weighted = block(blocks, entry, d)
            if weights is not None:
                weighted = block(weights, entry, d) @ F
            gram += F.T @ weighted
        put_block(bases, row, gram)
    _diagonalize(bases[rows.start : rows.stop], roots[rows.start : rows.stop], d)
    _invert_roots(roots[rows.start : rows.stop], shift, tolerance, d)
    for row in rows:
        U = block(bases, row, d)
        R = U @ block(roots, row, d) @ U.T
        for entry in range(indptr[row], indptr[row + 1]):
            put_block(white, entry, block(blocks, entry, d) @ R)


@threaded
def _backward(
    thread: Thread,
    indptr: Indices,
    blocks: Array,
    weights: Array | None,
    bases: Array,
    roots: Array,
    slopes: Array,
    dwhite: Array,
    dblocks: Array,
    dweights: Array,
    d: Size,
) -> None:
    rows = share(indptr, thread)
    _find_slopes(roots[rows.start : rows.stop], slopes[rows.start : rows.stop], d)
    for row in rows:
        dR = zero_block(blocks, d)
        for entry in range(indptr[row], indptr[row + 1]):
            dR += block(blocks, entry, d).T @ block(dwhite, entry, d)
        U = block(bases, row, d)
        R = U @ block(roots, row, d) @ U.T
        twice_dgram = U @ (block(slopes, row, d) * (U.T @ (dR + dR.T) @ U)) @ U.T
        for entry in range(indptr[row], indptr[row + 1]):
            F = block(blocks, entry, d)
            through_gram = F @ twice_dgram
            if weights is not None:
                put_block(dweights, entry, 0.5 * dots(through_gram, F, weights))
                through_gram = block(weights, entry, d) @ through_gram
            put_block(dblocks, entry, block(dwhite, entry, d) @ R + through_gram)


@compiled
def _invert_roots(values: Array, shift: float, tolerance: float, d: Size) -> None:
    for row in range(len(values)):
        largest = tolerance
        for i in range(len(d)):
            largest = max(largest, values[row, i])
        for i in range(len(d)):
            value = max(values[row, i], 0.0) + shift
            values[row, i] = 0.0 if value <= tolerance * largest else 1 / math.sqrt(value)


@compiled
def _find_slopes(roots: Array, slopes: Array, d: Size) -> None:
    """Divided differences of λ ↦ λ^-½, in a form that is exact at repeated eigenvalues."""
    for row in range(len(roots)):
        for i in range(len(d)):
            a = roots[row, i]
            if slopes.ndim == 2:
                slopes[row, i] = -0.5 * a * a * a
            else:
                for j in range(len(d)):
                    b = roots[row, j]
                    slopes[row, i, j] = -a * b * (a * b / (a + b)) if a + b != 0 else 0.0


GROUP = 64  # matrices rotated side by side, so that the square roots are vectorised


@compiled
def _diagonalize(matrices: Array, values: Array, d: Size) -> None:
    """Replace symmetric blocks by their eigenvectors, and write their eigenvalues."""
    n = len(d)
    if matrices.ndim == 2:
        for row in range(len(matrices)):
            for i in range(n):
                values[row, i], matrices[row, i] = matrices[row, i], 1
    else:
        A, U, turn = np.zeros((n, n, GROUP)), np.zeros((n, n, GROUP)), np.empty((2, GROUP))
        precision = np.finfo(matrices.dtype).eps
        for first in range(0, len(matrices), GROUP):
            count = min(GROUP, len(matrices) - first)
            for m in range(count):
                for i in range(n):
                    for j in range(n):
                        A[i, j, m], U[i, j, m] = matrices[first + m, min(i, j), max(i, j)], i == j
            for _ in range(MAX_SWEEPS):
                if not _sweep(A, U, turn, precision):
                    break
            for m in range(count):
                for i in range(n):
                    values[first + m, i] = A[i, i, m]
                    for j in range(n):
                        matrices[first + m, i, j] = U[i, j, m]


@compiled
def _sweep(A: Array, U: Array, turn: Array, precision: float) -> bool:
    """One sweep of Jacobi's method over a group; says whether any matrix needed it."""
    n, turned = len(A), False
    for p in range(n):
        for q in range(p + 1, n):
            needed = 0
            for m in range(GROUP):
                needed += abs(A[p, q, m]) > precision * (abs(A[p, p, m]) + abs(A[q, q, m]))
            if needed == 0:
                continue
            turned = True
            for m in range(GROUP):
                off, gap = A[p, q, m], 0.5 * (A[q, q, m] - A[p, p, m])
                # A finished matrix stays as it is, whatever shares its group.
                active = abs(off) > precision * (abs(A[p, p, m]) + abs(A[q, q, m]))
                tangent = off / (gap + math.copysign(math.sqrt(gap * gap + off * off), gap)) if active else 0.0
                turn[0, m] = 1 / math.sqrt(1 + tangent * tangent)
                turn[1, m] = tangent * turn[0, m]
            for k in range(n):
                _rotate(A[k, p], A[k, q], turn)
                _rotate(U[k, p], U[k, q], turn)
            for k in range(n):
                _rotate(A[p, k], A[q, k], turn)
    return turned


@compiled
def _rotate(x: Array, y: Array, turn: Array) -> None:
    for m in range(GROUP):
        cosine, sine = turn[0, m], turn[1, m]
        x[m], y[m] = cosine * x[m] - sine * y[m], sine * x[m] + cosine * y[m]
