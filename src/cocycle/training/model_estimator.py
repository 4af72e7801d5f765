"""An estimator whose fitted model can be saved: a network, trees, or the in-context model."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from cocycle.data import Dataset
from cocycle.training.config import RunConfig
from cocycle.training.estimator import Estimator
from cocycle.training.features.preprocessor import Preprocessor
from cocycle.training.metrics import Array
from cocycle.training.predictor import Predictor
from cocycle.training.tasks import Fold, Task
from cocycle.training.tensor_file import on_host

PREDICTED, HELD_OUT = "(predicted)", "(held out)"


@dataclass(eq=False)
class ModelEstimator(Estimator):
    """``lifted`` is what the preprocessor's structure transform made of the training ``data``.

    With a number of ``epochs``, it trains for that many, without validation. ``setup_notes`` are known before it does.
    """

    config: RunConfig
    task: Task = field()
    preprocessor: Preprocessor
    data: Dataset
    lifted: Dataset
    seed: int
    epochs: int | None
    setup_notes: list[str]

    def lifted_of(self, data: Dataset) -> Dataset:
        return self.lifted if data is self.data else self.preprocessor.structure(data)

    def predictor(self, fold: Fold, task: Task, state: dict[str, Tensor]) -> Predictor:
        """The model that has this `state_dict`."""
        raise NotImplementedError

    def stored(self, fold: Fold, predicted: Array) -> bytes:
        more = {PREDICTED: torch.from_numpy(predicted), HELD_OUT: torch.from_numpy(np.concatenate(fold.split[1:]))}
        return safetensors.torch.save(on_host(self.state_dict() | more))

    def restored(self, fold: Fold, stored: bytes, task: Mapping[str, Any]) -> tuple[Predictor, Array]:
        """From what a run `stored`, and the fields of its task: the model that it fitted, and its predictions."""
        state = safetensors.torch.load(stored)
        predicted, _ = state.pop(PREDICTED).numpy(), state.pop(HELD_OUT)
        return self.predictor(fold, self.task.from_dict(task), state), predicted

    def more_columns(self, model: Any, fold: Fold, predicted: Array) -> dict[str, Any]:
        """For the table of a model that has all the labels."""
        return {}


def held_out_predictions(stored: bytes) -> Array:
    """Those of the validation items, and then of the test items."""
    state = safetensors.torch.load(stored)
    return state[PREDICTED][state[HELD_OUT]].numpy()
