"""Models of graphs: the two sheaf networks and their baselines."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import torch

from cocycle import nn, ops, sheaf
from cocycle.catalogue.depiction import NODES_IN, Depiction
from cocycle.catalogue.entry import MAX_WIDTH, Architecture
from cocycle.errors import require
from cocycle.scheme.diagram import Dot
from cocycle.sheaf.dynamics import Dynamics
from cocycle.sheaf.maps import Family, Squash, unchanged
from cocycle.topology import Complex, Features

MAX_STALK = 64

_SQUASHES: dict[str, Squash] = {"tanh": torch.tanh, "elu": torch.nn.functional.elu, "none": unchanged}
_NORMALIZED = {"augmented": "(D + I)^-½ L (D + I)^-½", "plain": "D^-½ L D^-½", "none": "L"}


def require_state(maps: Family, channels: int | None) -> None:
    require(maps.d <= MAX_STALK, "stalk", maps.d, f"at most {MAX_STALK}")
    widest = MAX_WIDTH // maps.d
    require(channels is None or 1 <= channels <= widest, "channels", channels, f"from 1 to {widest}")


class _Own(torch.nn.Module):
    """A layer that passes no messages."""

    def forward(self, K: Complex, h: Features) -> Features:
        return h


@dataclass(frozen=True, kw_only=True)
class MLP(Architecture):
    """A perceptron on the features alone."""

    name = "mlp"
    paper = "Rumelhart, Hinton and Williams, 1986"
    formula = "X ← ReLU(X W + b), on each node alone"

    trunk: bool = False

    def build(self, channels: Mapping[int, int], flow_channels: Mapping[int, int]) -> nn.Model:
        if self.trunk:
            rates: dict[str, Any] = {"dropout": self.dropout, "input_dropout": self.input_dropout}
            return nn.ResidualNetwork([_Own() for _ in range(self.depth)], channels[0], self.width, **rates)
        return nn.NodeMLP(channels[0], self.width, self.depth, self.dropout, self.input_dropout)

    @property
    def hops(self) -> int:
        return 0

    @property
    def on_trunk(self) -> bool:
        return self.trunk

    def depiction(self) -> Depiction:
        update = "X ← X + MLP(LN(X))" if self.trunk else "X ← ReLU(X W + b)"
        return Depiction.of({"update": update}, "X has a row per node.", {(NODES_IN, (1, 0)): [""]})

    def lifting_for(self, K: Complex) -> str | None:
        return None


@dataclass(frozen=True, kw_only=True)
class GCN(Architecture):
    """The graph convolutional network."""

    name = "gcn"
    paper = "Kipf and Welling, 2017"
    formula = "X ← ReLU(D^-½ (A + I) D^-½ X W + b)"

    def build(self, channels: Mapping[int, int], flow_channels: Mapping[int, int]) -> nn.Model:
        return nn.GCN(channels[0], self.width, self.depth, self.dropout, self.input_dropout)

    @property
    def hops(self) -> int:
        """The last hop gives only the degrees of the farthest senders."""
        return self.depth + 1

    def depiction(self) -> Depiction:
        key = "X has a row per node. A is the adjacency matrix, and D holds the row sums of A + I."
        return Depiction.of({"update": self.formula}, key, {(NODES_IN, (1, 0)): ["A + I"]})


@dataclass(frozen=True, kw_only=True)
class _Sheaf(Architecture):
    has_sheaf = True

    depth: int = 4
    stalk: int = 3
    channels: int | None = None
    maps: Literal["diagonal", "orthogonal", "general"] = "diagonal"
    rotation: Literal["cayley", "exp"] = "cayley"
    squash: Literal["tanh", "elu", "none"] | None = None
    normalize: Literal["augmented", "plain", "none"] = "augmented"
    step: float = 1.0
    fixed_sheaf: bool = False
    second_linear: bool = False
    low_pass: bool = False
    high_pass: bool = False
    learn_weights: bool = False
    orthogonal_start: bool = True
    trunk: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        require_state(self.family(), self.channels)
        self.dynamics()

    @property
    def reads(self) -> tuple[int, ...]:
        return 0, 1

    @property
    def hops(self) -> int:
        """Each normalised sheaf adds a hop, since a neighbour's degree depends on the maps at all its edges."""
        if self.normalize == "none":
            return self.depth
        return self.depth + (1 if self.fixed_sheaf else self.depth)

    @property
    def on_trunk(self) -> bool:
        return self.trunk

    @property
    def squashed_by(self) -> str:
        """``squash``, or else the usual one for the maps."""
        return self.squash or ("none" if self.maps == "orthogonal" else "tanh")

    def dynamics(self) -> Dynamics:
        raise NotImplementedError

    def family(self) -> Family:
        if self.maps == "orthogonal":
            rotation = ops.cayley if self.rotation == "cayley" else ops.exponential
            return sheaf.Orthogonal(self.stalk, _SQUASHES[self.squashed_by], rotation)
        family = sheaf.Diagonal if self.maps == "diagonal" else sheaf.General
        return family(self.stalk, _SQUASHES[self.squashed_by])

    def build(self, channels: Mapping[int, int], flow_channels: Mapping[int, int]) -> nn.Model:
        return (sheaf.DeepSheafNetwork if self.trunk else sheaf.SheafNetwork)(
            channels[0],
            self.width,
            self.depth,
            maps=self.family(),
            dynamics=self.dynamics(),
            normalize=sheaf.Normalization(self.normalize),
            channels=self.channels,
            edge_channels=channels.get(1, 0),
            fixed_sheaf=self.fixed_sheaf,
            second_linear=self.second_linear,
            low_pass=self.low_pass,
            high_pass=self.high_pass,
            learn_weights=self.learn_weights,
            orthogonal_start=self.orthogonal_start,
            dropout=self.dropout,
            input_dropout=self.input_dropout,
        )

    def depiction(self) -> Depiction:
        theta = "A x_v + B x_u" if self.squashed_by == "none" else f"{self.squashed_by}(A x_v + B x_u)"
        maps = {"diagonal": "diag({})", "general": "matrix({})", "orthogonal": self.rotation + "(skew({}))"}
        formulas = {
            "restriction": "F_{v,e} = " + maps[self.maps].format(theta),
            "Laplacian": "(L X)_v = Σ_{e=(v,u)} w_e F_{v,e}ᵀ (|S_e| F_{v,e} X_v − S_e F_{u,e} X_u)",
            "normalised": f"Δ = {_NORMALIZED[self.normalize]}",
            "update": self._deep_update if self.trunk else self.formula.replace("step", "τ"),
        }
        key = (
            "Node v holds a matrix X with a row for each dimension of its stalk; x is the same as a vector. The edge e "
            "has the weight w, and S is learned from its features; without those, each is 1. D is the block diagonal "
            f"of L, and the step τ is {self.step:g}."
        )
        if self.fixed_sheaf:
            key += " The maps are learned once, from the first state."
        if self.low_pass or self.high_pass:
            key += " The stalk has rows with fixed maps too."
        if self.learn_weights:
            key += " A learned gate scales each weight."
        arrows: dict[tuple[Dot, Dot], list[str]] = {
            (NODES_IN, (1, 1)): ["F_{v,e}"],
            ((1, 1), (2, 0)): ["F_{v,e}ᵀ"],
            (NODES_IN, (2, 0)): [""],
        }
        if isinstance(self.dynamics(), sheaf.Wave):
            arrows[(0, "step before"), (2, 0)] = [""]
        return Depiction.of(formulas, key, arrows)

    @property
    def _deep_update(self) -> str:
        moved = "2X − X⁻ + τ² " if isinstance(self.dynamics(), sheaf.Wave) else "X + "
        return f"X⁺ = {moved}MLP(U ‖ Δ (I ⊗ W₁) U W₂), U = LN(X)"

    def advice_on_divergence(self) -> str:
        if self.normalize == "none":
            return "With normalize=none the Laplacian grows with the degree; try normalize=augmented."
        return "Try a smaller learning rate, lr, or a smaller step."


@dataclass(frozen=True, kw_only=True)
class NSD(_Sheaf):
    """Heat diffusion under the Laplacian Δ of a learned sheaf."""

    name = "nsd"
    paper = "Bodnar et al., 2022, Neural Sheaf Diffusion"
    formula = "X ← (1 + tanh ε) X − step · ELU(Δ (I ⊗ W₁) X W₂)"

    def dynamics(self) -> Dynamics:
        return sheaf.Heat(self.step)


@dataclass(frozen=True, kw_only=True)
class NSP(_Sheaf):
    """Wave propagation under the Laplacian Δ of a learned sheaf."""

    name = "nsp"
    paper = "Suk et al., 2022, Surfing on the Neural Sheaf"
    formula = "X⁺ = 2X − X⁻ − step² · ELU(Δ (I ⊗ W₁) X W₂)"

    step: float = 0.5
    orthogonal_start: bool = False

    def dynamics(self) -> Dynamics:
        return sheaf.Wave(self.step)
