"""Each node's softmax over the classes, and its sums over each graph, in one pass each way."""

import numpy as np

from cocycle.ops.cpu.exponential import expm1_below_zero
from cocycle.ops.cpu.logarithm import log_above_zero
from cocycle.ops.cpu.memory import empty_like
from cocycle.ops.cpu.rows import Array, portion
from cocycle.ops.cpu.stretches import Arrays, Stretches, flat, lanes, rows, scratch
from cocycle.ops.cpu.tile import Size, panel, panels_of, put_panel, total, zero_panel
from cocycle.ops.cpu.vectors import ROW
from cocycle.ops.jit import compiled, inlined
from cocycle.ops.pattern import Indices
from cocycle.ops.threads import Thread, per_thread, threaded


def forward(graphs: Stretches, own: Array, heard: Array, slopes: Array, traits: Array) -> Arrays:
    (count, classes, k), log_q, q = slopes.shape, empty_like(own), empty_like(own)
    arrays, sums = (own, heard, log_q, q), per_thread(q, count, k + 2, classes)
    _believe(graphs.cuts, graphs.owners, traits, _flipped(slopes), sums, arrays, panels_of(q))
    return log_q, q, _flipped(sums.sum(0)), q


def backward(
    graphs: Stretches, needs: tuple[bool, ...], own: Array, heard: Array, slopes: Array, traits: Array, *rest: Array
) -> tuple[Array | None, ...]:
    (q, dlog_q, dq, dsums), down, dheard = rest, empty_like(own), empty_like(own)
    arrays, dslopes = (heard, q, dlog_q, dq, down, dheard), per_thread(q, *slopes.mT.shape)
    _unbelieve(graphs.cuts, graphs.owners, traits, _flipped(dsums), dslopes, arrays, panels_of(q))
    return down, dheard, _flipped(dslopes.sum(0)), None


def _flipped(x: Array) -> Array:
    return x.transpose(0, 2, 1).copy()


@threaded
def _believe(
    thread: Thread,
    cuts: Indices,
    owners: Indices,
    traits: Array,
    slopes: Array,
    sums: Array,
    arrays: Arrays,
    panels: Size,
) -> None:
    _, count, n = slopes.shape
    own, heard, log_q, q = rows(arrays[0], n), rows(arrays[1], n), rows(arrays[2], n), rows(arrays[3], n)
    ones, z, odds = rows(np.ones(n, q.dtype), n), rows(scratch(cuts, q), n), rows(scratch(cuts, q), n)
    for s in portion(len(owners), thread):
        start, stop, slope, tally = (
            cuts[s],
            cuts[s + 1],
            rows(slopes[owners[s]], n),
            rows(sums[thread[0], owners[s]], n),
        )
        for i in range(start, stop):
            for lane in lanes(panels):
                logits = panel(own, i, lane, ROW) + panel(heard, i, lane, ROW)
                for k in range(count):
                    logits += traits[i, k] * panel(slope, k, lane, ROW)
                put_panel(odds, i - start, lane, logits)
        for i in range(stop - start):
            largest = odds[i, 0, 0]
            for c in range(1, n):
                largest = odds[i, 0, c] if odds[i, 0, c] > largest else largest
            for lane in lanes(panels):
                put_panel(z, i, lane, panel(odds, i, lane, ROW) - largest * panel(ones, 0, lane, ROW))
        _exp(flat(z, 0, stop - start), odds.reshape(-1))
        for i in range(start, stop):
            terms = zero_panel(q, ROW)
            for lane in lanes(panels):
                terms += panel(odds, i - start, lane, ROW)
            normalizer, shift = q.dtype.type(1) / total(terms), log_above_zero(total(terms), q)
            for lane in lanes(panels):
                put_panel(q, i, lane, normalizer * panel(odds, i - start, lane, ROW))
                put_panel(log_q, i, lane, panel(z, i - start, lane, ROW) - shift * panel(ones, 0, lane, ROW))
        _add_by_trait(tally, traits, start, stop, q, panels)
        for lane in lanes(panels):
            squares, support = panel(tally, count, lane, ROW), panel(tally, count + 1, lane, ROW)
            for i in range(start, stop):
                belief = panel(q, i, lane, ROW)
                squares += belief * belief
                support += belief * panel(heard, i, lane, ROW)
            put_panel(tally, count, lane, squares)
            put_panel(tally, count + 1, lane, support)


@threaded
def _unbelieve(
    thread: Thread,
    cuts: Indices,
    owners: Indices,
    traits: Array,
    dsums: Array,
    dslopes: Array,
    arrays: Arrays,
    panels: Size,
) -> None:
    _, _, count, n = dslopes.shape
    heard, q, dlog_q, dq = rows(arrays[0], n), rows(arrays[1], n), rows(arrays[2], n), rows(arrays[3], n)
    down, dheard, pushes = rows(arrays[4], n), rows(arrays[5], n), rows(scratch(cuts, q), n)
    masses = np.empty(len(pushes), q.dtype)
    for s in portion(len(owners), thread):
        start, stop, dtally = cuts[s], cuts[s + 1], rows(dsums[owners[s]], n)
        for i in range(start, stop):
            mass = zero_panel(q, ROW)
            for lane in lanes(panels):
                belief = panel(q, i, lane, ROW)
                dbelief = panel(dq, i, lane, ROW) + (belief + belief) * panel(dtally, count, lane, ROW)
                dbelief += panel(heard, i, lane, ROW) * panel(dtally, count + 1, lane, ROW)
                for k in range(count):
                    dbelief += traits[i, k] * panel(dtally, k, lane, ROW)
                push = belief * dbelief + panel(dlog_q, i, lane, ROW)
                put_panel(pushes, i - start, lane, push)
                mass += push
            masses[i - start] = total(mass)
        for i in range(start, stop):
            for lane in lanes(panels):
                belief = panel(q, i, lane, ROW)
                dz = panel(pushes, i - start, lane, ROW) - masses[i - start] * belief
                put_panel(down, i, lane, dz)
                put_panel(dheard, i, lane, dz + belief * panel(dtally, count + 1, lane, ROW))
        _add_by_trait(rows(dslopes[thread[0], owners[s]], n), traits, start, stop, down, panels)


@inlined
def _add_by_trait(sums: Array, traits: Array, start: int, stop: int, x: Array, panels: Size) -> None:
    """``sums[k] += Σ_i traits[i, k] x[i]``, over some nodes."""
    for k in range(traits.shape[1]):
        for lane in lanes(panels):
            terms = zero_panel(x, ROW)
            for i in range(start, stop):
                terms += traits[i, k] * panel(x, i, lane, ROW)
            put_panel(sums, k, lane, panel(sums, k, lane, ROW) + terms)


@compiled
def _exp(x: Array, y: Array) -> None:
    for i in range(len(x)):
        y[i] = x.dtype.type(1) + expm1_below_zero(x[i], x)
