# mypy: allow-untyped-defs, allow-incomplete-defs
"""``gain x + (x − before) − step ELU(drive)``, in one pass each way."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from cocycle.ops.cuda.launch import NUMBERS, items, kernel, launch


def forward(step: float, drive: Tensor, x: Tensor, gain: Tensor | None, before: Tensor | None) -> tuple[Tensor]:
    moved, (_, d, f) = torch.empty_like(x), x.shape
    launch(_forward, x.numel(), drive, x, gain, before, moved, STEP=float(step), D=d, F=f, ITEMS=NUMBERS)
    return (moved,)


def backward(
    step: float,
    needs: tuple[bool, ...],
    drive: Tensor,
    x: Tensor,
    gain: Tensor | None,
    before: Tensor | None,
    dmoved: Tensor,
) -> tuple[Tensor | None, ...]:
    ddrive, dx, dbefore = torch.empty_like(x), torch.empty_like(x), None if before is None else torch.empty_like(x)
    _, d, f = x.shape
    launch(_backward, x.numel(), drive, gain, dmoved, dbefore, ddrive, dx, STEP=float(step), D=d, F=f, ITEMS=NUMBERS)
    return ddrive, dx, (dmoved * x).sum((0, 2)) if needs[2] else None, dbefore


@kernel
def _forward(
    count, drive, x, gain, before, moved, STEP: tl.constexpr, D: tl.constexpr, F: tl.constexpr, ITEMS: tl.constexpr
):
    item = items(ITEMS)
    inside = item < count
    state = tl.load(x + item, inside, 0)
    value = state if gain is None else tl.load(gain + item // F % D) * state
    value -= STEP * _elu(tl.load(drive + item, inside, 0))
    if before is not None:
        value += state - tl.load(before + item, inside, 0)
    tl.store(moved + item, value, inside)


@kernel
def _backward(
    count, drive, gain, dmoved, dbefore, ddrive, dx,
    STEP: tl.constexpr, D: tl.constexpr, F: tl.constexpr, ITEMS: tl.constexpr,
):  # fmt: skip
    item = items(ITEMS)
    inside = item < count
    back, force = tl.load(dmoved + item, inside, 0), tl.load(drive + item, inside, 0)
    tl.store(ddrive + item, -STEP * back * tl.exp(tl.where(force > 0, 0, force)), inside)
    dstate = back if gain is None else tl.load(gain + item // F % D) * back
    if dbefore is not None:
        dstate += back
        tl.store(dbefore + item, -back, inside)
    tl.store(dx + item, dstate, inside)


@triton.jit
def _elu(x):
    """Near 0, ``exp(x) − 1`` loses its digits. Kahan's factor ``x / log(exp(x))`` restores them."""
    power = tl.exp(tl.where(x > 0, 0, x))
    near = (power > 0.5) & (power < 1)
    restored = tl.where(near, x / tl.log(tl.where(near, power, 0.5)), 1) * (power - 1)
    return tl.where(power == 1, x, restored)
