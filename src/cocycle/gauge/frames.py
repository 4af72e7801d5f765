"""A frame for each node: r orthonormal directions in the space of embeddings, stored as rows."""

from dataclasses import dataclass

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor, nn

from cocycle import ops
from cocycle.errors import require
from cocycle.gauge.scorers import Paths, Scorer
from cocycle.nn import FeedForward
from cocycle.ops.pattern import offsets
from cocycle.topology import Complex

Frames = Float[Tensor, "nodes r d"]


def senders_of(K: Complex) -> ops.Pattern:
    """The arcs, with a self-loop on each isolated node, whose heads would otherwise all coincide."""
    return K.structure.remember("senders", lambda: _with_self_loops_if_isolated(K.arcs))


def _with_self_loops_if_isolated(arcs: ops.Arcs) -> ops.Pattern:
    isolated = np.flatnonzero(arcs.sizes == 0)
    if len(isolated) == 0:
        return arcs
    return ops.Pattern(
        offsets(arcs.sizes.clip(1)), np.insert(arcs.columns, arcs.indptr[isolated], isolated), arcs.shape[1]
    )


class LocalFrames(nn.Module):
    """``Q_i = qr(LN(FF(m_i)))``, where ``m_ih = z_i − Σ_j α_ijh u_jh / Σ_j α_ijh``.

    The attention α of each edge is a softmax, over the heads, of ``activation(score) / τ``.
    """

    def __init__(
        self, paths: Paths, scorer: Scorer, feed: FeedForward, activation: str = "leaky_relu", tau: float = 1.0
    ) -> None:
        super().__init__()
        heads, width, _ = paths.weight.shape
        require(1 <= heads < width, "frame_rank", heads, f"at least 1 and below the width, {width}")
        self.paths, self.scorer, self.feed, self.activation, self.tau = paths, scorer, feed, activation, tau
        self.norm = nn.LayerNorm(width)

    def forward(self, senders: ops.Pattern, z: Float[Tensor, "nodes d"]) -> Frames:
        scores = ops.ACTIVATIONS[self.activation](self.scorer(senders, z, self.paths)) / self.tau
        weights = ops.softmax(senders, scores.log_softmax(1))  # α / Σ α, even where Σ α underflows
        residuals = ops.head_residuals(senders, weights, z, self.paths.weight, self.paths.bias)
        return ops.orthonormalize(self.feed(residuals.flatten(0, 1), then=self.norm).view_as(residuals))


@dataclass(frozen=True)
class Flattening:
    """``Q_i ← qr((1 − γ) Q_i + γ Σ_j g_ij Q_j)``, some number of times.

    The gate g is the softmax over j of ``−tr(I − Q_iᵀ Q_j) / τ``, so it favours the frames most like Q_i.
    """

    steps: int = 2
    gamma: float = 0.01
    tau: float = 1.0

    def __post_init__(self) -> None:
        require(0 <= self.steps <= 64, "gated_steps", self.steps, "from 0 to 64")
        require(0 <= self.gamma < 0.5, "gamma", self.gamma, "at least 0 and below 0.5, where opposed frames cancel")
        require(self.tau > 0, "tau", self.tau, "above 0")

    def __call__(self, senders: ops.Pattern, frames: Frames) -> Frames:
        for _ in range(self.steps):
            frames = ops.flatten(senders, frames, self.gamma, self.tau)
        return frames


def transports(arcs: ops.Arcs, frames: Frames) -> Float[Tensor, "arcs r r"]:
    """``P_ij = Q_iᵀ Q_j`` on the arc in row i: coordinates at j, carried to i.

    It is a contraction, not a rotation, and the network is not equivariant to turning a frame within its span.
    """
    rows, columns = (arcs.index(name, frames.device).split(4096) for name in ("rows", "columns"))
    return torch.cat([frames[i] @ frames[j].mT for i, j in zip(rows, columns, strict=True)])
