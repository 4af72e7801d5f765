"""The ensemble of a comparison: greedy selection with replacement, on validation loss (Caruana et al., 2004)."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cocycle.training.ensemble_predictor import weighted_mean
from cocycle.training.experiment import Experiment, FitResult
from cocycle.training.jackknife import groups_of
from cocycle.training.metrics import Array, Metric
from cocycle.training.tasks import Fold

ROUNDS, GROUPS = 10, 4
ENOUGH_ITEMS = 1000  # with fewer validating, those of the other splits help to choose the weights
MOST_NUMBERS = 50_000  # of one model's predictions, that choose the weights


class Evidence(NamedTuple):
    """Predictions of items that were not trained on, with a first axis for the models."""

    predicted: Array
    truth: Array
    identities: Array

    def where(self, rows: Array | slice) -> "Evidence":
        return Evidence(self.predicted[:, rows], self.truth[rows], self.identities[rows])


def blend(
    experiment: Experiment, runs: Mapping[str, Sequence[FitResult]], held_out: Mapping[tuple[str, int], Array]
) -> tuple[list[FitResult], list[dict[str, float]]]:
    """The ensemble's result on each split, and its weights there.

    ``held_out`` has each model's predictions for the validation and then the test items of each split.
    """
    names, numbers = list(runs), range(len(experiment.plan.splits))

    def stacked(number: int) -> Array:
        return np.stack([held_out[name, number] for name in names])

    def evidence(number: int, fold: Fold) -> Evidence:
        items = fold.split.validation
        return Evidence(stacked(number)[:, : len(items)], fold.truth[items], fold.identities[items])

    results, shares, kept = [], [], list[Fold]()
    for number in numbers:
        fold = kept[number] if kept else experiment.fold(number)
        pool = own = evidence(number, fold)
        if len(own.truth) < ENOUGH_ITEMS and not fold.inductive:  # only such small folds are all held at once
            kept = kept or [fold if other == number else experiment.fold(other) for other in numbers]
            pool = _pooled([evidence(*each) for each in enumerate(kept)], fold)
        weights, validated = _weights(pool, fold.task.loss_metric), _cross_fitted(own, pool, fold.task.loss_metric)
        predicted = np.full((len(fold.truth), *validated.shape[1:]), np.nan)
        predicted[fold.split.validation] = validated
        predicted[fold.split.test] = weighted_mean(list(stacked(number)[:, len(validated) :]), weights)
        task = fold.task.deciding(validated, own.truth, fold.metric)
        shares.append({name: float(weight) for name, weight in zip(names, weights, strict=True) if weight})
        used = [runs[name][number] for name in shares[-1]]
        seconds, parameters = sum(run.seconds for run in used), sum(run.parameters for run in used)
        scored = FitResult.of(experiment, fold, task, predicted)
        results.append(replace(scored, seconds=seconds, parameters=parameters, task=task.to_dict()))
    return results, shares


def _pooled(validations: Sequence[Evidence], fold: Fold) -> Evidence:
    """The validation items of all the splits, but for those that this one tests."""
    predicted, truth, identities = zip(*validations, strict=True)
    every = Evidence(np.concatenate(predicted, axis=1), np.concatenate(truth), np.concatenate(identities))
    return every.where(~np.isin(every.identities, fold.identities[fold.split.test]))


def _cross_fitted(own: Evidence, pool: Evidence, loss: Metric) -> Array:
    """Each item is predicted with weights that it did not help to choose, so the score is fair to single models."""
    groups, pool_groups = groups_of(own.identities, GROUPS), groups_of(pool.identities, GROUPS)
    predicted = np.empty(own.predicted.shape[1:])
    for group in np.unique(groups):
        weights = _weights(pool.where(pool_groups != group), loss)
        predicted[groups == group] = weighted_mean(list(own.where(groups == group).predicted), weights)
    return predicted


def _weights(evidence: Evidence, loss: Metric) -> Array:
    predicted, truth, _ = evidence.where(slice(None, None, 1 + evidence.predicted[0].size // MOST_NUMBERS))
    counts, total = np.zeros(len(predicted)), np.zeros(predicted.shape[1:])
    for size in range(1, ROUNDS + 1):
        merits = [loss.signed(loss((total + one) / size, truth)) for one in predicted]
        counts[best := np.argmax(np.nan_to_num(merits, nan=-np.inf))] += 1
        total += predicted[best]
    return counts / ROUNDS
