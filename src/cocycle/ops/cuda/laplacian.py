# mypy: allow-untyped-defs, allow-incomplete-defs
"""The blocks of a sheaf Laplacian, from its restriction maps."""

import torch
import triton.language as tl
from torch import Tensor

from cocycle.ops.cuda.blocks import T, across, for_each, get, put, times
from cocycle.ops.cuda.launch import items, kernel
from cocycle.ops.cuda.rows import row_sums
from cocycle.ops.pattern import Arcs


def forward(arcs: Arcs, maps: Tensor, coupling: Tensor | None) -> tuple[Tensor, Tensor]:
    between, degrees = torch.empty_like(maps), torch.empty_like(maps)
    for_each(_forward, maps, coupling, arcs.index("reverse", maps.device), between, degrees)
    return between, row_sums(arcs, degrees)


def backward(
    arcs: Arcs, needs: tuple[bool, ...], maps: Tensor, coupling: Tensor | None, dbetween: Tensor, dwithin: Tensor
) -> tuple[Tensor, Tensor | None]:
    dmaps, dcoupling = torch.empty_like(maps), None if coupling is None else torch.empty_like(coupling)
    indices = (arcs.index(name, maps.device) for name in ("rows", "reverse"))
    for_each(_backward, maps, coupling, *indices, dbetween, dwithin, dcoupling, dmaps)
    return dmaps, dcoupling


@kernel
def _forward(count, maps, coupling, reverse, between, degrees, D: tl.constexpr, K: tl.constexpr, ITEMS: tl.constexpr):
    arc = items(ITEMS)
    inside = arc < count
    F = get(maps, arc, inside, D, K)
    near, far = F, get(maps, tl.load(reverse + arc, inside, 0), inside, D, K)
    if coupling is not None:
        S = get(coupling, arc, inside, D, 1)
        near, far = tl.abs(S) * near, S * far
    put(between, arc, inside, -times(T(F), far), D, K)
    put(degrees, arc, inside, times(T(F), near), D, K)


@kernel
def _backward(
    count, maps, coupling, rows, reverse, dbetween, dwithin, dcoupling, dmaps,
    D: tl.constexpr, K: tl.constexpr, ITEMS: tl.constexpr,
):  # fmt: skip
    arc = items(ITEMS)
    inside = arc < count
    node, back = tl.load(rows + arc, inside, 0), tl.load(reverse + arc, inside, 0)
    F, other, dD = get(maps, arc, inside, D, K), get(maps, back, inside, D, K), get(dwithin, node, inside, D, K)
    own = times(F, dD + T(dD))
    sent = times(other, T(get(dbetween, arc, inside, D, K)))
    received = times(other, get(dbetween, back, inside, D, K))
    if coupling is not None:
        S = get(coupling, arc, inside, D, 1)
        sign = (S > 0).to(S.dtype) - (S < 0).to(S.dtype)
        put(dcoupling, arc, inside, across((0.5 * sign * own - sent) * F), D, 1)
        own, sent, received = tl.abs(S) * own, S * sent, get(coupling, back, inside, D, 1) * received
    put(dmaps, arc, inside, own - sent - received, D, K)
