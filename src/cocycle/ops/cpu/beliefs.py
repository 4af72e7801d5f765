"""Each node's softmax over the classes, and its sums over each graph, in one pass each way."""

import numpy as np

from cocycle.ops.cpu.chunks import Arrays, NodeChunks, flat, lanes, rows, scratch
from cocycle.ops.cpu.exponential import expm1_below_zero
from cocycle.ops.cpu.logarithm import log_above_zero
from cocycle.ops.cpu.memory import empty_like
from cocycle.ops.cpu.rows import Array, portion
from cocycle.ops.cpu.tile import Size, panel, panels_of, put_panel, total, zero_panel
from cocycle.ops.cpu.vectors import ROW
from cocycle.ops.jit import compiled, inlined
from cocycle.ops.pattern import Indices
from cocycle.ops.threads import Thread, per_thread, threaded


def forward(graphs: NodeChunks, unary: Array, incoming: Array, coefficients: Array, covariates: Array) -> Arrays:
    (count, classes, k), log_q, q = coefficients.shape, empty_like(unary), empty_like(unary)
    arrays, sums = (unary, incoming, log_q, q), per_thread(q, count, k + 2, classes)
    _forward(graphs.cuts, graphs.owners, covariates, _flipped(coefficients), sums, arrays, panels_of(q))
    return log_q, q, _flipped(sums.sum(0)), q


def backward(
    graphs: NodeChunks,
    needs: tuple[bool, ...],
    unary: Array,
    incoming: Array,
    coefficients: Array,
    covariates: Array,
    *rest: Array,
) -> tuple[Array | None, ...]:
    (q, dlog_q, dq, dsums), dunary, dincoming = rest, empty_like(unary), empty_like(unary)
    arrays, dcoefficients = (incoming, q, dlog_q, dq, dunary, dincoming), per_thread(q, *coefficients.mT.shape)
    _backward(graphs.cuts, graphs.owners, covariates, _flipped(dsums), dcoefficients, arrays, panels_of(q))
    return dunary, dincoming, _flipped(dcoefficients.sum(0)), None


def _flipped(x: Array) -> Array:
    return x.transpose(0, 2, 1).copy()


@threaded
def _forward(
    thread: Thread,
    cuts: Indices,
    owners: Indices,
    covariates: Array,
    coefficients: Array,
    sums: Array,
    arrays: Arrays,
    panels: Size,
) -> None:
    _, count, n = coefficients.shape
    unary, incoming, log_q, q = rows(arrays[0], n), rows(arrays[1], n), rows(arrays[2], n), rows(arrays[3], n)
    ones, z, odds = rows(np.ones(n, q.dtype), n), rows(scratch(cuts, q), n), rows(scratch(cuts, q), n)
    for s in portion(len(owners), thread):
        start, stop, coefficient, totals = (
            cuts[s],
            cuts[s + 1],
            rows(coefficients[owners[s]], n),
            rows(sums[thread[0], owners[s]], n),
        )
        for i in range(start, stop):
            for lane in lanes(panels):
                logits = panel(unary, i, lane, ROW) + panel(incoming, i, lane, ROW)
                for k in range(count):
                    logits += covariates[i, k] * panel(coefficient, k, lane, ROW)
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
        _add_by_covariate(totals, covariates, start, stop, q, panels)
        for lane in lanes(panels):
            squares, support = panel(totals, count, lane, ROW), panel(totals, count + 1, lane, ROW)
            for i in range(start, stop):
                belief = panel(q, i, lane, ROW)
                squares += belief * belief
                support += belief * panel(incoming, i, lane, ROW)
            put_panel(totals, count, lane, squares)
            put_panel(totals, count + 1, lane, support)


@threaded
def _backward(
    thread: Thread,
    cuts: Indices,
    owners: Indices,
    covariates: Array,
    dsums: Array,
    dcoefficients: Array,
    arrays: Arrays,
    panels: Size,
) -> None:
    _, _, count, n = dcoefficients.shape
    incoming, q, dlog_q, dq = rows(arrays[0], n), rows(arrays[1], n), rows(arrays[2], n), rows(arrays[3], n)
    dunary, dincoming, pushes = rows(arrays[4], n), rows(arrays[5], n), rows(scratch(cuts, q), n)
    masses = np.empty(len(pushes), q.dtype)
    for s in portion(len(owners), thread):
        start, stop, dtotals = cuts[s], cuts[s + 1], rows(dsums[owners[s]], n)
        for i in range(start, stop):
            mass = zero_panel(q, ROW)
            for lane in lanes(panels):
                belief = panel(q, i, lane, ROW)
                dbelief = panel(dq, i, lane, ROW) + (belief + belief) * panel(dtotals, count, lane, ROW)
                dbelief += panel(incoming, i, lane, ROW) * panel(dtotals, count + 1, lane, ROW)
                for k in range(count):
                    dbelief += covariates[i, k] * panel(dtotals, k, lane, ROW)
                push = belief * dbelief + panel(dlog_q, i, lane, ROW)
                put_panel(pushes, i - start, lane, push)
                mass += push
            masses[i - start] = total(mass)
        for i in range(start, stop):
            for lane in lanes(panels):
                belief = panel(q, i, lane, ROW)
                dz = panel(pushes, i - start, lane, ROW) - masses[i - start] * belief
                put_panel(dunary, i, lane, dz)
                put_panel(dincoming, i, lane, dz + belief * panel(dtotals, count + 1, lane, ROW))
        _add_by_covariate(rows(dcoefficients[thread[0], owners[s]], n), covariates, start, stop, dunary, panels)


@inlined
def _add_by_covariate(sums: Array, covariates: Array, start: int, stop: int, x: Array, panels: Size) -> None:
    """``sums[k] += Σ_i covariates[i, k] x[i]``, over some nodes."""
    for k in range(covariates.shape[1]):
        for lane in lanes(panels):
            terms = zero_panel(x, ROW)
            for i in range(start, stop):
                terms += covariates[i, k] * panel(x, i, lane, ROW)
            put_panel(sums, k, lane, panel(sums, k, lane, ROW) + terms)


@compiled
def _exp(x: Array, y: Array) -> None:
    for i in range(len(x)):
        y[i] = x.dtype.type(1) + expm1_below_zero(x[i], x)
