"""The blocks of a sheaf Laplacian, from its restriction maps."""

import numpy as np

from cocycle.ops.cpu.memory import empty, empty_like
from cocycle.ops.cpu.rows import Array, share, upcoming
from cocycle.ops.cpu.tile import Size, block, dots, prefetch, put_block, size, zero_block
from cocycle.ops.pattern import Arcs, Indices
from cocycle.ops.threads import Thread, threaded


def forward(arcs: Arcs, maps: Array, coupling: Array | None) -> tuple[Array, Array]:
    between, within = empty_like(maps), empty((arcs.shape[0], *maps.shape[1:]), maps)
    _forward(arcs.indptr, arcs.reverse, maps, coupling, between, within, size(maps.shape[1]))
    return between, within


def backward(
    arcs: Arcs, needs: tuple[bool, ...], maps: Array, coupling: Array | None, dbetween: Array, dwithin: Array
) -> tuple[Array, Array | None]:
    dmaps = empty_like(maps)
    dcoupling, sign = (None, None) if coupling is None else (empty_like(coupling), np.sign(coupling))
    arrays = maps, coupling, sign, dbetween, dwithin, dmaps, dcoupling
    _backward(arcs.indptr, arcs.reverse, *arrays, size(maps.shape[1]))
    return dmaps, dcoupling


@threaded
def _forward(
    thread: Thread,
    indptr: Indices,
    reverse: Indices,
    maps: Array,
    coupling: Array | None,
    between: Array,
    within: Array,
    d: Size,
) -> None:
    for node in share(indptr, thread):
        degree = zero_block(maps, d)
        for arc in range(indptr[node], indptr[node + 1]):
            prefetch(maps, upcoming(reverse, arc))
            F = block(maps, arc, d)
            near, far = F, block(maps, reverse[arc], d)
            if coupling is not None:
                S = block(coupling, arc, d)
                near, far = abs(S) @ near, S @ far
            degree += F.T @ near
            put_block(between, arc, -(F.T @ far))
        put_block(within, node, degree)


@threaded
def _backward(
    thread: Thread,
    indptr: Indices,
    reverse: Indices,
    maps: Array,
    coupling: Array | None,
    sign: Array,
    dbetween: Array,
    dwithin: Array,
    dmaps: Array,
    dcoupling: Array,
    d: Size,
) -> None:
    for node in share(indptr, thread):
        dD = block(dwithin, node, d)
        for arc in range(indptr[node], indptr[node + 1]):
            prefetch(maps, upcoming(reverse, arc))
            prefetch(dbetween, upcoming(reverse, arc))
            back = reverse[arc]
            F, other = block(maps, arc, d), block(maps, back, d)
            own = F @ (dD + dD.T)
            sent, received = other @ block(dbetween, arc, d).T, other @ block(dbetween, back, d)
            if coupling is not None:
                dS = 0.5 * block(sign, arc, d) @ dots(own, F, coupling) - dots(sent, F, coupling)
                put_block(dcoupling, arc, dS)
                S = block(coupling, arc, d)
                own, sent, received = abs(S) @ own, S @ sent, block(coupling, back, d) @ received
            put_block(dmaps, arc, own - sent - received)
