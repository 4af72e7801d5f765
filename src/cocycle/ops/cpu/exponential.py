"""An exponential that does not stop a loop from being vectorised."""

import math

import numpy as np

from cocycle.ops.cpu.rows import Array
from cocycle.ops.jit import polynomial


@polynomial
def expm1_below_zero(value: float, like: Array) -> float:
    """``exp(min(value, 0)) − 1``. In float32 it is a polynomial, because a library call stops vectorisation."""
    if like.dtype.type(1 + 1e-10) != 1:
        return like.dtype.type(math.expm1(0.0 if value > 0 else value))
    real = np.float32
    v = real(-30) if value < -30 else real(0) if value > 0 else real(value)
    n = np.rint(v * real(1 / math.log(2)))
    r = v - n * real(0.693359375) + n * real(2.12194440e-4)  # v − n ln 2, in two exact parts
    tail = real(1 / 24) + r * (real(1 / 120) + r * (real(1 / 720) + r * real(1 / 5040)))
    series = r + r * r * (real(1 / 2) + r * (real(1 / 6) + r * tail))
    power = np.int32(np.int32(real(n + real(12583039)).view(np.int32)) << 23).view(np.float32)  # 2ⁿ; 1.5·2²³ + 127
    return like.dtype.type(power * series + (power - real(1)))
