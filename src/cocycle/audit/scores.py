"""The model's score beside those of its interventions and baselines, each gap with an interval."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from cocycle.audit.held_out import HeldOut
from cocycle.audit.ridge import ridge
from cocycle.ops.pattern import Indices, offsets, ranges
from cocycle.training.metrics import Array, Metric
from cocycle.training.task import Classification, Task

RESAMPLES = 400
FEW_UNITS = 5  # a bootstrap of fewer says nothing


def baselines(task: Task, metric: Metric, truth: Array, degrees: Array, held: HeldOut) -> dict[str, Array]:
    """The predictions of the best constant and of the degree ridge. Only those of the held-out items are filled in."""
    classes = task.outputs if isinstance(task, Classification) else None
    constant, shortcut = np.zeros((2, len(truth), *([classes] if classes else [])))
    for seen, asked in held.folds:
        constant[asked] = task.constant(truth[seen], metric)
        shortcut[asked] = ridge(degrees[seen], truth[seen], degrees[asked], classes)
    return {"ridge": shortcut, "constant": constant}


def compared(
    predictions: Mapping[str, Array], metric: Metric, truth: Array, items: Indices, owners: Indices
) -> dict[str, dict[str, Any]]:
    """Each ``score``, the ``lead`` of the first over it, and that lead's 95% ``interval``.

    The bootstrap is paired, and draws whole complexes if there are enough. It covers the choice of
    test items, not that of the training seed.
    """
    sizes = np.unique(owners[items], return_counts=True)[1]
    sizes = sizes if len(sizes) >= FEW_UNITS else np.ones(len(items), np.int64)
    starts, rng = offsets(sizes)[:-1], np.random.default_rng(0)

    def scores(chosen: Indices) -> list[float]:
        return [metric(predicted[chosen], truth[chosen]) for predicted in predictions.values()]

    def resample() -> Indices:
        drawn = rng.integers(len(sizes), size=len(sizes))
        return items[ranges(starts[drawn], sizes[drawn])]

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # a resample of one class has no ROC curve
        found = np.array([scores(items), *(scores(resample()) for _ in range(RESAMPLES))])
        leads = (found[:, :1] - found) * metric.merit(1.0)
        intervals = np.nanquantile(np.where(np.isfinite(leads), leads, np.nan)[1:], [0.025, 0.975], axis=0).T
    enough = len(sizes) >= FEW_UNITS
    return {
        name: {"score": score, "lead": lead, "interval": interval if enough and np.isfinite(interval).all() else None}
        for name, score, lead, interval in zip(
            predictions, found[0].tolist(), leads[0].tolist(), intervals.tolist(), strict=True
        )
    }
