"""``Σ_j weights_ij ReLU(own_i + sent_j + bridged_z)``. The rows per entry are made again going back, not kept."""

from torch import Tensor

from cocycle.ops.cuda import pair_sum
from cocycle.ops.cuda.rows import column_sums, inner_sums, row_sums
from cocycle.ops.pattern import Pattern

Setting = tuple[Pattern, Pattern | None]


def forward(setting: Setting, own: Tensor, sent: Tensor, bridged: Tensor | None, weights: Tensor) -> tuple[Tensor]:
    return (inner_sums(setting[0], weights[:, None], _drive(setting, own, sent, bridged).relu_()),)


def backward(
    setting: Setting,
    needs: tuple[bool, ...],
    own: Tensor,
    sent: Tensor,
    bridged: Tensor | None,
    weights: Tensor,
    dtotal: Tensor,
) -> tuple[Tensor | None, ...]:
    pattern, bridges = setting
    ddrive = dtotal.index_select(0, pattern.index("rows", own.device)).mul_(weights[:, None])
    ddrive.masked_fill_(_drive(setting, own, sent, bridged) <= 0, 0)
    dbridged = column_sums(bridges, ddrive) if bridges is not None and needs[2] else None
    return row_sums(pattern, ddrive), column_sums(pattern, ddrive), dbridged, None


def _drive(setting: Setting, own: Tensor, sent: Tensor, bridged: Tensor | None) -> Tensor:
    pattern, bridges = setting
    (drive,) = pair_sum.forward(pattern, own, sent)
    if bridges is not None and bridged is not None:
        drive += bridged.index_select(0, bridges.index("columns", own.device))
    return drive
