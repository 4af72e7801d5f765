"""The baselines that have no network."""

from itertools import islice

import numpy as np
import torch
from torch import Tensor

from cocycle.topology import Complex
from cocycle.training.callbacks import History, Monitor
from cocycle.training.estimator import Estimator
from cocycle.training.features.propagation import Propagation
from cocycle.training.metrics import Array
from cocycle.training.tasks.fold import Fold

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
    """

    def __init__(self, K: Complex) -> None:
        self.K = K

    def fit(self, fold: Fold, monitor: Monitor) -> History:
        task, (train, validation, _) = fold.task, fold.split
        known = task.as_inputs(task.encode(fold.truth[train])).float()
        labels = known.new_zeros(self.K.count(0), known.shape[1]).index_copy_(0, torch.from_numpy(train), known)
        total = known.double().sum(0, keepdim=True)
        prior = total / task.label_weight(total).clamp(min=1)
        best, stale, self.reached, self.prior = -np.inf, 0, labels, prior
        for step, reached in enumerate(islice(Propagation(self.K).series(labels), STEPS[-1]), 1):
            if step not in STEPS:
                continue
            stale, usual_weight = stale + 1, task.label_weight(reached).mean(0).double()
            for smoothing in SMOOTHINGS:
                weighted = smoothing * usual_weight * prior
                score = fold.metric(self._guess(fold, reached[validation] + weighted), fold.truth[validation])
                if fold.metric.signed(score) >= best:
                    best, stale, self.reached, self.prior = fold.metric.signed(score), 0, reached, weighted
            if stale == PATIENCE:
                break
        return History()

    def predict(self, fold: Fold) -> Array:
        return self._guess(fold, self.reached + self.prior)

    @staticmethod
    def _guess(fold: Fold, sums: Tensor) -> Array:
        task = fold.task
        return task.decode(task.from_inputs(sums / task.label_weight(sums).clamp(min=1e-300)))
