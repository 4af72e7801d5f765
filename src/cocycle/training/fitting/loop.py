"""The one training loop."""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from cocycle import ops
from cocycle.errors import Diverged
from cocycle.nn import Answers, Classifier, Model
from cocycle.training.fitting.adam import Adam
from cocycle.training.fitting.batches import Batch, Batches
from cocycle.training.fitting.checkpoint import Checkpoint, State, moments_of, restore_moments
from cocycle.training.fitting.distributed import team
from cocycle.training.fitting.network import Network
from cocycle.training.fitting.randomness import generator_states, restore_generators
from cocycle.training.fitting.recipe import Recipe
from cocycle.training.fitting.replica import Replica
from cocycle.training.fitting.shares import Share
from cocycle.training.metrics import METRICS, Array, Metric
from cocycle.training.task import Link, Task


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
        self.best_epoch = 0
        self.best: Any = None
        self.weights: dict[str, torch.Tensor] = {}

    def should_stop(self, merit: Any, epoch: int) -> bool:
        if self.best is None or merit > self.best:
            self.best, self.best_epoch = merit, epoch
            self.weights = {name: value.clone() for name, value in self.network.state_dict().items()}
        return epoch - self.best_epoch >= self.patience

    def restore(self) -> None:
        if self.weights:
            self.network.load_state_dict(self.weights)


def descend(optimizer: Adam, rate: float, losses: Iterable[Tensor]) -> list[Tensor]:
    """One step down the sum of some losses, which it returns. Given lazily, only one is in memory at a time."""
    optimizer.zero_grad()
    values = []
    for loss in losses:
        loss.backward()
        values.append(loss.detach())
    optimizer.step(rate)
    return values


@dataclass
class _Log:
    """The epochs so far. ``reports`` has what ``on_epoch`` was told."""

    losses: list[float] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    training_seconds: list[float] = field(default_factory=list)
    reports: list[tuple[int, float]] = field(default_factory=list)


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
    checkpoint: Path | None = None,
) -> History:
    """Train, and leave the network with its best weights, even if it then diverges.

    With no validation, every epoch runs and the last weights stay. ``break_ties`` ranks equal scores by their loss.
    The state is saved at ``checkpoint`` every so often. If it is there at the start, training goes on from it, and
    ``on_epoch`` hears of the earlier epochs again. That path must be this run's alone.
    """
    optimizer, saved = recipe.optimizer(network, network.model), Checkpoint(checkpoint)
    stopping = EarlyStopping(network, recipe.patience)
    replica = _replica(network, task, task.encode(truth).to(train.device), recipe.own_samples)
    log = _resumed(saved, stopping, optimizer, train.device)
    for report in log.reports:
        on_epoch(*report)
    for epoch in range(len(log.losses) + 1, recipe.epochs + 1):
        saved.offer(lambda: _state(log, stopping, optimizer, train.device))
        started, items, total = time.perf_counter(), 0, torch.zeros((), device=train.device)
        with replica.epoch(epoch):
            for batch in replica.batches(train, recipe.batch_size):
                items += batch.portion.whole
                total += descend(optimizer, recipe.rate(epoch), [replica.loss(batch)])[0] * batch.portion.whole
        log.losses.append(loss := replica.mean(total).item() / items)
        log.training_seconds.append(time.perf_counter() - started)
        due = epoch % recipe.validate_every == 0 or epoch == recipe.epochs
        predicted = infer(network, task, validation) if validation is not None and due else np.zeros(0)
        log.seconds.append(time.perf_counter() - started)
        if not (math.isfinite(loss) and np.isfinite(predicted).all()):
            stopping.restore()
            what = "its predictions are not finite" if math.isfinite(loss) else f"the loss is {loss}"
            raise Diverged(f"Training diverged in epoch {epoch}: {what}. {network.architecture.advice_on_divergence()}")
        if validation is None:
            log.reports.append((epoch, loss))
            on_epoch(epoch, loss)
        elif due:
            right = truth[validation.items]
            log.scores.append(score := float(metric(predicted, right)))
            log.reports.append((epoch, score))
            on_epoch(epoch, score)
            tie = -float(METRICS[task.own_loss](predicted, right)) if break_ties else 0.0
            if stopping.should_stop([metric.merit(score), tie], epoch):
                break
    stopping.restore()
    ops.release_memory()
    best_epoch = stopping.best_epoch or len(log.losses)
    return History(log.losses, log.scores, best_epoch, float(np.median(log.seconds)), log.training_seconds)


def _replica(network: Network, task: Task, encoded: Tensor, own_samples: bool) -> Replica:
    """A classifier's own loss is a mean over the items; that of another model, over the nodes with neighbours."""
    per_item, reads_further = isinstance(network.model, Classifier), type(network.model).with_loss != Model.with_loss

    def loss(batch: Batch) -> Tensor:
        answers, portion = Answers(batch.rows, encoded[batch.items]), batch.portion
        output, own_loss = network(batch.complex, batch.seeds, answers)
        task_loss = task.loss(_read(task, batch, output), answers.truth)
        if not portion.divided:
            return task_loss + own_loss
        return portion.items * task_loss + (portion.items if per_item else portion.nodes) * own_loss

    return Replica(network, loss, encoded.device, (network.architecture.hops or 0) + reads_further, own_samples)


def _state(log: _Log, stopping: EarlyStopping, optimizer: Adam, device: torch.device) -> State:
    plain = {"log": asdict(log), "best": stopping.best, "best_epoch": stopping.best_epoch}
    weights = {"weights": stopping.network.state_dict(), "best": stopping.weights}
    return plain, weights | {"moments": moments_of(optimizer), "generators": generator_states(device)}


def _resumed(saved: Checkpoint, stopping: EarlyStopping, optimizer: Adam, device: torch.device) -> _Log:
    """Put back the `_state`, if one was saved."""
    if (state := saved.load("weights", "best", "moments", "generators")) is None:
        return _Log()
    plain, tensors = state
    stopping.network.load_state_dict(tensors["weights"])
    stopping.best, stopping.best_epoch, stopping.weights = plain["best"], plain["best_epoch"], tensors["best"]
    restore_moments(optimizer, tensors["moments"])
    restore_generators(tensors["generators"], device)
    return _Log(**plain["log"])


def infer(network: Network, task: Task, batches: Batches) -> Array:
    """The prediction for each of the items, in order."""
    return _evaluate(network, batches, lambda batch, output: task.decode(_read(task, batch, output)))


@torch.no_grad()
def _evaluate(network: Network, batches: Batches, read: Callable[[Batch, Tensor], Array]) -> Array:
    """For each of the items in order, the row that ``read`` makes of the network's output on its batch."""
    network.eval()
    own = batches.in_turn(Share(team().rank, team().size))
    parts = [(read(batch, network(batch.complex)[0]), batch.items.numpy(force=True)) for batch in own]
    rows, items = (team().concatenate([part[column] for part in parts]) for column in (0, 1))
    return rows[np.argsort(items, kind="stable")]


def outputs(network: Network, batches: Batches) -> Array:
    """The network's output for each of the items, in order."""
    return _evaluate(network, batches, lambda batch, output: batch.pick(output).numpy(force=True))


def _read(task: Task, batch: Batch, output: Tensor) -> Tensor:
    return task.logits(output, batch.rows) if isinstance(task, Link) else batch.pick(output)
