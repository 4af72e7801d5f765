"""One number for each item."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from cocycle.data import Target
from cocycle.errors import InputError
from cocycle.training.features.preprocessor import Preprocessor
from cocycle.training.metrics import METRICS, REGRESSION, Array, Metric, by_name
from cocycle.training.network import Shapes
from cocycle.training.tasks.base import Naming, Task
from cocycle.training.tasks.classification import whole_number_notes
from cocycle.training.tasks.fold import Fold


@dataclass(frozen=True)
class Regression(Task):
    """The network learns standardised values; predictions and scores are in the user's units."""

    mean: float = 0.0
    scale: float = 1.0
    oriented: bool = False  # a flow changes sign with its cell, so it has no mean to take out
    absolute: bool = False  # whether the loss is the absolute error, as it is when that is the metric

    kind = "regression"
    propagates = single_valued = True
    outputs = 1

    @classmethod
    def suits(cls, target: Target, metric: str | None) -> bool:
        return True

    @classmethod
    def for_target(cls, target: Target, metric: str | None) -> Self:
        if target.numbers is None:
            example = target.labels[target.known].iloc[0]
            raise InputError(f"Regression needs numbers, but {target.name!r} holds text such as {example!r}.")
        return cls(oriented=target.oriented)

    def truth(self, target: Target) -> Array:
        return np.full(len(target.known), np.nan) if target.numbers is None else target.numbers

    def fit(self, truth: Array, metric: Metric) -> Self:
        task = replace(self, absolute=metric.name == "mae")
        if self.oriented:
            return replace(task, scale=float(np.sqrt(np.mean(truth**2))) or 1.0)
        return replace(task, mean=float(truth.mean()), scale=float(truth.std()) if np.ptp(truth) else 1.0)

    def shapes(self, preprocessor: Preprocessor, rank: int | None) -> Shapes:
        return replace(super().shapes(preprocessor, rank), oriented=self.oriented)

    def encode(self, truth: Array) -> Tensor:
        return torch.from_numpy((truth - self.mean) / self.scale).float()

    def loss(self, output: Tensor, encoded: Tensor, reduction: str = "mean") -> Tensor:
        error = torch.nn.functional.l1_loss if self.absolute else torch.nn.functional.mse_loss
        return error(output[:, 0], encoded, reduction=reduction)

    def decode(self, output: Tensor) -> Array:
        return output[:, 0].cpu().double().numpy() * self.scale + self.mean

    def columns(self, predicted: Array) -> dict[str, Any]:
        return {"prediction": predicted}

    @property
    def metrics(self) -> Mapping[str, Metric]:
        return by_name(REGRESSION)

    @property
    def loss_metric(self) -> Metric:
        return METRICS["mse"]

    def constant(self, truth: Array, metric: Metric) -> Array:
        if self.oriented:
            return np.asarray(0.0)
        return np.asarray(np.median(truth) if metric.name == "mae" else truth.mean())

    def matched(self, target: Target) -> Target:
        if target.known.any():
            self.for_target(target, None)  # refuses text
        return target

    def as_inputs(self, encoded: Tensor) -> Tensor:
        return torch.stack([encoded, torch.ones_like(encoded)], dim=1)

    def label_weight(self, inputs: Tensor) -> Tensor:
        return inputs[:, 1:]

    def from_inputs(self, means: Tensor) -> Tensor:
        return means[:, :1]

    def notes(self, fold: Fold, guessed: bool) -> list[str]:
        return whole_number_notes(self, fold.data.targets[0]) if guessed else []

    def prediction_plots(self, predicted: Array, truth: Array, naming: Naming) -> list[Any]:
        from cocycle.report import predictions

        return predictions.of_values(predicted, truth, naming, flows=self.oriented)

    def target_plots(self, target: Target) -> list[Any]:
        from cocycle.report import distributions, drawing

        return [distributions.values(self.truth(target)[target.known], drawing.clipped(target.name, 50))]
