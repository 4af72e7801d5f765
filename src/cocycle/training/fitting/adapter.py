"""A frozen model behind an input map of its own."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from cocycle.catalogue import Architecture
from cocycle.nn import Dense, Dropout, Model
from cocycle.topology import Complex, Features


class Adapted(Model):
    """``frozen(LN(Lin(x)))``; or, with ``keep``, ``frozen(LN(Lin(x)) ‖ x)``. The frozen model's dropout stays on."""

    def __init__(self, architecture: Architecture, in_channels: int, input_width: int, keep: bool) -> None:
        super().__init__()
        self.frozen = replace(architecture, input_dropout=0.0).build({0: input_width}, {}).requires_grad_(False)
        self.in_channels, self.input_width, self.keep, self.width = in_channels, input_width, keep, self.frozen.width
        mapped = input_width - in_channels * keep
        self.drop = Dropout(architecture.input_dropout)
        self.map = nn.Sequential(Dense(in_channels, mapped), nn.LayerNorm(mapped))

    def input_weights(self) -> list[Tensor]:
        return [self.map.get_parameter("0.weight")]

    def embed(self, K: Complex, h: Features) -> Features:
        return self.frozen(K, self.unified(K, h))

    def with_loss(self, K: Complex, h: Features | None = None, seeds: Tensor | None = None) -> tuple[Features, Tensor]:
        return self.frozen.with_loss(K, self.unified(K, h), seeds)

    def remarks(self, K: Complex) -> list[str]:
        return self.frozen.remarks(K.with_features(self.unified(K)))

    def unified(self, K: Complex, h: Features | None = None) -> Features:
        """What the frozen model reads."""
        x = self.drop(self.read(K, h, 0, self.in_channels))
        return {0: torch.cat([self.map(x), x], dim=1) if self.keep else self.map(x)}
