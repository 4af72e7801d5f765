"""What is predicted: how labels become a loss, and outputs become predictions."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from jaxtyping import Float, Int
from torch import Tensor

from cocycle import ops
from cocycle.data import Target
from cocycle.errors import InputError
from cocycle.training.metrics import Array, Metric

MAX_CLASSES = 10_000
DOMINANT = 0.7  # if one class has more than this share, accuracy says little
DWARFED, FEWEST_JUDGED = 200, 5  # or if it is this many times as common as another that is no mere stray
BALANCE = {"balanced_accuracy": 1.0, "f1": 0.5}


@dataclass(frozen=True)
class Classification:
    """The probabilities are divided by the classes' training ``counts``, to the power ``balance``, and normalised.

    With 1 they are those of a world where all classes are equally common, whose likeliest class is the best choice
    for balanced accuracy (Menon et al., 2021).
    """

    classes: tuple[Any, ...]
    balance: float = 0.0
    counts: tuple[int, ...] = ()

    kind = "classification"
    own_loss = "log_loss"
    oriented = False

    @property
    def outputs(self) -> int:
        return len(self.classes)

    def truth(self, target: Target) -> Array:
        """The class number of each item, and −1 where it has none."""
        return pd.Index(self.classes, dtype=object).get_indexer(target.labels.astype(object))

    def scored_by(self, metric: Metric) -> Classification:
        return replace(self, balance=BALANCE.get(metric.name, 0.0))

    def fitted(self, truth: Array) -> Classification:
        if not self.balance:
            return self
        counts = np.bincount(truth, minlength=self.outputs)
        return replace(self, counts=tuple(np.where(counts, counts, counts.max()).tolist()))  # no favour to the unseen

    def encode(self, truth: Array) -> Tensor:
        return torch.from_numpy(truth)

    def loss(self, output: Tensor, encoded: Tensor) -> Tensor:
        return torch.nn.functional.cross_entropy(output, encoded)

    def decode(self, output: Tensor) -> Array:
        logits = output.cpu().double()
        if self.counts:
            logits = logits - self.balance * logits.new_tensor(self.counts).log()
        return logits.softmax(1).numpy()

    def constant(self, truth: Array, metric: Metric) -> Array:
        """The best prediction that ignores the input."""
        return np.bincount(truth, minlength=self.outputs) / len(truth)

    def default_metric(self, truth: Array) -> str:
        counts = np.bincount(truth)
        dwarfed = (counts >= FEWEST_JUDGED) & (DWARFED * counts < counts.max())
        if DOMINANT < counts.max() / len(truth) < 1 or dwarfed.any():
            return "roc_auc" if self.outputs == 2 else "balanced_accuracy"
        return "accuracy"

    def columns(self, predicted: Array) -> dict[str, Any]:
        chosen = pd.Series(self.classes).to_numpy()[predicted.argmax(1)]
        return {"prediction": chosen} | {f"p_{name}": p for name, p in zip(self.classes, predicted.T, strict=True)}


@dataclass(frozen=True)
class Regression:
    """The network learns standardised values; predictions and scores are in the user's units."""

    mean: float = 0.0
    scale: float = 1.0
    oriented: bool = False  # a flow changes sign with its cell, so it has no mean to take out

    kind = "regression"
    own_loss = "mse"
    outputs = 1

    def truth(self, target: Target) -> Array:
        assert target.numbers is not None
        return target.numbers

    def fitted(self, truth: Array) -> Regression:
        if self.oriented:
            return replace(self, scale=float(np.sqrt(np.mean(truth**2))) or 1.0)
        return replace(self, mean=float(truth.mean()), scale=float(truth.std()) if np.ptp(truth) else 1.0)

    def encode(self, truth: Array) -> Tensor:
        return torch.from_numpy((truth - self.mean) / self.scale).float()

    def loss(self, output: Tensor, encoded: Tensor) -> Tensor:
        return torch.nn.functional.mse_loss(output[:, 0], encoded)

    def decode(self, output: Tensor) -> Array:
        return output[:, 0].cpu().double().numpy() * self.scale + self.mean

    def constant(self, truth: Array, metric: Metric) -> Array:
        return np.asarray(0.0 if self.oriented else np.median(truth) if metric.name == "mae" else truth.mean())

    def default_metric(self, truth: Array) -> str:
        return "rmse"

    def columns(self, predicted: Array) -> dict[str, Any]:
        return {"prediction": predicted}


