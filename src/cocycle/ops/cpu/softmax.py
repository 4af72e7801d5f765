"""The softmax within each row of a pattern. PyTorch does the exponential, which it vectorises."""

import numpy as np
import torch

from cocycle.ops.cpu.memory import empty_like
from cocycle.ops.cpu.rows import Array, share
from cocycle.ops.pattern import Indices, Pattern
from cocycle.ops.threads import Thread, threaded


def forward(pattern: Pattern, scores: Array) -> tuple[Array, Array]:
    weights = empty_like(scores)
    _subtract_maxima(pattern.indptr, scores, weights)
    torch.from_numpy(weights).exp_()
    _divide_by_sums(pattern.indptr, weights)
    return weights, weights


def backward(pattern: Pattern, needs: tuple[bool, ...], scores: Array, weights: Array, dweights: Array) -> tuple[Array]:
    dscores = empty_like(scores)
    _backward(pattern.indptr, weights, dweights, dscores)
    return (dscores,)


@threaded
def _subtract_maxima(thread: Thread, indptr: Indices, scores: Array, shifted: Array) -> None:
    for row in share(indptr, thread):
        for head in range(scores.shape[1]):
            largest = -np.inf
            for entry in range(indptr[row], indptr[row + 1]):
                largest = max(largest, scores[entry, head])
            for entry in range(indptr[row], indptr[row + 1]):
                shifted[entry, head] = scores[entry, head] - largest


@threaded
def _divide_by_sums(thread: Thread, indptr: Indices, weights: Array) -> None:
    for row in share(indptr, thread):
        for head in range(weights.shape[1]):
            total = 0.0
            for entry in range(indptr[row], indptr[row + 1]):
                total += weights[entry, head]
            scale = 1 / total
            for entry in range(indptr[row], indptr[row + 1]):
                weights[entry, head] *= scale


@threaded
def _backward(thread: Thread, indptr: Indices, weights: Array, dweights: Array, dscores: Array) -> None:
    for row in share(indptr, thread):
        for head in range(weights.shape[1]):
            mean = 0.0
            for entry in range(indptr[row], indptr[row + 1]):
                mean += weights[entry, head] * dweights[entry, head]
            for entry in range(indptr[row], indptr[row + 1]):
                dscores[entry, head] = weights[entry, head] * (dweights[entry, head] - mean)
