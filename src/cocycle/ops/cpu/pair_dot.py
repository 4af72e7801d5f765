"""The dot product of a receiver's and a sender's features, for each entry and head."""

import numpy as np

from cocycle.ops.cpu import product
from cocycle.ops.cpu.rows import Array, share, upcoming
from cocycle.ops.cpu.tile import LANES, Size, dots, panel, prefetch_panels, put_block, size, zero_block
from cocycle.ops.pattern import Indices, Pattern
from cocycle.ops.threads import Thread, threaded


def forward(pattern: Pattern, receivers: Array, senders: Array) -> tuple[Array]:
    heads = receivers.shape[1]
    scores = np.empty((pattern.entries, heads), receivers.dtype)
    _forward(pattern.indptr, pattern.columns, receivers, senders, scores, size(heads))
    return (scores,)


def backward(
    pattern: Pattern, needs: tuple[bool, ...], receivers: Array, senders: Array, dscores: Array
) -> tuple[Array, Array | None]:
    (dreceivers,) = product.forward(pattern, dscores, None, senders)
    return dreceivers, product.backward(pattern, (False, False, True), dscores, None, senders, receivers)[2]


@threaded
def _forward(
    thread: Thread, indptr: Indices, columns: Indices, receivers: Array, senders: Array, scores: Array, d: Size
) -> None:
    for row in share(indptr, thread):
        for entry in range(indptr[row], indptr[row + 1]):
            prefetch_panels(senders, upcoming(columns, entry))
            total = zero_block(scores, d)
            for lane in range(0, senders.shape[2], LANES):
                total += dots(panel(receivers, row, lane, d), panel(senders, columns[entry], lane, d), scores)
            put_block(scores, entry, total)
