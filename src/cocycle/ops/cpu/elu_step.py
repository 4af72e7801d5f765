"""``gain x + (x − before) − step ELU(drive)``, in one pass each way."""

import numpy as np

from cocycle.ops.cpu.exponential import expm1_below_zero
from cocycle.ops.cpu.memory import empty_like
from cocycle.ops.cpu.rows import Array, portion
from cocycle.ops.jit import compiled
from cocycle.ops.threads import Thread, per_thread, threaded

RUN = 16  # rows in one flat loop, long enough to vectorise well


def forward(step: float, drive: Array, x: Array, gain: Array | None, before: Array | None) -> tuple[Array]:
    moved = empty_like(x)
    _forward(x.dtype.type(step), _gains(x, gain, before), *_flat(drive, x, before, moved))
    return (moved,)


def backward(
    step: float,
    needs: tuple[bool, ...],
    drive: Array,
    x: Array,
    gain: Array | None,
    before: Array | None,
    dmoved: Array,
) -> tuple[Array | None, ...]:
    ddrive, dx, dbefore = empty_like(x), empty_like(x), None if before is None else empty_like(x)
    arrays = _flat(drive, None if gain is None else x, dmoved, ddrive, dx, dbefore)
    gains = _gains(x, gain, before)
    dgains = per_thread(x, len(gains))
    _backward(x.dtype.type(step), gains, *arrays, dgains)
    return ddrive, dx, None if gain is None else dgains.reshape(-1, *x.shape[1:]).sum(0).sum(1), dbefore


def _flat(*arrays: Array | None) -> list[Array | None]:
    return [None if array is None else array.reshape(-1) for array in arrays]


def _gains(x: Array, gain: Array | None, before: Array | None) -> Array:
    """The factor of each number of x in a run of rows."""
    gains = np.empty((RUN, *x.shape[1:]), x.dtype)
    gains[:] = (1 if gain is None else gain[:, None]) + (before is not None)
    return gains.reshape(-1)


@threaded
def _forward(
    thread: Thread, step: float, gains: Array, drive: Array, x: Array, before: Array | None, moved: Array
) -> None:
    for run in portion(-(-len(x) // len(gains)), thread):
        _move(run * len(gains), step, gains, drive, x, before, moved)


@compiled
def _move(start: int, step: float, gains: Array, drive: Array, x: Array, before: Array | None, moved: Array) -> None:
    stop = min(start + len(gains), len(x))
    drive, x, moved = drive[start:stop], x[start:stop], moved[start:stop]
    for i in range(len(x)):
        value = gains[i] * x[i] - step * (drive[i] if drive[i] > 0 else expm1_below_zero(drive[i], drive))
        moved[i] = value if before is None else value - before[start:stop][i]


@threaded
def _backward(
    thread: Thread,
    step: float,
    gains: Array,
    drive: Array,
    x: Array | None,
    dmoved: Array,
    ddrive: Array,
    dx: Array,
    dbefore: Array | None,
    dgains: Array,
) -> None:
    for run in portion(-(-len(dx) // len(gains)), thread):
        _unmove(run * len(gains), step, gains, drive, x, dmoved, ddrive, dx, dbefore, dgains[thread[0]])


@compiled
def _unmove(
    start: int,
    step: float,
    gains: Array,
    drive: Array,
    x: Array | None,
    dmoved: Array,
    ddrive: Array,
    dx: Array,
    dbefore: Array | None,
    dgains: Array,
) -> None:
    """Separate loops, because one over so many arrays is not vectorised."""
    one, stop = drive.dtype.type(1), min(start + len(gains), len(dx))
    back, drive, ddrive, dx = dmoved[start:stop], drive[start:stop], ddrive[start:stop], dx[start:stop]
    for i in range(len(back)):
        ddrive[i] = -step * back[i] * (one + expm1_below_zero(drive[i], drive))
    for i in range(len(back)):
        dx[i] = gains[i] * back[i]
    if dbefore is not None:
        opposite = dbefore[start:stop]
        for i in range(len(back)):
            opposite[i] = -back[i]
    if x is not None:
        state = x[start:stop]
        for i in range(len(back)):
            dgains[i] += back[i] * state[i]
