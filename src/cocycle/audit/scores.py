"""The model's score beside those of its interventions and baselines, each gap with an interval."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import torch

from cocycle.audit.held_out import HeldOut, Record, held_out
from cocycle.audit.interventions import intervened
from cocycle.audit.ridge import degree_features, ridge
from cocycle.data import Dataset
from cocycle.data.target import PAIRS
from cocycle.errors import InputError
from cocycle.nn.inputs import pairs_of
from cocycle.ops.pattern import Indices, offsets, ranges
from cocycle.training.batches import Batches
from cocycle.training.metrics import Array, Metric
from cocycle.training.predictor import NetworkPredictor
from cocycle.training.tasks import Task
from cocycle.training.tasks.fold import finite

CPU = torch.device("cpu")
RESAMPLES = 400
FEW_UNITS = 5  # a bootstrap of fewer says nothing


def scores(
    model: NetworkPredictor,
    record: Record,
    data: Dataset,
    asked: str | None,
    shown: Array | None,
    of_ensemble: Array | None,
) -> tuple[dict[str, Any], list[str]]:
    """The audit's entries on scores, and notes on how they were got.

    If the model is a member, the record has the predictions ``of_ensemble``.
    """
    task, rank, target, K = model.task, model.network.rank, data.target, data.complex
    found: dict[str, Any] = dict.fromkeys(["metric", "score", "flattened_score", "nearest_flat_score"])
    found |= {"baselines": {}, "scores": {}}
    if not task.single_valued:
        return found, [f"Of a model for the task {task.kind}, only the geometry is read."]
    metric = task.metric(name) if (name := asked or record.metric) else None
    predictions = _predictions(model, data)
    own = predictions["model"]
    changed = {name: each for name, each in predictions.items() if each is not own}
    if target is None or not target.known.any():
        moved = [f"Flattening {_moved(task, own, changed['flattened'])}."] if "flattened" in changed else []
        return found, ["The data has no labels, so nothing is scored. Name them with `target=`.", *moved]

    truth = task.truth(task.matched(target) if task.num_classes else target)
    known = target.known & (truth >= 0 if task.num_classes else np.isfinite(truth)) & (target.rank == rank)
    held = (
        held_out(
            data,
            known,
            pd.DataFrame(data.identify(rank) | task.columns(own if of_ensemble is None else of_ensemble)),
            record,
            shown,
        )
        if known.any()
        else None
    )
    renamed = record.task is not None and f" of {target.name!r}" not in record.task
    mismatch = (
        f"The model is for {record.task or f'{data.level(rank)} {task.kind}'}, but these are the "
        f"{data.level(target.rank)} labels {target.name!r}, such as {target.labels[target.known].tolist()[0]!r}."
    )
    if held is None or (renamed and held.same_data):
        raise InputError(f"{mismatch} Give the `target=` of training.")
    notes = [mismatch, held.description] if renamed else [held.description]
    if strangers := (target.known & ~known).sum():
        notes.append(f"{strangers:,} labels are of classes that the model lacks, and are left out.")
    if len(held.items) == 0:
        return found, notes

    metric = metric or task.metric(task.default_metric(truth[known]))
    if metric.needs_variety and np.ptp(truth[held.items]) == 0:
        raise InputError(f"{metric.name} is undefined, because the scored labels are all alike. Use another `metric=`.")
    degrees = degree_features(K, 0 if rank == PAIRS else rank)
    if rank == PAIRS:
        degrees = np.hstack(list(degrees[pairs_of(K).T]))
    others = _baselines(task, metric, truth, degrees, held)
    rivals = _compared(predictions | others, metric, truth, held.items, data.owners(rank))
    found |= {"metric": metric.name, "score": rivals.pop("model")["score"], "scores": rivals}
    found |= {f"{name}_score": rivals[name]["score"] for name in changed}
    return found | {"baselines": {name: rivals[name]["score"] for name in others}}, notes


def _predictions(model: NetworkPredictor, data: Dataset) -> dict[str, Array]:
    """Of the model, and under each intervention that leaves them finite. Those see the whole graph at once."""
    task, network = model.task, model.network
    own = finite(task.infer(network, Batches.of_all(data.complex, network.rank, CPU, network)))
    whole = Batches.of_all(data.complex, network.rank, CPU)
    changed = {name: task.infer(each, whole) for name, each in intervened(network).items()}
    return {"model": own} | {name: each for name, each in changed.items() if np.isfinite(each).all()}


def _moved(task: Task, before: Array, after: Array) -> str:
    if before.ndim == 2:
        then, now = (task.columns(predicted)["prediction"] for predicted in (before, after))
        return f"changes {np.mean(then != now):.1%} of the predicted classes"
    return f"moves the predictions by {abs(before - after).mean():.4g} on average"


def _baselines(task: Task, metric: Metric, truth: Array, degrees: Array, held: HeldOut) -> dict[str, Array]:
    """The predictions of the best constant and of the degree ridge. Only those of the held-out items are filled in."""
    classes = task.num_classes
    constant, shortcut = np.zeros((2, len(truth), *([classes] if classes else [])))
    for seen, asked in held.folds:
        constant[asked] = task.constant(truth[seen], metric)
        shortcut[asked] = ridge(degrees[seen], truth[seen], degrees[asked], classes)
    return {"ridge": shortcut, "constant": constant}


def _compared(
    predictions: Mapping[str, Array], metric: Metric, truth: Array, items: Indices, owners: Indices
) -> dict[str, dict[str, Any]]:
    """Each ``score``, the ``lead`` of the first over it, and that lead's 95% ``interval``.

    The bootstrap is paired, and draws whole complexes if there are enough. It covers the choice of
    test items, not that of the training seed.
    """
    items = items[np.argsort(owners[items], kind="stable")]  # the rows of an edge list come in any order
    sizes = np.unique(owners[items], return_counts=True)[1]
    sizes = sizes if len(sizes) >= FEW_UNITS else np.ones(len(items), np.int64)
    starts, rng = offsets(sizes)[:-1], np.random.default_rng(0)

    def on(chosen: Indices) -> list[float]:
        return [metric(predicted[chosen], truth[chosen]) for predicted in predictions.values()]

    def resample() -> Indices:
        drawn = rng.integers(len(sizes), size=len(sizes))
        return items[ranges(starts[drawn], sizes[drawn])]

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # a resample of one class has no ROC curve
        found = np.array([on(items), *(on(resample()) for _ in range(RESAMPLES))])
        leads = (found[:, :1] - found) * metric.signed(1.0)
        intervals = np.nanquantile(np.where(np.isfinite(leads), leads, np.nan)[1:], [0.025, 0.975], axis=0).T
    enough = len(sizes) >= FEW_UNITS
    return {
        name: {"score": score, "lead": lead, "interval": interval if enough and np.isfinite(interval).all() else None}
        for name, score, lead, interval in zip(
            predictions, found[0].tolist(), leads[0].tolist(), intervals.tolist(), strict=True
        )
    }
