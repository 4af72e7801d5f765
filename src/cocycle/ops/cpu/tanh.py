"""tanh, which in PyTorch costs as much as a layer's matrix product."""

import math

from cocycle.ops.cpu.exponential import expm1_below_zero
from cocycle.ops.cpu.memory import empty_like
from cocycle.ops.cpu.rows import Array, portion, span
from cocycle.ops.jit import compiled
from cocycle.ops.threads import Thread, threaded


def forward(_: None, x: Array) -> tuple[Array, Array]:
    y = empty_like(x)
    _forward(x.reshape(-1), y.reshape(-1))
    return y, y


def backward(_: None, needs: tuple[bool, ...], x: Array, y: Array, dy: Array) -> tuple[Array]:
    dx = empty_like(y)
    _backward(y.reshape(-1), dy.reshape(-1), dx.reshape(-1))
    return (dx,)


@threaded
def _forward(thread: Thread, x: Array, y: Array) -> None:
    start, stop = span(len(x), thread)
    _tanh(x[start:stop], y[start:stop])


@compiled
def _tanh(x: Array, y: Array) -> None:
    two = x.dtype.type(2)
    for i in range(len(x)):
        fall = expm1_below_zero(-two * abs(x[i]), x)
        y[i] = math.copysign(fall / (two + fall), x[i])


@threaded
def _backward(thread: Thread, y: Array, dy: Array, dx: Array) -> None:
    for i in portion(len(y), thread):
        dx[i] = dy[i] - dy[i] * y[i] * y[i]
