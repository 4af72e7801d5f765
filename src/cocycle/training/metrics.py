"""Scores of predictions: class probabilities against class numbers, or values against values.

Each is computed over all the items at once, never averaged over mini-batches. They are written here because importing
scikit-learn's would add over a second to every command.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass(frozen=True)
class Metric:
    """A score, given by ``function(predicted, truth)``.

    Attributes
    ----------
    needs_variety
        Whether it is undefined, and so NaN, where all the true values are the same.
    per_target
        For a mean over several targets or labels, the metric of each.
    of_decisions
        Whether it reads only which class is chosen, and not how probable that is.
    """

    name: str
    function: Callable[[Array, Array], float]
    higher_is_better: bool = True
    needs_variety: bool = False
    per_target: Mapping[str, "Metric"] = field(default_factory=dict)
    of_decisions: bool = False

    def __call__(self, predicted: Array, truth: Array) -> float:
        if len(truth) == 0 or (self.needs_variety and not self.per_target and np.ptp(truth) == 0):
            return math.nan
        return float(self.function(predicted, truth))

    def signed(self, score: float) -> float:
        """The score, with its sign changed if lower is better."""
        return score if self.higher_is_better else -score

    def deciding(self, rule: Callable[[Array], Array]) -> "Metric":
        """This metric where the chosen class is the largest of ``rule(probabilities)``."""
        if not self.of_decisions:
            return self
        return replace(self, function=lambda predicted, truth: self.function(rule(predicted), truth))

    def of_column(self, column: int, select: Callable[[Array, Array], tuple[Array, Array]]) -> "Metric":
        """This metric on the items whose truth in one column is known, as ``select`` takes them from the tables."""

        def score(predicted: Array, truth: Array) -> float:
            known = ~np.isnan(truth[:, column])
            own, true = select(predicted, truth[known, column])
            return self(own[known], true)

        return Metric(self.name, score, self.higher_is_better)


def macro_average(per_target: Mapping[str, Metric]) -> Metric:
    """The mean over those targets for which their metric is defined."""

    def score(predicted: Array, truth: Array) -> float:
        defined = [value for metric in per_target.values() if not math.isnan(value := metric(predicted, truth))]
        return float(np.mean(defined)) if defined else math.nan

    name = " and ".join(dict.fromkeys(metric.name for metric in per_target.values()))
    return Metric(name, score, next(iter(per_target.values())).higher_is_better, True, per_target)


def by_name(metrics: Iterable[Metric]) -> dict[str, Metric]:
    return {metric.name: metric for metric in metrics}


def spelt(name: str) -> str:
    """The usual name of a metric.

    >>> spelt("AUC"), spelt("log-loss")
    ('roc_auc', 'log_loss')
    """
    name = name.lower().replace("-", "_")
    return {"auc": "roc_auc", "ap": "average_precision", "miou": "iou"}.get(name, name)


def as_two_classes(probability: Array) -> Array:
    return np.stack([1 - probability, probability], axis=1)


def _class_counts(probabilities: Array, truth: Array) -> list[Array]:
    """For each class, how often it was rightly chosen, was chosen, and was true."""
    chosen = probabilities.argmax(1)
    return [np.bincount(some, minlength=probabilities.shape[1]) for some in (truth[chosen == truth], chosen, truth)]


def _balanced_accuracy(probabilities: Array, truth: Array) -> float:
    right, _, true = _class_counts(probabilities, truth)
    return float(np.mean(right[true > 0] / true[true > 0]))


def _macro_f1(probabilities: Array, truth: Array) -> float:
    right, chosen, true = _class_counts(probabilities, truth)
    seen = chosen + true > 0
    return (2 * right[seen] / (chosen + true)[seen]).mean()


def _mean_iou(probabilities: Array, truth: Array) -> float:
    right, chosen, true = _class_counts(probabilities, truth)
    seen = chosen + true > 0
    return (right[seen] / (chosen + true - right)[seen]).mean()


def _ranking(area: Callable[[Array, Array], float], probabilities: Array, truth: Array) -> float:
    """With more than two classes, the mean of each present class against the rest. ``area`` gets sorted scores."""
    classes = [1] if probabilities.shape[1] == 2 else np.unique(truth)
    areas = [area(np.sort(probabilities[truth == c, c]), np.sort(probabilities[truth != c, c])) for c in classes]
    return float(np.mean(areas))


def _roc_auc(own: Array, others: Array) -> float:
    beaten = np.searchsorted(others, own, "left") + np.searchsorted(others, own, "right")
    return beaten.mean() / (2 * len(others))


def _average_precision(own: Array, others: Array) -> float:
    right, wrong = (len(scores) - np.searchsorted(scores, own) for scores in (own, others))
    return float(np.mean(right / (right + wrong)))


def _log_loss(probabilities: Array, truth: Array) -> float:
    return -float(np.mean(np.log(np.maximum(probabilities[np.arange(len(truth)), truth], 1e-300))))


def _mse(values: Array, truth: Array) -> float:
    return ((values - truth) ** 2).mean()


CLASSIFICATION = (
    Metric("accuracy", lambda probabilities, truth: np.mean(probabilities.argmax(1) == truth), of_decisions=True),
    Metric("balanced_accuracy", _balanced_accuracy, of_decisions=True),
    Metric("f1", _macro_f1, of_decisions=True),
    Metric("iou", _mean_iou, of_decisions=True),
    Metric("roc_auc", partial(_ranking, _roc_auc), needs_variety=True),
    Metric("average_precision", partial(_ranking, _average_precision), needs_variety=True),
    Metric("log_loss", _log_loss, higher_is_better=False),
)
REGRESSION = (
    Metric("rmse", lambda values, truth: _mse(values, truth) ** 0.5, higher_is_better=False),
    Metric("mse", _mse, higher_is_better=False),
    Metric("mae", lambda values, truth: np.mean(abs(values - truth)), higher_is_better=False),
    Metric("r2", lambda values, truth: 1 - _mse(values, truth) / truth.var(), needs_variety=True),
)
METRICS = by_name(CLASSIFICATION + REGRESSION)
