"""Dropout whose mask is a hash of the position, so that it is recomputed and never stored."""

from typing import Any

import numpy as np
from numba.core import types
from numba.extending import intrinsic

from cocycle.ops.cpu.memory import empty_like
from cocycle.ops.cpu.rows import Array, span
from cocycle.ops.cpu.tile import Context, Intrinsic, Value
from cocycle.ops.jit import compiled, inlined
from cocycle.ops.threads import Thread, threaded

MaskState = tuple[float, int | None]  # the dropout probability and a seed


def apply(x: Array, p_drop: float, seed: int | None) -> Array:
    y = empty_like(x)
    _apply(x.reshape(-1), y.reshape(-1), float(p_drop), seed or 0)
    return y


@threaded
def _apply(thread: Thread, x: Array, y: Array, p_drop: float, seed: int) -> None:
    start, stop = span(len(x), thread)
    drop(x[start:stop], y[start:stop], start, p_drop, seed)


@compiled
def drop(x: Array, y: Array, position: int, p_drop: float, seed: int) -> None:
    """Write to y what is left of x, a flat run that starts at ``position`` in its tensor."""
    for i in range(len(x)):
        y[i] = x[i] * factor(position, i, p_drop, seed, x)


@inlined
def factor(position: int, i: int, p_drop: float, seed: int, like: Array) -> float:
    """What multiplies number i of a run."""
    word, real = np.uint32, like.dtype.type
    keep, threshold = real(1 / (1 - p_drop)), word(p_drop * 2**32)
    return keep if _hash(word(seed + position), word(i), word(seed >> 32)) >= threshold else real(0)


@intrinsic
def _hash(_: Context, first: Any, i: Any, key: Any) -> Intrinsic:
    """MurmurHash3's finaliser of ``first + i``, keyed again so that two seeds do not give shifted masks.

    It is written in LLVM because numba widens all whole numbers to 64 bits, which halves the lanes.
    """

    def generate(context: Context, builder: Any, _: Any, arguments: Any) -> Value:
        h, word = builder.add(*arguments[:2]), arguments[2].type
        for shift, key, odd in ((16, word(0), 0x85EBCA6B), (13, arguments[2], 0xC2B2AE35), (16, word(0), 0x9E3779B1)):
            h = builder.mul(builder.xor(builder.xor(h, builder.lshr(h, word(shift))), key), word(odd))
        return h

    return types.uint32(types.uint32, types.uint32, types.uint32), generate
