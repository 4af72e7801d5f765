"""Weights for the base predictors: the network proposes them, and the leave-one-out scores correct them."""

import torch
from jaxtyping import Float
from torch import Tensor

NEWTON_STEPS = 12
STEP_SIZES = (1.0, 0.5, 0.2, 0.05, 0.01)
NOISE = 0.5  # the variance that is assumed of a standardised value around its prediction

Weights = Float[Tensor, " predictors"]


def stacked(
    scores: Float[Tensor, "labelled outputs predictors"],
    labels: Float[Tensor, "labelled outputs"],
    proposed: Weights,
    precision: Weights,
) -> Weights:
    """The likeliest weights under a normal prior, by Newton's method. Only its last step is differentiated."""
    scores, labels, proposed, precision = (x.double() for x in (scores, labels, proposed, precision))
    flat, classifies = scores.flatten(0, 1), labels.shape[1] > 1

    def cost(weights: Weights) -> Tensor:
        outputs = scores @ weights
        misfit = -labels * outputs.log_softmax(1) if classifies else (outputs - labels).square() / (2 * NOISE)
        return misfit.sum() + precision @ (weights - proposed).square() / 2

    def newton(weights: Weights) -> Weights:
        if classifies:
            p = (scores @ weights).softmax(1)
            means = (p[..., None] * scores).sum(1)
            slope, curvature = flat.T @ (p - labels).flatten(), (flat.T * p.flatten()) @ flat - means.T @ means
        else:
            slope, curvature = flat.T @ (flat @ weights - labels[:, 0]) / NOISE, flat.T @ flat / NOISE
        return torch.linalg.solve(curvature + precision.diag(), slope + precision * (weights - proposed))

    with torch.no_grad():
        weights = proposed.clone()
        for _ in range(NEWTON_STEPS):
            step, before = newton(weights), cost(weights)
            if step.abs().max() < 1e-3:
                break
            weights -= step * next((size for size in STEP_SIZES if cost(weights - size * step) <= before), 0.0)
    step = newton(weights)
    return (weights - step / step.detach().abs().max().clamp(min=1)).float()
