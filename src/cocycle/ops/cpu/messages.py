"""One round of belief propagation's messages. They are ratios, so only their sum takes a logarithm."""

import numpy as np

from cocycle.ops.cpu.dense import accumulate
from cocycle.ops.cpu.logarithm import log_above_zero
from cocycle.ops.cpu.memory import empty_like
from cocycle.ops.cpu.rows import Array, portion
from cocycle.ops.cpu.stretches import (
    Arrays,
    Layout,
    Stretches,
    added,
    flat,
    lanes,
    partial_products,
    rows,
    scratch,
    times,
)
from cocycle.ops.cpu.tile import Size, panel, panels_of, put_panel, total, zero_panel
from cocycle.ops.cpu.vectors import ROW
from cocycle.ops.jit import compiled, inlined
from cocycle.ops.pattern import Indices
from cocycle.ops.threads import Thread, threaded


def forward(graphs: Stretches, q: Array, before: Array, affinity: Array, trust: Array) -> Arrays:
    told, heard = empty_like(before), empty_like(q)
    _send(graphs.layout, affinity, trust, (q, before, told, heard), panels_of(q))
    return told, heard, told


def backward(
    graphs: Stretches, needs: tuple[bool, ...], q: Array, before: Array, affinity: Array, trust: Array, *rest: Array
) -> Arrays:
    dq, dbefore, dtrust = empty_like(q), empty_like(before), empty_like(trust)
    flipped, arrays = affinity.transpose(0, 2, 1).copy(), (q, before, *rest, dq, dbefore)
    daffinity = partial_products(len(flipped), q)
    _unsend(graphs.layout, flipped, daffinity, trust, dtrust, arrays, panels_of(q))
    return dq, dbefore, added(daffinity), dtrust


@threaded
def _send(thread: Thread, layout: Layout, affinity: Array, trust: Array, arrays: Arrays, panels: Size) -> None:
    """Runs over the receivers."""
    (cuts, owners, indptr, columns, reverse), n, one = layout, affinity.shape[1], trust.dtype.type(1)
    q, before, told, heard = rows(arrays[0], n), rows(arrays[1], n), rows(arrays[2], n), rows(arrays[3], n)
    bounds, ones = indptr[cuts], rows(np.ones(n, q.dtype), n)
    spare, cavities, masses = rows(scratch(bounds, q), n), rows(scratch(bounds, q), n), scratch(bounds, q).ravel()
    for s in portion(len(owners), thread):
        first, count = bounds[s], bounds[s + 1] - bounds[s]
        _gather(before, reverse[first : first + count], cavities, panels)
        _invert(flat(cavities, 0, count), spare.reshape(-1))
        for k in range(count):
            masses[k] = _cavity(q, columns[first + k], spare, k, cavities, panels)
        times(cavities, count, affinity[owners[s]], spare)
        for k in range(count):
            factor, doubt = trust[first + k] / masses[k], one - trust[first + k]
            for lane in lanes(panels):
                message = factor * panel(spare, k, lane, ROW) + doubt * panel(ones, 0, lane, ROW)
                put_panel(told, first + k, lane, message)
        _log(flat(told, first, first + count), spare.reshape(-1))
        _sum_by_node(spare, indptr, cuts[s], cuts[s + 1], heard, panels)


@threaded
def _unsend(
    thread: Thread,
    layout: Layout,
    flipped: Array,
    daffinity: Array,
    trust: Array,
    dtrust: Array,
    arrays: Arrays,
    panels: Size,
) -> None:
    """Runs over the senders. What a node sent along one of its arcs lies on the reverse."""
    (cuts, owners, indptr, columns, reverse), n, one = layout, flipped.shape[1], trust.dtype.type(1)
    q, before, told, dtold = rows(arrays[0], n), rows(arrays[1], n), rows(arrays[2], n), rows(arrays[3], n)
    dheard, dq, dbefore, bounds = rows(arrays[4], n), rows(arrays[5], n), rows(arrays[6], n), indptr[cuts]
    inverses, cavities, ones = rows(scratch(bounds, q), n), rows(scratch(bounds, q), n), rows(np.ones(n, q.dtype), n)
    dsent, pulled, masses = rows(scratch(bounds, q), n), rows(scratch(bounds, q), n), scratch(bounds, q).ravel()
    # Not in place: a panel overlaps the next row, whose load would wait for the store.
    dbeliefs, trusted = rows(scratch(bounds, q), n), rows(scratch(bounds, q), n)
    for s in portion(len(owners), thread):
        first, count = bounds[s], bounds[s + 1] - bounds[s]
        sent = reverse[first : first + count]
        _gather(told, sent, dsent, panels)
        _invert(flat(dsent, 0, count), inverses.reshape(-1))
        for k in range(count):
            for lane in lanes(panels):
                through_log = panel(dheard, columns[first + k], lane, ROW) * panel(inverses, k, lane, ROW)
                put_panel(dsent, k, lane, panel(dtold, sent[k], lane, ROW) + through_log)
        times(dsent, count, flipped[owners[s]], pulled)
        _invert(flat(before, first, first + count), inverses.reshape(-1))
        for k in range(count):
            masses[k] = _cavity(q, columns[sent[k]], inverses, k, cavities, panels)
        for k in range(count):
            weighted, plain = zero_panel(q, ROW), zero_panel(q, ROW)
            for lane in lanes(panels):
                weighted += panel(cavities, k, lane, ROW) * panel(pulled, k, lane, ROW)
                plain += panel(dsent, k, lane, ROW)
            normalizer = one / masses[k]
            mean, factor = normalizer * total(weighted), normalizer * trust[sent[k]]
            dtrust[sent[k]] = mean - total(plain)
            for lane in lanes(panels):
                cavity, centred = panel(cavities, k, lane, ROW), panel(pulled, k, lane, ROW)
                dbelief = factor * ((centred - mean * panel(ones, 0, lane, ROW)) * panel(inverses, k, lane, ROW))
                put_panel(dbefore, first + k, lane, -(dbelief * cavity))
                put_panel(dbeliefs, k, lane, dbelief)
                put_panel(trusted, k, lane, factor * cavity)
        _sum_by_node(dbeliefs, indptr, cuts[s], cuts[s + 1], dq, panels)
        accumulate(trusted[:count].reshape(count, n), dsent[:count].reshape(count, n), daffinity[thread[0], owners[s]])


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
