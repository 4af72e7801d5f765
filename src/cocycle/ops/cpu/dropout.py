"""Dropout whose mask is a hash of the position, so that it is recomputed and never stored."""

import numpy as np

from cocycle.ops.cpu.rows import Array
from cocycle.ops.jit import compiled, prange, threaded


def apply(x: Array, rate: float, seed: int) -> Array:
    y = np.empty_like(x)
    threshold = np.uint32(min(rate * 2**32, 2**32 - 1))
    _apply(x.reshape(-1), y.reshape(-1), seed, threshold, x.dtype.type(1 / (1 - rate)))
    return y


@threaded
def _apply(threads: int, x: Array, y: Array, seed: int, threshold: int, scale: float) -> None:
    for thread in prange(threads):
        start, stop = len(x) * thread // threads, len(x) * (thread + 1) // threads
        _mask(x[start:stop], y[start:stop], start, seed, threshold, scale)


@compiled
def _mask(x: Array, y: Array, start: int, seed: int, threshold: int, scale: float) -> None:
    """MurmurHash3's finaliser, keyed twice so that two seeds do not give shifted masks."""
    word = np.uint32
    first, second = word(seed + start), word(seed >> 32)
    for i in range(len(x)):
        h = word(first + word(i))
        h = word(word(h ^ word(h >> 16)) * word(0x85EBCA6B))
        h = word(word(h ^ word(h >> 13) ^ second) * word(0xC2B2AE35))
        h = word(word(h ^ word(h >> 16)) * word(0x9E3779B1))
        y[i] = x[i] * scale if h >= threshold else x[i] * x.dtype.type(0)
