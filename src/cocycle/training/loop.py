"""The one training loop."""

import math
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from cocycle import ops
from cocycle.catalogue import Architecture
from cocycle.errors import Diverged, require
from cocycle.nn import Answers, Classifier, Model, SparseInput
from cocycle.training.adam import Adam
from cocycle.training.batches import Batch, Batches
from cocycle.training.callbacks import Epoch, History, Monitor
from cocycle.training.checkpoint import Checkpoint, State
from cocycle.training.config import TrainConfig
from cocycle.training.metrics import Array, Metric
from cocycle.training.muon import Muon
from cocycle.training.network import Network
from cocycle.training.randomness import generator_states, restore_generators
from cocycle.training.replica import Replica
from cocycle.training.tasks import Task
from cocycle.training.tensor_file import flattened, group

Step = tuple[Iterable[Tensor], int]
"""The losses of one optimiser step, and its weight in the epoch's mean. Given lazily, one is in memory at a time."""


class EarlyStopping:
    """Keeps the weights of the epoch with the highest merit."""

    def __init__(self, network: nn.Module, patience: int) -> None:
        self.network, self.patience = network, patience
        self.best_epoch = 0
        self.best: Any = None
        self.weights: dict[str, Tensor] = {}

    def should_stop(self, merit: Any, epoch: int) -> bool:
        if self.best is None or merit > self.best:
            self.best, self.best_epoch = merit, epoch
            self.weights = {name: value.clone() for name, value in self.network.state_dict().items()}
        return epoch - self.best_epoch >= self.patience

    def restore(self) -> None:
        if self.weights:
            self.network.load_state_dict(self.weights)


def descend(optimizer: Adam, lr: float, losses: Iterable[Tensor]) -> Tensor:
    """Take one step down the sum of some losses, and return them."""
    optimizer.zero_grad()
    values = []
    for loss in losses:
        loss.backward()
        values.append(loss.detach())
    optimizer.step(lr)
    return torch.stack(values)


class Trainer:
    """The loop, with early stopping, checkpoints and callbacks. A subclass gives the `loss`, `steps` and `validate`.

    The ``network`` is the ``model``, or holds it.
    """

    def __init__(
        self, network: nn.Module, model: Model, architecture: Architecture, config: TrainConfig, device: torch.device
    ) -> None:
        self.network, self.architecture, self.config, self.device = network, architecture, config, device
        sparse = [module.weight for module in network.modules() if isinstance(module, SparseInput)]
        first = sparse + model.input_weights() if config.input_decay else []
        require(bool(first) or not config.input_decay, "input_decay", config.input_decay, "0 for this model")
        setting = network.parameters(), config.weight_decay, [(weight, config.input_decay) for weight in first]
        self.optimizer = Muon(*setting, architecture.width) if config.optimizer == "muon" else Adam(*setting)
        has_own_loss = type(model).with_loss != Model.with_loss  # which reads one hop farther
        self.replica = Replica(network, self.loss, device, (architecture.hops or 0) + has_own_loss, config.own_samples)
        self.stopping = EarlyStopping(network, config.patience)
        self.epochs: list[Epoch] = []
        self.deadline = math.inf

    def loss(self, batch: Batch) -> Tensor:
        """The loss on this process's part of a batch, weighted by its `Portion`."""
        raise NotImplementedError

    def steps(self, epoch: int) -> Iterator[Step]:
        """Start the replica's epoch, and give its steps, with each loss from ``self.replica.loss``."""
        raise NotImplementedError

    def validate(self, epoch: int, losses: list[float]) -> tuple[float, float, Any] | None:
        """The validation score and loss, and the merit by which epochs are ranked; None if there is no validation."""
        raise NotImplementedError

    def fit(self, monitor: Monitor, first_epoch: int = 1, last_epoch: int | None = None) -> History:
        """Train, and leave the network with its best weights, even if it then diverges; else with its last ones.

        If the monitor's checkpoint exists, training goes on from it, so that path must be this run's alone.
        """
        checkpoint, last_epoch = Checkpoint(monitor.checkpoint), last_epoch or self.config.epochs
        planned, self.deadline = self.config, monitor.deadline
        if state := checkpoint.load():
            self._restore(*state)
        try:
            for number in range(first_epoch + len(self.epochs), last_epoch + 1):
                checkpoint.offer(self._state)
                if self.deadline < math.inf:  # the learning rate then falls sooner
                    last_epoch = int(min(planned.epochs, number + self._epochs_left()))
                    self.config = replace(planned, epochs=last_epoch)
                epoch, stale = self._epoch(monitor.title, number, last_epoch)
                self.epochs.append(epoch)
                if monitor.should_stop(epoch, self.network) or stale or number == last_epoch:
                    break
        finally:
            self.stopping.restore()
        ops.release_memory()
        return History(self.epochs, self.stopping.best_epoch or len(self.epochs))

    def diverged(self, epoch: int, what: str) -> Diverged:
        return Diverged(f"Training diverged in epoch {epoch}: {what}. {self.architecture.advice_on_divergence()}")

    def _epochs_left(self) -> float:
        """After the next one. The first epoch is no guide, since it may compile kernels."""
        left, recent = self.deadline - time.perf_counter(), [epoch.seconds for epoch in self.epochs[1:][-20:]]
        return max(left / np.mean(recent) - 1, 0) if recent else math.inf if left > 0 else 0

    def _epoch(self, title: str, number: int, most: int) -> tuple[Epoch, bool]:
        """Train and validate once, and say whether to stop early. Nothing waits for the device until the end."""
        started, lr = time.perf_counter(), self.config.learning_rate(number)
        total, count = torch.zeros((), device=self.device), 0
        for step, weight in self.steps(number):
            total, count = total + descend(self.optimizer, lr, step) * weight, count + weight
            if time.perf_counter() > self.deadline:
                break
        losses = [part.item() / count for part in self.replica.end_epoch(total)]
        trained = time.perf_counter() - started
        if not math.isfinite(loss := sum(losses) / len(losses)):
            raise self.diverged(number, f"the loss is {loss}")
        score, validation_loss, merit = self.validate(number, losses) or (None, None, None)
        epoch = Epoch(title, number, most, lr, loss, score, validation_loss, trained, time.perf_counter() - started)
        return epoch, merit is not None and self.stopping.should_stop(merit, number)

    def _state(self) -> State:
        plain = {"epochs": self.epochs, "best": self.stopping.best, "best_epoch": self.stopping.best_epoch}
        weights = {"weights": self.network.state_dict(), "best": self.stopping.weights}
        return plain, flattened(
            weights | {"moments": self.optimizer.state, "generators": generator_states(self.device)}
        )

    def _restore(self, plain: dict[str, Any], tensors: dict[str, Tensor]) -> None:
        self.epochs, stopping = [Epoch(*epoch) for epoch in plain["epochs"]], self.stopping
        stopping.best, stopping.best_epoch, stopping.weights = (
            plain["best"],
            plain["best_epoch"],
            group(tensors, "best"),
        )
        self.network.load_state_dict(group(tensors, "weights"))
        self.optimizer.load(group(tensors, "moments"))
        restore_generators(group(tensors, "generators"), self.device)


