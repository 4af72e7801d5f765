"""``dropout(x Φ(x))`` and its slope, on flat runs."""

import math

import numpy as np
import torch

from cocycle.ops.cpu.dropout import MaskState, factor
from cocycle.ops.cpu.exponential import expm1_below_zero
from cocycle.ops.cpu.memory import empty_like
from cocycle.ops.cpu.rows import Array, span
from cocycle.ops.jit import compiled, polynomial
from cocycle.ops.threads import Thread, threaded


def forward(mask: MaskState, x: Array) -> tuple[Array, Array]:
    y, slope = empty_like(x), empty_like(x)
    _forward(x.reshape(-1), y.reshape(-1), slope.reshape(-1), float(mask[0]), mask[1] or 0)
    return y, slope


def backward(_: MaskState, needs: tuple[bool, ...], x: Array, slope: Array, dy: Array) -> tuple[Array]:
    dx = empty_like(x)
    torch.mul(torch.from_numpy(slope), torch.from_numpy(dy), out=torch.from_numpy(dx))
    return (dx,)


@threaded
def _forward(thread: Thread, x: Array, y: Array, slope: Array, p_drop: float, seed: int) -> None:
    start, stop = span(len(x), thread)
    gelu(x[start:stop], y[start:stop], slope[start:stop], start, p_drop, seed)


@polynomial
def _normal(x: float, like: Array) -> tuple[float, float]:
    """The normal distribution and density. In float32: Abramowitz and Stegun's 26.2.17, good to 1e-7."""
    real = like.dtype.type
    density = (expm1_below_zero(real(-0.5) * x * x, like) + real(1)) * real(1 / math.sqrt(2 * math.pi))
    if real(1 + 1e-10) != 1:
        return real(math.erfc(-x / math.sqrt(2)) / 2), density
    t = real(1) / (real(1) + real(0.2316419) * np.abs(x))
    inner = real(1.781477937) + t * (real(-1.821255978) + t * real(1.330274429))
    tail = density * t * (real(0.319381530) + t * (real(-0.356563782) + t * inner))
    return tail if x < 0 else real(1) - tail, density


@compiled
def gelu(x: Array, y: Array, slope: Array | None, position: int, p_drop: float, seed: int) -> None:
    for i in range(len(x)):
        (below, density), kept = _normal(x[i], x), factor(position, i, p_drop, seed, x)
        y[i] = x[i] * below * kept
        if slope is not None:
            slope[i] = (below + x[i] * density) * kept
