"""The GAUGE network and its Dirichlet loss."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn
from torch.nn.functional import normalize

from cocycle import ops
from cocycle.gauge.frames import Flattening, Frames, LocalFrames, senders_of
from cocycle.nn import Dense, Dropout, FeedForward, Model
from cocycle.nn.readout import POOLS
from cocycle.topology import Complex, Features


def aggregate(arcs: ops.Arcs, x: Tensor, reduction: str = "mean") -> Tensor:
    return POOLS[reduction](ops.Operator(arcs, x.new_ones(arcs.entries)), x)


def mean_if_joined(arcs: ops.Arcs, errors: Float[Tensor, " nodes"], seeds: Tensor | None) -> Tensor:
    """The mean over the nodes that have neighbours: over all of them, or over those among the ``seeds``."""
    counted = arcs.index("sizes", errors.device) > 0
    if seeds is not None:
        errors, counted = errors[seeds], counted[seeds]
    return (errors * counted).sum() / counted.sum().clamp(min=1)


def _directions(frames: Frames, *vectors: Float[Tensor, "nodes d"]) -> tuple[Float[Tensor, "nodes r"], ...]:
    """``ν(Q_iᵀ v_i)`` for each v: its coordinates in the frame, scaled to length 1."""
    return normalize(ops.coordinates(frames, torch.stack(vectors, dim=1)), dim=2).unbind(1)


@dataclass(frozen=True, eq=False)
class GaugeTrace:
    """The intermediate values of a forward pass.

    Attributes
    ----------
    states
        The embeddings before each layer and after the last.
    frames
        Each layer's flattened frames.
    degenerate
        For each layer, the nodes whose heads were dependent, and which took the first r axes as their frame.
    """

    arcs: ops.Arcs
    states: list[Float[Tensor, "nodes d"]]
    frames: list[Frames]
    degenerate: list[Bool[Tensor, " nodes"]]

    def directions(self) -> Float[Tensor, "nodes r"]:
        """``p = ν(Qᵀ z)`` after the last layer."""
        return _directions(self.frames[-1], self.states[-1])[0]

    def errors(self) -> Float[Tensor, " nodes"]:
        """``‖p_i − mean_j p_j‖²`` of the `directions`; NaN at a node with no neighbour."""
        p = self.directions()
        errors = (p - aggregate(self.arcs, p)).square().sum(1)
        return errors.masked_fill(self.arcs.index("sizes", p.device) == 0, torch.nan)

    def remarks(self) -> list[str]:
        fixed = torch.stack(self.degenerate).any(0)
        count = int(fixed.sum())
        note = (
            f"At {count:,} of {len(fixed):,} nodes checked, some layer's heads were dependent, so it used fixed axes."
        )
        return [note] if count else []


Trace = GaugeTrace
"""Another name for `GaugeTrace`."""


class LayerOutput(NamedTuple):
    z: Float[Tensor, "nodes d"]
    local: Frames
    flattened: Frames


class GaugeLayer(nn.Module):
    """``z_i ← mean_j W Q_j Q_jᵀ z_j + φ(z_i)``, with the frames that it makes from z. The residual φ is optional."""

    def __init__(self, width: int, frames: LocalFrames, flatten: Flattening, residual: FeedForward | None) -> None:
        super().__init__()
        self.frames, self.flatten, self.residual = frames, flatten, residual
        self.linear = Dense(width, width, bias=False)

    def forward(self, arcs: ops.Arcs, senders: ops.Pattern, z: Float[Tensor, "nodes d"]) -> LayerOutput:
        local = self.frames(senders, z)
        flattened = self.flatten(senders, local)
        aggregated = self.linear(aggregate(arcs, ops.project(flattened, z)))
        return LayerOutput(aggregated if self.residual is None else aggregated + self.residual(z), local, flattened)


class GaugeNetwork(Model):
    """GAUGE (Sun et al., 2026): ``z = LN(Lin(x))``, and then the layers. It reads node features only.

    Its auxiliary loss is ``dirichlet · mean_i ‖ν(Q_iᵀ z⁰_i) − reduction_j ν(Q_jᵀ z_j)‖²``, with the last layer's
    frames and no gradient through z⁰. The outer mean is over the nodes that have neighbours.
    """

    def __init__(
        self,
        in_channels: int,
        layers: Sequence[GaugeLayer],
        dirichlet: float = 0.1,
        reduction: Literal["mean", "sum"] = "mean",
        input_dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.in_channels, self.width = in_channels, layers[0].linear.in_features
        self.dirichlet, self.reduction = dirichlet, reduction
        self.encode = nn.Sequential(Dropout(input_dropout), Dense(in_channels, self.width), nn.LayerNorm(self.width))
        self.layers = nn.ModuleList(layers)

    def input_weights(self) -> list[Tensor]:
        return [self.encode.get_parameter("1.weight")]

    def embed(self, K: Complex, h: Features) -> Features:
        return {0: self._propagate(K, self._encoded(K, h))[0]}

    def with_loss(self, K: Complex, h: Features | None = None, seeds: Tensor | None = None) -> tuple[Features, Tensor]:
        first = self._encoded(K, h)
        z, frames = self._propagate(K, first)
        target, p = _directions(frames, first.detach(), z)
        errors = (target - aggregate(K.arcs, p, self.reduction)).square().sum(1)
        return {0: z}, self.dirichlet * mean_if_joined(K.arcs, errors, seeds)

    def trace(self, K: Complex, h: Features | None = None) -> GaugeTrace:
        """Run the layers, and return their intermediate values."""
        trace, senders = GaugeTrace(K.arcs, [self._encoded(K, h)], [], []), senders_of(K)
        for layer in self.layers:
            z, local, flattened = layer(K.arcs, senders, trace.states[-1])
            trace.states.append(z)
            trace.frames.append(flattened)
            trace.degenerate.append((local.diagonal(dim1=1, dim2=2) == 1).all(1))
        return trace

    @torch.no_grad()
    def remarks(self, K: Complex) -> list[str]:
        return self.trace(K).remarks()

    def _encoded(self, K: Complex, h: Features | None) -> Tensor:
        return self.encode(self.read(K, h, 0, self.in_channels))

    def _propagate(self, K: Complex, z: Tensor) -> tuple[Tensor, Frames]:
        senders = senders_of(K)
        for layer in self.layers:
            z, _, frames = layer(K.arcs, senders, z)
        return z, frames
