"""``x_i − W_h Σ_j w_ijh x_j − b_h``. An entry's weights are a block of one column, so one product serves all heads."""

import torch
from torch import Tensor

from cocycle.ops.cuda.dots import dots
from cocycle.ops.cuda.rows import multiply, multiply_transposed
from cocycle.ops.pattern import Pattern


def forward(pattern: Pattern, weights: Tensor, x: Tensor, maps: Tensor, bias: Tensor | None) -> tuple[Tensor, Tensor]:
    aggregated = multiply(pattern, weights[..., None], x[:, None])
    y = torch.sub(x[:, None], torch.einsum("nhj,hij->nhi", aggregated, maps), out=torch.empty_like(aggregated))
    return y if bias is None else y.sub_(bias), aggregated


def backward(
    pattern: Pattern,
    needs: tuple[bool, ...],
    weights: Tensor,
    x: Tensor,
    maps: Tensor,
    bias: Tensor | None,
    aggregated: Tensor,
    dy: Tensor,
) -> tuple[Tensor | None, ...]:
    daggregated = torch.einsum("nhi,hij->nhj", dy, -maps).contiguous()
    return (
        dots(pattern, daggregated, x, (len(maps), 1))[..., 0],
        dy.sum(1) + multiply_transposed(pattern, weights[..., None], daggregated)[:, 0],
        -torch.einsum("nhi,nhj->hij", dy, aggregated) if needs[2] else None,
        -dy.sum(0) if needs[3] else None,
    )
