"""Dropout whose mask is a hash of the position, so that it is recomputed and never stored."""

import numpy as np

from cocycle.ops.cpu.rows import Array, span
from cocycle.ops.jit import compiled, prange, threaded

Mask = tuple[float, int | None]  # a rate and a seed


def apply(x: Array, rate: float, seed: int | None) -> Array:
    y = np.empty_like(x)
    _apply(x.reshape(-1), y.reshape(-1), float(rate), seed or 0)
    return y


@threaded
def _apply(threads: int, x: Array, y: Array, rate: float, seed: int) -> None:
    for thread in prange(threads):
        start, stop = span(len(x), thread, threads)
        drop(x[start:stop], y[start:stop], start, rate, seed)


@compiled
def drop(x: Array, y: Array, position: int, rate: float, seed: int) -> None:
    """Write to y what is left of x, a flat run that starts at ``position`` in its tensor.

    The hash is MurmurHash3's finaliser, keyed twice so that two seeds do not give shifted masks.
    """
    word, real = np.uint32, x.dtype.type
    first, second, threshold = word(seed + position), word(seed >> 32), word(rate * 2**32)
    keep = real(1 / (1 - rate))
    for i in range(len(x)):
        h = word(first + word(i))
        h = word(word(h ^ word(h >> 16)) * word(0x85EBCA6B))
        h = word(word(h ^ word(h >> 13) ^ second) * word(0xC2B2AE35))
        h = word(word(h ^ word(h >> 16)) * word(0x9E3779B1))
        y[i] = x[i] * (keep if h >= threshold else real(0))
