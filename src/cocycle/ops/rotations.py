"""Rotations from skew matrices in plain PyTorch, with closed forms for d = 2 and 3."""

import torch
from jaxtyping import Float
from torch import Tensor

from cocycle.ops.devices import in_chunks


def cayley(d: int, theta: Float[Tensor, "n size"]) -> Float[Tensor, "n d d"]:
    if d > 3:
        S, identity = skew(theta, d), torch.eye(d, dtype=theta.dtype, device=theta.device)
        rotations, _ = in_chunks(torch.linalg.solve_ex, identity - S / 2, identity + S / 2)  # it is never singular
        return rotations
    a = 4 / (4 + theta.square().sum(1, keepdim=True))
    return _rodrigues(theta, d, a, a / 2)


def exponential(theta: Float[Tensor, "n size"], d: int) -> Float[Tensor, "n d d"]:
    """``exp(S)`` for the `skew` matrix S of θ. For d ≤ 3 it turns by ``|θ|``."""
    if d > 3:
        return in_chunks(torch.linalg.matrix_exp, skew(theta, d))
    square = theta.square().sum(1, keepdim=True)
    small = square < torch.finfo(theta.dtype).eps ** 0.5  # where the series is exact to rounding
    angle = torch.where(small, 1, square).sqrt()
    a = torch.where(small, 1 - square / 6, angle.sin() / angle)
    b = torch.where(small, 0.5 - square / 24, 2 * ((angle / 2).sin() / angle).square())
    return _rodrigues(theta, d, a, b)


def skew(theta: Float[Tensor, "n size"], d: int) -> Float[Tensor, "n d d"]:
    """The skew matrix S with θ below its diagonal, row by row."""
    return (theta @ _generators(d, theta).flatten(1)).view(-1, d, d)


def _generators(d: int, like: Tensor) -> Float[Tensor, "size d d"]:
    rows, columns = torch.tril_indices(d, d, -1, device=like.device)
    identity = torch.eye(d, dtype=like.dtype, device=like.device)
    below = identity[rows, :, None] * identity[columns, None, :]
    return below - below.mT


def _rodrigues(theta: Tensor, d: int, a: Tensor, b: Tensor) -> Tensor:
    """``I + a S + b S²``, as one matrix product: S² is linear in the products of pairs of θ."""
    G = _generators(d, theta)
    pairs = ((b * theta)[:, :, None] * theta[:, None, :]).flatten(1)
    basis = torch.cat([G, (G[:, None] @ G).flatten(0, 1)]).flatten(1)
    identity = torch.eye(d, dtype=theta.dtype, device=theta.device).flatten()
    return torch.addmm(identity, torch.cat([a * theta, pairs], 1), basis).view(-1, d, d)
