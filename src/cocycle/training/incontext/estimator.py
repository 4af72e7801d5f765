"""The in-context model in an experiment: it is shown a fold's training labels, and nothing is fitted."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from cocycle.data import Dataset
from cocycle.data.splitting.splits import SplitOptions
from cocycle.errors import InputError
from cocycle.incontext import InContextModel, Views
from cocycle.ops.pattern import Indices
from cocycle.training.callbacks import History, Monitor
from cocycle.training.incontext.predictor import InContextPredictor, columns_of, require_size, views_of
from cocycle.training.incontext.weights import load_weights
from cocycle.training.metrics import Array
from cocycle.training.model_estimator import ModelEstimator
from cocycle.training.network import Network
from cocycle.training.randomness import seeded
from cocycle.training.tasks import Fold, Task

FEW_LABELS = 1000  # a fifth of no more than these is too small a test


def suits(fold: Fold) -> bool:
    return fold.transductive and fold.task.propagates and fold.task.single_valued


def require_suitable(fold: Fold) -> None:
    task = fold.task
    if not suits(fold):
        raise InputError(
            "incontext predicts one class or one number for each node of a single graph or complex, from the labels "
            f"of other nodes. This is {task.title(fold.data)}, in {len(fold.data):,} of them. Use another `model=`."
        )
    require_size(fold.data, task)


def usual_splitting(data: Dataset, options: SplitOptions) -> SplitOptions:
    """Unless the splits are given, few labels are cross-validated, since a run costs so little."""
    given = data.splits or options != SplitOptions(seed=options.seed)
    few = data.target is not None and data.target.known.sum() <= FEW_LABELS
    return replace(options, split="100/0/0") if few and not given else options


@dataclass(eq=False, kw_only=True)
class InContextEstimator(ModelEstimator):
    """It reads no validation label, unless it ``pools`` them with the training labels to predict the test nodes.

    Attributes
    ----------
    views
        Gives those of the training data, which all the folds share.
    edges
        Without them, it is its own baseline of the features alone.
    """

    views: Callable[[], Views]
    edges: bool
    pools: bool

    def fit(self, fold: Fold, monitor: Monitor) -> History:
        self.network = self._untrained()
        assert isinstance(self.network.model, InContextModel)
        load_weights(self.network.model, self.config.to_dict()["weights"])
        self.parameters = sum(parameter.numel() for parameter in self.network.parameters())
        return History()

    def predict(self, fold: Fold) -> Array:
        train, validation, test = fold.split
        if fold.data is self.data:
            views = self.views()
        else:
            views = views_of(lifted := self.lifted_of(fold.data), columns_of(self.preprocessor, lifted), self.edges)
        predicted = self._given(train, fold, views)
        if self.pools and len(test):
            predicted[test] = self._given(np.union1d(train, validation), fold, views)[test]
        self.notes = () if len(test) else tuple(_remarks(fold, predicted))
        return predicted

    def state_dict(self) -> dict[str, Tensor]:
        return self.network.state_dict()

    def predictor(self, fold: Fold, task: Task, state: dict[str, Tensor]) -> InContextPredictor:
        (network := self._untrained()).load_state_dict(state)
        return InContextPredictor(task, self.preprocessor, network.eval())

    def more_columns(self, model: Any, fold: Fold, predicted: Array) -> dict[str, Any]:
        return model.label_next(self.views(), torch.from_numpy(fold.split.train), predicted)

    def _given(self, nodes: Indices, fold: Fold, views: Views) -> Array:
        shown = self.task.as_inputs(self.task.encode(fold.truth[nodes]))
        return InContextPredictor(self.task, self.preprocessor, self.network).given(views, nodes, shown)

    def _untrained(self) -> Network:
        with seeded(self.seed, torch.device("cpu")):
            return Network(self.config.architecture, self.config.head, self.task.shapes(self.preprocessor, 0)).float()


def _remarks(fold: Fold, predicted: Array) -> Iterator[str]:
    """On the predictions from all the labels."""
    labelled = fold.split.train
    if not fold.task.num_classes or len(labelled) == len(predicted):
        return
    if (np.bincount(fold.truth[labelled]) == 1).any():
        yield "No run can both show and test a class that has a single label, so the scores are too low."
    others = np.delete(predicted, labelled, axis=0)
    yield (
        f"By its own probabilities, the model expects the likeliest class to be right for {others.max(1).mean():.0%} "
        f"of the {len(others):,} unlabelled nodes. The column label_next ranks those that are most worth labelling."
    )
