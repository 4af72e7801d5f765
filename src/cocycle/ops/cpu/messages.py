"""One round of belief propagation's messages. They are ratios, so only their sum takes a logarithm."""

import numpy as np

from cocycle.ops.cpu.chunks import (
    Arrays,
    Layout,
    NodeChunks,
    added,
    flat,
    lanes,
    partial_products,
    rows,
    scratch,
    times,
)
from cocycle.ops.cpu.dense import accumulate
from cocycle.ops.cpu.logarithm import log_above_zero
from cocycle.ops.cpu.memory import empty_like
from cocycle.ops.cpu.rows import Array, portion
from cocycle.ops.cpu.tile import Size, panel, panels_of, put_panel, total, zero_panel
from cocycle.ops.cpu.vectors import ROW
from cocycle.ops.jit import compiled, inlined
from cocycle.ops.pattern import Indices
from cocycle.ops.threads import Thread, threaded


def forward(graphs: NodeChunks, q: Array, previous: Array, affinity: Array, gates: Array) -> Arrays:
    m, incoming = empty_like(previous), empty_like(q)
    _forward(graphs.layout, affinity, gates, (q, previous, m, incoming), panels_of(q))
    return m, incoming, m


def backward(
    graphs: NodeChunks, needs: tuple[bool, ...], q: Array, previous: Array, affinity: Array, gates: Array, *rest: Array
) -> Arrays:
    dq, dprevious, dgates = empty_like(q), empty_like(previous), empty_like(gates)
    flipped, arrays = affinity.transpose(0, 2, 1).copy(), (q, previous, *rest, dq, dprevious)
    daffinity = partial_products(len(flipped), q)
    _backward(graphs.layout, flipped, daffinity, gates, dgates, arrays, panels_of(q))
    return dq, dprevious, added(daffinity), dgates


@threaded
def _forward(thread: Thread, layout: Layout, affinity: Array, gates: Array, arrays: Arrays, panels: Size) -> None:
    """Runs over the receivers."""
    (cuts, owners, indptr, columns, reverse), n, one = layout, affinity.shape[1], gates.dtype.type(1)
    q, previous, m, incoming = rows(arrays[0], n), rows(arrays[1], n), rows(arrays[2], n), rows(arrays[3], n)
    bounds, ones = indptr[cuts], rows(np.ones(n, q.dtype), n)
    spare, cavities, masses = rows(scratch(bounds, q), n), rows(scratch(bounds, q), n), scratch(bounds, q).ravel()
    for s in portion(len(owners), thread):
        first, count = bounds[s], bounds[s + 1] - bounds[s]
        _gather(previous, reverse[first : first + count], cavities, panels)
        _invert(flat(cavities, 0, count), spare.reshape(-1))
        for k in range(count):
            masses[k] = _cavity(q, columns[first + k], spare, k, cavities, panels)
        times(cavities, count, affinity[owners[s]], spare)
        for k in range(count):
            factor, closed = gates[first + k] / masses[k], one - gates[first + k]
            for lane in lanes(panels):
                message = factor * panel(spare, k, lane, ROW) + closed * panel(ones, 0, lane, ROW)
                put_panel(m, first + k, lane, message)
        _log(flat(m, first, first + count), spare.reshape(-1))
        _sum_by_node(spare, indptr, cuts[s], cuts[s + 1], incoming, panels)


