"""A network that is fitted on a fold."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from cocycle.data import Dataset
from cocycle.data.target import PAIRS
from cocycle.topology import Complex
from cocycle.training.callbacks import History, Monitor
from cocycle.training.loop import SupervisedTrainer
from cocycle.training.masking import ScatteredBatches
from cocycle.training.metrics import Array
from cocycle.training.model_estimator import ModelEstimator
from cocycle.training.network import Adaptation, Adapted, Network, Projected
from cocycle.training.predictor import NetworkPredictor
from cocycle.training.pretraining.adaptation import fit_ridge
from cocycle.training.pretraining.pretrained import Pretrained
from cocycle.training.randomness import seeded
from cocycle.training.tasks import Fold, Task
from cocycle.training.tasks.fold import TRAIN, VALIDATION


@dataclass(eq=False, kw_only=True)
class NetworkEstimator(ModelEstimator):
    """A network with the training loop.

    If it ``scatters``, it trains on `ScatteredBatches`. In closed form, a pretrained network gets its input map
    from the features alone, and its head by ridge regression.
    """

    pretrained: Pretrained | None
    device: torch.device
    scatters: bool
    adaptation: Adaptation

    @cached_property
    def inputs(self) -> Complex:
        return self.preprocessor.encode(self.lifted).complex

    def inputs_of(self, data: Dataset) -> Complex:
        return self.inputs if data is self.data else self.preprocessor.encode(self.lifted_of(data)).complex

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
                validation = validating.batches(self.inputs_of(validating.data), self.device, network, None, None)[1]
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
        return fold.predict(
            lambda data, pairs: self.task.infer_all(self.network, data, self.inputs_of(data), self.device, pairs)
        )

    def state_dict(self) -> dict[str, Tensor]:
        return self.network.state_dict()

    def predictor(self, fold: Fold, task: Task, state: dict[str, Tensor]) -> NetworkPredictor:
        with seeded(self.seed, self.device):
            network = self._untrained(fold)
        network.load_state_dict(state)
        return NetworkPredictor(task, self.preprocessor, network.eval())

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
