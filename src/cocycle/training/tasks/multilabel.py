"""Any number of labels for each item: a column that lists them, or a column of 0 and 1 for each."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from cocycle.data import Target
from cocycle.errors import InputError, TooLarge
from cocycle.training.metrics import METRICS, REGRESSION, Array, Metric, as_two_classes, by_name, macro_average, spelt
from cocycle.training.tasks.base import Naming, Task
from cocycle.training.tasks.calibration import calibration

MAX_LABELS, MAX_ENTRIES = 10_000, 2**30
THRESHOLD = 0.5


@dataclass(frozen=True)
class Multilabel(Task):
    """Binary cross-entropy, summed over the labels. The truth has a column for each: 0, 1, or NaN where unknown.

    ``separator`` joins the labels of a column that lists them, and is None where each has a column of its own.
    The probabilities are ``sigmoid(logits / temperature + bias)``, as calibrated on the validation part. A label is
    predicted where its probability exceeds its own of the ``thresholds``, or else one half.
    """

    labels: tuple[str, ...]
    separator: str | None = None
    thresholds: tuple[float, ...] = ()
    temperature: float = 1.0
    bias: tuple[float, ...] = ()

    kind = "multilabel"
    propagates = True

    @classmethod
    def suits(cls, target: Target, metric: str | None) -> bool:
        binary = bool(target.parts) and all(_is_binary(part) and part.categorical is not False for part in target.parts)
        return target.separator is not None or (binary and spelt(metric or "") not in by_name(REGRESSION))

    @classmethod
    def for_target(cls, target: Target, metric: str | None) -> Self:
        if target.separator is None:
            parts = target.singles
            if other := next((part.name for part in parts if not _is_binary(part)), None):
                raise InputError(
                    f"A multi-label target is a column of 0 and 1 for each label, but {other!r} holds other values. "
                    'If it lists labels, as in a;b, say so with `multilabel=";"`.'
                )
            return cls(tuple(part.name for part in parts))
        labels = target.classes
        if not labels:
            raise InputError(f"The target {target.name!r} lists no label in any row, so there is nothing to learn.")
        if len(labels) > MAX_LABELS or len(labels) * len(target.labels) > MAX_ENTRIES:
            raise TooLarge(
                f"{target.name!r} has {len(labels):,} labels for {len(target.labels):,} items. The limits are "
                f"{MAX_LABELS:,} labels, and {MAX_ENTRIES:,} labels × items. Leave out the rare ones."
            )
        return cls(labels, target.separator)

    @property
    def outputs(self) -> int:
        return len(self.labels)

    def truth(self, target: Target) -> Array:
        if self.separator is None:
            return np.stack([_values(part) for part in target.singles], axis=1)
        truth, listed = np.zeros((len(target.labels), self.outputs), np.float32), target.labels.explode().dropna()
        truth[listed.index, pd.Index(self.labels).get_indexer(listed)] = 1
        truth[~target.known] = np.nan
        return truth

    def fit(self, truth: Array, metric: Metric) -> Self:
        """For balanced accuracy, a label is best predicted wherever it is likelier than usual."""
        if metric.name != "balanced_accuracy":
            return self
        shares = self.constant(truth, metric)
        return replace(self, thresholds=tuple(np.where((shares > 0) & (shares < 1), shares, THRESHOLD).tolist()))

    def calibrated(self, predicted: Array, truth: Array, metric: Metric) -> Self:
        logits = np.log(predicted.clip(1e-16)) - np.log((1 - predicted).clip(1e-16))
        temperature, bias = calibration(logits, truth.astype(float), partial(np.logaddexp, 0), True)
        task = replace(self, temperature=temperature, bias=bias)
        return task.deciding(task.decode(torch.from_numpy(logits)), truth, metric)

    def deciding(self, predicted: Array, truth: Array, metric: Metric) -> Self:
        if metric.name == "f1":
            return replace(self, thresholds=tuple(map(_f1_threshold, predicted.T)))
        if metric.name == "micro_f1":
            return replace(self, thresholds=(_f1_threshold(predicted.ravel()),) * self.outputs)
        if metric.name == "balanced_accuracy":
            return replace(self, thresholds=tuple(predicted.mean(0).tolist()))
        return self

    def loss(self, output: Tensor, encoded: Tensor) -> Tensor:
        known = encoded.isfinite().to(output.dtype)
        total = torch.nn.functional.binary_cross_entropy_with_logits(
            output, encoded.nan_to_num(), known, reduction="sum"
        )
        return total / len(output)

    def decode(self, output: Tensor) -> Array:
        logits = output.cpu().double() / self.temperature
        return (logits + logits.new_tensor(self.bias or 0)).sigmoid().numpy()

    def decide(self, predicted: Array) -> Array:
        """Whether each item is predicted to have each label."""
        return predicted > np.array(self.thresholds or THRESHOLD)

    def columns(self, predicted: Array) -> dict[str, Any]:
        chosen = self.decide(predicted)
        probabilities = {f"p_{label}": p for label, p in zip(self.labels, predicted.T, strict=True)}
        if self.separator is not None:
            return {"prediction": [self.separator.join(compress(self.labels, row)) for row in chosen]} | probabilities
        return {f"prediction_{n}": y.astype(int) for n, y in zip(self.labels, chosen.T, strict=True)} | probabilities

    def strata(self, truth: Array) -> Array:
        """Each item's rarest label, so that every part gets its share of the rare ones."""
        present = (truth == 1)[:, np.argsort((truth == 1).sum(0), kind="stable")]
        return np.where(present.any(1), present.argmax(1), self.outputs)

    @property
    def metrics(self) -> Mapping[str, Metric]:
        binary = [
            METRICS[name] for name in ("roc_auc", "average_precision", "accuracy", "balanced_accuracy", "log_loss")
        ]
        f1 = Metric("f1", lambda chosen, truth: _f1(chosen[:, 1] == 1, truth), of_decisions=True)
        micro = Metric("micro_f1", _f1, of_decisions=True).deciding(self.decide)
        return by_name([*map(self._macro, (*binary, f1)), micro])

    @property
    def loss_metric(self) -> Metric:
        return Metric("log_loss", _log_loss, higher_is_better=False)

    def other_metrics(self, truth: Array, metric: Metric) -> list[Metric]:
        return [self.metrics[name] for name in ("average_precision", "micro_f1") if name != metric.name]

    def constant(self, truth: Array, metric: Metric) -> Array:
        return np.nansum(truth, axis=0, dtype=float) / np.maximum(np.isfinite(truth).sum(0), 1)

    def matched(self, target: Target) -> Target:
        if self.separator is None or target.separator is None:
            if self.separator is not None or self.for_target(target, None).separator is not None:
                raise InputError(f"Read {target.name!r} as in training, with `multilabel={self.separator!r}`.")
            return target
        known = {label.lower(): label for label in self.labels} | {label: label for label in self.labels}

        def own(labels: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(filter(None, (known.get(label) or known.get(label.lower()) for label in labels)))

        return replace(target, labels=target.labels.map(own, "ignore"))

    def as_inputs(self, encoded: Tensor) -> Tensor:
        """The labels, and then whether they are known: all at once for a list, and otherwise one by one."""
        known = encoded.isfinite() if self.separator is None else encoded[:, :1].isfinite()
        return torch.cat([encoded.nan_to_num(), known], dim=1)

    def label_weight(self, inputs: Tensor) -> Tensor:
        known = inputs[:, self.outputs :]
        return known.repeat(1, 2) if self.separator is None else known

    def scale_propagated(self, means: Tensor) -> Tensor:
        """A rare label's mean is close to 0 everywhere, so it is standardised over the nodes, with a short tail."""
        shares, known = means[:, : self.outputs], means[:, self.outputs :]
        spread, centre = torch.std_mean(shares, dim=0, correction=0)
        return torch.cat([((shares - centre) / spread.clamp(min=1e-6)).asinh(), known], dim=1)

    def from_inputs(self, means: Tensor) -> Tensor:
        return means[:, : self.outputs].clamp(0, 1).logit()

    def describe(self) -> str:
        return "multi-label classification"

    def prediction_plots(self, predicted: Array, truth: Array, naming: Naming) -> list[Any]:
        from cocycle.report import predictions

        return predictions.of_labels(predicted, truth, self.labels, naming, self.decide(predicted))

    def _macro(self, metric: Metric) -> Metric:
        def select(column: int, predicted: Array, truth: Array) -> tuple[Array, Array]:
            own, threshold = predicted[:, column], self.thresholds[column] if self.thresholds else THRESHOLD
            return as_two_classes((own > threshold) * 1.0 if metric.of_decisions else own), truth.astype(np.int64)

        return macro_average({label: metric.of_column(k, partial(select, k)) for k, label in enumerate(self.labels)})


def _values(target: Target) -> Array:
    """True and false count as 1 and 0, and any other text as neither."""
    if target.numbers is not None:
        return target.numbers
    words = target.labels.astype("string").str.lower().map({"true": 1.0, "false": 0.0})
    return words.to_numpy(float, na_value=np.nan)


def _is_binary(target: Target) -> bool:
    return bool(np.isin(_values(target)[target.known], (0, 1)).all())


def _f1_threshold(probabilities: Array) -> float:
    """Half the best F1 that calibrated probabilities promise (Lipton et al., 2014). A few labels cannot mislead it."""
    found = np.sort(probabilities)[::-1].cumsum()
    return float((found / (np.arange(1, len(found) + 1) + found[-1])).max())


def _f1(chosen: Array, truth: Array) -> float:
    chosen, true = chosen & np.isfinite(truth), truth == 1
    return 2 * (chosen & true).sum() / max(chosen.sum() + true.sum(), 1)


def _log_loss(probabilities: Array, truth: Array) -> float:
    likelihoods = np.where(truth == 1, probabilities, 1 - probabilities)[np.isfinite(truth)]
    return -np.log(np.maximum(likelihoods, 1e-300)).mean()
