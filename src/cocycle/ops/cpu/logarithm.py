"""A logarithm that does not stop a loop from being vectorised."""

import math

import numpy as np

from cocycle.ops.cpu.rows import Array
from cocycle.ops.jit import polynomial


@polynomial
def log_above_zero(value: float, like: Array) -> float:
    """In float32 it is ``n ln 2 + 2 artanh((m − 1) / (m + 1))``, where value = 2ⁿ m and m lies within √2 of 1."""
    if like.dtype.type(1 + 1e-10) != 1:
        return like.dtype.type(math.log(value))
    real = np.float32
    bits = real(value).view(np.int32)
    n = np.int32(np.int32(bits - 0x3F3504F3) >> 23)  # those are the bits of √½
    m = np.int32(bits - (n << 23)).view(np.float32)
    t = (m - real(1)) / (m + real(1))
    s = t * t
    series = t * (real(2) + s * (real(2 / 3) + s * (real(2 / 5) + s * real(2 / 7))))
    return like.dtype.type(real(n) * real(math.log(2)) + series + real(value - value))  # the last keeps a NaN
