"""The primitives of frames, each after its definition. A frame is r orthonormal rows of d numbers."""

import torch
from jaxtyping import Float
from torch import Tensor

from cocycle.errors import require
from cocycle.ops import definitions
from cocycle.ops.cpu import blend as blend_kernel
from cocycle.ops.cpu import coordinates as coordinates_kernel
from cocycle.ops.cpu import flatten as flatten_kernel
from cocycle.ops.cpu import head_residuals as head_residuals_kernel
from cocycle.ops.cpu import orthonormalize as orthonormalize_kernel
from cocycle.ops.cpu import project as project_kernel
from cocycle.ops.dispatch import Primitive, expect_shape, length_as_block
from cocycle.ops.pattern import Pattern

DEPENDENT = 1e-4  # the least ratio between two entries on the diagonal of R


def _head_residuals(pattern: Pattern, weights: Tensor, x: Tensor, maps: Tensor, bias: Tensor | None) -> Tensor:
    aggregated = torch.stack([definitions.product(pattern, w[:, None], None, x[:, None])[:, 0] for w in weights.T])
    residuals = x[:, None] - (aggregated @ maps.mT).transpose(0, 1)
    return (residuals if bias is None else residuals - bias).contiguous()


def head_residuals(
    pattern: Pattern,
    weights: Float[Tensor, "entries heads"],
    x: Float[Tensor, "n d"],
    maps: Float[Tensor, "heads d d"],
    bias: Float[Tensor, "heads d"] | None = None,
) -> Float[Tensor, "n heads d"]:
    """``x_i − maps_h Σ_j weights_ijh x_j − bias_h``: what each head fails to predict of x from the senders."""
    heads, d = len(maps), x.shape[-1]
    _expect_square(pattern, x)
    expect_shape("x", x, len(x), d)
    expect_shape("weights", weights, pattern.entries, heads)
    expect_shape("maps", maps, heads, d, d)
    if bias is not None:
        expect_shape("bias", bias, heads, d)
    return Primitive(_head_residuals, head_residuals_kernel)(pattern, weights, x, maps, bias, block=length_as_block(x))


def _orthonormalize(tolerance: float, x: Tensor) -> Tensor:
    """It calls no batched `qr`, which on CUDA is one solver call per matrix.

    Autograd through Gram–Schmidt would keep a copy of the frame for each row. So Q and L are taken as constants, and
    the derivatives come from two Newton steps on ``Q Qᵀ = I``, which leave the value as it is.
    """
    work = x.to(torch.promote_types(x.dtype, torch.float32))
    Q, inverse, pivots = _gram_schmidt(work.detach())
    dependent = pivots.amin(1, keepdim=True) <= tolerance * pivots.amax(1, keepdim=True)
    axes = torch.eye(*x.shape[1:], dtype=work.dtype, device=x.device)
    Q = torch.where(dependent, axes, Q) + torch.where(dependent, 0, inverse) @ (work - work.detach())
    for _ in range(2):
        gram = Q @ Q.mT
        error = gram - gram.detach()
        Q = Q - (error.tril() + error.tril(-1)) / 2 @ Q
    return Q.to(x.dtype)


def _gram_schmidt(x: Float[Tensor, "n r d"]) -> tuple[Tensor, Tensor, Float[Tensor, "n r 1"]]:
    """Q, ``L⁻¹`` and the diagonal of L in ``x = L Q``. The row operations that turn x into Q turn I into ``L⁻¹``."""
    n, r, d = x.shape
    rows = torch.cat([x, torch.eye(r, dtype=x.dtype, device=x.device).expand(n, r, r)], dim=2)
    done, pivots = rows[:, :0], []
    for row in rows.split(1, dim=1):
        for _ in range(2):  # the second pass removes what rounding left in the first
            # Not a matrix product, whose precision autocast or TF32 would lower.
            overlaps = (done[..., :d] * row[..., :d]).sum(2, keepdim=True)
            row = row - (overlaps * done).sum(1, keepdim=True)
        length = row[..., :d].norm(dim=2, keepdim=True)
        done = torch.cat([done, row / length.where(length > 0, 1)], dim=1)
        pivots.append(length)
    return done[..., :d], done[..., d:], torch.cat(pivots, dim=1)


def orthonormalize(x: Float[Tensor, "n r d"]) -> Float[Tensor, "n r d"]:
    """The rows that Gram–Schmidt gives: the Q of a thin QR of each ``xᵀ``, with a positive diagonal in R.

    Rows that are dependent, to one part in 10,000, give the first r axes and no gradient.
    """
    _, r, d = x.shape
    require(1 <= r <= d, "The number of rows to orthonormalize", r, f"from 1 to their length, {d}")
    return Primitive(_orthonormalize, orthonormalize_kernel)(DEPENDENT, x, block=length_as_block(x))


def _blend(setting: tuple[Pattern, float, float], x: Tensor) -> Tensor:
    pattern, share, temperature = setting
    gate = definitions.softmax(pattern, definitions.pair_dot(pattern, x, x).sum(1, keepdim=True) / temperature)
    return (1 - share) * x + definitions.product(pattern, share * gate, None, x)


def blend(pattern: Pattern, x: Float[Tensor, "n r d"], share: float, temperature: float) -> Float[Tensor, "n r d"]:
    """``(1 − share) x_i + share Σ_j g_ij x_j``, where g is the softmax over j of ``⟨x_i, x_j⟩ / temperature``."""
    _expect_square(pattern, x)
    setting = pattern, float(share), float(temperature)
    return (
        Primitive(_blend, blend_kernel)(setting, x, block=length_as_block(x))
        if pattern.symmetric
        else _blend(setting, x)
    )


def _flatten(setting: tuple[tuple[Pattern, float, float], float], x: Tensor) -> Tensor:
    (pattern, share, temperature), _ = setting
    return orthonormalize(blend(pattern, x, share, temperature))


def flatten(pattern: Pattern, x: Float[Tensor, "n r d"], share: float, temperature: float) -> Float[Tensor, "n r d"]:
    """`blend`, and then `orthonormalize`, in one pass."""
    _expect_square(pattern, x)
    setting = (pattern, float(share), float(temperature)), DEPENDENT
    if not pattern.symmetric or not 1 <= x.shape[1] <= x.shape[2]:
        return _flatten(setting, x)
    return Primitive(_flatten, flatten_kernel)(setting, x, block=length_as_block(x))


def _coordinates(_: None, frames: Tensor, x: Tensor) -> Tensor:
    return x @ frames.mT


def coordinates(frames: Float[Tensor, "n r d"], x: Float[Tensor, "n k d"]) -> Float[Tensor, "n k r"]:
    """The dot product of each of k vectors with each row of their frame."""
    expect_shape("x", x, len(frames), x.shape[1], frames.shape[2])
    return Primitive(_coordinates, coordinates_kernel)(None, frames, x)


def _project(_: None, frames: Tensor, x: Tensor) -> Tensor:
    return (x[:, None] @ frames.mT @ frames)[:, 0]


def project(frames: Float[Tensor, "n r d"], x: Float[Tensor, "n d"]) -> Float[Tensor, "n d"]:
    """The part of each vector that lies in the span of its frame."""
    expect_shape("x", x, len(frames), frames.shape[2])
    return Primitive(_project, project_kernel)(None, frames, x)


def _expect_square(pattern: Pattern, x: Tensor) -> None:
    require(pattern.shape == (len(x), len(x)), "The shape of the pattern", pattern.shape, f"({len(x)}, {len(x)})")
