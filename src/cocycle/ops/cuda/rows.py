# mypy: allow-untyped-defs, allow-incomplete-defs
"""Sums and maxima over each row's entries, all by one kernel.

A program takes several rows and steps through them together. So that no hub holds it up, long rows are
cut into short pieces, and the pieces' results are then joined by the same kernel.
"""

from math import prod

import triton
import triton.language as tl
from torch import Tensor

from cocycle.ops.cuda.launch import kernel, launch, tile_for
from cocycle.ops.pattern import Pattern


def multiply(pattern: Pattern, blocks: Tensor, x: Tensor, diagonal: Tensor | None = None) -> Tensor:
    """``A x``. Full blocks may be rectangular."""
    return _reduce(pattern, x, pattern.index("columns", x.device), blocks, diagonal=diagonal, own=x)


def multiply_transposed(pattern: Pattern, blocks: Tensor, x: Tensor, diagonal: Tensor | None = None) -> Tensor:
    """``Aᵀ x``."""
    flipped, order = pattern.transposition.pattern, pattern.index("transposition.order", x.device)
    return _reduce(flipped, x, flipped.index("columns", x.device), blocks, order, diagonal, own=x, transposed=True)


def inner_sums(pattern: Pattern, blocks: Tensor, values: Tensor) -> Tensor:
    """``Σ_j blocks_ijᵀ values_ij``."""
    return _reduce(pattern, values, blocks=blocks, transposed=True)


def row_sums(pattern: Pattern, values: Tensor) -> Tensor:
    return _reduce(pattern, values)


def column_sums(pattern: Pattern, values: Tensor) -> Tensor:
    return _reduce(pattern.transposition.pattern, values, pattern.index("transposition.order", values.device))


def row_maxima(pattern: Pattern, values: Tensor) -> Tensor:
    return _reduce(pattern, values, largest=True)


def _reduce(
    pattern: Pattern,
    x: Tensor,
    senders: Tensor | None = None,
    blocks: Tensor | None = None,
    order: Tensor | None = None,
    diagonal: Tensor | None = None,
    own: Tensor | None = None,
    transposed: bool = False,
    largest: bool = False,
) -> Tensor:
    """``diagonal_i own_i + Σ_s blocks[order[s]] x[senders[s]]`` over the slots s of each row i. None does nothing."""
    if pattern.pieces is not None:
        cut, joins = pattern.pieces
        parts = _reduce(cut, x, senders, blocks, order, transposed=transposed, largest=largest)
        return _reduce(joins, parts, diagonal=diagonal, own=own, transposed=transposed, largest=largest)
    example = diagonal if blocks is None else blocks
    sides = (1,) if example is None else example.shape[:0:-1] if transposed else example.shape[1:]
    full = len(sides) == 2
    y = x.new_empty(pattern.shape[0], sides[0] if full else x.shape[1], *x.shape[2:])
    tile = tile_for(width := prod(y.shape[1:]))
    tensors = pattern.index("indptr", x.device), senders, order, blocks, x, diagonal, own, y
    shape = {"D": sides[0], "K": sides[-1] if full else 0, "F": width // max(sides[0], 1), "TRANSPOSED": transposed}
    launch(_rows, len(y), *tensors, chunks=-(-width // tile["LANES"]), LARGEST=largest, **shape, **tile)
    return y


@kernel
def _rows(
    count, indptr, senders, order, blocks, x, diagonal, own, y,
    D: tl.constexpr, K: tl.constexpr, F: tl.constexpr, TRANSPOSED: tl.constexpr, LARGEST: tl.constexpr,
    ITEMS: tl.constexpr, LANES: tl.constexpr,
):  # fmt: skip
    chunks: tl.constexpr = (D * F + LANES - 1) // LANES
    row = (tl.program_id(0) // chunks).to(tl.int64) * ITEMS + tl.arange(0, ITEMS)[:, None]
    lane = tl.program_id(0) % chunks * LANES + tl.arange(0, LANES)[None, :]
    inside = (row < count) & (lane < D * F)
    start, stop = tl.load(indptr + row, row < count, 0), tl.load(indptr + row + 1, row < count, 0)
    total = tl.full((ITEMS, LANES), 0, y.dtype.element_ty)
    if diagonal is not None:
        total += _term(diagonal, row, own, row, lane, inside, D, K, F, TRANSPOSED)
    slot, steps = start, tl.max(stop - start)
    while steps > 0:
        live = slot < stop
        entry = slot if order is None else tl.load(order + slot, live, 0)
        sender = slot if senders is None else tl.load(senders + slot, live, 0)
        if blocks is None:
            term = tl.load(x + sender * (D * F) + lane, live & inside, 0)
        else:
            term = _term(blocks, entry, x, sender, lane, live & inside, D, K, F, TRANSPOSED)
        if LARGEST:
            total = tl.where(live & ((slot == start) | (term > total) | (term != term)), term, total)
        else:
            total += term
        slot += 1
        steps -= 1
    tl.store(y + row * (D * F) + lane, total, inside)


@triton.jit
def _term(
    blocks, entry, x, sender, lane, mask, D: tl.constexpr, K: tl.constexpr, F: tl.constexpr, TRANSPOSED: tl.constexpr
):
    """Some numbers of a D × K block times a K × F matrix, flattened. K is 0 for a diagonal block."""
    i = lane // F
    if K == 0:
        term = tl.load(blocks + entry * D + i, mask, 0) * tl.load(x + sender * (D * F) + lane, mask, 0)
    else:
        term = tl.full(mask.shape, 0, x.dtype.element_ty)
        for k in range(K):
            factor = tl.load(blocks + entry * (D * K) + (k * D + i if TRANSPOSED else i * K + k), mask, 0)
            term += factor * tl.load(x + (sender * K + k) * F + lane % F, mask, 0)
    return term
