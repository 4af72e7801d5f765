"""The largest of each row's entries."""

import numpy as np

from cocycle.ops.cpu.memory import empty_like, zeros_like
from cocycle.ops.cpu.rows import Array, share
from cocycle.ops.pattern import Indices, Pattern
from cocycle.ops.threads import Thread, threaded


def forward(pattern: Pattern, values: Array) -> tuple[Array, Array]:
    largest = np.zeros((pattern.shape[0], values.shape[1]), values.dtype)
    _forward(pattern.indptr, values, largest)
    return largest, largest


def backward(pattern: Pattern, needs: tuple[bool, ...], values: Array, largest: Array, dlargest: Array) -> tuple[Array]:
    dvalues = empty_like(values)
    _backward(pattern.indptr, values, largest, dlargest, zeros_like(largest), dvalues)
    return (dvalues,)


@threaded
def _forward(thread: Thread, indptr: Indices, values: Array, largest: Array) -> None:
    for row in share(indptr, thread):
        for entry in range(indptr[row], indptr[row + 1]):
            first = entry == indptr[row]
            for k in range(values.shape[1]):
                value, best = values[entry, k], largest[row, k]
                largest[row, k] = value if first | (value > best) | (value != value) else best


@threaded
def _backward(
    thread: Thread, indptr: Indices, values: Array, largest: Array, dlargest: Array, ties: Array, dvalues: Array
) -> None:
    """Ties share the gradient, so that it does not depend on the order of the entries."""
    for row in share(indptr, thread):
        for entry in range(indptr[row], indptr[row + 1]):
            for k in range(values.shape[1]):
                ties[row, k] += values[entry, k] == largest[row, k]
        for entry in range(indptr[row], indptr[row + 1]):
            for k in range(values.shape[1]):
                wins = values[entry, k] == largest[row, k]
                dvalues[entry, k] = dlargest[row, k] / ties[row, k] if wins else 0
