"""The product of a sparse matrix of blocks with features."""

from torch import Tensor

from cocycle.ops.cuda.dots import dots
from cocycle.ops.cuda.rows import multiply, multiply_transposed
from cocycle.ops.pattern import Pattern


def forward(pattern: Pattern, values: Tensor, diagonal: Tensor | None, x: Tensor) -> tuple[Tensor]:
    return (multiply(pattern, values, x, diagonal),)


def backward(
    pattern: Pattern, needs: tuple[bool, ...], values: Tensor, diagonal: Tensor | None, x: Tensor, dy: Tensor
) -> tuple[Tensor | None, ...]:
    return (
        dots(pattern, dy, x, values.shape[1:]) if needs[0] else None,
        dots(None, dy, x, values.shape[1:]) if needs[1] else None,
        multiply_transposed(pattern, values, dy, diagonal) if needs[2] else None,
    )
