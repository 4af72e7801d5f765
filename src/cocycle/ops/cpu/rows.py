"""What all loops over rows share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cocycle.ops.jit import compiled
from cocycle.ops.pattern import Indices

Array = NDArray[Any]

LOOKAHEAD = 32  # entries between a prefetch and its use


@compiled
def first_row(indptr: Indices, thread: int, threads: int) -> int:
    """Where a thread's share starts. Shares hold equal numbers of rows plus entries."""
    low, high = 0, len(indptr) - 1
    goal = (indptr[high] + high) * thread // threads
    while low < high:
        middle = (low + high) // 2
        if indptr[middle] + middle < goal:
            low = middle + 1
        else:
            high = middle
    return low


@compiled
def share(indptr: Indices, thread: int, threads: int) -> range:
    return range(first_row(indptr, thread, threads), first_row(indptr, thread + 1, threads))


@compiled
def upcoming(index: Indices, entry: int) -> int:
    return index[min(entry + LOOKAHEAD, len(index) - 1)]


@compiled
def span(count: int, thread: int, threads: int) -> tuple[int, int]:
    """A thread's share of items that all cost the same."""
    number = int(np.int64(thread))  # prange counts unsigned, and unsigned times signed is a float
    return count * number // threads, count * (number + 1) // threads
