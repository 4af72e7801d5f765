"""Scores of predictions: class probabilities against class numbers, or values against values.

Each is computed over all the items at once, never averaged over batches.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cocycle.errors import choose

Array = NDArray[Any]


@dataclass(frozen=True)
class Metric:
    name: str
    function: Callable[[Array, Array], float]
    for_classes: bool
    higher_is_better: bool

    def __call__(self, predicted: Array, truth: Array) -> float:
        return float(self.function(predicted, truth))

    def merit(self, score: float) -> float:
        """The score, signed so that more is better."""
        return score if self.higher_is_better else -score


def _accuracy(probabilities: Array, truth: Array) -> float:
    return np.mean(probabilities.argmax(1) == truth)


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


METRICS = {
    metric.name: metric
    for metric in (
        Metric("accuracy", _accuracy, for_classes=True, higher_is_better=True),
        Metric("balanced_accuracy", _balanced_accuracy, for_classes=True, higher_is_better=True),
        Metric("f1", _macro_f1, for_classes=True, higher_is_better=True),
        Metric("roc_auc", partial(_ranking, _roc_auc), for_classes=True, higher_is_better=True),
        Metric("average_precision", partial(_ranking, _average_precision), for_classes=True, higher_is_better=True),
        Metric("log_loss", _log_loss, for_classes=True, higher_is_better=False),
        Metric("mae", lambda values, truth: np.mean(abs(values - truth)), for_classes=False, higher_is_better=False),
        Metric("mse", _mse, for_classes=False, higher_is_better=False),
        Metric("rmse", lambda values, truth: _mse(values, truth) ** 0.5, for_classes=False, higher_is_better=False),
        Metric(
            "r2", lambda values, truth: 1 - _mse(values, truth) / truth.var(), for_classes=False, higher_is_better=True
        ),
    )
}

_SHORT_NAMES = {"auc": "roc_auc", "ap": "average_precision"}


def metrics_for(classes: bool) -> list[str]:
    """The names of those that score classes, or else numbers."""
    return [name for name, metric in METRICS.items() if metric.for_classes == classes]


def metric_named(name: str, kind: str, fitting: Iterable[str]) -> Metric:
    """One of the metrics that fit a kind of task, however it is spelt."""
    spelt = name.lower().replace("-", "_")
    return choose(f"{kind} metric", _SHORT_NAMES.get(spelt, spelt), {name: METRICS[name] for name in fitting})


NEED_VARIETY = ("roc_auc", "average_precision", "r2")
"""These are undefined on a part whose targets are all the same."""
