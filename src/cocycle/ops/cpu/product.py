"""The product of a sparse matrix of blocks with features."""

from cocycle.ops.cpu.memory import empty, empty_like, zeros_like
from cocycle.ops.cpu.rows import Array, share, upcoming
from cocycle.ops.cpu.tile import (
    LANES,
    Size,
    block,
    dots,
    panel,
    prefetch,
    prefetch_panels,
    put_block,
    put_panel,
    size,
    zero_panel,
)
from cocycle.ops.pattern import Indices, Pattern
from cocycle.ops.threads import Thread, threaded


def forward(pattern: Pattern, values: Array, diagonal: Array | None, x: Array) -> tuple[Array]:
    y = empty((pattern.shape[0], *x.shape[1:]), x)
    _forward(pattern.indptr, pattern.columns, values, diagonal, x, y, size(x.shape[1]))
    return (y,)


def backward(
    pattern: Pattern, needs: tuple[bool, ...], values: Array, diagonal: Array | None, x: Array, dy: Array
) -> tuple[Array | None, ...]:
    transposed, order = pattern.transposition
    learned = needs[0] or needs[1]
    dvalues = zeros_like(values) if learned else None
    ddiagonal = zeros_like(diagonal) if learned and diagonal is not None else None
    dx = empty_like(x)
    arrays = values, diagonal, x, dy, dvalues, ddiagonal, dx
    _backward(transposed.indptr, transposed.columns, order, *arrays, size(x.shape[1]))
    return dvalues, ddiagonal, dx


@threaded
def _forward(
    thread: Thread,
    indptr: Indices,
    columns: Indices,
    values: Array,
    diagonal: Array | None,
    x: Array,
    y: Array,
    d: Size,
) -> None:
    for row in share(indptr, thread):
        for start in range(0, x.shape[2], LANES):
            total = zero_panel(x, d)
            if diagonal is not None:
                total = block(diagonal, row, d) @ panel(x, row, start, d)
            for entry in range(indptr[row], indptr[row + 1]):
                if start == 0:
                    prefetch_panels(x, upcoming(columns, entry))
                total += block(values, entry, d) @ panel(x, columns[entry], start, d)
            put_panel(y, row, start, total)


@threaded
def _backward(
    thread: Thread,
    indptr: Indices,
    receivers: Indices,
    order: Indices,
    values: Array,
    diagonal: Array | None,
    x: Array,
    dy: Array,
    dvalues: Array | None,
    ddiagonal: Array | None,
    dx: Array,
    d: Size,
) -> None:
    """Runs over senders, so that one gather of ``dy`` serves both gradients."""
    for sender in share(indptr, thread):
        for start in range(0, x.shape[2], LANES):
            sent, total = panel(x, sender, start, d), zero_panel(x, d)
            if diagonal is not None:
                own = panel(dy, sender, start, d)
                total = block(diagonal, sender, d).T @ own
                if ddiagonal is not None:
                    put_block(ddiagonal, sender, block(ddiagonal, sender, d) + dots(own, sent, ddiagonal))
            for slot in range(indptr[sender], indptr[sender + 1]):
                if start == 0:
                    prefetch_panels(dy, upcoming(receivers, slot))
                    prefetch(values, upcoming(order, slot))
                    if dvalues is not None:
                        prefetch(dvalues, upcoming(order, slot))
                entry, back = order[slot], panel(dy, receivers[slot], start, d)
                total += block(values, entry, d).T @ back
                if dvalues is not None:
                    put_block(dvalues, entry, block(dvalues, entry, d) + dots(back, sent, dvalues))
            put_panel(dx, sender, start, total)
