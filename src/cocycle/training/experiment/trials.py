"""One split of labelled data, ready to train on; and the study that a request for several of them makes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch

from cocycle.catalogue import Architecture
from cocycle.data import Dataset, Split
from cocycle.data.splitting.splits import Plan, plan
from cocycle.errors import InputError, require
from cocycle.ops.pattern import Indices
from cocycle.topology import Complex
from cocycle.training.experiment.request import Request
from cocycle.training.fitting.batches import Batches
from cocycle.training.fitting.hiding import HidingBatches, SpreadingBatches
from cocycle.training.fitting.settings import Extent, Sampling, Settings
from cocycle.training.inputs.encoders import Inputs
from cocycle.training.inputs.evidence import USUAL_SPREAD, Evidence
from cocycle.training.inputs.preparation import Encoded, Enrichment, enrich, is_featureless
from cocycle.training.inputs.recognition import written_ids
from cocycle.training.inputs.spreading import label_propagation
from cocycle.training.metrics import METRICS, NEED_VARIETY, Array, Metric, metric_named, metrics_for
from cocycle.training.prediction.predictor import Predictor
from cocycle.training.task import Classification, Link, Task, task_for

UNEVEN = 10  # classes are called unbalanced, at the latest, when one is this many times as common as another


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
    def on_nodes_of_one(self) -> bool:
        """Whether the labels are on the nodes of a single complex, where they can inform each other."""
        return not isinstance(self.task, Link) and self.rank == 0 and len(self.graph) == 1

    def evidence(self, wanted: Settings, pretrained: bool) -> Evidence:
        """Where the nodes have no features, the labels stand in too, for any model that passes messages.

        Like eigenvectors, they tie a model to its graph. Who turns those off wants one that carries over.
        """
        model, labels, spread = wanted.architecture, wanted.evidence.labels, wanted.evidence.spread
        labels, possible = True if spread else labels, self.on_nodes_of_one and not pretrained
        require(possible or not labels, "labels", labels, "off unless one graph's nodes are predicted, with no --from")
        stand_in = possible and model.hops != 0 and is_featureless(self.data)
        if labels is None:
            made_to = possible and model.reads_labels and isinstance(self.task, Classification)
            labels = made_to or (stand_in and wanted.encodings.eigenvectors != 0 and written_ids(self.graph).is_unique)
        if spread is None:  # a model that is made to read labels spreads them itself
            spread = USUAL_SPREAD if labels and stand_in and not model.reads_labels else 0
        return Evidence(labels, spread)

    def with_labels(self, inputs: Inputs, evidence: Evidence) -> Inputs:
        """Those of the training part, and never any other."""
        if not evidence.labels:
            return inputs
        known = self.truth[self.split.train]
        classes = self.task.outputs if isinstance(self.task, Classification) else None
        encoded = self.task.fitted(known).encode(known).numpy()
        return inputs.knowing(self.data, self.split.train, encoded, classes, evidence.spread or 0)

    def extent(self) -> Extent:
        train = self.split.train
        cells = int(self.data.complex.structure.sizes(0)[train].sum()) if self.rank is None else len(train)
        return Extent(cells, len(np.unique(self.data.owners(self.rank)[train])))

    def batches(
        self, K: Complex, device: torch.device, model: Predictor, sampling: Sampling
    ) -> tuple[Batches, Batches]:
        """Those that train, and those that validate."""
        network, known, items = model.network, model.inputs.labels, self.split.train
        if known is None:
            train = Batches(K, self.rank, items, device, network, sampling.counts)
        elif known.spread:
            train = SpreadingBatches(K, items, device, network, sampling.counts, known)
        else:
            train = HidingBatches(K, items, device, network, sampling.counts, known.width)
        return train, Batches(K, self.rank, self.split.validation, device, network)

    def predicted(self, model: Predictor, K: Complex, device: torch.device) -> Array:
        """A row for each of ``truth``."""
        return model.run(K, device)

    def guesses(self, metric: Metric) -> dict[str, Array]:
        """The predictions of the baselines that have no network, each with a row for each of ``truth``."""
        guess = self.task.constant(self.truth[self.typical(self.split)], metric)
        guesses = {"constant": np.broadcast_to(guess, (len(self.truth), *guess.shape))}
        if isinstance(self.task, Link) or not self.on_nodes_of_one:
            return guesses
        K = self.graph if any(self.graph.counts[1:]) else self.data.complex  # points are joined by their lifting
        if not any(K.counts[1:]):
            return guesses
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


def study_of_labels(data: Dataset, wanted: Settings, request: Request, encoded: Encoded) -> Study:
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
    trial = Trial if shots is None else FewShotTrial
    typical = truth[trial.typical(planned.splits[0])]
    metrics = [_metric(asked, data, task.default_metric(typical), task, truth, planned.splits)]
    notes = [*_doubts(data, task, guessed=kind is None), *planned.notes]
    if isinstance(task, Classification):
        task, counts = task.scored_by(metrics[0]), np.unique(typical, return_counts=True)[1]
        if counts.max() > UNEVEN * counts.min() or task.default_metric(typical) != "accuracy":
            notes.append(_on_imbalance(counts, task, metrics[0]))
            metrics += [METRICS["balanced_accuracy"]] * (metrics[0].name == "accuracy")
    enrichment, enriched = enrich(data, wanted.architecture, request.lift, wanted.encodings, encoded)
    trials = [trial(enriched, enrichment, task, truth, split, target.rank, data.complex) for split in planned.splits]
    count = f" ({task.outputs} classes)" if isinstance(task, Classification) else ""
    title = f"{enriched.level(target.rank)} {task.kind} of {target.name!r}{count}"
    return Study(title, planned._replace(notes=tuple(notes)), metrics, trials.__getitem__)


def _metric(asked: str | None, data: Dataset, default: str, task: Task, truth: Array, splits: list[Split]) -> Metric:
    fitting = metrics_for(classes=isinstance(task, Classification))
    uniform = any(np.ptp(truth[part]) == 0 for split in splits for part in split[1:])
    usual = data.metric if data.metric in fitting else default
    metric = metric_named(asked or ("accuracy" if uniform and usual in NEED_VARIETY else usual), task.kind, fitting)
    if uniform and metric.name in NEED_VARIETY:
        raise InputError(
            f"{metric.name} is undefined, because a validation or test part has one target value throughout. "
            "Use larger parts, or another --metric."
        )
    return metric


def _on_imbalance(counts: Indices, task: Classification, metric: Metric) -> str:
    low, high = (f"{count / counts.sum():.2%}" for count in (counts.min(), counts.max()))
    found = f"The classes are unbalanced, with shares from {low} to {high}."
    if task.balance:
        return f"{found} To suit {metric.name}, predictions and probabilities are shifted towards the rare ones."
    return f"{found} The prediction is the likeliest class; --metric balanced_accuracy favours rare ones."


def _doubts(data: Dataset, task: Task, guessed: bool) -> Iterator[str]:
    target = data.target
    assert target is not None
    whole = target.numbers is not None and not (target.numbers[target.known] % 1).any()
    if guessed and whole and target.categorical is None and task.outputs != 2:
        yield f"The target holds whole numbers, taken for {task.kind}; --task changes that."
