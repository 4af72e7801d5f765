"""The dot product of a receiver's and a sender's features, for each entry and head."""

from torch import Tensor

from cocycle.ops.cuda.dots import dots
from cocycle.ops.cuda.rows import multiply, multiply_transposed
from cocycle.ops.pattern import Pattern


def forward(pattern: Pattern, receivers: Tensor, senders: Tensor) -> tuple[Tensor]:
    return (dots(pattern, receivers, senders, receivers.shape[1:2]),)


def backward(
    pattern: Pattern, needs: tuple[bool, ...], receivers: Tensor, senders: Tensor, dscores: Tensor
) -> tuple[Tensor, Tensor]:
    return multiply(pattern, dscores, senders), multiply_transposed(pattern, dscores, receivers)
