"""``qᵀ A q`` for each graph, where A holds fixed weights, the same on both arcs of an edge."""

from cocycle.ops.cpu.dense import accumulate
from cocycle.ops.cpu.memory import empty
from cocycle.ops.cpu.rows import Array, span
from cocycle.ops.cpu.stretches import (
    Layout,
    Stretches,
    added,
    copy,
    lanes,
    panels_of,
    partial_products,
    rows,
    scratch,
    times,
)
from cocycle.ops.cpu.tile import Size, put_panel
from cocycle.ops.cpu.vectors import gathered
from cocycle.ops.jit import compiled, prange, threaded


def forward(graphs: Stretches, q: Array, weights: Array) -> tuple[Array, Array]:
    around = empty(q.shape, q)
    return added(_forward(graphs.layout, len(graphs.starts) - 1, q, weights, around, panels_of(q))), around


def backward(
    graphs: Stretches, needs: tuple[bool, ...], q: Array, weights: Array, around: Array, dcontacts: Array
) -> tuple[Array, None]:
    dq = empty(q.shape, q)
    _backward(graphs.layout, dcontacts + dcontacts.transpose(0, 2, 1), around, dq)
    return dq, None


@threaded
def _forward(threads: int, layout: Layout, graphs: int, q: Array, weights: Array, around: Array, panels: Size) -> Array:
    sums = partial_products(threads, graphs, q)
    for thread in prange(threads):
        _count(span(len(layout[1]), thread, threads), layout, q, weights, around, sums[thread], panels)
    return sums


@compiled
def _count(
    share: tuple[int, int], layout: Layout, q: Array, weights: Array, around: Array, sums: Array, panels: Size
) -> None:
    (cuts, owners, indptr, columns, _), n = layout, q.shape[1]
    senders, receivers, own = rows(q, n), rows(around, n), scratch(cuts, q)
    for s in range(share[0], share[1]):
        start, stop = cuts[s], cuts[s + 1]
        for node in range(start, stop):
            arcs = range(indptr[node], indptr[node + 1])
            for lane in lanes(panels):
                put_panel(receivers, node, lane, gathered(weights, senders, columns, arcs, lane))
        copy(q[start:stop].reshape(-1), own.reshape(-1))
        accumulate(own[: stop - start], around[start:stop], sums[owners[s]])


@threaded
def _backward(threads: int, layout: Layout, both_ways: Array, around: Array, dq: Array) -> None:
    for thread in prange(threads):
        _uncount(span(len(layout[1]), thread, threads), layout, both_ways, around, dq)


@compiled
def _uncount(share: tuple[int, int], layout: Layout, both_ways: Array, around: Array, dq: Array) -> None:
    cuts, owners = layout[0], layout[1]
    given, made = scratch(cuts, dq), scratch(cuts, dq)
    for s in range(share[0], share[1]):
        start, stop = cuts[s], cuts[s + 1]
        copy(around[start:stop].reshape(-1), given.reshape(-1))
        times(given, stop - start, both_ways[owners[s]], made)
        copy(made[: stop - start].reshape(-1), dq[start:stop].reshape(-1))
