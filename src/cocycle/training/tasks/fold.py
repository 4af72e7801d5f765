"""One split of a data set, with its truth."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
import pandas as pd
import torch

from cocycle.data import Dataset, Split
from cocycle.errors import Diverged
from cocycle.ops.pattern import Indices
from cocycle.topology import Complex
from cocycle.training.batches import Batches
from cocycle.training.features.label_inputs import LabelInputs
from cocycle.training.masking import MaskedBatches
from cocycle.training.metrics import Array, Metric
from cocycle.training.network import Network

if TYPE_CHECKING:
    from cocycle.training.tasks.base import Task

TRAIN, VALIDATION, TEST = range(3)

Scorer = Callable[[Dataset, Indices | None], Array]
"""Predicts all the items of some data, or else some pairs of its nodes."""


class Stage(NamedTuple):
    """A fold on the data as it was at some time, and the position of each of its items among all."""

    fold: Fold
    items: Indices


@dataclass(frozen=True, eq=False)
class Fold:
    """What an `Estimator` is fitted and scored on.

    Attributes
    ----------
    data
        All that a model may read in training, unless there are ``stages``.
    truth, split
        The right answer for each item, and the positions in it that train, validate and test.
    metric_name
        The score by which validation chooses; by default, the task's for these labels.
    inductive
        Whether the test items stand for those of another group or time.
    stages
        For a split by time of edges that have times, what each of the three parts sees. `at` gives it.
    """

    data: Dataset
    task: Task
    truth: Array
    split: Split
    few_shot: bool = False
    metric_name: str | None = None
    inductive: bool = False
    stages: tuple[Stage, ...] = ()

    items = "items"

    @cached_property
    def metric(self) -> Metric:
        return self.task.metric(self.metric_name or self.task.default_metric(self.typical))

    def scored_by(self, metric: str) -> Self:
        """With this metric, and with the task fitted on the training part."""
        task = self.task.fit(self.truth[self.split.train], self.task.metric(metric))
        stages = tuple(Stage(replace(fold, task=task, metric_name=metric), items) for fold, items in self.stages)
        return replace(self, task=task, metric_name=metric, stages=stages)

    def at(self, part: int) -> Fold:
        """This fold, on the edges that exist by the end of a part."""
        return self.stages[part].fold if self.stages else self

    def stage(self, data: Dataset, items: Indices) -> Stage:
        """This fold on earlier data, which has only some of the items."""
        split = Split(*(np.flatnonzero(np.isin(items, part)) for part in self.split))
        return Stage(replace(self, data=data, truth=self.truth[items], split=split), items)

    def staged(self, predict: Callable[[Fold], Array]) -> Array:
        """A prediction for each item, from the data that its part sees."""
        predicted = predict(self)
        for part, (fold, items) in enumerate(self.stages):
            if fold.data is not self.data:
                predicted = predicted.copy()
                predicted[items[fold.split[part]]] = predict(fold)[fold.split[part]]
        return predicted

    @staticmethod
    def training_on(items: Indices) -> Split:
        return Split(items, items[:0], items[:0])

    @property
    def rank(self) -> int | None:
        """The rank of the cells for which a network gives outputs, or None for whole complexes."""
        return self.data.target.rank if self.data.target else 0

    @property
    def transductive(self) -> bool:
        """Whether the labels are on the nodes of a single complex, where they can inform each other."""
        return self.data.target is not None and self.rank == 0 and len(self.data.complex) == 1

    @property
    def typical(self) -> Array:
        """The truth of a part that is not tested, and has the labels in their natural proportions."""
        return self.truth[self.split.validation if self.few_shot else self.split.train]

    @property
    def identities(self) -> Indices:
        """A number for each item, which is the same in every fold."""
        return np.arange(len(self.truth))

    @property
    def fitted_pairs(self) -> Indices | None:
        """If the items are possible links, those that train and then those that validate."""
        return None

    def scaling_items(self) -> Indices:
        """The items that feature scaling is fitted on.

        A few shots would leave most columns constant, so then it is all of the complexes that are not tested.
        """
        if not self.few_shot:
            return self.split.train
        owners = self.data.owners(self.rank)
        return np.flatnonzero(np.isin(owners, owners[np.concatenate(self.split[:2])]))

    def training_size(self) -> tuple[int, int]:
        """How many cells the training labels bear on, and how many complexes they lie in."""
        train = self.split.train
        cells = int(self.data.complex.structure.sizes(0)[train].sum()) if self.rank is None else len(train)
        return cells, len(np.unique(self.data.owners(self.rank)[train]))

    def batches(
        self,
        K: Complex,
        device: torch.device,
        network: Network,
        fanouts: Sequence[int] | None,
        labels: LabelInputs | None,
    ) -> tuple[Batches, Batches]:
        """Those that train, and those that validate. K is what the preprocessor made of ``data``."""
        validation = Batches(K, self.rank, self.split.validation, device, network)
        if labels is None:
            return Batches(K, self.rank, self.split.train, device, network, fanouts), validation
        return MaskedBatches(K, self.split.train, device, network, fanouts, labels), validation

    def predict(self, score: Scorer) -> Array:
        """A prediction for each item of ``truth``."""
        return score(self.data, None)

    def table(self, lifted: Dataset, predicted: Array) -> pd.DataFrame:
        ids = lifted.identify(self.rank)
        return pd.DataFrame({"id": ids["id"], "split": self.parts()} | ids | self.task.columns(predicted))

    def with_held_out(self, predicted: Array, held_out: Array) -> Array:
        """Another model's predictions, but this fold's own for the items that it held out."""
        merged, held = predicted.copy(), np.concatenate(self.split[1:])
        merged[held] = held_out[held]
        return merged

    def parts(self) -> Array:
        """The name of each item's part of the split."""
        names = np.full(len(self.truth), "", object)
        for name, part in self.split._asdict().items():
            names[part] = name
        return names


def finite(predicted: Array) -> Array:
    if not np.isfinite(predicted).all():
        raise Diverged("Some predictions are not finite. Look for features or weights far beyond the training data's.")
    return predicted
