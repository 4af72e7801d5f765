"""The options of training, and the learning rate that they give each epoch."""

import math
from dataclasses import dataclass
from typing import Literal

import torch

from cocycle.errors import require
from cocycle.training.fitting.adam import Adam


@dataclass(frozen=True)
class Recipe:
    """Adam, until the validation score has not improved for ``patience`` epochs.

    The rate stays constant, falls along a cosine to 1% by the last epoch, or is halved every ``half_life`` epochs.
    The last epoch is always validated. With ``own_samples``, each process of ``torchrun`` samples a graph by itself.
    """

    lr: float = 0.01
    weight_decay: float = 0.0
    epochs: int = 1000
    patience: int = 100
    batch_size: int = 32
    schedule: Literal["constant", "cosine", "halving"] = "constant"
    half_life: int = 50
    validate_every: int = 1
    own_samples: bool = False

    def __post_init__(self) -> None:
        require(self.lr > 0, "lr", self.lr, "above 0")
        require(self.weight_decay >= 0, "weight_decay", self.weight_decay, "at least 0")
        for name in ("epochs", "patience", "batch_size", "half_life", "validate_every"):
            require(getattr(self, name) >= 1, name, getattr(self, name), "at least 1")

    def rate(self, epoch: int) -> float:
        """The learning rate in an epoch, counted from 1."""
        if self.schedule == "cosine":
            return self.lr * (0.505 + 0.495 * math.cos(math.pi * (epoch - 1) / self.epochs))
        return self.lr * 0.5 ** ((epoch - 1) // self.half_life) if self.schedule == "halving" else self.lr

    def optimizer(self, network: torch.nn.Module) -> Adam:
        return Adam(network.parameters(), self.weight_decay)
