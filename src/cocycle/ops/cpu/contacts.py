"""``qᵀ A q`` for each graph, where A holds fixed weights, the same on both arcs of an edge."""

from cocycle.ops.cpu.chunks import Layout, NodeChunks, added, lanes, partial_products, rows, scratch, times
from cocycle.ops.cpu.dense import accumulate
from cocycle.ops.cpu.memory import copy_into, empty_like
from cocycle.ops.cpu.rows import Array, portion
from cocycle.ops.cpu.tile import Size, panels_of, put_panel
from cocycle.ops.cpu.vectors import gathered
from cocycle.ops.threads import Thread, threaded


def forward(graphs: NodeChunks, q: Array, weights: Array) -> tuple[Array, Array]:
    aggregated, sums = empty_like(q), partial_products(len(graphs.starts) - 1, q)
    _forward(graphs.layout, q, weights, aggregated, sums, panels_of(q))
    return added(sums), aggregated


def backward(
    graphs: NodeChunks, needs: tuple[bool, ...], q: Array, weights: Array, aggregated: Array, dcontacts: Array
) -> tuple[Array, None]:
    dq = empty_like(q)
    _backward(graphs.layout, dcontacts + dcontacts.transpose(0, 2, 1), aggregated, dq)
    return dq, None


@threaded
def _forward(
    thread: Thread, layout: Layout, q: Array, weights: Array, aggregated: Array, sums: Array, panels: Size
) -> None:
    (cuts, owners, indptr, columns, _), n = layout, q.shape[1]
    senders, receivers, copied = rows(q, n), rows(aggregated, n), scratch(cuts, q)
    for s in portion(len(owners), thread):
        start, stop = cuts[s], cuts[s + 1]
        for node in range(start, stop):
            arcs = range(indptr[node], indptr[node + 1])
            for lane in lanes(panels):
                put_panel(receivers, node, lane, gathered(weights, senders, columns, arcs, lane))
        copy_into(q[start:stop].reshape(-1), copied.reshape(-1))
        accumulate(copied[: stop - start], aggregated[start:stop], sums[thread[0], owners[s]])


@threaded
def _backward(thread: Thread, layout: Layout, both_ways: Array, aggregated: Array, dq: Array) -> None:
    cuts, owners = layout[0], layout[1]
    given, made = scratch(cuts, dq), scratch(cuts, dq)
    for s in portion(len(owners), thread):
        start, stop = cuts[s], cuts[s + 1]
        copy_into(aggregated[start:stop].reshape(-1), given.reshape(-1))
        times(given, stop - start, both_ways[owners[s]], made)
        copy_into(made[: stop - start].reshape(-1), dq[start:stop].reshape(-1))
