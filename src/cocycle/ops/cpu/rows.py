"""What all loops over rows share."""

from typing import Any

from numpy.typing import NDArray

from cocycle.ops.jit import compiled
from cocycle.ops.pattern import Indices
from cocycle.ops.threads import Thread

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
def share(indptr: Indices, thread: Thread) -> range:
    number, threads = thread
    return range(first_row(indptr, number, threads), first_row(indptr, number + 1, threads))


@compiled
def upcoming(index: Indices, entry: int) -> int:
    return index[min(entry + LOOKAHEAD, len(index) - 1)]


@compiled
def span(count: int, thread: Thread) -> tuple[int, int]:
    """A thread's share of items that all cost the same."""
    number, threads = thread
    return count * number // threads, count * (number + 1) // threads


@compiled
def portion(count: int, thread: Thread) -> range:
    return range(*span(count, thread))
