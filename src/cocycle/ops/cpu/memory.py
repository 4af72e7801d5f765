"""Arrays for the kernels to fill.

They start on a cache line, as NumPy's do not, so that no vector straddles two. Large ones are reused: the C library
would return them to the system after each training step, and faulting them in again can take a fifth of the next.
"""

import math
import weakref
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import torch

from cocycle.ops.cpu.rows import Array
from cocycle.ops.cpu.tile import CACHE_LINE
from cocycle.ops.jit import compiled

SMALLEST_REUSED = 2**20  # bytes
MOST_IDLE = 2**33
CONTAINER_LIMITS = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"  # cgroups v2 and v1

_idle: dict[int, Array] = {}  # oldest first; each change is one dict operation, which threads and finalizers may share


def empty(shape: tuple[int, ...], like: Array) -> Array:
    size = math.prod(shape) * like.itemsize + CACHE_LINE
    room = np.empty(size, np.uint8) if size < SMALLEST_REUSED else _borrow(size)
    return np.ndarray(shape, like.dtype, room, -room.ctypes.data % CACHE_LINE)


def empty_like(x: Array) -> Array:
    return empty(x.shape, x)


def zeros(shape: tuple[int, ...], like: Array) -> Array:
    array = empty(shape, like)
    torch.from_numpy(array).zero_()  # on all threads
    return array


def zeros_like(x: Array) -> Array:
    return zeros(x.shape, x)


def _borrow(size: int) -> Array:
    fitting = (key for key, room in reversed(_idle.copy().items()) if size <= len(room) <= 2 * size)
    room = next((room for key in fitting if (room := _idle.pop(key, None)) is not None), None)
    if room is None:
        _release(size)  # so that reuse does not raise the peak
        room = np.empty(size + size // 4, np.uint8)  # the next batch may be larger; untouched pages cost nothing
    lent = np.frombuffer(room.data, np.uint8)  # through a memoryview, so that views keep it alive and not the room
    weakref.finalize(lent, _give_back, room, _idle_limit()).atexit = False
    return lent


@cache
def _idle_limit() -> int:
    """A third of the machine's memory, or of its container's, and at most `MOST_IDLE`."""
    import psutil

    total = psutil.virtual_memory().total
    for file in CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # with no limit, the file is missing or says "max"
            total = min(total, int(Path(file).read_text()))
    return min(total // 3, MOST_IDLE)


def _give_back(room: Array, limit: int) -> None:
    _idle[id(room)] = room
    _release(sum(map(len, _idle.copy().values())) - limit)


def _release(size: int) -> None:
    for key in _idle.copy():
        if size > 0:
            size -= len(_idle.pop(key, ()))


def release_memory() -> None:
    """Give back to the system the arrays that the kernels keep for reuse."""
    _idle.clear()


def copy(x: Array) -> Array:
    y = empty(x.shape, x)
    y[...] = x
    return y


@compiled
def copy_into(x: Array, y: Array) -> None:
    """Of flat runs. A slice assignment takes much longer to compile."""
    for i in range(len(x)):
        y[i] = x[i]


@compiled
def scratch(rows: int, length: int, like: Array) -> Array:
    """Zeros, ``rows × 1 × length``, for use inside a kernel."""
    room = np.zeros(rows * length + CACHE_LINE, like.dtype)
    start = -np.int64(room.ctypes.data) % CACHE_LINE // room.itemsize
    return room[start : start + rows * length].reshape(rows, 1, length)