@dataclass(frozen=True)
class Link:
    """Whether two nodes are joined. A node has ``width`` outputs that are compared by their cosine, and a bias.

    The logit of a pair is ``sharpness · cosine + both biases``; a cosine alone could give no probability above 0.73.
    """

    width: int
    sharpness: float = 5.0

    kind = "link"
    own_loss = "log_loss"
    oriented = False

    @property
    def outputs(self) -> int:
        return self.width + 1

    def fitted(self, truth: Array) -> Link:
        return self

    def encode(self, truth: Array) -> Tensor:
        return torch.from_numpy(truth).float()

    def factors(self, output: Tensor) -> tuple[Tensor, Tensor]:
        """The vectors whose products, and the biases whose sums, make up the logits."""
        return torch.nn.functional.normalize(output[..., :-1], dim=-1) * self.sharpness**0.5, output[..., -1]

    def logits(self, output: Float[Tensor, "nodes outputs"], pairs: Int[Tensor, "pairs 2"]) -> Float[Tensor, " pairs"]:
        """On CPU, no tensor of pairs × outputs is formed."""
        if not pairs.is_cpu:  # where making a pattern would wait for the device at every step
            vectors, biases = self.factors(output[pairs])
            return (vectors[:, 0] * vectors[:, 1]).sum(1) + biases.sum(1)
        (vectors, biases), (first, second) = self.factors(output), pairs.numpy(force=True).T
        listed = ops.Pattern.uniform(first[:, None], len(output)).transposition  # the pairs, by their first node
        pattern = ops.Pattern(listed.pattern.indptr, second[listed.order], len(output))
        products = ops.pair_dot(pattern, vectors[:, None], vectors[:, None])
        order = listed.pattern.index("columns", output.device)
        return biases.index_select(0, pairs.flatten()).view(-1, 2).sum(1).index_add(0, order, products.flatten())

    def loss(self, logits: Tensor, encoded: Tensor) -> Tensor:
        return torch.nn.functional.binary_cross_entropy_with_logits(logits, encoded)

    def decode(self, logits: Tensor) -> Array:
        return as_two_classes(logits.cpu().double().sigmoid().numpy())

    def constant(self, truth: Array, metric: Metric) -> Array:
        return np.full(2, 0.5)

    def columns(self, predicted: Array) -> dict[str, Any]:
        return {"prediction": predicted[:, 1] > 0.5, "p_link": predicted[:, 1]}


Task = Classification | Regression | Link
TASKS: dict[str, type[Task]] = {task.kind: task for task in (Classification, Regression, Link)}


def as_two_classes(probability: Array) -> Array:
    return np.stack([1 - probability, probability], axis=1)


def task_for(target: Target, kind: str | None = None) -> Classification | Regression:
    """The task that was asked for, or else the one that the labels suggest."""
    if not target.known.any():
        raise InputError(f"The target {target.name!r} is empty in every row, so there is nothing to learn from.")
    classify = _has_classes(target) if kind is None else kind == Classification.kind
    labels = target.labels[target.known]
    if not classify:
        if target.numbers is None:
            raise InputError(f"Regression needs numbers, but {target.name!r} holds text such as {labels.iloc[0]!r}.")
        return Regression(oriented=target.oriented)
    if target.oriented:
        raise InputError(
            f"{target.name!r} is a flow, whose sign depends on the direction, so it has no classes; use regression."
        )
    distinct = labels.drop_duplicates()
    order = distinct.astype(str).to_numpy() if target.numbers is None else target.numbers[distinct.index]
    classes = tuple(distinct.iloc[np.argsort(order)].tolist())
    if not 2 <= len(classes) <= MAX_CLASSES or len(classes) == len(labels) > 10:
        raise InputError(
            f"The target {target.name!r} has {len(classes):,} distinct values in {len(labels):,} rows, such as "
            f"{classes[0]!r}. Classification needs from 2 to {MAX_CLASSES:,} classes that recur; check --target."
        )
    return Classification(classes)


def _has_classes(target: Target) -> bool:
    """Text is classes. So are whole numbers that recur, if they are few, or are codes counted from 0 or 1."""
    if target.categorical is not None or target.numbers is None:
        return target.categorical is not False
    known = target.numbers[target.known]
    values = np.unique(known)
    if (values % 1).any():
        return False
    codes = values[0] in (0, 1) and values[-1] - values[0] < len(values) <= min(200, len(known) / 5)
    return len(values) <= 2 or len(values) <= min(10, len(known) / 2) or bool(codes)
