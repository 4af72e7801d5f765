"""``x Qᵀ Q`` for many vectors x and small matrices Q."""

from cocycle.ops.cpu.memory import empty_like, scratch
from cocycle.ops.cpu.rows import Array, portion
from cocycle.ops.cpu.tile import LANES, panel, put_panel
from cocycle.ops.cpu.vectors import ROW, as_rows, dot, fetch, run
from cocycle.ops.jit import inlined
from cocycle.ops.threads import Thread, threaded


def forward(_: None, Q: Array, x: Array) -> tuple[Array]:
    y = empty_like(x)
    _forward(Q.shape[1], *(as_rows(array, Q.shape[2]) for array in (Q, x, y)))
    return (y,)


def backward(_: None, needs: tuple[bool, ...], Q: Array, x: Array, dy: Array) -> tuple[Array, Array]:
    dQ, dx = empty_like(Q), empty_like(x)
    _backward(Q.shape[1], *(as_rows(array, Q.shape[2]) for array in (Q, x, dy, dQ, dx)))
    return dQ, dx


@threaded
def _forward(thread: Thread, r: int, Q: Array, x: Array, y: Array) -> None:
    along = scratch(1, r, x)[0, 0]
    for node in portion(len(x), thread):
        _project(Q, x, node, along, y)


@threaded
def _backward(thread: Thread, r: int, Q: Array, x: Array, dy: Array, dQ: Array, dx: Array) -> None:
    back = scratch(1, r, x)[0, 0]
    for node in portion(len(x), thread):
        _project(Q, dy, node, back, dx)
        for h in range(r):
            row, along = node * r + h, dot(x, node, Q, node * r + h)
            fetch(dQ, row + r)
            for lane in range(0, x.shape[2], LANES):
                put_panel(dQ, row, lane, back[h] * panel(x, node, lane, ROW) + along * panel(dy, node, lane, ROW))


@inlined
def _project(Q: Array, x: Array, node: int, along: Array, y: Array) -> None:
    r = len(along)
    for h in range(r):
        fetch(Q, (node + 1) * r + h)
        along[h] = dot(x, node, Q, node * r + h)
    for lane in range(0, x.shape[2], LANES):
        put_panel(y, node, lane, run(along, Q, node * r, r, lane))
