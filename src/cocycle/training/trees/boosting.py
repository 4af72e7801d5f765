"""LightGBM on a task's own loss, so that it serves every task."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from cocycle.catalogue.trees import Trees
from cocycle.training.metrics import Array
from cocycle.training.randomness import draw_seed

# Past these, there are fewer rounds and a higher learning rate. Work is rows × columns × trees.
MOST_TREES, MOST_WORK = 2000, 5 * 10**9
FEWEST_ROUNDS, MOST_ROUNDS = 20, 1000
THREADED_SIZE = 10**6  # a smaller table is done sooner on one thread
PARAMETERS = {
    "objective": "none",
    "metric": "none",
    "extra_trees": True,  # random thresholds validated better, on graphs of every size
    "feature_fraction": 0.4,
    "bagging_fraction": 0.8,
    "bagging_freq": 1,
    "lambda_l2": 2.0,
    "max_bin": 127,
    "min_data_in_bin": 1,
    "feature_pre_filter": False,
    "force_col_wise": True,
    "deterministic": True,
    "verbosity": -1,
}


class Examples(NamedTuple):
    """A table with a row for each item, and the mean loss of a row of outputs for each."""

    x: Array
    loss: Callable[[Tensor], Tensor]


@dataclass(frozen=True, eq=False)
class Forest:
    """The outputs are the ``bias`` plus those of the trees. ``text`` is LightGBM's own, or empty with no trees."""

    text: str
    bias: Array

    def __call__(self, x: Array) -> Tensor:
        found = self._booster.predict(x, raw_score=True, num_threads=_threads(x)) if self.text and len(x) else None
        grown = np.zeros((len(x), 1)) if found is None else found.reshape(len(x), -1)
        return torch.from_numpy(grown + self.bias)

    def __reduce__(self) -> tuple[Any, ...]:
        return Forest, (self.text, self.bias)

    @property
    def leaves(self) -> int:
        return sum(len(line.split()) for line in self.text.splitlines() if line.startswith("leaf_value="))

    @cached_property
    def _booster(self) -> Any:
        import lightgbm

        return lightgbm.Booster(model_str=self.text)


def boost(options: Trees, outputs: int, train: Examples, validation: Examples | int) -> tuple[Forest, int]:
    """The forest of the round with the lowest validation loss, or of a given round; and that round's number."""
    import lightgbm  # it takes up to a second

    rows, bias = len(train.x), _bias(train, outputs)
    affordable = min(MOST_TREES, MOST_WORK // max(train.x.size, 1)) // outputs
    rounds = options.rounds or int(np.clip(min(affordable, FEWEST_ROUNDS + rows // 2), FEWEST_ROUNDS, MOST_ROUNDS))
    rate = options.learning_rate or float(np.clip(15 / rounds, 0.04, 0.3))
    parameters = PARAMETERS | {
        "learning_rate": rate,
        "num_leaves": options.leaves,
        "num_class": outputs,
        "min_data_in_leaf": int(np.clip(rows // 50, 2, 20)),
        "num_threads": _threads(train.x),
        "seed": draw_seed() % 2**31,
    }
    if not (np.fmax.reduce(train.x) > np.fmin.reduce(train.x)).any() or rows < 3:  # LightGBM refuses these
        return Forest("", bias), 1
    table = lightgbm.Dataset(train.x, np.zeros(rows), params=parameters)
    booster = lightgbm.Booster(parameters, table)

    def shifted(grown: Array) -> Tensor:
        return torch.from_numpy(grown.reshape(-1, outputs) + bias).float()

    def objective(grown: Array, _: object) -> tuple[Array, Array]:
        gradient, curvature = _derivatives(train, shifted(grown))
        return gradient.reshape(grown.shape), curvature.reshape(grown.shape)

    def validate(grown: Array, _: object) -> tuple[str, float, bool]:
        assert isinstance(validation, Examples)
        return "loss", float(validation.loss(shifted(grown))), False

    if isinstance(validation, Examples):
        held_out = table.create_valid(validation.x, np.zeros(len(validation.x)), params=parameters)
        booster.add_valid(held_out, "validation")
    best, lowest, patience = 1, math.inf, max(round(1.2 / rate), 5)
    for number in range(1, (rounds if isinstance(validation, Examples) else validation) + 1):
        booster.update(fobj=objective)
        if (loss := booster.eval_valid(validate)[0][2] if isinstance(validation, Examples) else -number) < lowest:
            best, lowest = number, loss
        if number - best >= patience:
            break
    return Forest(booster.model_to_string(best), bias), best


def _derivatives(examples: Examples, output: Tensor) -> tuple[Array, Array]:
    """The gradient of each item's loss, and the diagonal of its Hessian by Hutchinson's estimator.

    That takes one pass however many outputs there are. It is exact where each output has a loss of its own, and for
    a softmax is unbiased and never negative. A loss with no curvature, as the absolute error, gets 1.
    """
    (gradient,) = torch.autograd.grad(examples.loss(output.requires_grad_()) * len(output), output, create_graph=True)
    signs, curvature = torch.randint_like(output, 2) * 2 - 1, torch.zeros_like(output)
    with suppress(RuntimeError):  # PyTorch cannot differentiate every loss twice
        curvature = (signs * torch.autograd.grad(gradient, output, signs)[0]).clamp(min=0)
    found = gradient.detach(), curvature if curvature.any() else torch.ones_like(output)
    return found[0].nan_to_num(0, 0, 0).numpy(), found[1].nan_to_num(0, 0, 0).numpy()


def _bias(train: Examples, outputs: int) -> Array:
    """About the best constant output, by damped steps of Newton's method."""
    bias = np.zeros(outputs)
    for _ in range(12):
        gradient, curvature = _derivatives(train, torch.from_numpy(bias).float().repeat(len(train.x), 1))
        bias -= (0.5 * gradient.sum(0) / (curvature.sum(0) + 1)).clip(-1, 1)
    return bias


def _threads(x: Array) -> int:
    return torch.get_num_threads() if x.size > THREADED_SIZE else 1
