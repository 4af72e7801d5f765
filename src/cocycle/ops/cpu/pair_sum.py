"""The sum of a receiver's and a sender's numbers, for each entry of a pattern."""

import numpy as np

from cocycle.ops.cpu.memory import empty
from cocycle.ops.cpu.rows import Array, share, upcoming
from cocycle.ops.cpu.tile import prefetch
from cocycle.ops.pattern import Indices, Pattern
from cocycle.ops.threads import Thread, threaded


def forward(pattern: Pattern, receivers: Array, senders: Array) -> tuple[Array]:
    sums = empty((pattern.entries, receivers.shape[1]), receivers)
    _add(pattern.indptr, pattern.columns, receivers, senders, sums)
    return (sums,)


def backward(
    pattern: Pattern, needs: tuple[bool, ...], receivers: Array, senders: Array, dsums: Array
) -> tuple[Array, Array]:
    transposed, order = pattern.transposition
    dreceivers, dsenders = np.zeros_like(receivers), np.zeros_like(senders)
    _collect(pattern.indptr, None, dsums, dreceivers)
    _collect(transposed.indptr, order, dsums, dsenders)
    return dreceivers, dsenders


@threaded
def _add(thread: Thread, indptr: Indices, columns: Indices, receivers: Array, senders: Array, sums: Array) -> None:
    for row in share(indptr, thread):
        for entry in range(indptr[row], indptr[row + 1]):
            prefetch(senders, upcoming(columns, entry))
            sender = columns[entry]
            for k in range(sums.shape[1]):
                sums[entry, k] = receivers[row, k] + senders[sender, k]


@threaded
def _collect(thread: Thread, indptr: Indices, order: Indices | None, values: Array, totals: Array) -> None:
    for row in share(indptr, thread):
        for slot in range(indptr[row], indptr[row + 1]):
            entry = slot
            if order is not None:
                prefetch(values, upcoming(order, slot))
                entry = order[slot]
            for k in range(values.shape[1]):
                totals[row, k] += values[entry, k]
