"""The one training loop."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import torch

from cocycle.errors import Diverged, require
from cocycle.training.batches import Batches
from cocycle.training.metrics import METRICS, Array, Metric
from cocycle.training.network import Network
from cocycle.training.task import Task


@dataclass(frozen=True)
class Recipe:
    """Adam, until the validation score has not improved for ``patience`` epochs.

    The rate stays constant, falls along a cosine to 1% by the last epoch, or is halved every ``half_life`` epochs.
    """

    lr: float = 0.01
    weight_decay: float = 0.0
    epochs: int = 1000
    patience: int = 100
    batch_size: int = 32
    schedule: Literal["constant", "cosine", "halving"] = "constant"
    half_life: int = 50

    def __post_init__(self) -> None:
        require(self.lr > 0, "lr", self.lr, "above 0")
        require(self.weight_decay >= 0, "weight_decay", self.weight_decay, "at least 0")
        for name in ("epochs", "patience", "batch_size", "half_life"):
            require(getattr(self, name) >= 1, name, getattr(self, name), "at least 1")

    def rate(self, epoch: int) -> float:
        """The learning rate in an epoch, counted from 1."""
        if self.schedule == "cosine":
            return self.lr * (0.505 + 0.495 * math.cos(math.pi * (epoch - 1) / self.epochs))
        return self.lr * 0.5 ** ((epoch - 1) // self.half_life) if self.schedule == "halving" else self.lr


class History(NamedTuple):
    """Each epoch's training loss, validation score and seconds before validation. Epochs count from 1."""

    losses: list[float]
    scores: list[float]
    best_epoch: int
    seconds_per_epoch: float
    training_seconds: list[float]


class EarlyStopping:
    """Keeps the weights of the epoch with the highest merit."""

    def __init__(self, network: torch.nn.Module, patience: int) -> None:
        self.network, self.patience = network, patience
        self.epoch = self.best_epoch = 0
        self.best: Any = None
        self.weights: dict[str, torch.Tensor] = {}

    def should_stop(self, merit: Any) -> bool:
        self.epoch += 1
        if self.best is None or merit > self.best:
            self.best, self.best_epoch = merit, self.epoch
            self.weights = {name: value.clone() for name, value in self.network.state_dict().items()}
        return self.epoch - self.best_epoch >= self.patience

    def restore(self) -> None:
        if self.weights:
            self.network.load_state_dict(self.weights)


def fit(
    network: Network,
    task: Task,
    metric: Metric,
    truth: Array,
    train: Batches,
    validation: Batches | None,
    recipe: Recipe,
    on_epoch: Callable[[int, float], None] = lambda epoch, score: None,
    break_ties: bool = True,
) -> History:
    """Train, and leave the network with its best weights, even if it then diverges.

    With no validation, every epoch runs and the last weights stay. ``break_ties`` ranks equal scores by their loss.
    """
    optimizer = torch.optim.Adam(network.parameters(), recipe.lr, weight_decay=recipe.weight_decay, fused=True)
    encoded, stopping = task.encode(truth).to(train.device), EarlyStopping(network, recipe.patience)
    losses, scores, seconds, training_seconds = [], [], [], []
    for epoch in range(1, recipe.epochs + 1):
        started, total = time.perf_counter(), torch.zeros((), device=train.device)
        network.train()
        optimizer.param_groups[0]["lr"] = recipe.rate(epoch)
        for K, rows, items in train.shuffled(recipe.batch_size):
            optimizer.zero_grad()
            output, own_loss = network(K)
            loss = task.loss(output.index_select(0, rows), encoded[items]) + own_loss
            loss.backward()
            optimizer.step()
            total += loss.detach() * len(items)
        losses.append(total.item() / len(train.items))
        training_seconds.append(time.perf_counter() - started)
        predicted = np.zeros(0) if validation is None else infer(network, task, validation)
        seconds.append(time.perf_counter() - started)
        if not (math.isfinite(losses[-1]) and np.isfinite(predicted).all()):
            stopping.restore()
            what = "its predictions are not finite" if math.isfinite(losses[-1]) else f"the loss is {losses[-1]}"
            raise Diverged(f"Training diverged in epoch {epoch}: {what}. {network.architecture.advice_on_divergence()}")
        if validation is None:
            on_epoch(epoch, losses[-1])
            continue
        answers = truth[validation.items]
        scores.append(metric(predicted, answers))
        on_epoch(epoch, scores[-1])
        if stopping.should_stop((metric.merit(scores[-1]), break_ties and -METRICS[task.own_loss](predicted, answers))):
            break
    stopping.restore()
    return History(losses, scores, stopping.best_epoch or epoch, float(np.median(seconds)), training_seconds)


@torch.no_grad()
def infer(network: Network, task: Task, batches: Batches) -> Array:
    """The prediction for each of the items, in order."""
    network.eval()
    return task.decode(torch.cat([network(K)[0].index_select(0, rows) for K, rows, _ in batches.in_order]))
