"""``Σ w ReLU(a_x + b_y + c_z)`` over each row's entries, with no tensor of entries × channels.

The backward pass needs only to know which channels passed, so one bit is kept for each.
"""

import numpy as np

from cocycle.ops.cpu.memory import empty_like
from cocycle.ops.cpu.rows import Array, share
from cocycle.ops.cpu.tile import LANES, panel, panels_of, positive, put_panel, size, where, zero_panel
from cocycle.ops.pattern import Indices, Pattern
from cocycle.ops.threads import Thread, threaded

ROW = size(1)

Setting = tuple[Pattern, Pattern | None]


def forward(setting: Setting, own: Array, sent: Array, bridged: Array | None, weights: Array) -> tuple[Array, Array]:
    (pattern, bridges), total = setting, empty_like(own)
    passed = np.empty((pattern.entries, len(panels_of(own))), np.int32)
    third = (None, None) if bridged is None or bridges is None else (bridges.columns, bridged)
    _forward(pattern.indptr, own, pattern.columns, sent, *third, weights, passed, total)
    return total, passed


def backward(
    setting: Setting,
    needs: tuple[bool, ...],
    own: Array,
    sent: Array,
    bridged: Array | None,
    weights: Array,
    passed: Array,
    dtotal: Array,
) -> tuple[Array | None, ...]:
    """Each gradient is a sum over the entries that share a cell."""
    pattern, bridges = setting

    def gradient(like: Array, grouped: Pattern, order: Indices | None) -> Array:
        result = empty_like(like)
        _backward(grouped.indptr, order, pattern.rows, weights, passed, dtotal, result)
        return result

    return (
        gradient(own, pattern, None) if needs[0] else None,
        gradient(sent, *pattern.transposition),
        None if bridged is None or bridges is None else gradient(bridged, *bridges.transposition),
        None,
    )


@threaded
def _forward(
    thread: Thread,
    indptr: Indices,
    own: Array,
    columns: Indices,
    sent: Array,
    bridges: Indices,
    bridged: Array | None,
    weights: Array,
    passed: Array,
    out: Array,
) -> None:
    for row in share(indptr, thread):
        for lane in range(0, out.shape[1], LANES):
            start, total = panel(own, row, lane, ROW), zero_panel(out, ROW)
            for entry in range(indptr[row], indptr[row + 1]):
                drive = start + panel(sent, columns[entry], lane, ROW)
                if bridged is not None:
                    drive += panel(bridged, bridges[entry], lane, ROW)
                bits = passed[entry, lane // LANES] = positive(drive)
                total += weights[entry] * where(bits, drive)
            put_panel(out, row, lane, total)


@threaded
def _backward(
    thread: Thread,
    indptr: Indices,
    order: Indices | None,
    rows: Indices,
    weights: Array,
    passed: Array,
    dtotal: Array,
    out: Array,
) -> None:
    for cell in share(indptr, thread):
        for lane in range(0, out.shape[1], LANES):
            total = zero_panel(out, ROW)
            for slot in range(indptr[cell], indptr[cell + 1]):
                entry = slot if order is None else order[slot]
                total += weights[entry] * where(passed[entry, lane // LANES], panel(dtotal, rows[entry], lane, ROW))
            put_panel(out, cell, lane, total)
