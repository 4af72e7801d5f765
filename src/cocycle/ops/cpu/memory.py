"""Arrays that start on a cache line. NumPy's do not, so each vector loaded from one straddles two lines."""

import math

import numpy as np

from cocycle.ops.cpu.rows import Array
from cocycle.ops.cpu.tile import CACHE_LINE
from cocycle.ops.jit import compiled


def empty(shape: tuple[int, ...], like: Array) -> Array:
    count = math.prod(shape)
    room = np.empty(count + CACHE_LINE, like.dtype)
    start = -room.ctypes.data % CACHE_LINE // room.itemsize
    return room[start : start + count].reshape(shape)


def copy(x: Array) -> Array:
    y = empty(x.shape, x)
    y[...] = x
    return y


@compiled
def scratch(rows: int, length: int, like: Array) -> Array:
    """Zeros, ``rows × 1 × length``, for use inside a kernel."""
    room = np.zeros(rows * length + CACHE_LINE, like.dtype)
    start = -np.int64(room.ctypes.data) % CACHE_LINE // room.itemsize
    return room[start : start + rows * length].reshape(rows, 1, length)
