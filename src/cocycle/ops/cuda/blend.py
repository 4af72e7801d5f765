"""``(1 − share) x_i + share Σ_j g_ij x_j``, with g a softmax of dot products. No frame is ever copied per entry."""

from torch import Tensor

from cocycle.ops.cuda import softmax
from cocycle.ops.cuda.dots import dots
from cocycle.ops.cuda.rows import multiply, multiply_transposed
from cocycle.ops.pattern import Pattern

Setting = tuple[Pattern, float, float]


def forward(setting: Setting, x: Tensor) -> tuple[Tensor, Tensor]:
    pattern, share, temperature = setting
    gate, _ = softmax.forward(pattern, dots(pattern, x, x, (1,)) / temperature)
    return multiply(pattern, share * gate, x, x.new_full((len(x), 1), 1 - share)), gate


def backward(setting: Setting, needs: tuple[bool, ...], x: Tensor, gate: Tensor, dy: Tensor) -> tuple[Tensor]:
    pattern, share, temperature = setting
    (dscores,) = softmax.backward(pattern, needs, gate, gate, dots(pattern, dy, x, (1,)) * (share / temperature))
    both_ways = dscores + dscores.index_select(0, pattern.index("transposition.order", x.device))  # it is symmetric
    dx = multiply_transposed(pattern, share * gate, dy, x.new_full((len(x), 1), 1 - share))
    return (dx.add_(multiply(pattern, both_ways, x)),)