class SupervisedTrainer(Trainer):
    """Minimises a task's loss, plus the model's own. ``break_ties`` ranks equal validation scores by their loss.

    ``validation_truth`` is needed if the validation batches number their items in another way than ``truth``.
    """

    network: Network

    def __init__(
        self,
        network: Network,
        task: Task,
        metric: Metric,
        truth: Array,
        train: Batches,
        validation: Batches | None,
        config: TrainConfig,
        break_ties: bool = True,
        validation_truth: Array | None = None,
    ) -> None:
        self.task, self.metric, self.encoded = task, metric, task.encode(truth).to(train.device)
        self.truth = truth if validation_truth is None else validation_truth
        self.train, self.validation, self.break_ties = train, validation, break_ties
        super().__init__(network, network.model, network.architecture, config, train.device)

    def loss(self, batch: Batch) -> Tensor:
        """A classifier's own loss is a mean over the items; that of another model, over the nodes with neighbours."""
        answers, portion = Answers(batch.rows, self.encoded[batch.items]), batch.portion
        output, own_loss = self.network(batch.complex, batch.target_nodes, answers)
        task_loss = self.task.loss(self.task.select(batch, output), answers.truth)
        if not portion.divided:
            return task_loss + own_loss
        own_portion = portion.items if isinstance(self.network.model, Classifier) else portion.nodes
        return portion.items * task_loss + own_portion * own_loss

    def steps(self, epoch: int) -> Iterator[Step]:
        self.replica.start_epoch(epoch)
        for batch in self.replica.batches(self.train, self.config.batch_size):
            yield [self.replica.loss(batch)], batch.portion.whole

    def validate(self, epoch: int, losses: list[float]) -> tuple[float, float, Any] | None:
        if self.validation is None or (epoch % self.config.validate_every and epoch != self.config.epochs):
            return None
        predicted, truth = self.task.infer(self.network, self.validation), self.truth[self.validation.items]
        if not np.isfinite(predicted).all():
            raise self.diverged(epoch, "its predictions are not finite")
        score, loss = self.metric(predicted, truth), self.task.loss_metric(predicted, truth)
        return score, loss, [self.metric.signed(score), -loss if self.break_ties else 0.0]