@threaded
def _backward(
    thread: Thread,
    layout: Layout,
    flipped: Array,
    daffinity: Array,
    gates: Array,
    dgates: Array,
    arrays: Arrays,
    panels: Size,
) -> None:
    """Runs over the senders. What a node sent along one of its arcs lies on the reverse."""
    (cuts, owners, indptr, columns, reverse), n, one = layout, flipped.shape[1], gates.dtype.type(1)
    q, previous, m, dm = rows(arrays[0], n), rows(arrays[1], n), rows(arrays[2], n), rows(arrays[3], n)
    dincoming, dq, dprevious, bounds = rows(arrays[4], n), rows(arrays[5], n), rows(arrays[6], n), indptr[cuts]
    inverses, cavities, ones = rows(scratch(bounds, q), n), rows(scratch(bounds, q), n), rows(np.ones(n, q.dtype), n)
    dsent, pulled, masses = rows(scratch(bounds, q), n), rows(scratch(bounds, q), n), scratch(bounds, q).ravel()
    # Not in place: a panel overlaps the next row, whose load would wait for the store.
    dbeliefs, gated = rows(scratch(bounds, q), n), rows(scratch(bounds, q), n)
    for s in portion(len(owners), thread):
        first, count = bounds[s], bounds[s + 1] - bounds[s]
        sent = reverse[first : first + count]
        _gather(m, sent, dsent, panels)
        _invert(flat(dsent, 0, count), inverses.reshape(-1))
        for k in range(count):
            for lane in lanes(panels):
                through_log = panel(dincoming, columns[first + k], lane, ROW) * panel(inverses, k, lane, ROW)
                put_panel(dsent, k, lane, panel(dm, sent[k], lane, ROW) + through_log)
        times(dsent, count, flipped[owners[s]], pulled)
        _invert(flat(previous, first, first + count), inverses.reshape(-1))
        for k in range(count):
            masses[k] = _cavity(q, columns[sent[k]], inverses, k, cavities, panels)
        for k in range(count):
            weighted, plain = zero_panel(q, ROW), zero_panel(q, ROW)
            for lane in lanes(panels):
                weighted += panel(cavities, k, lane, ROW) * panel(pulled, k, lane, ROW)
                plain += panel(dsent, k, lane, ROW)
            normalizer = one / masses[k]
            mean, factor = normalizer * total(weighted), normalizer * gates[sent[k]]
            dgates[sent[k]] = mean - total(plain)
            for lane in lanes(panels):
                cavity, centred = panel(cavities, k, lane, ROW), panel(pulled, k, lane, ROW)
                dbelief = factor * ((centred - mean * panel(ones, 0, lane, ROW)) * panel(inverses, k, lane, ROW))
                put_panel(dprevious, first + k, lane, -(dbelief * cavity))
                put_panel(dbeliefs, k, lane, dbelief)
                put_panel(gated, k, lane, factor * cavity)
        _sum_by_node(dbeliefs, indptr, cuts[s], cuts[s + 1], dq, panels)
        accumulate(gated[:count].reshape(count, n), dsent[:count].reshape(count, n), daffinity[thread[0], owners[s]])


@inlined
def _gather(x: Array, index: Indices, gathered: Array, panels: Size) -> None:
    for k in range(len(index)):
        for lane in lanes(panels):
            put_panel(gathered, k, lane, panel(x, index[k], lane, ROW))


@inlined
def _cavity(q: Array, node: int, inverses: Array, k: int, cavities: Array, panels: Size) -> float:
    """Write the belief of a node with one message divided out, and return its sum."""
    mass = zero_panel(q, ROW)
    for lane in lanes(panels):
        cavity = panel(q, node, lane, ROW) * panel(inverses, k, lane, ROW)
        put_panel(cavities, k, lane, cavity)
        mass += cavity
    return total(mass)


@inlined
def _sum_by_node(terms: Array, indptr: Indices, start: int, stop: int, sums: Array, panels: Size) -> None:
    for node in range(start, stop):
        for lane in lanes(panels):
            running = zero_panel(terms, ROW)
            for k in range(indptr[node] - indptr[start], indptr[node + 1] - indptr[start]):
                running += panel(terms, k, lane, ROW)
            put_panel(sums, node, lane, running)


@compiled
def _invert(x: Array, inverse: Array) -> None:
    for i in range(len(x)):
        inverse[i] = x.dtype.type(1) / x[i]


@compiled
def _log(x: Array, logarithm: Array) -> None:
    for i in range(len(x)):
        logarithm[i] = log_above_zero(x[i], x)
