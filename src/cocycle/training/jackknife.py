"""How far a difference between two models' scores may be owed to the choice of test items, and to the runs."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from cocycle.training.metrics import Array

GROUPS = 20


def groups_of(identities: Array, count: int) -> Array:
    """An item's group follows from its identity, a whole number, and so is the same in every run."""
    return pd.util.hash_array(np.asarray(identities, np.int64)) % count


def left_out_scores(
    metric: Callable[[Array, Array], float], predicted: Array, truth: Array, identities: Array
) -> list[float]:
    """The score of the test items, without each group of them in turn."""
    groups = groups_of(identities, GROUPS)
    scores = np.array([metric(predicted[groups != group], truth[groups != group]) for group in range(GROUPS)])
    undefined = np.isnan(scores)  # as is an AUC without its only positive item
    return np.where(undefined, metric(predicted, truth) if undefined.any() else 0, scores).tolist()


def margin(runs: ArrayLike, left_out: ArrayLike) -> float:
    """Half of the 95% interval for the mean of the runs' differences. ``left_out`` has their `left_out_scores`.

    The jackknife over the groups gives the variance that is owed to the items; an item that several runs test counts
    once. To it is added whatever the runs vary by beyond that. Each part has its own Student's quantile.
    """
    runs, left_out = np.asarray(runs), np.asarray(left_out)
    n, groups = left_out.shape
    of_items = (groups - 1) * left_out.mean(axis=0).var()
    expected = (groups - 1) * (left_out - left_out.mean(axis=0)).var(axis=1).sum() / (n - 1) / n
    of_runs = max(runs.var(ddof=1) / n - expected, 0)
    variance = of_items + of_runs
    weighted = stdtrit(groups - 1, 0.975) * of_items + stdtrit(n - 1, 0.975) * of_runs
    return float(weighted / np.sqrt(variance)) if variance else 0.0
