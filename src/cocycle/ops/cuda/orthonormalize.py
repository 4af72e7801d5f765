# mypy: allow-untyped-defs, allow-incomplete-defs
"""Gram–Schmidt on the rows of many small matrices, each held in registers: ``x = L Q``, with L lower triangular."""

import torch
import triton.language as tl
from torch import Tensor

from cocycle.ops.cuda.launch import NUMBERS, items, kernel, launch, padded

LARGEST = 2**14  # numbers in a padded matrix; more would not fit


def suits(x: Tensor) -> bool:
    return padded(x.shape[1]) * padded(x.shape[2]) <= LARGEST


def forward(tolerance: float, x: Tensor) -> tuple[Tensor, ...]:
    n, r, _ = x.shape
    Q, L, dependent = torch.empty_like(x), x.new_empty(n, r, r), x.new_empty(n, dtype=torch.int8)
    launch(_forward, n, x, L, dependent, Q, TOLERANCE=tolerance, **_tiling(x))
    return Q, Q, L, dependent


def backward(
    _: float, needs: tuple[bool, ...], x: Tensor, Q: Tensor, L: Tensor, dependent: Tensor, dQ: Tensor
) -> tuple[Tensor]:
    dx = torch.empty_like(x)
    launch(_backward, len(x), Q, L, dependent, dQ, dx, **_tiling(x))
    return (dx,)


def _tiling(x: Tensor) -> dict[str, int]:
    _, r, d = x.shape
    size = padded(r) * padded(d)
    tile = {"ITEMS": max(NUMBERS // size, 1), "ROWS": padded(r), "LANES": padded(d)}
    return {"R": r, "D": d, "num_warps": max(size // NUMBERS, 4), **tile}


@kernel
def _forward(
    count, x, factors, dependents, frames, TOLERANCE: tl.constexpr, R: tl.constexpr, D: tl.constexpr,
    ITEMS: tl.constexpr, ROWS: tl.constexpr, LANES: tl.constexpr,
):  # fmt: skip
    node, k, lane = items(ITEMS)[:, None, None], tl.arange(0, ROWS)[None, :, None], tl.arange(0, LANES)[None, None, :]
    inside = node < count
    Q = tl.full((ITEMS, ROWS, LANES), 0, x.dtype.element_ty)
    least, most = tl.full((ITEMS, 1, 1), float("inf"), Q.dtype), tl.full((ITEMS, 1, 1), 0, Q.dtype)
    for h in range(R):
        row = tl.load(x + (node * R + h) * D + lane, inside & (lane < D), 0)
        along = tl.full((ITEMS, ROWS, 1), 0, Q.dtype)
        for _ in tl.static_range(2):  # the second pass clears what rounding left of the earlier rows
            part = tl.sum(Q * row, 2)[:, :, None]
            row -= tl.sum(part * Q, 1)[:, None, :]
            along += part
        length = tl.sqrt(tl.sum(row * row, 2))[:, :, None]
        Q = tl.where(k == h, row / tl.where(length == 0, 1, length), Q)
        tl.store(factors + (node * R + h) * R + k, tl.where(k == h, length, along), inside & (k < R))
        least, most = tl.where(length > least, least, length), tl.where(length < most, most, length)  # a NaN stays
    dependent = least <= TOLERANCE * most
    tl.store(dependents + node, dependent.to(tl.int8), inside)
    Q = tl.where(dependent, (k == lane).to(Q.dtype), Q)
    tl.store(frames + (node * R + k) * D + lane, Q, inside & (k < R) & (lane < D))


@kernel
def _backward(
    count, frames, factors, dependents, dframes, dx, R: tl.constexpr, D: tl.constexpr,
    ITEMS: tl.constexpr, ROWS: tl.constexpr, LANES: tl.constexpr,
):  # fmt: skip
    """``dx = L⁻ᵀ (dQ + S Q)``, where S is symmetric and ``S_hk = −dQ_h · Q_k`` for k ≤ h."""
    node, k, lane = items(ITEMS)[:, None, None], tl.arange(0, ROWS)[None, :, None], tl.arange(0, LANES)[None, None, :]
    inside = node < count
    live = tl.load(dependents + node, inside, 1) == 0  # the others read zeros, and so get no gradient
    places, mask = (node * R + k) * D + lane, (k < R) & (lane < D)
    Q, dQ = tl.load(frames + places, live & mask, 0), tl.load(dframes + places, live & mask, 0)
    found = tl.full(Q.shape, 0, Q.dtype)
    for done in range(R):
        h = R - 1 - done
        row = (node * R + h) * D + lane
        q, dq = tl.load(frames + row, live & (lane < D), 0), tl.load(dframes + row, live & (lane < D), 0)
        S = -tl.sum(tl.where(k <= h, Q * dq, dQ * q), 2)[:, :, None]
        below = tl.load(factors + (node * R + k) * R + h, live & (k > h) & (k < R), 0)
        rest = dq + tl.sum(S * Q - below * found, 1)[:, None, :]
        found = tl.where(k == h, rest / tl.load(factors + (node * R + h) * R + h, live, 1), found)
    tl.store(dx + places, found, inside & mask)
