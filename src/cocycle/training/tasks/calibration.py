"""Fitting a temperature and biases to held-out predictions (Platt, 1999; Guo et al., 2017)."""

from collections.abc import Callable

import numpy as np

from cocycle.training.metrics import Array

MOST_ENTRIES = 2**20  # items × outputs; an even sample of so many is plenty for one number per output
MOST_LOG_TEMPERATURE = 5.0


def calibration(
    logits: Array, truth: Array, normaliser: Callable[[Array], Array], with_bias: bool
) -> tuple[float, tuple[float, ...]]:
    """The likeliest temperature and biases, for probabilities ``exp(z − normaliser(z))`` with ``z = logits / T + b``.

    ``truth`` has a 0 or 1 for each logit, or NaN. A standard normal prior on log T and on each bias leaves a
    handful of items with little say, even if they are all predicted rightly.
    """
    from scipy.optimize import minimize

    every = -(-logits.size // MOST_ENTRIES)
    logits, truth = logits[::every], truth[::every]
    known, truth = np.isfinite(truth), np.nan_to_num(truth)

    def cost(x: Array) -> tuple[float, Array]:
        scaled = logits * np.exp(-x[0])
        z = scaled + x[1:] if with_bias else scaled
        total = normaliser(z)
        errors = (np.exp(z - total) - truth) * known
        loss = total.sum(where=known[:, : total.shape[1]]) - (z * truth).sum()
        return loss + x @ x / 2, np.append(-(errors * scaled).sum(), errors.sum(0) if with_bias else []) + x

    biases = logits.shape[1] if with_bias else 0
    bounds = [(-MOST_LOG_TEMPERATURE, MOST_LOG_TEMPERATURE), *[(None, None)] * biases]
    x = minimize(cost, np.zeros(1 + biases), jac=True, method="L-BFGS-B", bounds=bounds).x
    return float(np.exp(x[0])), tuple(x[1:].tolist())
