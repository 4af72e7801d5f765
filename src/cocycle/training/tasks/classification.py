"""One class for each item."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from cocycle.data import Target
from cocycle.errors import InputError
from cocycle.training.metrics import CLASSIFICATION, METRICS, REGRESSION, Array, Metric, by_name, spelt
from cocycle.training.tasks.base import Naming, Task
from cocycle.training.tasks.calibration import calibration
from cocycle.training.tasks.fold import Fold

MAX_CLASSES = 10_000
DOMINANT = 0.7  # if one class has more than this share, accuracy says little
DWARFED, FEWEST_JUDGED = 200, 5  # or if it is this many times as common as another that is no mere stray
UNEVEN = 10  # classes are called unbalanced, at the latest, when one is this many times as common as another
BALANCE = {"balanced_accuracy": 1.0, "f1": 0.5}


@dataclass(frozen=True)
class Classification(Task):
    """The probabilities are ``softmax(logits / temperature + bias)``, as calibrated on the validation part.

    The prediction is the likeliest class, unless there is a ``balance``. Then it is the largest of
    ``logits − balance · log(counts)``, with the classes' training counts. At 1 that is the best choice for balanced
    accuracy (logit adjustment; Menon et al., 2021).
    """

    classes: tuple[Any, ...]
    balance: float = 0.0
    counts: tuple[int, ...] = ()
    temperature: float = 1.0
    bias: tuple[float, ...] = ()

    kind = "classification"
    propagates = single_valued = True

    @classmethod
    def suits(cls, target: Target, metric: str | None) -> bool:
        if target.categorical is None and metric is not None and spelt(metric) in by_name(REGRESSION):
            return False
        return target.classes is not None

    @classmethod
    def for_target(cls, target: Target, metric: str | None) -> Self:
        if target.oriented:
            raise InputError(
                f"{target.name!r} is a flow, whose sign depends on the direction, so it has no classes; use regression."
            )
        if target.separator is not None:
            raise InputError(f"{target.name!r} lists several labels for an item, not one class. Leave out `task=`.")
        labels, classes = target.labels[target.known], replace(target, categorical=True).classes or ()
        if not 2 <= len(classes) <= MAX_CLASSES or len(classes) == len(labels) > 10:
            raise InputError(
                f"The target {target.name!r} has {len(classes):,} distinct values in {len(labels):,} rows, such as "
                f"{classes[0]!r}. Classification needs from 2 to {MAX_CLASSES:,} classes that recur; check `target=`."
            )
        return cls(classes)

    @property
    def outputs(self) -> int:
        return len(self.classes)

    @property
    def num_classes(self) -> int:
        return len(self.classes)

    def truth(self, target: Target) -> Array:
        """The class number of each item, and −1 where it has none."""
        return pd.Index(self.classes, dtype=object).get_indexer(target.labels.astype(object))

    def fit(self, truth: Array, metric: Metric) -> Self:
        if metric.name not in BALANCE:
            return self
        counts = np.bincount(truth, minlength=self.outputs)
        counts = np.where(counts, counts, counts.max())  # no favour to the unseen
        return replace(self, balance=BALANCE[metric.name], counts=tuple(counts.tolist()))

    def calibrated(self, predicted: Array, truth: Array, metric: Metric) -> Self:
        """For accuracy on balanced classes there is no bias, so the decisions stay those that chose the epoch."""
        possible = predicted[np.arange(len(truth)), truth] > 0  # a class that no training item has may be ruled out
        if not possible.any():
            return self
        logits, one_hot = np.log(predicted[possible].clip(1e-300)), truth[possible, None] == np.arange(self.outputs)
        with_bias = {metric.name, self.default_metric(truth)} != {"accuracy"}
        temperature, bias = calibration(
            logits, one_hot * 1.0, partial(np.logaddexp.reduce, axis=1, keepdims=True), with_bias
        )
        return replace(self, temperature=temperature, bias=bias)

    def encode(self, truth: Array) -> Tensor:
        return torch.from_numpy(truth)

    def loss(self, output: Tensor, encoded: Tensor, reduction: str = "mean") -> Tensor:
        return torch.nn.functional.cross_entropy(output, encoded.long(), reduction=reduction)

    def decode(self, output: Tensor) -> Array:
        logits = output.cpu().double() / self.temperature
        return (logits + logits.new_tensor(self.bias or 0)).softmax(1).numpy()

    def decide(self, predicted: Array) -> Array:
        """The number of the class that is predicted for each item."""
        return self._weighted(predicted).argmax(1)

    def columns(self, predicted: Array) -> dict[str, Any]:
        chosen = pd.Series(self.classes).to_numpy()[self.decide(predicted)]
        return {"prediction": chosen} | {f"p_{name}": p for name, p in zip(self.classes, predicted.T, strict=True)}

    def strata(self, truth: Array) -> Array:
        return truth

    @property
    def metrics(self) -> Mapping[str, Metric]:
        return by_name(metric.deciding(self._weighted) for metric in CLASSIFICATION)

    @property
    def loss_metric(self) -> Metric:
        return METRICS["log_loss"]

    def default_metric(self, truth: Array) -> str:
        counts = np.bincount(truth)
        dwarfed = (counts >= FEWEST_JUDGED) & (DWARFED * counts < counts.max())
        if DOMINANT < counts.max() / len(truth) < 1 or dwarfed.any():
            return "roc_auc" if self.outputs == 2 else "balanced_accuracy"
        return "accuracy"

    def other_metrics(self, truth: Array, metric: Metric) -> list[Metric]:
        if metric.name == "iou":
            return [self.metrics["accuracy"]]
        return [self.metrics["balanced_accuracy"]] if metric.name == "accuracy" and self._unbalanced(truth) else []

    def constant(self, truth: Array, metric: Metric) -> Array:
        return np.bincount(truth, minlength=self.outputs) / len(truth)

    def matched(self, target: Target) -> Target:
        """By name, since one file may hold as text what another holds as numbers.

        Case counts only in a column that is ``categorical``, and among classes that differ in nothing else.
        """
        codes, names = pd.factorize(target.labels)
        spell = partial(_name, keep_case=bool(target.categorical))
        exact, spellings = set(self.classes), Counter(map(spell, self.classes))
        known = {name: label for label in self.classes if spellings[name := spell(label)] == 1}
        found = pd.Series(
            [*(label if label in exact else known.get(spell(label)) for label in names), None], dtype=object
        )
        return replace(target, labels=found[codes % len(found)].reset_index(drop=True))

    def as_inputs(self, encoded: Tensor) -> Tensor:
        return torch.zeros(len(encoded), self.outputs, dtype=torch.float32).scatter_(1, encoded.long()[:, None], 1)

    def label_weight(self, inputs: Tensor) -> Tensor:
        return inputs.sum(1, keepdim=True)

    def from_inputs(self, means: Tensor) -> Tensor:
        return means.log()

    def notes(self, fold: Fold, guessed: bool) -> list[str]:
        notes = whole_number_notes(self, fold.data.targets[0]) if guessed and self.outputs > 2 else []
        if not self._unbalanced(fold.typical):
            return notes
        counts = np.unique(fold.typical, return_counts=True)[1]
        low, high = (f"{count / counts.sum():.2%}" for count in (counts.min(), counts.max()))
        remedy = 'The prediction is the likeliest class; `metric="balanced_accuracy"` favours rare ones.'
        if self.balance:
            remedy = (
                f"To suit {fold.metric.name}, the prediction favours the rare ones more than their probabilities do."
            )
        return [*notes, f"The classes are unbalanced, with shares from {low} to {high}. {remedy}"]

    def prediction_plots(self, predicted: Array, truth: Array, naming: Naming) -> list[Any]:
        from cocycle.report import predictions

        return predictions.of_classes(predicted, truth, list(map(str, self.classes)), naming, self.decide(predicted))

    def target_plots(self, target: Target) -> list[Any]:
        from cocycle.report import distributions

        sizes = np.bincount(self.truth(target)[target.known], minlength=self.outputs)
        return [distributions.class_sizes(dict(zip(map(str, self.classes), sizes, strict=True)))]

    def _weighted(self, predicted: Array) -> Array:
        """The decision rule, as a weight on each class's probability."""
        if not self.counts:
            return predicted
        penalties = self.balance * np.log(self.counts) / self.temperature + np.array(self.bias or 0)
        return predicted * np.exp(penalties.min() - penalties)

    def _unbalanced(self, truth: Array) -> bool:
        counts = np.unique(truth, return_counts=True)[1]
        return bool(counts.max() > UNEVEN * counts.min()) or self.default_metric(truth) != "accuracy"


def _name(label: Any, keep_case: bool) -> str:
    text = str(label).removesuffix(".0")
    return text if keep_case and text.lower() not in ("true", "false") else text.lower()


def whole_number_notes(task: Task, target: Target) -> list[str]:
    """Whole numbers may be classes or counts, so the guess is named."""
    if target.categorical is not None or target.numbers is None or (target.numbers[target.known] % 1).any():
        return []
    return [f"The target {target.name!r} holds whole numbers, taken for {task.kind}; `task=` changes that."]
