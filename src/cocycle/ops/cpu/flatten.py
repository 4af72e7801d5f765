"""`blend` and then `orthonormalize`, a node at a time, so that the blended frames never go to memory."""

import numpy as np

from cocycle.ops.cpu.blend import Layout, Setting, aggregate, layout_of, through_gate, to_senders
from cocycle.ops.cpu.memory import empty, empty_like, scratch
from cocycle.ops.cpu.orthonormalize import factorize, pull_back
from cocycle.ops.cpu.rows import Array, share
from cocycle.ops.cpu.vectors import as_rows
from cocycle.ops.threads import Thread, threaded


def forward(setting: tuple[Setting, float], x: Array) -> tuple[Array, ...]:
    ((pattern, part, temperature), tolerance), (n, r, d) = setting, x.shape
    Q, L, gate = empty_like(x), empty((n, r, r), x), np.empty(pattern.entries, x.dtype)
    _forward(layout_of(pattern, x), (part, temperature, tolerance), as_rows(x, d), gate, as_rows(Q, d), L)
    return Q, Q, L, gate


def backward(
    setting: tuple[Setting, float], needs: tuple[bool, ...], x: Array, Q: Array, L: Array, gate: Array, dQ: Array
) -> tuple[Array]:
    (pattern, part, temperature), dy, ddots = setting[0], empty_like(x), np.empty_like(gate)
    frames = tuple(as_rows(array, x.shape[2]) for array in (x, Q, dQ, dy))
    _backward(layout_of(pattern, x), part / temperature, frames, L, gate, ddots)
    return (to_senders(setting[0], x, gate, dy, ddots),)


@threaded
def _forward(
    thread: Thread, layout: Layout, numbers: tuple[float, ...], x: Array, gate: Array, Q: Array, L: Array
) -> None:
    part, temperature, tolerance = numbers
    for node in share(layout[0], thread):
        aggregate(layout, node, part, temperature, x, gate, Q)
        factorize(Q, tolerance, Q, L, node, x, layout[3])


@threaded
def _backward(
    thread: Thread, layout: Layout, factor: float, frames: tuple[Array, ...], L: Array, gate: Array, ddots: Array
) -> None:
    x, Q, dQ, dy = frames
    S = scratch(L.shape[1], L.shape[1], Q)
    for node in share(layout[0], thread):
        pull_back(Q, L, dQ, dy, node, S, layout[3])
        through_gate(layout, node, factor, x, gate, dy, ddots)
