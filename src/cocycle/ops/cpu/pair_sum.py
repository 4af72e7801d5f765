"""The sum of a receiver's and a sender's numbers, for each entry of a pattern."""

import numpy as np

from cocycle.ops.cpu.rows import Array, share, upcoming
from cocycle.ops.cpu.tile import LANES, panel, prefetch, put_panel, size, zero_panel
from cocycle.ops.jit import prange, threaded
from cocycle.ops.pattern import Indices, Pattern

ROW = size(1)


def forward(pattern: Pattern, receivers: Array, senders: Array) -> tuple[Array]:
    sums = np.empty((pattern.entries, receivers.shape[1]), receivers.dtype)
    _add(pattern.indptr, pattern.columns, receivers[:, None], senders[:, None], sums[:, None])
    return (sums,)


def backward(
    pattern: Pattern, needs: tuple[bool, ...], receivers: Array, senders: Array, dsums: Array
) -> tuple[Array, Array]:
    transposed, order = pattern.transposition
    dreceivers, dsenders = np.empty_like(receivers), np.empty_like(senders)
    _collect(pattern.indptr, None, dsums[:, None], dreceivers[:, None])
    _collect(transposed.indptr, order, dsums[:, None], dsenders[:, None])
    return dreceivers, dsenders


@threaded
def _add(threads: int, indptr: Indices, columns: Indices, receivers: Array, senders: Array, sums: Array) -> None:
    for thread in prange(threads):
        for row in share(indptr, thread, threads):
            for start in range(0, sums.shape[2], LANES):
                own = panel(receivers, row, start, ROW)
                for entry in range(indptr[row], indptr[row + 1]):
                    prefetch(senders, upcoming(columns, entry))
                    put_panel(sums, entry, start, own + panel(senders, columns[entry], start, ROW))


@threaded
def _collect(threads: int, indptr: Indices, order: Indices | None, values: Array, totals: Array) -> None:
    for thread in prange(threads):
        for row in share(indptr, thread, threads):
            for start in range(0, values.shape[2], LANES):
                total = zero_panel(values, ROW)
                for slot in range(indptr[row], indptr[row + 1]):
                    entry = slot
                    if order is not None:
                        prefetch(values, upcoming(order, slot))
                        entry = order[slot]
                    total += panel(values, entry, start, ROW)
                put_panel(totals, row, start, total)
