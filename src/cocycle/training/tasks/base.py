"""The protocol of a task."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from cocycle.data import Dataset, Target
from cocycle.data.splitting.splits import Plan, SplitOptions, plan
from cocycle.errors import InputError, choose
from cocycle.ops.pattern import Indices
from cocycle.topology import Complex, Domain
from cocycle.training.batches import Batch, Batches
from cocycle.training.estimator import Estimator
from cocycle.training.features.preprocessor import Preprocessor
from cocycle.training.metrics import Array, Metric, spelt
from cocycle.training.network import Network, Shapes
from cocycle.training.tasks.baselines import Constant, LabelPropagation
from cocycle.training.tasks.fold import Fold, finite

if TYPE_CHECKING:
    from cocycle.report.page import Block
    from cocycle.training.predictor import Predictor

Naming = Callable[[Array], list[Sequence[object]]]
"""Gives the header and the rows of ids for some of the test items."""


@dataclass(frozen=True)
class Task:
    """Owns the targets' encoding, loss, metrics, splitting, baselines and output columns.

    A subclass is a frozen dataclass whose fields are plain values, since they are saved with the model. It sets
    ``kind``, and defines `for_target`, `outputs`, `truth`, `loss`, `decode`, `metrics`, `constant` and `columns`.
    The rest has defaults.
    """

    kind: ClassVar[str]
    """Its name, as ``task=`` takes it."""
    needs_labels: ClassVar[bool] = True
    propagates: ClassVar[bool] = False
    """Whether it can write labels as features, by `as_inputs`, `label_weight` and `from_inputs`."""
    single_valued: ClassVar[bool] = False
    """Whether the truth is one class number or one value for each item."""
    id_columns: ClassVar[tuple[str, ...]] = ("id", "hyperedge", "complex")

    # From a target to the network's loss

    @classmethod
    def suits(cls, target: Target, metric: str | None) -> bool:
        """Whether to take this task for a target when none is named."""
        return False

    @classmethod
    def for_target(cls, target: Target, metric: str | None) -> Self:
        """The task for a target, or an `InputError` if it does not fit."""
        raise NotImplementedError

    @property
    def outputs(self) -> int:
        """How many numbers the network gives for each item."""
        raise NotImplementedError

    @property
    def item_shape(self) -> tuple[int, ...]:
        """The shape of what `loss` and `decode` read for one item."""
        return (self.outputs,)

    @property
    def num_classes(self) -> int | None:
        """The number of classes, if each item has one and the outputs are their logits."""
        return None

    def truth(self, target: Target) -> Array:
        """A row for each item, as the metrics read it. Rows of unlabelled items are never used."""
        raise NotImplementedError

    def fit(self, truth: Array, metric: Metric) -> Self:
        """The task with whatever it learns from the training items' truth, such as a scale."""
        return self

    def calibrated(self, predicted: Array, truth: Array, metric: Metric) -> Self:
        """The task with whatever it learns from a trained model's predictions for the validation items.

        `fit` must leave that alone, so that it carries over to a refit.
        """
        return self

    def deciding(self, predicted: Array, truth: Array, metric: Metric) -> Self:
        """The task with the thresholds, if it has any, that suit some predictions that are already calibrated."""
        return self

    def validated(self, network: Network, batches: Batches, truth: Array, metric: Metric) -> Self:
        """The task after training, given the validation items. By default it is `calibrated` on their predictions."""
        return self.calibrated(finite(self.infer(network, batches)), truth, metric)

    def for_width(self, width: int) -> Self:
        """The task for a model of this width."""
        return self

    def shapes(self, preprocessor: Preprocessor, rank: int | None) -> Shapes:
        flows = {rank: encoder.channels for rank, encoder in preprocessor.flows.items()}
        labelled = preprocessor.labels is not None
        return Shapes(
            preprocessor.channels,
            self.outputs,
            rank,
            self.num_classes,
            False,
            flows,
            labelled,
            preprocessor.sparse_channels,
            item_channels=preprocessor.items.channels if preprocessor.items else 0,
        )

    def initialize_head(self, network: Network) -> None:
        """Set the first weights of a readout on a pretrained model."""

    def encode(self, truth: Array) -> Tensor:
        """The truth as the loss reads it."""
        return torch.from_numpy(truth).float()

    def select(self, batch: Batch, output: Tensor) -> Tensor:
        """From the network's output on a batch, that of the batch's items."""
        return batch.pick(output)

    def loss(self, output: Tensor, encoded: Tensor) -> Tensor:
        """The mean over the items."""
        raise NotImplementedError

    # From the network's outputs to predictions

    def decode(self, output: Tensor) -> Array:
        """The predictions, as the metrics and `columns` read them."""
        raise NotImplementedError

    def columns(self, predicted: Array) -> dict[str, Any]:
        """The columns of the table of predictions."""
        raise NotImplementedError

    def infer(self, network: Network, batches: Batches) -> Array:
        """The prediction for each of the items, in order."""
        network.eval()
        return batches.collect(lambda batch: self.decode(self.select(batch, network(batch.complex)[0])))

    def visible(self, data: Dataset) -> Dataset:
        """The part of new data that the network may read."""
        return data

    def infer_all(
        self, network: Network, data: Dataset, K: Complex, device: torch.device, pairs: Indices | None
    ) -> Array:
        """The prediction for each item of the data, or for some pairs. K is what the preprocessor made of it."""
        return finite(self.infer(network, Batches.of_all(K, network.rank, device, network)))

    def predict(self, model: Predictor, data: Dataset, device: torch.device, pairs: Any, top: Any) -> pd.DataFrame:
        """The table of predictions for new data."""
        if pairs is not None or top is not None:
            raise InputError(f"`pairs=` and `top=` are for models of links, but this one does {self.describe()}.")
        predicted, ids, marks = model.infer(data, device)
        return pd.DataFrame(ids | self.columns(predicted) | marks)

    # Splitting and scoring

    def strata(self, truth: Array) -> Array | None:
        """A number for each item, whose shares random splits keep."""
        return None

    def plan(self, data: Dataset, options: SplitOptions) -> Plan:
        """The splits of an experiment."""
        assert data.target is not None
        if options.shots is not None and not self.num_classes:
            raise InputError(
                "`shots=` counts training labels per class, so it needs one target of classes. Use `split=`."
            )
        return plan(data, self.strata(self.truth(data.target)), options)

    def fold(self, data: Dataset, planned: Plan, number: int | None, options: SplitOptions) -> Fold:
        """The split of this number; for None, one in which every label trains."""
        assert data.target is not None
        truth, rank, timeline = self.truth(data.target), data.target.rank, planned.timeline
        if number is None:
            items = np.flatnonzero(data.target.known) if planned.refit is None else planned.refit
            return Fold(data, self, truth, Fold.training_on(items), inductive=options.by_column)
        few_shot = options.shots is not None and planned.refit is None
        fold = Fold(data, self, truth, planned.splits[number], few_shot, inductive=options.by_column)
        if timeline is None:
            return fold
        seen = ((timeline.graph(data, number, part), timeline.items(data, rank, number, part)) for part in range(3))
        return replace(fold, stages=tuple(fold.stage(*each) for each in seen))

    @property
    def metrics(self) -> Mapping[str, Metric]:
        """Those that can score it, by name. The first is the default."""
        raise NotImplementedError

    @property
    def loss_metric(self) -> Metric:
        """The validation loss, which settles ties between scores."""
        return next(iter(self.metrics.values()))

    def default_metric(self, truth: Array) -> str:
        return next(iter(self.metrics))

    def metric(self, name: str) -> Metric:
        return choose(f"{self.kind} metric", spelt(name), self.metrics)

    def other_metrics(self, truth: Array, metric: Metric) -> list[Metric]:
        """Those to report beside the one that chooses the epoch."""
        return []

    def constant(self, truth: Array, metric: Metric) -> Array:
        """The best prediction for one item that ignores the input."""
        raise NotImplementedError

    def baselines(self, fold: Fold, K: Complex) -> dict[str, Estimator]:
        """The baselines that have no network. K is the complex along which labels may be propagated."""
        if self.propagates and fold.transductive and any(K.counts[1:]):
            return {"label_propagation": LabelPropagation(K), "constant": Constant()}
        return {"constant": Constant()}

    # Labels as features, for a task that `propagates`

    def matched(self, target: Target) -> Target:
        """The labels of new data as `truth` reads them. Those that the task does not know are left out."""
        return target

    def as_inputs(self, encoded: Tensor) -> Tensor:
        """A row of features for each label. Weighted sums of such rows must make sense."""
        raise NotImplementedError

    def label_weight(self, inputs: Tensor) -> Tensor:
        """For a weighted sum of `as_inputs`, the sum of the weights: one column, or one for each column."""
        raise NotImplementedError

    def scale_propagated(self, means: Tensor) -> Tensor:
        """The features for each node's weighted mean of `as_inputs`."""
        return means

    def from_inputs(self, means: Tensor) -> Tensor:
        """The outputs that predict a weighted mean of `as_inputs`."""
        raise NotImplementedError

    # Words, plots and files

    def describe(self) -> str:
        """What it is called in a sentence."""
        return self.kind

    def title(self, data: Dataset) -> str:
        assert data.target is not None
        classes = f" ({self.num_classes} classes)" if self.num_classes else ""
        names = ", ".join(repr(target.name) for target in data.targets)
        what = f"{self.describe()} of {names if len(data.targets) <= 5 else f'{len(data.targets):,} targets'}{classes}"
        if data.target.rank is not None:
            return f"{data.level(data.target.rank)} {what}"
        domain = data.complex.domain
        return f"{what}, one prediction per {domain if domain in (Domain.GRAPH, Domain.HYPERGRAPH) else 'complex'}"

    def notes(self, fold: Fold, guessed: bool) -> list[str]:
        """What a user should know of how the target is treated. ``guessed`` says that they named no task."""
        return []

    def prediction_plots(self, predicted: Array, truth: Array, naming: Naming) -> list[Block]:
        """For the report: the test items' predictions."""
        return []

    def target_plots(self, target: Target) -> list[Any]:
        """For the report: charts of how the labels are distributed."""
        return []

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Self:
        given: dict[str, Any] = {name: tuple(x) if isinstance(x, list) else x for name, x in fields.items()}
        return cls(**given)
