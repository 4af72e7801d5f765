"""The one training loop."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from cocycle.errors import Diverged, require
from cocycle.nn import Answers
from cocycle.training.batches import Batch, Batches
from cocycle.training.metrics import METRICS, Array, Metric
from cocycle.training.network import Network
from cocycle.training.task import Link, Task


@dataclass(frozen=True)
class Recipe:
    """Adam, until the validation score has not improved for ``patience`` epochs.

    The rate stays constant, falls along a cosine to 1% by the last epoch, or is halved every ``half_life`` epochs.
    The last epoch is always validated.
    """

    lr: float = 0.01
    weight_decay: float = 0.0
    epochs: int = 1000
    patience: int = 100
    batch_size: int = 32
    schedule: Literal["constant", "cosine", "halving"] = "constant"
    half_life: int = 50
    validate_every: int = 1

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

    def optimizer(self, network: torch.nn.Module) -> torch.optim.Optimizer:
        return torch.optim.Adam(network.parameters(), self.lr, weight_decay=self.weight_decay, fused=True)


class History(NamedTuple):
    """Each epoch's training loss and seconds before validation, and each validation's score. Epochs count from 1."""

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

    def should_stop(self, merit: Any, epoch: int | None = None) -> bool:
        self.epoch = epoch or self.epoch + 1
        if self.best is None or merit > self.best:
            self.best, self.best_epoch = merit, self.epoch
            self.weights = {name: value.clone() for name, value in self.network.state_dict().items()}
        return self.epoch - self.best_epoch >= self.patience

    def restore(self) -> None:
        if self.weights:
            self.network.load_state_dict(self.weights)


def descend(optimizer: torch.optim.Optimizer, rate: float, losses: Iterable[Tensor]) -> list[Tensor]:
    """One step down the sum of some losses, which it returns. Given lazily, only one is in memory at a time."""
    optimizer.param_groups[0]["lr"] = rate
    optimizer.zero_grad()
    values = []
    for loss in losses:
        loss.backward()
        values.append(loss.detach())
    optimizer.step()
    return values


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Gradients on, and random numbers that leave the caller's generators as they were."""
    with torch.random.fork_rng([] if device.type == "cpu" else [device], device_type=device.type), torch.enable_grad():
        torch.manual_seed(seed)
        yield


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
    optimizer = recipe.optimizer(network)
    encoded, stopping = task.encode(truth).to(train.device), EarlyStopping(network, recipe.patience)
    losses, scores, seconds, training_seconds = [], [], [], []
    for epoch in range(1, recipe.epochs + 1):
        started, items, total = time.perf_counter(), 0, torch.zeros((), device=train.device)
        network.train()
        for batch in train.shuffled(recipe.batch_size):
            answers = Answers(batch.rows, encoded[batch.items])
            output, own_loss = network(batch.complex, train.seeds(batch), answers)
            loss = task.loss(_read(task, batch, output), answers.truth) + own_loss
            items += len(batch.items)
            total += descend(optimizer, recipe.rate(epoch), [loss])[0] * len(batch.items)
        losses.append(total.item() / items)
        training_seconds.append(time.perf_counter() - started)
        due = epoch % recipe.validate_every == 0 or epoch == recipe.epochs
        predicted = infer(network, task, validation) if validation is not None and due else np.zeros(0)
        seconds.append(time.perf_counter() - started)
        if not (math.isfinite(losses[-1]) and np.isfinite(predicted).all()):
            stopping.restore()
            what = "its predictions are not finite" if math.isfinite(losses[-1]) else f"the loss is {losses[-1]}"
            raise Diverged(f"Training diverged in epoch {epoch}: {what}. {network.architecture.advice_on_divergence()}")
        if validation is None:
            on_epoch(epoch, losses[-1])
        if validation is None or not due:
            continue
        right = truth[validation.items]
        scores.append(metric(predicted, right))
        on_epoch(epoch, scores[-1])
        merit = metric.merit(scores[-1]), break_ties and -METRICS[task.own_loss](predicted, right)
        if stopping.should_stop(merit, epoch):
            break
    stopping.restore()
    return History(losses, scores, stopping.best_epoch or epoch, float(np.median(seconds)), training_seconds)


def infer(network: Network, task: Task, batches: Batches) -> Array:
    """The prediction for each of the items, in order."""
    return _evaluate(network, batches, lambda batch, output: task.decode(_read(task, batch, output)))


@torch.no_grad()
def _evaluate(network: Network, batches: Batches, read: Callable[[Batch, Tensor], Array]) -> Array:
    """For each of the items in order, the row that ``read`` makes of the network's output on its batch."""
    network.eval()
    parts = [(read(batch, network(batch.complex)[0]), batch.items.numpy(force=True)) for batch in batches.in_order]
    rows, items = map(np.concatenate, zip(*parts, strict=True))
    return rows[np.argsort(items, kind="stable")]


def outputs(network: Network, batches: Batches) -> Array:
    """The network's output for each of the items, in order."""
    return _evaluate(network, batches, lambda batch, output: batch.pick(output).numpy(force=True))


def _read(task: Task, batch: Batch, output: Tensor) -> Tensor:
    return task.logits(output, batch.rows) if isinstance(task, Link) else batch.pick(output)
