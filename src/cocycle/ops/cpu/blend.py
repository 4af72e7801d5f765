"""Self-attention on a symmetric pattern, blended with the input. A node has r rows, which are taken one at a time."""

import numpy as np

from cocycle.ops.cpu.memory import empty_like
from cocycle.ops.cpu.rows import Array, share
from cocycle.ops.cpu.tile import Size, line, panels_of, put_line, total
from cocycle.ops.cpu.vectors import as_rows, fetch
from cocycle.ops.jit import compiled, inlined
from cocycle.ops.pattern import Indices, Pattern
from cocycle.ops.threads import Thread, threaded

Setting = tuple[Pattern, float, float]
Layout = tuple[Indices, Indices, int, Size]


def forward(setting: Setting, x: Array) -> tuple[Array, Array]:
    (pattern, part, temperature), d = setting, x.shape[2]
    y, gate = empty_like(x), np.empty(pattern.entries, x.dtype)
    _forward(layout_of(pattern, x), part, temperature, as_rows(x, d), gate, as_rows(y, d))
    return y, gate


def backward(setting: Setting, needs: tuple[bool, ...], x: Array, gate: Array, dy: Array) -> tuple[Array]:
    (pattern, part, temperature), ddots, d = setting, np.empty_like(gate), x.shape[2]
    _through_gates(layout_of(pattern, x), part / temperature, as_rows(x, d), gate, as_rows(dy, d), ddots)
    return (to_senders(setting, x, gate, dy, ddots),)


def layout_of(pattern: Pattern, x: Array) -> Layout:
    return pattern.indptr, pattern.columns, x.shape[1], panels_of(x)


def to_senders(setting: Setting, x: Array, gate: Array, dy: Array, ddots: Array) -> Array:
    """The gradient of x, given those of y and of the dot products."""
    (pattern, part, _), dx = setting, empty_like(x)
    mirror, rows = pattern.transposition.order, (as_rows(array, x.shape[2]) for array in (x, dy, dx))
    _to_senders(layout_of(pattern, x), 1 - part, part * gate[mirror], ddots + ddots[mirror], *rows)
    return dx


@threaded
def _forward(thread: Thread, layout: Layout, part: float, temperature: float, x: Array, gate: Array, y: Array) -> None:
    for node in share(layout[0], thread):
        aggregate(layout, node, part, temperature, x, gate, y)


@threaded
def _through_gates(
    thread: Thread, layout: Layout, factor: float, x: Array, gate: Array, dy: Array, ddots: Array
) -> None:
    for node in share(layout[0], thread):
        through_gate(layout, node, factor, x, gate, dy, ddots)


@compiled
def aggregate(layout: Layout, node: int, part: float, temperature: float, x: Array, gate: Array, y: Array) -> None:
    indptr, columns, r, panels = layout
    entries, largest, norm = range(indptr[node], indptr[node + 1]), -np.inf, 0.0
    for entry in entries:
        gate[entry] = _dot(layout, x, node, x, entry)
        largest = max(largest, gate[entry])
    for entry in entries:
        gate[entry] = np.exp((gate[entry] - largest) / temperature)
        norm += gate[entry]
    for entry in entries:
        gate[entry] /= norm
    for h in range(r):
        blended = (1 - part) * line(x, node * r + h, panels)
        for entry in entries:
            blended += part * gate[entry] * line(x, columns[entry] * r + h, panels)
        put_line(y, node * r + h, blended)


@compiled
def through_gate(layout: Layout, node: int, factor: float, x: Array, gate: Array, dy: Array, ddots: Array) -> None:
    entries, mean = range(layout[0][node], layout[0][node + 1]), 0.0
    for entry in entries:
        ddots[entry] = _dot(layout, dy, node, x, entry)
        mean += gate[entry] * ddots[entry]
    for entry in entries:
        ddots[entry] = factor * gate[entry] * (ddots[entry] - mean)


@threaded
def _to_senders(
    thread: Thread, layout: Layout, kept: float, sent: Array, ddots: Array, x: Array, dy: Array, dx: Array
) -> None:
    indptr, columns, r, panels = layout
    for node in share(indptr, thread):
        for h in range(r):
            fetch(dx, (node + 1) * r + h)
            summed = kept * line(dy, node * r + h, panels)
            for entry in range(indptr[node], indptr[node + 1]):
                row = columns[entry] * r + h
                summed += sent[entry] * line(dy, row, panels)
                summed += ddots[entry] * line(x, row, panels)
            put_line(dx, node * r + h, summed)


@inlined
def _dot(layout: Layout, a: Array, node: int, b: Array, entry: int) -> float:
    """Of a node's rows of a with the rows of b that an entry names."""
    _, columns, r, panels = layout
    own, other, following = node * r, columns[entry] * r, columns[min(entry + 1, len(columns) - 1)] * r
    fetch(b, following)
    terms = line(a, own, panels) * line(b, other, panels)
    for h in range(1, r):
        fetch(b, following + h)
        terms += line(a, own + h, panels) * line(b, other + h, panels)
    return total(terms)
