"""The options of training, and the learning rate that they give each epoch."""

import math
from dataclasses import dataclass
from typing import Literal

from torch import nn

from cocycle.errors import require
from cocycle.nn import Model
from cocycle.training.fitting.adam import Adam


@dataclass(frozen=True)
class Recipe:
    """Adam, until the validation score has not improved for ``patience`` epochs.

    The rate stays constant, falls along a cosine to 1% by the last epoch, or is halved every ``half_life`` epochs.
    The last epoch is always validated. With ``own_samples``, each process of ``torchrun`` samples a graph by itself.
    ``input_decay`` adds to the ``weight_decay`` of the first map of the features.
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
    input_decay: float = 0.0

    def __post_init__(self) -> None:
        require(self.lr > 0, "lr", self.lr, "above 0")
        for name in ("weight_decay", "input_decay"):
            require(getattr(self, name) >= 0, name, getattr(self, name), "at least 0")
        for name in ("epochs", "patience", "batch_size", "half_life", "validate_every"):
            require(getattr(self, name) >= 1, name, getattr(self, name), "at least 1")

    def rate(self, epoch: int) -> float:
        """The learning rate in an epoch, counted from 1."""
        if self.schedule == "cosine":
            return self.lr * (0.505 + 0.495 * math.cos(math.pi * (epoch - 1) / self.epochs))
        return self.lr * 0.5 ** ((epoch - 1) // self.half_life) if self.schedule == "halving" else self.lr

    def optimizer(self, network: nn.Module, model: Model) -> Adam:
        """For all weights of a ``network``, which is the ``model`` or holds it."""
        first = model.input_weights() if self.input_decay else []
        require(bool(first) or not self.input_decay, "input_decay", self.input_decay, "0 for this model")
        return Adam(network.parameters(), self.weight_decay, [(weight, self.input_decay) for weight in first])
