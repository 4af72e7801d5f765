"""The graph convolution along one direction of the edges."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor, nn

from cocycle.catalogue.depiction import Depiction
from cocycle.catalogue.entry import Architecture
from cocycle.nn import Dense, Dropout, Model
from cocycle.scheme import Route, Scheme, Stage, arcs, y
from cocycle.topology import Complex, Features


@dataclass(frozen=True, kw_only=True)
class DirGCN(Architecture):
    """A node reads only the nodes that it points to, or that point to it, and not its own features."""

    paper = "Rossi et al., 2023 (Dir-GNN, with one direction)"
    formula = "X ← unit(ReLU(D_out^-½ A D_in^-½ X W + b))"
    usual_training: ClassVar[Mapping[str, Any]] = {
        **dict.fromkeys(["weight_decay", "dropout", "input_dropout"], 0.0),
        **{"lr": 0.005, "epochs": 500, "patience": 150, "validate_every": 5},
    }

    width: int = 128
    depth: int = 5
    way: Literal["out", "in"] = "out"
    directed: bool | None = None

    def scheme(self) -> Scheme:
        return Scheme(Stage(Route(arcs(self.way if self.directed else None, "symmetric"), y)))

    def build(self, channels: Mapping[int, int], flow_channels: Mapping[int, int]) -> Model:
        return DirectedNetwork(self, channels[0])

    @property
    def reads_direction(self) -> bool:
        return self.directed is not False

    @property
    def hops(self) -> int:
        """The last hop gives only the degrees of the farthest senders."""
        return self.depth + 1

    def depiction(self) -> Depiction:
        key = "unit scales each row to length 1. The output is the maximum over the layers (jumping knowledge)."
        return Depiction.of({"update": self.formula}, key)._replace(diagram=self.scheme().diagram())


class DirectedNetwork(Model):
    def __init__(self, options: DirGCN, in_channels: int) -> None:
        super().__init__()
        self.width, self.in_channels = options.width, in_channels
        self.drop_input, self.drop = Dropout(options.input_dropout), Dropout(options.dropout)
        sizes = in_channels, *[self.width] * (options.depth - 1)
        self.linears = nn.ModuleList(Dense(size, self.width, bias=False) for size in sizes)
        self.biases = nn.Parameter(torch.stack([torch.empty(self.width).uniform_(-1, 1) / n**0.5 for n in sizes]))
        self.aggregate = options.scheme().build(self.width)

    def input_weights(self) -> list[Tensor]:
        return [self.linears.get_parameter("0.weight")]

    def embed(self, K: Complex, h: Features) -> Features:
        x, layers = self.drop_input(self.read(K, h, 0, self.in_channels)), []
        for linear, bias in zip(self.linears, self.biases, strict=True):
            x = nn.functional.normalize(self.drop((self.aggregate(K, {0: linear(x)})[0] + bias).relu()))
            layers.append(x)
        return {0: torch.stack(layers).amax(0)}
