"""One split of labelled data, ready to train on; and the study that a request for several of them makes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch

from cocycle.catalogue import Architecture
from cocycle.data import Dataset, Split
from cocycle.data.leaks import leaks
from cocycle.data.splits import Plan, plan
from cocycle.errors import InputError
from cocycle.ops.pattern import Indices
from cocycle.topology import Complex
from cocycle.training.batches import Batches, HidingBatches
from cocycle.training.inputs import Inputs
from cocycle.training.metrics import METRICS, NEED_VARIETY, Array, Metric, metric_named
from cocycle.training.network import Network
from cocycle.training.predictor import Predictor
from cocycle.training.preparation import Enrichment, enrich
from cocycle.training.settings import Extent, Sampling, Settings
from cocycle.training.spreading import label_propagation
from cocycle.training.task import Classification, Link, Task, task_for


class Request(NamedTuple):
    """The arguments of `train` that say what is predicted, and how it is scored."""

    lift: str | None
    task: str | None
    metric: str | None
    runs: int | None
    folds: int | None
    shares: str | Sequence[float] | None
    shots: int | None
    seed: int


@dataclass(frozen=True, eq=False)
class Trial:
    """``split`` holds positions in ``truth``. The network has an output for each cell of the ``rank``.

    ``graph`` is the complex from which ``data`` was enriched, and so the same for every model.
    """

    data: Dataset
    enrichment: Enrichment
    task: Task
    truth: Array
    split: Split
    rank: int | None
    graph: Complex

    def inputs(self, model: Architecture) -> Inputs:
        return Inputs.fit(self.data, self.split.train, model)

    @staticmethod
    def typical(split: Split) -> Indices:
        """The part that is not tested, and has the labels in their natural proportions."""
        return split.train

    @property
    def can_show_labels(self) -> bool:
        return isinstance(self.task, Classification) and self.rank == 0 and len(self.data.complex) == 1

    def with_labels(self, inputs: Inputs) -> Inputs:
        """Those of the training part, and never any other."""
        return inputs.knowing(self.data, self.split.train, self.truth[self.split.train], self.task.outputs)

    def extent(self) -> Extent:
        train = self.split.train
        cells = int(self.data.complex.structure.sizes(0)[train].sum()) if self.rank is None else len(train)
        return Extent(cells, len(np.unique(self.data.owners(self.rank)[train])))

    def batches(
        self, K: Complex, device: torch.device, network: Network, sampling: Sampling
    ) -> tuple[Batches, Batches]:
        """Those that train, and those that validate."""
        train = Batches(K, self.rank, self.split.train, device, network, sampling.counts)
        if network.goal.labels:
            train = HidingBatches(K, self.split.train, device, network, sampling.counts, self.task.outputs)
        return train, Batches(K, self.rank, self.split.validation, device, network)

    def predicted(self, model: Predictor, K: Complex, device: torch.device) -> Array:
        """A row for each of ``truth``."""
        return model.run(K, device)

    def all_guesses(self, metric: Metric) -> dict[str, Array]:
        """The predictions of the baselines that have no network, each with a row for each of ``truth``."""
        guess = self.task.constant(self.truth[self.typical(self.split)], metric)
        guesses = {"constant": np.broadcast_to(guess, (len(self.truth), *guess.shape))}
        if isinstance(self.task, Link) or self.rank != 0 or len(self.graph) > 1:
            return guesses
        K = self.graph if any(self.graph.counts[1:]) else self.data.complex  # points are joined by their lifting
        return {"label_propagation": label_propagation(K, self.task, self.truth, self.split, metric)} | guesses

    def table(self, model: Predictor, predicted: Array) -> pd.DataFrame:
        table = model.table(self.data, predicted)
        table.insert(1, "split", self.parts())
        return table

    def parts(self) -> Array:
        names = np.full(len(self.truth), "", object)
        for name, part in self.split._asdict().items():
            names[part] = name
        return names


class FewShotTrial(Trial):
    """So few rows would leave most columns constant, so scaling is fitted on all the complexes that are not tested."""

    @staticmethod
    def typical(split: Split) -> Indices:
        return split.validation

    def inputs(self, model: Architecture) -> Inputs:
        owners = self.data.owners(self.rank)
        seen = np.isin(owners, owners[np.concatenate(self.split[:2])])
        return Inputs.fit(self.data, np.flatnonzero(seen), model)


class Study(NamedTuple):
    """The first of the ``metrics`` chooses epochs and runs. ``trial`` makes that of one split, by its number."""

    task: str
    plan: Plan
    metrics: list[Metric]
    trial: Callable[[int], Trial]


def study_of_labels(data: Dataset, wanted: Settings, request: Request) -> Study:
    if (target := data.target) is None:
        raise InputError(
            f"{data.name} has no labels to learn from. Name their column with --target, in a table of --nodes, "
            "--cells or --labels; a TU folder holds them in NAME_graph_labels.txt. Or predict its edges: --task link."
        )
    kind, asked = request.task, request.metric
    if kind is None and target.categorical is None and asked in METRICS and not METRICS[asked].for_classes:
        kind = "regression"
    task = task_for(target, kind)
    truth = task.truth(target)
    classes = truth if isinstance(task, Classification) else None
    runs, folds, shares, shots, seed = request[3:]
    planned = plan(data, classes, runs=runs, folds=folds, shares=shares, shots=shots, seed=seed)
    planned = planned._replace(notes=(*_doubts(data, task, guessed=kind is None), *planned.notes, *leaks(data)))
    trial = Trial if shots is None else FewShotTrial
    default = task.default_metric(truth[trial.typical(planned.splits[0])])
    metric = _metric(asked, data, default, task, truth, planned.splits)
    enrichment, enriched = enrich(data, wanted.architecture, request.lift, wanted.encodings)
    trials = [trial(enriched, enrichment, task, truth, split, target.rank, data.complex) for split in planned.splits]
    count = f" ({task.outputs} classes)" if isinstance(task, Classification) else ""
    title = f"{enriched.level(target.rank)} {task.kind} of {target.name!r}{count}"
    return Study(title, planned, [metric], trials.__getitem__)


def _metric(asked: str | None, data: Dataset, default: str, task: Task, truth: Array, splits: list[Split]) -> Metric:
    fitting = [name for name, metric in METRICS.items() if metric.for_classes == isinstance(task, Classification)]
    uniform = any(np.ptp(truth[part]) == 0 for split in splits for part in split[1:])
    usual = data.metric if data.metric in fitting else default
    metric = metric_named(asked or ("accuracy" if uniform and usual in NEED_VARIETY else usual), task.kind, fitting)
    if uniform and metric.name in NEED_VARIETY:
        raise InputError(
            f"{metric.name} is undefined, because a validation or test part has one target value throughout. "
            "Use larger parts, or another --metric."
        )
    return metric


def _doubts(data: Dataset, task: Task, guessed: bool) -> Iterator[str]:
    target = data.target
    assert target is not None
    whole = target.numbers is not None and not (target.numbers[target.known] % 1).any()
    if guessed and whole and target.categorical is None and task.outputs != 2:
        yield f"The target holds whole numbers, taken for {task.kind}; --task changes that."
