# mypy: allow-untyped-defs, allow-incomplete-defs
"""Scale the blocks of each row by the inverse root of their Gram matrix."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from cocycle.ops.cuda.blocks import T, across, for_each, get, put, times
from cocycle.ops.cuda.launch import items, kernel
from cocycle.ops.cuda.rows import inner_sums
from cocycle.ops.pattern import Pattern

MAX_SWEEPS = tl.constexpr(30)  # Jacobi converges quadratically, and needs far fewer

Setting = tuple[Pattern, float, float]


def forward(setting: Setting, blocks: Tensor, weights: Tensor | None) -> tuple[Tensor, ...]:
    pattern, shift, tolerance = setting
    weighted = blocks if weights is None else blocks * (weights if blocks.ndim == 2 else weights[..., None])
    gram, white = inner_sums(pattern, blocks, weighted), torch.empty_like(blocks)
    bases, roots, scales = torch.empty_like(gram), gram.new_empty(gram.shape[:2]), torch.empty_like(gram)
    precision = torch.finfo(gram.dtype).eps
    for_each(_inverse_root, gram, bases, roots, scales, SHIFT=shift, TOLERANCE=tolerance, PRECISION=precision)
    for_each(_scale, blocks, pattern.index("rows", blocks.device), scales, white)
    return white, bases, roots, scales


def backward(
    setting: Setting,
    needs: tuple[bool, ...],
    blocks: Tensor,
    weights: Tensor | None,
    bases: Tensor,
    roots: Tensor,
    scales: Tensor,
    dwhite: Tensor,
) -> tuple[Tensor, Tensor | None]:
    pattern, twice_dgram = setting[0], torch.empty_like(bases)
    for_each(_through_root, bases, roots, inner_sums(pattern, blocks, dwhite), twice_dgram)
    dblocks, dweights = torch.empty_like(blocks), None if weights is None else torch.empty_like(weights)
    rows = pattern.index("rows", blocks.device)
    for_each(_backward, blocks, weights, rows, scales, twice_dgram, dwhite, dweights, dblocks)
    return dblocks, dweights


@kernel
def _inverse_root(
    count, gram, bases, roots, scales, SHIFT: tl.constexpr, TOLERANCE: tl.constexpr, PRECISION: tl.constexpr,
    D: tl.constexpr, K: tl.constexpr, ITEMS: tl.constexpr,
):  # fmt: skip
    row = items(ITEMS)
    inside = row < count
    A = get(gram, row, inside, D, K)
    if K == 1:
        values, U = A, tl.full(A.shape, 1, A.dtype)
    else:
        values, U = _diagonalize(A.to(tl.float64), PRECISION)
    shifted = tl.where(values < 0, 0, values) + SHIFT
    null = shifted <= TOLERANCE * tl.maximum(tl.max(values, 1), TOLERANCE)[:, None, :]
    root = tl.where(null, 0, 1 / tl.sqrt(tl.where(null, 1, shifted)))
    put(bases, row, inside, U, D, K)
    put(roots, row, inside, root, D, 1)
    put(scales, row, inside, times(U, root * T(U)), D, K)


@triton.jit
def _diagonalize(A, PRECISION: tl.constexpr):
    """Jacobi's method. A round turns all the planes (i, i xor m) at once, and a sweep goes through every m."""
    ROUNDS: tl.constexpr = A.shape[1] - 1
    i, k = tl.arange(0, A.shape[1])[None, :, None], tl.arange(0, A.shape[1])[None, None, :]
    U = tl.full(A.shape, 0, A.dtype) + (i == k).to(A.dtype)
    done = 0
    calm = 0  # rounds since the last that turned anything
    while (calm < ROUNDS) & (done < MAX_SWEEPS * ROUNDS):
        partner = i ^ (done % ROUNDS + 1)
        A = 0.5 * (A + T(A))  # so that partners find exactly opposite angles
        own, off = across(tl.where(k == i, A, 0)), across(tl.where(k == partner, A, 0))
        other = across(tl.where(k == partner, tl.permute(own, (0, 2, 1)), 0))
        active = tl.abs(off) > PRECISION * (tl.abs(own) + tl.abs(other))
        gap = 0.5 * (other - own)
        radius = tl.sqrt(gap * gap + off * off)
        slope = gap + tl.where((gap > 0) | ((gap == 0) & (i < partner)), radius, -radius)
        tangent = tl.where(active, off, 0) / tl.where(active, slope, 1)
        J = tl.where(k == i, 1, tl.where(k == partner, tangent, 0)) / tl.sqrt(1 + tangent * tangent)
        A, U = times(T(J), times(A, J)), times(U, J)
        calm = tl.where(tl.max(active.to(tl.int32)) > 0, 0, calm + 1)
        done += 1
    return across(tl.where(k == i, A, 0)), U


@kernel
def _scale(count, blocks, rows, scales, white, D: tl.constexpr, K: tl.constexpr, ITEMS: tl.constexpr):
    entry = items(ITEMS)
    inside = entry < count
    R = get(scales, tl.load(rows + entry, inside, 0), inside, D, K)
    put(white, entry, inside, times(get(blocks, entry, inside, D, K), R), D, K)


@kernel
def _through_root(count, bases, roots, dscales, twice_dgram, D: tl.constexpr, K: tl.constexpr, ITEMS: tl.constexpr):
    row = items(ITEMS)
    inside = row < count
    U, dR, a = get(bases, row, inside, D, K), get(dscales, row, inside, D, K), get(roots, row, inside, D, 1)
    b = a if K == 1 else tl.permute(a, (0, 2, 1))
    slopes = -a * b * (a * b / tl.where(a + b == 0, 1, a + b))  # of λ ↦ λ^-½, and exact at repeated eigenvalues
    turned = slopes * times(T(U), times(dR + T(dR), U))
    put(twice_dgram, row, inside, times(U, times(turned, T(U))), D, K)


@kernel
def _backward(
    count, blocks, weights, rows, scales, twice_dgram, dwhite, dweights, dblocks,
    D: tl.constexpr, K: tl.constexpr, ITEMS: tl.constexpr,
):  # fmt: skip
    entry = items(ITEMS)
    inside = entry < count
    row, F = tl.load(rows + entry, inside, 0), get(blocks, entry, inside, D, K)
    through_gram = times(F, get(twice_dgram, row, inside, D, K))
    if weights is not None:
        put(dweights, entry, inside, 0.5 * across(through_gram * F), D, 1)
        through_gram *= get(weights, entry, inside, D, 1)
    direct = times(get(dwhite, entry, inside, D, K), get(scales, row, inside, D, K))
    put(dblocks, entry, inside, direct + through_gram, D, K)
