"""A network that is fitted on a fold."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from cocycle.data import Dataset
from cocycle.data.target import PAIRS
from cocycle.topology import Complex
from cocycle.training.callbacks import History, Monitor
from cocycle.training.config import RunConfig
from cocycle.training.estimator import Estimator
from cocycle.training.features.preprocessor import Preprocessor
from cocycle.training.loop import SupervisedTrainer
from cocycle.training.masking import ScatteredBatches
from cocycle.training.metrics import Array
from cocycle.training.network import Adaptation, Adapted, Network, Projected
from cocycle.training.predictor import Predictor
from cocycle.training.pretraining.adaptation import fit_ridge
from cocycle.training.pretraining.pretrained import Pretrained
from cocycle.training.randomness import seeded
from cocycle.training.tasks import Fold, Task
from cocycle.training.tasks.fold import TRAIN, VALIDATION

PREDICTED = "(predicted)"


@dataclass(eq=False)
class NetworkEstimator(Estimator):
    """A network with the training loop. With a number of ``epochs``, it trains for that many, without validation.

    ``lifted`` is what the preprocessor's structure transform made of the training ``data``.
    If it ``scatters``, it trains on `ScatteredBatches`. In closed form, a pretrained network gets its input map
    from the features alone, and its head by ridge regression.
    """

    config: RunConfig
    task: Task = field()
    preprocessor: Preprocessor
    data: Dataset
    lifted: Dataset
    pretrained: Pretrained | None
    seed: int
    device: torch.device
    epochs: int | None
    batching_notes: list[str]
    scatters: bool = False
    adaptation: Adaptation = "published"

    predictor_type: ClassVar[type[Predictor]] = Predictor

    @cached_property
    def inputs(self) -> Complex:
        return self.preprocessor.encode(self.lifted).complex

    def lifted_of(self, fold: Fold) -> Dataset:
        return self.lifted if fold.data is self.data else self.preprocessor.structure(fold.data)

    def inputs_of(self, fold: Fold) -> Complex:
        return self.inputs if fold.data is self.data else self.preprocessor.encode(self.lifted_of(fold)).complex

    def fit(self, fold: Fold, monitor: Monitor) -> History:
        config, training, validating = self.config, fold.at(TRAIN), fold.at(VALIDATION)
        K = self.inputs
        with seeded(self.seed, self.device):
            self.network = network = self._untrained(fold)
            self.parameters = sum(parameter.numel() for parameter in network.parameters())
            if isinstance(network.model, Projected):
                network.model.map.fit(K.arcs, K.features[0], np.random.default_rng(self.seed))
            if self.epochs == 0 and not self.task.needs_labels:
                return History()
            train, validation = training.batches(
                K, self.device, network, config.sampling.counts, self.preprocessor.labels
            )
            if self.scatters:
                train = ScatteredBatches(K, PAIRS, train.items, self.device, network, config.sampling.counts)
            if validating is not training:
                validation = validating.batches(self.inputs_of(validating), self.device, network, None, None)[1]
            if self.adaptation == "closed_form":
                fit_ridge(network, train, self.task.encode(training.truth[train.items]))
                history = History()
            else:
                batches = train, None if self.epochs else validation
                trainer = SupervisedTrainer(
                    network,
                    self.task,
                    fold.metric,
                    training.truth,
                    *batches,
                    config.training,
                    validation_truth=validating.truth,
                )
                history = trainer.fit(monitor, last_epoch=self.epochs)
            if self.epochs is None:
                self.notes = tuple(network.model.remarks(network.inputs(next(iter(validation.in_order())).complex)))
                self.task = self.task.validated(network, validation, validating.truth[validation.items], fold.metric)
        return history

    def predict(self, fold: Fold) -> Array:
        return fold.predict(self.task, self.network, self.preprocessor, self.inputs_of(fold), self.device)

    def state_dict(self) -> dict[str, Tensor]:
        return self.network.state_dict()

    def restored(self, fold: Fold, stored: bytes, task: Mapping[str, Any]) -> tuple[Predictor, Array]:
        """From what a run stored, and the fields of its task: the model that it trained, and its predictions."""
        with seeded(self.seed, self.device):
            network, weights = self._untrained(fold), safetensors.torch.load(stored)
        predicted = weights.pop(PREDICTED).numpy()
        network.load_state_dict(weights)
        return self.predictor_type(network.eval(), self.task.from_dict(task), self.preprocessor), predicted

    def more_columns(self, model: Any, fold: Fold, predicted: Array) -> dict[str, Any]:
        """For the table of a model that has all the labels."""
        return {}

    def takes_input_decay(self, fold: Fold) -> bool:
        with seeded(self.seed, self.device):
            return bool(self._untrained(fold).model.input_weights())

    def _untrained(self, fold: Fold) -> Network:
        width = self.pretrained.course.input_width if self.pretrained else None
        shapes = self.task.shapes(self.preprocessor, fold.rank)
        network = Network(self.config.architecture, self.config.head, shapes, width, self.adaptation)
        if self.pretrained and isinstance(network.model, Adapted):
            self.pretrained.fill(network.model.frozen)
            self.task.initialize_head(network)
        return network.to(self.device, torch.float32)
