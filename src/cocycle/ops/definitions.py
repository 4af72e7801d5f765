"""Each primitive in plain PyTorch.

These say what the kernels compute. They also run wherever the kernels do not: on other
devices and dtypes, for second derivatives, and under `torch.compile` and `torch.func`.

A stack of blocks is ``n × d`` if they are diagonal, and ``n × d × d`` if they are full.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from cocycle.ops.devices import in_chunks
from cocycle.ops.mask import Mask
from cocycle.ops.pattern import Arcs, Pattern

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": torch.relu,
    "leaky_relu": functional.leaky_relu,
    "gelu": functional.gelu,
    "sigmoid": torch.sigmoid,
}


def product(pattern: Pattern, values: Tensor, diagonal: Tensor | None, x: Tensor) -> Tensor:
    y = _row_sum(pattern, _multiply(values, _from_columns(pattern, x)))
    return y if diagonal is None else y + _multiply(diagonal, x)


def pair_sum(pattern: Pattern, receivers: Tensor, senders: Tensor) -> Tensor:
    return _to_entries(pattern, receivers) + _from_columns(pattern, senders)


def maximum(pattern: Pattern, values: Tensor) -> Tensor:
    rows = pattern.index("rows", values.device)[:, None].expand_as(values)
    # Starting from zero would count as one more tie in the gradient, even with include_self=False.
    largest = values.new_full((pattern.shape[0], values.shape[1]), -torch.inf)
    filled = pattern.index("sizes", values.device)[:, None] > 0
    return torch.where(filled, largest.scatter_reduce(0, rows, values, "amax"), 0)


def pair_dot(pattern: Pattern, receivers: Tensor, senders: Tensor) -> Tensor:
    return (_to_entries(pattern, receivers) * _from_columns(pattern, senders)).sum(-1)


def softmax(pattern: Pattern, scores: Tensor) -> Tensor:
    weights = (scores - _to_entries(pattern, maximum(pattern, scores.detach()))).exp()
    return weights / _to_entries(pattern, _row_sum(pattern, weights))


def relu_sum(
    setting: tuple[Pattern, Pattern | None], own: Tensor, sent: Tensor, bridged: Tensor | None, weights: Tensor
) -> Tensor:
    pattern, bridges = setting
    drive = pair_sum(pattern, own, sent)
    if bridges is not None and bridged is not None:
        drive = drive + _from_columns(bridges, bridged)
    return _row_sum(pattern, weights[:, None] * drive.relu())


def linear(setting: tuple[str | None, Mask], x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    first, mask = setting
    if first is not None:
        x = functional.layer_norm(x, x.shape[-1:]) if first == "standardize" else mask(ACTIVATIONS[first](x))
    return functional.linear(x, weight, bias)


def layer_norm(mask: Mask, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return functional.layer_norm(mask(x), weight.shape, weight, bias)


def gelu(mask: Mask, x: Tensor) -> Tensor:
    return mask(functional.gelu(x))


def tanh(_: None, x: Tensor) -> Tensor:
    return x.tanh()


def mix(mask: Mask, x: Tensor, left: Tensor, right: Tensor) -> Tensor:
    return torch.einsum("ij,njf->nif", left, mask(x) @ right)


def elu_step(step: float, drive: Tensor, x: Tensor, gain: Tensor | None, before: Tensor | None) -> Tensor:
    moved = (x if gain is None else gain[:, None] * x) - step * functional.elu(drive)
    return moved if before is None else moved + (x - before)


def laplacian(arcs: Arcs, maps: Tensor, coupling: Tensor | None) -> tuple[Tensor, Tensor]:
    weights = None if coupling is None else coupling.abs()
    return -_inner(maps, coupling, arcs.mirror(maps)), _row_sum(arcs, _inner(maps, weights, maps))


def whiten(setting: tuple[Pattern, float, float], blocks: Tensor, weights: Tensor | None) -> Tensor:
    pattern, shift, tolerance = setting
    gram = _row_sum(pattern, _inner(blocks, weights, blocks))
    if blocks.ndim == 2:
        return blocks * _to_entries(pattern, _inverse_roots(gram, shift, tolerance))
    return blocks @ _to_entries(pattern, inverse_root(gram, shift, tolerance))


def inverse_root(matrices: Tensor, shift: float = 0.0, tolerance: float = 0.0) -> Tensor:
    """The symmetric ``(A + shift I)^-½`` of positive semidefinite A; 0 on null directions.

    Autograd through `eigh` divides by gaps between eigenvalues. So the eigenvectors are taken
    as constants, and the derivatives come from Newton steps on ``R A R = I``: they leave the
    value as it is, and each makes one more order of derivative exact.
    """
    work = matrices.to(torch.promote_types(matrices.dtype, torch.float32))
    values, U = in_chunks(torch.linalg.eigh, work.detach().nan_to_num(0, 0, 0))
    roots = _inverse_roots(values, shift, tolerance)
    a, b = roots[..., :, None], roots[..., None, :]
    step = a * b / torch.where(a + b > 0, a + b, 1)
    identity = torch.eye(U.shape[-1], dtype=U.dtype, device=U.device)
    A = torch.diag_embed(values.clamp(min=0) + shift) + U.mT @ (work - work.detach()) @ U
    R = torch.diag_embed(roots)
    for _ in range(2):
        R = R - step * (R @ A @ R - identity)
    return (U @ R @ U.mT).to(matrices.dtype)


def _inverse_roots(values: Tensor, shift: float, tolerance: float) -> Tensor:
    shifted = values.clamp(min=0) + shift
    null = shifted <= tolerance * values.amax(-1, keepdim=True).clamp(min=tolerance)
    return torch.where(null, 0, torch.where(null, 1, shifted).rsqrt())


def _multiply(blocks: Tensor, x: Tensor) -> Tensor:
    return blocks[..., None] * x if blocks.ndim == 2 else blocks @ x


def _inner(left: Tensor, weights: Tensor | None, right: Tensor) -> Tensor:
    """``leftᵀ diag(weights) right``."""
    if left.ndim == 2:
        return left * right if weights is None else left * weights * right
    return left.mT @ (right if weights is None else _multiply(weights, right))


def _row_sum(pattern: Pattern, values: Tensor) -> Tensor:
    zeros = values.new_zeros(pattern.shape[0], *values.shape[1:])
    return zeros.index_add(0, pattern.index("rows", values.device), values)


def _from_columns(pattern: Pattern, values: Tensor) -> Tensor:
    return values.index_select(0, pattern.index("columns", values.device))


def _to_entries(pattern: Pattern, values: Tensor) -> Tensor:
    return values.index_select(0, pattern.index("rows", values.device))
