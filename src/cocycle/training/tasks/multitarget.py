"""Several targets at once, each of classes or of numbers, and each with its own gaps."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from cocycle.data import Target
from cocycle.errors import InputError
from cocycle.training.features.preprocessor import Preprocessor
from cocycle.training.metrics import METRICS, Array, Metric, macro_average, spelt
from cocycle.training.network import Shapes
from cocycle.training.tasks.base import Naming, Task
from cocycle.training.tasks.classification import Classification
from cocycle.training.tasks.fold import Fold
from cocycle.training.tasks.regression import Regression

MOST_PLOTTED = 6

Part = Classification | Regression


@dataclass(frozen=True)
class Multitarget(Task):
    """One network for all the targets, trained on the sum of their losses.

    The truth has a column for each target, with NaN in its gaps. Their outputs and predictions stand side by side.
    """

    names: tuple[str, ...]
    parts: tuple[Part, ...]

    kind = "multitarget"
    propagates = True

    @classmethod
    def suits(cls, target: Target, metric: str | None) -> bool:
        return bool(target.parts)

    @classmethod
    def for_target(cls, target: Target, metric: str | None) -> Self:
        return cls.of(target.singles, None, metric)

    @classmethod
    def of(cls, targets: Sequence[Target], kind: Any, metric: str | None = None) -> Self:
        """Without a ``kind`` for all, each target has the one that it suggests.

        A metric of regression makes numbers of whole-numbered classes only if no other target could take it.
        """
        deciding = metric if all(Classification.suits(target, None) for target in targets) else None

        def part(target: Target) -> Part:
            classes = target.numbers is None or Classification.suits(target, deciding)
            return (kind or (Classification if classes else Regression)).for_target(target, metric)

        return cls(tuple(target.name for target in targets), tuple(map(part, targets)))

    @property
    def outputs(self) -> int:
        return sum(part.outputs for part in self.parts)

    def truth(self, target: Target) -> Array:
        pairs = zip(self.parts, target.singles, strict=True)
        return np.stack([np.where(own.known, part.truth(own), np.nan) for part, own in pairs], axis=1)

    def fit(self, truth: Array, metric: Metric) -> Self:
        parts = (part.fit(known, metric.per_target[name]) for name, part, known in self._known(truth))
        return replace(self, parts=tuple(parts))

    def calibrated(self, predicted: Array, truth: Array, metric: Metric) -> Self:
        parts = []
        for k, (name, part) in enumerate(zip(self.names, self.parts, strict=True)):
            known = np.isfinite(truth[:, k])
            parts.append(part.calibrated(*self._select(k, predicted[known], truth[known, k]), metric.per_target[name]))
        return replace(self, parts=tuple(parts))

    def shapes(self, preprocessor: Preprocessor, rank: int | None) -> Shapes:
        return replace(super().shapes(preprocessor, rank), oriented=self.parts[0].shapes(preprocessor, rank).oriented)

    def encode(self, truth: Array) -> Tensor:
        return torch.stack([part.encode(own).float() for part, own in zip(self.parts, truth.T, strict=True)], dim=1)

    def loss(self, output: Tensor, encoded: Tensor) -> Tensor:
        triples = zip(self.parts, self._outputs(output), encoded.nan_to_num().T, strict=True)
        losses = torch.stack([part.loss(own, truth, reduction="none") for part, own, truth in triples], dim=1)
        return losses.where(encoded.isfinite(), 0).sum() / len(output)

    def decode(self, output: Tensor) -> Array:
        return np.column_stack([part.decode(own) for part, own in zip(self.parts, self._outputs(output), strict=True)])

    def columns(self, predicted: Array) -> dict[str, Any]:
        """``prediction_TARGET``, and ``p_TARGET_CLASS`` for classes."""
        columns = {}
        for k, (name, part) in enumerate(zip(self.names, self.parts, strict=True)):
            for key, values in part.columns(self._predicted(k, predicted)).items():
                title = f"prediction_{name}" if key == "prediction" else f"p_{name}{key.removeprefix('p')}"
                if title in columns:
                    raise InputError(f"Two targets would both write the column {title!r}. Rename the target {name!r}.")
                columns[title] = values
        return columns

    def strata(self, truth: Array) -> Array | None:
        """The classes of the first target that has any."""
        return next((np.nan_to_num(truth[:, k], nan=-1) for k, part in enumerate(self.parts) if part.num_classes), None)

    @property
    def metrics(self) -> Mapping[str, Metric]:
        """A metric goes to the targets that it fits. The others get accuracy or r2, whose scales suit a mean."""
        found = {}
        for name in dict.fromkeys(name for part in self.parts for name in part.metrics):
            own = [part.metrics.get(name) or METRICS["accuracy" if part.num_classes else "r2"] for part in self.parts]
            if len({metric.higher_is_better for metric in own}) == 1:
                found[name] = self._mean(own)
        return found

    @property
    def loss_metric(self) -> Metric:
        """Numbers count in standard deviations, as in training."""

        def standardised(scale: float) -> Metric:
            return replace(METRICS["mse"], function=lambda values, truth: METRICS["mse"](values, truth) / scale**2)

        return self._mean([standardised(p.scale) if isinstance(p, Regression) else p.loss_metric for p in self.parts])

    def default_metric(self, truth: Array) -> str:
        """The errors of numbers in different units cannot be averaged, so those are scored by r2."""
        usual = {part.default_metric(known) for _, part, known in self._known(truth) if part.num_classes}
        if usual == {"accuracy"}:
            return "accuracy"
        if not usual:
            return "r2"
        return "balanced_accuracy" if "balanced_accuracy" in usual else "roc_auc"

    def metric(self, name: str) -> Metric:
        if spelt(name) not in self.metrics and any(spelt(name) in part.metrics for part in self.parts):
            raise InputError(
                f"The targets are both classes and numbers, and a mean of their scores needs higher to be better for "
                f"all, unlike {name}. Choose one of: {', '.join(self.metrics)}."
            )
        return super().metric(name)

    def constant(self, truth: Array, metric: Metric) -> Array:
        return np.hstack([part.constant(known, metric.per_target[name]) for name, part, known in self._known(truth)])

    def matched(self, target: Target) -> Target:
        return Target.joint([part.matched(own) for part, own in zip(self.parts, target.singles, strict=True)])

    def as_inputs(self, encoded: Tensor) -> Tensor:
        pairs = zip(self.parts, encoded.T, strict=True)
        return torch.cat([part.as_inputs(own.nan_to_num()) * own.isfinite()[:, None] for part, own in pairs], dim=1)

    def label_weight(self, inputs: Tensor) -> Tensor:
        return self._on_inputs(inputs, lambda part, own: part.label_weight(own).expand_as(own))

    def from_inputs(self, means: Tensor) -> Tensor:
        return self._on_inputs(means, lambda part, own: part.from_inputs(own))

    def describe(self) -> str:
        return " and ".join(dict.fromkeys(part.kind for part in self.parts))

    def notes(self, fold: Fold, guessed: bool) -> list[str]:
        if len({part.kind for part in self.parts}) == 1:
            return []
        classes = ", ".join(repr(name) for name, part in zip(self.names, self.parts, strict=True) if part.num_classes)
        return [f"These targets are taken for classes, and the others for numbers: {classes}."]

    def prediction_plots(self, predicted: Array, truth: Array, naming: Naming) -> list[Any]:
        blocks: list[Any] = []
        for k, (name, part) in enumerate(zip(self.names[:MOST_PLOTTED], self.parts, strict=False)):
            if len(rows := np.flatnonzero(np.isfinite(truth[:, k]))):
                own, true = self._select(k, predicted[rows], truth[rows, k])
                blocks += [f"The target {name!r}:", *part.prediction_plots(own, true, partial(_name, naming, rows))]
        return blocks

    def target_plots(self, target: Target) -> list[Any]:
        pairs = zip(self.parts[:MOST_PLOTTED], target.singles, strict=False)
        return [plot for part, own in pairs for plot in part.target_plots(own)]

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Self:
        parts = ((Classification if "classes" in part else Regression).from_dict(part) for part in fields["parts"])
        return cls(tuple(fields["names"]), tuple(parts))

    def _known(self, truth: Array) -> Iterator[tuple[str, Part, Array]]:
        """Each target, with the truth of the items that have it."""
        for name, part, column in zip(self.names, self.parts, truth.T, strict=True):
            if not len(known := column[np.isfinite(column)]):
                raise InputError(f"No training item has the target {name!r}. Label more of them, or leave it out.")
            yield name, part, known.astype(np.int64) if part.num_classes else known

    def _outputs(self, output: Tensor) -> Sequence[Tensor]:
        return output.split([part.outputs for part in self.parts], dim=1)

    def _predicted(self, k: int, predicted: Array) -> Array:
        start, classes = sum(part.outputs for part in self.parts[:k]), self.parts[k].num_classes
        return predicted[:, start : start + classes] if classes else predicted[:, start]

    def _select(self, k: int, predicted: Array, known: Array) -> tuple[Array, Array]:
        return self._predicted(k, predicted), known.astype(np.int64) if self.parts[k].num_classes else known

    def _mean(self, metrics: Sequence[Metric]) -> Metric:
        own = (metric.of_column(k, partial(self._select, k)) for k, metric in enumerate(metrics))
        return macro_average(dict(zip(self.names, own, strict=True)))

    def _on_inputs(self, inputs: Tensor, function: Callable[[Part, Tensor], Tensor]) -> Tensor:
        columns = inputs.split([part.num_classes or 2 for part in self.parts], dim=1)
        return torch.cat(list(map(function, self.parts, columns)), dim=1)


def _name(naming: Naming, rows: Array, items: Array) -> list[Sequence[object]]:
    return naming(rows[items])
