"""GAUGE, by name."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Literal

from cocycle import gauge
from cocycle.catalogue.depiction import NODES_IN, Depiction
from cocycle.catalogue.entry import MAX_DEPTH, MAX_WIDTH, Architecture
from cocycle.errors import require, require_rate
from cocycle.gauge.scorers import Scorer
from cocycle.nn import FeedForward
from cocycle.scheme.diagram import Dot

MAX_PATH_WEIGHTS = 2**30

Activation = Literal["relu", "leaky_relu", "gelu", "sigmoid"]


@dataclass(frozen=True, kw_only=True)
class Gauge(Architecture):
    """Each node learns a frame, flattens it towards its neighbours', and sends the part of itself that lies in it."""

    name = "gauge"
    paper = "Sun et al., 2026, Are Common Substructures Transferable?"
    formula = "z_i ← mean_j W Q_j Q_jᵀ z_j + φ(z_i)"
    usual_training = MappingProxyType({"lr": 0.003})  # at 0.01, learning links stalls for a long time

    width: int = 128
    dropout: float = 0.1
    frame_rank: int | None = None
    gated_steps: int = 2
    gamma: float = 0.01
    tau: float = 1.0
    activation: Activation = "gelu"
    bias: bool = True
    scorer: Literal["head", "raw"] = "head"
    scorer_activation: Activation = "leaky_relu"
    scorer_depth: int = 0
    scorer_width: int | None = None
    scorer_dropout: float = 0.0
    residual: bool = True
    residual_depth: int = 0
    residual_width: int | None = None
    dirichlet: float = 0.1
    reduction: Literal["mean", "sum"] = "mean"

    def __post_init__(self) -> None:
        super().__post_init__()
        self.flattening()
        require(1 <= self.heads < self.width, "frame_rank", self.heads, f"at least 1 and below the width, {self.width}")
        weights = self.depth * self.heads * self.width**2
        require(weights <= MAX_PATH_WEIGHTS, "depth × frame_rank × width²", weights, f"at most {MAX_PATH_WEIGHTS:,}")
        for part in ("scorer", "residual"):
            depth, width = getattr(self, f"{part}_depth"), getattr(self, f"{part}_width")
            require(0 <= depth <= MAX_DEPTH, f"{part}_depth", depth, f"from 0 to {MAX_DEPTH}")
            require(width is None or 1 <= width <= MAX_WIDTH, f"{part}_width", width, f"from 1 to {MAX_WIDTH}")
        require(self.scorer == "head" or not self.scorer_depth, "scorer_depth", self.scorer_depth, "0 with scorer=raw")
        require_rate("scorer_dropout", self.scorer_dropout)
        require(self.dirichlet >= 0, "dirichlet", self.dirichlet, "at least 0")

    @property
    def heads(self) -> int:
        """The rank of the frames: by default 16, or half of a smaller width."""
        return min(16, self.width // 2) if self.frame_rank is None else self.frame_rank

    @property
    def hops(self) -> int:
        return self.depth * (self.gated_steps + 2)

    def footprint(self, nodes: int, edges: int) -> int:
        return 2 * self.heads * (self.width * nodes + 2 * edges)

    def depiction(self) -> Depiction:
        formulas = {
            "paths": "u_ih = W_h z_i + b_h" if self.bias else "u_ih = W_h z_i",
            "attention": "α_ijh = softmax_h(σ(score_ijh) / τ)",
            "residual": "m_ih = z_i − Σ_j α_ijh u_jh / Σ_j α_ijh",
            "frame": "Q_i = qr(LN(FF(m_i)))",
        }
        flat: Dot = (2 if self.gated_steps else 1), "frames"
        out: Dot = flat[0] + 1, 0
        arrows: dict[tuple[Dot, Dot], list[str]] = {
            (NODES_IN, (1, "frames")): ["α_{ijh}"],
            (flat, out): ["Q_j Q_jᵀ"],
            (NODES_IN, out): ["mean_j"],
        }
        if self.gated_steps:
            formulas["gate"] = "g_ij = softmax_j(−tr(I − Q_iᵀ Q_j) / τ)"
            formulas[f"flatten × {self.gated_steps}"] = "Q_i ← qr((1 − γ) Q_i + γ Σ_j g_ij Q_j)"
            arrows[(1, "frames"), flat] = ["g_{ij}"]
        formulas["update"] = self.formula if self.residual else self.formula.partition(" + ")[0]
        key = f"Node i has the embedding z and neighbours j. Its frame Q has a column for each of {self.heads} heads h."
        return Depiction.of(formulas, key, arrows)

    def flattening(self) -> gauge.Flattening:
        return gauge.Flattening(self.gated_steps, self.gamma, self.tau)

    def build(self, channels: Mapping[int, int], flow_channels: Mapping[int, int]) -> gauge.GaugeNetwork:
        layers = [self._layer() for _ in range(self.depth)]
        return gauge.GaugeNetwork(channels[0], layers, self.dirichlet, self.reduction, self.input_dropout)

    def _layer(self) -> gauge.GaugeLayer:
        d, hidden = self.width, [self.residual_width or self.width] * self.residual_depth
        feed = FeedForward(d, d, d, activation=self.activation, dropout=self.dropout, bias=self.bias)
        paths = gauge.Paths(d, self.heads, self.bias)
        frames = gauge.LocalFrames(paths, self._scorer(), feed, self.scorer_activation, self.tau)
        phi = FeedForward(d, *hidden, d, activation=self.activation, dropout=self.dropout) if self.residual else None
        return gauge.GaugeLayer(d, frames, self.flattening(), phi)

    def _scorer(self) -> Scorer:
        if hidden := [self.scorer_width or self.width] * self.scorer_depth:
            return gauge.HeadMLPScorer(self.width, self.heads, hidden, self.scorer_activation, self.scorer_dropout)
        return (gauge.HeadScorer if self.scorer == "head" else gauge.RawScorer)(self.width, self.heads)
