"""``dropout(x Φ(x))`` and its slope, on flat runs."""

import math

import numpy as np

from cocycle.ops.cpu.dropout import factor
from cocycle.ops.cpu.exponential import expm1_below_zero
from cocycle.ops.cpu.rows import Array
from cocycle.ops.jit import compiled, polynomial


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
