"""``Σ w ReLU(a_x + b_y + c_z)`` over each row's entries, with no tensor of entries × channels."""

import numpy as np

from cocycle.ops.cpu.rows import Array, share
from cocycle.ops.cpu.tile import LANES, panel, put_panel, size, where_positive, zero_panel
from cocycle.ops.jit import prange, threaded
from cocycle.ops.pattern import Indices, Pattern

ROW = size(1)

Setting = tuple[Pattern, Pattern | None]


def forward(setting: Setting, own: Array, sent: Array, bridged: Array | None, weights: Array) -> tuple[Array]:
    total = np.empty_like(own)
    _sum(setting[0].indptr, None, *_terms(setting, own, sent, bridged, weights), None, total[:, None])
    return (total,)


def backward(
    setting: Setting,
    needs: tuple[bool, ...],
    own: Array,
    sent: Array,
    bridged: Array | None,
    weights: Array,
    dtotal: Array,
) -> tuple[Array | None, ...]:
    """Each gradient is a sum over the entries that share a cell, with the mask worked out again."""
    (pattern, bridges), terms = setting, _terms(setting, own, sent, bridged, weights)

    def gradient(like: Array, grouped: Pattern, order: Indices | None) -> Array:
        result = np.empty_like(like)
        _sum(grouped.indptr, order, *terms, dtotal[:, None], result[:, None])
        return result

    return (
        gradient(own, pattern, None) if needs[0] else None,
        gradient(sent, *pattern.transposition),
        None if bridged is None or bridges is None else gradient(bridged, *bridges.transposition),
        None,
    )


def _terms(
    setting: Setting, own: Array, sent: Array, bridged: Array | None, weights: Array
) -> tuple[Array | None, ...]:
    pattern, bridges = setting
    third = (None, None) if bridged is None or bridges is None else (bridges.columns, bridged[:, None])
    return pattern.rows, own[:, None], pattern.columns, sent[:, None], *third, weights


@threaded
def _sum(
    threads: int,
    indptr: Indices,
    order: Indices | None,
    rows: Indices,
    own: Array,
    columns: Indices,
    sent: Array,
    bridges: Indices,
    bridged: Array | None,
    weights: Array,
    dtotal: Array | None,
    out: Array,
) -> None:
    for thread in prange(threads):
        for cell in share(indptr, thread, threads):
            for lane in range(0, out.shape[2], LANES):
                total = zero_panel(out, ROW)
                for slot in range(indptr[cell], indptr[cell + 1]):
                    entry = slot if order is None else order[slot]
                    drive = panel(own, rows[entry], lane, ROW) + panel(sent, columns[entry], lane, ROW)
                    if bridged is not None:
                        drive += panel(bridged, bridges[entry], lane, ROW)
                    passed = drive if dtotal is None else panel(dtotal, rows[entry], lane, ROW)
                    total += weights[entry] * where_positive(drive, passed)
                put_panel(out, cell, lane, total)
