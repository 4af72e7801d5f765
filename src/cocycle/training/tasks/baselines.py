"""The baselines that have no network."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from cocycle.data import Dataset
from cocycle.topology import Complex
from cocycle.training.callbacks import History, Monitor
from cocycle.training.estimator import Estimator
from cocycle.training.features.propagation import Propagation
from cocycle.training.metrics import Array
from cocycle.training.tasks.fold import VALIDATION, Fold

if TYPE_CHECKING:
    from cocycle.training.tasks.base import Task

STEPS = (1, 2, 4, 8, 16, 32)
PATIENCE = 2  # among those numbers of steps
SMOOTHINGS = (1e-20, 0.03, 0.3)  # the weight of the prior, over that of the labels at an average node


class Constant(Estimator):
    """The best prediction that ignores the input."""

    def predict(self, fold: Fold) -> Array:
        guess = fold.task.constant(fold.typical, fold.metric)
        return np.broadcast_to(guess, (len(fold.truth), *guess.shape))


class LabelPropagation(Estimator):
    """For each node, the mean of the training labels by the weights with which they reach it.

    Validation chooses the number of steps, and the smoothing toward the mean of all the training labels.
    The labels spread along K, or along the edges of a fold's stage.
    """

    task: Task

    def __init__(self, K: Complex) -> None:
        self.K = K

    def fit(self, fold: Fold, monitor: Monitor) -> History:
        task, (train, validation, _) = fold.task, fold.split
        known = task.as_inputs(task.encode(fold.truth[train])).float()
        self.labels = known.new_zeros(self.K.count(0), known.shape[1]).index_copy_(0, torch.from_numpy(train), known)
        total = known.double().sum(0, keepdim=True)
        prior = total / task.label_weight(total).clamp(min=1)
        self.task, self.staged, self.validated = task, bool(fold.stages), fold.at(VALIDATION).data
        best, stale, self.steps, self.reached, self.prior = -np.inf, 0, 1, self.labels, prior
        for step, reached in enumerate(islice(self._series(self.validated), STEPS[-1]), 1):
            if step not in STEPS:
                continue
            stale, usual_weight = stale + 1, task.label_weight(reached).mean(0).double()
            for smoothing in SMOOTHINGS:
                weighted = smoothing * usual_weight * prior
                score = fold.metric.signed(
                    fold.metric(self._guess(reached[validation] + weighted), fold.truth[validation])
                )
                if score >= best:
                    best, stale, self.steps, self.reached, self.prior = score, 0, step, reached, weighted
            if stale == PATIENCE:
                break
        self.task = task.calibrated(
            self._guess(self.reached[validation] + self.prior), fold.truth[validation], fold.metric
        )
        return History()

    def predict(self, fold: Fold) -> Array:
        if fold.data is self.validated:
            return self._guess(self.reached + self.prior)
        return self._guess(next(islice(self._series(fold.data), self.steps - 1, None)) + self.prior)

    def _series(self, data: Dataset) -> Iterator[Tensor]:
        return Propagation(data.complex if self.staged else self.K).series(self.labels)

    def _guess(self, sums: Tensor) -> Array:
        return self.task.decode(self.task.from_inputs(sums / self.task.label_weight(sums).clamp(min=1e-300)))
